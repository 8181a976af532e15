//! Objects on S3 as the file source's files. A slash in a key parts folders, as in a path.

use std::collections::HashSet;
use std::io::{self, BufRead, ErrorKind};
use std::ops::Range;

use glob::{MatchOptions, Pattern};
use parking_lot::Mutex;
use wasmill_engine::storage::LOCK;

use super::listing::InputFile;
use super::own::is_of_store;
use crate::s3::{Bucket, Download, Location, Object, without_url};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The object that `url` names, or those that it has as a folder or matches as a glob.
pub fn list(url: &str) -> Result<Vec<InputFile>, String> {
    let Location { bucket, key } = Location::parse(url)?;
    let unreadable = |error| format!("cannot read {url}: {}", without_url(error));
    let bucket = Bucket::open(&bucket).map_err(unreadable)?;
    let input = |it: Object| InputFile::of_object(bucket.url(&it.key), it.size, it.etag);
    let named = match key.is_empty() || key.ends_with('/') || key.contains(WILDCARDS) {
        true => None,
        false => match bucket.head(&key) {
            Ok(object) if object.size > 0 => return Ok(vec![input(object)]),
            // Some servers answer so for a folder.
            Ok(empty) => Some(empty),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(unreadable(error)),
        },
    };
    let folder = key.trim_end_matches('/');
    let prefix = match key.find(WILDCARDS) {
        Some(wildcard) => key[..wildcard].to_owned(),
        None if key.is_empty() => String::new(),
        None => format!("{folder}/"),
    };
    let listed = bucket.list(&prefix).map_err(unreadable)?;
    let has_marker = listed.iter().any(|object| object.key == folder);
    let matched = select(listed, &key).map_err(|e| format!("bad glob `{url}`: {}", e.msg))?;
    if matched.is_empty() && named.is_none() && !has_marker {
        return Err(format!("no object matches {url}"));
    }
    // An empty one has no records, and cannot be told from the marker of a folder.
    Ok(matched.into_iter().filter(|object| object.size > 0).map(input).collect())
}

/// Those of `objects` that `key` stands for, without hidden ones and checkpoints.
fn select(mut objects: Vec<Object>, key: &str) -> Result<Vec<Object>, glob::PatternError> {
    let name = key.trim_end_matches('/');
    let is_literal = !key.contains(WILDCARDS)
        || objects.iter().any(|object| ancestors(&object.key).any(|(it, _)| it == name));
    let pattern = Pattern::new(&if is_literal { Pattern::escape(name) } else { name.to_owned() })?;
    let options = MatchOptions {
        require_literal_separator: true,
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let is_match = |(ancestor, below): (&str, &str)| {
        (ancestor.is_empty() == name.is_empty() && pattern.matches_with(ancestor, options))
            && !(below.is_empty() && key.ends_with('/'))
            && !below.split('/').any(|part| part.starts_with('.'))
    };
    let locks = objects.iter().map(|it| split(&it.key)).filter(|(_, name)| *name == LOCK);
    let stores: HashSet<_> = locks.map(|(folder, _)| folder.to_owned()).collect();
    objects.retain(|object| {
        let (folder, name) = split(&object.key);
        ancestors(&object.key).any(is_match) && !(stores.contains(folder) && is_of_store(name))
    });
    Ok(objects)
}

/// The bucket, each folder that `key` is in, and `key` itself, each with the rest of the key.
fn ancestors(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let folders = key.match_indices('/').map(|(slash, _)| (&key[..slash], &key[slash + 1..]));
    [("", key)].into_iter().chain(folders).chain([(key, "")])
}

fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}

/// The bytes of one version of an object.
pub struct ObjectContent {
    bucket: Bucket,
    object: Object,
    /// What is being fetched ahead, and the offset that it has come to.
    ahead: Mutex<Option<(Download, u64)>>,
}

impl ObjectContent {
    pub fn open(input: &InputFile, etag: &str) -> io::Result<Self> {
        let Location { bucket, key } = Location::parse(&input.name).map_err(io::Error::other)?;
        let object = Object { key, size: input.size.unwrap_or(0), etag: etag.to_owned() };
        Ok(ObjectContent { bucket: Bucket::open(&bucket)?, object, ahead: Mutex::default() })
    }

    pub fn read_ahead(&self, range: Range<u64>) {
        let start = range.start;
        *self.ahead.lock() = Some((self.bucket.download(&self.object, range), start));
    }

    /// Up to `len` bytes, and none only at the object's end.
    pub fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        if let Some((download, at)) = self.ahead.lock().as_mut().filter(|(_, at)| *at == offset)
            && let block @ [_, ..] = download.fill_buf().map_err(without_url)?
        {
            let bytes = block[..len.min(block.len())].to_vec();
            download.consume(bytes.len());
            *at += bytes.len() as u64;
            return Ok(bytes);
        }
        let range = offset..offset.saturating_add(len as u64);
        self.bucket.read(&self.object, range).map(Vec::from).map_err(without_url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_chosen_as_paths_are() {
        let keys = "a.csv in/.tmp/c.csv in/[x].csv in/a.csv in/b.txt in/d=1/c.csv in/x.csv \
                    in/state/checkpoint-00000001.wmc in/state/wasmill.lock inn/a.csv";
        let object = |key: &str| Object { key: key.into(), size: 1, etag: String::new() };
        for (key, expected) in [
            ("in", "in/[x].csv in/a.csv in/b.txt in/d=1/c.csv in/x.csv"),
            ("in/*/", "in/d=1/c.csv"),
            ("*.csv", "a.csv"),
            ("in*/a.csv", "in/a.csv inn/a.csv"),
            ("in/**/c.csv", "in/d=1/c.csv"),
            ("in/.tmp/", "in/.tmp/c.csv"),
            ("in/[x].csv", "in/[x].csv"),
            ("in/[ab].*", "in/a.csv in/b.txt"),
            ("", "a.csv in/[x].csv in/a.csv in/b.txt in/d=1/c.csv in/x.csv inn/a.csv"),
        ] {
            let chosen = select(keys.split_whitespace().map(object).collect(), key).unwrap();
            assert_eq!(Vec::from_iter(chosen.into_iter().map(|it| it.key)).join(" "), expected);
        }
    }
}

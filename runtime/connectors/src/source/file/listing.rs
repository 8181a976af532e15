//! Which files a path stands for, and how to tell later whether they are the same.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::objects;
use super::own::is_own;
use super::walk::Walk;
use crate::s3;
use crate::sink::rolling::RolledFiles;

/// Larger files are known by size, time and a sample, since hashing them would delay the start.
const HASHED_UP_TO: u64 = 64 << 20;

/// A device and an inode.
pub type Identity = (u64, u64);

/// A file as it was when the job started. A checkpoint holds this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputFile {
    /// Relative to the job file, so that a job's folder can be moved.
    pub name: String,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub identity: Identity,
    /// `None` for a pipe.
    pub size: Option<u64>,
    pub modified: (i64, i64),
    /// When its inode last changed, which no program can set back.
    #[serde(skip)]
    pub changed: (i64, i64),
    /// For standard input, the offset that counts as its start.
    #[serde(skip)]
    pub stdin_offset: Option<u64>,
    hash: Option<String>,
    /// See [`Content::sample`].
    #[serde(default)]
    pub sample: Option<String>,
    /// For an object on S3, whose `name` is its URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

impl InputFile {
    pub fn new(base: &Path, path: PathBuf, meta: &Metadata) -> Self {
        let relative = path.strip_prefix(base).unwrap_or(&path);
        InputFile {
            name: relative.strip_prefix(".").unwrap_or(relative).to_string_lossy().into_owned(),
            path,
            identity: InputFile::identity_of(meta),
            size: meta.is_file().then_some(meta.len()),
            modified: (meta.mtime(), meta.mtime_nsec()),
            changed: (meta.ctime(), meta.ctime_nsec()),
            ..InputFile::default()
        }
    }

    pub fn of_object(url: String, size: u64, etag: String) -> Self {
        let (path, size, etag) = (url.clone().into(), Some(size), Some(etag));
        InputFile { name: url, path, size, etag, ..InputFile::default() }
    }

    pub fn identity_of(meta: &Metadata) -> Identity {
        (meta.dev(), meta.ino())
    }

    /// Notes what it holds, to tell a change while it is read, and `for_resume` one before that.
    pub fn add_hashes(&mut self, for_resume: bool) -> Result<(), String> {
        let (Some(size), None) = (self.size, &self.etag) else { return Ok(()) };
        let hashes = Content::open(self).and_then(|content| {
            let hash = (for_resume && size <= HASHED_UP_TO).then(|| content.hash(size));
            Ok((hash.transpose()?, Some(content.sample(size)?)))
        });
        (self.hash, self.sample) = hashes.map_err(unreadable(&self.path))?;
        Ok(())
    }

    pub fn is_same_as(&self, earlier: &InputFile) -> bool {
        let same_content = match (&self.hash, &earlier.hash) {
            (Some(now), Some(then)) => now == then,
            _ => {
                self.modified == earlier.modified
                    && (earlier.sample.is_none() || self.sample == earlier.sample)
            }
        };
        (self.size, &self.etag) == (earlier.size, &earlier.etag)
            && (same_content || self.size.is_none())
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

/// What a path stands for.
#[derive(Debug, Default)]
pub struct Listing {
    /// By name.
    pub files: Vec<InputFile>,
    /// The links in a folder or a glob that lead nowhere.
    pub dangling: Vec<PathBuf>,
    /// The files and folders that were left out, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Whether it may change while it is listed, so that a missing file is no mistake.
    is_live: bool,
}

impl Listing {
    /// The files that are none of the job's `outputs`.
    pub fn without(mut self, outputs: &[PathBuf]) -> Vec<InputFile> {
        let written: Vec<_> = identities(outputs).collect();
        let rolled = RolledFiles::new(outputs);
        self.files.retain(|file| !written.contains(&file.identity) && !rolled.contains(&file.path));
        self.files
    }

    fn skip(&mut self, path: &Path, error: io::Error) {
        if !(self.is_live && error.kind() == io::ErrorKind::NotFound) {
            self.unreadable.push((path.to_owned(), unreadable(path)(error)));
        }
    }
}

/// Those of the files at `paths` that exist.
pub fn identities(paths: &[PathBuf]) -> impl Iterator<Item = Identity> {
    paths
        .iter()
        .filter_map(|path| fs::metadata(path).ok())
        .map(|meta| InputFile::identity_of(&meta))
}

/// Lists `pattern`. Folders and globs leave out hidden files, checkpoints and replay files.
pub fn list(base: &Path, pattern: &str) -> Result<Listing, String> {
    if s3::is_url(pattern) {
        return Ok(Listing { files: objects::list(pattern)?, ..Listing::default() });
    }
    let listing = fill(base, pattern, Listing::default())?;
    listing.unreadable.first().map(|(_, why)| why.clone()).map_or(Ok(listing), Err)
}

/// The same for files that come and go. It lists what it can, which may be nothing.
pub fn list_for_now(base: &Path, pattern: &str) -> Result<Listing, String> {
    fill(base, pattern, Listing { is_live: true, ..Listing::default() })
}

fn fill(base: &Path, pattern: &str, mut listing: Listing) -> Result<Listing, String> {
    let literal = base.join(pattern);
    let walk = if pattern.contains(['*', '?', '[']) && !literal.exists() {
        Walk::glob(base, pattern).map_err(|e| format!("bad glob `{pattern}`: {}", e.msg))?
    } else {
        Walk::literal(literal.clone())
    };
    if !listing.is_live && !walk.has_matched && walk.unreadable.is_empty() {
        return Err(format!("no file matches {}", literal.display()));
    } else if !listing.is_live && walk.dangling.first() == Some(&literal) {
        return Err(format!("cannot read {}: it is a link to nothing", literal.display()));
    }
    listing.dangling = walk.dangling;
    for (path, error) in walk.unreadable {
        listing.skip(&path, error);
    }
    let mut files = Vec::new();
    for (path, meta) in walk.files {
        if !meta.is_file() || !is_own(&path, pattern) {
            // Each hard link is a file, as tools that save space make them of equal files. Among
            // followed files it is one file under its old name and its new.
            let is_linked = meta.nlink() > 1 && !listing.is_live;
            let hard_link = is_linked.then(|| path.canonicalize().ok());
            files.push((InputFile::new(base, path, &meta), hard_link));
        }
    }
    files.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
    // Symbolic links give one file several names.
    let mut seen = HashSet::new();
    for (file, hard_link) in files {
        if seen.insert((file.identity, hard_link)) {
            listing.files.push(file);
        }
    }
    Ok(listing)
}

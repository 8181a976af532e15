//! Works out which of the bytes that a restored checkpoint staged have yet to be written.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::resolved;
use super::written::{End, TAIL_LEN, Written, read_end};

/// The first line of the sink's state. The staged bytes follow it.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub path: String,
    /// Where the file ends before the staged bytes.
    #[serde(flatten)]
    pub end: End,
}

/// Bytes that belong at the `end` of a file.
pub struct Commit<'a> {
    pub end: End,
    pub staged: &'a [u8],
}

impl<'a> Commit<'a> {
    /// The commit in a sink's state, and the path that it was for.
    pub fn parse(state: &'a [u8]) -> Result<(String, Self), String> {
        let (head, staged) = state.split_at(memchr::memchr(b'\n', state).map_or(0, |end| end + 1));
        let Saved { path, end } = serde_json::from_slice(head)
            .map_err(|e| format!("its saved state is unreadable: {e}"))?;
        Ok((path, Commit { end, staged }))
    }

    /// The length of a file that has it all.
    pub fn length(&self) -> u64 {
        self.end.offset.saturating_add(self.staged.len() as u64)
    }

    /// How many of the staged bytes the file at `path` ends with, or how it differs.
    pub fn delivered(&self, path: &Path) -> Result<usize, String> {
        let (length, last) = match read_end(path, TAIL_LEN + self.staged.len()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => (0, Vec::new()),
            read => read.map_err(|error| format!("cannot be read: {error}"))?,
        };
        let offset = self.end.offset;
        if length < offset {
            return Err(format!("is {length} bytes long, and the checkpoint had written {offset}"));
        } else if length > self.length() {
            return Err(format!(
                "is {length} bytes long, which is more than the checkpoint's {}, so its output \
                 would repeat",
                self.length()
            ));
        }
        let expected = &self.staged[..(length - offset) as usize];
        if !last.strip_suffix(expected).is_some_and(|before| self.end.ends(before)) {
            return Err("does not end with what the checkpoint wrote there".into());
        }
        Ok(expected.len())
    }

    /// What to append to the file at `path`, which may have been rotated. An error is how the file
    /// differs. `outputs` are the job's files, which are no rotation of it.
    pub fn missing(
        &self,
        path: &Path,
        is_csv: bool,
        outputs: &[PathBuf],
    ) -> Result<Vec<u8>, String> {
        let header = |path: &Path| {
            Written::read(path, is_csv).map_or_else(|_| Vec::new(), |file| file.header().to_vec())
        };
        let here = self.delivered(path);
        // Where nothing came before the commit, a file that fits may yet be a new one.
        if (here.is_err() || self.end.offset == 0)
            && let Some((rotated, len)) = self.rotation(path, outputs)
            && here.as_ref().ok().is_none_or(|here| *here < len)
        {
            // A line that a crash cut short there is written whole.
            let len = memchr::memrchr(b'\n', &self.staged[..len]).map_or(0, |end| end + 1);
            let header = if self.end.offset > 0 || len > 0 { header(&rotated) } else { Vec::new() };
            if let Some(missing) = missing_from_start(path, &header, &self.staged[len..]) {
                return Ok(missing);
            }
        }
        // The commit itself may have found the file gone, and begun it anew.
        let began_anew = || {
            !self.staged.is_empty()
                && missing_from_start(path, &header(path), self.staged) == Some(Vec::new())
        };
        match here {
            Ok(len) => Ok(self.staged[len..].to_vec()),
            Err(_) if began_anew() => Ok(Vec::new()),
            Err(why) => Err(why),
        }
    }

    /// The file beside `path` that a rotation made of it, and how many staged bytes that has.
    fn rotation(&self, path: &Path, outputs: &[PathBuf]) -> Option<(PathBuf, usize)> {
        let path = resolved(path);
        let stem = path.file_stem()?.as_encoded_bytes();
        let mut found = Vec::new();
        for entry in fs::read_dir(path.parent()?).ok()?.flatten() {
            let (name, other) = (entry.file_name(), entry.path());
            let rest = name.as_encoded_bytes().strip_prefix(stem).unwrap_or_default();
            if rest.first().is_some_and(u8::is_ascii_punctuation)
                && !outputs.contains(&other)
                && let Ok(meta) = entry.metadata()
                && meta.is_file()
                && meta.len() > 0
                && self.end.may_be_in(&meta)
                && let Ok(len) = self.delivered(&other)
            {
                found.push((other, len));
            }
        }
        found.into_iter().max_by_key(|(_, len)| *len)
    }
}

/// What the file at `path` lacks of `header` and `rows`, if it has nothing else.
fn missing_from_start(path: &Path, header: &[u8], rows: &[u8]) -> Option<Vec<u8>> {
    let mut all = [header, rows].concat();
    let len = Commit { end: End::default(), staged: &all }.delivered(path).ok()?;
    Some(all.split_off(len))
}

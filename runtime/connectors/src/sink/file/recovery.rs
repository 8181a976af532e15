//! Works out which of the bytes that a restored checkpoint staged have yet to be written.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::resolved;
use super::written::{BLOCK, End, TAIL_LEN, Written, read_range};
use crate::sink::staging::StagedOutput;

/// The sink's state.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub path: String,
    /// Where the file ends before the staged bytes.
    #[serde(flatten)]
    pub end: End,
}

/// What a look at a file finds, or else how the file differs from the checkpoint. The outer error
/// is that the staged bytes cannot be read, which says nothing about the file.
type Comparison<T> = io::Result<Result<T, String>>;

/// Bytes that belong at the `end` of a file.
pub struct Commit {
    pub end: End,
    pub staged: StagedOutput,
}

impl Commit {
    /// The length of a file that has it all.
    pub fn length(&self) -> u64 {
        self.end.offset.saturating_add(self.staged.len())
    }

    /// How many of the staged bytes the file at `path` ends with.
    pub fn delivered(&self, path: &Path) -> Comparison<u64> {
        self.compare(path, false)
    }

    /// Whether the file at `path` has this commit or a part of it, whatever follows that.
    pub fn precedes(&self, path: &Path) -> Comparison<()> {
        Ok(self.compare(path, true)?.map(drop))
    }

    fn compare(&self, path: &Path, may_go_on: bool) -> Comparison<u64> {
        let offset = self.end.offset;
        let tail_len = offset.min(TAIL_LEN as u64) as usize;
        let (mut tail, mut staged, mut expected) = (Vec::new(), self.staged.reader(), Vec::new());
        let mut is_equal = Ok(true);
        let read = read_range(path, offset - tail_len as u64..self.length(), |bytes| {
            let (before, bytes) = bytes.split_at(bytes.len().min(tail_len - tail.len()));
            tail.extend_from_slice(before);
            if matches!(is_equal, Ok(true)) {
                expected.resize(bytes.len(), 0);
                is_equal = staged.read_exact(&mut expected).map(|()| expected == bytes);
            }
        });
        let length = match read {
            Ok(length) => length,
            Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
            Err(error) => return Ok(Err(format!("cannot be read: {error}"))),
        };
        let is_equal = is_equal? && self.end.ends(&tail);
        Ok(if length < offset {
            Err(format!("is {length} bytes long, and the checkpoint had written {offset}"))
        } else if length > self.length() && !may_go_on {
            Err(format!(
                "is {length} bytes long, which is more than the checkpoint's {}, so its output \
                 would repeat",
                self.length()
            ))
        } else if !is_equal {
            Err("does not end with what the checkpoint wrote there".into())
        } else {
            Ok(length - offset)
        })
    }

    /// What to append to the file at `path`, which may have been rotated. `outputs` are the job's
    /// files, which are no rotation of it.
    pub fn missing(
        &self,
        path: &Path,
        is_csv: bool,
        outputs: &[PathBuf],
    ) -> Comparison<StagedOutput> {
        let header = |path: &Path| {
            Written::read(path, is_csv).map_or_else(|_| Vec::new(), |file| file.header().to_vec())
        };
        let here = self.delivered(path)?;
        // Where nothing came before the commit, a file that fits may yet be a new one.
        if (here.is_err() || self.end.offset == 0)
            && let Some((rotated, len)) = self.rotation(path, outputs)?
            && here.as_ref().ok().is_none_or(|here| *here < len)
        {
            // A line that a crash cut short there is written whole.
            let len = self.line_start(len)?;
            let header = if self.end.offset > 0 || len > 0 { header(&rotated) } else { Vec::new() };
            if let Some(missing) = missing_from_start(path, &header, self.staged.skip(len))? {
                return Ok(Ok(missing));
            }
        }
        // The commit itself may have found the file gone, and begun it anew.
        if here.is_err()
            && !self.staged.is_empty()
            && let Some(missing) = missing_from_start(path, &header(path), self.staged.clone())?
            && missing.is_empty()
        {
            return Ok(Ok(missing));
        }
        Ok(here.map(|len| self.staged.skip(len)))
    }

    /// Where the line begins that the first `len` staged bytes end in.
    fn line_start(&self, mut len: u64) -> io::Result<u64> {
        while len > 0 {
            let start = len.saturating_sub(BLOCK as u64);
            if let Some(end) = memchr::memrchr(b'\n', &self.staged.skip(start).head(len - start)?) {
                return Ok(start + end as u64 + 1);
            }
            len = start;
        }
        Ok(0)
    }

    /// The file beside `path` that a rotation made of it, and how many staged bytes that has.
    fn rotation(&self, path: &Path, outputs: &[PathBuf]) -> io::Result<Option<(PathBuf, u64)>> {
        let path = resolved(path);
        let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok());
        let Some((stem, entries)) = path.file_stem().zip(entries) else { return Ok(None) };
        let mut found = Vec::new();
        for entry in entries.flatten() {
            let (name, other) = (entry.file_name(), entry.path());
            let rest =
                name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes()).unwrap_or_default();
            if rest.first().is_some_and(u8::is_ascii_punctuation)
                && !outputs.contains(&other)
                && let Ok(meta) = entry.metadata()
                && meta.is_file()
                && meta.len() > 0
                && self.end.may_be_in(&meta)
                && let Ok(len) = self.delivered(&other)?
            {
                found.push((other, len));
            }
        }
        Ok(found.into_iter().max_by_key(|(_, len)| *len))
    }
}

/// What the file at `path` lacks of `header` and `rows`, if it has nothing else.
fn missing_from_start(
    path: &Path,
    header: &[u8],
    rows: StagedOutput,
) -> io::Result<Option<StagedOutput>> {
    let all = Commit { end: End::default(), staged: rows.with_prefix(header) };
    Ok(all.delivered(path)?.ok().map(|len| all.staged.skip(len)))
}

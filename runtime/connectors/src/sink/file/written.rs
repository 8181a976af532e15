//! What a sink remembers of its file: enough to begin another like it, and to know it again.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::{Decompressor, SAMPLE, ending};

/// How many of its last bytes a file is known by.
pub const TAIL_LEN: usize = 1024;
/// How much of a file is read at a time.
pub const BLOCK: usize = 128 << 10;

/// Where a file ended at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct End {
    /// Its length.
    pub offset: u64,
    /// A hash of its last bytes.
    #[serde(default)]
    tail: Option<String>,
    /// A time that it had been modified at, in seconds and nanoseconds. No copy of it is older.
    #[serde(default)]
    modified: Option<(i64, i64)>,
}

fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// The `len` bytes that come before `end`.
fn read_before(file: &File, end: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; end.min(len as u64) as usize];
    let start = end - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}

/// Gives `each` what a file's content has of `range`, and returns its length. An archive is unpacked.
pub fn read_range(path: &Path, range: Range<u64>, mut each: impl FnMut(&[u8])) -> io::Result<u64> {
    let file = File::open(path)?;
    if !is_archive(path) {
        let length = file.metadata()?.len();
        let end = range.end.min(length);
        for start in (range.start..end).step_by(BLOCK) {
            let len = (end - start).min(BLOCK as u64);
            each(&read_before(&file, start + len, len as usize)?);
        }
        return Ok(length);
    }
    let mut length = 0;
    unpack(file, |bytes| {
        let within = |at: u64| at.saturating_sub(length).min(bytes.len() as u64) as usize;
        each(&bytes[within(range.start)..within(range.end)]);
        length += bytes.len() as u64;
    })?;
    Ok(length)
}

/// No sink writes a file of such a name, but a rotation does.
fn is_archive(path: &Path) -> bool {
    ending(&path.to_string_lossy()).1
}

fn unpack(file: File, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut decompressor = Decompressor::new(true);
    loop {
        let mut bytes = Vec::new();
        let has_ended = (&file).take(SAMPLE as u64).read_to_end(&mut bytes)? == 0;
        decompressor.push(bytes);
        while let Some(piece) = decompressor.next(has_ended) {
            each(&piece);
        }
        if let Some(damage) = decompressor.damage() {
            return Err(io::Error::other(damage));
        } else if has_ended {
            return Ok(());
        }
    }
}

impl End {
    /// Whether the file ended in the same way as `bytes` do.
    pub fn ends(&self, bytes: &[u8]) -> bool {
        let last = &bytes[bytes.len().saturating_sub(TAIL_LEN)..];
        self.tail.as_ref().is_none_or(|tail| hash(last) == *tail)
    }

    /// Whether `other` is recent enough to be the file under another name, or a copy of it.
    pub fn may_be_in(&self, other: &Metadata) -> bool {
        let modified = (other.mtime(), other.mtime_nsec());
        // bzip2 keeps only the seconds of a file's time.
        self.modified.is_some_and(|time| time <= modified || modified == (time.0, 0))
    }
}

pub struct Written {
    length: u64,
    /// The first bytes of a CSV file, up to [`SAMPLE`].
    head: Option<Vec<u8>>,
    tail: Vec<u8>,
    modified: Option<(i64, i64)>,
}

impl Written {
    pub fn nothing(is_csv: bool) -> Self {
        Written { length: 0, head: is_csv.then(Vec::new), tail: Vec::new(), modified: None }
    }

    /// What the file at `path` has.
    pub fn read(path: &Path, is_csv: bool) -> io::Result<Self> {
        let file = File::open(path)?;
        if is_archive(path) {
            let mut written = Written::nothing(is_csv);
            return unpack(file, |bytes| written.add(bytes)).map(|()| written);
        }
        let length = file.metadata()?.len();
        let head = is_csv.then(|| read_before(&file, length.min(SAMPLE as u64), SAMPLE));
        let tail = read_before(&file, length, TAIL_LEN)?;
        Ok(Written { length, head: head.transpose()?, tail, modified: None })
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        if let Some(head) = &mut self.head {
            head.extend(bytes.iter().take(SAMPLE - head.len()));
        }
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_LEN)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_LEN));
    }

    pub fn clear(&mut self) {
        *self = Written { modified: self.modified, ..Written::nothing(self.is_csv()) };
    }

    pub fn note_time(&mut self, file: &Metadata) {
        self.modified = Some((file.mtime(), file.mtime_nsec()));
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn is_csv(&self) -> bool {
        self.head.is_some()
    }

    pub fn is_inside_line(&self) -> bool {
        self.tail.last().is_some_and(|byte| *byte != b'\n')
    }

    pub fn head(&self) -> &[u8] {
        self.head.as_deref().unwrap_or_default()
    }

    /// The first row of a CSV file, with its byte order mark and its line end.
    pub fn header(&self) -> &[u8] {
        let head = self.head();
        let ends = || memchr::memchr_iter(b'\n', head).map(|end| end + 1);
        let is_unquoted =
            |end: &usize| memchr::memchr_iter(b'"', &head[..*end]).count().is_multiple_of(2);
        &head[..ends().find(is_unquoted).or_else(|| ends().next()).unwrap_or(head.len())]
    }

    pub fn end(&self) -> End {
        End { offset: self.length, tail: Some(hash(&self.tail)), modified: self.modified }
    }
}

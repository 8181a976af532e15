//! The bytes of a file that is not followed, and whether they are still those that were listed.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::io::{pread, read, retry_on_intr};
use xxhash_rust::xxh3::Xxh3;

use super::listing::InputFile;
use super::objects::ObjectContent;
use super::stdin;
use crate::source::feed::CHUNK;

/// A sample is this many blocks, spread evenly from a file's first byte to its last.
const BLOCKS: u64 = 8;
const BLOCK_LEN: u64 = 4 << 10;
/// An append sets a file's time first and its size after. This is ample for the second to follow.
const APPEND_TIME: Duration = Duration::from_millis(50);

pub struct Content {
    input: InputFile,
    bytes: Backing,
}

enum Backing {
    File(File),
    Object(Box<ObjectContent>),
}

impl Content {
    pub fn open(input: &InputFile) -> io::Result<Self> {
        let bytes = match (&input.etag, input.stdin_offset) {
            (Some(etag), _) => Backing::Object(Box::new(ObjectContent::open(input, etag)?)),
            (None, Some(_)) => Backing::File(stdin::file()?),
            (None, None) => Backing::File(File::open(&input.path)?),
        };
        Ok(Content { input: input.clone(), bytes })
    }

    /// Says that `range` is about to be read in order.
    pub fn read_ahead(&self, range: Range<u64>) {
        if let Backing::Object(object) = &self.bytes {
            object.read_ahead(range);
        }
    }

    /// One read of up to `len` bytes. A pipe gives its next ones, whatever the offset.
    pub fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let file = match &self.bytes {
            Backing::File(file) => file,
            Backing::Object(object) => return object.read(offset, len),
        };
        let offset = offset + self.input.stdin_offset.unwrap_or(0);
        let mut bytes = Vec::with_capacity(len);
        retry_on_intr(|| match self.input.size {
            Some(_) => pread(file, spare_capacity(&mut bytes), offset),
            None => read(file, spare_capacity(&mut bytes)),
        })?;
        bytes.truncate(len);
        Ok(bytes)
    }

    /// Gives `each` the bytes in `range`, or those that the file has.
    pub fn scan(&self, mut range: Range<u64>, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        self.read_ahead(range.clone());
        while !range.is_empty() {
            let bytes =
                self.read(range.start, (range.end - range.start).min(CHUNK as u64) as usize)?;
            if bytes.is_empty() {
                break;
            }
            range.start += bytes.len() as u64;
            each(&bytes);
        }
        Ok(())
    }

    /// A hash of the first `size` bytes.
    pub fn hash(&self, size: u64) -> io::Result<String> {
        self.hash_of(std::iter::once(0..size))
    }

    /// A hash of a few blocks of them, which takes the same time at any size.
    pub fn sample(&self, size: u64) -> io::Result<String> {
        if size <= BLOCKS * BLOCK_LEN {
            return self.hash(size);
        }
        let (last, gaps) = (size - BLOCK_LEN, BLOCKS - 1);
        let starts = (0..gaps).map(|block| last / gaps * block).chain([last]);
        self.hash_of(starts.map(|start| start..start + BLOCK_LEN))
    }

    fn hash_of(&self, ranges: impl Iterator<Item = Range<u64>>) -> io::Result<String> {
        let mut hash = Xxh3::new();
        for range in ranges {
            self.scan(range, |bytes| hash.update(bytes))?;
        }
        Ok(format!("{:016x}", hash.digest()))
    }

    /// Fails if the bytes that were listed may have changed. Lines added after them do no harm.
    pub fn check(&self) -> io::Result<()> {
        // Each read of an object asks for the version that was listed.
        let (Some(size), Backing::File(file)) = (self.input.size, &self.bytes) else {
            return Ok(());
        };
        let end = size + self.input.stdin_offset.unwrap_or(0);
        let is_modified = |now: &Metadata| (now.mtime(), now.mtime_nsec()) != self.input.modified;
        let mut now = file.metadata()?;
        if now.len() == end && is_modified(&now) {
            std::thread::sleep(APPEND_TIME);
            now = file.metadata()?;
        } else if now.len() == end && (now.ctime(), now.ctime_nsec()) == self.input.changed {
            return Ok(());
        }
        let why = if now.len() < end {
            "it was cut short while the job read it"
        } else if now.len() == end && is_modified(&now)
            || Some(self.sample(size)?) != self.input.sample
        {
            "it was rewritten while the job read it\n\
             help: run the job again once the file is complete"
        } else if now.len() > end && self.read(size.saturating_sub(1), 1)? != b"\n" {
            "it is still being written, and ended inside a line when the job started\n\
             help: run the job again once the file is complete, or set `follow = true`"
        } else {
            return Ok(());
        };
        Err(io::Error::other(why))
    }
}

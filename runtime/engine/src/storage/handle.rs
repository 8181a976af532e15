//! Bytes that are written once, and that several checkpoints can refer to.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Storage, StoredFile, raw_bytes};

const PREFIX: &str = "wasmill-";
const ENDING: &str = ".wms";
/// Files are read and written in pieces of this size.
const BLOCK: usize = 128 << 10;

/// Whether a file in a checkpoint folder is one that checkpoints share.
pub fn is_shared_file(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(ENDING)
}

pub(crate) fn shared_file_name(stem: impl Display) -> String {
    format!("{PREFIX}{stem}{ENDING}")
}

/// Bytes that never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handle {
    /// In memory. Each checkpoint gets a copy.
    Inline(#[serde(with = "raw_bytes")] Bytes),
    /// In a file.
    Stored(StoredBytes),
}

/// A file, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredBytes {
    /// Serde's own encoding of a path refuses one that is not UTF-8.
    pub(crate) path: OsString,
    pub(crate) offset: u64,
    pub(crate) len: u64,
    /// The XXH3-64 of a shared file. A part of another file is covered by that file's checksum.
    pub(crate) hash: Option<u64>,
}

impl Handle {
    /// How many bytes it has.
    pub fn len(&self) -> u64 {
        match self {
            Handle::Inline(bytes) => bytes.len() as u64,
            Handle::Stored(stored) => stored.len,
        }
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `len` of its bytes from `offset` on, if it has them.
    pub fn slice(&self, offset: u64, len: u64) -> Option<Handle> {
        let end = offset.checked_add(len).filter(|end| *end <= self.len())?;
        Some(match self {
            Handle::Inline(bytes) => Handle::Inline(bytes.slice(offset as usize..end as usize)),
            Handle::Stored(whole) => {
                let (path, offset) = (whole.path.clone(), whole.offset + offset);
                Handle::Stored(StoredBytes { path, offset, len, hash: None })
            }
        })
    }

    /// Reads it a piece at a time, with no file left open in between.
    pub fn reader(&self, storage: &Arc<dyn Storage>) -> HandleReader {
        let (block, rest) = match self {
            Handle::Inline(bytes) => (bytes.clone(), None),
            Handle::Stored(stored) => (Bytes::new(), Some(stored.clone())),
        };
        HandleReader { storage: storage.clone(), block, rest }
    }

    /// All of its bytes.
    pub fn load(&self, storage: &Arc<dyn Storage>) -> io::Result<Bytes> {
        match self {
            Handle::Inline(bytes) => Ok(bytes.clone()),
            Handle::Stored(it) => {
                storage.read(it.path.as_ref(), it.offset, it.len as usize).map(Bytes::from)
            }
        }
    }

    /// The hash of its bytes.
    pub(crate) fn digest(&self, storage: &Arc<dyn Storage>) -> io::Result<Xxh3> {
        let mut hashed = Hashed::new(io::sink());
        io::copy(&mut self.reader(storage), &mut hashed)?;
        Ok(hashed.hash)
    }

    /// Its name and its hash, if it is a shared file in `dir`.
    pub(crate) fn shared_in(&self, dir: &Path) -> Option<(&str, u64)> {
        let Handle::Stored(StoredBytes { path, hash, .. }) = self else { return None };
        let path = Some(Path::new(path)).filter(|path| path.parent() == Some(dir))?;
        path.file_name()?.to_str().zip(*hash)
    }
}

/// Reads a [`Handle`].
pub struct HandleReader {
    storage: Arc<dyn Storage>,
    block: Bytes,
    rest: Option<StoredBytes>,
}

impl BufRead for HandleReader {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.block.is_empty()
            && let Some(rest) = self.rest.as_mut().filter(|rest| rest.len > 0)
        {
            let len = rest.len.min(BLOCK as u64);
            self.block = self.storage.read(rest.path.as_ref(), rest.offset, len as usize)?.into();
            rest.offset += len;
            rest.len -= len;
        }
        Ok(&self.block)
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.block.advance(len);
    }
}

impl Read for HandleReader {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

/// Hashes what passes through it.
pub(crate) struct Hashed<W> {
    pub out: W,
    pub hash: Xxh3,
}

impl<W> Hashed<W> {
    pub fn new(out: W) -> Self {
        Hashed { out, hash: Xxh3::new() }
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.out.write(bytes)?;
        self.hash.update(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Where one process of a job puts the files that its checkpoints share.
///
/// A file lasts while a checkpoint refers to it. One that exists when a barrier is sent must be in
/// that barrier's snapshot, or it may be removed. Whoever writes the checkpoint syncs it.
#[derive(Clone)]
pub struct SharedFiles {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    /// How the names begin. No other process, and no other attempt, has the same.
    prefix: String,
    count: Arc<AtomicU64>,
}

impl SharedFiles {
    /// Files in `dir`, whose names begin with `prefix`.
    pub fn new(storage: Arc<dyn Storage>, dir: PathBuf, prefix: String) -> Self {
        SharedFiles { storage, dir, prefix, count: Arc::default() }
    }

    /// Their folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Starts a handle, which becomes a file once it has more than `max_inline` bytes.
    pub fn writer(&self, max_inline: usize) -> HandleWriter {
        HandleWriter {
            files: Some(self.clone()),
            max_inline,
            buffer: Vec::new(),
            file: None,
            stored: 0,
        }
    }
}

type HashedFile = Hashed<Box<dyn StoredFile>>;

/// Writes a [`Handle`], by default in memory. Dropping it removes its file.
#[derive(Default)]
pub struct HandleWriter {
    files: Option<SharedFiles>,
    max_inline: usize,
    buffer: Vec<u8>,
    file: Option<(PathBuf, Box<HashedFile>)>,
    /// How many bytes the file has.
    stored: u64,
}

impl HandleWriter {
    /// How many bytes it has been given.
    pub fn position(&self) -> u64 {
        self.stored + self.buffer.len() as u64
    }

    /// Ends it.
    pub fn finish(mut self) -> io::Result<Handle> {
        if self.file.is_some() || self.buffer.len() > self.max_inline {
            self.flush()?;
        }
        let Some((path, mut file)) = self.file.take() else {
            return Ok(Handle::Inline(std::mem::take(&mut self.buffer).into()));
        };
        file.out.write_back();
        let (len, hash) = (self.stored, Some(file.hash.digest()));
        Ok(Handle::Stored(StoredBytes { path: path.into(), offset: 0, len, hash }))
    }
}

impl Write for HandleWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() > BLOCK.max(self.max_inline) {
            self.flush()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let Some(SharedFiles { storage, dir, prefix, count }) = &self.files else { return Ok(()) };
        let (_, file) = match &mut self.file {
            Some(file) => file,
            none => {
                let number = count.fetch_add(1, Relaxed);
                let path = dir.join(shared_file_name(format_args!("{prefix}-{number}")));
                let file = Box::new(Hashed::new(storage.create(&path)?));
                none.insert((path, file))
            }
        };
        file.write_all(&self.buffer)?;
        self.stored += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

impl Drop for HandleWriter {
    fn drop(&mut self) {
        if let Some(((path, _), files)) = self.file.take().zip(self.files.as_ref()) {
            // On a full disk this gives the space back. If it fails, a later checkpoint tries.
            let _ = files.storage.remove(&path);
        }
    }
}

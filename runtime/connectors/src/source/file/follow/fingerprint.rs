//! Knows a file by its content, since names move and inode numbers are used again.

use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How many bytes at each end make a fingerprint.
pub const EDGE: u64 = 1024;

/// Bytes that can be read from any offset.
pub trait ReadAt {
    /// Up to `len` bytes from `offset`. There are fewer only at the end.
    fn read_at(&mut self, offset: u64, len: u64) -> io::Result<Vec<u8>>;
}

/// The fingerprint of a file's first `len` bytes. Every file has the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub len: u64,
    head: u64,
    tail: u64,
}

/// The length and the hash of a file's first bytes.
pub type Head = (usize, u64);

pub fn head_of(bytes: &[u8]) -> Head {
    (bytes.len(), xxh3_64(bytes))
}

impl Fingerprint {
    pub fn of_bytes(bytes: &[u8]) -> Fingerprint {
        let edge = bytes.len().min(EDGE as usize);
        let (head, tail) = (xxh3_64(&bytes[..edge]), xxh3_64(&bytes[bytes.len() - edge..]));
        Fingerprint { len: bytes.len() as u64, head, tail }
    }

    /// A file that is shorter than `len` gets one that no file of that length has.
    pub fn of(file: &mut impl ReadAt, len: u64) -> io::Result<Fingerprint> {
        let edge = len.min(EDGE);
        let mut hash = |offset| file.read_at(offset, edge).map(|bytes| xxh3_64(&bytes));
        Ok(Fingerprint { len, head: hash(0)?, tail: hash(len - edge)? })
    }

    pub fn head(&self) -> Head {
        (self.len.min(EDGE) as usize, self.head)
    }

    /// Whether `file` begins with the bytes that this is of. The head is tried first, since an
    /// archive must be unpacked to reach the tail.
    pub fn fits(&self, file: &mut impl ReadAt) -> io::Result<bool> {
        let edge = self.len.min(EDGE);
        let mut hash = |offset| file.read_at(offset, edge).map(|bytes| xxh3_64(&bytes));
        Ok(self.len == 0 || hash(0)? == self.head && hash(self.len - edge)? == self.tail)
    }

    /// Whether `bytes` begin as the file did.
    pub fn begins(&self, bytes: &[u8]) -> bool {
        let head = bytes.get(..self.head().0);
        self.len > 0 && head.is_some_and(|head| xxh3_64(head) == self.head)
    }
}

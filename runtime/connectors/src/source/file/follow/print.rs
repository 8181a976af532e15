//! Knows a file by its content, since names move and inode numbers are used again.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How many bytes at each end make a fingerprint.
pub const EDGE: u64 = 1024;

/// The fingerprint of a file's first `len` bytes. Every file has the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Print {
    pub len: u64,
    head: u64,
    tail: u64,
}

/// Up to `len` bytes from `offset`. There are fewer only at the file's end.
pub fn read_at(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    let (mut bytes, mut filled) = (vec![0; len as usize], 0);
    while filled < bytes.len() {
        match file.read_at(&mut bytes[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(len) => filled += len,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

impl Print {
    pub fn of_bytes(bytes: &[u8]) -> Print {
        let edge = bytes.len().min(EDGE as usize);
        let (head, tail) = (xxh3_64(&bytes[..edge]), xxh3_64(&bytes[bytes.len() - edge..]));
        Print { len: bytes.len() as u64, head, tail }
    }

    /// A file that is shorter than `len` gets one that no file of that length has.
    pub fn of(file: &File, len: u64) -> io::Result<Print> {
        let edge = len.min(EDGE);
        let hash = |offset| read_at(file, offset, edge).map(|bytes| xxh3_64(&bytes));
        Ok(Print { len, head: hash(0)?, tail: hash(len - edge)? })
    }

    /// Whether `file` begins with the bytes that this is of.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        Ok(self.len == 0 || Print::of(file, self.len)? == *self)
    }

    /// Whether `bytes` begin as the file did.
    pub fn begins(&self, bytes: &[u8]) -> bool {
        let head = bytes.get(..self.len.min(EDGE) as usize);
        self.len > 0 && head.is_some_and(|head| xxh3_64(head) == self.head)
    }
}

//! Reads a compressed file by offset, while it may still be written. Reading forward is cheap; going
//! back further than a fingerprint needs starts over.

use std::fs::File;
use std::io;

use super::fingerprint::{EDGE, ReadAt};
use super::padding;
use crate::format::Decompressor;
use crate::source::feed::CHUNK;

pub struct Archive {
    decompressor: Decompressor,
    /// How many bytes of the file the decompressor has had, and whether it last wanted more.
    packed: u64,
    is_starved: bool,
    /// The first bytes of the content, and its latest, which begin at `start`.
    head: Vec<u8>,
    buffer: Vec<u8>,
    start: u64,
    /// The zeros after `buffer`, which are padding unless there are bytes `following` them.
    zeros: u64,
    following: Vec<u8>,
}

impl Default for Archive {
    fn default() -> Self {
        Archive {
            decompressor: Decompressor::new(true),
            packed: 0,
            is_starved: false,
            head: Vec::new(),
            buffer: Vec::new(),
            start: 0,
            zeros: 0,
            following: Vec::new(),
        }
    }
}

impl Archive {
    pub fn read_at(&mut self, file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        if let Some(bytes) = self.head.get(offset as usize..(offset + len) as usize) {
            return Ok(bytes.to_vec());
        }
        if offset < self.start {
            *self = Archive::default();
        }
        while self.end() < offset + len && self.fill(file)? {
            self.drop_before(offset);
        }
        let bytes = self.buffer.get((offset - self.start) as usize..).unwrap_or_default();
        let bytes = bytes[..bytes.len().min(len as usize)].to_vec();
        self.drop_before(offset + len);
        Ok(bytes)
    }

    pub fn len(&mut self, file: &File) -> io::Result<u64> {
        while self.fill(file)? {
            self.drop_before(u64::MAX);
        }
        Ok(self.end())
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_starved && !self.decompressor.is_between_members()
    }

    /// Whether closing it would throw work away that more reading needs.
    pub fn is_in_use(&self) -> bool {
        self.packed > 0 && !self.is_starved
    }

    /// An offset that the content of the file's first `size` bytes does not pass, once it has been
    /// unpacked so far.
    pub fn end_of(&self, size: u64) -> Option<u64> {
        // The decompressor gets a chunk only when it has given all that came before.
        (self.packed > size + CHUNK as u64).then(|| self.end())
    }

    pub fn damage(&self) -> Option<String> {
        self.decompressor.damage()
    }

    fn end(&self) -> u64 {
        self.start + self.buffer.len() as u64
    }

    /// Keeps enough for the fingerprint of the content up to `offset`.
    fn drop_before(&mut self, offset: u64) {
        let start = offset.min(self.end()).saturating_sub(EDGE).max(self.start);
        self.buffer.drain(..(start - self.start) as usize);
        self.start = start;
        if self.is_starved {
            self.buffer.shrink_to_fit();
        }
    }

    /// Takes a step, and returns false if the file has nothing more for now.
    fn fill(&mut self, mut file: &File) -> io::Result<bool> {
        self.is_starved = false;
        if !self.following.is_empty() {
            self.take_following();
        } else if let Some(mut piece) = self.decompressor.next(false) {
            let zeros = (piece.len() - padding::trimmed_len(&piece)) as u64;
            if zeros == piece.len() as u64 {
                self.zeros += zeros;
            } else {
                if self.end() == 0 {
                    self.drop_lead(&mut piece);
                }
                self.following = piece;
            }
        } else if self.zeros > 0 && padding::splits_utf16(&self.head, self.end()) {
            self.zeros -= 1;
            self.append(&[0]);
        } else {
            let bytes = file.read_at(self.packed, CHUNK as u64)?;
            self.is_starved = bytes.is_empty() || self.damage().is_some();
            if self.is_starved {
                self.decompressor.trim();
            } else {
                self.packed += bytes.len() as u64;
                self.decompressor.push(bytes);
            }
        }
        Ok(!self.is_starved)
    }

    fn drop_lead(&mut self, piece: &mut Vec<u8>) {
        let zeros = padding::leading_zeros(piece);
        if self.zeros + zeros as u64 >= padding::MIN_LEAD {
            self.zeros = 0;
            piece.drain(..zeros);
        }
    }

    /// Appends the zeros that have turned out to be content, a chunk at a time, and then the rest.
    fn take_following(&mut self) {
        if self.zeros > 0 {
            let zeros = self.zeros.min(CHUNK as u64);
            self.zeros -= zeros;
            self.append(&vec![0; zeros as usize]);
        } else {
            let piece = std::mem::take(&mut self.following);
            let len = padding::trimmed_len(&piece);
            self.zeros = (piece.len() - len) as u64;
            self.append(&piece[..len]);
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(EDGE as usize - self.head.len()));
        self.buffer.extend_from_slice(bytes);
    }
}

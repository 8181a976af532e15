//! What a file holds: its bytes less compression, and less the zeros at either end. A log has the
//! same content after a rotation has copied or compressed it, so an offset keeps its meaning.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::archive::Archive;
use super::fingerprint::{EDGE, ReadAt};
use super::padding;
use super::state::FileState;
use crate::format::Signature;

/// Opens a file, without waiting if a pipe has taken its place.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

impl ReadAt for &File {
    fn read_at(&mut self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; len as usize], 0);
        while filled < bytes.len() {
            match FileExt::read_at(*self, &mut bytes[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }
}

pub struct Content {
    pub file: File,
    /// How many zeros come before the content of a plain file.
    pub lead: u64,
    pub archive: Option<Box<Archive>>,
}

impl Content {
    /// For a file that is laid out as `state` says.
    pub fn like(file: File, state: &FileState) -> Self {
        Content { file, lead: state.lead, archive: state.packed.map(|_| Box::default()) }
    }

    /// For a file of which nothing is known.
    pub fn detect(file: File) -> io::Result<Self> {
        let head = ReadAt::read_at(&mut &file, 0, Signature::LEN as u64)?;
        let is_plain = match Signature::of(&head) {
            Signature::TooShort => head.len() <= 2 && head.iter().all(u8::is_ascii_graphic),
            signature => signature == Signature::Plain,
        };
        Ok(match is_plain {
            true => Content { lead: padding::lead(&file)?, file, archive: None },
            false => Content { file, lead: 0, archive: Some(Box::default()) },
        })
    }

    pub fn head(&mut self) -> io::Result<Vec<u8>> {
        let len = if self.archive.is_some() { EDGE } else { self.len()?.min(EDGE) };
        self.read_at(0, len)
    }

    /// Its length. An archive is unpacked to tell.
    pub fn len(&mut self) -> io::Result<u64> {
        match &mut self.archive {
            Some(archive) => archive.len(&self.file),
            None => self.plain_len(self.file.metadata()?.len(), None),
        }
    }

    /// The length of a plain file's content. `earlier` is what it was when the file had this `size`.
    pub fn plain_len(&mut self, size: u64, earlier: Option<u64>) -> io::Result<u64> {
        let end = match earlier {
            Some(len) => padding::filled_from(&self.file, self.lead + len, size)?,
            None => padding::end(&self.file, self.lead, size)?,
        };
        let len = end.saturating_sub(self.lead);
        if end >= size {
            return Ok(len);
        }
        let head = self.read_at(0, len.min(EDGE))?;
        Ok(match Signature::of(&head) {
            // An archive from a version 1 checkpoint, which its decoder unpacks.
            Signature::Compressed(_) => size - self.lead,
            _ => len + u64::from(padding::splits_utf16(&head, len)),
        })
    }

    /// Whether it is an archive that was read as far as it goes, and lacks its end or is damaged.
    pub fn is_unfinished(&self) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.is_unfinished())
    }
}

impl ReadAt for Content {
    fn read_at(&mut self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        match &mut self.archive {
            Some(archive) => archive.read_at(&self.file, offset, len),
            None => ReadAt::read_at(&mut &self.file, self.lead + offset, len),
        }
    }
}

//! A file's staged rows: ranges of segments on disk, and then a buffer.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use wasmill_engine::storage::{Handle, SharedFiles, Storage};

/// A temporary file takes no more from this length on, so that its space is given back in time.
const MAX_TEMPORARY: u64 = 256 << 20;

/// The rows of any number of files, one file's after another's.
pub enum Segment {
    /// A file that checkpoints share.
    Shared(Handle, Arc<dyn Storage>),
    /// A file with no name, which not even a crash leaves behind.
    Temporary(File),
}

#[derive(Clone)]
pub struct Extent {
    pub segment: Arc<Segment>,
    pub offset: u64,
    pub len: u64,
}

impl Extent {
    fn load(&self) -> io::Result<Bytes> {
        match &*self.segment {
            Segment::Shared(handle, storage) => {
                let range = handle.slice(self.offset, self.len);
                range.ok_or(io::ErrorKind::UnexpectedEof)?.load(storage)
            }
            Segment::Temporary(file) => {
                let mut bytes = vec![0; self.len as usize];
                file.read_exact_at(&mut bytes, self.offset).map(|()| bytes.into())
            }
        }
    }
}

/// The rows of one file, as its format staged them.
#[derive(Clone, Default)]
pub struct Rows {
    pub(super) extents: Vec<Extent>,
    pub(super) buffer: Vec<u8>,
}

impl Rows {
    /// How many bytes they have.
    pub fn size(&self) -> u64 {
        self.extents.iter().map(|extent| extent.len).sum::<u64>() + self.buffer.len() as u64
    }

    /// Loads them in order, a few MiB at a time. Each chunk has whole rows, and at least one.
    pub fn chunks(&self) -> impl Iterator<Item = io::Result<Bytes>> {
        let unreadable =
            |cause| io::Error::other(format!("its staged rows are unreadable: {cause}"));
        let stored = self.extents.iter().map(move |extent| extent.load().map_err(unreadable));
        let buffer = Some(&self.buffer).filter(|buffer| !buffer.is_empty());
        stored.chain(buffer.into_iter().map(|buffer| Ok(Bytes::copy_from_slice(buffer))))
    }
}

/// Where a subtask writes its segments.
pub enum Spool {
    Shared(SharedFiles, Arc<dyn Storage>),
    /// A folder, and the file in it that has room.
    Temporary(PathBuf, Weak<Segment>),
}

impl Spool {
    /// Moves the buffers of `all` into one segment.
    pub fn spill(&mut self, mut all: Vec<&mut Rows>) -> io::Result<()> {
        all.retain(|rows| !rows.buffer.is_empty());
        let (segment, mut offset) = match self {
            Spool::Shared(files, storage) => {
                let mut writer = files.writer(0);
                all.iter().try_for_each(|rows| writer.write_all(&rows.buffer))?;
                (Arc::new(Segment::Shared(writer.finish()?, storage.clone())), 0)
            }
            Spool::Temporary(folder, last) => {
                let segment = match last.upgrade() {
                    Some(segment) => segment,
                    None => Arc::new(Segment::Temporary(tempfile::tempfile_in(folder)?)),
                };
                let Segment::Temporary(file) = &*segment else { unreachable!("it was made here") };
                let (offset, mut writer) = (file.metadata()?.len(), io::BufWriter::new(file));
                all.iter().try_for_each(|rows| writer.write_all(&rows.buffer))?;
                writer.into_inner()?;
                *last = if offset < MAX_TEMPORARY { Arc::downgrade(&segment) } else { Weak::new() };
                (segment, offset)
            }
        };
        for rows in all {
            let len = std::mem::take(&mut rows.buffer).len() as u64;
            rows.extents.push(Extent { segment: segment.clone(), offset, len });
            offset += len;
        }
        Ok(())
    }
}

//! Output that waits for a checkpoint. All but a little of it waits in the checkpoint folder.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use wasmill_engine::connector::OpenContext;
use wasmill_engine::storage::{Handle, HandleReader, HandleWriter, SharedFiles, Storage};
use wasmill_engine::{Error, Result};

/// Up to this much output is copied into a checkpoint, which saves a file and its sync.
const MAX_INLINE: usize = 64 << 10;

/// Collects one subtask's output from one commit to the next.
pub struct Stager {
    files: SharedFiles,
    /// What came after the last snapshot.
    open: HandleWriter,
    /// What the last snapshot holds. Only the last handle may be in memory.
    sealed: StagedOutput,
    /// How its errors begin.
    doing: String,
}

impl Stager {
    /// `None` if the job takes no checkpoints.
    pub fn new(cx: &OpenContext<'_>) -> Option<Self> {
        let files = cx.files?.clone();
        let (step, dir) = (cx.step, files.dir().display());
        let doing = format!("step `{step}`: cannot stage output in the checkpoint folder {dir}");
        let (open, sealed) = (files.writer(MAX_INLINE), StagedOutput::empty(cx.storage));
        Some(Stager { files, open, sealed, doing })
    }

    /// After an error the job fails, and keeps no further snapshot.
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        self.open.write_all(bytes).map_err(|cause| {
            // On a full disk this gives the space back.
            self.open = self.files.writer(MAX_INLINE);
            Error::io(&self.doing)(cause)
        })
    }

    /// All that has not been committed, which includes what failed checkpoints held.
    pub fn snapshot(&mut self) -> Result<Vec<Handle>> {
        self.seal().map_err(|cause| Error::io(&self.doing)(cause))?;
        Ok(self.sealed.handles.clone())
    }

    fn seal(&mut self) -> io::Result<()> {
        let newest = std::mem::replace(&mut self.open, self.files.writer(MAX_INLINE)).finish()?;
        let store = |bytes: &[u8], max_inline| {
            let mut writer = self.files.writer(max_inline);
            writer.write_all(bytes)?;
            writer.finish()
        };
        // Or each failed checkpoint would leave more in memory, for every later one to copy.
        if let Some(last) = self.sealed.handles.last_mut()
            && let Handle::Inline(old) = last
        {
            if let Handle::Inline(new) = &newest {
                *last = store(&[&old[..], new].concat(), MAX_INLINE)?;
                return Ok(());
            }
            *last = store(old, 0)?;
        }
        self.sealed.push(newest);
        Ok(())
    }

    /// Takes what the last snapshot holds. Its files last until the next snapshot is durable.
    pub fn commit(&mut self) -> StagedOutput {
        let empty = StagedOutput::empty(&self.sealed.storage);
        std::mem::replace(&mut self.sealed, empty)
    }
}

/// The bytes of some handles, one after another.
#[derive(Clone)]
pub struct StagedOutput {
    storage: Arc<dyn Storage>,
    /// None of them is empty.
    handles: Vec<Handle>,
}

impl StagedOutput {
    pub fn empty(storage: &Arc<dyn Storage>) -> Self {
        StagedOutput { storage: storage.clone(), handles: Vec::new() }
    }

    pub fn inline(storage: &Arc<dyn Storage>, bytes: Vec<u8>) -> Self {
        let mut output = StagedOutput::empty(storage);
        output.push(Handle::Inline(bytes.into()));
        output
    }

    /// The line of JSON that is a restored subtask's state, and what that subtask had staged.
    pub fn restore<'a>(cx: &OpenContext<'a>, subtask: usize) -> (&'a [u8], Self) {
        let state = cx.restored[subtask];
        // Format version 1 has the output after that line.
        let (line, rest) =
            state.split_at(memchr::memchr(b'\n', state).map_or(state.len(), |at| at + 1));
        let mut output = StagedOutput::inline(cx.storage, rest.to_vec());
        output
            .handles
            .extend(cx.restored_output[subtask].iter().filter(|it| !it.is_empty()).cloned());
        (line, output)
    }

    fn push(&mut self, handle: Handle) {
        if !handle.is_empty() {
            self.handles.push(handle);
        }
    }

    pub fn len(&self) -> u64 {
        self.handles.iter().map(Handle::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
    }

    /// Its bytes, if they are in one piece of memory.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.handles[..] {
            [] => Some(&[]),
            [Handle::Inline(bytes)] => Some(bytes),
            _ => None,
        }
    }

    /// Its bytes, and then those of `next`.
    pub fn chain(mut self, next: StagedOutput) -> Self {
        self.handles.extend(next.handles);
        self
    }

    /// Its bytes, after those of `prefix`.
    pub fn with_prefix(self, prefix: &[u8]) -> Self {
        StagedOutput::inline(&self.storage, prefix.to_vec()).chain(self)
    }

    /// All but its first `len` bytes.
    pub fn skip(&self, mut len: u64) -> Self {
        let mut rest = StagedOutput::empty(&self.storage);
        for handle in &self.handles {
            let skipped = len.min(handle.len());
            len -= skipped;
            rest.push(handle.slice(skipped, handle.len() - skipped).expect("it is that long"));
        }
        rest
    }

    /// Up to `len` of its first bytes.
    pub fn head(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader().take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn reader(&self) -> StagedReader {
        let current = Handle::Inline(Bytes::new()).reader(&self.storage);
        StagedReader {
            storage: self.storage.clone(),
            current,
            rest: self.handles.clone().into_iter(),
        }
    }
}

/// Reads a [`StagedOutput`], with one block of it in memory.
pub struct StagedReader {
    storage: Arc<dyn Storage>,
    current: HandleReader,
    rest: std::vec::IntoIter<Handle>,
}

impl BufRead for StagedReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let unreadable = |cause| {
            io::Error::other(format!("the checkpoint's staged output is unreadable: {cause}"))
        };
        if self.current.fill_buf().map_err(unreadable)?.is_empty()
            && let Some(next) = self.rest.next()
        {
            self.current = next.reader(&self.storage);
        }
        self.current.fill_buf().map_err(unreadable)
    }

    fn consume(&mut self, len: usize) {
        self.current.consume(len);
    }
}

impl Read for StagedReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

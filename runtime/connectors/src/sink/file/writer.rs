//! The file sink at work: it stages bytes, and releases them to the writing thread.

use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use bytes::Bytes;
use parking_lot::Mutex;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{SinkWriter, TwoPhaseCommit};
use wasmill_engine::{Error, Result};

use super::output::OutputFile;
use super::recovery::Saved;
use crate::format::Encoder;
use crate::sink::WriterThread;

/// While checkpoints fail, output piles up. This is where the job gives up.
const MAX_STAGED: usize = 1 << 30;

/// Bytes that a restored checkpoint staged for the sink's earlier path, and that file lacks.
pub struct Leftover {
    pub file: OutputFile,
    pub bytes: Vec<u8>,
    /// How its errors begin.
    pub doing: String,
}

pub struct FileWriter {
    /// The path as the job names it, and how errors begin.
    pub name: String,
    pub doing: String,
    pub encoder: Encoder,
    pub writer_thread: WriterThread,
    /// `None` for a pipe or a device. The task looks at it only while the writing thread is idle.
    pub file: Option<Arc<Mutex<OutputFile>>>,
    /// Whether bytes wait for a checkpoint.
    pub staging: bool,
    pub leftover: Option<Leftover>,
    pub first_write: Option<Bytes>,
    pub staged: Vec<u8>,
    /// How many of the staged bytes the last snapshot holds.
    pub in_snapshot: usize,
    /// Whether the writing thread has had a write, which creates the file.
    pub has_begun: bool,
    pub is_flushing: bool,
}

impl FileWriter {
    fn send(&mut self, bytes: Bytes) {
        self.has_begun = true;
        self.writer_thread.send(bytes);
    }

    fn release(&mut self, len: usize) {
        let later = self.staged.split_off(len);
        let bytes = std::mem::replace(&mut self.staged, later);
        self.send(bytes.into());
    }

    fn release_unless_staging(&mut self) {
        if !self.staging && !self.staged.is_empty() {
            self.release(self.staged.len());
        }
    }
}

impl SinkWriter for FileWriter {
    fn start(&mut self) -> Result {
        if let Some(Leftover { mut file, bytes, doing }) = self.leftover.take() {
            file.append(&bytes).map_err(Error::io(doing))?;
        }
        if let Some(bytes) = self.first_write.take() {
            self.send(bytes);
        }
        self.release_unless_staging();
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        if self.staging {
            self.writer_thread.poll_failure(waker)
        } else {
            self.writer_thread.poll_ready(waker)
        }
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let mut result = self.encoder.encode(frames, value_type, &mut self.staged);
        self.release_unless_staging();
        if self.staged.len() > MAX_STAGED {
            result =
                Err(io::Error::other("more than 1GiB of output waits for a checkpoint to succeed"));
        }
        result.map_err(|cause| Error::io(&self.doing)(cause))
    }

    fn finish(&mut self) -> Result {
        self.encoder.finish().map_err(Error::io(&self.doing))
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        // An empty write notices a rotation, so that a snapshot speaks of the file that is there.
        if !std::mem::replace(&mut self.is_flushing, true) && self.has_begun {
            self.send(Bytes::new());
        }
        let result = ready!(self.writer_thread.poll_flushed(waker));
        self.is_flushing = false;
        Poll::Ready(result)
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        Some(self)
    }
}

impl TwoPhaseCommit for FileWriter {
    fn staged(&self) -> usize {
        self.staged.len() - self.in_snapshot
    }

    fn snapshot(&mut self) -> Result<Vec<u8>> {
        let end = self.file.as_ref().map(|file| file.lock().written.end()).unwrap_or_default();
        let head = serde_json::to_vec(&Saved { path: self.name.clone(), end })
            .map_err(|error| Error::Internal(error.to_string()))?;
        self.in_snapshot = if self.staging { self.staged.len() } else { 0 };
        Ok([&head, &b"\n"[..], &self.staged].concat())
    }

    fn commit(&mut self) -> Result {
        // The first commit creates the file, even with nothing to write.
        let len = std::mem::take(&mut self.in_snapshot);
        if !self.has_begun || len > 0 {
            self.release(len);
        }
        Ok(())
    }
}

/// The file's next writer, as after a worker's death, must find it at rest and unlocked.
impl Drop for FileWriter {
    fn drop(&mut self) {
        if self.file.is_some() {
            self.writer_thread.close();
        }
    }
}

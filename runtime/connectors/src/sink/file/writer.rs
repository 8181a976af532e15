//! The file sink at work: it stages bytes, and releases them to the writing thread.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use parking_lot::Mutex;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{SinkSnapshot, SinkWriter, TwoPhaseCommit};
use wasmill_engine::storage::Storage;
use wasmill_engine::{Error, Result};

use super::output::OutputFile;
use super::recovery::Saved;
use crate::format::Encoder;
use crate::sink::WriterThread;
use crate::sink::staging::{StagedOutput, Stager};

/// Bytes that a restored checkpoint staged for the sink's earlier path, and that file lacks.
pub struct Leftover {
    pub file: OutputFile,
    pub output: StagedOutput,
    /// How its errors begin.
    pub doing: String,
}

pub struct FileWriter {
    /// The path as the job names it, and how errors begin.
    pub name: String,
    pub doing: String,
    pub encoder: Encoder,
    pub writer_thread: WriterThread<StagedOutput>,
    /// `None` for a pipe or a device. The task looks at it only while the writing thread is idle.
    pub file: Option<Arc<Mutex<OutputFile>>>,
    /// `None` if bytes wait for no checkpoint.
    pub stager: Option<Stager>,
    pub storage: Arc<dyn Storage>,
    pub leftover: Option<Leftover>,
    pub first_write: Option<StagedOutput>,
    /// What the encoder has made, and has yet to be staged or sent.
    pub encoded: Vec<u8>,
    /// Whether the writing thread has had a write, which creates the file.
    pub has_begun: bool,
    pub is_flushing: bool,
}

impl FileWriter {
    fn send(&mut self, output: StagedOutput) {
        self.has_begun = true;
        self.writer_thread.send(output.len(), output);
    }

    fn stage_or_send(&mut self) -> Result {
        if let Some(stager) = &mut self.stager {
            let staged = stager.write(&self.encoded);
            self.encoded.clear();
            return staged;
        } else if !self.encoded.is_empty() {
            let bytes = std::mem::take(&mut self.encoded);
            self.send(StagedOutput::inline(&self.storage, bytes));
        }
        Ok(())
    }
}

impl SinkWriter for FileWriter {
    fn start(&mut self) -> Result {
        if let Some(Leftover { mut file, output, doing }) = self.leftover.take() {
            file.append(&output).map_err(Error::io(doing))?;
        }
        if let Some(output) = self.first_write.take() {
            self.send(output);
        }
        self.stage_or_send()
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        if self.stager.is_some() {
            self.writer_thread.poll_failure(waker)
        } else {
            self.writer_thread.poll_ready(waker)
        }
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let result = self.encoder.encode(frames, value_type, &mut self.encoded);
        self.stage_or_send()?;
        result.map_err(|cause| Error::io(&self.doing)(cause))
    }

    fn finish(&mut self) -> Result {
        self.encoder.finish().map_err(Error::io(&self.doing))
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        // An empty write notices a rotation, so that a snapshot speaks of the file that is there.
        if !std::mem::replace(&mut self.is_flushing, true) && self.has_begun {
            self.send(StagedOutput::empty(&self.storage));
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
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        let end = self.file.as_ref().map(|file| file.lock().written.end()).unwrap_or_default();
        let state = serde_json::to_vec(&Saved { path: self.name.clone(), end })
            .map_err(|error| Error::Internal(error.to_string()))?;
        let output = self.stager.as_mut().map_or(Ok(Vec::new()), Stager::snapshot)?;
        Ok(SinkSnapshot { state, output })
    }

    fn commit(&mut self) -> Result {
        let nothing = || StagedOutput::empty(&self.storage);
        let output = self.stager.as_mut().map_or_else(nothing, Stager::commit);
        // The first commit creates the file, even with nothing to write.
        if !self.has_begun || !output.is_empty() {
            self.send(output);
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

//! The file sink at work: it stages bytes, and releases them to the writing thread.

use std::io;
use std::task::{Poll, Waker};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wasmill_abi::ValueType;
use wasmill_engine::connector::SinkWriter;
use wasmill_engine::{Error, Result};

use crate::format::Encoder;
use crate::sink::Outlet;

/// While checkpoints fail, output piles up. This is where the job gives up.
const MAX_STAGED: usize = 1 << 30;

/// The first line of the sink's state. The staged bytes follow it.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub path: String,
    /// The file's length before the staged bytes.
    pub offset: u64,
}

pub struct FileWriter {
    /// The path as the job names it, and how errors begin.
    pub name: String,
    pub doing: String,
    pub encoder: Encoder,
    pub outlet: Outlet,
    /// Whether bytes wait for a checkpoint.
    pub staging: bool,
    pub first_write: Option<Bytes>,
    /// The file's length once the outlet has written all that it was given.
    pub offset: u64,
    pub staged: Vec<u8>,
    /// How many of the staged bytes the last snapshot holds.
    pub in_snapshot: usize,
    pub committed: bool,
}

impl FileWriter {
    fn release(&mut self, len: usize) {
        let later = self.staged.split_off(len);
        self.offset += len as u64;
        self.outlet.send(std::mem::replace(&mut self.staged, later).into());
    }

    fn release_unless_staging(&mut self) {
        if !self.staging && !self.staged.is_empty() {
            self.release(self.staged.len());
        }
    }
}

impl SinkWriter for FileWriter {
    fn start(&mut self) -> Result {
        self.first_write.take().into_iter().for_each(|bytes| self.outlet.send(bytes));
        self.release_unless_staging();
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        if self.staging { self.outlet.poll_failure(waker) } else { self.outlet.poll_ready(waker) }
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

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.outlet.poll_flushed(waker)
    }

    fn staged(&self) -> usize {
        self.staged.len() - self.in_snapshot
    }

    fn snapshot(&mut self) -> Result<Option<Vec<u8>>> {
        let saved = Saved { path: self.name.clone(), offset: self.offset };
        let head =
            serde_json::to_vec(&saved).map_err(|error| Error::Internal(error.to_string()))?;
        self.in_snapshot = if self.staging { self.staged.len() } else { 0 };
        Ok(Some([&head, &b"\n"[..], &self.staged].concat()))
    }

    fn commit(&mut self) -> Result {
        // The first commit creates the file, even with nothing to write.
        let len = std::mem::take(&mut self.in_snapshot);
        if !std::mem::replace(&mut self.committed, true) || len > 0 {
            self.release(len);
        }
        Ok(())
    }
}

/// After a worker's death the file gets a new writer, which must find it at rest.
impl Drop for FileWriter {
    fn drop(&mut self) {
        if self.staging {
            self.outlet.close();
        }
    }
}

//! Exactly once: records wait in the checkpoint, and go to the committer when that is durable.

use std::task::{Poll, Waker};

use wasmill_abi::ValueType;
use wasmill_engine::Result;
use wasmill_engine::connector::{SinkWriter, TwoPhaseCommit};

use super::committer::Link;
use super::encode::Encoder;

/// While checkpoints fail, output piles up. This is where the job gives up.
const MAX_STAGED: usize = 1 << 30;

pub struct StagedWriter {
    link: Link,
    encoder: Encoder,
    staged: Vec<u8>,
    /// How many of the staged bytes the last snapshot holds.
    in_snapshot: usize,
    /// How many snapshots this run has taken. Every subtask counts the same.
    snapshots: u64,
}

impl StagedWriter {
    pub fn new(link: Link, encoder: Encoder, staged: Vec<u8>) -> Self {
        StagedWriter { link, encoder, staged, in_snapshot: 0, snapshots: 0 }
    }
}

impl SinkWriter for StagedWriter {
    fn start(&mut self) -> Result {
        self.link.hand_over(0, Vec::new());
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        let _ = self.link.poll_done(waker)?;
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        if self.staged.len() > MAX_STAGED {
            let why = "more than 1GiB of output waits for a checkpoint to succeed";
            return Err(self.encoder.topic.error(why));
        }
        self.encoder.encode(frames, value_type, &mut self.staged)
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.link.poll_done(waker)
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        Some(self)
    }
}

impl TwoPhaseCommit for StagedWriter {
    fn staged(&self) -> usize {
        self.staged.len() - self.in_snapshot
    }

    fn snapshot(&mut self) -> Result<Vec<u8>> {
        (self.snapshots, self.in_snapshot) = (self.snapshots + 1, self.staged.len());
        self.link.head(self.snapshots).with(&self.staged)
    }

    fn commit(&mut self) -> Result {
        let later = self.staged.split_off(std::mem::take(&mut self.in_snapshot));
        self.link.hand_over(self.snapshots, std::mem::replace(&mut self.staged, later));
        Ok(())
    }
}

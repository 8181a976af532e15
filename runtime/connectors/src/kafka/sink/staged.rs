//! Exactly once: records wait in the checkpoint, and go to the committer when that is durable.

use std::task::{Poll, Waker};

use wasmill_abi::ValueType;
use wasmill_engine::connector::{Rejected, SinkSnapshot, SinkWriter, TwoPhaseCommit};
use wasmill_engine::{Error, Result};

use super::committer::Link;
use super::encode::Encoder;
use crate::sink::staging::Stager;

pub struct StagedWriter {
    link: Link,
    encoder: Encoder,
    stager: Stager,
    /// How many snapshots this run has taken. Every subtask counts the same.
    snapshots: u64,
}

impl StagedWriter {
    pub fn new(link: Link, encoder: Encoder, stager: Stager) -> Self {
        StagedWriter { link, encoder, stager, snapshots: 0 }
    }
}

impl SinkWriter for StagedWriter {
    fn start(&mut self) -> Result {
        // Before the first snapshot, this hands over no records.
        self.commit()
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        let _ = self.link.poll_done(waker)?;
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let mut encoded = Vec::with_capacity(frames.len());
        self.encoder.encode(frames, value_type, &mut encoded)?;
        self.stager.write(&encoded)
    }

    fn take_rejected(&mut self) -> Vec<Rejected> {
        std::mem::take(&mut self.encoder.rejected)
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.link.poll_done(waker)
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        Some(self)
    }
}

impl TwoPhaseCommit for StagedWriter {
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        self.snapshots += 1;
        let state = serde_json::to_vec(&self.link.head(self.snapshots))
            .map_err(|error| Error::Internal(error.to_string()))?;
        Ok(SinkSnapshot { state, output: self.stager.snapshot()? })
    }

    fn commit(&mut self) -> Result {
        self.link.hand_over(self.snapshots, self.stager.commit());
        Ok(())
    }
}

//! At least once: records go out as they come, and a checkpoint waits until a broker has them.

use std::task::{Poll, Waker};
use std::time::Duration;

use wasmill_abi::ValueType;
use wasmill_engine::Result;
use wasmill_engine::connector::{Rejected, SinkWriter};

use super::encode::Encoder;
use super::records::RecordReader;
use super::sender::{Failure, Sender};

pub struct DirectWriter {
    sender: Sender,
    encoder: Encoder,
    /// Records that the client's queue has had no room for, from `taken` on.
    waiting: Vec<u8>,
    taken: usize,
    /// What a restored checkpoint had staged for a transaction. It goes first.
    orphans: Option<RecordReader>,
}

impl DirectWriter {
    pub fn new(sender: Sender, encoder: Encoder, orphans: Option<RecordReader>) -> Self {
        DirectWriter { sender, encoder, waiting: Vec::new(), taken: 0, orphans }
    }

    /// Returns whether the client has taken every record.
    fn pump(&mut self) -> Result<bool> {
        let failed = |failure: Failure| self.encoder.topic.error(failure.why);
        self.sender.listen(Duration::ZERO).map_err(failed)?;
        while let Some(orphans) = &mut self.orphans {
            let frames = orphans.peek()?;
            let (len, taken) = (frames.len(), self.sender.send(frames).map_err(failed)?);
            orphans.consume(taken);
            if taken < len {
                return Ok(false);
            } else if len == 0 {
                self.orphans = None;
            }
        }
        self.taken += self.sender.send(&self.waiting[self.taken..]).map_err(failed)?;
        if self.taken == self.waiting.len() {
            self.waiting.clear();
            self.taken = 0;
        }
        Ok(self.waiting.is_empty())
    }
}

impl SinkWriter for DirectWriter {
    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.sender.client.events.notify(waker);
        if self.pump()? { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        self.encoder.encode(frames, value_type, &mut self.waiting)?;
        self.pump().map(drop)
    }

    fn take_rejected(&mut self) -> Vec<Rejected> {
        std::mem::take(&mut self.encoder.rejected)
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        std::task::ready!(self.poll_ready(waker))?;
        if self.sender.is_done() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

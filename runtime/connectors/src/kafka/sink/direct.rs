//! At least once: records go out as they come, and a checkpoint waits until a broker has them.

use std::task::{Poll, Waker};
use std::time::Duration;

use wasmill_abi::ValueType;
use wasmill_engine::Result;
use wasmill_engine::connector::SinkWriter;

use super::encode::Encoder;
use super::sender::{Failure, Sender};

pub struct DirectWriter {
    sender: Sender,
    encoder: Encoder,
    /// Records that the client's queue has had no room for, from `taken` on.
    waiting: Vec<u8>,
    taken: usize,
}

impl DirectWriter {
    pub fn new(sender: Sender, encoder: Encoder, waiting: Vec<u8>) -> Self {
        DirectWriter { sender, encoder, waiting, taken: 0 }
    }

    fn pump(&mut self) -> Result<(), Failure> {
        self.sender.listen(Duration::ZERO)?;
        self.taken += self.sender.send(&self.waiting[self.taken..])?;
        if self.taken == self.waiting.len() {
            self.waiting.clear();
            self.taken = 0;
        }
        Ok(())
    }
}

impl SinkWriter for DirectWriter {
    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.sender.client.events.notify(waker);
        self.pump().map_err(|failure| self.encoder.topic.error(failure.why))?;
        if self.waiting.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        self.encoder.encode(frames, value_type, &mut self.waiting)?;
        self.pump().map_err(|failure| self.encoder.topic.error(failure.why))
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        std::task::ready!(self.poll_ready(waker))?;
        if self.sender.is_done() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

//! Reads staged records back, a block of whole frames at a time.

use std::io::Read;
use std::sync::Arc;

use wasmill_abi::{Frame, Frames};
use wasmill_engine::Result;

use super::limits::Limits;
use crate::kafka::client::Topic;
use crate::sink::staging::{StagedOutput, StagedReader};

const BLOCK: u64 = 128 << 10;

/// Frames that a checkpoint has staged.
pub struct Records {
    pub frames: StagedOutput,
    /// Those that do not fit these limits have been set aside, and are left out.
    pub set_aside: Option<Limits>,
}

impl Records {
    pub fn new(frames: StagedOutput) -> Self {
        Records { frames, set_aside: None }
    }

    /// Reads them from the byte `position` on.
    pub fn reader(&self, position: u64, topic: &Arc<Topic>) -> RecordReader {
        RecordReader {
            topic: topic.clone(),
            input: self.frames.skip(position).reader(),
            set_aside: self.set_aside,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            position,
        }
    }
}

pub struct RecordReader {
    topic: Arc<Topic>,
    input: StagedReader,
    set_aside: Option<Limits>,
    /// The frames from `start` to `end` are the next.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: u64,
}

impl RecordReader {
    /// The next few frames. It gives none only at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        while self.start == self.end {
            self.consume(self.run_len(true));
            self.end = self.start + self.run_len(false);
            if self.start == self.end && !self.refill()? {
                break;
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// Goes past `len` bytes of what [`Self::peek`] gave, which must be whole frames.
    pub fn consume(&mut self, len: usize) {
        self.start += len;
        self.position += len as u64;
    }

    /// How many of the staged bytes are behind it, with those that were set aside.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Gives `each` all the frames that are left, a few at a time.
    pub fn for_each_block(mut self, mut each: impl FnMut(&[u8]) -> Result) -> Result {
        while let frames @ [_, ..] = self.peek()? {
            each(frames)?;
            self.consume(self.end - self.start);
        }
        Ok(())
    }

    /// The length of the next frames in the buffer that are all set aside, or all not.
    fn run_len(&self, is_set_aside: bool) -> usize {
        let is_in_run = |frame: &Frame<'_>| {
            self.set_aside.is_some_and(|limits| limits.check(&(*frame).into()).is_err())
                == is_set_aside
        };
        Frames::new(&self.buffer[self.start..])
            .take_while(is_in_run)
            .map(|it| it.bytes().len())
            .sum()
    }

    /// Returns whether there was more to read.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.start);
        (self.start, self.end) = (0, 0);
        match (&mut self.input).take(BLOCK).read_to_end(&mut self.buffer) {
            Ok(0) if !self.buffer.is_empty() => {
                Err(self.topic.error("the checkpoint's staged output ends inside a record"))
            }
            Ok(len) => Ok(len > 0),
            Err(error) => Err(self.topic.error(error)),
        }
    }
}

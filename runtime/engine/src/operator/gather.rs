//! Large batches for a WASI command, each of which costs it a start.

use wasmill_abi::Frames;
use wasmill_sandbox::Function;

use super::flat_map::StreamFlatMap;
use super::guest::COMMAND_CALL_BYTES;
use super::{Context, Flow, Operator, Signal};
use crate::Result;

/// Holds a step's input back until there is enough of it, it has waited for `buffer_timeout`, or a
/// signal comes. A barrier comes after a signal, so there is nothing to save.
pub struct Gather {
    inner: StreamFlatMap,
    /// In milliseconds.
    timeout: i64,
    frames: Vec<u8>,
    count: usize,
    /// How many bytes of `frames` the inner operator has taken.
    taken: usize,
    due: Option<i64>,
}

impl Gather {
    pub fn new(inner: StreamFlatMap, timeout: i64) -> Self {
        Gather { inner, timeout, frames: Vec::new(), count: 0, taken: 0, due: None }
    }

    /// Makes one call.
    fn release(&mut self, cx: &mut Context) -> Result<Flow> {
        if self.taken < self.frames.len() {
            self.taken += self.inner.process(&self.frames[self.taken..], cx)?;
        }
        if self.taken < self.frames.len() {
            return Ok(Flow::Paused);
        }
        self.frames.clear();
        self.frames.shrink_to(2 * COMMAND_CALL_BYTES);
        (self.count, self.taken, self.due) = (0, 0, None);
        Ok(Flow::Done)
    }
}

impl Operator for Gather {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        // No more than one call takes, so that a barrier behind a slow command waits for just one.
        let budget = self.inner.function().map_or(1, |function| function.budget());
        let room = if self.taken > 0 { 0 } else { budget.saturating_sub(self.count) };
        let mut len = 0;
        for frame in Frames::new(input).take(room) {
            if self.frames.len() + len >= COMMAND_CALL_BYTES {
                break;
            }
            len += frame.bytes().len();
            self.count += 1;
        }
        if len == 0 {
            return self.release(cx).map(|_| 0);
        }
        self.frames.extend_from_slice(&input[..len]);
        self.due.get_or_insert(cx.time.now + self.timeout);
        Ok(len)
    }

    fn signal(&mut self, _: Signal, cx: &mut Context) -> Result<Flow> {
        self.release(cx)
    }

    fn wakeup(&self) -> Option<i64> {
        self.due
    }

    fn function(&mut self) -> Option<&mut Function> {
        self.inner.function()
    }
}

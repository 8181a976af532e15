//! Keeps an operator's first records from it until the names in its expressions have been found.

use std::sync::Arc;

use wasmill_abi::{Frames, ValueType};
use wasmill_sandbox::Function;

use super::{AsyncWait, Context, Flow, Operator, Signal};
use crate::Result;
use crate::fields::{HOLD_TIME, MAX_HELD, NameCheck, NameSampler};
use crate::time::millis;

/// The operator must have no keyed state.
pub struct Checked {
    operator: Box<dyn Operator>,
    check: Arc<NameCheck>,
    sampler: NameSampler,
    held: Vec<u8>,
    /// Once the holding has ended, how much of `held` the operator has had.
    released: Option<usize>,
    release_at: Option<i64>,
}

impl Checked {
    pub fn new(operator: Box<dyn Operator>, check: Arc<NameCheck>, input: ValueType) -> Self {
        let sampler = check.add_subtask(input);
        Checked { operator, check, sampler, held: Vec::new(), released: None, release_at: None }
    }

    fn inspect(&mut self, frames: &[u8], ends: bool) -> Result {
        if self.sampler.is_finished() {
            return Ok(());
        }
        self.check.inspect(&mut self.sampler, frames, ends)
    }

    /// Gives the operator some of what was held. Returns whether there was any.
    fn release(&mut self, cx: &mut Context) -> Result<bool> {
        let Some(done) = self.released.as_mut().filter(|_| !self.held.is_empty()) else {
            return Ok(false);
        };
        *done += self.operator.process(&self.held[*done..], cx)?;
        if *done == self.held.len() {
            self.held = Vec::new();
        }
        Ok(true)
    }
}

impl Operator for Checked {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        if self.release(cx)? {
            return Ok(0);
        }
        let is_over = self.released.is_some() && self.sampler.is_finished();
        if is_over || self.held.is_empty() && !Frames::new(input).any(|frame| frame.is_record()) {
            return self.operator.process(input, cx);
        }
        self.inspect(input, false)?;
        // Each batch goes through here once, however many tries the operator needs for it.
        self.held.extend_from_slice(input);
        let is_overdue = self.release_at.is_some_and(|at| at <= cx.time.now);
        if self.released.is_some()
            || self.sampler.is_finished()
            || self.held.len() > MAX_HELD
            || is_overdue
        {
            self.released = Some(0);
        } else if self.check.is_stream {
            self.release_at.get_or_insert(cx.time.now + millis(HOLD_TIME));
        }
        Ok(input.len())
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        if signal == Signal::End {
            self.inspect(&[], true)?;
        }
        let is_due = signal != Signal::Clock || self.release_at.is_some_and(|at| at <= cx.time.now);
        if is_due && !self.held.is_empty() {
            self.released.get_or_insert(0);
        }
        if self.release(cx)? { Ok(Flow::Paused) } else { self.operator.signal(signal, cx) }
    }

    fn wakeup(&self) -> Option<i64> {
        let own = match self.released {
            _ if self.held.is_empty() => None,
            None => self.release_at,
            Some(_) => Some(i64::MIN),
        };
        own.into_iter().chain(self.operator.wakeup()).min()
    }

    fn function(&mut self) -> Option<&mut Function> {
        self.operator.function()
    }

    fn lookup(&self) -> Option<&AsyncWait> {
        self.operator.lookup()
    }

    fn assume_watermark(&mut self, watermark: i64) {
        self.operator.assume_watermark(watermark);
    }
}

//! The one place that calls an operator. Tasks, tests, taps and Flink all run theirs through it.

use super::{Context, Flow, Operator, Signal};
use crate::time::Time;
use crate::{Error, Result};

/// An operator, and the outputs that it writes to.
pub struct Driver {
    pub operator: Box<dyn Operator>,
    pub cx: Context,
}

impl Driver {
    /// Processes frames from the start of `input` and advances it, until it is empty, the outputs
    /// are full, or `must_yield` says so. The outputs must be drained before the next call.
    pub fn process(
        &mut self,
        input: &mut &[u8],
        time: Time,
        must_yield: impl Fn() -> bool,
    ) -> Result {
        self.cx.time = time;
        loop {
            *input = &input[self.operator.process(input, &mut self.cx)?..];
            if input.is_empty() || self.cx.is_full() || must_yield() {
                return Ok(());
            }
        }
    }

    /// Gives `signal` to the operator, which must have no input left.
    pub fn signal(&mut self, signal: Signal, time: Time) -> Result<Flow> {
        self.cx.time = time;
        self.operator.signal(signal, &mut self.cx)
    }

    /// Processes all of `input`, for a caller that never has to wait for room. `drain` must empty
    /// the outputs.
    pub fn process_all<E: From<Error>>(
        &mut self,
        mut input: &[u8],
        time: Time,
        mut drain: impl FnMut(&mut Context) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut stalls = 0;
        while !input.is_empty() {
            let before = input.len();
            self.process(&mut input, time, || true)?;
            drain(&mut self.cx)?;
            stalls = if input.len() < before { 0 } else { self.count_pause(stalls)? };
        }
        Ok(())
    }

    /// The same for a signal.
    pub fn signal_all<E: From<Error>>(
        &mut self,
        signal: Signal,
        time: Time,
        mut drain: impl FnMut(&mut Context) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut pauses = 0;
        loop {
            let flow = self.signal(signal, time)?;
            drain(&mut self.cx)?;
            if flow == Flow::Done {
                return Ok(());
            }
            pauses = self.count_pause(pauses)?;
        }
    }

    /// Timers that set timers can go on without end, and such a caller takes no mail to stop them.
    fn count_pause(&self, so_far: usize) -> Result<usize> {
        const MAX_PAUSES: usize = 200_000;
        if so_far < MAX_PAUSES {
            return Ok(so_far + 1);
        }
        let step = self.cx.step();
        Err(Error::Refused(format!(
            "step `{step}` does not come to rest: its timers keep setting others that are due"
        )))
    }
}

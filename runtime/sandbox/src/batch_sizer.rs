//! How many records go into the next call.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::Duration;

/// A call should take about this long, so that mail is served promptly,
const TARGET_TIME: Duration = Duration::from_millis(10);
/// and reply with about this much, so that the reply stays in the cache.
const TARGET_REPLY: usize = 48 << 10;
const MAX_RECORDS: usize = 4096;
/// A WASI command pays for a start with each call, so its calls are larger.
const COMMAND_REPLY: usize = 8 << 20;
const COMMAND_RECORDS: usize = 65_000;
const COMMAND_TIME: Duration = Duration::from_millis(50);
const MAX_TIME_FOR_STATES: Duration = Duration::from_millis(500);

/// The time that a call gets on top, for decoding and encoding so many bytes of large states. Were
/// that held against its records, batches would shrink to one just where they save the most.
pub(crate) fn time_for(large_states: usize) -> Duration {
    Duration::from_nanos(200 * large_states as u64).min(MAX_TIME_FOR_STATES)
}

/// Sizes batches by what the last ones cost, and closes in on the record that failed one.
#[derive(Debug)]
pub(crate) struct BatchSizer {
    limit: usize,
    /// For a WASI command, what it takes to start and end.
    start: Option<Duration>,
    /// Whether a test has set the limit.
    fixed: bool,
    /// The coming records among which one failed a call.
    suspects: Option<Range<usize>>,
    /// How many of the coming records go one to a call.
    singly: usize,
    /// What the last call of one record took, if it had a large state or went to a command. Most of
    /// that may be for the state, or for what the command sets up at its first line.
    lone_call: Duration,
}

impl BatchSizer {
    pub fn new(fixed: Option<NonZeroUsize>) -> Self {
        // Nothing is known of the function yet, and it may be slow.
        let limit = fixed.map_or(1, |limit| limit.get().min(MAX_RECORDS));
        let (fixed, lone_call) = (fixed.is_some(), Duration::ZERO);
        BatchSizer { limit, start: None, fixed, suspects: None, singly: 0, lone_call }
    }

    /// Sizes the batches of a command that takes so long with no input.
    pub fn for_command(self, start: Duration) -> Self {
        BatchSizer { start: Some(start), ..self }
    }

    /// The time that a call gets on top, which is not held against its records.
    pub fn allowance(&self) -> Duration {
        self.start.unwrap_or_default() * 2
    }

    pub fn budget(&self) -> usize {
        let limit = if self.singly > 0 { 1 } else { self.limit };
        match &self.suspects {
            None => limit,
            Some(suspects) if suspects.start > 0 => suspects.start.min(limit),
            Some(suspects) => (suspects.end / 2).clamp(1, limit),
        }
    }

    /// Whether the next record is the only suspect, and must be tried in a fresh instance.
    pub fn on_trial(&self) -> bool {
        self.suspects == Some(0..1)
    }

    pub fn succeeded(
        &mut self,
        records: usize,
        took: Duration,
        reply_len: usize,
        large_states: usize,
    ) {
        self.passed(records);
        if self.fixed {
            return;
        }
        let scaled = |target: u64, used: u64| (records as u64 * target / used.max(1)) as usize;
        if records == 1 && (large_states > 0 || self.start.is_some()) {
            self.lone_call = took;
        }
        // A slow language needs more than `time_for`, and would never get past one record.
        let measured = if large_states > 0 { self.lone_call * 2 } else { Duration::ZERO };
        let (target_time, target_reply, most) = match self.start {
            Some(start) => {
                (COMMAND_TIME + start.max(self.lone_call) * 2, COMMAND_REPLY, COMMAND_RECORDS)
            }
            None => (
                TARGET_TIME + time_for(large_states).max(measured.min(MAX_TIME_FOR_STATES)),
                TARGET_REPLY + 2 * large_states,
                MAX_RECORDS,
            ),
        };
        // A command's small call is mostly its start, and says nothing of what a large one takes.
        let by_time = match self.start {
            Some(_) if took < target_time / 2 => most,
            _ => scaled(target_time.as_nanos() as u64, took.as_nanos() as u64),
        };
        let by_size = scaled(target_reply as u64, reply_len as u64);
        self.limit = self.limit.max(records * 4).min(by_time).min(by_size).clamp(1, most);
    }

    pub fn passed(&mut self, records: usize) {
        self.singly = self.singly.saturating_sub(records);
        self.suspects = self.suspects.take().and_then(|Range { start, end }| {
            (end > records).then(|| start.saturating_sub(records)..end - records)
        });
    }

    /// A call of `records` failed, at the record `hint` if the guest is to be believed.
    pub fn failed(&mut self, records: usize, hint: Option<usize>, out_of_time: bool) {
        let hint = hint.filter(|hint| *hint < records);
        self.suspects = Some(hint.map_or(0..records, |hint| hint..hint + 1));
        // Halving would cost a deadline at every level, but that is less than a command's many starts.
        if out_of_time && records > 1 && self.start.is_none() {
            self.suspects = hint.map(|hint| hint..hint + 1);
            self.singly = hint.map_or(records, |hint| hint + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after calls that cost `for_state` milliseconds once, and `each` for every record.
    fn settled(for_state: f64, each: f64) -> usize {
        settle(BatchSizer::new(None), for_state, each)
    }

    fn settle(mut sizer: BatchSizer, once: f64, each: f64) -> usize {
        for _ in 0..20 {
            let records = sizer.budget();
            let took = Duration::from_secs_f64((once + each * records as f64) / 1e3);
            sizer.succeeded(records, took, 40_000, 40_000);
        }
        sizer.budget()
    }

    #[test]
    fn batches_grow_where_a_state_is_slow_but_not_where_records_are() {
        assert!(settled(40.0, 0.02) > 1000);
        assert_eq!(settled(0.0, 40.0), 2);
        assert_eq!(settled(0.0, 400.0), 1);
    }

    #[test]
    fn batches_grow_where_a_command_sets_itself_up_at_its_first_line() {
        let command = || BatchSizer::new(None).for_command(Duration::from_millis(1));
        assert!(settle(command(), 60.0, 0.001) > 10_000);
        assert_eq!(settle(command(), 0.0, 400.0), 2);
    }
}

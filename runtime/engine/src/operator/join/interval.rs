//! Joins whose records match at once: within an interval of time, or without any bound.

use wasmill_abi::Clock;

use super::output::Stamp;
use super::{Arrival, Joiner, Rule, Task};
use crate::Result;
use crate::operator::Context;
use crate::state::KeyTimer;

pub struct Interval {
    /// For each input, how far after one of its records the other's may be and match.
    reach: Option<[i64; 2]>,
}

impl Interval {
    pub fn new(reach: Option<[i64; 2]>) -> Self {
        Interval { reach }
    }
}

impl Rule for Interval {
    #[inline]
    fn arrive(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let Arrival { frame, key, side, time } = *record;
        if joiner.spec.clock == Some(Clock::Event) && time <= joiner.watermark {
            let (by, is_allowed) =
                (joiner.watermark + 1 - time, joiner.spec.inputs[side].allows_late);
            return cx.too_late(frame, by, is_allowed, "the join may have dropped its matches");
        }
        joiner.take(record);
        let partners =
            self.reach.map_or(0..=0, |reach| time - reach[1 - side]..=time + reach[side]);
        let last = *partners.end();
        let has_matched = !key.is_empty() && joiner.probe(key, side, partners, Stamp::Later, cx)?;
        if !key.is_empty() && last > joiner.watermark && !joiner.closed[1 - side] {
            joiner.keep(key, side, time, has_matched)?;
            if self.reach.is_some() {
                joiner.rows.set_timer(0, last, key, &[side as u8])?;
            }
        } else if !has_matched {
            joiner.emit_unmatched(key, side, Stamp::Later, cx);
        }
        Ok(())
    }

    fn on_timer(&mut self, timer: &KeyTimer, joiner: &mut Joiner, _: &mut Context) -> Result {
        let side = usize::from(*timer.tag != [0]);
        let until = timer.time.saturating_sub(self.reach.map_or(0, |reach| reach[side]));
        joiner.start(Task::drop(&timer.key, side, until, Some(Stamp::Later)));
        Ok(())
    }

    #[inline]
    fn output_watermark(&self, time: i64, joiner: &Joiner) -> i64 {
        let time =
            if joiner.spec.clock == Some(Clock::Event) { time } else { joiner.input_watermark };
        // A record with no match keeps its timestamp, however long it has waited.
        let of = |side: usize| match self.reach {
            _ if !joiner.spec.inputs[side].is_outer => time,
            Some(reach) => time.saturating_sub(reach[side].max(0)),
            None if joiner.closed[1 - side] => time,
            None => i64::MIN,
        };
        of(0).min(of(1))
    }

    fn advance(&mut self, joiner: &mut Joiner, _: &mut Context) {
        for side in 0..2 {
            let is_over = joiner.inputs[side].has_ended && joiner.spec.inputs[side].is_bounded;
            if is_over && !std::mem::replace(&mut joiner.closed[side], true) {
                // Where both have ended, freeing the rows would only hold up the job's end.
                if !joiner.closed[1 - side] || joiner.spec.inputs[1 - side].is_outer {
                    joiner.start(Task::drop_all([side == 1, side == 0]));
                }
            }
        }
    }
}

//! Joins each record of a stream with the version that a table had at its time.
//!
//! A record whose version may be yet to come is kept, with a timer in the first queue. A version's
//! timer, in the second queue, drops the ones before it.

use std::collections::VecDeque;

use wasmill_abi::Clock;

use super::output::Stamp;
use super::rows::{self, Kept};
use super::{Arrival, Joiner, Rule, Task};
use crate::Result;
use crate::element::{StreamElement, StreamStatus};
use crate::operator::Context;
use crate::state::KeyTimer;

const STREAM: usize = 0;
const TABLE: usize = 1;

/// A timer's tag: a record may have its version,
const RELEASE: u8 = 0;
/// a version has replaced the earlier ones,
const REPLACE: u8 = 1;
/// or its `ttl` has passed.
const EXPIRE: u8 = 2;

/// While the table is quiet, a record waits this many milliseconds for a version that is on its way.
const GRACE: i64 = 1000;
/// Keys share so many places that note how far their records have come.
const SLOTS: usize = 1 << 14;

pub struct AsOf {
    ttl: Option<i64>,
    /// Records up to this time have no version to wait for.
    released: i64,
    /// When the grace of each batch ends, and the latest time of a waiting record by then.
    waits: VecDeque<(i64, i64)>,
    /// The latest time whose grace has ended.
    waited: i64,
    /// For the keys of each slot, the latest time of a record that has had its version.
    joined: Vec<i64>,
    stream_is_idle: bool,
}

fn is_timed(joiner: &Joiner) -> bool {
    joiner.spec.clock == Some(Clock::Event)
}

impl AsOf {
    pub fn new(ttl: Option<i64>) -> Self {
        let (waits, joined) = Default::default();
        AsOf { ttl, released: i64::MIN, waits, waited: i64::MIN, joined, stream_is_idle: false }
    }

    fn joined(&mut self, key: &[u8], joiner: &Joiner) -> &mut i64 {
        // After a restore, all that is known is how far any key had come.
        self.joined.resize(SLOTS, joiner.latest.unwrap_or(i64::MIN));
        &mut self.joined[xxhash_rust::xxh3::xxh3_64(key) as usize / 128 % SLOTS]
    }

    /// Whether a record has begun to wait whose grace is not yet counted.
    fn has_new_wait(&self, joiner: &Joiner) -> bool {
        joiner.rows.latest_timer > self.waits.back().map_or(self.waited, |(_, latest)| *latest)
    }

    /// Up to when versions may have been dropped.
    fn settled(&self, joiner: &Joiner) -> i64 {
        let stream = joiner.inputs[STREAM];
        match is_timed(joiner) {
            true if stream.has_ended => self.released,
            true => self.released.min(stream.watermark),
            false if joiner.spec.inputs[TABLE].has_event_time => i64::MAX,
            false => joiner.watermark + 1,
        }
    }

    /// Emits the record at hand with its version.
    fn enrich(&mut self, key: &[u8], time: i64, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let (time, last) =
            if is_timed(joiner) { (time, time) } else { (joiner.watermark + 1, i64::MAX) };
        if is_timed(joiner) {
            let joined = self.joined(key, joiner);
            *joined = time.max(*joined);
            joiner.latest = joiner.latest.max(Some(time));
        }
        let first = self.ttl.map_or(i64::MIN, |ttl| time - ttl + 1);
        match joiner.rows.last(&rows::range(key, TABLE, first..=last))? {
            Some((row, _)) => {
                joiner.probe_rows(key, STREAM, row.clone()..row.next(), Stamp::First, cx)?;
            }
            None => joiner.emit_unmatched(key, STREAM, Stamp::First, cx),
        }
        Ok(())
    }

    fn record(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let Arrival { frame, key, time, .. } = *record;
        if time > self.released {
            joiner.keep(key, STREAM, time, false)?;
            return Ok(joiner.rows.set_timer(0, time, key, &[RELEASE])?);
        }
        let settled = self.settled(joiner).max(joiner.watermark);
        if is_timed(joiner) && time < settled {
            let oldest = joiner.rows.first(&rows::range(key, TABLE, i64::MIN..=settled))?;
            let oldest = oldest.map(|(row, _)| rows::place(&row)).transpose()?;
            if oldest.map_or(self.ttl.is_some(), |(_, oldest)| oldest > time) {
                let (by, is_allowed) = (settled + 1 - time, joiner.spec.inputs[STREAM].allows_late);
                return cx.too_late(frame, by, is_allowed, "the join may have dropped its version");
            }
        }
        self.enrich(key, time, joiner, cx)
    }

    fn version(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let (Arrival { frame, key, time, .. }, table) = (*record, &joiner.spec.inputs[TABLE]);
        let time = frame.time().filter(|_| table.has_event_time).unwrap_or(time);
        if is_timed(joiner)
            && let joined = *self.joined(key, joiner)
            && time <= joined
        {
            let why = "a record that it should have matched has been joined without it";
            cx.too_late(frame, joined + 1 - time, table.allows_late, why)?;
        }
        // One that is dated before the newest is replaced at once, but that has no timer left.
        let versions = rows::range(key, TABLE, i64::MIN..=i64::MAX);
        if let Some((newest, _)) = joiner.rows.last(&versions)? {
            joiner.rows.set_timer(1, time, key, &[REPLACE])?;
            joiner.rows.set_timer(1, rows::place(&newest)?.1, key, &[REPLACE])?;
        }
        if let Some(ttl) = self.ttl {
            joiner.rows.set_timer(1, time.saturating_add(ttl), key, &[EXPIRE])?;
        }
        joiner.keep(key, TABLE, time, false)
    }
}

impl Rule for AsOf {
    fn arrive(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        joiner.take(record);
        match record.side {
            _ if record.key.is_empty() => {
                joiner.emit_unmatched(record.key, record.side, Stamp::First, cx);
                Ok(())
            }
            STREAM => self.record(record, joiner, cx),
            _ => self.version(record, joiner, cx),
        }
    }

    fn due(&self, joiner: &Joiner) -> [i64; 2] {
        [self.released, self.settled(joiner)]
    }

    fn on_timer(&mut self, timer: &KeyTimer, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let KeyTimer { key, time, tag, .. } = timer;
        match **tag {
            [RELEASE] => {
                // One at a time, since there may be any number.
                let waiting = rows::range(key, STREAM, *time..=*time);
                let Some((row, value)) = joiner.rows.first(&waiting)? else { return Ok(()) };
                let has_more = joiner.rows.first(&(row.next()..waiting.end))?.is_some();
                joiner.rows.remove(row)?;
                if has_more {
                    joiner.rows.add_timer(timer.clone())?;
                }
                joiner.take_kept(Kept::parse(&value)?.record);
                self.enrich(key, *time, joiner, cx)?;
            }
            [REPLACE] => {
                let mut rest = rows::range(key, TABLE, i64::MIN..=*time);
                let Some((current, _)) = joiner.rows.last(&rest)? else { return Ok(()) };
                rest.end = current;
                joiner.start(Task::Drop { rest, sides: [true; 2], stamp: Some(Stamp::First) });
            }
            _ => {
                let until = time.saturating_sub(self.ttl.unwrap_or(i64::MAX));
                joiner.start(Task::drop(key, TABLE, until, Some(Stamp::First)));
            }
        }
        Ok(())
    }

    fn output_watermark(&self, _: i64, joiner: &Joiner) -> i64 {
        let watermark = joiner.inputs[STREAM].watermark;
        match joiner.rows.first_timer(0) {
            Some(waiting) if is_timed(joiner) => watermark.min(waiting.time - 1),
            Some(_) => i64::MIN,
            None => watermark,
        }
    }

    fn advance(&mut self, joiner: &mut Joiner, cx: &mut Context) {
        let [stream, table] = joiner.inputs;
        if self.has_new_wait(joiner) {
            self.waits.pop_back_if(|(ends, _)| *ends == cx.time.now + GRACE);
            self.waits.push_back((cx.time.now + GRACE, joiner.rows.latest_timer));
        }
        while let Some((_, latest)) = self.waits.pop_front_if(|(ends, _)| *ends <= cx.time.now) {
            self.waited = self.waited.max(latest);
        }
        let is_quiet = table.is_quiet || table.is_idle;
        self.released = self.released.max(match is_timed(joiner) {
            _ if table.has_ended => i64::MAX,
            true if is_quiet => table.watermark.max(self.waited),
            true => table.watermark,
            false if is_quiet => i64::MAX,
            false => i64::MIN,
        });
        let is_idle = (stream.is_idle || stream.has_ended) && joiner.rows.first_timer(0).is_none();
        if std::mem::replace(&mut self.stream_is_idle, is_idle) != is_idle {
            cx.forward(StreamElement::Status(if is_idle {
                StreamStatus::Idle
            } else {
                StreamStatus::Active
            }));
        }
    }

    fn wakeup(&self, joiner: &Joiner) -> Option<i64> {
        let by_the_clock = !joiner.spec.inputs[TABLE].has_event_time;
        let expiry = joiner.rows.first_timer(1).filter(|_| by_the_clock).map(|timer| timer.time);
        let grace = self.waits.front().map(|(ends, _)| *ends);
        [expiry, grace, self.has_new_wait(joiner).then_some(i64::MIN)].into_iter().flatten().min()
    }
}

//! Joins each record of a stream with the version that a table had at its time.
//!
//! A record whose version may be yet to come is kept, with a timer in the first queue. A version's
//! timer, in the second queue, drops the ones before it.
//!
//! A key is deleted by a version that is `null`.
//!
//! A record that is joined ahead of a quiet table's watermark leaves a mark: a row of the stream, at the
//! least time, that has the record's. By that, a version is late only for the keys that missed it.

use std::collections::VecDeque;

use wasmill_abi::{Clock, Parts};

use super::output::Stamp;
use super::rows::{self, Kept};
use super::{Arrival, Joiner, Rule, Task};
use crate::Result;
use crate::element::{StreamElement, StreamStatus};
use crate::operator::Context;
use crate::operator::changes::Change;
use crate::state::row::RowKey;
use crate::state::{KeyTimer, StateError};

const STREAM: usize = 0;
const TABLE: usize = 1;

/// A timer's tag: a record may have its version,
const RELEASE: u8 = 0;
/// a version has replaced the earlier ones,
const REPLACE: u8 = 1;
/// its `ttl` has passed,
const EXPIRE: u8 = 2;
/// or a key's mark may go.
const FORGET: u8 = 3;

/// While the table is quiet, a record waits this many milliseconds for a version that is on its way.
const GRACE: i64 = 1000;
/// A record that is this much later than all before it waits for the stream's watermark too.
const FAR_AHEAD: i64 = 15 * 60_000;
/// How long a key's mark is kept, in event time.
const MARK_KEPT: i64 = 3_600_000;

pub struct AsOf {
    ttl: Option<i64>,
    /// Records up to this time have no version to wait for.
    released: i64,
    /// The latest time of a record that has had to wait, but for those far ahead.
    waiting: Option<i64>,
    /// When the grace of each batch ends, and `waiting` as that batch left it.
    waits: VecDeque<(i64, i64)>,
    /// The latest time whose grace has ended.
    waited: i64,
    stream_is_idle: bool,
}

fn is_timed(joiner: &Joiner) -> bool {
    joiner.spec.clock == Some(Clock::Event)
}

/// The latest time that the stream's watermark vouches for.
fn confirmed(joiner: &Joiner) -> Option<i64> {
    let stream = joiner.inputs[STREAM];
    let watermark = if stream.has_ended { i64::MAX } else { stream.watermark };
    let lag = joiner.spec.inputs[STREAM].out_of_order + 1;
    (watermark > i64::MIN).then(|| watermark.saturating_add(lag))
}

/// The row and the time of a key's mark.
fn mark(key: &[u8], joiner: &Joiner) -> Result<Option<(RowKey, i64)>> {
    let found = joiner.rows.first(&rows::range(key, STREAM, i64::MIN..=i64::MIN))?;
    let Some((row, value)) = found else { return Ok(None) };
    Ok(Some((row, Kept::parse(&value)?.record.time().ok_or_else(StateError::damaged)?)))
}

/// Notes that a record has had its version, so that one which should have come before it is late.
fn note_joined(key: &[u8], time: i64, joiner: &mut Joiner) -> Result {
    let table = joiner.inputs[TABLE];
    if time <= table.watermark || table.has_ended {
        joiner.latest = joiner.latest.max(Some(time));
        return Ok(());
    }
    match mark(key, joiner)? {
        Some((_, marked)) if marked >= time => return Ok(()),
        Some((row, _)) => joiner.rows.remove(row)?,
        None => joiner.rows.set_timer(1, time + MARK_KEPT, key, &[FORGET])?,
    }
    let mut record = Vec::new();
    Parts::record(b"null").with_time(time).write(&mut record);
    Ok(joiner.rows.insert(key, STREAM, i64::MIN, true, &record)?)
}

fn is_deletion(version: &[u8], joiner: &Joiner) -> Result<bool> {
    Ok(joiner.spec.inputs[TABLE].has_deletions
        && Kept::parse(version)?.record.value() == Some(b"null"))
}

/// Has `key` match nothing from `time` on.
pub fn delete(key: &[u8], time: i64, joiner: &mut Joiner) -> Result {
    let mut record = Vec::new();
    Parts::record(b"null").write(&mut record);
    joiner.rows.insert(key, TABLE, time, true, &record)?;
    Ok(joiner.rows.set_timer(1, time, key, &[REPLACE])?)
}

impl AsOf {
    pub fn new(ttl: Option<i64>) -> Self {
        let (waiting, waits) = Default::default();
        AsOf { ttl, released: i64::MIN, waiting, waits, waited: i64::MIN, stream_is_idle: false }
    }

    fn note_waiting(&mut self, time: i64, joiner: &Joiner) {
        let known = self.waiting.max(joiner.latest).max(confirmed(joiner));
        if known.is_none_or(|known| time <= known.saturating_add(FAR_AHEAD)) {
            self.waiting = self.waiting.max(Some(time));
        }
    }

    /// The time of a record that has begun to wait, if its grace is not yet counted.
    fn new_wait(&self) -> Option<i64> {
        let counted = self.waits.back().map_or(self.waited, |(_, latest)| *latest);
        self.waiting.filter(|waiting| *waiting > counted)
    }

    /// Up to when versions may have been dropped.
    fn settled(&self, joiner: &Joiner) -> i64 {
        let stream = joiner.inputs[STREAM];
        match is_timed(joiner) {
            true if stream.has_ended => self.released,
            // The join's own watermark goes on while the stream is idle.
            true => self.released.min(stream.watermark.max(joiner.watermark)),
            false if joiner.spec.inputs[TABLE].has_event_time => i64::MAX,
            false => joiner.watermark + 1,
        }
    }

    /// Emits the record at hand with its version.
    fn enrich(&mut self, key: &[u8], time: i64, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let (time, last) =
            if is_timed(joiner) { (time, time) } else { (joiner.watermark + 1, i64::MAX) };
        if is_timed(joiner) {
            note_joined(key, time, joiner)?;
        }
        let first = self.ttl.map_or(i64::MIN, |ttl| time - ttl + 1);
        match joiner.rows.last(&rows::range(key, TABLE, first..=last))? {
            Some((row, version)) if !is_deletion(&version, joiner)? => {
                joiner.probe_rows(key, STREAM, row.clone()..row.next(), Stamp::First, cx)?;
            }
            _ => joiner.emit_unmatched(key, STREAM, Stamp::First, cx),
        }
        Ok(())
    }

    fn record(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let Arrival { frame, key, time, .. } = *record;
        if time > self.released {
            self.note_waiting(time, joiner);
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
            && let marked = mark(key, joiner)?.map(|(_, marked)| marked)
            && let Some(joined) = marked.max(joiner.latest).filter(|joined| time <= *joined)
        {
            let why = match marked >= Some(time) {
                true => "a record that it should have matched has been joined without it",
                false => "a record that it should have matched may have been joined without it",
            };
            cx.too_late(frame, joined + 1 - time, table.allows_late, why)?;
        }
        let change = Change::of(frame);
        if change == Some(Change::Truncated) {
            joiner.start(Task::delete_all(time));
            return Ok(());
        }
        // One that is dated before the newest is replaced at once, but that has no timer left.
        let versions = rows::range(key, TABLE, i64::MIN..=i64::MAX);
        if let Some((newest, _)) = joiner.rows.last(&versions)? {
            joiner.rows.set_timer(1, time, key, &[REPLACE])?;
            joiner.rows.set_timer(1, rows::place(&newest)?.1, key, &[REPLACE])?;
        }
        if matches!(change, Some(Change::Replaced | Change::Deleted)) {
            return delete(key, time, joiner);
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
                let Some((current, version)) = joiner.rows.last(&rest)? else { return Ok(()) };
                if !is_deletion(&version, joiner)? {
                    rest.end = current;
                }
                joiner.start(Task::Drop { rest, sides: [true; 2], stamp: Some(Stamp::First) });
            }
            [FORGET] => match mark(key, joiner)? {
                Some((_, marked)) if marked + MARK_KEPT > *time => {
                    joiner.rows.set_timer(1, marked + MARK_KEPT, key, &[FORGET])?;
                }
                Some((row, marked)) => {
                    joiner.latest = joiner.latest.max(Some(marked));
                    joiner.rows.remove(row)?;
                }
                None => {}
            },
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
        // These were restored, or were far ahead until now.
        if let Some(first) = joiner.rows.first_timer(0) {
            let latest = joiner.rows.latest_timer;
            for time in [first.time, latest.min(confirmed(joiner).unwrap_or(first.time)), latest] {
                self.note_waiting(time, joiner);
            }
        }
        if let Some(waiting) = self.new_wait() {
            self.waits.pop_back_if(|(ends, _)| *ends == cx.time.now + GRACE);
            self.waits.push_back((cx.time.now + GRACE, waiting));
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
        [expiry, grace, self.new_wait().map(|_| i64::MIN)].into_iter().flatten().min()
    }
}

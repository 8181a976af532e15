//! Joins in windows. A record is kept once, however many windows hold it, and each key has a timer for
//! the next of them.

use std::ops::Range;

use wasmill_abi::Clock;
use wasmill_abi::attr::Window as Bounds;

use super::output::Stamp;
use super::tasks::Results;
use super::{Arrival, Joiner, Rule, Task, rows};
use crate::Result;
use crate::operator::Context;
use crate::operator::fold::{FiredSessions, HEARTBEAT_MILLIS};
use crate::plan::{Shape, Window};
use crate::state::{Blob, KeyTimer, StateError};
use crate::time::assigner::Assigner;

/// A timer's tag is one of these and a time: the start of the window that ends,
const FIRE: u8 = 0;
/// the start of one whose `lateness` ends, so that its records with no match are results,
const CLOSE: u8 = 1;
/// or the last time whose records no window holds any more.
const EXPIRE: u8 = 2;

pub struct Windows {
    assigner: Assigner,
    /// That of sessions.
    gap: Option<i64>,
    fired: Option<FiredSessions>,
    lateness: i64,
    allows_late: bool,
    heartbeat: bool,
    /// The windows of the last time that was looked up, and the times that have the same.
    recent: Vec<Range<i64>>,
    recent_times: Range<i64>,
}

fn set_timer(joiner: &mut Joiner, at: i64, key: &[u8], kind: u8, time: i64) -> Result {
    let mut tag = [kind; 9];
    tag[1..].copy_from_slice(&time.to_be_bytes());
    Ok(joiner.rows.set_timer(0, at, key, &tag)?)
}

fn bounds(window: &Range<i64>, firing: u32) -> Bounds {
    Bounds { start: window.start, end: window.end, firing }
}

fn give(key: &Blob, window: &Range<i64>, gives: Results, joiner: &mut Joiner) {
    for side in 0..2 {
        let rest = rows::range(key, side, window.start..=window.end - 1);
        joiner.start(Task::Fire { key: key.clone(), side, rest, window: bounds(window, 0), gives });
    }
}

impl Windows {
    pub fn new(window: &Window, heartbeat: bool) -> Self {
        Windows {
            assigner: window.assigner(),
            gap: if let Shape::Session { gap } = window.shape { Some(gap) } else { None },
            fired: None,
            lateness: window.lateness,
            allows_late: window.allows_late,
            heartbeat,
            recent: Vec::new(),
            recent_times: 0..0,
        }
    }

    fn look_up(&mut self, time: i64) {
        if !self.recent_times.contains(&time) {
            self.recent.clear();
            match self.gap {
                Some(gap) => self.recent.push(time..time + gap),
                None => self.recent_times = self.assigner.assign(time, |it| self.recent.push(it)),
            }
        }
    }

    /// The first window that holds `time` and ends after `end`.
    fn following(&mut self, time: i64, end: i64) -> Option<Range<i64>> {
        self.look_up(time);
        self.recent.get(self.recent.partition_point(|window| window.end <= end)).cloned()
    }

    /// Whether a record with no match must wait for the window's `lateness` too.
    fn closes_later(&self, joiner: &Joiner) -> bool {
        self.lateness > 0 && joiner.spec.is_outer()
    }

    /// Whether the record's session has ended, or unless that `is_allowed`, it may have missed one.
    fn misses_session(
        &self,
        &Arrival { key, time, .. }: &Arrival<'_>,
        gap: i64,
        is_allowed: bool,
        joiner: &Joiner,
    ) -> Result<bool> {
        let may_have_missed = |fired: &FiredSessions| fired.may_have_missed(key.into(), time);
        Ok(time <= joiner.watermark
            && (!is_allowed && self.fired.as_ref().is_some_and(may_have_missed)
                || time + gap - 1 <= joiner.watermark
                    && joiner.rows.first_time(key, time - gap..=time + gap)?.is_none()))
    }

    fn fire(&mut self, key: &Blob, mut window: Range<i64>, joiner: &mut Joiner) -> Result {
        let mut next_start = window.end;
        if self.gap.is_some() {
            // A later record goes on with the session, and has a timer of its own.
            if joiner.rows.first_time(key, window.start + 1..=window.end)?.is_some() {
                return Ok(());
            }
            window.start =
                joiner.rows.first_time(key, i64::MIN..=window.start)?.unwrap_or(window.start);
            self.fired.iter_mut().for_each(|fired| fired.add(key, window.end));
        } else {
            next_start =
                self.following(window.end - 1, window.end).map_or(window.end, |it| it.start);
            if let Some(time) = joiner.rows.first_time(key, next_start..=i64::MAX)?
                && let Some(next) = self.following(time, window.end)
            {
                set_timer(joiner, next.end - 1, key, FIRE, next.start)?;
            }
        }
        let unmatched = !self.closes_later(joiner);
        give(key, &window, Results { matched: true, unmatched }, joiner);
        if !unmatched {
            set_timer(joiner, window.end - 1 + self.lateness, key, CLOSE, window.start)?;
        }
        set_timer(joiner, window.end - 1 + self.lateness, key, EXPIRE, next_start - 1)
    }
}

impl Rule for Windows {
    fn arrive(&mut self, record: &Arrival<'_>, joiner: &mut Joiner, cx: &mut Context) -> Result {
        let (Arrival { frame, key, side, time }, watermark) = (*record, joiner.watermark);
        self.look_up(time);
        // A session that is not missed is still open.
        let [fired, expired] = [0, self.lateness].map(|after| {
            self.recent.partition_point(|it| self.gap.is_none() && it.end - 1 + after <= watermark)
        });
        let is_allowed = self.allows_late || cx.late_is_read();
        let is_late = match self.gap {
            Some(gap) => self.misses_session(record, gap, is_allowed, joiner)?,
            None if !is_allowed => fired > 0,
            None => expired == self.recent.len() && time + self.lateness <= watermark,
        };
        if is_late {
            let why = "its window has given its results without it";
            return cx.too_late(frame, watermark + 1 - time, is_allowed, why);
        }
        joiner.take(record);
        let at_once = if key.is_empty() { self.recent.len() } else { fired };
        for (index, window) in self.recent.iter().enumerate().take(at_once).skip(expired) {
            let stamp = Stamp::Window(bounds(window, u32::from(index < fired)));
            if key.is_empty() {
                joiner.emit_unmatched(key, side, stamp, cx);
            } else if !joiner.probe(key, side, window.start..=window.end - 1, stamp, cx)?
                && self.closes_later(joiner)
            {
                set_timer(joiner, window.end - 1 + self.lateness, key, CLOSE, window.start)?;
            }
        }
        match (self.recent.get(fired), self.recent[expired..].last()) {
            _ if key.is_empty() => return Ok(()),
            (Some(next), _) => set_timer(joiner, next.end - 1, key, FIRE, next.start)?,
            (_, Some(last)) => set_timer(joiner, last.end - 1 + self.lateness, key, EXPIRE, time)?,
            (None, None) => return Ok(()),
        }
        joiner.keep(key, side, time, false)
    }

    fn on_timer(&mut self, timer: &KeyTimer, joiner: &mut Joiner, _: &mut Context) -> Result {
        let Ok([kind, time @ ..]) = <[u8; 9]>::try_from(&*timer.tag) else {
            return Err(StateError::damaged().into());
        };
        let time = i64::from_be_bytes(time);
        let key = &timer.key;
        match kind {
            FIRE => self.fire(key, time..timer.time + 1, joiner)?,
            CLOSE => {
                let window = time..timer.time + 1 - self.lateness;
                give(key, &window, Results { matched: false, unmatched: true }, joiner);
            }
            _ => (0..2).for_each(|side| joiner.start(Task::drop(key, side, time, None))),
        }
        Ok(())
    }

    fn output_watermark(&self, time: i64, joiner: &Joiner) -> i64 {
        if self.closes_later(joiner) { time.saturating_sub(self.lateness) } else { time }
    }

    fn advance(&mut self, joiner: &mut Joiner, _: &mut Context) {
        if let (Some(gap), None) = (self.gap, &self.fired) {
            // Of those that fired before a restore, nothing is known.
            self.fired.insert(FiredSessions::new(gap)).forget_until(joiner.watermark);
        }
    }

    fn wakeup(&self, joiner: &Joiner) -> Option<i64> {
        let beats = self.heartbeat && joiner.spec.clock == Some(Clock::Processing);
        let heartbeat = beats.then(|| joiner.watermark + HEARTBEAT_MILLIS + 1);
        joiner.next_by_the_clock().into_iter().chain(heartbeat).min()
    }
}

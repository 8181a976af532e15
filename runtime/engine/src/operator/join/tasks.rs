//! What all kinds of join do with their rows, in steps that pause when the output is full.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use wasmill_abi::attr::Window;
use wasmill_abi::{Clock, Frame};

use super::output::{Output, Stamp};
use super::rows::{self, Kept, Rows};
use super::{Arrival, as_of};
use crate::Result;
use crate::element::{InputProgress, StreamElement, StreamStatus};
use crate::graph::{JoinRule, JoinSpec};
use crate::operator::{Context, Flow};
use crate::state::Blob;
use crate::state::row::{Fields, RowKey, table};

/// How many rows one step removes at most, so that mail is served.
const DROPPED_AT_ONCE: usize = 4096;

pub enum Task {
    /// Pairs a record with the `rest` of its partners.
    Probe { key: Blob, side: usize, record: Blob, rest: Range<RowKey>, stamp: Stamp },
    /// Gives the results for the `rest` of the records that one input has in a window.
    Fire { key: Blob, side: usize, rest: Range<RowKey>, window: Window, gives: Results },
    /// Removes the rows of these `sides`. With a `stamp`, one that never matched may be a result.
    Drop { rest: Range<RowKey>, sides: [bool; 2], stamp: Option<Stamp> },
    /// Deletes the keys of the `rest` of the rows from an as-of join's table.
    Delete { rest: Range<RowKey>, time: i64 },
}

/// Which of a window's results are due.
#[derive(Clone, Copy)]
pub struct Results {
    pub matched: bool,
    pub unmatched: bool,
}

impl Task {
    pub fn drop_all(sides: [bool; 2]) -> Self {
        Task::Drop { rest: RowKey::of(table::RECORDS).subtree(), sides, stamp: Some(Stamp::Later) }
    }

    pub fn delete_all(time: i64) -> Self {
        Task::Delete { rest: RowKey::of(table::RECORDS).subtree(), time }
    }

    pub fn drop(key: &[u8], side: usize, until: i64, stamp: Option<Stamp>) -> Self {
        Task::Drop { rest: rows::range(key, side, i64::MIN..=until), sides: [true; 2], stamp }
    }
}

pub struct Joiner {
    pub spec: JoinSpec,
    pub rows: Rows,
    /// By the join's clock. In processing time, the millisecond before now.
    pub watermark: i64,
    /// The lesser of the inputs' watermarks, whatever the clock.
    pub input_watermark: i64,
    pub inputs: [InputProgress; 2],
    /// The latest time for which a timer has fired.
    pub fired_until: i64,
    /// In an as-of join, the latest time of a record that has had its version and has no mark.
    pub latest: Option<i64>,
    /// Whether an input has ended for good, so that nothing is kept for it.
    pub closed: [bool; 2],
    /// Whether both have ended, and every timer is due.
    pub has_ended: bool,
    output: Output,
    tasks: VecDeque<Task>,
    /// The record at hand, as it would be kept.
    record: Vec<u8>,
}

impl Joiner {
    pub fn new(spec: &JoinSpec, rows: Rows) -> Self {
        Joiner {
            output: Output::new(spec),
            spec: spec.clone(),
            rows,
            watermark: i64::MIN,
            input_watermark: i64::MIN,
            inputs: [InputProgress::default(); 2],
            fired_until: i64::MIN,
            latest: None,
            closed: [false; 2],
            has_ended: false,
            tasks: VecDeque::new(),
            record: Vec::new(),
        }
    }

    pub fn control(&mut self, element: StreamElement<'_>, cx: &mut Context) {
        let clock = self.spec.clock;
        match (element, self.spec.rule) {
            (StreamElement::Watermark(watermark), _) => {
                self.input_watermark = self.input_watermark.max(watermark);
                if clock == Some(Clock::Event) {
                    self.watermark = self.watermark.max(watermark);
                }
            }
            // The clock never falls idle, and an as-of join follows its first input.
            (StreamElement::Status(_), JoinRule::Window) if clock == Some(Clock::Processing) => {}
            (StreamElement::Status(StreamStatus::Partition(..)), _)
            | (StreamElement::Status(_), JoinRule::AsOf { .. }) => {}
            (other, _) => cx.forward(other),
        }
    }

    /// When the first timer is due, if that goes by the clock.
    pub fn next_by_the_clock(&self) -> Option<i64> {
        let first = self.rows.first_timer(0).filter(|_| self.spec.clock == Some(Clock::Processing));
        first.map(|timer| timer.time + 1)
    }

    /// Makes `record` the one at hand.
    #[inline]
    pub fn take(&mut self, record: &Arrival<'_>) {
        self.record.clear();
        self.output.normalize(
            record.frame,
            self.spec.inputs[record.side].value_type,
            &mut self.record,
        );
    }

    /// The same for one that was kept.
    pub fn take_kept(&mut self, record: Frame<'_>) {
        record.bytes().clone_into(&mut self.record);
    }

    /// Keeps the record at hand.
    pub fn keep(&mut self, key: &[u8], side: usize, time: i64, has_matched: bool) -> Result {
        Ok(self.rows.insert(key, side, time, has_matched, &self.record)?)
    }

    /// Emits the record at hand with no partner, if the join asks for that.
    pub fn emit_unmatched(&mut self, key: &[u8], side: usize, stamp: Stamp, cx: &mut Context) {
        if let Some(record) = Frame::parse(&self.record).filter(|_| self.spec.inputs[side].is_outer)
        {
            self.output.emit(key, (side, record), None, stamp, cx);
        }
    }

    /// Pairs the record at hand with the other input's of these `times`. Returns whether there are any.
    #[inline]
    pub fn probe(
        &mut self,
        key: &[u8],
        side: usize,
        times: RangeInclusive<i64>,
        stamp: Stamp,
        cx: &mut Context,
    ) -> Result<bool> {
        self.probe_rows(key, side, rows::range(key, 1 - side, times), stamp, cx)
    }

    /// The same for a range of rows.
    pub fn probe_rows(
        &mut self,
        key: &[u8],
        side: usize,
        rest: Range<RowKey>,
        stamp: Stamp,
        cx: &mut Context,
    ) -> Result<bool> {
        let Joiner { spec, rows, output, tasks, record, .. } = self;
        let own = Frame::parse(record).expect("the record at hand is a frame");
        // In windows a record may match in one and not in another, so no row is marked.
        let marks = spec.inputs[1 - side].is_outer && !matches!(stamp, Stamp::Window(_));
        let (mut newly_matched, mut has_partner) = (Vec::new(), false);
        let mut paused_at = None;
        rows.store.visit(&rest, |row, value| {
            has_partner = true;
            if cx.is_full() {
                paused_at = Some(row.clone());
                return Ok(false);
            }
            let partner = Kept::parse(value)?;
            output.emit(key, (side, own), Some(partner.record), stamp, cx);
            if marks && !partner.has_matched {
                newly_matched.push((row.clone(), value.clone()));
            }
            Ok(true)
        })?;
        if let Some(start) = paused_at {
            let (key, record) = (Blob::new(key), Blob::new(record));
            tasks.push_front(Task::Probe { key, side, record, rest: start..rest.end, stamp });
        }
        newly_matched.into_iter().try_for_each(|row| rows.mark_matched(row))?;
        Ok(has_partner)
    }

    pub fn start(&mut self, task: Task) {
        self.tasks.push_back(task);
    }

    pub fn is_busy(&self) -> bool {
        !self.tasks.is_empty()
    }

    #[inline]
    pub fn work(&mut self, cx: &mut Context) -> Result<Flow> {
        while !cx.is_full() {
            let Some(task) = self.tasks.pop_front() else { return Ok(Flow::Done) };
            if self.step(task, cx)? == Flow::Paused {
                break;
            }
        }
        Ok(Flow::Paused)
    }

    /// Does some of a task, and puts the rest back.
    fn step(&mut self, task: Task, cx: &mut Context) -> Result<Flow> {
        match task {
            Task::Probe { key, side, record, rest, stamp } => {
                record[..].clone_into(&mut self.record);
                self.probe_rows(&key, side, rest, stamp, cx)?;
            }
            Task::Fire { key, side, mut rest, window, gives } => {
                let partners = rows::range(&key, 1 - side, window.start..=window.end - 1);
                // The first input's records give all pairs.
                let has_partner = self.rows.first(&partners)?.is_some();
                let has_results = match has_partner {
                    true => gives.matched && side == 0,
                    false => gives.unmatched && self.spec.inputs[side].is_outer,
                };
                let first = if has_results { self.rows.first(&rest)? } else { None };
                let Some((row, value)) = first else { return Ok(Flow::Done) };
                rest.start = row.next();
                self.tasks.push_front(Task::Fire { key: key.clone(), side, rest, window, gives });
                self.take_kept(Kept::parse(&value)?.record);
                if !self.probe_rows(&key, side, partners, Stamp::Window(window), cx)? {
                    self.emit_unmatched(&key, side, Stamp::Window(window), cx);
                }
            }
            Task::Delete { mut rest, time } => {
                for _ in 0..DROPPED_AT_ONCE {
                    let Some((row, value)) = self.rows.first(&rest)? else { return Ok(Flow::Done) };
                    let key = Fields::of(&row).key(Kept::parse(&value)?.long_key)?;
                    rest.start = rows::range(&key, 1, i64::MIN..=i64::MAX).end;
                    as_of::delete(&key, time, self)?;
                    self.rows.keep_to_budget()?;
                }
                self.tasks.push_front(Task::Delete { rest, time });
                return Ok(Flow::Paused);
            }
            Task::Drop { rest, sides, stamp } => {
                let mut dropped = smallvec::SmallVec::<[RowKey; 2]>::new();
                let (mut paused_at, mut count) = (None, 0);
                let Joiner { spec, rows, output, .. } = self;
                rows.store.visit(&rest, |row, value| {
                    if count == DROPPED_AT_ONCE || cx.is_full() {
                        paused_at = Some(row.clone());
                        return Ok(false);
                    }
                    count += 1;
                    let (side, _) = rows::place(row)?;
                    if let Some(stamp) = stamp.filter(|_| sides[side] && spec.inputs[side].is_outer)
                        && let Kept { has_matched: false, record, long_key } = Kept::parse(value)?
                    {
                        output.emit(
                            &Fields::of(row).key(long_key)?,
                            (side, record),
                            None,
                            stamp,
                            cx,
                        );
                    }
                    dropped.extend(sides[side].then(|| row.clone()));
                    Ok(true)
                })?;
                dropped.into_iter().try_for_each(|row| self.rows.remove(row))?;
                if let Some(start) = paused_at {
                    self.tasks.push_front(Task::Drop { rest: start..rest.end, sides, stamp });
                    return Ok(Flow::Paused);
                }
            }
        }
        Ok(Flow::Done)
    }
}

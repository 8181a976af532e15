//! Folds a sender's records before the shuffle, so that each key travels once for many.
//!
//! It holds records only for windows that are still open at this sender, and gives up what it
//! holds before any watermark that closes one, before a barrier and at the end. So the window
//! operator downstream gets every record's effect in time, and the combiner has no state to save.

mod backlog;
mod flush;

use std::ops::Range;

use backlog::Backlog;
use flush::Flush;
use wasmill_abi::{Frame, Frames, Parts, Tag, append};
use wasmill_sandbox::Function;

use super::{Aggregator, Block, Bounds};
use crate::Result;
use crate::element::{StreamElement, StreamStatus};
use crate::operator::{Context, Flow, Operator, Signal};
use crate::state::{Blob, KeyTable};
use crate::time::MAX_TIME;
use crate::time::assigner::Assigner;

/// A stream's first records pass by, and so a trickle is never held.
const WARM_UP: usize = 10_000;
/// How many records it takes to judge whether combining pays.
const SAMPLE: usize = 10_000;
/// After it has not paid, it is off for this many times as many records as that took.
const BACKOFF_FACTOR: usize = 30;
/// It gives up what it holds after this many milliseconds without input. In processing time it does
/// so this often anyway, since a stalled sender would carry it all into a later window.
const MAX_HOLD_MILLIS: i64 = 500;
/// A little under a power of two, since one more block would double a table.
const MAX_CELLS: usize = 127 << 10;
const MAX_BYTES: usize = 8 << 20;
const MAX_SLICES: usize = 256;

/// What a partial result is, and so how equal records can be counted in place of folded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partial {
    /// A value of the input's type, which travels as a record.
    Value,
    /// The number of records.
    Count,
    /// Any other accumulator.
    Accumulator,
}

/// One key's share of a slice.
#[derive(Default)]
struct Cell {
    run: u32,
    /// How many records have had the value `unit`, and are not in the key's accumulator.
    repeats: u32,
    unit: [u8; 8],
}

/// A span of time whose records all have the same windows.
struct Slice {
    times: Range<i64>,
    /// The watermark at which the first of those windows fires.
    closes: i64,
    cells: KeyTable<Cell>,
    /// The accumulator of each cell. They lie apart, so that counting touches less memory.
    accs: Vec<Option<Blob>>,
}

pub struct Combiner {
    aggregator: Aggregator,
    partial: Partial,
    assigner: Assigner,
    /// In processing time: how long before a window's end its partial results must leave.
    lead: Option<i64>,
    /// The watermark that the receivers may have reached.
    watermark: i64,
    slices: Vec<Slice>,
    /// The earliest `closes`.
    due: i64,
    block: Block,
    backlog: Backlog,
    flush: Option<Flush>,
    /// Whether every slice is to go, and not only those that the watermark closes.
    emptying: bool,
    cells: usize,
    /// Records taken and partial results sent since combining was last judged.
    tally: (usize, usize),
    /// How many of the coming records pass by.
    resting: usize,
    /// When its patience began to run.
    since: i64,
}

impl Combiner {
    pub fn new(
        aggregator: Aggregator,
        partial: Partial,
        assigner: Assigner,
        lead: Option<i64>,
    ) -> Self {
        Combiner {
            aggregator,
            partial,
            assigner,
            lead,
            watermark: i64::MIN,
            slices: Vec::new(),
            due: i64::MAX,
            block: Block::default(),
            backlog: Backlog::default(),
            flush: None,
            emptying: false,
            cells: 0,
            tally: (0, 0),
            resting: WARM_UP,
            since: 0,
        }
    }

    /// Does one piece of the work that is owed. Returns whether there was any.
    fn work(&mut self, cx: &mut Context) -> Result<bool> {
        if let Some(lead) = self.lead {
            self.watermark = self.watermark.max(cx.time.now + lead);
        }
        if !self.backlog.is_empty() {
            self.backlog.fold(&mut self.aggregator, &mut self.slices, cx)?;
            self.emptying |= self.backlog.growth > MAX_BYTES;
        } else if let Some(flush) = &mut self.flush {
            let (slice, timed) = (&mut self.slices[flush.slice], self.lead.is_none());
            if flush.advance(slice, self.partial, timed, &mut self.backlog, cx) == Flow::Done {
                let sent = self.slices.remove(flush.slice).cells.len();
                (self.flush, self.cells) = (None, self.cells - sent);
                self.tally.1 += sent;
                self.due = self.slices.iter().map(|slice| slice.closes).min().unwrap_or(i64::MAX);
                self.judge();
            }
        } else if self.slices.is_empty() {
            (self.emptying, self.backlog.growth) = (false, 0);
            return Ok(false);
        } else if self.emptying || self.due <= self.watermark {
            let earliest = (0..self.slices.len()).min_by_key(|n| self.slices[*n].times.start);
            self.flush = earliest.map(Flush::new);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Stops for a while if what it has sent, and will send, is more than half of what it took.
    fn judge(&mut self) {
        let (taken, sent) = self.tally;
        if taken >= SAMPLE && (self.slices.is_empty() || !self.emptying) {
            self.tally = (0, 0);
            if sent * 2 > taken {
                (self.resting, self.emptying) = (self.resting.max(taken * BACKOFF_FACTOR), true);
            }
        }
    }

    /// Takes a frame that is no record. Returns whether it has to wait for partial results to go.
    fn control(&mut self, frame: Frame<'_>, cx: &mut Context) -> bool {
        match StreamElement::decode(frame) {
            StreamElement::Watermark(watermark) if self.lead.is_none() => {
                self.watermark = self.watermark.max(watermark);
            }
            // The receivers' watermarks will move on without this sender's.
            StreamElement::Status(StreamStatus::Idle) if self.lead.is_none() => {
                self.watermark = i64::MAX;
            }
            _ => {}
        }
        let waits = !self.slices.is_empty() && self.due <= self.watermark;
        if !waits {
            cx.forward(StreamElement::decode(frame));
        }
        waits
    }

    /// Passes up to `most` records on as they are, until a frame that is none.
    fn pass(&mut self, input: &[u8], most: usize, cx: &mut Context) -> usize {
        let records = Frames::new(input).take_while(Frame::is_record).take(most);
        let (count, len) =
            records.fold((0, 0), |(n, len), record| (n + 1, len + record.bytes().len()));
        self.resting = self.resting.saturating_sub(count);
        append(cx.records(crate::graph::Output::Main, count), &input[..len]);
        len
    }

    /// The slice that holds `time`, unless one of its windows has closed.
    fn slice(&mut self, time: i64) -> Option<usize> {
        let known = self.slices.iter().rposition(|slice| slice.times.contains(&time));
        if known.is_some() || self.watermark == i64::MAX {
            return known;
        }
        let mut closes = None;
        let times = self.assigner.assign(time, |window| closes = closes.or(Some(window.end - 1)));
        // The receiver reads the clock itself, and must find it in the same slice.
        let closes = closes.map(|closes| self.lead.map_or(closes, |_| times.end - 1));
        let closes = closes.filter(|closes| *closes > self.watermark)?;
        self.due = self.due.min(closes);
        self.slices.push(Slice { times, closes, cells: KeyTable::default(), accs: Vec::new() });
        Some(self.slices.len() - 1)
    }

    /// Takes frames until it has work to do. Returns how many bytes.
    fn take(&mut self, input: &[u8], cx: &mut Context) -> usize {
        let (mut len, clock) = (0, self.lead.map(|_| cx.time.now));
        while let Some(frame) = Frame::parse(&input[len..]).filter(|_| !self.emptying) {
            let fits = |time: &i64| time.unsigned_abs() <= MAX_TIME as u64 && frame.key().is_some();
            let time = clock.or(frame.time()).filter(fits);
            if !frame.is_record() {
                if self.control(frame, cx) {
                    break;
                }
            } else if let Some(slice) = time.and_then(|time| self.slice(time)) {
                len = self.gather(slice, input, len, cx);
                continue;
            } else {
                append(cx.main(), frame.bytes());
            }
            len += frame.bytes().len();
        }
        len
    }

    /// Takes a block of records that belong to `slice`, from `at`. Returns where it ends.
    #[inline(never)]
    fn gather(&mut self, slice: usize, input: &[u8], at: usize, cx: &mut Context) -> usize {
        let Slice { times, cells, accs, .. } = &mut self.slices[slice];
        let bounds = match self.lead {
            None => Bounds { times: Some(times.clone()), until: self.due },
            Some(_) => Bounds { times: None, until: i64::MAX },
        };
        let (end, watermark) = self.block.read(input, at, usize::MAX, &bounds, cells.buckets());
        let (entries, partial) = (self.block.guess(|hash| cells.guess(hash)), self.partial);
        for entry in entries {
            let id = cells.intern(entry.key(input));
            let unit = match partial {
                Partial::Value => entry.number(input),
                Partial::Count => Some([0; 8]),
                Partial::Accumulator => None,
            };
            if !unit.is_some_and(|unit| cells[id].count(unit)) {
                self.backlog.push_frame(slice, id, &input[entry.at()]);
            }
        }
        let new = &cells.slots()[accs.len()..];
        self.backlog.growth += new.iter().map(|(key, _)| key.len()).sum::<usize>();
        self.cells += new.len();
        accs.resize(cells.len(), None);
        self.tally.0 += entries.len();
        self.emptying = self.cells >= MAX_CELLS
            || self.slices.len() >= MAX_SLICES
            || self.backlog.growth > MAX_BYTES;
        if self.lead.is_none() {
            self.watermark = self.watermark.max(watermark);
        }
        cx.watermark(watermark);
        end
    }
}

impl Cell {
    /// Counts one more record with the value `unit`, if that is the one it counts.
    #[inline(always)]
    fn count(&mut self, unit: [u8; 8]) -> bool {
        if self.repeats == 0 {
            self.unit = unit;
        }
        let counts = self.unit == unit && self.repeats < u32::MAX;
        if counts {
            self.repeats += 1;
        }
        counts
    }
}

impl Operator for Combiner {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        if self.lead.is_none() || self.slices.is_empty() {
            self.since = cx.time.now;
        }
        if self.work(cx)? {
            return Ok(0);
        }
        let may_combine = self.aggregator.is_associative();
        if may_combine && self.resting == 0 {
            return Ok(self.take(input, cx));
        }
        let mut len = 0;
        while let Some(frame) = Frame::parse(&input[len..]) {
            let most = if may_combine { self.resting } else { usize::MAX };
            len += match frame.is_record() {
                _ if most == 0 => break,
                true => self.pass(&input[len..], most, cx),
                false if self.control(frame, cx) => break,
                false => frame.bytes().len(),
            };
        }
        Ok(len)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        self.emptying |= signal != Signal::Clock || cx.time.now >= self.since + MAX_HOLD_MILLIS;
        Ok(if self.work(cx)? { Flow::Paused } else { Flow::Done })
    }

    fn wakeup(&self) -> Option<i64> {
        let closes = self.lead.map_or(i64::MAX, |lead| self.due - lead);
        let held = (!self.slices.is_empty()).then(|| closes.min(self.since + MAX_HOLD_MILLIS));
        (!self.backlog.is_empty() || self.emptying).then_some(i64::MIN).or(held)
    }

    fn function(&mut self) -> Option<&mut Function> {
        self.aggregator.function()
    }

    fn assume_watermark(&mut self, watermark: i64) {
        self.watermark = self.watermark.max(watermark);
    }
}

/// A partial result, or a value to fold into one.
fn partial<'a>(tag: Tag, key: &'a [u8], value: &'a [u8], time: Option<i64>) -> Parts<'a> {
    Parts { time, ..Parts::new(tag, value).with_key(key) }
}

//! Keyed `reduce` and `aggregate`, rolling or in windows.
//!
//! The operator cuts its input into segments in which no window fires. It plans a segment without
//! changing any state, folds it in one call, and only then commits. A [`WindowState`] decides
//! which accumulators a record goes into, and an [`Aggregator`] does the arithmetic.

mod aggregator;
mod aligned;
mod block;
mod builtin;
mod combine;
mod fast_path;
mod fired;
mod pieces;
mod rolling;
mod segment;
mod session;

use std::ops::Range;

pub use aggregator::Aggregator;
use aggregator::Finisher;
pub use aligned::AlignedWindows;
use block::{Block, Bounds, Lookahead};
pub use builtin::{BuiltinFold, OperandReader, Style, result_of};
pub use combine::{Combiner, Partial};
use fast_path::FastPath;
pub use rolling::Rolling;
use segment::Segment;
pub use session::SessionWindows;
use wasmill_abi::attr::Window;
use wasmill_abi::{Clock, Frame, Parts, Tag};
use wasmill_sandbox::Function;

use super::runs::Runs;
use super::{Context, Flow, Keyed, NO_KEY, Operator, Signal};
use crate::Result;
use crate::element::StreamElement;
use crate::state::{Blob, HashedKey, KeyedSnapshot};
use crate::time::MAX_TIME;

/// A keyed reduce that emits for every record, or for every so many.
pub type StreamReduce = KeyedFold<Rolling>;
/// Tumbling and sliding windows.
pub type WindowOperator = KeyedFold<AlignedWindows>;
/// Session windows.
pub type SessionOperator = KeyedFold<SessionWindows>;

/// How often processing-time windows tell event-time steps downstream that time has passed.
const HEARTBEAT_MILLIS: i64 = 100;

/// A record to be placed.
pub struct Arrival<'a> {
    key: HashedKey<'a>,
    time: i64,
    /// Its own timestamp, whichever clock the windows follow.
    timestamp: Option<i64>,
    /// The watermark just before it.
    watermark: i64,
    /// Where its frame is in the input.
    at: Range<usize>,
}

pub enum Placement {
    /// It is in one run or more.
    Taken,
    /// No window takes it, or one of its own has fired where that fails the job.
    Missed,
    /// It depends on how the segment turns out, so it starts the next one.
    Later,
}

/// A segment in the making.
#[derive(Default)]
pub struct BatchPlan {
    runs: Runs,
    /// The items after which the accumulator is emitted, in order.
    emits: Vec<u32>,
    /// Whether one of those may not be the last of its run.
    scan: bool,
    /// Frames that are not in the input. They count as if they followed it.
    extra: Vec<u8>,
    input_len: usize,
    /// Whether it is one record in so many windows that its runs have an empty key in place of its own.
    omits_keys: bool,
}

impl BatchPlan {
    #[inline]
    fn emit_after_last_item(&mut self) {
        self.emits.push(self.runs.items.len() as u32 - 1);
    }
}

/// One accumulator.
#[derive(Default)]
struct Cell {
    acc: Option<Blob>,
    /// The last run that it had.
    run: u32,
    /// How often it has fired, or in a count window how many records it has.
    count: u32,
}

impl Cell {
    #[inline(always)]
    fn join(&mut self, owner: u64, key: &Blob, at: Range<usize>, runs: &mut Runs) {
        if !runs.belongs(self.run, owner) {
            self.run = runs.open_stored(owner, key, self.acc.as_ref());
        }
        runs.push(self.run, at);
    }
}

/// The accumulators of an operator, and the rule that puts records into them.
pub trait WindowState: Send {
    /// Whether [`WindowState::emit`] gives the record with the accumulator as its value, and no attributes.
    const REPLACES_VALUES: bool = false;

    /// Whether the plan for the other records still holds when one of them fails.
    fn outlasts_faults(&self) -> bool;

    /// Starts a plan.
    fn begin(&mut self) {}

    /// The likely id of a key that is about to be placed. It starts loading that cell.
    fn guess(&self, hash: u32) -> u32;

    /// The fast path that a record at `time` begins, if it begins one.
    fn fast_path(&mut self, _time: i64, _watermark: i64) -> Option<FastPath<'_>> {
        None
    }

    /// Starts loading the cell of a run that is about to be committed.
    fn warm_owner(&self, _owner: u64) {}

    fn place(&mut self, arrival: &Arrival<'_>, plan: &mut BatchPlan) -> Placement;

    /// Emits `acc`, which `record` has just brought the run of `owner` to.
    fn emit(
        &mut self,
        owner: u64,
        record: Frame<'_>,
        acc: &[u8],
        finisher: Finisher,
        cx: &mut Context,
    );

    /// Ends the run of `owner`, which added `records`. Without `acc` it had no effect.
    fn commit(&mut self, owner: u64, records: u32, acc: Option<&[u8]>);

    /// The watermark at which a window next fires or expires, counting those in the plan.
    fn next_due(&self) -> Option<i64>;

    /// Works on what is due first, or at the end of input on anything. It may stop when `cx` is full.
    fn fire(&mut self, finisher: Finisher, cx: &mut Context);

    fn save(&self, snapshot: &mut KeyedSnapshot);

    fn restore(&mut self, entry: Frame<'_>) -> Option<()>;

    /// Whatever was due up to `watermark` fired before the restore.
    fn restore_watermark(&mut self, _watermark: i64) {}

    fn len(&self) -> usize;
}

/// A window's result, or its entry in a snapshot. `attrs` is scratch space.
#[inline]
fn in_window<'a>(
    key: &'a [u8],
    acc: &'a [u8],
    window: Window,
    attrs: &'a mut Vec<u8>,
) -> Parts<'a> {
    attrs.clear();
    window.write(attrs);
    Parts { attrs, ..Parts::record(acc).with_key(key).with_time(window.end - 1) }
}

/// What moves an operator's windows.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// `None` where records need no time.
    pub clock: Option<Clock>,
    pub lateness: i64,
    /// Whether a late record fails the job.
    pub fails_late: bool,
    /// Whether a step downstream waits for this one's processing-time watermarks.
    pub heartbeat: bool,
}

/// A record that is in no run.
enum Aside {
    Late,
    /// Late where that fails the job, by so many milliseconds.
    FatallyLate(i64),
    Faulty(&'static str),
}

pub struct KeyedFold<C> {
    cells: C,
    aggregator: Aggregator,
    timing: Timing,
    /// In processing time, the millisecond before now.
    watermark: i64,
    /// The latest time for which a window has fired. The end of input takes it past the watermark.
    fired_until: i64,
    plan: BatchPlan,
    asides: Vec<(usize, Aside)>,
    block: Block,
    ahead: Lookahead,
}

impl<C: WindowState> KeyedFold<C> {
    pub fn new(cells: C, aggregator: Aggregator, timing: Timing) -> Self {
        KeyedFold {
            cells,
            aggregator,
            timing,
            watermark: i64::MIN,
            fired_until: i64::MIN,
            plan: BatchPlan::default(),
            asides: Vec::new(),
            block: Block::default(),
            ahead: Lookahead::default(),
        }
    }

    fn follows_the_clock(&self) -> bool {
        self.timing.clock == Some(Clock::Processing)
    }

    fn fire_until(&mut self, watermark: i64, cx: &mut Context) -> Flow {
        while let Some(due) = self.cells.next_due().filter(|due| *due <= watermark) {
            if cx.is_full() {
                return Flow::Paused;
            }
            // Downstream sees time pass each window in turn, however far the watermark jumped. So
            // what it sees does not depend on which watermarks were skipped on the way here.
            cx.watermark(due - 1);
            self.fired_until = self.fired_until.max(due);
            self.cells.fire(self.aggregator.finisher(), cx);
        }
        Flow::Done
    }

    fn catch_up(&mut self, cx: &mut Context) -> Flow {
        if self.follows_the_clock() {
            self.watermark = self.watermark.max(cx.time.now - 1);
        }
        let flow = self.fire_until(self.watermark, cx);
        if flow == Flow::Done {
            cx.watermark(self.watermark);
        }
        flow
    }

    /// Plans the next segment. Returns its length, and the watermark that it leaves.
    #[inline(never)]
    fn plan(&mut self, input: &[u8]) -> (usize, i64) {
        let (budget, by_clock) = (self.aggregator.budget(), self.follows_the_clock());
        let KeyedFold { cells, plan, asides, timing, block, ahead, .. } = self;
        plan.runs.clear();
        plan.emits.clear();
        plan.extra.clear();
        (plan.scan, plan.omits_keys, plan.input_len) = (false, false, input.len());
        asides.clear();
        cells.begin();

        let (mut len, mut watermark) = (0, self.watermark);
        ahead.reset();
        while let Some(frame) = Frame::parse(&input[len..]) {
            let at = len..len + frame.bytes().len();
            match StreamElement::decode(frame) {
                StreamElement::Record(_) if plan.runs.is_full(budget) => break,
                StreamElement::Record(record) => {
                    let time = match timing.clock {
                        None => Some(0),
                        Some(Clock::Processing) => Some(watermark + 1),
                        Some(Clock::Event) => {
                            record.time().filter(|t| (-MAX_TIME..=MAX_TIME).contains(t))
                        }
                    };
                    if let (Some(_), Some(time)) = (record.key(), time)
                        && let Some(mut fast_path) = cells.fast_path(time, watermark)
                    {
                        fast_path.bounds.times.take_if(|_| timing.clock != Some(Clock::Event));
                        let (end, passed) = fast_path.place(input, len, budget, block, plan);
                        len = end;
                        watermark = if by_clock { watermark } else { watermark.max(passed) };
                        ahead.reset();
                        continue;
                    }
                    let digest = ahead.next(input, len, |hash| cells.guess(hash));
                    if let (Some(bytes), Some(time)) = (record.key(), time) {
                        let key = HashedKey { bytes, digest };
                        match cells.place(
                            &Arrival {
                                key,
                                time,
                                timestamp: record.time(),
                                watermark,
                                at: at.clone(),
                            },
                            plan,
                        ) {
                            Placement::Taken => plan.runs.records += 1,
                            Placement::Later => break,
                            Placement::Missed if time + timing.lateness > watermark => {}
                            Placement::Missed if timing.fails_late => {
                                asides.push((len, Aside::FatallyLate(watermark + 1 - time)));
                                // No record after it may have an effect.
                                return (at.end, watermark);
                            }
                            Placement::Missed => asides.push((len, Aside::Late)),
                        }
                    } else {
                        const NO_TIME: &str = "the record has no timestamp, or one out of range";
                        asides.push((
                            len,
                            Aside::Faulty(if time.is_some() { NO_KEY } else { NO_TIME }),
                        ));
                    }
                }
                StreamElement::Watermark(_) if by_clock => {}
                StreamElement::Watermark(next) => {
                    watermark = watermark.max(next);
                    if cells.next_due().is_some_and(|due| due <= watermark) {
                        return (at.end, watermark);
                    }
                }
                _ => break,
            }
            len = at.end;
        }
        (len, watermark)
    }
}

impl<C: WindowState> Operator for KeyedFold<C> {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        if self.catch_up(cx) == Flow::Paused {
            return Ok(0);
        }
        let by_clock = self.follows_the_clock();
        if let Some(frame) =
            Frame::parse(input).filter(|f| matches!(f.tag(), Tag::STATUS | Tag::LATENCY))
        {
            // The clock never falls idle.
            if !by_clock || frame.tag() == Tag::LATENCY {
                cx.forward(StreamElement::decode(frame));
            }
            return Ok(frame.bytes().len());
        }

        let (len, watermark) = self.plan(input);
        let KeyedFold { cells, aggregator, plan, asides, .. } = self;
        let function = aggregator.function().map(|function| function.opened().clone());
        let finisher = aggregator.finisher();
        let folded = aggregator.fold(plan, input, cells.outlasts_faults(), cx.step())?;
        let Some(folded) = folded else {
            plan.runs.runs.iter().for_each(|run| cells.commit(run.owner, 0, None));
            return Ok(0);
        };
        if !(plan.emits.is_empty() && asides.is_empty() && folded.errors.is_empty()) {
            let segment = Segment {
                frames: &input[..len],
                plan,
                asides,
                folded: &folded,
                finisher,
                function,
            };
            segment.emit(cells, !by_clock, cx)?;
        }
        for (index, run) in plan.runs.runs.iter().enumerate() {
            // The guest has had the cache since the plan was made.
            plan.runs
                .runs
                .get(index + 12)
                .into_iter()
                .for_each(|ahead| cells.warm_owner(ahead.owner));
            cells.commit(run.owner, run.frames, folded.last(index));
        }
        self.watermark = watermark;
        self.catch_up(cx);
        Ok(len)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        Ok(match (self.catch_up(cx), signal) {
            (Flow::Done, Signal::End) if self.timing.clock.is_some() => {
                self.fire_until(i64::MAX, cx)
            }
            (Flow::Done, Signal::End) => {
                self.cells.fire(self.aggregator.finisher(), cx);
                if cx.is_full() { Flow::Paused } else { Flow::Done }
            }
            (flow, _) => flow,
        })
    }

    fn wakeup(&self) -> Option<i64> {
        let due = self.cells.next_due();
        if !self.follows_the_clock() {
            return due.filter(|due| *due <= self.watermark).map(|_| i64::MIN);
        }
        let heartbeat = self.timing.heartbeat.then_some(self.watermark + HEARTBEAT_MILLIS);
        due.into_iter().chain(heartbeat).min().map(|time| time + 1)
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        Some(self)
    }

    fn function(&mut self) -> Option<&mut Function> {
        self.aggregator.function()
    }
}

impl<C: WindowState> Keyed for KeyedFold<C> {
    fn snapshot(&self) -> KeyedSnapshot {
        // One branch of a job may end before the rest, and get more input after a resume.
        let closed = if self.follows_the_clock() { i64::MIN } else { self.fired_until };
        let mut snapshot = KeyedSnapshot::new(self.watermark.max(closed));
        self.cells.save(&mut snapshot);
        snapshot
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        match entry.tag() {
            // The largest, so that no window that had fired in some key group opens again.
            Tag::WATERMARK => {
                self.watermark = self.watermark.max(entry.time()?);
                self.cells.restore_watermark(self.watermark);
            }
            Tag::STATE => self.cells.restore(entry)?,
            _ => return None,
        }
        Some(())
    }

    fn entries(&self) -> usize {
        self.cells.len()
    }
}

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
mod emitter;
mod fast_path;
mod fired;
mod global;
mod native;
mod panes;
mod pieces;
mod rolling;
mod segment;
mod session;
mod slices;
mod window;

pub use aggregator::Aggregator;
use aggregator::Backing;
pub use aligned::AlignedWindows;
use block::{Block, Bounds, Lookahead};
pub use builtin::{BuiltinFold, OperandReader, result_of};
pub use combine::{Combiner, Partial};
use emitter::{Emitter, Finisher};
use fast_path::FastPath;
pub use fired::FiredSessions;
pub use global::GlobalWindows;
pub use native::{StatisticsFold, TopFold, show_accumulator};
pub use rolling::Rolling;
use segment::Segment;
pub use session::SessionWindows;
pub use slices::is_slice;
pub use slices::windows_in_slice;
use wasmill_abi::{Clock, Frame, Tag};
use wasmill_sandbox::Function;
pub use window::Timing;
use window::{Accumulators, Arrival, BatchPlan, Placement, WindowState};

use super::runs::Runs;
use super::{Context, Flow, Keyed, NO_KEY, NO_TIME, OnSnapshot, Operator, Signal};
use crate::Result;
use crate::element::StreamElement;
use crate::state::named::{self, Multiset, NamedEntry};
use crate::state::{HashedKey, Progress, Store};
use crate::time::MAX_TIME;

/// How often processing-time windows tell event-time steps downstream that time has passed.
pub const HEARTBEAT_MILLIS: i64 = 100;

/// A record that is in no run.
enum Aside {
    Late,
    /// Late where that fails the job, by so many milliseconds.
    FatallyLate(i64),
    Faulty(&'static str),
}

pub struct KeyedFold<C> {
    cells: C,
    store: Store,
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
    pub fn new(cells: C, aggregator: Aggregator, timing: Timing, store: Store) -> Self {
        KeyedFold {
            cells,
            store,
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

    fn fire_until(&mut self, watermark: i64, cx: &mut Context) -> Result<Flow> {
        while let Some(due) = self.cells.next_due().filter(|due| *due <= watermark) {
            if cx.is_full() {
                return Ok(Flow::Paused);
            }
            // Downstream sees time pass each window in turn, however far the watermark jumped. So
            // what it sees does not depend on which watermarks were skipped on the way here.
            cx.watermark(due - 1);
            self.fired_until = self.fired_until.max(due);
            let KeyedFold { cells, store, aggregator, plan, .. } = self;
            match cells.due_slice() {
                Some(windows) => {
                    if windows.pass_on_slice(aggregator, plan, store, cx)? {
                        self.keep_to_budget(due - 1)?;
                    }
                }
                None => self.fire(cx)?,
            }
        }
        Ok(Flow::Done)
    }

    fn fire(&mut self, cx: &mut Context) -> Result {
        self.cells.fire(&mut Emitter {
            finisher: self.aggregator.finisher(),
            store: &mut self.store,
            cx,
        })
    }

    /// Moves the accumulators to the disk if they take too much memory.
    fn keep_to_budget(&mut self, fired_until: i64) -> Result {
        if self.store.must_evict(self.cells.memory()) {
            self.cells.evict(fired_until, &mut self.store)?;
        }
        Ok(())
    }

    fn catch_up(&mut self, cx: &mut Context) -> Result<Flow> {
        if self.follows_the_clock() {
            self.watermark = self.watermark.max(cx.time.now - 1);
        }
        let flow = self.fire_until(self.watermark, cx)?;
        if flow == Flow::Done {
            cx.watermark(self.watermark);
            self.cells.advance(self.watermark, cx.time.now, &mut self.store)?;
        }
        Ok(flow)
    }

    /// Plans the next segment. Returns its length, and the watermark that it leaves.
    #[inline(never)]
    fn plan(&mut self, input: &[u8]) -> Result<(usize, i64)> {
        let (budget, by_clock) = (self.aggregator.budget(), self.follows_the_clock());
        let KeyedFold { cells, store, plan, asides, timing, block, ahead, aggregator, .. } = self;
        plan.clear(input.len());
        asides.clear();
        cells.begin(aggregator.is_associative());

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
                        && let Some(mut fast_path) = cells.fast_path(time, watermark, store)?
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
                        let (timestamp, at) = (record.time(), at.clone());
                        let arrival = Arrival { key, time, timestamp, watermark, at };
                        match cells.place(&arrival, plan, store)? {
                            Placement::Taken => plan.runs.records += 1,
                            Placement::Later => break,
                            Placement::Missed if time + timing.lateness > watermark => {}
                            Placement::Missed if timing.fails_late => {
                                asides.push((len, Aside::FatallyLate(watermark + 1 - time)));
                                // No record after it may have an effect.
                                return Ok((arrival.at.end, watermark));
                            }
                            Placement::Missed => asides.push((len, Aside::Late)),
                        }
                    } else {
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
                        return Ok((at.end, watermark));
                    }
                }
                _ => break,
            }
            len = at.end;
        }
        Ok((len, watermark))
    }
}

impl<C: WindowState> Operator for KeyedFold<C> {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        if self.catch_up(cx)? == Flow::Paused {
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

        self.keep_to_budget(self.watermark)?;
        let (len, watermark) = self.plan(input)?;
        let KeyedFold { cells, store, aggregator, plan, asides, .. } = self;
        let function = aggregator.function().map(|function| function.opened().clone());
        let backing = Backing { store, scope: &|owner| cells.scope(owner) };
        let folded = aggregator.fold(plan, input, C::OUTLASTS_FAULTS, Some(backing), cx)?;
        let Some((folded, finisher, mut journal)) = folded else {
            plan.runs.runs.iter().try_for_each(|run| cells.commit(run.owner, 0, None, store))?;
            return Ok(0);
        };
        if !(plan.emits.is_empty() && asides.is_empty() && folded.errors.is_empty()) {
            let segment =
                Segment { frames: &input[..len], plan, asides, folded: &folded, function };
            segment.emit(cells, &mut journal, !by_clock, &mut Emitter { finisher, store, cx })?;
        }
        journal.apply(u32::MAX, store)?;
        for (index, run) in plan.runs.runs.iter().enumerate() {
            // The guest has had the cache since the plan was made.
            if let Some(ahead) = plan.runs.runs.get(index + 12) {
                cells.warm_owner(ahead.owner);
            }
            cells.commit(run.owner, run.frames, folded.last(index), store)?;
        }
        self.watermark = watermark;
        self.catch_up(cx)?;
        Ok(len)
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        match (self.catch_up(cx)?, signal) {
            (Flow::Done, Signal::End) if self.timing.clock.is_some() => {
                self.fire_until(i64::MAX, cx)
            }
            (Flow::Done, Signal::End) => {
                self.fire(cx)?;
                Ok(if cx.is_full() { Flow::Paused } else { Flow::Done })
            }
            (flow, _) => Ok(flow),
        }
    }

    fn wakeup(&self) -> Option<i64> {
        let due = self.cells.next_due();
        if !self.follows_the_clock() {
            let due = due.filter(|due| *due <= self.watermark);
            return due.map(|_| i64::MIN).or_else(|| self.cells.wakeup(self.watermark));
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
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn snapshot(&mut self, done: OnSnapshot) -> Result {
        Ok(self.store.snapshot(|store| self.cells.save(store), done)?)
    }

    fn progress(&self) -> Progress {
        // One branch of a job may end before the rest, and get more input after a resume.
        let closed = if self.follows_the_clock() { i64::MIN } else { self.fired_until };
        Progress { latest: self.cells.latest(), ..Progress::at(self.watermark.max(closed)) }
    }

    fn resume(&mut self, progress: Progress) {
        // The largest, so that no window that had fired in some key group opens again.
        self.watermark = self.watermark.max(progress.watermark);
        self.cells.resume(progress);
    }

    fn restore(&mut self, entry: Frame<'_>) -> Result<bool> {
        if entry.attrs().window().is_some_and(|it| is_slice(it.start))
            && !self.aggregator.can_merge()
        {
            let why = "its sliding windows are kept in slices, and its function has no `merge`";
            return Err(crate::Error::Refused(why.into()));
        } else if NamedEntry::parse(entry).is_some() && self.aggregator.is_native() {
            return Ok(Multiset::restore(&mut self.store, entry).map(|()| true)?);
        } else if NamedEntry::parse(entry).is_some() {
            let states = self.aggregator.function().map_or(&[][..], |it| &it.info().states);
            return Ok(
                named::restore(&mut self.store, entry, states, self.timing.ttl).map(|_| true)?
            );
        }
        let is_own = entry.tag() == Tag::STATE && self.cells.restore(entry, &mut self.store)?;
        self.keep_to_budget(i64::MIN).map(|()| is_own)
    }

    fn entries(&self) -> usize {
        self.cells.len()
    }
}

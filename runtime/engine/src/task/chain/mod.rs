//! A task's operators, record writers and sinks, as a tree that can pause between any two steps.
//!
//! Each link has at most one batch waiting. The link furthest down always goes first, so a link
//! runs only when all below it are empty, and memory stays bounded however much one record causes.

mod lookups;

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use wasmill_abi::ValueType;
use wasmill_sandbox::Function;

use super::{Handover, PendingOperator, RequestId, SinkLink, TapSender, TaskState};
use crate::clock::Clock;
use crate::connector::{SinkSnapshot, SinkWriter, TwoPhaseCommit};
use crate::exchange::{BufferOrEvent, RecordWriter};
use crate::fields::FieldSampler;
use crate::graph::Output;
use crate::metrics::NodeMetrics;
use crate::operator::{Context, Driver, Flow, Keyed, OnSnapshot, Signal};
use crate::state::{Chunk, KeyedState, groups_of};
use crate::storage::Handle;
use crate::time::Time;
use crate::{Error, Result};

/// An operator that makes little output is run again for this long, before mail gets a turn.
const SLICE: Duration = Duration::from_millis(1);
/// A larger buffer is freed once it is read, so that a huge record does not keep its memory.
const KEPT_CAPACITY: usize = 1 << 20;

pub enum Body {
    /// The head of a source's chain. The reader writes to its context.
    Source(Context),
    Operator(Driver),
    Sink(SinkLink),
    Writer(RecordWriter),
    /// An operator that has failed, and drops its input.
    Failed,
}

pub struct Link {
    /// The stream node, or for a writer the one that it serves.
    pub node: usize,
    pub body: Body,
    /// The links that read its outputs, all of them later in the chain.
    pub readers: Vec<(Output, usize)>,
    pub metrics: Arc<NodeMetrics>,
}

#[derive(Default)]
struct Pending {
    frames: Vec<u8>,
    taken: usize,
    /// For a writer, what looks at its first records.
    sampler: Option<FieldSampler>,
}

impl Pending {
    fn sample(&mut self) {
        if let Some(sampler) = &mut self.sampler {
            sampler.inspect(&mut self.frames);
        }
        self.sampler.take_if(|sampler| sampler.is_done());
    }
}

/// What one step of the chain came to.
pub enum StepOutcome {
    Made,
    /// A writer or a sink is full, and wakes the task when it has room.
    Blocked,
    /// Nothing is pending, so the state is consistent with the output.
    Drained,
    /// An operator or a sink failed. What it had emitted before is still delivered.
    Failed(Error),
}

pub struct OperatorChain {
    links: Vec<Link>,
    pending: Vec<Pending>,
    /// A signal on its way down the chain, and the link that it has reached.
    sweep: Option<(Signal, usize)>,
    /// Whether that is for the sinks alone.
    skips_operators: bool,
    /// (index, parallelism)
    subtask: (usize, usize),
    /// Who watches which output of which node.
    taps: Vec<(usize, Output, TapSender)>,
    clock: Arc<dyn Clock>,
    /// Where its keyed operator goes, and whether that comes from there too.
    handover: Option<Arc<Handover>>,
    inherits: bool,
    /// The swap that a function has just gone back on, and why.
    fallback: Option<(RequestId, String)>,
    lookup_links: Vec<usize>,
    drains_lookups: bool,
    /// The lookup at which the end of input waits.
    ends_at: Option<usize>,
}

impl OperatorChain {
    pub fn new(
        links: Vec<Link>,
        subtask: usize,
        parallelism: usize,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let pending = links.iter().map(|_| Pending::default()).collect();
        let is_lookup = |index: &usize| match &links[*index].body {
            Body::Operator(driver) => driver.operator.lookup().is_some(),
            _ => false,
        };
        OperatorChain {
            lookup_links: (0..links.len()).filter(is_lookup).collect(),
            drains_lookups: false,
            ends_at: None,
            links,
            pending,
            sweep: None,
            skips_operators: false,
            subtask: (subtask, parallelism),
            taps: Vec::new(),
            clock,
            handover: None,
            inherits: false,
            fallback: None,
        }
    }

    pub fn set_handover(&mut self, handover: Arc<Handover>) {
        (self.inherits, self.handover) = (handover.is_wanted(), Some(handover));
    }

    /// The earlier attempt's tasks have gone by now.
    pub fn start(&mut self) -> Result {
        if let Some(handover) = self.handover.as_ref().filter(|_| self.inherits)
            && let Body::Operator(driver) = &mut self.links[0].body
        {
            handover.take_over(&mut driver.operator);
            self.hand_down(0);
        }
        self.sinks().try_for_each(|sink| sink.start())
    }

    /// Leaves the keyed operator to the next attempt, if that wants it.
    pub fn hand_over(&mut self) {
        if let Some(handover) = self.handover.as_ref().filter(|it| it.is_wanted())
            && let Body::Operator(driver) = std::mem::replace(&mut self.links[0].body, Body::Failed)
        {
            handover.put(driver.operator);
        }
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    fn is_drained(&self) -> bool {
        self.sweep.is_none() && self.pending.iter().all(|pending| pending.frames.is_empty())
    }

    /// Has `sampler` look at what reaches the writer at `link`.
    pub fn sample(&mut self, link: usize, sampler: FieldSampler) {
        self.pending[link].sampler = Some(sampler);
    }

    /// Lets `fill` write the head's next batch. The chain must be drained.
    pub fn feed(&mut self, value_type: ValueType, fill: impl FnOnce(&mut Vec<u8>)) {
        if let Body::Sink(sink) = &mut self.links[0].body {
            sink.value_type = value_type;
        }
        fill(&mut self.pending[0].frames);
    }

    /// Lets `read` emit records as the chain's source. The chain must be drained.
    pub fn read_source<T>(&mut self, read: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        assert!(self.is_drained());
        let Body::Source(cx) = &mut self.links[0].body else {
            return Err(Error::Internal("the chain has no source".into()));
        };
        let result = read(cx);
        self.hand_down(0);
        result
    }

    /// Starts sending `signal` down the chain, which must be drained.
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_drained());
        (self.sweep, self.skips_operators) = (Some((signal, 0)), false);
    }

    /// The same for a flush that makes no operator emit anything.
    pub fn flush_sinks(&mut self) {
        self.signal(Signal::Flush);
        self.skips_operators = true;
    }

    /// Does one bounded piece of what is pending.
    pub fn step(&mut self, time: Time, now: Instant, waker: &Waker) -> Result<StepOutcome> {
        if let Some(index) = self.pending.iter().rposition(|pending| !pending.frames.is_empty()) {
            // A sink may take no more until it is rid of those.
            return match self.fail_rejected(index).or_else(|| self.make_room(index, time, waker)) {
                Some(outcome) => Ok(outcome),
                None => self.process(index, time, now, waker),
            };
        }
        if let Some(outcome) = (0..self.links.len()).rev().find_map(|at| self.fail_rejected(at)) {
            return Ok(outcome);
        }
        while let Some((signal, index)) = self.sweep {
            if self.holds_flush(index, signal).is_some_and(|lookup| !lookup.poll(waker)) {
                return Ok(StepOutcome::Blocked);
            }
            let next = self.after(index, signal);
            match &mut self.links[index].body {
                Body::Operator(_) if self.skips_operators => self.sweep = next,
                Body::Operator(driver)
                    if signal != Signal::Clock
                        || driver.operator.wakeup().is_some_and(|at| at <= time.now) =>
                {
                    let flow = driver.signal(signal, time);
                    if matches!(flow, Ok(Flow::Done)) {
                        self.pass_signal(index, signal);
                    }
                    return Ok(self.finish_step(index, flow.map(drop)));
                }
                Body::Sink(sink) if signal != Signal::Clock => {
                    if sink.writer.poll_flushed(waker)?.is_pending() {
                        return Ok(StepOutcome::Blocked);
                    }
                    self.sweep = next;
                    let result = sink.fail_rejected().unwrap_or(Ok(()));
                    sink.has_ended |= signal == Signal::End;
                    return Ok(self.finish_step(index, result));
                }
                _ => self.sweep = next,
            }
        }
        Ok(StepOutcome::Drained)
    }

    /// Has a sink pass on the records that it has rejected, if any. All below it must be empty.
    fn fail_rejected(&mut self, index: usize) -> Option<StepOutcome> {
        let Body::Sink(sink) = &mut self.links[index].body else { return None };
        let result = sink.fail_rejected()?;
        Some(self.finish_step(index, result))
    }

    /// Says whether a last barrier has passed.
    pub fn set_halted(&mut self, is_halted: bool) {
        for link in &mut self.links {
            if let Body::Sink(sink) = &mut link.body {
                sink.is_halted = is_halted;
            }
        }
    }

    /// Where a sweep goes from the link at `index`.
    fn after(&self, index: usize, signal: Signal) -> Option<(Signal, usize)> {
        (index + 1 < self.links.len()).then_some((signal, index + 1))
    }

    fn process(
        &mut self,
        index: usize,
        time: Time,
        now: Instant,
        waker: &Waker,
    ) -> Result<StepOutcome> {
        let (link, Pending { frames, taken, .. }) =
            (&mut self.links[index], &mut self.pending[index]);
        let mut result = Ok(());
        let mut blocked = false;
        match &mut link.body {
            Body::Operator(driver) => {
                let mut rest = &frames[*taken..];
                result = driver.process(&mut rest, time, || self.clock.now() - now > SLICE);
                *taken = frames.len() - rest.len();
            }
            Body::Writer(writer) => {
                *taken += writer.write(&frames[*taken..], now);
                blocked = *taken < frames.len();
            }
            Body::Sink(sink) if sink.has_failed => *taken = frames.len(),
            Body::Sink(sink) => match sink.writer.poll_ready(waker)? {
                Poll::Pending => blocked = true,
                Poll::Ready(()) => {
                    result = sink.write(frames, &link.metrics, &*self.clock);
                    *taken = frames.len();
                }
            },
            Body::Source(_) | Body::Failed => *taken = frames.len(),
        }
        if *taken == frames.len() {
            frames.clear();
            *taken = 0;
            if frames.capacity() > KEPT_CAPACITY {
                *frames = Vec::new();
            }
        }
        Ok(if blocked { StepOutcome::Blocked } else { self.finish_step(index, result) })
    }

    fn finish_step(&mut self, index: usize, result: Result) -> StepOutcome {
        self.hand_down(index);
        let Err(error) = result else { return StepOutcome::Made };
        match &mut self.links[index].body {
            Body::Sink(sink) => sink.has_failed = true,
            body => *body = Body::Failed,
        }
        // What lies below has had only part of its input, and must not pass that off as the whole.
        self.sweep.take_if(|(signal, _)| *signal == Signal::End);
        self.ends_at = None;
        StepOutcome::Failed(error)
    }

    /// Moves a link's output to its readers. The last reader of each gets the buffer itself.
    fn hand_down(&mut self, index: usize) {
        let Link { node, body, readers, metrics } = &mut self.links[index];
        if let Body::Operator(Driver { operator, cx }) = body {
            if let Some(function) = operator.function() {
                if let Some((swap, fault)) = function.take_fallback() {
                    self.fallback = Some((swap, cx.redact(fault.message)));
                }
                metrics.guest_nanos.add(function.take_time_in_guest().as_nanos() as u64);
                function.trim();
            }
            let waiting = operator.lookup().map_or(0, |lookup| lookup.waiting());
            let entries = operator.keyed().map_or(waiting, |keyed| keyed.entries());
            metrics.state_entries.set(entries as u64);
        }
        let cx = match body {
            Body::Source(cx) | Body::Operator(Driver { cx, .. }) => cx,
            Body::Sink(sink) => &mut sink.cx,
            Body::Writer(_) | Body::Failed => return,
        };
        cx.drain(|port, frames| {
            self.taps.retain(|(of, output, tap)| {
                (*of, output.index()) != (*node, port) || tap.offer(frames)
            });
            let mut readers =
                readers.iter().filter(|(output, _)| output.index() == port).peekable();
            while let Some((_, reader)) = readers.next() {
                let pending = &mut self.pending[*reader].frames;
                if readers.peek().is_some() {
                    pending.clone_from(frames)
                } else {
                    std::mem::swap(pending, frames)
                }
                self.pending[*reader].sample();
            }
        });
    }

    /// The metrics of the chain's head, which holds those of the task.
    pub fn metrics(&self) -> &NodeMetrics {
        &self.links[0].metrics
    }

    pub fn attach(&mut self, ports: &[(usize, Output)], tap: &TapSender) {
        let own = ports.iter().filter(|(node, _)| self.links.iter().any(|link| link.node == *node));
        self.taps.extend(own.map(|(node, output)| (*node, *output, tap.clone())));
    }

    fn driver(&mut self, node: usize) -> Option<&mut Driver> {
        self.links.iter_mut().find_map(|link| match &mut link.body {
            Body::Operator(driver) if link.node == node => Some(driver),
            _ => None,
        })
    }

    /// Readies the operators of a swap. The chain must be drained and flushed, and stays as it is.
    pub fn prepare(&mut self, operators: &mut [PendingOperator]) -> Result<(), String> {
        assert!(self.is_drained());
        operators.iter_mut().try_for_each(|pending| {
            pending.prepare(self.driver(pending.node).ok_or("the job has failed")?)
        })
    }

    /// Puts prepared operators in place. Doing it again takes that back.
    pub fn exchange(&mut self, operators: &mut [PendingOperator]) {
        for pending in operators {
            if let Some(driver) = self.driver(pending.node) {
                pending.exchange(&mut driver.operator);
            }
        }
    }

    /// Gives each function the one that it has replaced, which is in `replaced`, to fall back on.
    pub fn begin_probation(&mut self, swap: RequestId, replaced: Vec<PendingOperator>) {
        for pending in replaced {
            if let Some(driver) = self.driver(pending.node) {
                pending.become_fallback(swap, driver);
            }
        }
    }

    pub fn take_fallback(&mut self) -> Option<(RequestId, String)> {
        self.fallback.take()
    }

    pub fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        self.links.iter_mut().filter_map(|link| match &mut link.body {
            Body::Operator(driver) => driver.operator.function(),
            _ => None,
        })
    }

    /// The earliest processing time that an operator waits for.
    pub fn wakeup(&self) -> Option<i64> {
        let wakeup = |link: &Link| match &link.body {
            Body::Operator(driver) => driver.operator.wakeup(),
            _ => None,
        };
        self.links.iter().filter_map(wakeup).min()
    }

    pub fn writers(&mut self) -> impl Iterator<Item = &mut RecordWriter> {
        self.links.iter_mut().filter_map(|link| match &mut link.body {
            Body::Writer(writer) => Some(writer),
            _ => None,
        })
    }

    pub fn sinks(&mut self) -> impl Iterator<Item = &mut Box<dyn SinkWriter>> {
        self.links.iter_mut().filter_map(|link| match &mut link.body {
            Body::Sink(sink) => Some(&mut sink.writer),
            _ => None,
        })
    }

    /// The sinks that take part in checkpoints.
    pub fn two_phase_sinks(&mut self) -> impl Iterator<Item = &mut dyn TwoPhaseCommit> {
        self.sinks().filter_map(|sink| sink.two_phase())
    }

    pub fn broadcast_event(&mut self, event: impl Fn() -> BufferOrEvent) {
        self.writers().for_each(|writer| writer.broadcast_event(&event));
    }

    /// Adds the state of each node that has any to `states`, and gives them to `done`. That happens
    /// on another thread if the chain has a keyed operator. The chain must be drained and flushed.
    pub fn snapshot(
        &mut self,
        mut source: Option<(Vec<u8>, Vec<Handle>)>,
        mut states: TaskState,
        is_last: bool,
        done: impl FnOnce(Result<TaskState>) + Send + 'static,
    ) -> Result {
        assert!(self.is_drained());
        let (subtask, parallelism) = self.subtask;
        let whole = |bytes| Chunk::new(subtask as u32, bytes);
        for link in &mut self.links {
            let chunk = match &mut link.body {
                Body::Source(_) => {
                    source.take().map(|(state, handles)| Chunk { handles, ..whole(state) })
                }
                Body::Sink(sink) => {
                    let staged = sink.writer.two_phase().map(|it| it.snapshot()).transpose()?;
                    staged.map(|SinkSnapshot { state, output }| Chunk {
                        handles: output,
                        ..whole(state)
                    })
                }
                Body::Operator(Driver { operator, cx }) => {
                    states.extend(operator.function().and_then(|it| cx.snapshot_key_sample(it)));
                    states.extend(
                        operator.lookup().map(|it| (link.node, vec![it.snapshot(subtask)])),
                    );
                    cx.names.as_ref().map(|names| names.snapshot())
                }
                Body::Writer(_) | Body::Failed => None,
            };
            states.extend(chunk.map(|chunk| (link.node, vec![chunk])));
        }
        let node = self.links[0].node;
        let is_handed_over = is_last && self.handover.as_ref().is_some_and(|it| it.is_wanted());
        let Some(keyed) = self.keyed() else {
            done(Ok(states));
            return Ok(());
        };
        let (groups, progress) = (groups_of(subtask, parallelism), keyed.progress());
        let done: OnSnapshot = Box::new(move |segments| {
            done(segments.map_err(Error::from).map(|segments| {
                states.push((node, vec![KeyedState { groups, progress, segments }.into_chunk()]));
                states
            }))
        });
        // Nothing would read its segments.
        if is_handed_over && keyed.store().backend().files().is_none() {
            done(Ok(Vec::new()));
            return Ok(());
        }
        keyed.snapshot(done)
    }

    pub fn forget_snapshots(&mut self) {
        if let Some(keyed) = self.keyed() {
            keyed.store().forget_snapshots();
        }
    }

    /// A keyed operator follows a shuffle, and so is the head of its chain.
    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        self.driver(self.links[0].node)?.operator.keyed()
    }
}

//! What a task does in each turn of its mailbox loop.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::chain::StepOutcome;
use super::input::Emitted;
use super::mailbox::{MailboxTask, Next};
use super::{
    LookupPolicy, Mail, OperatorChain, PendingOperator, Report, RequestId, StreamTaskInput,
    TaskCommand, Verdict,
};
use crate::connector::{BarrierEvent, ReaderStatus, TwoPhaseCommit};
use crate::exchange::{Barrier, BufferOrEvent, RecordWriter};
use crate::operator::Signal;
use crate::time::Time;
use crate::{Error, Result};

/// With this many bytes kept by its source for a restart, a task asks for a checkpoint.
const STAGED_LIMIT: usize = 16 << 20;

/// Work that needs a drained chain. Mail only queues it, and so is served under backpressure.
enum Action {
    Start,
    Signal(Signal),
    CloseOutput,
    /// Flushes the chain for this barrier.
    Align(Barrier),
    Pass(Barrier),
    FallBack(RequestId),
    EndOfData,
    Halt,
    Exit,
}

/// What a suspended task waits for.
#[derive(Clone, Copy)]
enum Wait {
    Input,
    Room,
    /// A lookup's, and so it is not idle.
    Answers,
    Verdict,
}

/// Takes a task's reports to the coordinator.
pub type Reporter = Arc<dyn Fn(Report) + Send + Sync>;

pub struct StreamTask {
    input: StreamTaskInput,
    chain: OperatorChain,
    lookups: LookupPolicy,
    waker: Waker,
    report: Reporter,
    actions: VecDeque<Action>,
    /// Whether a source has more to read.
    reading: bool,
    /// Whether the end of a source's reading is the end of input, rather than a halt.
    drain: bool,
    /// Whether timers fire. They stop at the end of input.
    ticking: bool,
    /// The id of a last barrier that has passed. Nothing is read and no timer fires after it.
    halted_by: Option<u64>,
    /// Whether the last turn was the clock's, so that the next is the input's.
    just_ticked: bool,
    failed: bool,
    exited: bool,
    checkpoint_wanted: bool,
    barrier_wanted: bool,
    /// The operators that wait for the barrier of their swap.
    staged: Option<(RequestId, Vec<PendingOperator>)>,
    /// The ones that they have replaced. Nothing runs until the verdict.
    replaced: Option<(RequestId, Vec<PendingOperator>)>,
    starved: Duration,
    suspended: Option<(Wait, Instant)>,
}

impl StreamTask {
    /// A source's task begins with the barrier `first`.
    pub fn new(
        input: StreamTaskInput,
        chain: OperatorChain,
        lookups: LookupPolicy,
        waker: Waker,
        first: Barrier,
        report: Reporter,
    ) -> Self {
        let mut task = StreamTask {
            input,
            chain,
            lookups,
            waker,
            report,
            actions: VecDeque::from([Action::Start]),
            reading: true,
            drain: true,
            ticking: true,
            halted_by: None,
            just_ticked: false,
            failed: false,
            exited: false,
            checkpoint_wanted: false,
            barrier_wanted: false,
            staged: None,
            replaced: None,
            starved: Duration::ZERO,
            suspended: None,
        };
        // No record passes the first barrier until every channel has delivered it. So a subtask
        // with nothing to read has ended, everywhere, before it could hold a watermark back.
        if let StreamTaskInput::Source(source) = &task.input {
            let status = source.reader.status();
            task.drain = status.is_empty || !source.halts_at_end;
            task.chain.metrics().total_bytes.set(status.unread_bytes);
            task.chain.metrics().unread_bytes.set(status.unread_bytes);
            if status.is_empty {
                task.end_input();
            }
            task.align(first);
        }
        task
    }

    pub fn reporter(&self) -> Reporter {
        self.report.clone()
    }

    fn align(&mut self, barrier: Barrier) {
        if barrier.last || barrier.savepoint {
            self.actions.push_back(Action::CloseOutput);
        }
        self.actions.extend([Action::Align(barrier), Action::Pass(barrier)]);
    }

    fn end_input(&mut self) {
        self.reading = false;
        if self.drain {
            self.ticking = false;
            self.actions.extend([Action::Signal(Signal::End), Action::EndOfData]);
        } else {
            self.actions.push_back(Action::Halt);
        }
    }

    fn fail(&mut self, error: Error) {
        (self.failed, self.reading, self.ticking) = (true, false, false);
        (self.report)(Report::Failed(error));
    }

    fn process_input(&mut self, now: Instant) -> Result<Option<(Wait, Option<Instant>)>> {
        if self.replaced.is_some() {
            return Ok(Some((Wait::Verdict, None)));
        }
        let micros = self.chain.clock().epoch_micros();
        let time = Time { now: micros / 1000, starved: self.starved.as_millis() as i64 };
        if self.lookups.gives_up(now) {
            self.chain.set_drains_lookups(false);
        }
        let outcome = self.chain.step(time, now, &self.waker)?;
        if let Some((swap, why)) = self.chain.take_fallback() {
            (self.report)(Report::FellBack(swap, why));
        }
        match outcome {
            StepOutcome::Made => return Ok(None),
            StepOutcome::Blocked => return Ok(Some((Wait::Room, self.lookups.deadline()))),
            StepOutcome::Failed(error) => {
                self.fail(error);
                return Ok(None);
            }
            StepOutcome::Drained => {}
        }
        if let Some(action) = self.actions.pop_front() {
            return self.act(action).map(|()| None);
        }
        if self.halted_by.is_none() && self.serve_lookups(time) {
            return Ok(None);
        }
        let wakeup = self.chain.wakeup().filter(|_| self.ticking && self.halted_by.is_none());
        let due = wakeup.is_some_and(|at| at <= time.now);
        if !std::mem::take(&mut self.just_ticked) && due {
            self.just_ticked = true;
            self.chain.signal(Signal::Clock);
            return Ok(None);
        }
        let is_full = self.chain.has_full_lookup()
            && self.reading
            && self.halted_by.is_none()
            && !self.lookups.reads_ahead(now);
        let emitted = match &mut self.input {
            _ if is_full => Ok(Emitted::Nothing(self.lookups.reads_ahead_from())),
            StreamTaskInput::Source(_) if !self.reading || self.halted_by.is_some() => {
                Ok(Emitted::Nothing(None))
            }
            input => input.emit_next(&mut self.chain, &self.waker, now),
        };
        match emitted {
            Ok(Emitted::Batch) => {}
            Ok(Emitted::Barrier(barrier)) => self.align(barrier),
            Ok(Emitted::Backpressured) => return Ok(Some((Wait::Room, None))),
            Ok(Emitted::End) => self.end_input(),
            Ok(Emitted::Nothing(until)) => {
                // The wall clock may be set while the task waits, so it looks again every minute.
                let left =
                    |at: i64| at.saturating_mul(1000).saturating_sub(micros).clamp(0, 60_000_000);
                let timer = wakeup.map(|at| now + Duration::from_micros(left(at) as u64));
                let wait = match self.chain.awaits_answers() {
                    _ if is_full => Wait::Room,
                    true => Wait::Answers,
                    false => Wait::Input,
                };
                return Ok(Some((wait, until.into_iter().chain(timer).min())));
            }
            Err(error) => self.fail(error),
        }
        Ok(None)
    }

    /// Returns whether there was anything to do for them.
    fn serve_lookups(&mut self, time: Time) -> bool {
        match self.chain.serve_lookups(time, &self.waker) {
            Some(StepOutcome::Failed(error)) => self.fail(error),
            Some(_) => {}
            None if self.chain.resume_end() => self.actions.push_back(Action::EndOfData),
            None => return false,
        }
        true
    }

    /// A stop does not wait for the answers that the end of input is waiting for.
    fn halt_if_ending(&mut self) {
        if self.chain.is_ending() && self.lookups.is_halting() {
            (self.report)(Report::Halted);
        }
    }

    fn act(&mut self, action: Action) -> Result {
        match action {
            Action::Start => self.chain.start()?,
            Action::FallBack(swap) => self.chain.functions().for_each(|it| it.fall_back(swap)),
            Action::Signal(Signal::End) | Action::EndOfData if self.failed => {}
            // What had come due since the last barrier is in its snapshot, and is the next task's to emit.
            Action::Signal(Signal::Flush) if self.halted_by.is_some() => self.chain.flush_sinks(),
            Action::Signal(signal) => self.chain.signal(signal),
            Action::CloseOutput => self.chain.sinks().for_each(|sink| sink.close_at_flush()),
            Action::Align(barrier) => {
                let drains = self.lookups.begin_barrier(barrier, self.chain.clock().now());
                self.chain.set_drains_lookups(drains);
                return self.act(Action::Signal(Signal::Flush));
            }
            Action::EndOfData if self.chain.is_ending() => self.halt_if_ending(),
            Action::EndOfData => {
                let finished = self.chain.sinks().try_for_each(|sink| sink.finish());
                if let Err(error) = finished {
                    self.fail(error);
                    return Ok(());
                }
                self.chain.broadcast_event(|| BufferOrEvent::EndOfData);
                self.chain.metrics().finished.set(1);
                (self.report)(Report::Finished);
            }
            Action::Halt => (self.report)(Report::Halted),
            Action::Pass(barrier) => self.pass(barrier)?,
            Action::Exit => self.exited = true,
        }
        Ok(())
    }

    fn pass(&mut self, barrier: Barrier) -> Result {
        // First, since the tasks downstream cannot vote on a swap before they have it.
        self.chain.broadcast_event(|| BufferOrEvent::Barrier(barrier));
        if let StreamTaskInput::Source(source) = &mut self.input {
            self.barrier_wanted = false;
            source.reader.notify(BarrierEvent::Sent)?;
        }
        if barrier.last {
            self.halted_by = Some(barrier.id);
            self.chain.set_halted(true);
        }
        if let Some((swap, mut operators)) = self.staged.take_if(|it| barrier.swap == Some(it.0)) {
            let vote = self.chain.prepare(&mut operators);
            if vote.is_ok() {
                self.chain.exchange(&mut operators);
                self.replaced = Some((swap, operators));
            }
            (self.report)(Report::Vote(barrier.id, vote));
        }
        let report = self.report.clone();
        let passed = move |states| report(Report::Passed(barrier.id, states));
        if !barrier.snapshot {
            passed(Ok(Vec::new()));
            return Ok(());
        }
        self.checkpoint_wanted = false;
        let start = self.chain.clock().now();
        let (source, shared) = match &self.input {
            StreamTaskInput::Source(source) => {
                (source.reader.snapshot().map(|it| (it, source.reader.staged_input())), None)
            }
            StreamTaskInput::Network(network) => (None, network.snapshot()),
        };
        self.chain.snapshot(source, shared.into_iter().collect(), barrier.last, passed)?;
        let micros = (self.chain.clock().now() - start).as_micros();
        tracing::debug!("a task paused for {micros} µs to take its snapshot");
        Ok(())
    }

    fn on_command(&mut self, command: TaskCommand) -> Result {
        let source = match &mut self.input {
            StreamTaskInput::Source(source) => Some(source),
            StreamTaskInput::Network(_) => None,
        };
        match (command, source) {
            (TaskCommand::Barrier(barrier), Some(_)) => self.align(barrier),
            (TaskCommand::BarrierPassed(passed), Some(source)) => {
                source.reader.notify(BarrierEvent::Passed(passed))?
            }
            (TaskCommand::Barrier(barrier), None) => {
                self.lookups.expect(barrier, self.chain.clock().now())
            }
            (TaskCommand::BarrierPassed(_), None) => {}
            (TaskCommand::Stop { drain }, source) => {
                if let Some(source) = source.filter(|_| self.reading) {
                    self.drain = drain;
                    source.stop(drain);
                }
                self.lookups.stop(drain);
                self.halt_if_ending();
            }
            (TaskCommand::Commit, source) => {
                if let Some(source) = source {
                    source.reader.notify(BarrierEvent::Committed)?;
                }
                self.chain.two_phase_sinks().try_for_each(TwoPhaseCommit::commit)?
            }
            (TaskCommand::ForgetSnapshots, _) => self.chain.forget_snapshots(),
            (TaskCommand::Verdict(swap, verdict), _) => {
                self.staged.take_if(|(id, _)| *id == swap);
                match (self.replaced.take_if(|(id, _)| *id == swap), verdict) {
                    (Some((_, mut old)), Verdict::Refused) => self.chain.exchange(&mut old),
                    (Some((_, old)), Verdict::OnProbation) => self.chain.begin_probation(swap, old),
                    _ => {}
                }
            }
            (TaskCommand::EndProbation(swap), _) => {
                self.chain.functions().for_each(|function| function.end_probation(swap))
            }
            (TaskCommand::FallBack(swap), _) => self.actions.push_back(Action::FallBack(swap)),
            (TaskCommand::Resume(id), _) => {
                self.halted_by.take_if(|by| *by == id);
                self.chain.set_halted(self.halted_by.is_some());
            }
            (TaskCommand::Close, _) => {
                self.actions.extend([Action::Signal(Signal::Flush), Action::Exit])
            }
            (TaskCommand::Retire, _) => {
                self.chain.hand_over();
                return Err(Error::Cancelled);
            }
            (TaskCommand::Cancel, _) => return Err(Error::Cancelled),
        }
        Ok(())
    }

    /// Asks for a barrier if the source needs one now. Otherwise returns when it will.
    fn tend_barrier(&mut self, now: Instant) -> Option<Instant> {
        let StreamTaskInput::Source(source) = &self.input else { return None };
        let due = source.reader.status().barrier_due.filter(|_| !self.barrier_wanted)?;
        if due > now {
            return Some(due);
        }
        self.barrier_wanted = true;
        (self.report)(Report::BarrierWanted);
        None
    }

    /// Looks after the outputs, which touches no state. Returns when a buffer next times out.
    fn tend_outputs(&mut self, now: Instant) -> Result<Option<Instant>> {
        let source = match &self.input {
            StreamTaskInput::Source(source) => source.reader.status(),
            StreamTaskInput::Network(_) => ReaderStatus::default(),
        };
        let mut wants_checkpoint = source.wants_checkpoint || source.staged > STAGED_LIMIT;
        for sink in self.chain.sinks() {
            // A write may have failed since, and a quiet job should hear of it too.
            let _ = sink.poll_ready(&self.waker)?;
            wants_checkpoint |= sink.wants_checkpoint();
        }
        if wants_checkpoint && !std::mem::replace(&mut self.checkpoint_wanted, true) {
            (self.report)(Report::CheckpointWanted);
        }
        let flush = |writer: &mut RecordWriter| {
            if writer.flush_at().is_some_and(|at| at <= now) {
                writer.flush();
            }
            writer.flush_at()
        };
        Ok(self.chain.writers().filter_map(flush).min())
    }
}

impl MailboxTask for StreamTask {
    type Mail = Mail;
    type Error = Error;

    fn process_mail(&mut self, mail: Mail) -> Result {
        match mail {
            Mail::Command(command) => return self.on_command(command),
            Mail::Stage(swap, operators) => self.staged = Some((swap, operators)),
            Mail::Tap(outputs, tap) => self.chain.attach(&outputs, &tap),
        }
        Ok(())
    }

    fn run_default_action(&mut self) -> Result<Next> {
        let now = self.chain.clock().now();
        match self.suspended.take() {
            Some((Wait::Input, since)) => self.starved += now - since,
            Some((Wait::Room, _)) => self.chain.metrics().set_blocked(false, now),
            _ => {}
        }
        let wait = self.process_input(now)?;
        let flush_at = self.tend_outputs(now)?;
        let barrier_at = self.tend_barrier(now);
        Ok(match wait {
            _ if self.exited => Next::Stop,
            None => Next::Continue,
            Some((wait, until)) => {
                self.suspended = Some((wait, now));
                if matches!(wait, Wait::Room) {
                    self.chain.metrics().set_blocked(true, now);
                }
                Next::Suspend(until.into_iter().chain(flush_at).chain(barrier_at).min())
            }
        })
    }
}

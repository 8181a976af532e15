//! What a task does in each turn of its mailbox loop, and the thread that it does it on.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use wasmill_sandbox::Limits;

use super::chain::Progress;
use super::input::Emitted;
use super::mailbox::{MailboxProcessor, MailboxTask, Next, TaskMailbox};
use super::{Mail, OperatorChain, Report, StreamTaskInput, Successor};
use crate::exchange::{Barrier, BufferOrEvent};
use crate::operator::Signal;
use crate::time::{Time, epoch_micros};
use crate::{Error, Result};

/// With this many bytes staged, a task asks for a checkpoint.
const STAGED_LIMIT: usize = 16 << 20;

/// Work that needs a drained chain. Mail only queues it, and so is served under backpressure.
enum Action {
    Signal(Signal),
    Pass(Barrier),
    EndOfData,
    Halt,
    Exit,
}

/// What a suspended task waits for.
#[derive(Clone, Copy)]
enum Wait {
    Input,
    Room,
    Verdict,
}

/// Where a task is in a swap.
enum Swapping {
    No,
    /// These operators wait for the barrier.
    Prepared(Vec<Successor>),
    /// These are the ones that they have replaced. Nothing runs until the verdict.
    Voted(Vec<Successor>),
}

pub struct StreamTask {
    input: StreamTaskInput,
    chain: OperatorChain,
    waker: Waker,
    report: Arc<dyn Fn(Report) + Send + Sync>,
    actions: VecDeque<Action>,
    /// Whether a source has more to read.
    reading: bool,
    /// Whether the end of a source's reading is the end of input, rather than a halt.
    drain: bool,
    /// Whether timers fire. They stop at the end of input and at the job's last barrier.
    ticking: bool,
    /// Whether the last turn was the clock's, so that the next is the input's.
    just_ticked: bool,
    failed: bool,
    exited: bool,
    checkpoint_wanted: bool,
    swapping: Swapping,
    starved: Duration,
    suspended: Option<(Wait, Instant)>,
}

impl StreamTask {
    /// A source's task begins with the barrier `first`.
    pub fn new(
        input: StreamTaskInput,
        chain: OperatorChain,
        waker: Waker,
        first: Barrier,
        report: Arc<dyn Fn(Report) + Send + Sync>,
    ) -> Self {
        let mut task = StreamTask {
            input,
            chain,
            waker,
            report,
            actions: VecDeque::new(),
            reading: true,
            drain: true,
            ticking: true,
            just_ticked: false,
            failed: false,
            exited: false,
            checkpoint_wanted: false,
            swapping: Swapping::No,
            starved: Duration::ZERO,
            suspended: None,
        };
        // No record passes the first barrier until every channel has delivered it. So a subtask
        // with nothing to read has ended, everywhere, before it could hold a watermark back.
        if let StreamTaskInput::Source(source) = &task.input {
            let (metrics, unread) = (task.chain.metrics(), source.reader.unread_bytes());
            [&metrics.total_bytes, &metrics.unread_bytes]
                .iter()
                .for_each(|bytes| bytes.set(unread));
            if source.reader.is_empty() {
                task.end_input();
            }
            task.align(first);
        }
        task
    }

    fn align(&mut self, barrier: Barrier) {
        self.actions.extend([Action::Signal(Signal::Flush), Action::Pass(barrier)]);
    }

    fn end_input(&mut self) {
        (self.reading, self.ticking) = (false, self.ticking && !self.drain);
        match self.drain {
            true => self.actions.extend([Action::Signal(Signal::End), Action::EndOfData]),
            false => self.actions.push_back(Action::Halt),
        }
    }

    fn fail(&mut self, error: Error) {
        (self.failed, self.reading, self.ticking) = (true, false, false);
        (self.report)(Report::Failed(error));
    }

    fn process_input(&mut self, now: Instant) -> Result<Option<(Wait, Option<Instant>)>> {
        if matches!(self.swapping, Swapping::Voted(_)) {
            return Ok(Some((Wait::Verdict, None)));
        }
        let micros = epoch_micros();
        let time = Time { now: micros / 1000, starved: self.starved.as_millis() as i64 };
        match self.chain.step(time, &self.waker)? {
            Progress::Made => return Ok(None),
            Progress::Blocked => return Ok(Some((Wait::Room, None))),
            Progress::Failed(error) => {
                self.fail(error);
                return Ok(None);
            }
            Progress::Drained => {}
        }
        if let Some(action) = self.actions.pop_front() {
            return self.act(action).map(|()| None);
        }
        let wakeup = self.chain.wakeup().filter(|_| self.ticking);
        let due = wakeup.is_some_and(|at| at <= time.now);
        if !std::mem::take(&mut self.just_ticked) && due {
            self.just_ticked = true;
            self.chain.signal(Signal::Clock);
            return Ok(None);
        }
        let emitted = match &mut self.input {
            StreamTaskInput::Source(_) if !self.reading => Ok(Emitted::Nothing(None)),
            input => input.emit_next(&mut self.chain, &self.waker, now),
        };
        match emitted {
            Ok(Emitted::Batch) => {}
            Ok(Emitted::Barrier(barrier)) => self.align(barrier),
            Ok(Emitted::End) => self.end_input(),
            Ok(Emitted::Nothing(until)) => {
                // The wall clock may be set while the task waits, so it looks again every minute.
                let left =
                    |at: i64| at.saturating_mul(1000).saturating_sub(micros).clamp(0, 60_000_000);
                let timer = wakeup.map(|at| now + Duration::from_micros(left(at) as u64));
                return Ok(Some((Wait::Input, until.into_iter().chain(timer).min())));
            }
            Err(error) => self.fail(error),
        }
        Ok(None)
    }

    fn act(&mut self, action: Action) -> Result {
        match action {
            Action::Signal(Signal::End) | Action::EndOfData if self.failed => {}
            Action::Signal(signal) => self.chain.signal(signal),
            Action::EndOfData => {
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
        if barrier.last {
            (self.reading, self.ticking) = (false, false);
        }
        if let Swapping::Prepared(mut successors) =
            std::mem::replace(&mut self.swapping, Swapping::No)
        {
            let vote = self.chain.prepare(&mut successors);
            if vote.is_ok() {
                self.chain.exchange(&mut successors);
                self.swapping = Swapping::Voted(successors);
            }
            (self.report)(Report::Vote(vote));
        }
        let mut states = Vec::new();
        if barrier.snapshot {
            self.checkpoint_wanted = false;
            let start = Instant::now();
            states = self.chain.snapshot(match &self.input {
                StreamTaskInput::Source(source) => source.reader.snapshot(),
                StreamTaskInput::Network(_) => None,
            })?;
            let micros = start.elapsed().as_micros();
            tracing::debug!("a task paused for {micros} µs to take its snapshot");
        }
        (self.report)(Report::Passed(states));
        Ok(())
    }

    /// Looks after the outputs, which touches no state. Returns when a buffer next times out.
    fn tend_outputs(&mut self, now: Instant) -> Result<Option<Instant>> {
        let mut staged = match &self.input {
            StreamTaskInput::Source(source) => source.reader.staged(),
            StreamTaskInput::Network(_) => 0,
        };
        for sink in self.chain.sinks() {
            // A write may have failed since, and a quiet job should hear of it too.
            let _ = sink.poll_ready(&self.waker)?;
            staged += sink.staged();
        }
        if staged > STAGED_LIMIT && !std::mem::replace(&mut self.checkpoint_wanted, true) {
            (self.report)(Report::CheckpointWanted);
        }
        let flush = |writer: &mut crate::exchange::RecordWriter| {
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
        match (mail, &mut self.input) {
            (Mail::Barrier(barrier), _) => self.align(barrier),
            (Mail::Commit, input) => {
                if let StreamTaskInput::Source(source) = input {
                    source.reader.commit();
                }
                self.chain.sinks().try_for_each(|sink| sink.commit())?
            }
            (Mail::Stop { drain }, StreamTaskInput::Source(source)) if self.reading => {
                self.drain = drain;
                source.stop();
            }
            (Mail::Stop { .. }, _) => {}
            (Mail::Prepare(successors), _) => self.swapping = Swapping::Prepared(successors),
            (Mail::Verdict(stands), _) => match std::mem::replace(&mut self.swapping, Swapping::No)
            {
                Swapping::Voted(mut replaced) if !stands => self.chain.exchange(&mut replaced),
                _ => {}
            },
            (Mail::Tap(ports, tap), _) => self.chain.attach(&ports, &tap),
            (Mail::Close, _) => self.actions.extend([Action::Signal(Signal::Flush), Action::Exit]),
            (Mail::Cancel, _) => return Err(Error::Cancelled),
        }
        Ok(())
    }

    fn run_default_action(&mut self) -> Result<Next> {
        let now = Instant::now();
        match self.suspended.take() {
            Some((Wait::Input, since)) => self.starved += now - since,
            Some((Wait::Room, _)) => self.chain.metrics().set_blocked(false, now),
            _ => {}
        }
        let wait = self.process_input(now)?;
        let flush_at = self.tend_outputs(now)?;
        Ok(match wait {
            _ if self.exited => Next::Stop,
            None => Next::Continue,
            Some((wait, until)) => {
                self.suspended = Some((wait, now));
                if matches!(wait, Wait::Room) {
                    self.chain.metrics().set_blocked(true, now);
                }
                Next::Suspend(until.into_iter().chain(flush_at).min())
            }
        })
    }
}

/// A [`StreamTask`] with its thread.
pub struct Task;

impl Task {
    /// Runs `task` on a new thread, whose last report is [`Report::Exited`].
    pub fn spawn(name: String, mailbox: Arc<TaskMailbox<Mail>>, mut task: StreamTask) -> Result {
        let run = move || {
            let report = task.report.clone();
            let invoke = move || {
                task.chain.sinks().try_for_each(|sink| sink.start())?;
                MailboxProcessor(mailbox).run_mailbox_loop(&mut task)
            };
            let result = catch_unwind(AssertUnwindSafe(invoke));
            report(Report::Exited(
                result.unwrap_or_else(|_| Err(Error::Internal("a task panicked".into()))),
            ));
        };
        let thread = thread::Builder::new().name(name).stack_size(Limits::THREAD_STACK);
        thread.spawn(run).map(drop).map_err(Error::io("cannot start a task's thread"))
    }
}

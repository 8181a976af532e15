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
use super::{Mail, OperatorChain, Report, StreamTaskInput};
use crate::exchange::{Barrier, BufferOrEvent};
use crate::operator::Signal;
use crate::time::{Time, epoch_micros};
use crate::{Error, Result};

/// With this many bytes staged, a sink's task asks for a checkpoint.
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
            starved: Duration::ZERO,
            suspended: None,
        };
        // No record passes the first barrier until every channel has delivered it. So a subtask
        // with nothing to read has ended, everywhere, before it could hold a watermark back.
        if let StreamTaskInput::Source(source) = &task.input {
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
                (self.report)(Report::Finished);
            }
            Action::Halt => (self.report)(Report::Halted),
            Action::Pass(barrier) => {
                self.chain.broadcast_event(|| BufferOrEvent::Barrier(barrier));
                if barrier.last {
                    (self.reading, self.ticking) = (false, false);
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
            }
            Action::Exit => self.exited = true,
        }
        Ok(())
    }

    /// Looks after the outputs, which touches no state. Returns when a buffer next times out.
    fn tend_outputs(&mut self, now: Instant) -> Result<Option<Instant>> {
        let mut staged = 0;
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
            (Mail::Commit, _) => self.chain.sinks().try_for_each(|sink| sink.commit())?,
            (Mail::Stop { drain }, StreamTaskInput::Source(source)) if self.reading => {
                self.drain = drain;
                source.stop();
            }
            (Mail::Stop { .. }, _) => {}
            (Mail::Close, _) => self.actions.extend([Action::Signal(Signal::Flush), Action::Exit]),
            (Mail::Cancel, _) => return Err(Error::Cancelled),
        }
        Ok(())
    }

    fn run_default_action(&mut self) -> Result<Next> {
        let now = Instant::now();
        if let Some((Wait::Input, since)) = self.suspended.take() {
            self.starved += now - since;
        }
        let wait = self.process_input(now)?;
        let flush_at = self.tend_outputs(now)?;
        Ok(match wait {
            _ if self.exited => Next::Stop,
            None => Next::Continue,
            Some((wait, until)) => {
                self.suspended = Some((wait, now));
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

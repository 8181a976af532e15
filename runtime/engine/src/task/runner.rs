//! Runs a task: on a thread of its own, or a turn at a time for a simulation.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use wasmill_sandbox::Limits;

use super::mailbox::{MailboxProcessor, Next, TaskMailbox};
use super::{Mail, Report, StreamTask};
use crate::{Error, Result};

/// One subtask of one chain, with its mailbox.
pub struct Task {
    name: String,
    processor: MailboxProcessor<Mail>,
    task: StreamTask,
    next: Next,
}

impl Task {
    pub(crate) fn new(name: String, mailbox: Arc<TaskMailbox<Mail>>, task: StreamTask) -> Self {
        Task { name, processor: MailboxProcessor(mailbox), task, next: Next::Continue }
    }

    /// Runs it to its end on a new thread.
    pub fn spawn(self) -> Result {
        let Task { name, processor, mut task, .. } = self;
        let run = move || {
            let report = task.reporter();
            let result =
                catch_unwind(AssertUnwindSafe(move || processor.run_mailbox_loop(&mut task)));
            let panicked = |_| Err(Error::Internal("a task panicked".into()));
            report(Report::Exited(result.unwrap_or_else(panicked)));
        };
        let thread = thread::Builder::new().name(name).stack_size(Limits::THREAD_STACK);
        thread.spawn(run).map(drop).map_err(Error::io("cannot start a task's thread"))
    }

    /// Whether its thread would be running at `now`, and not waiting on the mailbox.
    pub fn is_runnable(&mut self, now: Instant) -> bool {
        if self.deadline().is_some_and(|at| at <= now) || self.processor.0.take_wakeup() {
            self.next = Next::Continue;
        }
        !matches!(self.next, Next::Suspend(_))
    }

    /// When it becomes runnable if nothing wakes it.
    pub fn deadline(&self) -> Option<Instant> {
        if let Next::Suspend(deadline) = self.next { deadline } else { None }
    }

    /// Runs one turn of its mailbox loop on this thread. Returns it, unless it has exited.
    pub fn run_turn(mut self) -> Option<Self> {
        let result = match self.processor.run_turn(&mut self.task) {
            Ok(Next::Stop) => Ok(()),
            Ok(next) => return Some(Task { next, ..self }),
            Err(error) => Err(error),
        };
        let report = self.task.reporter();
        drop(self);
        report(Report::Exited(result));
        None
    }
}

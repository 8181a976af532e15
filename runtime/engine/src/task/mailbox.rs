//! The mailbox, and the loop that a task's thread runs on it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, PoisonError};
use std::task::Wake;
use std::time::Instant;

use crate::sync::{AtomicBool, Condvar, Mutex, MutexGuard};

/// Any thread may put mail or wake the task. Only the task's own thread takes mail and waits.
pub struct TaskMailbox<M> {
    inner: Mutex<Inner<M>>,
    changed: Condvar,
    /// The one thing that the hot path looks at.
    has_mail: AtomicBool,
}

struct Inner<M> {
    queue: VecDeque<M>,
    state: State,
    /// Whether input or room for output may have appeared since the task last waited.
    woken: bool,
    waiting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// It takes no new mail, and hands out the old.
    Quiesced,
    Closed,
}

impl<M> TaskMailbox<M> {
    pub fn new() -> Arc<Self> {
        let inner =
            Inner { queue: VecDeque::new(), state: State::Open, woken: false, waiting: false };
        Arc::new(TaskMailbox {
            inner: Mutex::new(inner),
            changed: Condvar::new(),
            has_mail: AtomicBool::new(false),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Inner<M>> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues mail. Returns false if the task takes no more.
    pub fn put(&self, mail: M) -> bool {
        self.deliver(mail, VecDeque::push_back)
    }

    /// The same, ahead of all other mail.
    pub fn put_first(&self, mail: M) -> bool {
        self.deliver(mail, VecDeque::push_front)
    }

    fn deliver(&self, mail: M, push: fn(&mut VecDeque<M>, M)) -> bool {
        let mut inner = self.lock();
        if inner.state != State::Open {
            return false;
        }
        push(&mut inner.queue, mail);
        self.has_mail.store(true, Release);
        self.notify(inner);
        true
    }

    fn notify(&self, mut inner: MutexGuard<'_, Inner<M>>) {
        let waiting = std::mem::take(&mut inner.waiting);
        drop(inner);
        if waiting {
            self.changed.notify_one();
        }
    }

    /// The mail queued so far.
    fn take_batch(&self) -> VecDeque<M> {
        if !self.has_mail.load(Acquire) {
            return VecDeque::new();
        }
        let mut inner = self.lock();
        self.has_mail.store(false, Release);
        std::mem::take(&mut inner.queue)
    }

    /// Blocks until there is mail, the task is woken, or the deadline passes.
    fn wait(&self, deadline: Option<Instant>) {
        let mut inner = self.lock();
        while !inner.woken && inner.queue.is_empty() {
            inner.waiting = true;
            inner = match deadline
                .map(|deadline| deadline.saturating_duration_since(Instant::now()))
            {
                None => self.changed.wait(inner).unwrap_or_else(PoisonError::into_inner),
                Some(left) if left.is_zero() => break,
                Some(left) => {
                    self.changed.wait_timeout(inner, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        (inner.woken, inner.waiting) = (false, false);
    }

    /// Whether [`Self::wait`] would return at once. It takes the place of that wait.
    pub fn take_wakeup(&self) -> bool {
        let mut inner = self.lock();
        std::mem::take(&mut inner.woken) || !inner.queue.is_empty()
    }

    fn quiesce(&self) {
        self.lock().state = State::Quiesced;
    }

    fn close(&self) {
        let mut inner = self.lock();
        inner.state = State::Closed;
        inner.queue.clear();
    }
}

/// Channels, pools, sources and sinks resume a suspended default action through this.
impl<M> Wake for TaskMailbox<M> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut inner = self.lock();
        inner.woken = true;
        self.notify(inner);
    }
}

/// What the default action wants next.
pub enum Next {
    Continue,
    /// Nothing can be done until the task is woken, gets mail, or reaches this time. A timer is
    /// thus the deadline of the wait, and needs no thread of its own.
    Suspend(Option<Instant>),
    /// The task is done.
    Stop,
}

/// What a mailbox loop runs. Both methods run on the task's thread, so they share state freely.
pub trait MailboxTask {
    type Mail;
    type Error;

    fn process_mail(&mut self, mail: Self::Mail) -> Result<(), Self::Error>;

    /// Does a short piece of the task's work.
    fn run_default_action(&mut self) -> Result<Next, Self::Error>;
}

pub struct MailboxProcessor<M>(pub Arc<TaskMailbox<M>>);

impl<M> MailboxProcessor<M> {
    /// Unless the task fails, all mail that the mailbox accepted is run.
    pub fn run_mailbox_loop<T: MailboxTask<Mail = M>>(self, task: &mut T) -> Result<(), T::Error> {
        loop {
            match self.run_turn(task)? {
                Next::Continue => {}
                Next::Suspend(deadline) => self.0.wait(deadline),
                Next::Stop => return Ok(()),
            }
        }
    }

    /// Runs the mail queued so far and then the default action once, so that neither starves.
    pub fn run_turn<T: MailboxTask<Mail = M>>(&self, task: &mut T) -> Result<Next, T::Error> {
        self.process_mail(task)?;
        let next = task.run_default_action()?;
        if let Next::Stop = next {
            self.0.quiesce();
            self.process_mail(task)?;
        }
        Ok(next)
    }

    fn process_mail<T: MailboxTask<Mail = M>>(&self, task: &mut T) -> Result<(), T::Error> {
        self.0.take_batch().into_iter().try_for_each(|mail| task.process_mail(mail))
    }
}

impl<M> Drop for MailboxProcessor<M> {
    fn drop(&mut self) {
        self.0.close();
    }
}

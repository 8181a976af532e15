//! What the task and the committer share.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{Rejected, SinkSnapshot};
use wasmill_engine::{Error, Result};

use super::record;

/// A batch is full at this size. Each is a file of the checkpoint.
pub const BATCH_BYTES: usize = 4 << 20;
/// With this many full batches waiting, the task is held back.
const MAX_BATCHES: usize = 2;
/// Without checkpoints, how long a record waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(50);

pub enum Command {
    /// A batch of records.
    Write(Vec<u8>),
    /// Find out which records the table refuses, and prepare a snapshot.
    Flush,
    /// That snapshot has been taken.
    Seal,
    /// It is durable.
    Commit,
    /// No more records come.
    Finish,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    /// Wakes the committer.
    changed: Notify,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    /// Records that came after the last command.
    open: Vec<u8>,
    is_busy: bool,
    rejected: Vec<Rejected>,
    snapshot: Option<SinkSnapshot>,
    error: Option<Error>,
    task: Option<Waker>,
}

impl State {
    fn close_batch(&mut self) {
        if !self.open.is_empty() {
            self.commands.push_back(Command::Write(std::mem::take(&mut self.open)));
        }
    }

    fn wake_task(&self) {
        if let Some(task) = &self.task {
            task.wake_by_ref();
        }
    }
}

/// The task's methods.
impl Queue {
    pub fn append(&self, frames: &[u8], value_type: ValueType) {
        let mut state = self.state.lock();
        let was_empty = state.open.is_empty();
        record::append(frames, value_type, &mut state.open);
        let is_full = state.open.len() >= BATCH_BYTES;
        if is_full {
            state.close_batch();
        }
        if was_empty || is_full {
            self.changed.notify_one();
        }
    }

    pub fn send(&self, command: Command) {
        let mut state = self.state.lock();
        // Records that came since the barrier have no part in its commit.
        if !matches!(command, Command::Commit) {
            state.close_batch();
        }
        state.commands.push_back(command);
        self.changed.notify_one();
    }

    pub fn poll_room(&self, waker: &Waker) -> Poll<Result> {
        let is_batch = |command: &&Command| matches!(command, Command::Write(_));
        self.poll(waker, |state| state.commands.iter().filter(is_batch).count() < MAX_BATCHES)
    }

    pub fn poll_done(&self, waker: &Waker) -> Poll<Result> {
        self.poll(waker, |state| state.commands.is_empty() && !state.is_busy)
    }

    fn poll(&self, waker: &Waker, is_ready: impl FnOnce(&State) -> bool) -> Poll<Result> {
        let mut state = self.state.lock();
        waker.clone_into(state.task.get_or_insert_with(|| waker.clone()));
        match state.error.take() {
            Some(error) => Poll::Ready(Err(error)),
            None if is_ready(&state) => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }

    pub fn take_rejected(&self) -> Vec<Rejected> {
        let rejected = std::mem::take(&mut self.state.lock().rejected);
        if !rejected.is_empty() {
            self.changed.notify_one();
        }
        rejected
    }

    pub fn take_snapshot(&self) -> Option<SinkSnapshot> {
        self.state.lock().snapshot.take()
    }
}

/// The committer's methods.
impl Queue {
    /// Says that the last command is done, and waits for the next. If `is_prompt`, a batch need not
    /// be full. Cancelling it loses nothing.
    pub async fn next(&self, is_prompt: bool) -> Command {
        loop {
            let has_records = {
                let mut state = self.state.lock();
                let command = state.commands.pop_front();
                if std::mem::replace(&mut state.is_busy, command.is_some()) || state.is_busy {
                    state.wake_task();
                }
                match command {
                    Some(command) => return command,
                    None => !state.open.is_empty(),
                }
            };
            if !(is_prompt && has_records) {
                self.changed.notified().await;
            } else if tokio::time::timeout(LINGER, self.changed.notified()).await.is_err() {
                self.state.lock().close_batch();
            }
        }
    }

    /// Waits until there is a command other than a batch.
    pub async fn await_barrier(&self) {
        while self.state.lock().commands.iter().all(|it| matches!(it, Command::Write(_))) {
            self.changed.notified().await;
        }
    }

    /// Waits until the task has taken the earlier ones, so that they cannot pile up.
    pub async fn reject(&self, rejected: Vec<Rejected>) {
        while !self.state.lock().rejected.is_empty() {
            self.changed.notified().await;
        }
        let mut state = self.state.lock();
        state.rejected = rejected;
        state.wake_task();
    }

    pub fn put_snapshot(&self, snapshot: SinkSnapshot) {
        self.state.lock().snapshot = Some(snapshot);
    }

    pub fn fail(&self, error: Error) {
        let mut state = self.state.lock();
        state.error = Some(error);
        state.wake_task();
    }
}

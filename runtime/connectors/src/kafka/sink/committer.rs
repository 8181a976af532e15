//! The thread that gathers what a step's subtasks staged for a checkpoint, and commits it as one.
//!
//! One transaction for all of them makes a checkpoint's output appear at once, and leaves nothing
//! that depends on the parallelism. Only output that would outlast its timeout takes several.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use wasmill_engine::{Error, Result};

use super::commit_log::{Batch, CommitLog, Head, unique_token};
use super::limits::Limits;
use super::records::Records;
use super::transaction::Transactions;
use crate::kafka::client::{now_millis, spawn};
use crate::sink::staging::StagedOutput;

/// One subtask's frames for the snapshot with this number. Number 0 is the start, and has none.
struct Part {
    subtask: usize,
    number: u64,
    frames: StagedOutput,
}

/// It lives as long as a subtask does.
struct Shared {
    topic: String,
    transactional_id: String,
    run: String,
    progress: Mutex<CommitState>,
}

#[derive(Default)]
struct CommitState {
    /// The number of the last snapshot that the topic has, and the brokers' mark.
    done: Option<u64>,
    mark: Option<String>,
    error: Option<Error>,
    /// By subtask. An apply gives a subtask's link to another task.
    wakers: Vec<Waker>,
}

impl Shared {
    fn head(&self, number: u64) -> Head {
        Head {
            topic: self.topic.clone(),
            transactional_id: self.transactional_id.clone(),
            before: self.progress.lock().mark.clone(),
            after: format!("{}-{number}", self.run),
            time: now_millis(),
        }
    }
}

/// A subtask's side of the committer.
pub struct Link {
    subtask: usize,
    parts: Sender<Part>,
    shared: Arc<Shared>,
    handed_over: Option<u64>,
}

impl Link {
    /// It is right once the link is done, since the mark then stands until this snapshot is durable.
    pub fn head(&self, number: u64) -> Head {
        self.shared.head(number)
    }

    pub fn hand_over(&mut self, number: u64, frames: StagedOutput) {
        self.handed_over = Some(number);
        // If the thread has ended, the next poll gives its error.
        let _ = self.parts.send(Part { subtask: self.subtask, number, frames });
    }

    /// Whether the topic has all that was handed over.
    pub fn poll_done(&mut self, waker: &Waker) -> Poll<Result> {
        let mut progress = self.shared.progress.lock();
        progress.wakers[self.subtask].clone_from(waker);
        match progress.error.take() {
            Some(error) => Poll::Ready(Err(error)),
            None if progress.done >= self.handed_over => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }
}

/// Starts a committer, which does nothing until each of the links has handed over number 0.
pub fn spawn_for(
    commit_log: CommitLog,
    limits: Limits,
    restored: Option<Batch>,
    subtasks: usize,
) -> Result<Vec<Link>> {
    let wakers = vec![Waker::noop().clone(); subtasks];
    let shared = Arc::new(Shared {
        topic: commit_log.topic.name().to_owned(),
        transactional_id: commit_log.id.clone(),
        run: unique_token(),
        progress: Mutex::new(CommitState { wakers, ..CommitState::default() }),
    });
    let ((parts, inbox), weak) = (mpsc::channel(), Arc::downgrade(&shared));
    spawn(format!("commit {}", commit_log.topic.step), move || {
        _ = run(commit_log, limits, restored, subtasks, &inbox, &weak)
    })?;
    let link =
        |subtask| Link { subtask, parts: parts.clone(), shared: shared.clone(), handed_over: None };
    Ok((0..subtasks).map(link).collect())
}

/// It ends at a failure, or when the subtasks have gone.
fn run(
    commit_log: CommitLog,
    limits: Limits,
    mut restored: Option<Batch>,
    subtasks: usize,
    inbox: &Receiver<Part>,
    shared: &Weak<Shared>,
) -> Option<()> {
    let mut transactions = Transactions::new(commit_log, limits, || shared.strong_count() == 0);
    loop {
        // Rounds cannot mix: no subtask takes a snapshot before the last round is done.
        let mut parts = Vec::new();
        while parts.len() < subtasks {
            match inbox.recv_timeout(Duration::from_secs(5)) {
                Ok(part) => parts.push(part),
                Err(RecvTimeoutError::Timeout) => transactions.idle(),
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        // A mark may count bytes, so the order must be that of the checkpoint.
        parts.sort_by_key(|part| part.subtask);
        let number = parts.first()?.number;
        let frames = parts.into_iter().map(|part| part.frames).reduce(StagedOutput::chain)?;
        let batch = Batch { head: shared.upgrade()?.head(number), records: Records::new(frames) };
        let outcome = match number {
            0 => transactions.recover(restored.take().as_ref(), &batch.head.after),
            _ => transactions.deliver(&batch),
        };
        let shared = shared.upgrade()?;
        let mut progress = shared.progress.lock();
        progress.wakers.iter().for_each(Waker::wake_by_ref);
        if let Err(error) = outcome {
            progress.error = Some(error);
            return None;
        }
        (progress.done, progress.mark) = (Some(number), transactions.mark.clone());
    }
}

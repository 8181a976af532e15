//! The task's side of the sink. It only passes records and commands to the committer's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Poll, Waker};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{Rejected, SinkSnapshot, SinkWriter, TwoPhaseCommit};
use wasmill_engine::{Error, Result};

use super::committer::Committer;
use super::queue::{Command, Queue};

pub struct Writer {
    queue: Arc<Queue>,
    /// Until the start.
    committer: Option<Committer>,
    runtime: &'static Handle,
    /// Dropping it ends the thread, whatever that waits for.
    cancel: Option<oneshot::Sender<()>>,
    has_checkpoints: bool,
    /// Whether the last thing that it passed on was a flush.
    is_flushing: bool,
}

impl Writer {
    pub fn new(committer: Committer, runtime: &'static Handle, has_checkpoints: bool) -> Self {
        let (queue, committer) = (committer.queue.clone(), Some(committer));
        Writer { queue, committer, runtime, cancel: None, has_checkpoints, is_flushing: false }
    }

    fn send(&mut self, command: Command) {
        self.is_flushing = matches!(command, Command::Flush);
        self.queue.send(command);
    }
}

impl SinkWriter for Writer {
    fn start(&mut self) -> Result {
        let Some(committer) = self.committer.take() else { return Ok(()) };
        let (queue, runtime) = (self.queue.clone(), self.runtime);
        let (cancel, cancelled) = oneshot::channel();
        self.cancel = Some(cancel);
        let work = async move {
            tokio::select! {
                biased;
                _ = cancelled => Error::Cancelled,
                Err(error) = committer.run() => error,
            }
        };
        let run = move || {
            let panicked = |_| Error::Internal("the thread of a PostgreSQL sink panicked".into());
            queue.fail(
                catch_unwind(AssertUnwindSafe(|| runtime.block_on(work))).unwrap_or_else(panicked),
            );
        };
        let thread = std::thread::Builder::new().name("postgres sink".into()).spawn(run);
        thread.map(drop).map_err(Error::io("cannot start a thread"))
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.queue.poll_room(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        self.is_flushing = false;
        self.queue.append(frames, value_type);
        Ok(())
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        if !self.is_flushing {
            self.send(Command::Flush);
        }
        self.queue.poll_done(waker)
    }

    fn take_rejected(&mut self) -> Vec<Rejected> {
        self.queue.take_rejected()
    }

    fn finish(&mut self) -> Result {
        self.send(Command::Finish);
        Ok(())
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        if self.has_checkpoints { Some(self) } else { None }
    }
}

impl TwoPhaseCommit for Writer {
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        let snapshot = self.queue.take_snapshot();
        self.send(Command::Seal);
        snapshot.ok_or_else(|| Error::Internal("a sink was not flushed before a snapshot".into()))
    }

    fn commit(&mut self) -> Result {
        self.send(Command::Commit);
        Ok(())
    }
}

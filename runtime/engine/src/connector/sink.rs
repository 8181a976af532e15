//! Sinks.

use std::task::{Poll, Waker};

use wasmill_abi::{Parts, ValueType};

use super::{Check, OpenContext, SinkSpec};
use crate::Result;
use crate::storage::Handle;

/// Where records go. It opens a [`SinkWriter`] for each subtask.
pub trait Sink: Send + Sync {
    /// What the plan says of it.
    fn spec(&self) -> SinkSpec;

    /// Finds mistakes in its settings.
    fn check(&self) -> Check {
        Ok(())
    }

    /// For a sink that [rewinds](SinkSpec::rewinds): takes back all output that came after the
    /// restored checkpoint. A trial only finds out whether it can, and may find a writer open.
    fn rewind(&self, _cx: &OpenContext<'_>, _is_trial: bool) -> Result {
        Ok(())
    }

    /// One writer for each subtask. It checks its target, and changes nothing before
    /// [`SinkWriter::start`], since another step may yet refuse to start.
    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>>;
}

/// One subtask's share of a sink. It may outlast its task, so it wakes the waker of the latest poll.
///
/// ```
/// # use std::task::{Poll, Waker};
/// # use wasmill_abi::{Frame, Frames, ValueType};
/// # use wasmill_engine::{Result, connector::SinkWriter};
/// /// Counts records, which never makes it wait.
/// struct Counter(usize);
///
/// impl SinkWriter for Counter {
///     fn poll_ready(&mut self, _: &Waker) -> Poll<Result> {
///         Poll::Ready(Ok(()))
///     }
///
///     fn write(&mut self, frames: &[u8], _: ValueType) -> Result {
///         self.0 += Frames::new(frames).filter(Frame::is_record).count();
///         Ok(())
///     }
///
///     fn poll_flushed(&mut self, _: &Waker) -> Poll<Result> {
///         Poll::Ready(Ok(()))
///     }
/// }
/// ```
pub trait SinkWriter: Send {
    /// Prepares the target, and finishes what a restored checkpoint had staged.
    fn start(&mut self) -> Result {
        Ok(())
    }

    /// Whether it takes more records. It also reports a failure of earlier writes.
    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result>;

    /// Takes the records in `frames` and skips the other elements.
    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result;

    /// Whether everything that is due at the target has reached it.
    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result>;

    /// The next flush is for a savepoint or a halt, which nothing may follow for long. So what it
    /// keeps open for more records is due then.
    fn close_at_flush(&mut self) {}

    /// Whether it holds so much that only a checkpoint can release, that one should come early.
    fn wants_checkpoint(&self) -> bool {
        false
    }

    /// The records that it has refused since it was last asked, which go to the step's `errors`.
    /// Once it is flushed, it must know of all such records among those written. It may find
    /// them at any time before that, and then wakes the task.
    fn take_rejected(&mut self) -> Vec<Rejected> {
        Vec::new()
    }

    /// Its input has ended. It fails if the output as a whole is wrong.
    fn finish(&mut self) -> Result {
        Ok(())
    }

    /// Its part in checkpoints, if it has one.
    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        None
    }
}

/// A record that a sink's target cannot take.
pub struct Rejected {
    pub(crate) frame: Vec<u8>,
    pub(crate) why: String,
}

impl Rejected {
    /// Keeps a copy of the record, with the cause.
    pub fn new(record: Parts<'_>, why: String) -> Self {
        let mut frame = Vec::new();
        record.write(&mut frame);
        Rejected { frame, why }
    }
}

/// What a checkpoint holds for one subtask of a sink.
#[derive(Default)]
pub struct SinkSnapshot {
    /// Bytes of its own, which every checkpoint copies.
    pub state: Vec<u8>,
    /// All that it has staged and not yet been told to commit, written with
    /// [`OpenContext::files`]. A file that is not in here may be removed.
    pub output: Vec<Handle>,
}

/// A writer that holds output back until a checkpoint has it, and so writes it exactly once.
pub trait TwoPhaseCommit {
    /// What a checkpoint must hold for it. It is asked when the writer is flushed.
    fn snapshot(&mut self) -> Result<SinkSnapshot>;

    /// The last snapshot is durable: what it staged is now due.
    fn commit(&mut self) -> Result;
}

/// The writer of a sink that [discards](SinkSpec::discards).
pub struct Discard;

impl SinkWriter for Discard {
    fn poll_ready(&mut self, _: &Waker) -> Poll<Result> {
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, _: &[u8], _: ValueType) -> Result {
        Ok(())
    }

    fn poll_flushed(&mut self, _: &Waker) -> Poll<Result> {
        Poll::Ready(Ok(()))
    }
}

//! What the engine asks of sources and sinks.
//!
//! Their methods run on a task's thread and must not block. One that cannot go on says so, and
//! wakes the task when it can.

use std::path::PathBuf;
use std::task::{Poll, Waker};
use std::time::Duration;

use wasmill_abi::{Parts, ValueType};
use wasmill_sandbox::Fault;

use crate::Result;
use crate::element::{StreamElement, StreamStatus};
use crate::fault::Origins;
use crate::operator::Context;

/// What the graph needs to know of a source or a sink.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// Its kind, as a job file names it.
    pub kind: &'static str,
    /// What it reads or writes, for the plan.
    pub target: String,
    /// Whether it runs as one subtask, whatever the job's parallelism.
    pub single: bool,
    /// Whether a restore takes it back to exactly where the checkpoint was.
    pub exactly_once: bool,
    /// Whether a sink's settings make no sense without checkpoints.
    pub needs_checkpoints: bool,
    /// Whether a source's subtask merges partitions, and tells of each with
    /// [`SourceOutput::status`], so that each can have its own watermark.
    pub partitioned: bool,
    /// Whether a source reads files that end, in which time may be in any order.
    pub bounded_files: bool,
    /// The most records a second that a source may give, over all its subtasks.
    pub rate: Option<f64>,
    /// Whether a sink drops all that it is given, which any process can do.
    pub discards: bool,
    /// The file that a sink writes.
    pub writes: Option<PathBuf>,
}

/// What a source or a sink is opened with.
pub struct OpenContext<'a> {
    /// The step's id.
    pub step: &'a str,
    /// How many subtasks to open.
    pub parallelism: usize,
    /// The largest record, in bytes.
    pub max_record: usize,
    /// Whether the job takes periodic checkpoints.
    pub checkpointing: bool,
    /// What each subtask of the restored job had saved. Empty on a fresh start.
    pub restored: Vec<&'a [u8]>,
    /// Whether the restored job's input had ended, so that a source must read nothing.
    pub ended: bool,
    /// Whether results depend on the order of a source's records, so that no file may be cut up.
    pub ordered: bool,
    /// The shortest time after which a quiet partition counts as idle, if any does.
    pub idle: Option<Duration>,
    /// The time zone of the windows whose results reach a sink, if they have one and the same.
    pub zone: Option<&'a str>,
    /// The files that the job writes.
    pub outputs: &'a [PathBuf],
    /// Where a source registers its files and connections.
    pub origins: &'a Origins,
}

/// A description of where records come from.
pub trait Source: Send + Sync {
    /// What the graph needs to know.
    fn traits(&self) -> Traits;

    /// The type of its values.
    fn value_type(&self) -> ValueType;

    /// Finds what it can without reading or connecting, such as a missing file. `outputs` are the
    /// files that the job writes. An error is a job file's key and what is wrong with it.
    fn check(&self, _outputs: &[PathBuf]) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// One reader for each subtask.
    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>>;
}

/// Whether an input has more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputStatus {
    /// Ask again.
    MoreAvailable,
    /// Wait to be woken.
    NothingAvailable,
    /// It has ended.
    EndOfInput,
}

/// One subtask's share of a source.
pub trait SourceReader: Send {
    /// Emits what is at hand, while `out` has room.
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus>;

    /// Reads no further. Records that could not be read again are still emitted.
    fn stop(&mut self);

    /// Whether it is known from the start to have nothing, and so must hold no watermark back.
    fn is_empty(&self) -> bool {
        false
    }

    /// How many bytes it has left to read, if it knows.
    fn unread_bytes(&self) -> u64 {
        0
    }

    /// How many bytes it has put by since the last snapshot, which a checkpoint would free.
    fn staged(&self) -> usize {
        0
    }

    /// Its position after the last record that it emitted, if it can go back there.
    fn snapshot(&self) -> Option<Vec<u8>> {
        None
    }

    /// The last snapshot is durable.
    fn commit(&mut self) {}
}

/// Takes a reader's records.
pub struct SourceOutput<'a> {
    pub(crate) cx: &'a mut Context,
    /// How many more records the step's `rate` allows.
    pub(crate) allowance: usize,
    /// Whether it has taken a status, which the chain must pass on before the task may wait.
    pub(crate) has_status: bool,
}

impl SourceOutput<'_> {
    /// Whether it takes another record.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.allowance > 0 && !self.cx.is_full()
    }

    /// Emits a record, whose value must be of the source's type and within `max_record`.
    #[inline]
    pub fn emit(&mut self, record: Parts<'_>) {
        self.allowance = self.allowance.saturating_sub(1);
        record.write(self.cx.main());
    }

    /// Says whether the reader, or one of its partitions, should be waited for.
    pub fn status(&mut self, status: StreamStatus) {
        self.has_status = true;
        self.cx.forward(StreamElement::Status(status));
    }

    /// The error for an origin that cannot be read at all.
    pub fn unreadable(&self, origin: u32, cause: std::io::Error) -> crate::Error {
        self.cx.unreadable(origin, cause)
    }

    /// Reports input that is no record.
    pub fn fail(&mut self, input: Parts<'_>, why: String) -> Result {
        self.allowance = self.allowance.saturating_sub(1);
        self.cx.fail(input, Fault::new(why))
    }
}

/// A description of where records go.
pub trait Sink: Send + Sync {
    /// What the graph needs to know.
    fn traits(&self) -> Traits;

    /// Finds mistakes in its settings. An error is a job file's key and what is wrong with it.
    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// One writer for each subtask. It checks its target, and changes nothing before
    /// [`SinkWriter::start`], since another step may yet refuse to start.
    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>>;
}

/// One subtask's share of a sink.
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

    /// How many bytes it has staged since the last snapshot.
    fn staged(&self) -> usize {
        0
    }

    /// What a checkpoint must hold for it. It is asked when the writer is flushed.
    fn snapshot(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The last snapshot is durable: what it staged is now due.
    fn commit(&mut self) -> Result {
        Ok(())
    }
}

/// The writer of a sink that [discards](Traits::discards).
pub struct Discard;

impl Discard {
    /// One for each subtask.
    pub fn writers(cx: &OpenContext<'_>) -> Vec<Box<dyn SinkWriter>> {
        (0..cx.parallelism).map(|_| Box::new(Discard) as _).collect()
    }
}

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

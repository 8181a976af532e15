//! Sources.

use std::path::PathBuf;
use std::task::Waker;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use wasmill_abi::Parts;
use wasmill_abi::attr::{self, Position};
use wasmill_sandbox::Fault;

use super::{Check, OpenContext, SourceSpec};
use crate::Result;
use crate::element::{StreamElement, StreamStatus, WEIGHT};
use crate::fields::ColumnCheck;
use crate::operator::Context;
use crate::storage::Handle;

/// Where records come from. It opens a [`SourceReader`] for each subtask.
pub trait Source: Send + Sync {
    /// What the plan says of it.
    fn spec(&self) -> SourceSpec;

    /// Finds what it can without reading or connecting, such as a missing file. `outputs` are the
    /// files that the job writes.
    fn check(&self, _outputs: &[PathBuf]) -> Check {
        Ok(())
    }

    /// Before a rewind: refuses if records between two of its snapshots are gone, and
    /// [`Source::open`] at the earlier one could not tell.
    fn check_replay(&self, _step: &str, _from: &[&[u8]], _to: &[&[u8]]) -> Result {
        Ok(())
    }

    /// The members that its records are known to have, each with its type in SQL. It may read
    /// input to find out.
    fn column_types(&self) -> Vec<(String, String)> {
        Vec::new()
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
    /// The same, though it has input. The wait does not make it idle.
    Backpressured,
    /// It has ended.
    EndOfInput,
}

/// What is known of the records before a barrier, once that has passed every task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passed {
    /// Their output may still wait in a step's state, which no checkpoint keeps.
    Held,
    /// Their output is in the sinks or, in a job with checkpoints, in state that the next one keeps.
    Flushed,
    /// The job is over and the sinks have committed, so the source may block.
    Last,
}

/// What has become of the latest barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierEvent {
    /// It follows the last record that the reader emitted.
    Sent,
    /// It has passed every task, so each sink has flushed what came before it and what earlier
    /// checkpoints had staged.
    Passed(Passed),
    /// Its snapshot is durable.
    Committed,
}

/// What a reader's task needs to know between two polls.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReaderStatus {
    /// Whether it is known from the start to have nothing, and so must hold no watermark back.
    pub is_empty: bool,
    /// Whether it has yet to emit all that a table had when it was opened. Watermarks and as-of
    /// joins wait for that. The poll that ends it must ask for another.
    pub is_loading: bool,
    /// How many bytes it has left to read, if it knows.
    pub unread_bytes: u64,
    /// How many bytes it has kept since the last snapshot, which a checkpoint would free.
    pub staged: usize,
    /// Whether it needs a checkpoint now, by a limit of its own.
    pub wants_checkpoint: bool,
    /// When it needs a barrier, if none is sent before that.
    pub barrier_due: Option<Instant>,
}

/// One subtask's share of a source.
///
/// ```
/// # use std::task::Waker;
/// # use wasmill_abi::Parts;
/// # use wasmill_engine::Result;
/// # use wasmill_engine::connector::{InputStatus, SourceOutput, SourceReader};
/// /// Emits the numbers of a range, and can go back to any of them.
/// struct Numbers(std::ops::Range<i64>);
///
/// impl SourceReader for Numbers {
///     fn poll(&mut self, _: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
///         while out.has_room() {
///             let Some(number) = self.0.next() else { return Ok(InputStatus::EndOfInput) };
///             out.emit(Parts::record(&number.to_le_bytes()));
///         }
///         Ok(InputStatus::MoreAvailable)
///     }
///
///     fn stop(&mut self, _drain: bool) {
///         self.0.end = self.0.start;
///     }
///
///     fn snapshot(&self) -> Option<Vec<u8>> {
///         Some(self.0.start.to_le_bytes().to_vec())
///     }
/// }
/// ```
pub trait SourceReader: Send {
    /// Emits what is at hand, while `out` has room.
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus>;

    /// Reads no further. Records that could not be read again are still emitted. With `drain` no
    /// resume will follow, so what it has held back is due too.
    fn stop(&mut self, drain: bool);

    /// It is asked in every turn of the task, and must be cheap.
    fn status(&self) -> ReaderStatus {
        ReaderStatus::default()
    }

    /// Its position after the last record that it emitted, if it can go back there.
    fn snapshot(&self) -> Option<Vec<u8>> {
        None
    }

    /// Input that it has staged in [`OpenContext::files`], which the snapshot must keep.
    fn staged_input(&self) -> Vec<Handle> {
        Vec::new()
    }

    /// Tells it of a barrier, so that it can acknowledge its input. An error fails the job.
    fn notify(&mut self, _event: BarrierEvent) -> Result {
        Ok(())
    }
}

/// Takes a reader's records.
pub struct SourceOutput<'a> {
    pub(crate) cx: &'a mut Context,
    /// How many more records the step's `rate` allows.
    pub(crate) allowance: usize,
    /// Whether it has taken a status, which the chain must pass on before the task may wait.
    pub(crate) has_status: bool,
    pub(crate) columns: Option<&'a mut ColumnCheck>,
}

impl<'a> SourceOutput<'a> {
    pub(crate) fn new(
        cx: &'a mut Context,
        allowance: usize,
        columns: Option<&'a mut ColumnCheck>,
    ) -> Self {
        SourceOutput { cx, allowance, has_status: false, columns }
    }

    /// Whether it takes another record.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.allowance > 0 && !self.cx.is_full()
    }

    /// Emits a record, whose value must be of the source's type and within `max_record`.
    #[inline]
    pub fn emit(&mut self, record: Parts<'_>) {
        self.allowance = self.allowance.saturating_sub(1);
        if self.columns.as_mut().is_none_or(|columns| columns.admits(&record)) {
            record.write(self.cx.main());
        }
    }

    /// Emits a record that stands for `weight` of them, with the sums of their
    /// [addends](super::NeededMembers::addends). Each of those must be null in all or in none.
    pub fn emit_total(&mut self, record: Parts<'_>, weight: u32) {
        let mut attrs = record.attrs.to_vec();
        attr::write(&mut attrs, WEIGHT, &weight.to_le_bytes());
        self.emit(Parts { attrs: &attrs, ..record });
        self.cx.count_written(u64::from(weight) - 1);
    }

    /// Says whether the reader, or one of its partitions, should be waited for.
    pub fn status(&mut self, status: StreamStatus) {
        self.has_status = true;
        self.cx.forward(StreamElement::Status(status));
    }

    /// The error for an origin that cannot be read at all.
    pub fn unreadable(&self, origin: u32, cause: std::io::Error) -> crate::Error {
        self.cx.unreadable(Position { origin, offset: 0 }, cause)
    }

    /// Reports input that is no record.
    pub fn fail(&mut self, input: Parts<'_>, why: String) -> Result {
        self.allowance = self.allowance.saturating_sub(1);
        self.cx.fail(input, Fault::new(why))
    }
}

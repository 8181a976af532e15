//! All that the coordinator and the tasks say to each other.

use serde::{Deserialize, Serialize};

use super::{PendingOperator, TapSender};
use crate::Error;
use crate::connector::Passed;
use crate::exchange::Barrier;
use crate::graph::Output;
use crate::state::Chunk;

/// Names a swap, a savepoint or a relaunch, from 1 up.
pub type RequestId = u32;

/// Outputs of stream nodes.
pub type NodeOutputs = Vec<(usize, Output)>;

/// The state of each stream node of a task that has any.
pub type TaskState = Vec<(usize, Vec<Chunk>)>;

/// From the coordinator to the tasks, in whichever process they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskCommand {
    /// To sources: send this barrier.
    Barrier(Barrier),
    /// To sources: the barrier has passed every task.
    BarrierPassed(Passed),
    /// To sources: read no further.
    Stop {
        /// Whether to go on as at the end of input.
        drain: bool,
    },
    /// The last checkpoint is durable.
    Commit,
    /// A file of earlier snapshots is lost, so the next must not build on them.
    ForgetSnapshots,
    /// What has become of this swap.
    Verdict(RequestId, Verdict),
    /// From now on the functions of this swap may fail the job.
    EndProbation(RequestId),
    /// Go back to the functions from before this swap.
    FallBack(RequestId),
    /// The barrier with this id was not the last after all.
    Resume(u64),
    /// The job is over: flush the sinks and end.
    Close,
    /// End now, whatever other mail is waiting.
    Cancel,
    /// End once the earlier mail is read, so that other tasks can take over.
    Retire,
}

/// Whether a swap takes place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// It does not.
    Refused,
    /// It does.
    Stands,
    /// It does, and the old functions are kept for a record that would fail the job.
    OnProbation,
}

impl TaskCommand {
    /// Whether only the tasks of sources and lookups need it.
    pub(crate) fn is_for_sources(self) -> bool {
        matches!(self, Self::Barrier(_) | Self::BarrierPassed(_) | Self::Stop { .. })
    }
}

/// What a task's mailbox holds.
pub enum Mail {
    Command(TaskCommand),
    /// At the barrier of this swap, put these operators in place, vote, and wait for the verdict.
    Stage(RequestId, Vec<PendingOperator>),
    /// Copy these outputs to a tap.
    Tap(NodeOutputs, TapSender),
}

/// From a task to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The barrier with this id has passed. If it asked for a snapshot, this is the task's, which a
    /// keyed task reports once it has been written.
    Passed(u64, Result<TaskState, Error>),
    /// At the barrier with this id: whether the task can run a swap's operators, or why not. It
    /// comes before `Passed`.
    Vote(u64, Result<(), String>),
    /// It has gone back to a function from before this swap, in place of failing for this reason.
    FellBack(RequestId, String),
    /// A sink or a source has staged so much that a checkpoint should not wait for its time.
    CheckpointWanted,
    /// A source needs a barrier, with or without a snapshot.
    BarrierWanted,
    /// A source has stopped reading without draining, or a lookup leaves its last records to a resume.
    Halted,
    /// The task has processed all of its input. It still serves barriers.
    Finished,
    /// An operator failed. The task drops that operator's input, and still serves barriers.
    Failed(Error),
    /// The task is gone. This is its last report.
    Exited(Result<(), Error>),
}

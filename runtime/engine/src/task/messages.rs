//! All that the coordinator and the tasks say to each other.

use serde::{Deserialize, Serialize};

use super::{Successor, TapSender};
use crate::Error;
use crate::checkpoint::Chunk;
use crate::exchange::Barrier;
use crate::graph::Output;

/// From the coordinator to a task.
pub enum Mail {
    /// To a source: send this barrier.
    Barrier(Barrier),
    /// The last checkpoint is durable.
    Commit,
    /// To a source: read no further. With `drain`, go on as at the end of input.
    Stop { drain: bool },
    /// At the next barrier, put these operators in place, vote, and wait for the verdict.
    Prepare(Vec<Successor>),
    /// Whether the swap stands.
    Verdict(bool),
    /// Copy these outputs of these nodes to a tap.
    Tap(Vec<(usize, Output)>, TapSender),
    /// The job is over: flush the sinks and end.
    Close,
    /// End now.
    Cancel,
}

/// From a task to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The barrier has passed. If it asked for a snapshot, this is the state of each stream node.
    Passed(Vec<(usize, Vec<Chunk>)>),
    /// Whether the task can run a swap's operators, or why not. It comes before `Passed`.
    Vote(Result<(), String>),
    /// A sink or a source has staged so much that a checkpoint should not wait for its time.
    CheckpointWanted,
    /// A source has stopped reading, without draining.
    Halted,
    /// The task has processed all of its input. It still serves barriers.
    Finished,
    /// An operator failed. The task drops that operator's input, and still serves barriers.
    Failed(Error),
    /// The thread is ending.
    Exited(Result<(), Error>),
}

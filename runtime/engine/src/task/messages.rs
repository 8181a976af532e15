//! All that the coordinator and the tasks say to each other.

use crate::Error;
use crate::checkpoint::Chunk;
use crate::exchange::Barrier;

/// From the coordinator to a task.
#[derive(Clone, Debug)]
pub enum Mail {
    /// To a source: send this barrier.
    Barrier(Barrier),
    /// The last checkpoint is durable.
    Commit,
    /// To a source: read no further. With `drain`, go on as at the end of input.
    Stop { drain: bool },
    /// The job is over: flush the sinks and end.
    Close,
    /// End now.
    Cancel,
}

/// From a task to the coordinator.
#[derive(Debug)]
pub enum Report {
    /// The barrier has passed. If it asked for a snapshot, this is the state of each stream node.
    Passed(Vec<(usize, Vec<Chunk>)>),
    /// A sink has staged so much that a checkpoint should not wait for its time.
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

//! What the coordinator hears, and what it asks for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::exchange::Barrier;
use crate::state::Chunk;
use crate::task::{Report, RequestId, TaskCommand};
use crate::{Error, Result};

/// Counts the deployments of a job's tasks, from 0. Each restart begins the next.
pub type Attempt = u32;

/// All that the coordinator needs to know of a job.
#[derive(Debug)]
pub struct JobShape {
    pub tasks: Vec<TaskRole>,
    /// The pause between checkpoints, if the job takes any.
    pub checkpoint_interval: Option<Duration>,
    /// Whether a source must hear, at the end, that the sinks have all its output.
    pub acknowledges: bool,
    /// Whether a step may keep a record's output back in its state.
    pub holds_records: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TaskRole {
    pub is_source: bool,
    /// Whether it runs in a worker process, and so goes without a word when the workers do.
    pub in_worker: bool,
}

/// Work that needs a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Savepoint,
    /// So many tasks of this attempt have been given the swap's operators.
    Swap {
        attempt: Attempt,
        voters: usize,
        /// For how long the tasks may fall back on the old functions.
        probation: Duration,
    },
    /// Other tasks take the place of all that run.
    Relaunch,
}

/// The state of all tasks at one barrier.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub id: u64,
    /// Whether every source had ended when it sent the barrier.
    pub terminal: bool,
    /// By stream node.
    pub states: BTreeMap<usize, Vec<Chunk>>,
}

#[derive(Debug)]
pub enum Event {
    /// The answer to [`Effect::Deploy`]: the barrier that the tasks have begun with.
    Deployed(Result<Barrier>),
    /// The answer to [`Effect::Prepare`]: the job that the next attempt runs.
    Prepared(Result<JobShape>),
    /// The answer to [`Effect::WriteCheckpoint`], if it is durable.
    CheckpointWritten,
    /// Another answer, with the file if a resume may find it all the same.
    CheckpointFailed(Error, Option<PathBuf>),
    /// The third: no checkpoint can have the output that a sink has staged.
    OutputLost(Error),
    /// From the task with this index.
    Task(Attempt, usize, Report),
    /// A worker has died or a connection has broken, for this reason.
    WorkerLost(Attempt, String),
    Request(RequestId, Request),
    Stop {
        drain: bool,
    },
    Cancel,
    /// Time has passed, perhaps up to the coordinator's deadline.
    Tick,
}

/// Effects are carried out in order. One that has an answer is the last of its batch, and that
/// answer is the next event.
#[derive(Debug)]
pub enum Effect {
    /// Start tasks from the last checkpoint. They get `stop` before they read a record.
    Deploy {
        attempt: Attempt,
        barrier_id: u64,
        stop: Option<TaskCommand>,
    },
    /// Get `attempt` ready to go on from `snapshot`, whose id no checkpoint has. Its first barrier
    /// has the next.
    Prepare {
        request: RequestId,
        snapshot: Snapshot,
        attempt: Attempt,
    },
    /// With `swap`, the checkpoint has that swap's module.
    WriteCheckpoint {
        snapshot: Snapshot,
        swap: Option<RequestId>,
    },
    /// The outcome of this is the answer to its request.
    WriteSavepoint(RequestId, Snapshot),
    Answer(RequestId, Result),
    Tell(TaskCommand),
    /// The tasks go back to the functions from before this swap, for this reason.
    FellBack(RequestId, String),
    StopWorkers,
    /// The job is on its way to its end.
    Ending {
        has_failed: bool,
    },
    Info(&'static str),
    Warn(String),
    /// The job is over. It is `Ok(true)` if all of a terminal checkpoint has been delivered.
    End(Result<bool>),
}

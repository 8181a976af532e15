//! What a plan says of a source or a sink: all that shapes the graphs, and no password.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use wasmill_abi::ValueType;

/// A source, and what it can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceSpec {
    /// Its kind, as a job file names it.
    pub kind: String,
    /// The path, address or topic that it reads.
    pub target: String,
    /// The type of its values.
    pub value_type: ValueType,
    /// Whether it runs as one subtask, whatever the job's parallelism.
    pub single: bool,
    /// Whether a restore takes it back to exactly where the checkpoint was.
    pub replayable: bool,
    /// Whether it answers clients, and keeps their input itself until a checkpoint has it. Its
    /// connector stays through an apply, and cannot be opened twice or go back any further.
    pub serves: bool,
    /// Whether it is [`replayable`](Self::replayable) only in a job that takes checkpoints.
    pub replays_with_checkpoints: bool,
    /// Whether its records are the changes of a table, with the members `op`, `before` and `after`.
    pub changes: bool,
    /// Whether a subtask merges partitions and reports each, so that each can have a watermark.
    pub partitioned: bool,
    /// Whether it reads files that end, in which time may be in any order.
    pub bounded_files: bool,
    /// How many bytes those have, if that is known. It only decides what a join reads first.
    pub size: Option<u64>,
    /// Whether its records are rows of CSV, each with all the columns of its header.
    pub csv: bool,
    /// Whether it tells others how far its records have been delivered, so that the job ends with
    /// a barrier behind the sinks' last commit.
    pub acknowledges: bool,
    /// Whether it has no end of its own, and can end at what it holds when it is opened.
    pub catches_up: bool,
    /// The most records a second that it may give, over all its subtasks.
    pub rate: Option<f64>,
}

impl SourceSpec {
    /// A source with no capabilities.
    pub fn new(kind: &str, target: &str, value_type: ValueType) -> Self {
        SourceSpec {
            kind: kind.to_owned(),
            target: target.to_owned(),
            value_type,
            single: false,
            replayable: false,
            serves: false,
            replays_with_checkpoints: false,
            changes: false,
            partitioned: false,
            bounded_files: false,
            size: None,
            csv: false,
            acknowledges: false,
            catches_up: false,
            rate: None,
        }
    }

    /// A source that completes the plan of a test, and is never opened.
    pub fn stand_in(value_type: ValueType) -> Self {
        SourceSpec::new("test", "", value_type)
    }
}

/// A sink, and what it can do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SinkSpec {
    /// Its kind, as a job file names it.
    pub kind: String,
    /// The path or topic that it writes.
    pub target: String,
    /// Whether it runs as one subtask, whatever the job's parallelism.
    pub single: bool,
    /// Whether a restore repeats none of its output.
    pub exactly_once: bool,
    /// Whether what its target ends up with depends on the order of its records.
    pub ordered: bool,
    /// Whether it can take back all output since a checkpoint.
    pub rewinds: bool,
    /// Whether its settings make no sense without checkpoints.
    pub needs_checkpoints: bool,
    /// Whether it drops all that it is given. Such a sink needs no connector, and runs anywhere.
    pub discards: bool,
    /// The real path of the file that it writes.
    pub file: Option<OsString>,
}

impl SinkSpec {
    /// A sink with no capabilities.
    pub fn new(kind: &str, target: &str) -> Self {
        SinkSpec { kind: kind.to_owned(), target: target.to_owned(), ..SinkSpec::default() }
    }

    /// The sink that drops its records.
    pub fn discard() -> Self {
        SinkSpec {
            exactly_once: true,
            rewinds: true,
            discards: true,
            ..SinkSpec::new("discard", "")
        }
    }
}

//! Checkpoints: what one holds, its file, its folder, and how it is matched to a job.
//! `docs/checkpoints.md` specifies the format.

mod format;
pub(crate) mod restore;
pub(crate) mod store;

use std::collections::BTreeMap;

use bytes::Bytes;
pub use format::FormatError;

/// A job's state at one barrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// It grows from each checkpoint of a folder to the next.
    pub id: u64,
    /// The job's name.
    pub job: String,
    /// Whether the job's input had ended, so that there is nothing to resume.
    pub terminal: bool,
    /// The steps that have state.
    pub steps: Vec<StepState>,
}

/// One step's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepState {
    /// The step's id.
    pub id: String,
    /// The settings that give the state its meaning. A restore needs them unchanged.
    pub settings: BTreeMap<String, String>,
    /// The version of its function's state.
    pub state_version: Option<u32>,
    /// The state.
    pub chunks: Vec<Chunk>,
}

/// The state of one key group, or of one subtask of a source or a sink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The number of the key group or the subtask.
    pub part: u32,
    /// Frames for a key group. A connector's bytes are its own.
    pub bytes: Bytes,
}

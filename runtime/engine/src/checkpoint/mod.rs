//! Checkpoints: what one holds, its file, its folder, and how it is matched to a job.
//! `docs/internals/formats.md` specifies the format.

mod contents;
mod format;
mod remote;
pub(crate) mod restore;
pub(crate) mod shared;
pub(crate) mod shared_files;
pub(crate) mod store;
pub(crate) mod zones;

use std::collections::BTreeMap;

pub use crate::operator::windows_in_slice;
use bytes::Bytes;
pub use format::FormatError;
pub use remote::{Mirror, RemoteStorage};
pub use store::KEEP;

use crate::plan::AppliedFile;
pub use crate::state::Chunk;

/// A job's state at one barrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The format version, which says how its settings and chunks are to be read.
    pub version: u32,
    /// It grows from each checkpoint of a folder to the next.
    pub id: u64,
    /// The job's name.
    pub job: String,
    /// Whether the job's input had ended, so that there is nothing to resume.
    pub terminal: bool,
    /// The steps that have state.
    pub steps: Vec<StepState>,
    /// The modules that were swapped in.
    pub modules: Vec<SwappedModule>,
    /// The job's file, if an apply has changed which that is.
    pub applied: Option<AppliedFile>,
    /// Whether it is where a rewind went back to, so that a resume cuts the output back to it.
    pub rewinds: bool,
}

impl Checkpoint {
    /// One in the present format, of a job that runs as it was written and has not ended.
    pub fn new(id: u64, job: &str, steps: Vec<StepState>) -> Self {
        Checkpoint {
            version: Checkpoint::VERSION,
            id,
            job: job.to_owned(),
            terminal: false,
            steps,
            modules: Vec::new(),
            applied: None,
            rewinds: false,
        }
    }
}

/// How a running job's module differs from the one that the job names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SwappedModule {
    /// Its name in the job.
    pub name: String,
    /// The hash that the job's own file had at the swap. If that changes, the file wins.
    pub named_hash: String,
    /// The module.
    pub wasm: Bytes,
    /// The named files that swaps have given it.
    pub files: BTreeMap<String, Bytes>,
    /// The config keys that swaps have set, by step.
    pub config: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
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

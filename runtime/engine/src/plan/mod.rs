//! A job as plain data: its steps and its settings, as a job file or the builder gave them.
//!
//! A plan names modules and connectors but holds neither, so it can be copied and sent to a worker.
//! Its serialized form holds what `config` has read from the environment, and must not be stored.

mod connector;
mod error;
mod join;
mod lookup;
mod settings;
mod step;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use connector::{SinkSpec, SourceSpec};
pub use error::PlanError;
pub use join::Join;
pub use lookup::LookupSpec;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub(crate) use settings::Shape;
pub use settings::{Builtin, EventTime, KeyBy, Partitioner, Window};
pub use step::{Input, KeyedFunction, Operation, Transformation};
use wasmill_sandbox::{Logger, Module, Secrets, Setup};

use crate::state::Machine;

/// The compiled modules of a job, by the names that its steps use.
pub type Modules = BTreeMap<String, Module>;

/// A job's steps and settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The job's name.
    pub name: String,
    /// How many subtasks a step has, unless it says otherwise.
    pub parallelism: usize,
    /// The steps.
    pub steps: Vec<Transformation>,
    /// How long a part-filled buffer waits for more.
    pub buffer_timeout: Duration,
    /// The most bytes in a record's key and value.
    pub max_record: usize,
    /// How often sources send a latency marker.
    pub latency_markers: Option<Duration>,
    /// Where and how often to take checkpoints.
    pub checkpoints: Option<Checkpoints>,
    /// Where keyed state lives.
    pub state: StateSettings,
    /// Where failed records leave their replay files.
    pub replays: Option<Replays>,
    /// Whether the job stops, as if told to, once it has read what its sources held at its start.
    pub until_caught_up: bool,
    /// How long after a swap a record that would fail the job brings the old module back.
    pub probation: Duration,
    /// Its job file, if an apply has put that in the place of others.
    pub applied: Option<AppliedFile>,
}

impl Plan {
    /// The most that `max_record` can be.
    pub const LARGEST_RECORD: usize = 1 << 30;

    /// A job with no steps and the default settings.
    pub fn new(name: &str) -> Self {
        Plan {
            name: name.to_owned(),
            parallelism: 1,
            steps: Vec::new(),
            buffer_timeout: Duration::from_millis(10),
            max_record: 16 << 20,
            latency_markers: None,
            checkpoints: None,
            state: StateSettings::default(),
            replays: None,
            until_caught_up: false,
            applied: None,
            probation: Duration::from_secs(60),
        }
    }

    /// The memory that its keyed state may take.
    pub fn state_memory(&self) -> usize {
        self.state.memory.unwrap_or_else(Machine::default_budget)
    }

    /// Where the rest of that goes.
    pub fn state_dir(&self) -> PathBuf {
        let checkpoints = self.checkpoints.as_ref().map(|it| it.dir.clone());
        let checkpoints = checkpoints.filter(|dir| !crate::storage::is_remote(dir));
        self.state.dir.clone().map(PathBuf::from).or(checkpoints).unwrap_or_else(std::env::temp_dir)
    }

    /// What `step` opens its function with, both when it is checked and when it runs.
    pub(crate) fn setup(&self, step: &Transformation, function: &str, logger: Logger) -> Setup {
        Setup {
            function: function.to_owned(),
            config: serde_json::Value::from(step.config.clone()).to_string(),
            max_record: self.max_record,
            logger,
            secrets: Secrets { records: !step.error_input, variables: step.variables.clone() },
        }
    }
}

/// Lets a resume with a job's earlier file find the one that the job had been changed to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedFile {
    /// Its absolute path.
    pub path: String,
    /// Those of the earlier files, each with a hash of its text.
    pub replaces: BTreeMap<String, String>,
}

/// Periodic checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoints {
    /// The folder, which belongs to this job alone.
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub dir: PathBuf,
    /// The pause between the end of one and the start of the next.
    pub every: Duration,
}

/// Keyed state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateSettings {
    /// The bytes that it may take in memory, for all steps together.
    pub memory: Option<usize>,
    /// The folder for the rest.
    pub dir: Option<OsString>,
    /// The steps that a restore leaves without theirs.
    pub dropped: Vec<String>,
}

/// Replay files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replays {
    /// The folder.
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub dir: PathBuf,
    /// How many files each step keeps there, and writes with one version of its module.
    pub keep: usize,
}

/// Serde's own encoding of a path refuses one that is not UTF-8.
fn write_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_os_str().serialize(serializer)
}

fn read_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    OsString::deserialize(deserializer).map(PathBuf::from)
}

//! What a job is doing. `wasmill status --json` prints these as they are, so fields may be added
//! and never removed. Times are epoch milliseconds, and rates cover the last second or two.

use serde::{Deserialize, Serialize};

/// A job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Where it is in its life.
    pub state: JobState,
    /// How long it has run.
    pub uptime_seconds: f64,
    /// Its steps, in the job's order.
    pub steps: Vec<StepStatus>,
    /// Its chains, each after those that it reads.
    pub chains: Vec<ChainStatus>,
    /// The modules that it runs now.
    pub modules: Vec<ModuleStatus>,
    /// Its latest swaps and rollbacks, newest first.
    pub swaps: Vec<SwapStatus>,
    /// Its latest applies, newest first.
    pub applies: Vec<ApplyStatus>,
    /// Its latest failed records, newest first.
    pub recent_errors: Vec<ErrorStatus>,
    /// Its latest checkpoint.
    pub checkpoint: Option<CheckpointStatus>,
    /// Its worker processes, if it was run with any.
    pub workers: Vec<WorkerStatus>,
    /// How often it has restarted because one of those died.
    pub restarts: u32,
}

/// A worker process.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its process id.
    pub pid: u32,
    /// The subtasks that it runs, each as `OPERATOR#SUBTASK` by the first operator of its chain.
    pub subtasks: Vec<String>,
}

impl Status {
    /// The step with this id.
    pub fn step(&self, id: &str) -> Option<&StepStatus> {
        self.steps.iter().find(|step| step.id == id)
    }
}

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobState {
    /// It reads its sources.
    Running,
    /// It was told to stop, and finishes what it has read.
    Stopping,
    /// It has ended without a failure.
    Finished,
    /// It has failed or was cancelled.
    Failed,
}

/// A step, over all its subtasks. Counts are from the start of this run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepStatus {
    /// Its id.
    pub id: String,
    /// `source`, `flat_map`, `reduce`, `aggregate`, `process` or `sink`.
    pub kind: String,
    /// Its function, or its kind of source or sink.
    pub function: String,
    /// The SHA-256 of the module that it runs.
    pub module_hash: Option<String>,
    /// What it reads, as `STEP` or `STEP.OUTPUT`.
    pub inputs: Vec<String>,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// The records that it has emitted or, for a sink, written.
    pub records: u64,
    /// The same, a second.
    pub rate: f64,
    /// The records that failed in it.
    pub errors: u64,
    /// The records that were too late for its windows.
    pub late: u64,
    /// The state values, accumulators and timers that it holds now.
    pub state_entries: u64,
    /// The size of its state in the latest checkpoint.
    pub state_bytes: Option<u64>,
    /// The time that it has spent inside its functions.
    pub guest_seconds: f64,
    /// The share of the time that its worst subtask waits for room for its output, from 0 to 1.
    pub backpressure: f64,
    /// The least watermark that its subtasks have emitted or, for a sink, received.
    pub watermark: Option<i64>,
    /// For a step that waits for event time, the subtask upstream that is furthest behind and not
    /// idle, as `STEP#SUBTASK`. From Kafka it is `STEP#SUBTASK (topic TOPIC, partition N)`.
    pub watermark_held_by: Option<String>,
    /// For a sink, how long latency markers took to reach it.
    pub latency: Option<Latency>,
    /// For a file source, how far it has come.
    pub progress: Option<Progress>,
}

/// How long latency markers took from the sources to a sink.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latency {
    /// How many markers arrived.
    pub markers: u64,
    /// The median.
    pub p50_ms: f64,
    /// The 99th percentile.
    pub p99_ms: f64,
    /// The longest.
    pub max_ms: f64,
}

/// How much of its files a source has read in this run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// What it has read.
    pub read_bytes: u64,
    /// What it had to read when the run started.
    pub total_bytes: u64,
}

/// Operators that share a thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainStatus {
    /// Its operators: a step's id, or `ID:ROLE` for a step's helper.
    pub operators: Vec<String>,
    /// The streams that it reads.
    pub inputs: Vec<EdgeStatus>,
    /// Its subtasks.
    pub subtasks: Vec<SubtaskStatus>,
}

/// A stream from one chain to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeStatus {
    /// The index of the producing chain.
    pub chain: usize,
    /// How records are shared out.
    pub partitioner: String,
    /// `errors`, `late` or a named output. `None` for the main one.
    pub output: Option<String>,
}

/// One thread of a chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubtaskStatus {
    /// The records that its first operator emits a second.
    pub rate: f64,
    /// The share of the time that it waits for room for its output, from 0 to 1.
    pub backpressure: f64,
    /// Whether its input has ended.
    pub finished: bool,
}

/// A module that the job runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModuleStatus {
    /// Its name in the job.
    pub name: String,
    /// The SHA-256 of its file.
    pub hash: String,
}

/// An attempt to swap a module, or to roll one back.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SwapStatus {
    /// When it ended.
    pub time: i64,
    /// The module's name in the job.
    pub module: String,
    /// The hash of the module before.
    pub from: String,
    /// The hash of the new one.
    pub to: String,
    /// Why it did not happen, if it did not.
    pub refused: Option<String>,
    /// For a rollback that the job made by itself, the failure that it avoided.
    pub fell_back: Option<String>,
    /// Whether it also took state, input and output back.
    pub rewound: bool,
}

impl SwapStatus {
    pub(crate) fn new(module: String, from: String, to: String) -> Self {
        SwapStatus { time: 0, module, from, to, refused: None, fell_back: None, rewound: false }
    }
}

/// An attempt to change the job to another file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApplyStatus {
    /// When it ended.
    pub time: i64,
    /// What differs, as `wasmill apply` prints it.
    pub changes: Vec<String>,
    /// Why it did not happen, if it did not.
    pub refused: Option<String>,
}

/// A failed record, cut short.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorStatus {
    /// When it failed.
    pub time: i64,
    /// The step's id.
    pub step: String,
    /// The cause.
    pub error: String,
    /// The record, unless the step hides its input.
    pub input: Option<String>,
}

/// A checkpoint that is durable.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointStatus {
    /// Its id.
    pub id: u64,
    /// When it was written.
    pub time: i64,
    /// The size of the state in it, by step id.
    pub bytes: std::collections::BTreeMap<String, u64>,
}

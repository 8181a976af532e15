//! A checked job, and a running one.

use std::path::Path;

use wasmill_engine::graph::{Graphs, NodeKind};
use wasmill_engine::job::{Control, RunningJob, Start};
use wasmill_engine::metrics::{self, Counter, Latency, NodeMetrics};

use crate::{Error, jobfile, module};

/// A job that has passed every check and has not started.
pub struct Job {
    pub(crate) graphs: Graphs,
}

impl Job {
    /// Reads a job file, loads its modules and checks it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        jobfile::load(path.as_ref(), None, &module::loader())
    }

    /// Starts the job on threads of its own.
    pub fn start(self, from: Start) -> Result<JobHandle, Error> {
        RunningJob::start(self.graphs, &from).map(JobHandle).map_err(Error::engine)
    }
}

/// A running job. Dropping the handle leaves the job running.
pub struct JobHandle(RunningJob);

impl JobHandle {
    /// Controls that any thread may use, also while another waits for the job.
    pub fn control(&self) -> JobControl {
        JobControl(self.0.control().clone())
    }

    /// Waits for the job to end. A reader that closes standard output ends it without an error.
    pub fn wait(self) -> Result<(), Error> {
        match self.0.wait() {
            Err(wasmill_engine::Error::OutputClosed) => Ok(()),
            result => result.map_err(Error::engine),
        }
    }
}

/// Steers and observes a job. Commands return at once, and do nothing once the job has ended.
#[derive(Clone)]
pub struct JobControl(Control);

/// What a step has done since the job started, over all its subtasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepMetrics {
    /// The records that it has emitted or, for a sink, written.
    pub records: u64,
    /// The records that failed in it.
    pub errors: u64,
    /// The records that were too late for its windows.
    pub late: u64,
    /// The state values, accumulators and timers that it holds now.
    pub state_entries: u64,
    /// The least watermark that its subtasks have emitted.
    pub watermark: Option<i64>,
    /// For a sink, how long latency markers took to reach it.
    pub latency: Option<Latency>,
}

impl JobControl {
    /// Stops reading and takes a last checkpoint. With checkpoints off it drains instead.
    pub fn stop(&self) {
        self.0.stop(false);
    }

    /// Stops reading and ends as at the end of input: every open window fires.
    pub fn drain(&self) {
        self.0.stop(true);
    }

    /// Ends the job at once. Records on their way are dropped.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// The counters of the step with this id.
    pub fn metrics(&self, step: &str) -> Option<StepMetrics> {
        let Control { graphs, metrics, .. } = &self.0;
        let index = graphs.pipeline.transformations.iter().position(|other| other.id == step)?;
        let nodes = || {
            graphs.stream.nodes.iter().zip(metrics.iter()).filter(|(node, _)| node.step == index)
        };
        let all = || nodes().flat_map(|(_, subtasks)| subtasks).map(AsRef::as_ref);
        let sum = |counter: fn(&NodeMetrics) -> &Counter| {
            all().map(|subtask| counter(subtask).get()).sum()
        };
        let (_, last) = nodes().next_back()?;
        // The event-time operator sees the main output alone.
        let (_, emitting) =
            nodes().rfind(|(node, _)| !matches!(node.kind, NodeKind::EventTime { .. }))?;
        Some(StepMetrics {
            records: emitting.iter().map(|subtask| subtask.records.get()).sum(),
            errors: sum(|subtask| &subtask.errors),
            late: sum(|subtask| &subtask.late),
            state_entries: sum(|subtask| &subtask.state_entries),
            watermark: last.iter().map(|subtask| subtask.watermark()).min().flatten(),
            latency: metrics::latency(all()),
        })
    }
}

//! What the engine asks of sources, sinks and lookups.
//!
//! The methods of readers and writers run on a task's thread and must not block. One that cannot
//! go on says so, and wakes the task when it can.

mod lookup;
mod sink;
mod source;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use lookup::Lookup;
pub(crate) use sink::Discard;
pub use sink::{Rejected, Sink, SinkSnapshot, SinkWriter, TwoPhaseCommit};
pub use source::{
    BarrierEvent, InputStatus, Passed, ReaderStatus, Source, SourceOutput, SourceReader,
};

use crate::Error;
pub use crate::exchange::Throughput;
use crate::fault::Origins;
pub use crate::fields::NeededMembers;
pub use crate::operator::{Answer, LookupClient, LookupError, Request};
use crate::plan::{Operation, Plan, PlanError};
pub use crate::plan::{SinkSpec, SourceSpec};
use crate::storage::{Handle, SharedFiles, Storage};
use crate::value::Field;

/// The outcome of a connector's check. An error is a job file's key and what is wrong with it.
pub type Check = Result<(), (&'static str, String)>;

/// Says why a value, given with the decimal marks that a row of CSV may have, would fail the job.
pub type RowCheck = Arc<dyn Fn(&[u8], &[u8]) -> Result<(), String> + Send + Sync>;

/// What reads or writes for one step of a plan.
#[derive(Clone)]
pub enum Connector {
    /// That of a source.
    Source(Arc<dyn Source>),
    /// That of a lookup.
    Lookup(Arc<dyn Lookup>),
    /// That of a sink.
    Sink(Arc<dyn Sink>),
}

/// A job's connectors, by the index of their step. Only the process that started the job has them.
pub type Connectors = BTreeMap<usize, Connector>;

/// What a source or a sink is opened with.
pub struct OpenContext<'a> {
    /// The step's id.
    pub step: &'a str,
    /// How many subtasks to open.
    pub parallelism: usize,
    /// The largest record, in bytes.
    pub max_record: usize,
    /// Whether the job takes periodic checkpoints.
    pub checkpointing: bool,
    /// What each subtask of the restored job had saved. Empty on a fresh start.
    pub restored: Vec<&'a [u8]>,
    /// The output, or a source's input, that each of those had staged.
    pub restored_output: Vec<&'a [Handle]>,
    /// What reads that.
    pub storage: &'a Arc<dyn Storage>,
    /// Where a connector stages records, if the job takes checkpoints.
    pub files: Option<&'a SharedFiles>,
    /// Whether the job goes on from a checkpoint, even one that has nothing for this step.
    pub resumed: bool,
    /// Whether the user has asked to go on without this step's state.
    pub state_dropped: bool,
    /// Whether the restored job's input had ended, so that a source must read nothing.
    pub ended: bool,
    /// Whether a source that [catches up](SourceSpec::catches_up) ends at what it holds now. A resume
    /// will read on from there.
    pub until_caught_up: bool,
    /// Whether results depend on the order of a source's records, so that no file may be cut up.
    pub ordered: bool,
    /// Whether a later step keeps a watermark for each of a source's partitions.
    pub by_partition: bool,
    /// The members of a source's records that the job reads, unless it needs them whole.
    pub needed: Option<Arc<NeededMembers>>,
    /// The shortest time after which a quiet partition counts as idle, if any does.
    pub idle: Option<Duration>,
    /// The time zone of the windows whose results reach a sink, if they have one and the same.
    pub zone: Option<&'a str>,
    /// The sources whose records can reach a sink.
    pub sources: Vec<&'a dyn Source>,
    /// The members that steps before a sink make by dividing, and that so may have any fraction.
    pub quotients: Vec<String>,
    /// For a source that serves, and so can refuse input.
    pub check_row: Option<RowCheck>,
    /// The fields that steps read from a source's records, each with the id of its step.
    pub fields: Vec<(Field, String)>,
    /// The files that the job writes.
    pub outputs: &'a [PathBuf],
    /// Where a source registers its files and connections.
    pub origins: &'a Origins,
}

impl OpenContext<'_> {
    /// The step cannot go on from the restored checkpoint. `remedy` is what the user can do.
    pub fn cannot_resume(&self, why: impl Display, remedy: Option<&str>) -> Error {
        Error::cannot_resume(format!("step `{}`: {why}", self.step), remedy)
    }
}

/// Lets each connector check its settings, and keeps sinks off each other's files.
pub(crate) fn check_all(plan: &Plan, connectors: &Connectors) -> Result<(), Box<PlanError>> {
    let steps = || plan.steps.iter().enumerate();
    let mut outputs = Vec::new();
    for (index, step) in steps() {
        if let Some(Connector::Lookup(lookup)) = connectors.get(&index) {
            lookup.check().map_err(|(key, why)| PlanError::new(key, why).in_step(index, step))?;
        }
        let Operation::Sink(spec) = &step.operation else { continue };
        if let Some(Connector::Sink(sink)) = connectors.get(&index) {
            sink.check().map_err(|(key, why)| PlanError::new(key, why).in_step(index, step))?;
        }
        let Some(path) = spec.file.as_ref().map(PathBuf::from) else { continue };
        if outputs.contains(&path) {
            let error = PlanError::new("path", format!("another sink writes {}", path.display()));
            let help = "give one sink both, with `input = [...]`";
            return Err(error.help(help).in_step(index, step));
        }
        outputs.push(path);
    }
    let mut reads_stdin = false;
    for (index, step) in steps() {
        let Operation::Source(spec) = &step.operation else { continue };
        let refuse = |(key, why)| PlanError::new(key, why).in_step(index, step);
        if spec.kind == "stdin" && std::mem::replace(&mut reads_stdin, true) {
            return Err(refuse(("source", "another step reads stdin".to_owned())));
        }
        if let Some(Connector::Source(source)) = connectors.get(&index) {
            source.check(&outputs).map_err(refuse)?;
        }
    }
    Ok(())
}

//! Turns the coordinator's snapshots into checkpoints and savepoints.

use std::path::PathBuf;

use super::version::Version;
use crate::checkpoint::shared_files::{LostFile, Registry};
use crate::checkpoint::store::{Store, WriteError};
use crate::checkpoint::{Checkpoint, StepState, restore};
use crate::coordinator::Snapshot;
use crate::operator::drop_if_empty;
use crate::state::Chunk;
use crate::status::CheckpointStatus;
use crate::{Error, Result};

/// Writes to a job's own checkpoint folder.
pub struct CheckpointWriter {
    pub store: Store,
    pub shared: Registry,
    /// Checkpoints before this id are of another run, and go once this run has one.
    pub oldest: u64,
    /// The file that a restart goes back to. Without one it begins anew.
    pub last: Option<PathBuf>,
}

/// Why there is no checkpoint.
pub enum Failure {
    /// It comes with the checkpoint's file, if that could not be taken back.
    NotWritten(Error, Option<PathBuf>),
    /// No later one can be written either, until the tasks write all of their state again.
    StateLost(Error),
    /// Output that a sink has staged is gone, and only a resume makes it again.
    OutputLost(Error),
    /// Another job has the folder now, and delivers the output from the last checkpoint on.
    TakenOver(Error),
}

impl CheckpointWriter {
    pub fn write(&mut self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let what = format!("checkpoint {}", checkpoint.id);
        self.shared.sync(&checkpoint.steps).map_err(
            |LostFile { path, cause, is_replaceable }| {
                let error =
                    Error::io(format!("{what} failed: cannot sync {}", path.display()))(cause);
                if is_replaceable { Failure::StateLost(error) } else { Failure::OutputLost(error) }
            },
        )?;
        let written = self.store.write(checkpoint, Some(&mut self.shared));
        let file = written.map_err(|WriteError { cause, remains }| {
            let is_taken = cause.kind() == std::io::ErrorKind::WouldBlock;
            let error = cannot_write(&what, &self.store)(cause);
            if is_taken { Failure::TakenOver(error) } else { Failure::NotWritten(error, remains) }
        })?;
        self.last = Some(file);
        if let Err(error) = self.store.prune(self.oldest, &mut self.shared) {
            tracing::warn!("cannot remove old files from {}: {error}", self.store.dir().display());
        }
        Ok(())
    }
}

pub fn write_savepoint(store: &Store, mut checkpoint: Checkpoint) -> Result {
    checkpoint.id = store.next_id()?;
    let written = store.write(&checkpoint, None);
    written.map(drop).map_err(|error| cannot_write("the savepoint", store)(error.cause))
}

fn cannot_write(what: &str, store: &Store) -> impl FnOnce(std::io::Error) -> Error {
    Error::io(format!("{what} failed: cannot write to {}", store.dir().display()))
}

/// The checkpoint of a job that runs as `version`.
pub fn assemble(Snapshot { id, terminal, states }: Snapshot, version: &Version) -> Checkpoint {
    let step = |(node, mut chunks): (usize, Vec<Chunk>)| {
        chunks.sort_by_key(|chunk| chunk.part);
        drop_if_empty(&mut chunks);
        (!chunks.is_empty()).then(|| restore::describe(&version.graphs, node, chunks))
    };
    let plan = &version.graphs.plan;
    Checkpoint {
        terminal,
        modules: version.swapped.clone(),
        applied: plan.applied.clone(),
        ..Checkpoint::new(id, &plan.name, states.into_iter().filter_map(step).collect())
    }
}

/// `time` is when it was written.
pub fn status(checkpoint: &Checkpoint, time: i64) -> CheckpointStatus {
    let size = |step: &StepState| step.chunks.iter().map(Chunk::size).sum();
    let bytes = checkpoint.steps.iter().filter(|step| !step.has_only_names());
    let bytes = bytes.map(|step| (step.id.clone(), size(step))).collect();
    CheckpointStatus { id: checkpoint.id, time, bytes }
}

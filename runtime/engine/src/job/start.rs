//! Decides what a job starts from, in an order that leaves everything as it was if it is refused.

use std::path::{Path, PathBuf};

use super::{Control, Start, Version};
use crate::checkpoint::store;
use crate::checkpoint::{Checkpoint, restore, shared, zones};
use crate::graph::Graphs;
use crate::plan::{Operation, PlanError, Transformation};
use crate::{Error, Result};

/// A checkpoint that fits the job, and its file.
pub struct Restored {
    pub checkpoint: Checkpoint,
    pub file: PathBuf,
}

impl Restored {
    /// Finds the checkpoint that `start` means, and gives the job the modules that it had then.
    pub fn at_start(
        control: &Control,
        start: &Start,
        own_dir: Option<&Path>,
    ) -> Result<Option<Self>> {
        let dropped = &control.graphs().plan.state.dropped;
        let (mut found, is_delivered) = match (start, own_dir) {
            (Start::Restore(path), _) => {
                let none =
                    || Error::Refused(format!("there is no checkpoint in {}", path.display()));
                (Some(Restored::latest(control, path, dropped)?.ok_or_else(none)?), true)
            }
            (Start::Resume, Some(dir)) => (
                Restored::latest(control, dir, dropped)?,
                store::is_finished(&*control.environment.storage, dir),
            ),
            _ => (None, false),
        };
        let Some(Restored { checkpoint, file }) = &mut found else { return Ok(None) };
        if checkpoint.terminal && is_delivered {
            return Err(Error::Finished(file.clone()));
        }
        // Only the job that was rewound may cut its output back.
        checkpoint.rewinds &= matches!(start, Start::Resume);
        let written = control.live().version.clone();
        control.live().version = control.adopt(written, checkpoint).map_err(|why| {
            let why = format!("cannot restore {}: {why}", file.display());
            Error::cannot_resume(why, Some("change the job back"))
        })?;
        Ok(found)
    }

    /// The checkpoint in a file, or the newest in a folder, without the state of the `dropped` steps.
    pub fn latest(control: &Control, path: &Path, dropped: &[String]) -> Result<Option<Self>> {
        let Some((mut checkpoint, file)) = store::latest(&control.environment.storage, path)?
        else {
            return Ok(None);
        };
        let ids = || checkpoint.steps.iter().map(|step| step.id.as_str());
        if let Some(id) = dropped.iter().find(|id| !ids().any(|known| known == *id)) {
            let why = format!(
                "{} has no state to drop for a step `{}`",
                file.display(),
                id.escape_debug()
            );
            return Err(Error::Invalid(PlanError::new("", why).choose(id, ids()).to_string()));
        }
        checkpoint.steps.retain(|step| !dropped.contains(&step.id));
        shared::migrate(&control.graphs(), &mut checkpoint);
        Ok(Some(Restored { checkpoint, file }))
    }

    /// Tells the user what the job starts from.
    pub fn announce(&self, graphs: &Graphs) {
        let file = self.file.display();
        if self.checkpoint.terminal {
            return tracing::info!(
                "the job had already finished at {file}, and only delivers what that holds; a fresh start runs it again"
            );
        }
        tracing::info!("resuming from {file}");
        for id in &graphs.plan.state.dropped {
            tracing::info!("step `{id}`: its state is dropped");
        }
        for warning in graphs.replay_warnings() {
            tracing::warn!("{warning}");
        }
    }
}

impl Control {
    /// A job as it is written, changed to what it was at `checkpoint`, if the state fits that.
    pub(super) fn adopt(
        &self,
        mut version: Version,
        checkpoint: &Checkpoint,
    ) -> Result<Version, String> {
        if let Some(graphs) = zones::keep_utc(&version.graphs, checkpoint)? {
            version = Version::new(graphs);
        }
        for swapped in &checkpoint.modules {
            let name = &swapped.name;
            let Ok(named) = version.module(name) else { continue };
            if named.hash() != swapped.named_hash {
                tracing::warn!(
                    "module `{name}`: its file has changed since a swap replaced it, so the file is used"
                );
                continue;
            }
            version = self.with_swapped(&version, swapped)?;
            let hash = version.graphs.modules[name].hash();
            tracing::info!("module `{name}` is the one that was swapped in, {hash:.12}");
        }
        restore::assign(&version.graphs, checkpoint)?;
        Ok(version)
    }
}

impl Graphs {
    /// What a user should know of the sources and sinks that a checkpoint cannot take back.
    pub fn replay_warnings(&self) -> Vec<String> {
        self.plan.steps.iter().filter_map(replay_warning).collect()
    }

    /// Those of the sinks alone.
    pub(super) fn sink_warnings(&self) -> impl Iterator<Item = String> {
        let steps = self.plan.steps.iter();
        steps.filter(|step| matches!(step.operation, Operation::Sink(_))).filter_map(replay_warning)
    }
}

fn replay_warning(step: &Transformation) -> Option<String> {
    let (kind, effect) = match &step.operation {
        Operation::Source(source) if !source.replayable => (
            &source.kind,
            "cannot replay: what it read after the last checkpoint is lost in a crash",
        ),
        Operation::Sink(sink) if !sink.exactly_once => (
            &sink.kind,
            "cannot take output back: what it wrote after the last checkpoint repeats after a crash",
        ),
        _ => return None,
    };
    Some(format!("step `{}`: {kind} {effect}", step.id))
}

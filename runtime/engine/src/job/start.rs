//! Decides what a job starts from, in an order that leaves everything as it was if it is refused.

use std::path::PathBuf;

use wasmill_sandbox::Loader;

use super::coordinator::{Checkpointing, Coordinator};
use super::launch::Launcher;
use super::{Control, Start, Workers};
use crate::checkpoint::store::{self, Store};
use crate::checkpoint::{Checkpoint, restore};
use crate::exchange::Barrier;
use crate::graph::{Graphs, Operation, Transformation};
use crate::{Error, Result};

pub fn start(
    control: &Control,
    start: &Start,
    loader: &Loader,
    workers: Option<Workers>,
) -> Result<Coordinator> {
    let settings = control.graphs().pipeline.checkpoints.clone();
    let store = settings.as_ref().map(|settings| Store::open(&settings.dir)).transpose()?;
    let restored = find(start, store.as_ref())?;
    let mut states = vec![None; control.metrics.len()];
    if let Some((checkpoint, file)) = &restored {
        let assigned = control.restore_swaps(&checkpoint.modules, loader);
        states = assigned.and_then(|()| restore::assign(&control.graphs(), checkpoint)).map_err(
            |why| {
                let help = "change the job back, or start it anew with `--fresh`";
                Error::Refused(format!("cannot restore {}: {why}\nhelp: {help}", file.display()))
            },
        )?;
    }

    let resumed = restored.is_some() && matches!(start, Start::Resume);
    let folder = |store: &Store| {
        Error::io(format!("cannot use the checkpoint folder {}", store.dir().display()))
    };
    let id = store.as_ref().map_or(Ok(1), |store| store.next_id().map_err(folder(store)))?;
    let ended = restored.as_ref().is_some_and(|(checkpoint, _)| checkpoint.terminal);
    // A start begins with a checkpoint, so that one accounts for each sink before it has output.
    // After a terminal one the sources have no positions, and must not pass for running.
    let first = Barrier { id, snapshot: store.is_some() && !ended, last: false };
    let mut launcher = Launcher::new(control.clone(), workers);
    let deployment = launcher.deploy(&states, first, ended)?;

    if let Some(store) = &store {
        let cleared = if matches!(start, Start::Fresh) { store.clear() } else { Ok(()) };
        cleared.and_then(|()| store.set_finished(false)).map_err(folder(store))?;
    }
    match &restored {
        Some((_, file)) if ended => tracing::info!(
            "the job had already finished at {}, and only delivers what that holds; `--fresh` runs it again",
            file.display()
        ),
        Some((_, file)) => {
            tracing::info!("resuming from {}", file.display());
            control
                .graphs()
                .replay_warnings()
                .iter()
                .for_each(|warning| tracing::warn!("{warning}"));
        }
        None => {}
    }
    let checkpointing = store.zip(settings).map(|(store, settings)| Checkpointing {
        store,
        every: settings.every,
        oldest: if resumed { 0 } else { id },
        last: restored.map(|(_, file)| file),
    });
    let tasks = launcher.start(deployment)?;
    Ok(Coordinator::new(control.clone(), launcher, tasks, first, checkpointing))
}

fn find(start: &Start, store: Option<&Store>) -> Result<Option<(Checkpoint, PathBuf)>> {
    let (found, delivered) = match (start, store) {
        (Start::Restore(path), _) => {
            let none = || Error::Refused(format!("there is no checkpoint in {}", path.display()));
            (Some(store::latest(path)?.ok_or_else(none)?), true)
        }
        (Start::Resume, Some(store)) => (store::latest(store.dir())?, store.is_finished()),
        _ => (None, false),
    };
    match found {
        Some((checkpoint, file)) if checkpoint.terminal && delivered => {
            Err(Error::Refused(format!(
                "the job has already finished: {} was taken at the end of its input\nhelp: `--fresh` runs it again",
                file.display()
            )))
        }
        found => Ok(found),
    }
}

impl Graphs {
    /// What a user should know of the sources and sinks that a checkpoint cannot take back.
    pub fn replay_warnings(&self) -> Vec<String> {
        self.pipeline.transformations.iter().filter_map(replay_warning).collect()
    }

    /// Those of the sinks alone.
    pub(super) fn sink_warnings(&self) -> impl Iterator<Item = String> {
        let steps = self.pipeline.transformations.iter();
        steps.filter(|step| matches!(step.operation, Operation::Sink(_))).filter_map(replay_warning)
    }
}

fn replay_warning(step: &Transformation) -> Option<String> {
    let (traits, effect) = match &step.operation {
        Operation::Source(source) => (
            source.traits(),
            "cannot replay: what it read after the last checkpoint is lost in a crash",
        ),
        Operation::Sink(sink) => (
            sink.traits(),
            "cannot take output back: what it wrote after the last checkpoint repeats after a crash",
        ),
        _ => return None,
    };
    (!traits.exactly_once).then(|| format!("step `{}`: {} {effect}", step.id, traits.kind))
}

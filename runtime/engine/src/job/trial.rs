//! Finds out whether a job would resume, and starts nothing.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use wasmill_sandbox::{Limits, Loader};

use super::deploy::DeploymentSpec;
use super::start::Restored;
use super::{CheckedJob, Control, Environment, Start};
use crate::checkpoint::{Checkpoint, restore};
use crate::connector::Connectors;
use crate::exchange::Barrier;
use crate::graph::{Graphs, NodeKind};
use crate::storage::{ObjectStore, is_locked, is_remote};
use crate::{Error, Result, metrics};

/// What a job would resume from.
pub struct Resumption {
    /// The checkpoint.
    pub file: PathBuf,
    /// Whether a job is running with the folder, and so with the input and output files.
    pub is_running: bool,
}

impl CheckedJob {
    /// Does all that a start does to restore the job: it migrates state, tries key functions, and
    /// compares input and output files. It connects to nothing but `objects` and what holds those
    /// files, and changes nothing. The error is that of the start.
    pub fn try_resume(
        self,
        start: &Start,
        loader: &Loader,
        objects: Arc<dyn ObjectStore>,
    ) -> Result<Option<Resumption>> {
        let attempt = || self.restore_and_drop(start, loader, objects);
        Limits::with_thread_stack(attempt).map_err(Error::io("cannot start a thread"))?
    }

    fn restore_and_drop(
        mut self,
        start: &Start,
        loader: &Loader,
        objects: Arc<dyn ObjectStore>,
    ) -> Result<Option<Resumption>> {
        super::check_state_dir(&self.graphs.plan)?;
        let environment = Environment::of_machine(&self.graphs.plan, loader.clone(), objects);
        let dir = self
            .graphs
            .plan
            .checkpoints
            .as_ref()
            .map(|it| it.dir.clone())
            .filter(|dir| dir.is_dir() || is_remote(dir));
        let control = Control::new(self.graphs, environment, mpsc::channel().0);
        let Some(Restored { checkpoint, file }) =
            Restored::at_start(&control, start, dir.as_deref())?
        else {
            return Ok(None);
        };
        let graphs = control.graphs();
        let states = restore::assign(&graphs, &checkpoint).map_err(Error::Refused)?;
        let is_running = dir.is_some_and(|dir| is_locked(&dir));
        let is_compared = |step: &usize| {
            let mut nodes =
                graphs.stream.nodes.iter().zip(&states).filter(|(node, _)| node.step == *step);
            nodes.any(|(node, saved)| match &node.kind {
                NodeKind::Source(source) => source.kind == "file" && saved.is_some(),
                NodeKind::Sink(sink) => sink.file.is_some(),
                _ => false,
            })
        };
        self.connectors.retain(|step, _| !is_running && is_compared(step));
        control.try_restore(&graphs, &checkpoint, &self.connectors)?;
        Ok(Some(Resumption { file, is_running }))
    }
}

impl Control {
    /// Fails as a deployment of `graphs` from `checkpoint` would. It changes nothing.
    pub(super) fn try_restore(
        &self,
        graphs: &Graphs,
        checkpoint: &Checkpoint,
        connectors: &Connectors,
    ) -> Result {
        let spec = DeploymentSpec {
            graphs,
            states: &restore::assign(graphs, checkpoint).map_err(Error::Refused)?,
            first: Barrier { id: 0, snapshot: false, last: false, savepoint: false, swap: None },
            ended: checkpoint.terminal,
            rewinds: checkpoint.rewinds,
            connectors,
            retained: None,
            metrics: Arc::new(metrics::for_job(graphs)),
            origins: self.origins.clone(),
            environment: &self.environment,
            report: Arc::new(|_, _| ()),
            report_loss: Arc::new(drop),
        };
        spec.try_restore()
    }
}

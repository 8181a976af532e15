//! Deploys an attempt's tasks: at the start, after a worker's death, and for an apply or a rewind.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Supervisor, notify};
use crate::checkpoint::{Checkpoint, restore};
use crate::connector::Connectors;
use crate::coordinator::{Attempt, Event, JobShape, Snapshot, TaskRole};
use crate::exchange::Barrier;
use crate::graph::{Graphs, NodeKind, StreamNode};
use crate::job::checkpointer::{self, CheckpointWriter};
use crate::job::control::Work;
use crate::job::retained::Retained;
use crate::job::start::Restored;
use crate::job::{Apply, DeploymentSpec, PARENT, Rewind, Start, TaskGateway, Version, place};
use crate::metrics::{self, Metrics};
use crate::status::Status;
use crate::task::{RequestId, TaskCommand};
use crate::{Error, Result};

/// An attempt whose tasks are built, and have done nothing.
pub struct Built {
    gateways: Vec<Arc<dyn TaskGateway>>,
    first: Barrier,
    metrics: Arc<Metrics>,
    retained: Retained,
}

/// What the next attempt is, once a relaunch can no longer be refused.
pub enum Next {
    /// With the status of the job so far.
    Apply(Built, Version, Connectors, Box<Status>),
    /// Its tasks are built once the old ones have let go of the files that are to be cut back.
    Rewind(Checkpoint, Version),
}

/// What an attempt is built from.
struct AttemptSpec<'a> {
    attempt: Attempt,
    barrier_id: u64,
    graphs: &'a Graphs,
    checkpoint: Option<&'a Checkpoint>,
    connectors: &'a Connectors,
    retained: Retained,
}

impl Supervisor {
    /// Starts the tasks of `attempt`. No earlier one is running.
    pub(super) fn launch(
        &mut self,
        attempt: Attempt,
        barrier_id: u64,
        stop: Option<TaskCommand>,
    ) -> Result<Barrier> {
        let mut earlier = None;
        let is_restart = self.next.is_none() && self.starting.is_none();
        let (built, version) = match self.next.take() {
            Some(Next::Apply(built, version, connectors, status)) => {
                (self.connectors, earlier) = (connectors, Some(status));
                (built, version)
            }
            Some(Next::Rewind(checkpoint, version)) => {
                self.control.live().version = version.clone();
                (self.rebuild(attempt, barrier_id, Some(&checkpoint))?, version)
            }
            None => {
                let version = self.control.live().version.clone();
                (self.restart(attempt, barrier_id)?, version)
            }
        };
        self.retained = built.retained;
        self.retained.want_operators(&BTreeSet::new());
        self.probations.clear();
        self.control.connect(attempt, version, built.metrics, earlier, built.gateways);
        // Only now, so that a status with this count lists the new workers.
        self.control.live().restarts += u32::from(is_restart);
        if let Some(stop) = stop {
            self.control.tell(stop);
        }
        self.cluster.start().map(|()| built.first)
    }

    /// Builds the job's first attempt, or the one after a worker's death.
    fn restart(&mut self, attempt: Attempt, barrier_id: u64) -> Result<Built> {
        if let Some((start, restored)) = self.starting.take() {
            let checkpoint = restored.as_ref().map(|restored| &restored.checkpoint);
            let built = self.rebuild(attempt, barrier_id, checkpoint);
            match built {
                Ok(_) => self.begin_run(&start, restored)?,
                Err(_) => self.starting = Some((start, restored)),
            }
            self.control.live().restarts = attempt;
            return built;
        }
        let last = self.checkpoints.as_ref().and_then(|writer| writer.last.as_ref());
        let restored = last.map(|file| Restored::latest(&self.control, file, &self.dropped));
        let checkpoint = restored.transpose()?.flatten().map(|restored| restored.checkpoint);
        let built = self.rebuild(attempt, barrier_id, checkpoint.as_ref());
        let built = built.inspect_err(|_| self.control.live().restarts += 1)?;
        self.control.graphs().sink_warnings().for_each(|warning| tracing::warn!("{warning}"));
        Ok(built)
    }

    /// Nothing has refused to start, so the checkpoint folder is now this run's.
    fn begin_run(&self, start: &Start, restored: Option<Restored>) -> Result {
        if let Some(CheckpointWriter { store, .. }) = &self.checkpoints {
            if !matches!(start, Start::Resume) {
                store.remove_restore_points(|_| true)?;
            }
            if matches!(start, Start::Fresh) {
                store.clear()?;
            }
            store.set_finished(false)?;
        }
        if let Some(restored) = restored {
            restored.announce(&self.control.graphs());
        }
        Ok(())
    }

    /// Builds the running version's tasks.
    fn rebuild(
        &mut self,
        attempt: Attempt,
        barrier_id: u64,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Built> {
        let (graphs, connectors) = (&self.control.graphs(), &self.connectors.clone());
        let retained = self.retained.clone();
        self.build(AttemptSpec { attempt, barrier_id, graphs, checkpoint, connectors, retained })
    }

    fn build(&mut self, spec: AttemptSpec<'_>) -> Result<Built> {
        let AttemptSpec { attempt, barrier_id, graphs, checkpoint, connectors, mut retained } =
            spec;
        let states = match checkpoint {
            Some(checkpoint) => restore::assign(graphs, checkpoint).map_err(Error::Refused)?,
            None => vec![None; graphs.stream.nodes.len()],
        };
        // An attempt begins with a checkpoint, so that one accounts for each sink before it has
        // output. After a terminal one the sources have no positions, and must not pass for running.
        let ended = checkpoint.is_some_and(|checkpoint| checkpoint.terminal);
        let snapshot = self.checkpoints.is_some() && !ended;
        let first = Barrier { id: barrier_id, snapshot, last: false, savepoint: false, swap: None };

        let (control, metrics) = (&self.control, Arc::new(metrics::for_job(graphs)));
        let (reports, losses) = (control.messages.clone(), control.messages.clone());
        let gateways = self.cluster.deploy(DeploymentSpec {
            graphs,
            states: &states,
            first,
            ended,
            rewinds: checkpoint.is_some_and(|checkpoint| checkpoint.rewinds),
            connectors,
            retained: Some(&mut retained),
            metrics: metrics.clone(),
            origins: control.origins.clone(),
            environment: &control.environment,
            report: Arc::new(move |task, report| {
                notify(&reports, Event::Task(attempt, task, report))
            }),
            report_loss: Arc::new(move |why| notify(&losses, Event::WorkerLost(attempt, why))),
        })?;
        Ok(Built { gateways, first, metrics, retained })
    }

    /// Does all of a relaunch that could fail, while the old tasks are halted at `snapshot`. The
    /// last of that is to make it durable. An error leaves everything as it was.
    pub(super) fn prepare(
        &mut self,
        request: RequestId,
        snapshot: Snapshot,
        attempt: Attempt,
    ) -> Result<JobShape> {
        let next = match &self.requests[&request].0 {
            Work::Apply(apply) => self.prepare_apply(*apply.clone(), snapshot, attempt),
            Work::Rewind(rewind) => self.prepare_rewind(*rewind.clone(), snapshot),
            _ => unreachable!("request {request} is no relaunch"),
        };
        let next = next.inspect_err(|_| self.cluster.discard())?;
        let (Next::Apply(_, version, ..) | Next::Rewind(_, version)) = self.next.insert(next);
        Ok(shape_of(&version.graphs, self.cluster.workers()))
    }

    fn prepare_apply(
        &mut self,
        mut apply: Apply,
        snapshot: Snapshot,
        attempt: Attempt,
    ) -> Result<Next> {
        let halted = checkpointer::assemble(snapshot, &self.control.live().version);
        let checkpoint = apply.carry_over(&halted);
        apply.keep_servers(&self.connectors);
        let built = self.build(AttemptSpec {
            attempt,
            barrier_id: checkpoint.id + 1,
            graphs: &apply.version.graphs,
            checkpoint: Some(&checkpoint),
            connectors: &apply.connectors,
            retained: self.retained.subset(&apply.unchanged),
        })?;
        // The other job's output cannot be made again, so no rewind may go back across it.
        self.restore_points().try_for_each(|store| store.remove_restore_points(|_| true))?;
        if checkpoint != halted {
            self.commit(&checkpoint)?;
        }
        Ok(Next::Apply(built, apply.version, apply.connectors, Box::new(self.control.status())))
    }

    fn prepare_rewind(&mut self, rewind: Rewind, snapshot: Snapshot) -> Result<Next> {
        let id = snapshot.id;
        let halted = checkpointer::assemble(snapshot, &self.control.live().version);
        rewind.check_sources(&halted, &self.connectors)?;
        let Rewind { point, version, .. } = rewind;
        let (modules, applied) = (version.swapped.clone(), version.graphs.plan.applied.clone());
        let from = point.id;
        let checkpoint = Checkpoint { id, modules, applied, rewinds: true, ..point };
        self.control.try_restore(&version.graphs, &checkpoint, &self.connectors)?;
        // Later ones are of output that is about to go.
        self.restore_points()
            .try_for_each(|store| store.remove_restore_points(|it| it.id > from))?;
        self.commit(&checkpoint)?;
        if let Some(writer) = &mut self.checkpoints {
            writer.oldest = id;
        }
        Ok(Next::Rewind(checkpoint, version))
    }

    /// Writes the checkpoint with which a relaunch takes effect, if the job takes any.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result {
        if self.checkpoints.is_none() {
            return Ok(());
        }
        match self.write(checkpoint) {
            Event::CheckpointFailed(error, Some(file)) => Err(Error::InDoubt(format!(
                "{error}; {} cannot be removed either, and a resume from it has the change",
                file.display()
            ))),
            Event::CheckpointFailed(error, None) | Event::OutputLost(error) => Err(error),
            _ => Ok(()),
        }
    }
}

pub fn shape_of(graphs: &Graphs, workers: usize) -> JobShape {
    let nodes = &graphs.stream.nodes;
    let tasks = graphs.execution.subtasks.iter().zip(place(graphs, workers));
    let acknowledges = |node: &StreamNode| match &node.kind {
        NodeKind::Source(source) => source.acknowledges,
        _ => false,
    };
    let holds_records = |node: &StreamNode| {
        node.window.is_some() || matches!(node.kind, NodeKind::Process(_) | NodeKind::Join(_))
    };
    JobShape {
        tasks: tasks
            .map(|(task, place)| TaskRole {
                is_source: task.gates.is_empty(),
                in_worker: place != PARENT,
            })
            .collect(),
        checkpoint_interval: graphs.plan.checkpoints.as_ref().map(|it| it.every),
        acknowledges: nodes.iter().any(acknowledges),
        holds_records: nodes.iter().any(holds_records),
    }
}

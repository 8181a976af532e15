//! Feeds the coordinator its events, and carries its effects out.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::checkpointer::{self, CheckpointWriter, Failure};
use super::cluster::Cluster;
use super::control::{Message, Work};
use super::deploy::DeploymentSpec;
use super::start::Restored;
use super::workers::{PARENT, RetainedConnectors, place, separate};
use super::{CheckedJob, Control, Environment, Start, summary};
use crate::checkpoint::restore;
use crate::checkpoint::shared_files::Registry;
use crate::checkpoint::store::Store;
use crate::connector::Connectors;
use crate::coordinator::{Attempt, Coordinator, Effect, Event, JobShape, Snapshot, TaskRole};
use crate::exchange::Barrier;
use crate::graph::{Graphs, NodeKind, StreamNode};
use crate::status::JobState;
use crate::task::{RequestId, TaskCommand};
use crate::{Error, Result};

/// How often the counters are sampled, for rates.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// How long that waits for the workers' counters.
const SAMPLE_TIMEOUT: Duration = Duration::from_millis(100);

/// Runs one job, from the deployment of its tasks to its end. One thread owns it.
pub struct Supervisor {
    control: Control,
    coordinator: Coordinator,
    inbox: Receiver<Message>,
    cluster: Box<dyn Cluster>,
    connectors: Connectors,
    checkpoints: Option<CheckpointWriter>,
    /// With workers and checkpoints, which is when a job can restart.
    retained: Option<RetainedConnectors>,
    /// How the job starts, until its first tasks have.
    starting: Option<(Start, Option<Restored>)>,
    /// The steps whose state is not restored, until the job has a checkpoint of its own.
    dropped: Vec<String>,
    /// The requests that the coordinator has yet to answer, and who waits for each.
    requests: BTreeMap<RequestId, (Work, Sender<Result>)>,
    sample_at: Instant,
    outcome: Option<Result>,
}

impl Supervisor {
    /// Opens sources, functions and sinks, restores state, and starts the tasks. If anything
    /// refuses to start, no output and no checkpoint has been touched.
    pub fn start(
        CheckedJob { graphs, connectors }: CheckedJob,
        start: &Start,
        environment: Environment,
        cluster: Box<dyn Cluster>,
    ) -> Result<Self> {
        let graphs = if cluster.workers() > 0 { separate(graphs) } else { graphs };
        let (shape, settings) =
            (shape_of(&graphs, cluster.workers()), graphs.plan.checkpoints.clone());
        let open = |dir| Store::open(&environment.storage, dir);
        let store = settings.as_ref().map(|settings| open(&settings.dir)).transpose()?;
        let (messages, inbox) = mpsc::channel();
        let control = Control::new(graphs, environment, messages);
        let restored = Restored::at_start(&control, start, store.as_ref().map(Store::dir))?;

        let first_id = store.as_ref().map_or(Ok(1), Store::next_id)?;
        let is_resume = restored.is_some() && matches!(start, Start::Resume);
        let checkpoints = store.map(|store| CheckpointWriter {
            shared: Registry::new(control.environment.storage.clone(), store.dir()),
            store,
            oldest: if is_resume { 0 } else { first_id },
            last: restored.as_ref().map(|restored| restored.file.clone()),
        });
        let (coordinator, deploy) = Coordinator::new(shape, first_id);
        let mut supervisor = Supervisor {
            sample_at: control.environment.clock.now() + SAMPLE_INTERVAL,
            retained: (checkpoints.is_some() && cluster.workers() > 0).then(Default::default),
            dropped: control.graphs().plan.state.dropped.clone(),
            control,
            coordinator,
            inbox,
            cluster,
            connectors,
            checkpoints,
            starting: Some((start.clone(), restored)),
            requests: BTreeMap::new(),
            outcome: None,
        };
        supervisor.carry_out(vec![deploy]);
        supervisor.outcome.take().transpose()?;
        Ok(supervisor)
    }

    /// The job's controls.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Runs the job to its end.
    pub fn run(mut self) -> Result {
        loop {
            let timeout = self.deadline().saturating_duration_since(self.now());
            self.step(timeout);
            if let Some(outcome) = self.take_outcome() {
                return outcome;
            }
        }
    }

    /// When [`Self::step`] has something to do even if no message comes.
    pub fn deadline(&self) -> Instant {
        self.coordinator.deadline().map_or(self.sample_at, |own| own.min(self.sample_at))
    }

    /// Handles the next message, if one comes within `timeout`, and whatever is due. Returns
    /// whether there was a message.
    pub fn step(&mut self, timeout: Duration) -> bool {
        let message = self.inbox.recv_timeout(timeout).ok();
        let had_message = message.is_some();
        let event = match message {
            None => Event::Tick,
            Some(Message::Event(event)) => event,
            Some(Message::Request { id, request, work, reply }) => {
                self.requests.insert(id, (work, reply));
                Event::Request(id, request)
            }
        };
        let now = self.now();
        if self.sample_at <= now {
            self.sample_at = now + SAMPLE_INTERVAL;
            self.control.sample_metrics(SAMPLE_TIMEOUT);
        }
        let effects = self.coordinator.handle(event, now);
        self.carry_out(effects);
        had_message
    }

    /// How the job has ended, once it has. After that it takes no further step.
    pub fn take_outcome(&mut self) -> Option<Result> {
        self.outcome.take()
    }

    fn now(&self) -> Instant {
        self.control.environment.clock.now()
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut effects = VecDeque::from(effects);
        while let Some(effect) = effects.pop_front() {
            if let Some(answer) = self.apply(effect) {
                effects.extend(self.coordinator.handle(answer, self.now()));
            }
        }
    }

    /// Returns the effect's answer, if it has one.
    fn apply(&mut self, effect: Effect) -> Option<Event> {
        match effect {
            Effect::Deploy { attempt, barrier_id, stop } => {
                return Some(Event::Deployed(self.deploy(attempt, barrier_id, stop)));
            }
            Effect::WriteCheckpoint { snapshot, swap } => {
                return Some(self.write_checkpoint(snapshot, swap));
            }
            Effect::WriteSavepoint(id, snapshot) => {
                let (Work::Savepoint(store), _) = &self.requests[&id] else {
                    unreachable!("request {id} is no savepoint");
                };
                let version = self.control.live().version.clone();
                let checkpoint = checkpointer::assemble(snapshot, &version);
                self.answer(id, checkpointer::write_savepoint(store, checkpoint));
            }
            Effect::Answer(id, outcome) => self.answer(id, outcome),
            Effect::Tell(command) => self.control.tell(command),
            Effect::StopWorkers => self.cluster.stop_workers(),
            Effect::Ending { has_failed: true } => self.control.live().state = JobState::Failed,
            Effect::Ending { has_failed: false } => self.control.live().state = JobState::Stopping,
            Effect::Info(text) => tracing::info!("{text}"),
            Effect::Warn(text) => tracing::warn!("{text}"),
            Effect::End(outcome) => self.outcome = Some(self.finish(outcome)),
        }
        None
    }

    fn answer(&mut self, id: RequestId, outcome: Result) {
        let (work, reply) = self.requests.remove(&id).expect("a request is answered once");
        match work {
            Work::Swap(version) if outcome.is_ok() => self.control.live().version = version,
            // This frees a savepoint's folder before its caller goes on.
            work => drop(work),
        }
        // The caller may have gone.
        let _ = reply.send(outcome);
    }

    fn deploy(&mut self, attempt: Attempt, id: u64, stop: Option<TaskCommand>) -> Result<Barrier> {
        let (control, graphs) = (&self.control, self.control.graphs());
        let reread;
        let restored = match (&self.starting, &self.checkpoints) {
            (Some((_, restored)), _) => restored.as_ref(),
            (None, Some(CheckpointWriter { last: Some(file), .. })) => {
                reread = Restored::latest(control, file, &self.dropped)?;
                reread.as_ref()
            }
            (None, _) => None,
        };
        let states = match restored {
            Some(it) => restore::assign(&graphs, &it.checkpoint).map_err(Error::Refused)?,
            None => vec![None; graphs.stream.nodes.len()],
        };
        // An attempt begins with a checkpoint, so that one accounts for each sink before it has
        // output. After a terminal one the sources have no positions, and must not pass for running.
        let ended = restored.is_some_and(|restored| restored.checkpoint.terminal);
        let snapshot = self.checkpoints.is_some() && !ended;
        let first = Barrier { id, snapshot, last: false, swap: None };

        control.metrics.iter().flatten().for_each(|metrics| metrics.mirror(Default::default()));
        let (reports, losses) = (control.messages.clone(), control.messages.clone());
        let gateways = self.cluster.deploy(DeploymentSpec {
            graphs: &graphs,
            states: &states,
            first,
            ended,
            connectors: &self.connectors,
            retained: self.retained.as_mut(),
            metrics: control.metrics.clone(),
            origins: control.origins.clone(),
            environment: &control.environment,
            report: Arc::new(move |task, report| {
                notify(&reports, Event::Task(attempt, task, report))
            }),
            report_loss: Arc::new(move |why| notify(&losses, Event::WorkerLost(attempt, why))),
        })?;

        match self.starting.take() {
            Some((start, restored)) => self.begin_run(&start, restored)?,
            None => graphs.sink_warnings().for_each(|warning| tracing::warn!("{warning}")),
        }
        self.control.connect(attempt, gateways);
        if let Some(stop) = stop {
            self.control.tell(stop);
        }
        self.cluster.start().map(|()| first)
    }

    /// Nothing has refused to start, so the checkpoint folder is now this run's.
    fn begin_run(&self, start: &Start, restored: Option<Restored>) -> Result {
        if let Some(CheckpointWriter { store, .. }) = &self.checkpoints {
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

    fn write_checkpoint(&mut self, snapshot: Snapshot, swap: Option<RequestId>) -> Event {
        let version = match swap.map(|id| &self.requests[&id].0) {
            Some(Work::Swap(version)) => version.clone(),
            _ => self.control.live().version.clone(),
        };
        let checkpoint = checkpointer::assemble(snapshot, &version);
        let writer = self.checkpoints.as_mut().expect("the job takes checkpoints");
        match writer.write(&checkpoint) {
            Ok(()) => self.dropped.clear(),
            Err(Failure::NotWritten(error, remains)) => {
                return Event::CheckpointFailed(error, remains);
            }
            Err(Failure::StateLost(error)) => {
                self.control.tell(TaskCommand::ForgetSnapshots);
                return Event::CheckpointFailed(error, None);
            }
            Err(Failure::OutputLost(error)) => return Event::OutputLost(error),
        }
        let time = self.control.environment.clock.epoch_micros() / 1000;
        self.control.live().checkpoint = Some(checkpointer::status(&checkpoint, time));
        Event::CheckpointWritten
    }

    fn finish(&mut self, outcome: Result<bool>) -> Result {
        self.cluster.stop_workers();
        let graphs = self.control.graphs();
        summary::log(&graphs, &self.control.metrics);
        self.control.live().is_drained = self.checkpoints.is_none() || matches!(outcome, Ok(true));
        let result = match (outcome, self.checkpoints.take()) {
            (Ok(true), Some(checkpoints)) => checkpoints.store.set_finished(true),
            (Ok(_), _) => Ok(()),
            (Err(error), _) => Err(summary::explain(&graphs, error)),
        };
        let has_failed = !matches!(result, Ok(()) | Err(Error::OutputClosed));
        self.control.disconnect(if has_failed { JobState::Failed } else { JobState::Finished });
        result
    }
}

/// A job that has ended needs no events.
fn notify(inbox: &Sender<Message>, event: Event) {
    let _ = inbox.send(Message::Event(event));
}

fn shape_of(graphs: &Graphs, workers: usize) -> JobShape {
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

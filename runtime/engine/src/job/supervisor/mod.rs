//! Feeds the coordinator its events, and carries its effects out.

mod launch;
mod undo;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use launch::{Next, shape_of};

use super::checkpointer::{self, CheckpointWriter, Failure};
use super::cluster::Cluster;
use super::control::{Message, Work};
use super::retained::Retained;
use super::start::Restored;
use super::workers::separate;
use super::{CheckedJob, Control, Environment, Start, Version, summary};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::shared_files::Registry;
use crate::checkpoint::store::{RestorePoint, Store};
use crate::connector::Connectors;
use crate::coordinator::{Coordinator, Effect, Event, Request, Snapshot};
use crate::state::Folder;
use crate::status::JobState;
use crate::task::{RequestId, TaskCommand, Verdict};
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
    /// Without checkpoints, where the restore points are.
    scratch: Option<(Store, Folder)>,
    /// That of the swap which is under way.
    new_point: Option<RestorePoint>,
    /// For each module, its last swap and the version before that.
    probations: BTreeMap<String, (RequestId, Version)>,
    retained: Retained,
    next: Option<Next>,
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
        let mut control = Control::new(graphs, environment, messages);
        control.has_workers = cluster.workers() > 0;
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
            scratch: None,
            new_point: None,
            probations: BTreeMap::new(),
            retained: Retained::new(checkpoints.is_some() && control.has_workers),
            next: None,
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
                self.admit(id, request, work, reply)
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

    fn admit(
        &mut self,
        id: RequestId,
        request: Request,
        work: Work,
        reply: Sender<Result>,
    ) -> Event {
        let is_stale = work.base().is_some_and(|base| !Arc::ptr_eq(base, &self.control.graphs()));
        if let (Work::Apply(apply), false) = (&work, is_stale) {
            self.retained.want_operators(&apply.unchanged);
        }
        self.requests.insert(id, (work, reply));
        if !is_stale {
            return Event::Request(id, request);
        }
        self.control.tell(TaskCommand::Verdict(id, Verdict::Refused));
        self.answer(id, Err(Error::Refused("another change has come first; try again".into())));
        Event::Tick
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
                return Some(Event::Deployed(self.launch(attempt, barrier_id, stop)));
            }
            Effect::Prepare { request, snapshot, attempt } => {
                return Some(Event::Prepared(self.prepare(request, snapshot, attempt)));
            }
            Effect::WriteCheckpoint { snapshot, swap } => {
                return Some(self.write_checkpoint(snapshot, swap));
            }
            Effect::WriteSavepoint(id, snapshot) => {
                let outcome = match &self.requests[&id].0 {
                    Work::Savepoint(store) => {
                        let checkpoint =
                            checkpointer::assemble(snapshot, &self.control.live().version);
                        checkpointer::write_savepoint(store, checkpoint)
                    }
                    Work::RestorePoint(module) => {
                        self.write_restore_point(snapshot, module.clone())
                    }
                    _ => unreachable!("request {id} is no savepoint"),
                };
                self.answer(id, outcome);
            }
            Effect::FellBack(swap, why) => self.fell_back(swap, why),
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
            Work::Swap(swap) => {
                if !swap.is_rollback {
                    self.settle_restore_points(&swap.module, outcome.is_ok());
                }
                if outcome.is_ok() {
                    let before = std::mem::replace(&mut self.control.live().version, swap.version);
                    self.probations.insert(swap.module, (id, before));
                }
            }
            Work::Apply(_) if outcome.is_err() => self.retained.want_operators(&BTreeSet::new()),
            // This frees a savepoint's folder before its caller goes on.
            work => drop(work),
        }
        // The caller may have gone.
        let _ = reply.send(outcome);
    }

    fn write_checkpoint(&mut self, snapshot: Snapshot, swap: Option<RequestId>) -> Event {
        let version = match swap.map(|id| &self.requests[&id].0) {
            Some(Work::Swap(swap)) => swap.version.clone(),
            _ => self.control.live().version.clone(),
        };
        self.write(&checkpointer::assemble(snapshot, &version))
    }

    fn write(&mut self, checkpoint: &Checkpoint) -> Event {
        let writer = self.checkpoints.as_mut().expect("the job takes checkpoints");
        match writer.write(checkpoint) {
            Ok(()) => self.dropped.clear(),
            Err(Failure::NotWritten(error, remains)) => {
                return Event::CheckpointFailed(error, remains);
            }
            Err(Failure::StateLost(error)) => {
                self.control.tell(TaskCommand::ForgetSnapshots);
                return Event::CheckpointFailed(error, None);
            }
            Err(Failure::OutputLost(error) | Failure::TakenOver(error)) => {
                return Event::OutputLost(error);
            }
        }
        let time = self.control.environment.clock.epoch_micros() / 1000;
        self.control.live().checkpoint = Some(checkpointer::status(checkpoint, time));
        Event::CheckpointWritten
    }

    fn finish(&mut self, outcome: Result<bool>) -> Result {
        self.cluster.discard();
        self.cluster.stop_workers();
        // A source that serves writes to the checkpoint folder, which is about to be unlocked.
        self.connectors.clear();
        let graphs = self.control.graphs();
        if outcome
            .as_ref()
            .is_err_and(|error| !matches!(error, Error::Cancelled | Error::OutputClosed))
            && self.starting.is_none()
        {
            summary::log_answered_input(&graphs);
        }
        summary::log(&graphs, &self.control.live().metrics);
        self.control.live().is_drained = self.checkpoints.is_none() || matches!(outcome, Ok(true));
        let result = match (outcome, self.checkpoints.take()) {
            (Ok(true), Some(checkpoints)) => checkpoints.store.set_finished(true),
            (Ok(_), _) => Ok(()),
            (Err(error), _) => Err(summary::explain(&graphs, error)),
        };
        if let Some(mirror) = &self.control.environment.mirror {
            mirror.clear();
        }
        let has_failed = !matches!(result, Ok(()) | Err(Error::OutputClosed));
        self.control.disconnect(if has_failed { JobState::Failed } else { JobState::Finished });
        result
    }
}

/// A job that has ended needs no events.
fn notify(inbox: &Sender<Message>, event: Event) {
    let _ = inbox.send(Message::Event(event));
}

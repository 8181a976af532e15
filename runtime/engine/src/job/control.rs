//! What other threads may ask of a running job.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use parking_lot::{Mutex, MutexGuard};
use std::time::Duration;

use super::collect_status::Samples;
use super::{Environment, TaskGateway, Version, tap};
use crate::checkpoint::store::Store;
use crate::coordinator::{Attempt, Event, Request};
use crate::fault::Origins;
use crate::graph::Graphs;
use crate::metrics::{self, Metrics};
use crate::status::{CheckpointStatus, JobState, SwapStatus};
use crate::task::{NodeOutputs, RequestId, Tap, TapSender, TaskCommand};
use crate::{Error, Result};

/// What the supervisor's inbox holds.
pub enum Message {
    Event(Event),
    Request { id: RequestId, request: Request, work: Work, reply: Sender<Result> },
}

/// What the supervisor needs to carry a request out, and the coordinator does not.
pub enum Work {
    Savepoint(Store),
    Swap(Version),
}

/// Steers and observes a job from any thread.
#[derive(Clone)]
pub struct Control {
    pub(super) messages: Sender<Message>,
    pub(super) environment: Environment,
    pub(super) metrics: Arc<Metrics>,
    pub(super) origins: Origins,
    live: Arc<Mutex<Live>>,
    /// Held for the whole of a swap, which puts swaps in order.
    pub(super) swap_lock: Arc<Mutex<()>>,
}

/// What changes while the job runs, beside its counters.
pub(super) struct Live {
    pub version: Version,
    pub state: JobState,
    pub swaps: VecDeque<SwapStatus>,
    pub checkpoint: Option<CheckpointStatus>,
    pub is_drained: bool,
    pub samples: Samples,
    pub attempt: Attempt,
    /// To the tasks of that attempt.
    pub gateways: Vec<Arc<dyn TaskGateway>>,
    /// Each new attempt gets these too. `None` once the job has ended.
    taps: Option<Vec<(NodeOutputs, TapSender)>>,
    last_request: RequestId,
}

/// A savepoint or a swap that the job is working on. Dropping this does not call it off.
pub struct PendingRequest(pub(super) Receiver<Result>);

impl PendingRequest {
    /// Waits for the outcome.
    pub fn wait(self) -> Result {
        self.0.recv().unwrap_or_else(|_| Err(has_ended()))
    }

    /// Takes the outcome, if there is one yet.
    pub fn poll(&self) -> Option<Result> {
        match self.0.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(has_ended())),
        }
    }
}

fn has_ended() -> Error {
    Error::Refused("the job has ended".into())
}

impl Control {
    /// The job, with the modules that it runs now.
    pub fn graphs(&self) -> Arc<Graphs> {
        self.live().version.graphs.clone()
    }

    /// Ends the job with a last checkpoint. With `drain`, or with checkpoints off, it ends as at
    /// the end of input instead. The first call decides which.
    pub fn stop(&self, drain: bool) {
        self.send(Message::Event(Event::Stop { drain }));
    }

    /// Whether the job has ended as at the end of its input, with no window left open.
    pub fn is_drained(&self) -> bool {
        self.live().is_drained
    }

    /// Ends the job at once. Records on their way are dropped.
    pub fn cancel(&self) {
        self.send(Message::Event(Event::Cancel));
    }

    /// Begins a checkpoint into `dir`, where the job never removes it.
    pub fn savepoint(&self, dir: &Path) -> Result<PendingRequest> {
        let work = Work::Savepoint(Store::open(&self.environment.storage, dir)?);
        let (id, (reply, outcome)) = (self.next_request(), mpsc::channel());
        self.send(Message::Request { id, request: Request::Savepoint, work, reply });
        Ok(PendingRequest(outcome))
    }

    /// Watches `STEP`, `STEP.errors`, `STEP.late` or `STEP.NAME`. For a sink it shows the input.
    pub fn tap(&self, stream: &str) -> Result<Tap> {
        let (outputs, value_type) = tap::resolve(&self.graphs(), stream)?;
        let (sender, tap) = Tap::new(value_type);
        // Under one lock, so that each attempt gets the tap once: here, or as it connects.
        let gateways = {
            let mut live = self.live();
            live.taps.as_mut().ok_or_else(has_ended)?.push((outputs.clone(), sender.clone()));
            live.gateways.clone()
        };
        for gateway in gateways {
            gateway.attach(&outputs, &sender);
        }
        Ok(tap)
    }

    pub(super) fn new(graphs: Graphs, environment: Environment, messages: Sender<Message>) -> Self {
        let metrics = metrics::for_job(&graphs);
        let live = Live {
            version: Version::new(graphs),
            state: JobState::Running,
            swaps: VecDeque::new(),
            checkpoint: None,
            is_drained: false,
            samples: Samples::new(&metrics, environment.clock.now()),
            attempt: 0,
            gateways: Vec::new(),
            taps: Some(Vec::new()),
            last_request: 0,
        };
        Control {
            messages,
            environment,
            metrics: Arc::new(metrics),
            origins: Origins::default(),
            live: Arc::new(Mutex::new(live)),
            swap_lock: Arc::default(),
        }
    }

    pub(super) fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock()
    }

    /// A job that has ended takes no messages, and needs none.
    pub(super) fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    pub(super) fn next_request(&self) -> RequestId {
        let mut live = self.live();
        live.last_request += 1;
        live.last_request
    }

    pub(super) fn tell(&self, command: TaskCommand) {
        for gateway in &self.live().gateways {
            gateway.send(command);
        }
    }

    /// Turns to the tasks of a new attempt, which have not started yet.
    pub(super) fn connect(&self, attempt: Attempt, gateways: Vec<Arc<dyn TaskGateway>>) {
        let taps = {
            let mut live = self.live();
            live.attempt = attempt;
            live.gateways.clone_from(&gateways);
            live.taps.clone().unwrap_or_default()
        };
        for (outputs, tap) in &taps {
            gateways.iter().for_each(|gateway| gateway.attach(outputs, tap));
        }
    }

    /// The job has ended in `state`, and so do its taps.
    pub(super) fn disconnect(&self, state: JobState) {
        let mut live = self.live();
        live.state = state;
        live.taps = None;
    }

    pub(super) fn collect_metrics(&self, timeout: Duration) {
        let gateways = self.live().gateways.clone();
        for gateway in gateways {
            gateway.collect_metrics(timeout);
        }
    }

    /// Notes the counters, for rates, and forgets the taps that nobody watches.
    pub(super) fn sample_metrics(&self, timeout: Duration) {
        self.collect_metrics(timeout);
        let mut live = self.live();
        live.samples.tick(&self.metrics, self.environment.clock.now());
        if let Some(taps) = &mut live.taps {
            taps.retain(|(_, tap)| tap.offer(&[]));
        }
    }
}

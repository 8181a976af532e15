//! What other threads may ask of a running job.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use parking_lot::{Mutex, MutexGuard};
use std::time::Duration;
use wasmill_abi::ValueType;

use super::collect_status::Samples;
use super::swap::StagedSwap;
use super::{Apply, Environment, Rewind, TaskGateway, Version, tap};
use crate::checkpoint::SwappedModule;
use crate::checkpoint::store::Store;
use crate::coordinator::{Attempt, Event, Request};
use crate::fault::Origins;
use crate::graph::Graphs;
use crate::metrics::{self, Metrics};
use crate::status::{ApplyStatus, CheckpointStatus, JobState, Status, SwapStatus};
use crate::task::{RequestId, Tap, TapSender, TaskCommand};
use crate::{Error, Result};

/// How many swaps the status lists, and how many applies.
pub const LISTED_CHANGES: usize = 20;

/// What the supervisor's inbox holds.
pub enum Message {
    Event(Event),
    Request { id: RequestId, request: Request, work: Work, reply: Sender<Result> },
}

/// What the supervisor needs to carry a request out, and the coordinator does not.
pub enum Work {
    Savepoint(Store),
    /// With the module that is about to be swapped out.
    RestorePoint(SwappedModule),
    Swap(Box<StagedSwap>),
    Apply(Box<Apply>),
    Rewind(Box<Rewind>),
}

impl Work {
    /// For a change, the job that it was worked out from.
    pub fn base(&self) -> Option<&Arc<Graphs>> {
        match self {
            Work::Savepoint(_) | Work::RestorePoint(_) => None,
            Work::Swap(swap) => Some(&swap.base),
            Work::Apply(apply) => Some(&apply.base),
            Work::Rewind(rewind) => Some(&rewind.base),
        }
    }
}

/// Steers and observes a job from any thread.
#[derive(Clone)]
pub struct Control {
    pub(super) messages: Sender<Message>,
    pub(super) environment: Environment,
    pub(super) has_workers: bool,
    pub(super) origins: Origins,
    live: Arc<Mutex<Live>>,
    /// Held for the whole of a swap, an apply or a rewind, which puts them in order.
    pub(super) swap_lock: Arc<Mutex<()>>,
}

/// What changes while the job runs.
pub(super) struct Live {
    pub version: Version,
    pub state: JobState,
    pub swaps: VecDeque<SwapStatus>,
    pub applies: VecDeque<ApplyStatus>,
    pub checkpoint: Option<CheckpointStatus>,
    /// The folder that has them.
    pub restore_points: Option<PathBuf>,
    pub metrics: Arc<Metrics>,
    /// The status before the last apply, which the counts go on from.
    pub earlier: Option<Box<Status>>,
    pub restarts: u32,
    pub is_drained: bool,
    pub samples: Samples,
    pub attempt: Attempt,
    /// To the tasks of that attempt.
    pub gateways: Vec<Arc<dyn TaskGateway>>,
    /// Each new attempt gets these too. `None` once the job has ended.
    taps: Option<Vec<OpenTap>>,
    last_request: RequestId,
}

/// A tap, with the stream and the type of values that it was opened for.
#[derive(Clone)]
struct OpenTap(String, ValueType, TapSender);

/// A savepoint or a change that the job is working on. Dropping this does not call it off.
pub struct PendingRequest(Receiver<Result>);

impl PendingRequest {
    /// Waits for the outcome.
    pub fn wait(self) -> Result {
        self.recv()
    }

    pub(super) fn failed(error: Error) -> Self {
        let (reply, outcome) = mpsc::channel();
        reply.send(Err(error)).expect("the receiver is here");
        PendingRequest(outcome)
    }

    pub(super) fn recv(&self) -> Result {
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
        Ok(self.request(Request::Savepoint, work))
    }

    pub(super) fn request(&self, request: Request, work: Work) -> PendingRequest {
        self.request_as(self.next_request(), request, work)
    }

    pub(super) fn request_as(&self, id: RequestId, request: Request, work: Work) -> PendingRequest {
        let (reply, outcome) = mpsc::channel();
        self.send(Message::Request { id, request, work, reply });
        PendingRequest(outcome)
    }

    /// Watches `STEP`, `STEP.errors`, `STEP.late` or `STEP.NAME`. For a sink it shows the input.
    pub fn tap(&self, stream: &str) -> Result<Tap> {
        // Under one lock, so that each attempt gets the tap once: here, or as it connects.
        let mut live = self.live();
        let (outputs, value_type) = tap::resolve(&live.version.graphs, stream)?;
        let (sender, tap) = Tap::new(value_type);
        let open = OpenTap(stream.to_owned(), value_type, sender.clone());
        live.taps.as_mut().ok_or_else(has_ended)?.push(open);
        let gateways = live.gateways.clone();
        drop(live);
        for gateway in gateways {
            gateway.attach(&outputs, &sender);
        }
        Ok(tap)
    }

    pub(super) fn new(graphs: Graphs, environment: Environment, messages: Sender<Message>) -> Self {
        let metrics = metrics::for_job(&graphs);
        let live = Live {
            restore_points: graphs.plan.checkpoints.as_ref().map(|it| it.dir.clone()),
            version: Version::new(graphs),
            state: JobState::Running,
            swaps: VecDeque::new(),
            applies: VecDeque::new(),
            checkpoint: None,
            is_drained: false,
            samples: Samples::new(&metrics, environment.clock.now()),
            metrics: Arc::new(metrics),
            earlier: None,
            restarts: 0,
            attempt: 0,
            gateways: Vec::new(),
            taps: Some(Vec::new()),
            last_request: 0,
        };
        Control {
            messages,
            environment,
            has_workers: false,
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

    /// Turns to the tasks of a new attempt, which have not started yet. A tap ends if its stream
    /// has gone, is hidden or has another type.
    pub(super) fn connect(
        &self,
        attempt: Attempt,
        version: Version,
        metrics: Arc<Metrics>,
        earlier: Option<Box<Status>>,
        gateways: Vec<Arc<dyn TaskGateway>>,
    ) {
        let (mut live, mut taps) = (self.live(), Vec::new());
        if let Some(open) = &mut live.taps {
            open.retain(|OpenTap(stream, value_type, sender)| {
                let found =
                    tap::resolve(&version.graphs, stream).ok().filter(|it| it.1 == *value_type);
                found.map(|(outputs, _)| taps.push((outputs, sender.clone()))).is_some()
            });
        }
        live.samples.restart(&metrics, self.environment.clock.now());
        (live.attempt, live.version, live.metrics, live.earlier) =
            (attempt, version, metrics, earlier);
        live.gateways.clone_from(&gateways);
        drop(live);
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
        let live = &mut *self.live();
        live.samples.tick(&live.metrics, self.environment.clock.now());
        if let Some(taps) = &mut live.taps {
            taps.retain(|OpenTap(.., tap)| tap.offer(&[]));
        }
    }
}

//! The workers of one attempt at running a job. They start together, and go together.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::blueprint::Blueprint;
use super::messages::{Assignment, Order, Port};
use super::process::Worker;
use super::{PARENT, Workers, place};
use crate::checkpoint::{Chunk, StepState};
use crate::element::WATERMARK_LEN;
use crate::exchange::{Mesh, Secret};
use crate::fault::Origins;
use crate::graph::{Graphs, Output};
use crate::job::Control;
use crate::job::coordinator::Event;
use crate::job::status::WorkerStatus;
use crate::metrics::Metrics;
use crate::state::owner;
use crate::task::TapSender;
use crate::{Error, Result};

pub struct Crew {
    workers: Vec<Worker>,
    /// The process of each subtask.
    pub places: Vec<usize>,
    secret: Secret,
    shared: Arc<Shared>,
    tickets: AtomicU64,
}

/// Where the workers' news goes.
pub struct Shared {
    events: Sender<Event>,
    pub metrics: Arc<Metrics>,
    pub origins: Origins,
    pub taps: Mutex<HashMap<u64, TapSender>>,
    /// The first thing that broke.
    loss: OnceLock<String>,
}

/// What the workers will say to one order.
pub struct Answers {
    answers: Receiver<Result>,
    due: usize,
    shared: Arc<Shared>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// A job that has ended needs no news.
    pub fn notify(&self, event: Event) {
        let _ = self.events.send(event);
    }

    pub fn lose(&self, why: String) {
        if self.loss.set(why).is_ok() {
            self.notify(Event::Lost);
        }
    }
}

impl Crew {
    /// Starts the processes, which have nothing to do yet.
    pub fn hire(workers: &Workers, control: &Control, origins: &Origins) -> Result<Self> {
        let shared = Shared {
            events: control.events.clone(),
            metrics: control.metrics.clone(),
            origins: origins.clone(),
            taps: Mutex::default(),
            loss: OnceLock::new(),
        };
        let mut crew = Crew {
            workers: Vec::new(),
            places: place(&control.graphs(), workers.count),
            secret: Secret::random().map_err(Error::io("cannot make a secret for the workers"))?,
            shared: Arc::new(shared),
            tickets: AtomicU64::new(1),
        };
        for number in 1..=workers.count {
            let worker = Worker::spawn(number, (workers.command)(), crew.shared.clone());
            crew.workers.push(worker.map_err(Error::io(format!("cannot start worker {number}")))?);
        }
        Ok(crew)
    }

    /// Has the workers build their tasks, with their shares of `states`.
    pub fn deploy(&self, graphs: &Graphs, states: &[Option<&StepState>]) -> Result {
        let (job, workers, secret) = (Blueprint::of(&graphs.pipeline), self.len(), self.secret);
        let assign = |here| {
            let (job, states) = (job.clone(), self.share(graphs, states, here));
            Order::Deploy(Arc::new(Assignment { job, here, workers, secret, states }))
        };
        self.ask(self.ticket(), assign).wait(Duration::MAX)
    }

    /// A worker's own key groups. Of the others it gets the watermark, which a combiner needs.
    fn share(
        &self,
        graphs: &Graphs,
        states: &[Option<&StepState>],
        worker: usize,
    ) -> BTreeMap<usize, (Option<u32>, Vec<Chunk>)> {
        let share = |(index, state): (usize, &Option<&StepState>)| {
            let node = &graphs.stream.nodes[index];
            let (state, vertex) =
                (state.filter(|_| node.kind.is_keyed())?, graphs.job.vertex_of[index]);
            let first = graphs.execution.subtasks.iter().position(|task| task.vertex == vertex)?;
            let trim = |Chunk { part, bytes }: &Chunk| {
                let place = self.places.get(first + owner(*part as usize, node.parallelism));
                let tail = bytes.len().saturating_sub(WATERMARK_LEN);
                let from = if place == Some(&worker) { 0 } else { tail };
                Chunk { part: *part, bytes: bytes.slice(from..) }
            };
            Some((index, (state.state_version, state.chunks.iter().map(trim).collect())))
        };
        states.iter().enumerate().filter_map(share).collect()
    }

    /// Has the workers run their tasks. Returns the parent's place among them, and what to tell
    /// of a connection that fails.
    pub fn start(&self) -> (Mesh, impl FnOnce(String) + Send + use<>) {
        let ports = self.workers.iter().map(|worker| worker.line.port.get().copied());
        let ports: Vec<_> =
            [None].into_iter().chain(ports).map(Option::unwrap_or_default).collect();
        self.tell(Order::Start(ports.clone()));
        let (mesh, shared) = (
            Mesh { here: PARENT, secret: self.secret, listener: None, ports },
            self.shared.clone(),
        );
        (mesh, move |why| shared.lose(why))
    }

    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn tell(&self, order: Order) {
        self.workers.iter().for_each(|worker| worker.line.send(0, order.clone(), None));
    }

    fn ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Relaxed)
    }

    /// Gives each worker the `order` for its number.
    fn ask(&self, ticket: u64, order: impl Fn(usize) -> Order) -> Answers {
        let (answer, answers) = mpsc::channel();
        for (worker, number) in self.workers.iter().zip(1..) {
            worker.line.send(ticket, order(number), Some(answer.clone()));
        }
        Answers { answers, due: self.len(), shared: self.shared.clone() }
    }

    /// Has the workers open the operators of `graphs` that use the module `name`, for a swap.
    pub fn open(&self, graphs: &Graphs, name: &str) -> Answers {
        let job = Blueprint::of(&graphs.pipeline);
        self.ask(self.ticket(), |_| Order::Open(job.clone(), name.to_owned()))
    }

    pub fn tap(&self, ports: &[(usize, Output)], tap: TapSender) -> Answers {
        let ticket = self.ticket();
        lock(&self.shared.taps).insert(ticket, tap);
        let ports = || ports.iter().map(|(node, output)| (*node, Port(*output))).collect();
        self.ask(ticket, |_| Order::Tap(ports()))
    }

    /// Brings the metrics up to date, but for those of a worker that takes longer than `patience`,
    /// and ends the taps that nobody watches.
    pub fn survey(&self, patience: Duration) {
        let closed: Vec<_> = lock(&self.shared.taps).extract_if(|_, tap| !tap.offer(&[])).collect();
        closed.into_iter().for_each(|(ticket, _)| self.tell(Order::Untap(ticket)));
        let _ = self.ask(self.ticket(), |_| Order::Survey).wait(patience);
    }

    pub fn status(&self, graphs: &Graphs) -> Vec<WorkerStatus> {
        let status = |(worker, number): (&Worker, usize)| {
            let tasks = (0..self.places.len()).filter(|task| self.places[*task] == number);
            WorkerStatus {
                pid: worker.pid,
                subtasks: tasks.map(|task| graphs.task_name(task)).collect(),
            }
        };
        self.workers.iter().zip(1..).map(status).collect()
    }

    /// Why the crew is no longer whole, if it is not.
    pub fn loss(&self) -> Option<String> {
        self.shared.loss.get().cloned()
    }

    /// Ends the processes. No news comes after this.
    pub fn dismiss(&self) {
        let _ = self.shared.loss.set("the job is ending".into());
        self.workers.iter().for_each(Worker::hang_up);
        self.workers.iter().for_each(Worker::join);
        lock(&self.shared.taps).clear();
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Answers {
    /// Waits for all of them, or for the first error.
    pub fn wait(self, patience: Duration) -> Result {
        let start = Instant::now();
        (0..self.due).try_for_each(|_| {
            let why = match self.answers.recv_timeout(patience.saturating_sub(start.elapsed())) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) => {
                    format!("a worker did not answer in {patience:?}")
                }
                Err(_) => self.shared.loss.get().cloned().unwrap_or_default(),
            };
            Err(Error::Worker(why))
        })
    }
}

//! The workers of one attempt at running a job. They start together, and go together.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use std::time::{Duration, Instant};

use super::messages::{Assignment, WorkerCommand};
use super::process::Worker;
use super::spec::JobSpec;
use super::{PARENT, Workers, place};
use crate::checkpoint::StepState;
use crate::coordinator::REQUEST_TIMEOUT;
use crate::element::WATERMARK_LEN;
use crate::exchange::{Mesh, Secret};
use crate::fault::Origins;
use crate::graph::Graphs;
use crate::job::{DeploymentSpec, TaskGateway};
use crate::metrics::Metrics;
use crate::state::{Chunk, SHARED_PART, owner};
use crate::status::WorkerStatus;
use crate::task::{NodeOutputs, Report, RequestId, TapSender, TaskCommand};
use crate::{Error, Result};

pub struct WorkerPool {
    workers: Vec<Worker>,
    /// The process of each subtask.
    places: Vec<usize>,
    secret: Secret,
    shared: Arc<Shared>,
    request_ids: AtomicU64,
}

/// Where the workers' events go.
pub struct Shared {
    pub report: Arc<dyn Fn(usize, Report) + Send + Sync>,
    report_loss: Arc<dyn Fn(String) + Send + Sync>,
    pub metrics: Arc<Metrics>,
    pub origins: Origins,
    pub taps: Mutex<HashMap<u64, TapSender>>,
    /// The first thing that broke.
    loss: OnceLock<String>,
}

/// What the workers will say to one command.
struct Answers {
    answers: Receiver<Result>,
    due: usize,
    shared: Arc<Shared>,
}

impl Shared {
    pub fn lose(&self, why: String) {
        if self.loss.set(why.clone()).is_ok() {
            (self.report_loss)(why);
        }
    }
}

impl WorkerPool {
    /// Starts the processes, which have nothing to do yet.
    pub fn spawn(workers: &Workers, spec: &DeploymentSpec<'_>) -> Result<Self> {
        let shared = Shared {
            report: spec.report.clone(),
            report_loss: spec.report_loss.clone(),
            metrics: spec.metrics.clone(),
            origins: spec.origins.clone(),
            taps: Mutex::default(),
            loss: OnceLock::new(),
        };
        let mut pool = WorkerPool {
            workers: Vec::new(),
            places: place(spec.graphs, workers.count),
            secret: Secret::random().map_err(Error::io("cannot make a secret for the workers"))?,
            shared: Arc::new(shared),
            request_ids: AtomicU64::new(1),
        };
        for number in 1..=workers.count {
            let worker = Worker::spawn(number, workers, pool.shared.clone());
            pool.workers.push(worker.map_err(Error::io(format!("cannot start worker {number}")))?);
        }
        Ok(pool)
    }

    /// Has the workers build their tasks, with their shares of `states`.
    pub fn deploy(&self, spec: &DeploymentSpec<'_>) -> Result {
        let DeploymentSpec { graphs, states, environment, .. } = *spec;
        let mirror = environment.mirror.as_ref().and_then(|mirror| mirror.root());
        let (job, workers, secret) = (JobSpec::of(graphs), self.len(), self.secret);
        let assign = |here| {
            let (job, states) = (job.clone(), self.share(graphs, states, here));
            let mirror = mirror.clone().map(Into::into);
            let assignment = Assignment { job, here, workers, secret, states, mirror };
            WorkerCommand::Deploy(Arc::new(assignment))
        };
        self.ask(self.request_id(), assign).wait(Duration::MAX)
    }

    /// The keyed steps' chunks. Format version 1 has the state itself in them, so of other workers'
    /// key groups it gets only the watermark, which a combiner needs.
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
            let trim = |chunk @ Chunk { part, bytes, .. }: &Chunk| {
                let place = self.places.get(first + owner(*part as usize, node.parallelism));
                let tail = bytes.len().saturating_sub(WATERMARK_LEN);
                let from = if place == Some(&worker) || *part >= SHARED_PART { 0 } else { tail };
                Chunk { bytes: bytes.slice(from..), ..chunk.clone() }
            };
            Some((index, (state.state_version, state.chunks.iter().map(trim).collect())))
        };
        states.iter().enumerate().filter_map(share).collect()
    }

    /// Has the workers run their tasks. Returns the parent's place among them, and what to tell
    /// of a connection that fails.
    pub fn start(&self) -> (Mesh, impl FnOnce(String) + Send + use<>) {
        let ports = self.workers.iter().map(|worker| worker.connection.port.get().copied());
        let ports: Vec<_> =
            [None].into_iter().chain(ports).map(Option::unwrap_or_default).collect();
        self.tell(WorkerCommand::Start(ports.clone()));
        let (mesh, shared) = (
            Mesh { here: PARENT, secret: self.secret, listener: None, ports },
            self.shared.clone(),
        );
        (mesh, move |why| shared.lose(why))
    }

    fn len(&self) -> usize {
        self.workers.len()
    }

    fn tell(&self, command: WorkerCommand) {
        self.workers.iter().for_each(|worker| worker.connection.send(0, command.clone(), None));
    }

    fn request_id(&self) -> u64 {
        self.request_ids.fetch_add(1, Relaxed)
    }

    /// Gives each worker the `command` for its number.
    fn ask(&self, request_id: u64, command: impl Fn(usize) -> WorkerCommand) -> Answers {
        let (answer, answers) = mpsc::channel();
        for (worker, number) in self.workers.iter().zip(1..) {
            worker.connection.send(request_id, command(number), Some(answer.clone()));
        }
        Answers { answers, due: self.len(), shared: self.shared.clone() }
    }

    /// Why the pool is no longer whole, if it is not.
    pub fn loss(&self) -> Option<String> {
        self.shared.loss.get().cloned()
    }

    /// Ends the processes. No event comes after this.
    pub fn shutdown(&self) {
        let _ = self.shared.loss.set("the job is ending".into());
        self.workers.iter().for_each(Worker::disconnect);
        self.workers.iter().for_each(Worker::join);
        self.shared.taps.lock().clear();
    }
}

impl TaskGateway for WorkerPool {
    fn send(&self, command: TaskCommand) {
        if !command.is_for_sources() {
            self.tell(WorkerCommand::Task(command));
        }
    }

    fn stage(&self, swap: RequestId, graphs: &Graphs, module: &str) -> Result {
        let (job, limits) = (JobSpec::of(graphs), graphs.modules[module].limits());
        let timeout = REQUEST_TIMEOUT
            .saturating_add(limits.compile_timeout)
            .saturating_add(limits.open_timeout);
        let stage = |_| WorkerCommand::Stage(swap, job.clone(), module.to_owned());
        self.ask(self.request_id(), stage).wait(timeout)
    }

    fn attach(&self, outputs: &NodeOutputs, tap: &TapSender) {
        let id = self.request_id();
        self.shared.taps.lock().insert(id, tap.clone());
        // If a worker has died, the next attempt gets the tap before it starts.
        if self.ask(id, |_| WorkerCommand::Tap(outputs.clone())).wait(REQUEST_TIMEOUT).is_err()
            && self.loss().is_some()
        {
            self.shared.taps.lock().remove(&id);
        }
    }

    /// It also ends the taps that nobody watches.
    fn collect_metrics(&self, timeout: Duration) {
        let closed: Vec<_> = self.shared.taps.lock().extract_if(|_, tap| !tap.offer(&[])).collect();
        for (id, _) in closed {
            self.tell(WorkerCommand::Untap(id));
        }
        // A slow worker keeps its older metrics.
        let _ = self.ask(self.request_id(), |_| WorkerCommand::CollectMetrics).wait(timeout);
    }

    fn workers(&self, graphs: &Graphs) -> Vec<WorkerStatus> {
        let status = |(worker, number): (&Worker, usize)| {
            let tasks = (0..self.places.len()).filter(|task| self.places[*task] == number);
            WorkerStatus {
                pid: worker.pid,
                subtasks: tasks.map(|task| graphs.task_name(task)).collect(),
            }
        };
        self.workers.iter().zip(1..).map(status).collect()
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl Answers {
    /// Waits for all of them, or for the first error.
    fn wait(self, timeout: Duration) -> Result {
        let start = Instant::now();
        (0..self.due).try_for_each(|_| {
            let why = match self.answers.recv_timeout(timeout.saturating_sub(start.elapsed())) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) => {
                    format!("a worker did not answer in {timeout:?}")
                }
                Err(_) => self.shared.loss.get().cloned().unwrap_or_default(),
            };
            Err(Error::Worker(why))
        })
    }
}

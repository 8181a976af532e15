//! Workers whose messages are late, and that die. Their tasks share the one process and its channels.

use std::sync::Arc;

use parking_lot::Mutex;
use wasmill_engine::graph::Graphs;
use wasmill_engine::job::{
    Cluster, Deployment, DeploymentSpec, NodeOutputs, PARENT, RequestId, TapSender, Task,
    TaskCommand, TaskExecutor, TaskGateway, place,
};
use wasmill_engine::{Error, Result};

use crate::world::{Actor, World};

/// The workers of the present attempt.
struct Attempt {
    /// The process of each task.
    places: Vec<usize>,
    report_loss: Arc<dyn Fn(String) + Send + Sync>,
}

/// Clones share their workers, so that the driver can kill those of the supervisor's.
#[derive(Clone)]
pub struct SimulatedCluster {
    world: Arc<World>,
    workers: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    attempt: Option<Attempt>,
    deployed: Option<(Attempt, Vec<(usize, Task)>)>,
    /// Whether a worker dies while the next attempt is deployed.
    fails_to_deploy: bool,
}

impl SimulatedCluster {
    pub fn new(world: &Arc<World>, workers: usize) -> Self {
        SimulatedCluster { world: world.clone(), workers, state: Arc::default() }
    }

    /// Kills a worker. The parent gets its last reports, and then hears of its death.
    pub fn kill_worker(&self) {
        let worker = self.world.random(|rng| rng.usize(1..=self.workers));
        let Some(report_loss) = self.state.lock().attempt.as_ref().map(|it| it.report_loss.clone())
        else {
            return;
        };
        self.end_worker(worker);
        self.world.enqueue(Actor::FromWorker(worker), move || report_loss("a worker died".into()));
    }

    pub fn fail_next_deployment(&self) {
        self.state.lock().fails_to_deploy = true;
    }

    fn end_worker(&self, worker: usize) {
        let places = self.state.lock().attempt.as_ref().map(|attempt| attempt.places.clone());
        for (task, _) in places.iter().flatten().enumerate().filter(|(_, place)| **place == worker)
        {
            self.world.remove(Actor::Task(task));
        }
        self.world.remove(Actor::ToWorker(worker));
    }
}

impl Cluster for SimulatedCluster {
    fn workers(&self) -> usize {
        self.workers
    }

    fn deploy(&mut self, mut spec: DeploymentSpec<'_>) -> Result<Vec<Arc<dyn TaskGateway>>> {
        if std::mem::take(&mut self.state.lock().fails_to_deploy) {
            return Err(Error::WorkerLost("a worker died as it started".into()));
        }
        let (places, report_loss) = (place(spec.graphs, self.workers), spec.report_loss.clone());
        let (world, report_now, place_of) = (self.world.clone(), spec.report, places.clone());
        spec.report = Arc::new(move |task, report| match place_of[task] {
            PARENT => report_now(task, report),
            worker => {
                let report_later = report_now.clone();
                world.enqueue(Actor::FromWorker(worker), move || report_later(task, report));
            }
        });
        let Deployment { executor, tasks, .. } =
            Deployment::new(spec, &vec![PARENT; places.len()], PARENT)?;
        let tasks_of = |process| executor.subset(|task| places[task] == process);
        let mut gateways: Vec<Arc<dyn TaskGateway>> = vec![Arc::new(tasks_of(PARENT))];
        for worker in 1..=self.workers {
            let (world, actor) = (self.world.clone(), Actor::ToWorker(worker));
            gateways.push(Arc::new(WorkerGateway { world, actor, tasks: tasks_of(worker) }));
        }
        self.state.lock().deployed = Some((Attempt { places, report_loss }, tasks));
        Ok(gateways)
    }

    fn start(&mut self) -> Result {
        let (attempt, tasks) = self.state.lock().deployed.take().expect("tasks are deployed");
        self.state.lock().attempt = Some(attempt);
        tasks.into_iter().for_each(|(index, task)| self.world.spawn(index, task));
        Ok(())
    }

    fn discard(&mut self) {
        let deployed = self.state.lock().deployed.take();
        drop(deployed);
    }

    fn stop_workers(&mut self) {
        for worker in 1..=self.workers {
            self.end_worker(worker);
            let reports = self.world.remove(Actor::FromWorker(worker));
            let sent = self.world.random(|rng| rng.usize(..=reports.len()));
            reports.into_iter().take(sent).for_each(|report| report());
        }
        self.state.lock().attempt = None;
    }
}

struct WorkerGateway {
    world: Arc<World>,
    actor: Actor,
    tasks: TaskExecutor,
}

/// A call that waits for the worker's answer comes behind the commands that are on their way.
impl TaskGateway for WorkerGateway {
    fn send(&self, command: TaskCommand) {
        let tasks = self.tasks.clone();
        self.world.enqueue(self.actor, move || tasks.send(command));
    }

    fn stage(&self, swap: RequestId, graphs: &Graphs, module: &str) -> Result {
        self.world.drain(self.actor);
        self.tasks.stage(swap, graphs, module)
    }

    fn attach(&self, outputs: &NodeOutputs, tap: &TapSender) {
        self.world.drain(self.actor);
        self.tasks.attach(outputs, tap);
    }
}

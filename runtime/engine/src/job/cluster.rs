//! Where a job's tasks run.

use std::sync::Arc;

use super::deploy::{Deployment, DeploymentSpec};
use super::gateway::TaskGateway;
use super::workers::{PARENT, WorkerPool, Workers, place};
use crate::exchange::Network;
use crate::{Error, Result};

/// Runs the tasks of a job, one attempt after another.
pub trait Cluster: Send {
    /// How many worker processes it has. With none, all tasks run in the job's own.
    fn workers(&self) -> usize;

    /// Builds an attempt's tasks, which do nothing yet. Its error is [`Error::WorkerLost`] if
    /// another attempt may fare better.
    fn deploy(&mut self, spec: DeploymentSpec<'_>) -> Result<Vec<Arc<dyn TaskGateway>>>;

    /// Lets those tasks run.
    fn start(&mut self) -> Result;

    /// Ends the worker processes. No report of theirs is sent after this.
    fn stop_workers(&mut self);
}

/// Gives each task a thread, in this process or in a worker.
pub struct Threads {
    workers: Option<Workers>,
    pool: Option<Arc<WorkerPool>>,
    deployed: Option<Deployment>,
    network: Option<Network>,
}

impl Threads {
    pub fn new(workers: Option<Workers>) -> Self {
        Threads { workers, pool: None, deployed: None, network: None }
    }
}

impl Cluster for Threads {
    fn workers(&self) -> usize {
        self.workers.as_ref().map_or(0, |workers| workers.count)
    }

    fn deploy(&mut self, spec: DeploymentSpec<'_>) -> Result<Vec<Arc<dyn TaskGateway>>> {
        let mut gateways: Vec<Arc<dyn TaskGateway>> = Vec::new();
        if let Some(workers) = &self.workers {
            let pool = self.pool.insert(Arc::new(WorkerPool::spawn(workers, &spec)?));
            let deployed = pool.deploy(spec.graphs, spec.states);
            pool.loss().map_or(deployed, |why| Err(Error::WorkerLost(why)))?;
            gateways.push(pool.clone());
        }
        let places = place(spec.graphs, self.workers());
        let deployment = self.deployed.insert(Deployment::new(spec, &places, PARENT)?);
        gateways.push(Arc::new(deployment.executor.clone()));
        Ok(gateways)
    }

    fn start(&mut self) -> Result {
        let mut deployment = self.deployed.take().expect("tasks are deployed before they start");
        if let Some(pool) = &self.pool {
            let (mesh, on_failure) = pool.start();
            self.network = Some(mesh.start(std::mem::take(&mut deployment.links), on_failure)?);
        }
        deployment.spawn()
    }

    fn stop_workers(&mut self) {
        if let Some(pool) = self.pool.take() {
            pool.shutdown();
        }
    }
}

/// The workers go with the job, whoever still holds its controls.
impl Drop for Threads {
    fn drop(&mut self) {
        self.stop_workers();
    }
}

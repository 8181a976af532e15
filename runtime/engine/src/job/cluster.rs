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

    /// Builds an attempt's tasks, which do nothing yet. The last attempt's may still be there. Its error is [`Error::WorkerLost`] if
    /// another attempt may fare better.
    fn deploy(&mut self, spec: DeploymentSpec<'_>) -> Result<Vec<Arc<dyn TaskGateway>>>;

    /// Lets those tasks run.
    fn start(&mut self) -> Result;

    /// Drops them instead.
    fn discard(&mut self);

    /// Ends the worker processes that have been started. No report of theirs is sent after this.
    fn stop_workers(&mut self);
}

/// Gives each task a thread, in this process or in a worker.
pub struct Threads {
    workers: Option<Workers>,
    pool: Option<Arc<WorkerPool>>,
    deployed: Option<(Deployment, Option<Arc<WorkerPool>>)>,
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
        let pool = self.workers.as_ref().map(|workers| WorkerPool::spawn(workers, &spec));
        let pool = pool.transpose()?.map(Arc::new);
        if let Some(pool) = &pool {
            let deployed = pool.deploy(&spec);
            pool.loss().map_or(deployed, |why| Err(Error::WorkerLost(why)))?;
            gateways.push(pool.clone());
        }
        let places = place(spec.graphs, self.workers());
        let deployment = Deployment::new(spec, &places, PARENT)?;
        gateways.push(Arc::new(deployment.executor.clone()));
        self.deployed = Some((deployment, pool));
        Ok(gateways)
    }

    fn start(&mut self) -> Result {
        let (mut deployment, pool) =
            self.deployed.take().expect("tasks are deployed before they start");
        self.pool = pool;
        if let Some(pool) = &self.pool {
            // Its report may have come while the attempt before was still the present one.
            pool.loss().map_or(Ok(()), |why| Err(Error::WorkerLost(why)))?;
            let (mesh, on_failure) = pool.start();
            self.network = Some(mesh.start(std::mem::take(&mut deployment.links), on_failure)?);
        }
        deployment.spawn()
    }

    fn discard(&mut self) {
        if let Some((_, Some(pool))) = self.deployed.take() {
            pool.shutdown();
        }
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
        self.discard();
        self.stop_workers();
    }
}

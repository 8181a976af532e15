//! Brings a job's tasks up, in this process alone or with workers: at its start, and again after a
//! worker has died.

use std::sync::Arc;

use super::coordinator::Event;
use super::deploy::{Deployment, Site, TaskHandle};
use super::workers::{Crew, Lasting, PARENT};
use super::{Control, Workers};
use crate::checkpoint::StepState;
use crate::exchange::{Barrier, Network};
use crate::fault::Origins;
use crate::{Error, Result};

/// How often a job restarts without getting to a further checkpoint.
const RESTARTS: u32 = 10;

pub struct Launcher {
    control: Control,
    workers: Option<Workers>,
    origins: Origins,
    /// With workers and checkpoints, which is when a job can restart.
    lasting: Option<Lasting>,
    pub crew: Option<Arc<Crew>>,
    network: Option<Network>,
    /// The restarts in all, and those since the job last got further.
    restarts: u32,
    pub fruitless: u32,
}

impl Launcher {
    pub fn new(control: Control, workers: Option<Workers>) -> Self {
        let restarts = workers.is_some() && control.graphs().pipeline.checkpoints.is_some();
        Launcher {
            control,
            workers,
            origins: Origins::default(),
            lasting: restarts.then(Lasting::default),
            crew: None,
            network: None,
            restarts: 0,
            fruitless: 0,
        }
    }

    /// Builds all tasks, which do nothing yet. With `ended`, the sources read nothing.
    pub fn deploy(
        &mut self,
        states: &[Option<&StepState>],
        first: Barrier,
        ended: bool,
    ) -> Result<Deployment> {
        let graphs = self.control.graphs();
        self.crew = None;
        while let (Some(workers), None) = (&self.workers, &self.crew) {
            let crew = Crew::hire(workers, &self.control, &self.origins)?;
            match (crew.deploy(&graphs, states), crew.loss()) {
                (_, Some(why)) => self.forgive(&why)?,
                (outcome, None) => self.crew = outcome.map(|()| Some(Arc::new(crew)))?,
            }
        }
        let (alone, events) =
            (vec![PARENT; graphs.execution.subtasks.len()], self.control.events.clone());
        let site = Site {
            graphs: &graphs,
            metrics: &self.control.metrics,
            origins: &self.origins,
            places: self.crew.as_ref().map_or(&alone, |crew| &crew.places),
            here: PARENT,
            report: Arc::new(move |task, report| drop(events.send(Event::Report(task, report)))),
        };
        Deployment::new(&site, states, first, ended, self.lasting.as_mut())
    }

    pub fn start(&mut self, mut deployment: Deployment) -> Result<Vec<TaskHandle>> {
        if let Some(crew) = &self.crew {
            let (mesh, on_failure) = crew.start();
            self.network = Some(mesh.start(std::mem::take(&mut deployment.links), on_failure)?);
        }
        let mut live = self.control.live();
        (live.crew, live.restarts) = (self.crew.clone(), self.restarts);
        drop(live);
        deployment.spawn()
    }

    /// Counts the loss of a worker. It is an error if the job cannot restart.
    pub fn forgive(&mut self, why: &str) -> Result {
        if self.lasting.is_none() {
            return Err(Error::Worker(format!(
                "{why}, and the job has no checkpoint to restart from\nhelp: with `[checkpoint]` a job outlasts its workers"
            )));
        } else if self.fruitless == RESTARTS {
            return Err(Error::Worker(format!(
                "{why}, and the job has restarted {RESTARTS} times without getting to a further checkpoint"
            )));
        }
        (self.restarts, self.fruitless) = (self.restarts + 1, self.fruitless + 1);
        tracing::warn!("{why}; the job restarts from its last checkpoint");
        Ok(())
    }
}

/// The workers go with the job, whoever still holds its controls.
impl Drop for Launcher {
    fn drop(&mut self) {
        self.crew.iter().for_each(|crew| crew.dismiss());
    }
}

//! Starts a job's tasks, and steers them while they run.

mod coordinator;
mod deploy;
mod start;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use coordinator::{Command, Event};
use wasmill_sandbox::Limits;

use crate::graph::Graphs;
use crate::metrics::NodeMetrics;
use crate::{Error, Result};

/// Where a job takes its state from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Start {
    /// From the latest checkpoint in its own folder, if there is one.
    #[default]
    Resume,
    /// From nowhere. Its earlier checkpoints are removed.
    Fresh,
    /// From a checkpoint's file, or the latest in a folder.
    Restore(PathBuf),
}

/// For each stream node, the metrics of each subtask.
pub type Metrics = Vec<Vec<Arc<NodeMetrics>>>;

/// A job whose tasks are running.
pub struct RunningJob {
    control: Control,
    coordinator: JoinHandle<Result>,
}

/// Steers and observes a job from any thread. Commands to a job that has ended do nothing.
#[derive(Clone)]
pub struct Control {
    events: Sender<Event>,
    /// The job.
    pub graphs: Arc<Graphs>,
    /// Its counters.
    pub metrics: Arc<Metrics>,
}

impl RunningJob {
    /// Opens sources, functions and sinks, restores state, and starts the tasks. If anything
    /// refuses to start, no output and no checkpoint has been touched.
    pub fn start(graphs: Graphs, start: &Start) -> Result<Self> {
        let (events, inbox) = mpsc::channel();
        let subtasks = |node: &crate::graph::StreamNode| {
            (0..node.parallelism).map(|_| Arc::default()).collect()
        };
        let metrics = Arc::new(graphs.stream.nodes.iter().map(subtasks).collect());
        let control = Control { events, graphs: Arc::new(graphs), metrics };
        let no_thread = || Error::io("cannot start a thread");
        let coordinator =
            Limits::with_thread_stack(|| start::start(&control, start)).map_err(no_thread())??;
        let thread = thread::Builder::new().name("coordinator".into());
        let coordinator = thread.spawn(move || coordinator.run(&inbox)).map_err(no_thread())?;
        Ok(RunningJob { control, coordinator })
    }

    /// The job's controls.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Waits for the job to end.
    pub fn wait(self) -> Result {
        self.coordinator
            .join()
            .unwrap_or_else(|_| Err(Error::Internal("the coordinator panicked".into())))
    }
}

impl Control {
    fn send(&self, command: Command) {
        let _ = self.events.send(Event::Command(command));
    }

    /// Ends the job with a last checkpoint. With `drain`, or with checkpoints off, it ends as at
    /// the end of input instead.
    pub fn stop(&self, drain: bool) {
        self.send(Command::Stop { drain });
    }

    /// Ends the job at once. Records on their way are dropped.
    pub fn cancel(&self) {
        self.send(Command::Cancel);
    }
}

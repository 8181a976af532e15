//! Starts a job's tasks, and steers them while they run.

mod control;
mod coordinator;
mod deploy;
mod launch;
mod start;
pub mod status;
mod survey;
mod swap;
mod wiring;
mod workers;

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

pub use control::Control;
pub use swap::Replacement;
pub(crate) use swap::Version;
use wasmill_sandbox::{Limits, Loader};
pub(crate) use workers::blob;
pub use workers::{Workers, serve_worker};

use crate::graph::Graphs;
pub use crate::operator::Lens;
pub use crate::task::Tap;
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

/// A job whose tasks are running.
pub struct RunningJob {
    control: Control,
    coordinator: JoinHandle<Result>,
}

impl RunningJob {
    /// Opens sources, functions and sinks, restores state, and starts the tasks. If anything
    /// refuses to start, no output and no checkpoint has been touched. `loader` loads the modules
    /// that a restored job had swapped in.
    pub fn start(
        graphs: Graphs,
        start: &Start,
        loader: &Loader,
        workers: Option<Workers>,
    ) -> Result<Self> {
        let graphs = if workers.is_some() { workers::separate(graphs) } else { graphs };
        let (events, inbox) = mpsc::channel();
        let control = Control::new(graphs, events);
        let no_thread = || Error::io("cannot start a thread");
        let coordinator =
            Limits::with_thread_stack(|| start::start(&control, start, loader, workers))
                .map_err(no_thread())??;
        let thread = thread::Builder::new().name("coordinator".into());
        let coordinator = thread.spawn(move || coordinator.run(inbox)).map_err(no_thread())?;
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

//! Starts a job's tasks, and steers them while they run.

mod admission;
mod apply;
mod checkpointer;
mod cluster;
mod collect_status;
mod control;
mod deploy;
mod gateway;
mod pipeline;
mod retained;
mod rewind;
mod start;
mod summary;
mod supervisor;
mod swap;
mod tap;
mod trial;
mod version;
mod wiring;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

pub use apply::Apply;
pub use cluster::Cluster;
use cluster::Threads;
pub use control::{Control, PendingRequest};
pub use deploy::{Deployment, DeploymentSpec};
pub use gateway::{TaskExecutor, TaskGateway};
pub use pipeline::{CheckedJob, Pipeline};
use rewind::Rewind;
pub use supervisor::Supervisor;
pub use swap::{Change, PendingSwap};
pub use trial::Resumption;
pub use version::Replacement;
pub(crate) use version::Version;
use wasmill_sandbox::{Limits, LoadError, Loader, Module};

pub use workers::{PARENT, Workers, place, serve_worker};

use crate::checkpoint::{Mirror, RemoteStorage};
use crate::clock::{Clock, SystemClock};
pub use crate::operator::TapTransform;
use crate::plan::Plan;
use crate::state::Machine;
pub use crate::state::row::RowKey;
pub use crate::state::{Blob, DiskRows, DiskStore, Executor, Folder, Job, Resources};
use crate::storage::{ObjectStore, Storage, is_remote};
pub use crate::task::{NodeOutputs, Report, RequestId, Tap, TapSender, Task, TaskCommand};
use crate::{Error, Result};

/// What a job needs of the machine, beside its connectors. A simulation brings its own.
#[derive(Clone)]
pub struct Environment {
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// Where checkpoints and savepoints go.
    pub storage: Arc<dyn Storage>,
    /// The local copies of those that go to an object store.
    pub mirror: Option<Arc<Mirror>>,
    /// The threads and the disk for keyed state.
    pub resources: Arc<dyn Resources>,
    /// Loads a module that a restored job had swapped in.
    pub load_module: Arc<LoadModule>,
}

impl Environment {
    fn of_machine(plan: &Plan, loader: Loader, objects: Arc<dyn ObjectStore>) -> Self {
        let mut own = Environment::of_worker(plan, loader, None);
        if let Some(mirror) = own.mirror.clone() {
            own.storage = Arc::new(RemoteStorage::new(objects, mirror));
        }
        own
    }

    /// A worker reaches no object store, but only its parent's copies in `mirror`.
    fn of_worker(plan: &Plan, loader: Loader, mirror: Option<PathBuf>) -> Self {
        let resources = Arc::new(Machine::new(plan.state_dir(), plan.state_memory()));
        let mirror = Arc::new(Mirror::new(resources.clone(), mirror));
        Environment {
            clock: Arc::new(SystemClock),
            storage: mirror.clone(),
            mirror: Some(mirror),
            resources,
            load_module: Arc::new(move |wasm, limits| loader.load(wasm, limits)),
        }
    }
}

/// A job might otherwise find out only days later, when it passes its budget.
fn check_state_dir(plan: &Plan) -> Result {
    let Some(dir) = plan.state.dir.as_ref().map(Path::new) else { return Ok(()) };
    if is_remote(dir) {
        return Err(Error::Invalid("the `dir` of `[state]` must be a local folder".into()));
    }
    Machine::check(dir).map_err(Error::io(format!("cannot keep state in {}", dir.display())))
}

type LoadModule = dyn Fn(Vec<u8>, Limits) -> Result<Module, LoadError> + Send + Sync;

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
    supervisor: JoinHandle<Result>,
}

impl RunningJob {
    /// Opens sources, functions and sinks, restores state, and starts the tasks. If anything
    /// refuses to start, no output and no checkpoint has been touched. `loader` loads the modules
    /// that a restored job had swapped in, and `objects` has the folders that URLs name.
    pub fn start(
        job: CheckedJob,
        start: &Start,
        loader: &Loader,
        objects: Arc<dyn ObjectStore>,
        workers: Option<Workers>,
    ) -> Result<Self> {
        check_state_dir(&job.graphs.plan)?;
        let environment = Environment::of_machine(&job.graphs.plan, loader.clone(), objects);
        let no_thread = || Error::io("cannot start a thread");
        let begin = || Supervisor::start(job, start, environment, Box::new(Threads::new(workers)));
        let supervisor = Limits::with_thread_stack(begin).map_err(no_thread())??;
        let control = supervisor.control().clone();
        // A restart opens functions on this thread.
        let thread =
            thread::Builder::new().name("supervisor".into()).stack_size(Limits::THREAD_STACK);
        let supervisor = thread.spawn(move || supervisor.run()).map_err(no_thread())?;
        Ok(RunningJob { control, supervisor })
    }

    /// The job's controls.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Waits for the job to end.
    pub fn wait(self) -> Result {
        self.supervisor
            .join()
            .unwrap_or_else(|_| Err(Error::Internal("the supervisor panicked".into())))
    }
}

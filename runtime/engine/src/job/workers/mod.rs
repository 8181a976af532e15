//! Runs a job's steps in worker processes. `docs/reference/workers.md` describes it.
//!
//! The parent keeps the coordinator, the sources and the sinks, so a worker touches no input or
//! output and its death costs only what a checkpoint can give back. A worker runs the same tasks as
//! a single process does, and passes their mail and reports on.

mod heartbeat;
mod messages;
mod placement;
mod pool;
mod process;
mod serve;
mod spec;
mod uplink;

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub(super) use placement::separate;
pub use placement::{PARENT, place};
pub(super) use pool::WorkerPool;
pub use serve::serve_worker;

/// How a job gets its worker processes.
#[derive(Clone)]
pub struct Workers {
    /// How many it has.
    pub count: usize,
    /// One that has been silent for this long is killed, and counts as dead.
    pub timeout: Duration,
    /// A command that runs this very program, and calls [`serve_worker`].
    pub command: Arc<dyn Fn() -> Command + Send + Sync>,
}

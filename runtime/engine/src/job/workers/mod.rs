//! Runs a job's steps in worker processes. `docs/workers.md` describes it.
//!
//! The parent keeps the coordinator, the sources and the sinks, so a worker touches no input or
//! output and its death costs only what a checkpoint can give back. A worker runs the same tasks as
//! a single process does, and passes their mail and reports on.

mod blueprint;
mod config;
mod crew;
mod journal;
mod kept;
mod messages;
mod placement;
mod process;
mod serve;
mod steps;
mod uplink;

use std::process::Command;
use std::sync::Arc;

pub(super) use crew::{Answers, Crew};
pub(super) use messages::Order;
pub(crate) use messages::blob;
pub(super) use placement::{PARENT, place, separate};
pub use serve::serve_worker;

/// The sources and sinks that stay open while the workers restart.
#[derive(Default)]
pub(super) struct Lasting {
    pub sources: journal::Journals,
    pub sinks: kept::KeptSinks,
}

/// How a job gets its worker processes.
#[derive(Clone)]
pub struct Workers {
    /// How many it has.
    pub count: usize,
    /// A command that runs this very program, and calls [`serve_worker`].
    pub command: Arc<dyn Fn() -> Command + Send + Sync>,
}

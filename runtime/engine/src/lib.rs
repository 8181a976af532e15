//! Wasmill's engine: graphs, tasks, buffer exchange, operators, state and checkpoints.
//! `docs/architecture.md` follows a record through it.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

pub mod checkpoint;
pub mod connector;
pub mod element;
mod error;
mod exchange;
pub mod fault;
pub mod foreign;
pub mod graph;
pub mod harness;
pub mod job;
mod metrics;
mod operator;
pub mod replay;
mod state;
mod task;
pub mod time;
pub mod value;

pub use error::{Error, Result, nearest};

/// What the mailbox and the exchange synchronize with. Their model checks compile the same files
/// against a scheduler's stand-ins for these.
mod sync {
    pub use std::sync::atomic::AtomicBool;
    pub use std::sync::{Condvar, Mutex, MutexGuard};
}

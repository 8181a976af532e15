//! Wasmill's engine: graphs, tasks, buffer exchange, operators, state and checkpoints.
//! `docs/internals/architecture.md` follows a record through it.
//!
//! The modules are listed in layers, from the bottom up, with a blank line between two layers. A
//! module uses only the layers before its own, and a test checks that.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

// Values and time.
pub mod clock;
pub mod storage;
mod suggest;
mod sync;

pub mod element;
pub mod value;

mod state;
pub mod time;

mod expr;

// What a job is, and what it reports.
pub mod plan;
pub mod status;

pub mod fault;
pub mod graph;

mod error;
mod metrics;

// What a task is made of.
mod exchange;
mod fields;
pub mod replay;

mod operator;

pub mod checkpoint;
pub mod connector;

mod task;

// What runs tasks.
mod coordinator;

pub mod job;

// What runs operators without tasks.
pub mod foreign;
pub mod harness;

pub use error::{Error, Result};
pub use suggest::nearest;

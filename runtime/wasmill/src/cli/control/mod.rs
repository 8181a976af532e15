//! The control socket: a line of JSON each way, between the commands and a running job. Both ends
//! are this binary, so the messages are no interface.

pub mod client;
mod registry;
mod server;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
pub use server::Server;
use wasmill_abi::ValueType;

use crate::status::Status;

/// Paths are absolute, since the job has another working directory.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Describe,
    Savepoint {
        dir: PathBuf,
    },
    /// Answered when the job has ended.
    Stop {
        drain: bool,
    },
    Swap {
        module: String,
        path: PathBuf,
        config: Vec<(String, String, serde_json::Value)>,
        files: Vec<(String, PathBuf)>,
    },
    Rollback {
        module: String,
        rewind: bool,
    },
    /// Answered twice: with the changes, and once they are made.
    Apply {
        path: PathBuf,
        parallelism: Option<usize>,
        drop_state: Vec<String>,
        dry_run: bool,
    },
    Tap {
        step: String,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Done,
    Status(Box<Status>),
    /// Its plan and its modules follow.
    Job {
        file: PathBuf,
    },
    Changes(Vec<String>),
    /// Batches follow, each after two little-endian u64s: the records dropped so far, and its length.
    Tapping(ValueType),
    Failed {
        message: String,
        invalid: bool,
    },
}

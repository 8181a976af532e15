//! What a plan says of a lookup: all that the engine does for it, and no password.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A step that asks a server about each record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookupSpec {
    /// Its kind, as a job file names it.
    pub kind: String,
    /// The server that it asks.
    pub target: String,
    /// The expressions that make a request's arguments.
    pub args: Vec<String>,
    /// The member that gets the answer.
    pub member: String,
    /// The most requests that a subtask has in flight.
    pub concurrency: usize,
    /// For how long an answer is used again.
    pub cache: Option<Duration>,
    /// The bytes that the cache may take, for all subtasks together.
    pub cache_size: usize,
}

impl LookupSpec {
    /// The most that `concurrency` can be.
    pub const MAX_CONCURRENCY: usize = 10_000;

    /// A lookup with no arguments and no cache.
    pub fn new(kind: &str, target: &str) -> Self {
        LookupSpec {
            kind: kind.to_owned(),
            target: target.to_owned(),
            args: Vec::new(),
            member: "answer".to_owned(),
            concurrency: 100,
            cache: None,
            cache_size: 32 << 20,
        }
    }
}

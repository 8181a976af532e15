//! Keyed state, which the host owns. `docs/internals/architecture.md` has the design.
//!
//! Each keyed subtask has one [`Store`] of ordered rows, in memory and past its budget on disk.
//! A [`Cache`] or a [`Queue`] in front of it holds rows in a form that is quicker to use. Every
//! change also goes to a changelog, whose segments are what a checkpoint refers to.

mod backend;
mod batch;
mod blob;
mod cache;
mod changelog;
mod chunk;
mod disk;
pub mod entry;
mod gaps;
mod key;
mod memtable;
pub mod named;
mod queue;
pub mod row;
mod saved;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod timer;
mod values;

use std::io;

pub use backend::{Backend, Executor, Folder, Job, Machine, Resources};
pub use blob::Blob;
pub use cache::{Cache, Cached, Cell};
pub use chunk::{Chunk, KEYED_PART, NAMES_PART, SHARED_PART, WAITING_PART, key_sample_part};
pub use disk::{DiskRows, DiskStore};
pub use key::{Digest, HashedKey, Seeds};
pub use queue::{Queue, Queued};
pub use saved::{KeyedState, Progress};
pub use store::Store;
pub use table::{Buckets, KeyTable};
pub use timer::KeyTimer;
pub use values::{Ttl, Values};

/// The unit in which state moves between subtasks, and so the most subtasks of a keyed step.
pub const KEY_GROUPS: usize = 128;

/// A key's group. Checkpoints depend on this, so it can never change.
#[inline(always)]
pub fn key_group(key: &[u8]) -> usize {
    (xxhash_rust::xxh3::xxh3_64(key) % KEY_GROUPS as u64) as usize
}

/// The subtask that a key group belongs to.
#[inline(always)]
pub fn owner(group: usize, parallelism: usize) -> usize {
    group * parallelism / KEY_GROUPS
}

/// The key groups of a subtask.
pub fn groups_of(subtask: usize, parallelism: usize) -> std::ops::Range<usize> {
    let first = |subtask: usize| (subtask * KEY_GROUPS).div_ceil(parallelism);
    first(subtask)..first(subtask + 1)
}

/// State could not be written or read.
#[derive(Debug, thiserror::Error)]
#[error("{doing}: {cause}")]
pub struct StateError {
    pub doing: String,
    pub cause: io::Error,
}

/// The error is boxed, so that a result fits in registers on the hot path.
pub type Result<T = (), E = Box<StateError>> = std::result::Result<T, E>;

impl StateError {
    fn new(doing: impl Into<String>, cause: io::Error) -> Box<Self> {
        Box::new(StateError { doing: doing.into(), cause })
    }

    /// For a row that is not as Wasmill writes it.
    #[cold]
    pub fn damaged() -> Box<Self> {
        let cause = io::Error::new(io::ErrorKind::InvalidData, "an entry is damaged");
        StateError::new("cannot read the state", cause)
    }
}

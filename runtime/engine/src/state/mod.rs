//! Keyed state, which the host owns, and its key groups.

mod blob;
mod chunk;
mod key;
mod snapshot;
mod table;

pub use blob::Blob;
pub use chunk::{Chunk, KEY_SAMPLE_PART, SHARED_PART, raw_bytes};
pub use key::{Digest, HashedKey, Seeds};
pub use snapshot::{COUNT_ATTR, KeyedSnapshot, LONG_KEY, SharedKeys, entries_with_keys};
pub use table::{Buckets, KeyTable};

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

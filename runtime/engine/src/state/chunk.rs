//! The unit in which state is saved.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::KEY_GROUPS;
use crate::storage::{Handle, raw_bytes};

/// The part of the chunk that all subtasks of a keyed step share.
pub const SHARED_PART: u32 = KEY_GROUPS as u32;
/// The part of each chunk in which a subtask of the step's key function has its sample.
pub const KEY_SAMPLE_PART: u32 = SHARED_PART + 1;
/// The part of each chunk that has a keyed subtask's [`KeyedState`](super::KeyedState).
pub const KEYED_PART: u32 = SHARED_PART + 2;

/// The part of the chunk with what a node has seen of the names in its expressions.
pub const NAMES_PART: u32 = SHARED_PART + 3;

/// The part of each chunk with the records that wait in a subtask of a lookup.
pub const WAITING_PART: u32 = SHARED_PART + 4;

/// The part for the sample of the function with this number, among several that make a step's keys.
pub fn key_sample_part(function: usize) -> u32 {
    if function == 0 { KEY_SAMPLE_PART } else { 1000 + function as u32 }
}

/// The state of one subtask, or in format version 1 of one key group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// For a connector the number of the subtask. For a keyed step a key group, or one of the above.
    pub part: u32,
    /// Frames for a key group. A connector's bytes are its own.
    #[serde(with = "raw_bytes")]
    pub bytes: Bytes,
    /// What may be too large to copy into every checkpoint: segments of state, or staged output.
    pub handles: Vec<Handle>,
}

impl Chunk {
    /// One that has all of its bytes with it.
    pub fn new(part: u32, bytes: impl Into<Bytes>) -> Self {
        Chunk { part, bytes: bytes.into(), handles: Vec::new() }
    }

    /// How many bytes it has, with those of its handles.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.handles.iter().map(Handle::len).sum::<u64>()
    }
}

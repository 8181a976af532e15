//! The unit in which state is saved.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::KEY_GROUPS;

/// The part of the chunk that all subtasks of a keyed step share.
pub const SHARED_PART: u32 = KEY_GROUPS as u32;
/// The part of each chunk in which a subtask of the step's key function has its sample.
pub const KEY_SAMPLE_PART: u32 = SHARED_PART + 1;

/// The state of one key group, or of one subtask of a source or a sink.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// The number of the key group or the subtask. After a step's key groups comes what they share.
    pub part: u32,
    /// Frames for a key group. A connector's bytes are its own.
    #[serde(with = "raw_bytes")]
    pub bytes: Bytes,
}

/// Encodes bytes in one piece, where serde would go through them one by one.
pub mod raw_bytes {
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Bytes::copy_from_slice)
    }
}

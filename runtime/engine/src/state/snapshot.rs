//! Keyed state as frames, by key group. `docs/checkpoints.md` has the format.

use wasmill_abi::Parts;

use super::{KEY_GROUPS, key_group};
use crate::checkpoint::Chunk;
use crate::element::StreamElement;

/// The attribute that says how many records a count window has, as a u32.
pub const COUNT_ATTR: u8 = 128;

/// Collects one subtask's state entries.
pub struct KeyedSnapshot {
    groups: Vec<Vec<u8>>,
    watermark: i64,
}

impl KeyedSnapshot {
    pub fn new(watermark: i64) -> Self {
        KeyedSnapshot { groups: vec![Vec::new(); KEY_GROUPS], watermark }
    }

    #[inline]
    pub fn add(&mut self, entry: Parts<'_>) {
        entry.write(&mut self.groups[key_group(entry.key.unwrap_or_default())]);
    }

    /// One chunk for each group that `owned` accepts. An empty group has a watermark too.
    pub fn into_chunks(self, owned: impl Fn(usize) -> bool) -> Vec<Chunk> {
        let groups = self.groups.into_iter().enumerate().filter(|(group, _)| owned(*group));
        let chunk = |(group, mut bytes): (usize, Vec<u8>)| {
            StreamElement::Watermark(self.watermark).encode(&mut bytes);
            Chunk { part: group as u32, bytes: bytes.into() }
        };
        groups.map(chunk).collect()
    }
}

//! Long lists and maps, state that is larger than its memory, and checkpoints of what changed.

mod collections;
mod incremental;
mod live;
mod on_disk;

use anyhow::Result;

use crate::rig::Rig;

const MIB: usize = 1 << 20;

pub fn rows(rig: &Rig) -> Result<()> {
    collections::rows(rig)?;
    incremental::rows(rig)
}

pub fn rows_on_disk(rig: &Rig) -> Result<()> {
    on_disk::beside_rocksdb(rig)?;
    on_disk::many_keys(rig)
}

/// Eight hex digits that no other index has. Their order has nothing to do with that of the indexes,
/// since a sorted store is at its quickest with keys that ascend.
fn short_key(index: usize) -> String {
    // Each step can be undone, so no two indexes meet.
    let mut bits = index as u32;
    for _ in 0..3 {
        bits = (bits ^ (bits >> 15)).wrapping_mul(0x9e37_79b1);
    }
    format!("{bits:08x}")
}

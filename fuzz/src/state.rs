//! The part of the engine's `state` module that stored files are read with.

#[path = "../../runtime/engine/src/state/batch.rs"]
pub mod batch;
#[path = "../../runtime/engine/src/state/blob.rs"]
mod blob;
#[path = "../../runtime/engine/src/state/chunk.rs"]
mod chunk;
#[path = "../../runtime/engine/src/state/changelog/segment.rs"]
pub mod segment;

pub use blob::Blob;
pub use chunk::Chunk;

pub const KEY_GROUPS: usize = 128;

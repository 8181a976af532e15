//! The runtime's parsers, included by path so that fuzzing them does not build wasmtime.

#![allow(
    dead_code,
    unused_imports,
    reason = "the targets use only the parsing half of these files"
)]

#[path = "../../runtime/engine/src/value/amount.rs"]
pub mod amount;
mod checkpoint;
mod plan {
    pub use crate::checkpoint::AppliedFile;
}
#[path = "../../runtime/engine/src/value/decimal.rs"]
pub mod decimal;
#[path = "../../runtime/sandbox/src/error.rs"]
mod error;
#[path = "../../runtime/engine/src/value/field.rs"]
pub mod field;
#[path = "../../runtime/engine/src/checkpoint/format.rs"]
mod format;
#[path = "../../runtime/engine/src/value/key.rs"]
pub mod key;
#[path = "../../runtime/sandbox/src/limits.rs"]
mod limits;
#[path = "../../runtime/sandbox/src/manifest.rs"]
mod manifest;
#[path = "../../runtime/sandbox/src/reply.rs"]
mod reply;
#[path = "../../runtime/engine/src/value/spelling.rs"]
pub mod spelling;
pub mod state;
#[path = "../../runtime/engine/src/storage/mod.rs"]
pub mod storage;
#[path = "../../runtime/sandbox/src/text.rs"]
mod text;
#[path = "../../runtime/engine/src/time/parse/mod.rs"]
pub mod time;
#[path = "../../runtime/engine/src/value/walk.rs"]
pub mod walk;
#[path = "../../runtime/engine/src/value/words.rs"]
pub mod words;

/// The engine's names for what `time` and `walk` use.
mod value {
    pub use crate::decimal::Decimal;
    pub use crate::field::members;
}

pub use checkpoint::{Checkpoint, StepState, SwappedModule};
pub use error::LoadError;
pub use limits::{Limits, Size};
pub use manifest::parse_manifest;
pub use reply::{Contract, Reply, Slot, as_utf8};
pub use state::Chunk;
pub use text::escape_controls;

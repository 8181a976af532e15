//! Wasmill's record ABI, shared by the host and the Rust SDK. `docs/internals/abi.md` is its specification.
//!
//! ```
//! use wasmill_abi::{Frames, Parts};
//!
//! let mut batch = Vec::new();
//! Parts::record(b"1").with_key(b"to").write(&mut batch);
//! let frame = Frames::new(&batch).next().unwrap();
//! assert_eq!(frame.key(), Some(&b"to"[..]));
//! ```

mod append;
pub mod attr;
mod frame;
mod manifest;
mod parts;
pub mod state;
mod timer;

pub use append::append;
pub use frame::{Frame, Frames, HEADER_LEN, Tag, flag};
pub use manifest::{FunctionInfo, Kind, Manifest, NamedOutput, NamedState, StateKind, ValueType};
pub use parts::{Parts, header};
pub use timer::{Clock, Timer};

/// The version that a manifest must state.
pub const VERSION: u32 = 1;

/// The most frames in one call's input: a reply names them with 16 bits.
pub const MAX_FRAMES: usize = 1 << 16;

/// What a call asks of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Op {
    /// Take the step's config and the module's files.
    Open = 0,
    /// Run on records. A fold replies with the last state of each run.
    Apply = 1,
    /// Fold, and reply with the state after every record.
    Scan = 2,
    /// Turn accumulators into records.
    Result = 3,
    /// Rewrite states of an older version.
    Migrate = 4,
}

impl Op {
    /// The operation with this number.
    pub fn from_code(code: u32) -> Option<Op> {
        [Op::Open, Op::Apply, Op::Scan, Op::Result, Op::Migrate].get(code as usize).copied()
    }
}

/// The level argument of the `log` import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Level {
    /// Hidden unless asked for.
    Debug = 0,
    /// Ordinary news.
    Info = 1,
    /// Something to look at.
    Warn = 2,
    /// Something went wrong.
    Error = 3,
}

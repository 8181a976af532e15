//! What a function is called with.

use wasmill_abi::Op;

use crate::Slot;

/// One call's input.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What to do.
    pub op: Op,
    /// The frames.
    pub frames: &'a [u8],
    /// What each frame is.
    pub slots: &'a [Slot],
    /// How many of the stream's records they stand for: from 1 to [`crate::Function::budget`].
    pub records: usize,
    /// The longest key that an output or a timer could inherit.
    pub longest_key: usize,
}

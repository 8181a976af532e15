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
    /// The bytes of its large states. They cost the same however few records come with them.
    pub large_states: usize,
}

impl<'a> Request<'a> {
    /// A call with no long key and no large state.
    pub fn new(op: Op, frames: &'a [u8], slots: &'a [Slot], records: usize) -> Self {
        Request { op, frames, slots, records, longest_key: 0, large_states: 0 }
    }
}

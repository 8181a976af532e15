//! Why the host ends a call before the guest does.

use crate::Size;
use crate::text::clip;

pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;

/// A reason for which the host ended a call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("the deadline passed")]
    Deadline,
    #[error("it asked for more than the `memory` limit of {}", Size(*.0))]
    Memory(usize),
    #[error("it asked for more than {MAX_TABLE_ELEMENTS} table elements")]
    Table,
    #[error("its output passed the `max_output` limit of {}", Size(*.0))]
    Output(usize),
    #[error("it called exit({0})")]
    Exit(i32),
    #[error("{0}")]
    Failed(String),
}

impl Stop {
    /// The guest called `fail`.
    pub fn failed(reason: &[u8]) -> Self {
        Stop::Failed(clip(reason))
    }
}

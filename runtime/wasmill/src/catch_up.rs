//! A run that ends once it has read what is there.

use crate::{Error, Job};

impl Job {
    /// Makes the job stop with a checkpoint once it has read what its followed files and topics hold
    /// at its start.
    pub fn until_caught_up(mut self) -> Result<Self, Error> {
        let plan = &mut self.checked.graphs.plan;
        if plan.checkpoints.is_none() {
            return Err(Error::invalid(
                "the next run could not go on where this one stops, since the job takes no \
                 checkpoints\nhelp: add `[checkpoint]` with a `dir`",
            ));
        }
        plan.until_caught_up = true;
        Ok(self)
    }
}

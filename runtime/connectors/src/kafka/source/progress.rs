//! Which of a subtask's offsets its group may have: those whose records' output is in the sinks.

use std::time::Instant;

use wasmill_engine::Result;
use wasmill_engine::connector::Passed;

use super::cursors::Cursor;
use super::group::Group;

pub struct GroupProgress {
    group: Group,
    checkpointing: bool,
    at_barrier: Vec<Cursor>,
    /// Those of the last checkpoint. The sinks have committed it once another barrier has passed.
    in_checkpoint: Vec<Cursor>,
    /// When a barrier is needed for the next commit.
    pub barrier_due: Option<Instant>,
}

impl GroupProgress {
    pub fn new(group: Group, checkpointing: bool) -> Self {
        let (at_barrier, in_checkpoint) = (Vec::new(), Vec::new());
        GroupProgress { group, checkpointing, at_barrier, in_checkpoint, barrier_due: None }
    }

    pub fn barrier_sent(&mut self, cursors: Vec<Cursor>) {
        self.at_barrier = cursors;
        self.barrier_due = None;
    }

    pub fn checkpointed(&mut self) {
        self.in_checkpoint = std::mem::take(&mut self.at_barrier);
        self.barrier_due = Instant::now().checked_add(self.group.interval);
    }

    pub fn barrier_passed(&mut self, passed: Passed) -> Result {
        let delivered = if self.checkpointing {
            std::mem::take(&mut self.in_checkpoint)
        } else {
            self.barrier_due = Instant::now().checked_add(self.group.interval);
            std::mem::take(&mut self.at_barrier)
        };
        match passed {
            _ if delivered.is_empty() => {}
            Passed::Held => {}
            Passed::Flushed => self.group.commit(delivered),
            Passed::Last => return self.group.commit_last(delivered),
        }
        Ok(())
    }
}

//! The time after a swap in which a task goes back to the old function, in place of failing the job.

use std::time::Instant;

use super::{Coordinator, Effect, Phase};
use crate::task::{RequestId, TaskCommand};

/// A swap whose old functions the tasks still have.
pub struct Probation {
    pub swap: RequestId,
    /// `None` once it is over. A task may have fallen back just before it heard of that.
    pub until: Option<Instant>,
}

impl Coordinator {
    pub(super) fn probation_deadline(&self) -> Option<Instant> {
        self.probations.iter().filter_map(|probation| probation.until).min()
    }

    pub(super) fn end_probations(&mut self, now: Instant) {
        for Probation { swap, until } in &mut self.probations {
            if until.take_if(|until| *until <= now).is_some() {
                self.effects.push(Effect::Tell(TaskCommand::EndProbation(*swap)));
            }
        }
    }

    /// Both functions can read the state, so the other tasks follow with no barrier.
    pub(super) fn on_fell_back(&mut self, swap: RequestId, why: String) {
        let is_first = self.probations.extract_if(.., |it| it.swap == swap).count() > 0;
        if !is_first || self.phase != Phase::Running {
            return;
        }
        self.refuse_requests("an earlier swap has just been undone");
        self.tell(TaskCommand::FallBack(swap));
        self.effects.push(Effect::FellBack(swap, why));
        self.checkpoint_wanted = self.takes_checkpoints();
    }
}

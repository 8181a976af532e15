//! Replaces all tasks of a running job, for an apply or a rewind.
//!
//! A last barrier halts the tasks and takes their snapshot. A second one waits until the sinks have
//! delivered it. Then the supervisor prepares the new tasks, and only if that succeeds do the old
//! ones go. Until then they can be told to go on, as if nothing had been asked.

use std::time::Instant;

use super::barriers::QueuedRequest;
use super::{Coordinator, Effect, JobShape, Phase, Snapshot};
use crate::task::TaskCommand;
use crate::{Error, Result};

/// The tasks have halted for a relaunch, or are about to.
pub struct Pause {
    /// The id of the barrier that halts them.
    barrier: u64,
    snapshot: Option<Snapshot>,
}

impl Coordinator {
    pub(super) fn begin_relaunch(&mut self, request: QueuedRequest) {
        if self.takes_checkpoints() && !request.follows_checkpoint {
            // This one writes most of what has changed, while the job still runs.
            self.requests.push_front(QueuedRequest { follows_checkpoint: true, ..request });
            return self.send_barrier(true, false, None);
        }
        self.send_barrier(true, true, Some(request));
        self.pause = Some(Pause { barrier: self.last_id, snapshot: None });
    }

    /// One of the two barriers has passed.
    pub(super) fn continue_relaunch(&mut self, request: QueuedRequest, snapshot: Snapshot) {
        let pause = self.pause.as_mut().expect("a relaunch begins with a pause");
        match pause.snapshot.take() {
            _ if snapshot.terminal || self.stop.is_some() => {
                self.answer(request, Err(Error::Refused("the job is ending".into())));
                if self.is_complete {
                    self.deliver_and_close();
                }
            }
            None => {
                pause.snapshot = Some(snapshot);
                self.send_barrier(false, false, Some(request));
            }
            Some(halted) => {
                (self.phase, self.relaunching) = (Phase::Preparing, Some(request));
                self.effects.push(Effect::Prepare {
                    request: request.id,
                    snapshot: Snapshot { id: self.last_id, ..halted },
                    attempt: self.attempt + 1,
                });
            }
        }
    }

    pub(super) fn on_prepared(&mut self, prepared: Result<JobShape>, now: Instant) {
        self.phase = Phase::Running;
        match prepared {
            Ok(shape) => {
                (self.phase, self.next_job) = (Phase::Restarting, Some(shape));
                self.last_loss = "the job has been changed meanwhile".into();
                self.tell(TaskCommand::Retire);
                self.stop_workers();
            }
            Err(error @ Error::InDoubt(_)) => self.cancel(error, now),
            Err(error) => self.answer_relaunch(Err(error)),
        }
    }

    pub(super) fn answer_relaunch(&mut self, outcome: Result) {
        if let Some(request) = self.relaunching.take() {
            self.answer(request, outcome);
        }
    }

    /// With no barrier in flight, a pause is that of a relaunch that was refused.
    pub(super) fn end_pause(&mut self) {
        if let Some(Pause { barrier, .. }) = self.pause.take() {
            self.tell(TaskCommand::Resume(barrier));
        }
    }
}

//! The life of one barrier: the checkpoint that it makes, and the request that it serves.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{
    Coordinator, Effect, Phase, Probation, REQUEST_TIMEOUT, Request, Snapshot, TaskStatus,
};
use crate::connector::Passed;
use crate::exchange::Barrier;
use crate::task::{RequestId, TaskCommand, TaskState, Verdict};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct QueuedRequest {
    pub id: RequestId,
    pub kind: Request,
    pub deadline: Instant,
    /// For a relaunch, whether the checkpoint before it has been taken.
    pub follows_checkpoint: bool,
}

impl QueuedRequest {
    fn swap_id(self) -> Option<RequestId> {
        matches!(self.kind, Request::Swap { .. }).then_some(self.id)
    }
}

/// A barrier on its way through the tasks. It always runs to its end, even once it has no use.
pub struct PendingBarrier {
    barrier: Barrier,
    /// The request that it serves, until that has its answer.
    request: Option<QueuedRequest>,
    snapshot: Snapshot,
    /// The tasks that it has passed.
    passed: Vec<usize>,
    votes: usize,
    /// Whether its request was refused, so that its snapshot may hold a swap that was undone.
    is_aborted: bool,
    /// Why a task has no snapshot.
    failure: Option<Error>,
}

impl PendingBarrier {
    pub fn new(barrier: Barrier, request: Option<QueuedRequest>) -> Self {
        let snapshot = Snapshot { id: barrier.id, terminal: true, states: BTreeMap::new() };
        PendingBarrier {
            barrier,
            request,
            snapshot,
            passed: Vec::new(),
            votes: 0,
            is_aborted: false,
            failure: None,
        }
    }
}

/// A barrier that has passed every task, and whose checkpoint is being written.
pub struct PendingWrite(PendingBarrier);

impl Coordinator {
    pub(super) fn on_request(&mut self, id: RequestId, kind: Request, now: Instant) {
        let request =
            QueuedRequest { id, kind, deadline: now + REQUEST_TIMEOUT, follows_checkpoint: false };
        match (self.phase, kind) {
            // The tasks that have its operators are gone, or are going.
            (Phase::Running | Phase::Restarting, Request::Swap { attempt, .. })
                if attempt != self.attempt || self.phase == Phase::Restarting =>
            {
                self.answer(request, Err(Error::Refused(self.last_loss.clone())))
            }
            (Phase::Running | Phase::Restarting, _) => self.requests.push_back(request),
            _ => self.answer(request, Err(Error::Refused("the job has ended".into()))),
        }
    }

    /// Gives any answer, but that a swap takes place.
    pub(super) fn answer(&mut self, request: QueuedRequest, outcome: Result) {
        if let Some(swap) = request.swap_id() {
            self.tell(TaskCommand::Verdict(swap, Verdict::Refused));
        }
        self.effects.push(Effect::Answer(request.id, outcome));
    }

    fn accept_swap(&mut self, swap: RequestId, probation: Duration, now: Instant) {
        let verdict = if probation.is_zero() { Verdict::Stands } else { Verdict::OnProbation };
        if verdict == Verdict::OnProbation {
            self.probations.push(Probation { swap, until: now.checked_add(probation) });
        }
        self.tell(TaskCommand::Verdict(swap, verdict));
        self.effects.push(Effect::Answer(swap, Ok(())));
    }

    /// The oldest request, which is the one in flight if any is.
    fn oldest_request(&self) -> Option<QueuedRequest> {
        let in_flight = self.pending.as_ref().and_then(|pending| pending.request);
        in_flight.or(self.requests.front().copied())
    }

    pub(super) fn request_deadline(&self) -> Option<Instant> {
        self.oldest_request().map(|request| request.deadline)
    }

    fn refuse_oldest_request(&mut self, why: String) {
        let in_flight = self
            .pending
            .as_mut()
            .and_then(|pending| pending.request.take().inspect(|_| pending.is_aborted = true));
        if let Some(request) = in_flight.or_else(|| self.requests.pop_front()) {
            self.answer(request, Err(Error::Refused(why)));
        }
    }

    pub(super) fn refuse_requests(&mut self, why: &str) {
        while self.oldest_request().is_some() {
            self.refuse_oldest_request(why.to_owned());
        }
    }

    pub(super) fn expire_requests(&mut self, now: Instant) {
        while self.request_deadline().is_some_and(|deadline| deadline <= now) {
            self.refuse_oldest_request(format!(
                "it did not get through the job within {REQUEST_TIMEOUT:?}; a sink may be stalled"
            ));
        }
    }

    pub(super) fn send_barrier_if_due(&mut self, now: Instant) {
        let has_ended = self.all_tasks_are(TaskStatus::Finished);
        let mut tasks = self.tasks.iter().zip(&self.job.tasks);
        let has_halted = self.tasks.contains(&TaskStatus::Halted)
            && !tasks.any(|(status, role)| role.is_source && *status == TaskStatus::Running);
        let is_due = self.checkpoint_wanted || self.checkpoint_at.is_some_and(|at| at <= now);

        if has_ended && !self.takes_checkpoints() {
            self.deliver_and_close();
        } else if has_ended || has_halted {
            self.send_barrier(true, true, None);
        } else if self.is_draining() {
            // Some windows have fired early, so a resume must not read on from any snapshot of them.
            if self.barrier_wanted {
                self.send_barrier(false, false, None);
            }
        } else if let Some(request) = self.requests.pop_front_if(|it| it.kind == Request::Relaunch)
        {
            self.begin_relaunch(request);
        } else if let Some(request) = self.requests.pop_front() {
            let snapshot = request.kind == Request::Savepoint || self.takes_checkpoints();
            self.send_barrier(snapshot, false, Some(request));
        } else if is_due || self.barrier_wanted {
            self.send_barrier(is_due && self.takes_checkpoints(), false, None);
        }
    }

    /// Sends a barrier that only flushes, and after which nothing is emitted.
    pub(super) fn send_final_barrier(&mut self) {
        self.send_barrier(false, true, None);
    }

    pub(super) fn send_barrier(
        &mut self,
        snapshot: bool,
        last: bool,
        request: Option<QueuedRequest>,
    ) {
        assert!(self.pending.is_none() && self.writing.is_none(), "two barriers are in flight");
        self.last_id += 1;
        self.checkpoint_wanted = false;
        self.barrier_wanted = false;
        let swap = request.and_then(QueuedRequest::swap_id);
        let savepoint = request.is_some_and(|request| request.kind == Request::Savepoint);
        let barrier = Barrier { id: self.last_id, snapshot, last, savepoint, swap };
        self.pending = Some(PendingBarrier::new(barrier, request));
        self.tell(TaskCommand::Barrier(barrier));
    }

    /// Sends one more barrier first, if a source has to hear that the sinks have all its output.
    pub(super) fn deliver_and_close(&mut self) {
        if self.job.acknowledges { self.send_final_barrier() } else { self.close() }
    }

    pub(super) fn on_vote(&mut self, id: u64, vote: Result<(), String>, now: Instant) {
        let Some(pending) = &mut self.pending else { return };
        assert_eq!(id, pending.barrier.id, "a vote is for another barrier");
        let Some(QueuedRequest { id: swap, kind: Request::Swap { voters, probation, .. }, .. }) =
            pending.request
        else {
            return assert!(pending.is_aborted, "a vote came for no swap");
        };
        if let Err(why) = vote {
            return self.refuse_oldest_request(why);
        }
        pending.votes += 1;
        // With no checkpoint to write, a swap need not wait for the tasks that it leaves alone.
        if pending.votes == voters && !pending.barrier.snapshot {
            pending.request = None;
            self.accept_swap(swap, probation, now);
        }
    }

    pub(super) fn on_passed(
        &mut self,
        task: usize,
        id: u64,
        state: Result<TaskState>,
        now: Instant,
    ) {
        // The loss of a worker drops the barrier.
        let Some(pending) = &mut self.pending else { return };
        assert_eq!(id, pending.barrier.id, "task {task} has passed another barrier");
        debug_assert!(!pending.passed.contains(&task), "task {task} has passed twice");
        pending.passed.push(task);
        // A lookup may still wait for answers when all sources have finished.
        pending.snapshot.terminal &= self.tasks[task] == TaskStatus::Finished;
        let state = state.map_err(|error| pending.failure = Some(error));
        for (node, chunks) in state.unwrap_or_default() {
            pending.snapshot.states.entry(node).or_default().extend(chunks);
        }
        if let Some(done) = self.pending.take_if(|it| it.passed.len() == self.tasks.len()) {
            match self.phase {
                Phase::Running => self.on_barrier_done(done, now),
                Phase::Failing { .. } if done.barrier.last => self.cancel(Error::Cancelled, now),
                // A failed task has dropped records, so its snapshot must not be kept.
                _ => {}
            }
        }
    }

    fn on_barrier_done(&mut self, mut done: PendingBarrier, now: Instant) {
        self.tell(TaskCommand::BarrierPassed(self.fate_of_records_before(done.barrier)));
        if let Some(QueuedRequest { kind: Request::Swap { voters, .. }, .. }) = done.request {
            assert_eq!(done.votes, voters, "a task has passed a swap's barrier without a vote");
        }
        if done.is_aborted {
            return;
        } else if let Some(error) = done.failure.take() {
            let error = Error::Refused(format!("checkpoint {} failed: {error}", done.barrier.id));
            return self.on_write_failed(PendingWrite(done), error, None, now);
        } else if !(done.barrier.snapshot && self.takes_checkpoints()) {
            return self.conclude(done, now);
        }
        let (snapshot, swap) = (done.snapshot.clone(), done.barrier.swap);
        self.writing = Some(PendingWrite(done));
        self.effects.push(Effect::WriteCheckpoint { snapshot, swap });
    }

    fn fate_of_records_before(&self, barrier: Barrier) -> Passed {
        // No record comes before the first barrier.
        let may_lose_state = !self.takes_checkpoints() && barrier.id != self.first_id;
        if barrier.last && !barrier.snapshot {
            Passed::Last
        } else if may_lose_state && self.job.holds_records {
            Passed::Held
        } else {
            Passed::Flushed
        }
    }

    pub(super) fn on_written(&mut self, PendingWrite(done): PendingWrite, now: Instant) {
        if done.barrier.id > self.first_id {
            self.fruitless_restarts = 0;
        }
        self.is_complete = done.snapshot.terminal;
        self.tell(TaskCommand::Commit);
        self.conclude(done, now);
    }

    pub(super) fn on_write_failed(
        &mut self,
        PendingWrite(done): PendingWrite,
        error: Error,
        remains: Option<PathBuf>,
        now: Instant,
    ) {
        match (done.request, remains) {
            // A refusal would say that nothing has changed, and a resume would prove it wrong.
            (Some(request), Some(file)) if done.barrier.swap.is_some() => {
                let why = format!(
                    "{error}; {} cannot be removed either, and a resume from it has the new module",
                    file.display()
                );
                self.cancel(Error::Refused(why), now);
                self.answer(request, Err(Error::Cancelled));
            }
            (Some(request), _) => self.answer(request, Err(error)),
            (None, _) if done.barrier.last => self.cancel(error, now),
            (None, _) => self.effects.push(Effect::Warn(format!(
                "{error}; the earlier checkpoints are whole, and the job goes on"
            ))),
        }
        self.schedule_checkpoint(done.barrier, now);
    }

    pub(super) fn on_output_lost(
        &mut self,
        PendingWrite(done): PendingWrite,
        error: Error,
        now: Instant,
    ) {
        if let Some(request) = done.request {
            self.answer(request, Err(Error::Refused(error.to_string())));
        }
        self.cancel(error, now);
    }

    /// What follows a barrier that has passed, and whose checkpoint, if it has one, is durable.
    fn conclude(&mut self, done: PendingBarrier, now: Instant) {
        let Barrier { snapshot, last, .. } = done.barrier;
        match done.request {
            Some(QueuedRequest { id, kind: Request::Savepoint, .. }) => {
                self.effects.push(Effect::WriteSavepoint(id, done.snapshot))
            }
            Some(QueuedRequest { id, kind: Request::Swap { probation, .. }, .. }) => {
                self.accept_swap(id, probation, now)
            }
            Some(relaunch) => self.continue_relaunch(relaunch, done.snapshot),
            None if last && !snapshot => self.close(),
            None if last || self.is_complete => self.deliver_and_close(),
            None => {}
        }
        self.schedule_checkpoint(done.barrier, now);
    }

    fn schedule_checkpoint(&mut self, after: Barrier, now: Instant) {
        // A barrier that a source has asked for does not put the next checkpoint off.
        if after.snapshot || self.checkpoint_at.is_none() {
            self.checkpoint_at = self.job.checkpoint_interval.and_then(|it| now.checked_add(it));
        }
    }
}

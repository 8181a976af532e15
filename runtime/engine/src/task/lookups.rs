//! How a task with lookups reads and passes barriers while answers are outstanding.
//!
//! A full lookup stops its task's input, which is backpressure. A barrier would wait behind that
//! input for as long as the server takes. So the coordinator announces each barrier to the task, and
//! if it is slow to come, the task reads on until it has it. What it reads is in the snapshot.

use std::time::{Duration, Instant};

use crate::exchange::Barrier;
use crate::plan::Plan;

/// How long a barrier gets to arrive by itself: a little more than the work that channels hold.
const BARRIER_DELAY: Duration = Duration::from_millis(250);
/// How long a stop or an apply waits for answers, so as to leave the step without state.
const HALT_DELAY: Duration = Duration::from_secs(1);

pub struct LookupPolicy {
    has_checkpoints: bool,
    until_caught_up: bool,
    /// The id of the last barrier that has come.
    arrived: u64,
    /// From when the task reads although a lookup is full.
    reads_ahead_from: Option<Instant>,
    /// Once the job is stopping, whether that is a drain.
    stop: Option<bool>,
    /// When the barrier at hand stops waiting for answers.
    deadline: Option<Instant>,
}

impl LookupPolicy {
    pub fn new(plan: &Plan, now: Instant) -> Self {
        LookupPolicy {
            has_checkpoints: plan.checkpoints.is_some(),
            until_caught_up: plan.until_caught_up,
            arrived: 0,
            // Nobody announces the first barrier.
            reads_ahead_from: Some(now),
            stop: None,
            deadline: None,
        }
    }

    /// The sources have been told to send `barrier`, which may have overtaken this news.
    pub(super) fn expect(&mut self, barrier: Barrier, now: Instant) {
        if barrier.id > self.arrived {
            self.reads_ahead_from = Some(now + BARRIER_DELAY);
        }
    }

    pub(super) fn stop(&mut self, drain: bool) {
        self.stop = Some(drain);
    }

    /// Whether the job is stopping, and a resume will do what is left.
    pub(super) fn is_halting(&self) -> bool {
        self.stop == Some(false)
    }

    pub(super) fn reads_ahead_from(&self) -> Option<Instant> {
        self.reads_ahead_from
    }

    pub(super) fn reads_ahead(&self, now: Instant) -> bool {
        self.stop.is_some() || self.reads_ahead_from.is_some_and(|from| from <= now)
    }

    /// `barrier` has come. Returns whether it waits for the answers to the records before it.
    pub(super) fn begin_barrier(&mut self, barrier: Barrier, now: Instant) -> bool {
        (self.arrived, self.reads_ahead_from) = (barrier.id, None);
        let is_catching_up = self.until_caught_up && self.stop.is_none();
        let may_leave_records = self.has_checkpoints && barrier.snapshot && !is_catching_up;
        self.deadline = (barrier.last && may_leave_records).then(|| now + HALT_DELAY);
        // Without checkpoints, a source takes a barrier's passing to mean that output is delivered.
        barrier.last || !self.has_checkpoints
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Whether the barrier at hand has just run out of time.
    pub(super) fn gives_up(&mut self, now: Instant) -> bool {
        self.deadline.take_if(|deadline| *deadline <= now).is_some()
    }
}

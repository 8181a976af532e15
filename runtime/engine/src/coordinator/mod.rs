//! Decides when barriers go, when checkpoints count, and how a job restarts and ends.
//!
//! The coordinator is a state machine: [`Coordinator::handle`] takes an event and the time, and
//! returns effects. It reads no clock and does no I/O. The job's supervisor does both for it.

mod barriers;
mod probation;
mod protocol;
mod relaunch;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use barriers::{PendingBarrier, PendingWrite, QueuedRequest};
use probation::Probation;
pub use protocol::{Attempt, Effect, Event, JobShape, Request, Snapshot, TaskRole};
use relaunch::Pause;

use crate::exchange::Barrier;
use crate::task::{Report, TaskCommand};
use crate::{Error, Result};

/// How long a request waits for its barrier to get through.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a failed job delivers its earlier output before it says what it is waiting for.
const FAILING_NOTICE_DELAY: Duration = Duration::from_secs(5);
/// How long cancelled tasks are waited for. One that is inside a guest ends later, by itself.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);
/// How often a job restarts without getting to a further checkpoint.
const MAX_FRUITLESS_RESTARTS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TaskStatus {
    Running,
    Halted,
    Finished,
    Exited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The tasks of an attempt are being started.
    Deploying,
    Running,
    /// The tasks are halted, and those of a relaunch are being built.
    Preparing,
    /// The last attempt's tasks are waited for, so that none writes beside its successor.
    Restarting,
    /// A record has failed. One last barrier flushes what came before, however slowly that is read.
    Failing {
        notice_at: Option<Instant>,
    },
    /// The tasks flush their sinks and end.
    Closing,
    Cancelling {
        deadline: Instant,
    },
    Ended,
}

pub struct Coordinator {
    job: JobShape,
    phase: Phase,
    attempt: Attempt,
    tasks: Vec<TaskStatus>,
    /// The ids of this attempt's first barrier, and of its latest.
    first_id: u64,
    last_id: u64,
    /// The one barrier in flight.
    pending: Option<PendingBarrier>,
    writing: Option<PendingWrite>,
    requests: VecDeque<QueuedRequest>,
    pause: Option<Pause>,
    /// The relaunch that is past its barriers, and the job that it leads to.
    relaunching: Option<QueuedRequest>,
    next_job: Option<JobShape>,
    probations: Vec<Probation>,
    checkpoint_at: Option<Instant>,
    checkpoint_wanted: bool,
    barrier_wanted: bool,
    /// Whether a terminal checkpoint is written.
    is_complete: bool,
    /// The command to stop, which the tasks of a later attempt need too.
    stop: Option<TaskCommand>,
    /// Why the job last restarted, and how often it has since it last got further.
    last_loss: String,
    fruitless_restarts: u32,
    /// The first thing that went wrong.
    error: Option<Error>,
    effects: Vec<Effect>,
}

impl Coordinator {
    /// The effect starts the job, whose first barrier gets `first_id`.
    pub fn new(job: JobShape, first_id: u64) -> (Self, Effect) {
        let coordinator = Coordinator {
            tasks: vec![TaskStatus::Exited; job.tasks.len()],
            job,
            phase: Phase::Deploying,
            attempt: 0,
            first_id,
            last_id: first_id,
            pending: None,
            writing: None,
            requests: VecDeque::new(),
            pause: None,
            relaunching: None,
            next_job: None,
            probations: Vec::new(),
            checkpoint_at: None,
            checkpoint_wanted: false,
            barrier_wanted: false,
            is_complete: false,
            stop: None,
            last_loss: String::new(),
            fruitless_restarts: 0,
            error: None,
            effects: Vec::new(),
        };
        (coordinator, Effect::Deploy { attempt: 0, barrier_id: first_id, stop: None })
    }

    /// When it needs an [`Event::Tick`], if no other event comes first.
    pub fn deadline(&self) -> Option<Instant> {
        let own = match self.phase {
            Phase::Running => {
                self.checkpoint_at.filter(|_| self.pending.is_none() && !self.is_draining())
            }
            Phase::Failing { notice_at } => notice_at,
            Phase::Cancelling { deadline } => Some(deadline),
            _ => None,
        };
        own.into_iter().chain(self.request_deadline()).chain(self.probation_deadline()).min()
    }

    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Effect> {
        assert_ne!(self.phase, Phase::Ended, "{event:?} came after the end");
        assert_eq!(self.phase == Phase::Deploying, matches!(event, Event::Deployed(_)));
        assert_eq!(self.phase == Phase::Preparing, matches!(event, Event::Prepared(_)));
        match (event, self.writing.take()) {
            (Event::CheckpointWritten, Some(write)) => self.on_written(write, now),
            (Event::CheckpointFailed(error, remains), Some(write)) => {
                self.on_write_failed(write, error, remains, now)
            }
            (Event::OutputLost(error), Some(write)) => self.on_output_lost(write, error, now),
            (
                event @ (Event::CheckpointWritten
                | Event::CheckpointFailed(..)
                | Event::OutputLost(_)),
                None,
            )
            | (event, Some(_)) => panic!("{event:?} is out of turn"),
            (Event::Deployed(deployed), _) => self.on_deployed(deployed, now),
            (Event::Prepared(prepared), _) => self.on_prepared(prepared, now),
            (Event::Task(attempt, ..) | Event::WorkerLost(attempt, _), _)
                if attempt != self.attempt => {}
            (Event::Task(_, task, report), _) => self.on_report(task, report, now),
            (Event::WorkerLost(_, why), _) => self.on_worker_lost(why, now),
            (Event::Request(id, request), _) => self.on_request(id, request, now),
            (Event::Stop { drain }, _) => self.on_stop(drain, now),
            (Event::Cancel, _) => self.cancel(Error::Cancelled, now),
            (Event::Tick, _) => {}
        }
        if self.writing.is_none() && !matches!(self.phase, Phase::Deploying | Phase::Preparing) {
            self.advance(now);
        }
        std::mem::take(&mut self.effects)
    }

    /// Does whatever the state and the time now call for.
    fn advance(&mut self, now: Instant) {
        self.expire_requests(now);
        self.end_probations(now);
        let all_exited = self.all_tasks_are(TaskStatus::Exited);
        match self.phase {
            Phase::Restarting if all_exited => self.redeploy(),
            Phase::Cancelling { deadline } if all_exited || deadline <= now => self.end(),
            Phase::Closing if all_exited => self.end(),
            Phase::Failing { notice_at } => {
                if notice_at.is_some_and(|at| at <= now) {
                    self.phase = Phase::Failing { notice_at: None };
                    self.effects.push(Effect::Info(
                        "the job has failed, and ends once its earlier output is delivered; \
                         Ctrl-C or `wasmill stop` drops that",
                    ));
                }
                if self.pending.is_none() {
                    self.send_final_barrier();
                }
            }
            Phase::Running if self.pending.is_none() => {
                self.end_pause();
                self.send_barrier_if_due(now)
            }
            _ => {}
        }
    }

    fn all_tasks_are(&self, wanted: TaskStatus) -> bool {
        self.tasks.iter().all(|status| *status == wanted)
    }

    fn takes_checkpoints(&self) -> bool {
        self.job.checkpoint_interval.is_some()
    }

    fn is_draining(&self) -> bool {
        matches!(self.stop, Some(TaskCommand::Stop { drain: true }))
    }

    fn tell(&mut self, command: TaskCommand) {
        self.effects.push(Effect::Tell(command));
    }

    fn on_deployed(&mut self, deployed: Result<Barrier>, now: Instant) {
        // No task of this attempt runs unless it was deployed.
        self.phase = Phase::Running;
        if matches!(deployed, Ok(_) | Err(Error::WorkerLost(_))) {
            self.answer_relaunch(Ok(()));
        }
        match deployed {
            Ok(first) => {
                assert_eq!(first.id, self.last_id);
                self.tasks.fill(TaskStatus::Running);
                self.first_id = first.id;
                self.pending = Some(PendingBarrier::new(first, None));
            }
            Err(Error::WorkerLost(why)) => self.on_worker_lost(why, now),
            Err(error) => self.cancel(error, now),
        }
    }

    fn on_stop(&mut self, drain: bool, now: Instant) {
        if let Phase::Failing { .. } = self.phase {
            return self.cancel(Error::Cancelled, now);
        } else if self.stop.is_some() {
            // The first one decides, or some sources would drain and others halt.
            return self.effects.push(Effect::Info("the job is stopping already, as first told"));
        }
        let stop = TaskCommand::Stop { drain: drain || !self.takes_checkpoints() };
        self.stop = Some(stop);
        self.tell(stop);
        self.effects.push(Effect::Ending { has_failed: self.error.is_some() });
    }

    fn on_report(&mut self, task: usize, report: Report, now: Instant) {
        let status = &mut self.tasks[task];
        match report {
            Report::Passed(id, state) => self.on_passed(task, id, state, now),
            Report::Vote(id, vote) => self.on_vote(id, vote, now),
            Report::FellBack(swap, why) => self.on_fell_back(swap, why),
            Report::CheckpointWanted => self.checkpoint_wanted = true,
            Report::BarrierWanted => self.barrier_wanted = true,
            // A worker's last reports may come after its death is known.
            Report::Halted | Report::Finished if *status == TaskStatus::Exited => {}
            Report::Halted => *status = TaskStatus::Halted,
            Report::Finished => *status = TaskStatus::Finished,
            Report::Failed(error) if self.phase == Phase::Restarting => self.cancel(error, now),
            Report::Failed(error) => {
                self.error.get_or_insert(error);
                if self.phase == Phase::Running {
                    self.begin_to_end(Phase::Failing {
                        notice_at: Some(now + FAILING_NOTICE_DELAY),
                    });
                }
            }
            Report::Exited(result) => {
                *status = TaskStatus::Exited;
                match (result, self.phase) {
                    (Err(Error::Cancelled), Phase::Restarting) => {}
                    (Err(error), _) => self.cancel(error, now),
                    (Ok(()), phase) => assert!(
                        matches!(phase, Phase::Closing | Phase::Cancelling { .. }),
                        "task {task} closed unasked"
                    ),
                }
            }
        }
    }

    fn stop_workers(&mut self) {
        self.effects.push(Effect::StopWorkers);
        for (status, role) in self.tasks.iter_mut().zip(&self.job.tasks) {
            if role.in_worker {
                *status = TaskStatus::Exited;
            }
        }
    }

    /// All tasks go, and new ones begin at the last checkpoint.
    fn on_worker_lost(&mut self, why: String, now: Instant) {
        self.stop_workers();
        match self.phase {
            Phase::Failing { .. } => return self.cancel(Error::Cancelled, now),
            Phase::Running => self.refuse_requests(&why),
            // In the last two phases the sinks have all the records that they will get.
            _ => return,
        }
        self.pending = None;
        if !self.takes_checkpoints() {
            let help = "with `[checkpoint]` a job outlasts its workers";
            let why = format!("{why}, and the job has no checkpoint to restart from\nhelp: {help}");
            return self.cancel(Error::Worker(why), now);
        } else if self.fruitless_restarts == MAX_FRUITLESS_RESTARTS {
            let why = format!(
                "{why}, and the job has restarted {MAX_FRUITLESS_RESTARTS} times without getting \
                 to a further checkpoint"
            );
            return self.cancel(Error::Worker(why), now);
        }
        self.effects
            .push(Effect::Warn(format!("{why}; the job restarts from its last checkpoint")));
        self.last_loss = why;
        self.fruitless_restarts += 1;
        self.phase = Phase::Restarting;
        // They must first hear of the checkpoint that the job goes back to.
        self.tell(TaskCommand::Retire);
    }

    fn redeploy(&mut self) {
        self.phase = Phase::Deploying;
        if let Some(job) = self.next_job.take() {
            self.tasks = vec![TaskStatus::Exited; job.tasks.len()];
            self.job = job;
        }
        self.pause = None;
        self.probations.clear();
        self.attempt += 1;
        self.last_id += 1;
        let (attempt, barrier_id, stop) = (self.attempt, self.last_id, self.stop);
        self.effects.push(Effect::Deploy { attempt, barrier_id, stop });
    }

    fn begin_to_end(&mut self, phase: Phase) {
        self.phase = phase;
        self.refuse_requests("the job is ending");
        self.answer_relaunch(Err(Error::Cancelled));
        self.effects.push(Effect::Ending { has_failed: self.error.is_some() });
    }

    fn cancel(&mut self, error: Error, now: Instant) {
        self.error.get_or_insert(error);
        if !matches!(self.phase, Phase::Cancelling { .. }) {
            self.begin_to_end(Phase::Cancelling { deadline: now + CANCEL_TIMEOUT });
            self.tell(TaskCommand::Cancel);
        }
    }

    fn close(&mut self) {
        assert!(self.pending.is_none() && self.error.is_none());
        self.begin_to_end(Phase::Closing);
        self.tell(TaskCommand::Close);
    }

    fn end(&mut self) {
        assert!(self.requests.is_empty(), "a request has had no answer");
        self.phase = Phase::Ended;
        self.effects.push(Effect::End(self.error.take().map_or(Ok(self.is_complete), Err)));
    }
}

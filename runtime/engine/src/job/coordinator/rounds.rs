//! The life of one barrier: the checkpoint that it makes, and the swap or savepoint that it serves.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Coordinator, Phase, Request, TaskState};
use crate::checkpoint::store::{self, Store};
use crate::checkpoint::{Checkpoint, Chunk, restore};
use crate::exchange::Barrier;
use crate::job::status::CheckpointStatus;
use crate::job::swap::{Swap, Version};
use crate::job::workers::Order;
use crate::task::Mail;
use crate::time::epoch_micros;
use crate::{Error, Result};

pub struct Checkpointing {
    pub store: Store,
    pub every: Duration,
    /// Checkpoints before this id are of another run, and go once this run has one.
    pub oldest: u64,
    /// The file that a restart goes back to. Without one it begins anew.
    pub last: Option<PathBuf>,
}

/// Work that needs a barrier.
pub enum Errand {
    Savepoint(Store),
    Swap(Swap),
}

pub struct Round {
    barrier: Barrier,
    request: Option<Request>,
    /// Whether every source had ended when it sent the barrier.
    terminal: bool,
    passed: usize,
    states: BTreeMap<usize, Vec<Chunk>>,
    /// How many workers have yet to give a swap's operators to their tasks.
    unprepared: usize,
    /// The votes that a swap still needs.
    votes_due: usize,
    /// Whether the snapshots may hold the state of a swap that was called off.
    void: bool,
}

impl Round {
    pub(super) fn new(barrier: Barrier, request: Option<Request>) -> Self {
        Round {
            barrier,
            request,
            terminal: true,
            passed: 0,
            states: BTreeMap::new(),
            unprepared: 0,
            votes_due: 0,
            void: false,
        }
    }
}

impl Coordinator {
    pub(super) fn begin(&mut self, barrier: Barrier, request: Option<Request>) {
        let mut round = Round::new(barrier, request);
        if let Some(Request { errand: Errand::Swap(swap), .. }) = &mut round.request {
            round.votes_due = swap.successors.len();
            // A task reads its mail before it acts on a barrier, so this reaches each in time.
            for (task, successors) in std::mem::take(&mut swap.successors) {
                self.tasks[task].0.put(Mail::Prepare(successors));
            }
            // A worker's mail comes by another way than its barriers, and so is waited for.
            round.unprepared = swap.crew.as_ref().map_or(0, |crew| crew.len());
            self.tell(Order::Prepare);
        }
        self.round = Some(round);
        self.send_barrier();
    }

    fn send_barrier(&self) {
        if let Some(Round { barrier, unprepared: 0, .. }) = self.round {
            self.send(|task| task.is_source, || Mail::Barrier(barrier));
        }
    }

    pub(super) fn on_prepared(&mut self) {
        if let Some(round) = self.round.as_mut().filter(|round| round.unprepared > 0) {
            round.unprepared -= 1;
            self.send_barrier();
        }
    }

    /// Refuses the requests that are `hopeless`. A barrier that one had sent runs on, to no effect.
    pub(super) fn give_up(&mut self, hopeless: impl Fn(&Request) -> bool, why: &str) {
        for request in std::mem::take(&mut self.requests) {
            match hopeless(&request) {
                true => drop(request.reply.send(Err(Error::Refused(why.to_owned())))),
                false => self.requests.push_back(request),
            }
        }
        if self.round.as_ref().and_then(|round| round.request.as_ref()).is_some_and(hopeless) {
            self.call_off(why.to_owned());
        }
    }

    fn call_off(&mut self, why: String) {
        let Some(round) = &mut self.round else { return };
        round.void = true;
        if let Some(request) = round.request.take() {
            self.answer(request, Err(Error::Refused(why)));
        }
    }

    fn answer(&mut self, request: Request, outcome: Result) {
        if let Errand::Swap(swap) = request.errand {
            self.send(|_| true, || Mail::Verdict(outcome.is_ok()));
            self.tell(Order::Verdict(outcome.is_ok()));
            if outcome.is_ok() {
                self.control.live().version = swap.version;
            }
        }
        // The caller may have gone.
        let _ = request.reply.send(outcome);
    }

    pub(super) fn on_vote(&mut self, vote: Result<(), String>) {
        match (vote, &mut self.round) {
            (Err(why), _) => self.call_off(why),
            (Ok(()), Some(round)) => {
                round.votes_due -= 1;
                // With no checkpoint to write, a swap need not wait for the tasks that it leaves alone.
                if let Some(request) =
                    round.request.take_if(|_| round.votes_due == 0 && !round.barrier.snapshot)
                {
                    self.answer(request, Ok(()));
                }
            }
            (Ok(()), None) => {}
        }
    }

    pub(super) fn on_passed(&mut self, task: usize, states: Vec<(usize, Vec<Chunk>)>) {
        let Some(round) = &mut self.round else { return };
        let (handle, state) = &self.tasks[task];
        round.terminal &= !handle.is_source || *state == TaskState::Finished;
        round.passed += 1;
        for (node, chunks) in states {
            round.states.entry(node).or_default().extend(chunks);
        }
        let Some(mut round) = self.round.take_if(|round| round.passed == self.tasks.len()) else {
            return;
        };
        let Barrier { snapshot, last, .. } = round.barrier;
        match self.phase {
            Phase::Running if round.void => return,
            Phase::Running => {}
            Phase::Settling(_) if last => return self.cancel(Error::Cancelled),
            // A failed task has dropped records, so its snapshot must not be kept.
            Phase::Settling(_) | Phase::Closing(_) => return,
        }
        let request = round.request.take();
        let outcome =
            if snapshot { self.save(round, request.as_ref().map(|r| &r.errand)) } else { Ok(()) };
        match (request, outcome) {
            (Some(request), outcome) => self.answer(request, outcome),
            (None, Ok(())) if last || self.complete => self.close(),
            (None, Ok(())) => {}
            (None, Err(error)) if last => self.cancel(error),
            (None, Err(error)) => {
                tracing::warn!("{error}; the earlier checkpoints are whole, and the job goes on")
            }
        }
        self.checkpoint_at =
            self.checkpointing.as_ref().and_then(|c| Instant::now().checked_add(c.every));
    }

    fn save(&mut self, round: Round, errand: Option<&Errand>) -> Result {
        let Version { graphs, swapped } = match errand {
            Some(Errand::Swap(swap)) => swap.version.clone(),
            _ => self.control.live().version.clone(),
        };
        let step = |(node, mut chunks): (usize, Vec<Chunk>)| {
            chunks.sort_by_key(|chunk| chunk.part);
            restore::describe(&graphs, node, chunks)
        };
        let (id, job, terminal) = (round.barrier.id, graphs.pipeline.name.clone(), round.terminal);
        let steps = round.states.into_iter().map(step).collect();
        let mut checkpoint = Checkpoint { id, job, terminal, steps, modules: swapped };
        let failed = |what: &str, store: &Store| {
            Error::io(format!("{what} failed: cannot write to {}", store.dir().display()))
        };

        if let Some(Checkpointing { store, oldest, last, .. }) = &mut self.checkpointing {
            store.add(&checkpoint, *oldest).map_err(failed(&format!("checkpoint {id}"), store))?;
            *last = Some(store::file_of(store.dir(), id));
            if id > self.first_id {
                self.launcher.fruitless = 0;
            }
            self.complete = terminal;
            self.send(|_| true, || Mail::Commit);
            let size = |chunks: &[Chunk]| chunks.iter().map(|chunk| chunk.bytes.len() as u64).sum();
            let bytes =
                checkpoint.steps.iter().map(|step| (step.id.clone(), size(&step.chunks))).collect();
            self.control.live().checkpoint =
                Some(CheckpointStatus { id, time: epoch_micros() / 1000, bytes });
        }
        if let Some(Errand::Savepoint(savepoints)) = errand {
            checkpoint.id = savepoints.next_id().map_err(failed("the savepoint", savepoints))?;
            store::write(savepoints.dir(), &checkpoint)
                .map_err(failed("the savepoint", savepoints))?;
        }
        Ok(())
    }
}

//! Sends barriers, writes checkpoints, and brings the job to its end. It runs on its own thread.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Control;
use super::deploy::TaskHandle;
use crate::checkpoint::store::Store;
use crate::checkpoint::{Checkpoint, Chunk, restore};
use crate::exchange::Barrier;
use crate::task::{Mail, Report};
use crate::{Error, Result};

/// How long a failed job gets to deliver what it had produced before the failure.
const SETTLE: Duration = Duration::from_secs(1);
/// How long cancelled tasks are waited for. One that is inside a guest ends later, by itself.
const CANCEL: Duration = Duration::from_millis(500);

pub enum Event {
    Report(usize, Report),
    Command(Command),
}

pub enum Command {
    Stop { drain: bool },
    Cancel,
}

pub struct Checkpointing {
    pub store: Store,
    pub every: Duration,
    /// Checkpoints before this id are of another run, and go once this run has one.
    pub oldest: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TaskState {
    Running,
    Halted,
    Finished,
    Exited,
}

/// The one barrier in flight.
struct InFlight {
    barrier: Barrier,
    /// Whether every task had finished when it was sent.
    terminal: bool,
    passed: usize,
    states: BTreeMap<usize, Vec<Chunk>>,
}

enum Phase {
    Running,
    /// An operator has failed. One last barrier flushes what came before.
    Settling {
        deadline: Instant,
    },
    /// The tasks are told to end, and are waited for until the deadline, if there is one.
    Closing {
        deadline: Option<Instant>,
    },
}

pub struct Coordinator {
    control: Control,
    tasks: Vec<(TaskHandle, TaskState)>,
    checkpointing: Option<Checkpointing>,
    in_flight: Option<InFlight>,
    last_id: u64,
    checkpoint_at: Option<Instant>,
    checkpoint_wanted: bool,
    phase: Phase,
    /// The first thing that went wrong.
    error: Option<Error>,
    /// Whether a terminal checkpoint is written.
    complete: bool,
}

impl Coordinator {
    pub fn new(
        control: Control,
        tasks: Vec<TaskHandle>,
        first: Barrier,
        checkpointing: Option<Checkpointing>,
    ) -> Self {
        Coordinator {
            control,
            tasks: tasks.into_iter().map(|task| (task, TaskState::Running)).collect(),
            checkpointing,
            in_flight: Some(InFlight {
                barrier: first,
                terminal: false,
                passed: 0,
                states: BTreeMap::new(),
            }),
            last_id: first.id,
            checkpoint_at: None,
            checkpoint_wanted: false,
            phase: Phase::Running,
            error: None,
            complete: false,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Event>) -> Result {
        while !self.all(|_, state| state == TaskState::Exited) {
            let deadline = match self.phase {
                Phase::Running => self.checkpoint_at.filter(|_| self.in_flight.is_none()),
                Phase::Settling { deadline } => Some(deadline),
                Phase::Closing { deadline } => deadline,
            };
            let left = deadline.map_or(Duration::MAX, |deadline| {
                deadline.saturating_duration_since(Instant::now())
            });
            match (inbox.recv_timeout(left), &self.phase) {
                (Ok(Event::Report(task, report)), _) => self.on_report(task, report),
                (Ok(Event::Command(command)), _) => self.on_command(command),
                (Err(RecvTimeoutError::Timeout), Phase::Running) => {}
                (Err(RecvTimeoutError::Timeout), Phase::Settling { .. }) => {
                    self.cancel(Error::Cancelled)
                }
                (Err(_), _) => break,
            }
            if self.in_flight.is_none() {
                self.next_barrier();
            }
        }
        self.finish()
    }

    fn all(&self, wanted: impl Fn(&TaskHandle, TaskState) -> bool) -> bool {
        self.tasks.iter().all(|(task, state)| wanted(task, *state))
    }

    /// A task that has ended takes no mail, and needs none.
    fn send(&self, to: impl Fn(&TaskHandle) -> bool, mail: &Mail) {
        for (task, _) in self.tasks.iter().filter(|(task, _)| to(task)) {
            match mail {
                Mail::Cancel => task.mailbox.put_first(mail.clone()),
                _ => task.mailbox.put(mail.clone()),
            };
        }
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Stop { drain } => {
                self.send(
                    |task| task.is_source,
                    &Mail::Stop { drain: drain || self.checkpointing.is_none() },
                );
            }
            Command::Cancel => self.cancel(Error::Cancelled),
        }
    }

    fn on_report(&mut self, task: usize, report: Report) {
        match report {
            Report::Passed(states) => self.on_passed(states),
            Report::CheckpointWanted => self.checkpoint_wanted = true,
            Report::Halted => self.tasks[task].1 = TaskState::Halted,
            Report::Finished => self.tasks[task].1 = TaskState::Finished,
            Report::Failed(error) => {
                self.error.get_or_insert(error);
                if matches!(self.phase, Phase::Running) {
                    self.phase = Phase::Settling { deadline: Instant::now() + SETTLE };
                }
            }
            Report::Exited(result) => {
                self.tasks[task].1 = TaskState::Exited;
                if let Err(error) = result {
                    self.cancel(error);
                }
            }
        }
    }

    fn cancel(&mut self, error: Error) {
        self.error.get_or_insert(error);
        if !matches!(self.phase, Phase::Closing { deadline: Some(_) }) {
            self.phase = Phase::Closing { deadline: Some(Instant::now() + CANCEL) };
            self.send(|_| true, &Mail::Cancel);
        }
    }

    fn close(&mut self) {
        self.phase = Phase::Closing { deadline: None };
        self.send(|_| true, &Mail::Close);
    }

    fn next_barrier(&mut self) {
        let terminal = self.all(|_, state| state == TaskState::Finished);
        let halted = self.all(|task, state| !task.is_source || state != TaskState::Running)
            && !self.all(|_, state| state != TaskState::Halted);
        let due =
            self.checkpoint_wanted || self.checkpoint_at.is_some_and(|at| at <= Instant::now());
        let (snapshot, last) = match self.phase {
            Phase::Settling { .. } => (false, true),
            Phase::Running if terminal && self.checkpointing.is_none() => return self.close(),
            Phase::Running if terminal || halted || due => (true, terminal || halted),
            Phase::Running | Phase::Closing { .. } => return,
        };
        self.last_id += 1;
        self.checkpoint_wanted = false;
        let barrier = Barrier { id: self.last_id, snapshot, last };
        self.in_flight = Some(InFlight { barrier, terminal, passed: 0, states: BTreeMap::new() });
        self.send(|task| task.is_source, &Mail::Barrier(barrier));
    }

    fn on_passed(&mut self, states: Vec<(usize, Vec<Chunk>)>) {
        let Some(in_flight) = &mut self.in_flight else { return };
        in_flight.passed += 1;
        for (node, chunks) in states {
            in_flight.states.entry(node).or_default().extend(chunks);
        }
        let Some(done) = self.in_flight.take_if(|in_flight| in_flight.passed == self.tasks.len())
        else {
            return;
        };
        let Barrier { snapshot, last, id } = done.barrier;
        match self.phase {
            Phase::Running => {}
            Phase::Settling { .. } if last => return self.cancel(Error::Cancelled),
            // A failed task has dropped records, so its snapshot must not be kept.
            Phase::Settling { .. } | Phase::Closing { .. } => return,
        }
        let started = Instant::now();
        let written = if snapshot { self.write(done) } else { Ok(()) };
        match written {
            Ok(()) if last => self.close(),
            Ok(()) => tracing::debug!("checkpoint {id} written in {:?}", started.elapsed()),
            Err(error) if last => self.cancel(error),
            Err(error) => {
                tracing::warn!("{error}; the earlier checkpoints are whole, and the job goes on")
            }
        }
        self.checkpoint_at =
            self.checkpointing.as_ref().and_then(|c| Instant::now().checked_add(c.every));
    }

    fn write(&mut self, done: InFlight) -> Result {
        let Some(Checkpointing { store, oldest, .. }) = &self.checkpointing else { return Ok(()) };
        let graphs = &self.control.graphs;
        let step = |(node, mut chunks): (usize, Vec<Chunk>)| {
            chunks.sort_by_key(|chunk| chunk.part);
            restore::describe(graphs, node, chunks)
        };
        let (id, job) = (done.barrier.id, graphs.pipeline.name.clone());
        let checkpoint = Checkpoint {
            id,
            job,
            terminal: done.terminal,
            steps: done.states.into_iter().map(step).collect(),
        };
        let failed =
            Error::io(format!("checkpoint {id} failed: cannot write to {}", store.dir().display()));
        store.add(&checkpoint, *oldest).map_err(failed)?;
        self.complete = done.terminal;
        self.send(|_| true, &Mail::Commit);
        Ok(())
    }

    fn finish(self) -> Result {
        let Control { graphs, metrics, .. } = &self.control;
        for (index, (node, subtasks)) in graphs.stream.nodes.iter().zip(metrics.iter()).enumerate()
        {
            let late: u64 = subtasks.iter().map(|subtask| subtask.late.get()).sum();
            let is_read = graphs
                .stream
                .outputs(index)
                .any(|(_, edge)| edge.output == crate::graph::Output::Late);
            if late > 0 && !is_read {
                tracing::warn!(
                    "step `{}` dropped {late} late record{}",
                    node.name,
                    if late == 1 { "" } else { "s" }
                );
            }
            if let Some(latency) = crate::metrics::latency(subtasks.iter().map(AsRef::as_ref)) {
                let crate::metrics::Latency { markers, p50, p99, max } = latency;
                tracing::info!(
                    "latency at `{}` over {markers} markers: p50 {p50:?}, p99 {p99:?}, max {max:?}",
                    node.name
                );
            }
        }
        match (self.error, self.checkpointing) {
            (Some(error), _) => Err(error),
            (None, Some(Checkpointing { store, .. })) if self.complete => store
                .set_finished(true)
                .map_err(Error::io(format!("cannot write to {}", store.dir().display()))),
            (None, _) => Ok(()),
        }
    }
}

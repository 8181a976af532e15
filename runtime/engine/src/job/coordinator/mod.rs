//! Sends barriers, and brings the job to its end. It runs on its own thread.

mod restart;
mod rounds;

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use rounds::Round;
pub use rounds::{Checkpointing, Errand};

use super::Control;
use super::deploy::TaskHandle;
use super::launch::Launcher;
use super::status::{JobState, Latency};
use super::workers::{Answers, Order};
use crate::exchange::Barrier;
use crate::graph::Output;
use crate::task::{Mail, Report, TapSender};
use crate::{Error, Result};

/// How long a failed job gets to deliver what it had produced before the failure.
const SETTLE: Duration = Duration::from_secs(1);
/// How long cancelled tasks are waited for. One that is inside a guest ends later, by itself.
const CANCEL: Duration = Duration::from_millis(500);
/// How long a swap or a savepoint waits for its barrier to get through.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How often the counters are sampled, for rates.
const TICK: Duration = Duration::from_secs(1);
/// How long that waits for the workers' figures.
const SURVEY: Duration = Duration::from_millis(100);

/// Outputs of stream nodes.
type Ports = Vec<(usize, Output)>;

pub enum Event {
    Report(usize, Report),
    Command(Command),
    /// A worker's tasks have the operators of a swap.
    Prepared,
    /// A worker has died, or a connection has broken.
    Lost,
}

pub enum Command {
    Stop {
        drain: bool,
    },
    Cancel,
    Errand(Errand, Sender<Result>),
    /// Attach a tap, and say when the tasks have been told, or what to wait for until they have.
    Tap(Ports, TapSender, Sender<Option<Answers>>),
}

/// An errand, and the caller who waits for it.
struct Request {
    errand: Errand,
    reply: Sender<Result>,
    deadline: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TaskState {
    Running,
    Halted,
    Finished,
    Exited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// An operator has failed. One last barrier flushes what came before, until the deadline.
    Settling(Instant),
    /// The tasks are told to end, and are waited for until the deadline, if there is one.
    Closing(Option<Instant>),
}

pub struct Coordinator {
    control: Control,
    launcher: Launcher,
    tasks: Vec<(TaskHandle, TaskState)>,
    checkpointing: Option<Checkpointing>,
    /// The one barrier in flight.
    round: Option<Round>,
    requests: VecDeque<Request>,
    /// The ids of the present tasks' first barrier, and of their latest.
    first_id: u64,
    last_id: u64,
    checkpoint_at: Option<Instant>,
    checkpoint_wanted: bool,
    phase: Phase,
    /// The first thing that went wrong.
    error: Option<Error>,
    /// Whether a terminal checkpoint is written.
    complete: bool,
    /// What the tasks of a restart must be told again: to stop, with or without a drain, and the taps.
    stop: Option<bool>,
    taps: Vec<(Ports, TapSender)>,
}

impl Coordinator {
    pub fn new(
        control: Control,
        launcher: Launcher,
        tasks: Vec<TaskHandle>,
        first: Barrier,
        checkpointing: Option<Checkpointing>,
    ) -> Self {
        Coordinator {
            control,
            launcher,
            tasks: tasks.into_iter().map(|task| (task, TaskState::Running)).collect(),
            checkpointing,
            round: Some(Round::new(first, None)),
            requests: VecDeque::new(),
            first_id: first.id,
            last_id: first.id,
            checkpoint_at: None,
            checkpoint_wanted: false,
            phase: Phase::Running,
            error: None,
            complete: false,
            stop: None,
            taps: Vec::new(),
        }
    }

    pub fn run(mut self, inbox: Receiver<Event>) -> Result {
        let mut tick_at = Instant::now() + TICK;
        while !self.all(|_, state| state == TaskState::Exited) {
            let deadline = match self.phase {
                Phase::Running => self.checkpoint_at.filter(|_| self.round.is_none()),
                Phase::Settling(deadline) => Some(deadline),
                Phase::Closing(deadline) => deadline,
            };
            let until = deadline.map_or(tick_at, |deadline| deadline.min(tick_at));
            match inbox.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(Event::Report(task, report)) => self.on_report(task, report),
                Ok(Event::Command(command)) => self.on_command(command),
                Ok(Event::Prepared) => self.on_prepared(),
                Ok(Event::Lost) => self.on_lost(&inbox),
                Err(_) => {}
            }
            let now = Instant::now();
            match self.phase {
                Phase::Settling(deadline) if deadline <= now => self.cancel(Error::Cancelled),
                Phase::Closing(Some(deadline)) if deadline <= now => break,
                _ => {}
            }
            if tick_at <= now {
                tick_at = now + TICK;
                self.taps.retain(|(_, tap)| tap.offer(&[]));
                self.launcher.crew.iter().for_each(|crew| crew.survey(SURVEY));
                self.control.live().samples.tick(&self.control.metrics);
                let why = format!(
                    "it did not get through the job within {PATIENCE:?}; a sink may be stalled"
                );
                self.give_up(|request| request.deadline <= now, &why);
            }
            if self.round.is_none() {
                self.next_round();
            }
        }
        self.finish()
    }

    fn all(&self, wanted: impl Fn(&TaskHandle, TaskState) -> bool) -> bool {
        self.tasks.iter().all(|(task, state)| wanted(task, *state))
    }

    /// It reaches the tasks of this process, which include all sources and sinks.
    fn send(&self, to: impl Fn(&TaskHandle) -> bool, mail: impl Fn() -> Mail) {
        for (task, _) in self.tasks.iter().filter(|(task, _)| to(task)) {
            task.put(mail());
        }
    }

    fn tell(&self, order: Order) {
        self.launcher.crew.iter().for_each(|crew| crew.tell(order.clone()));
    }

    fn on_command(&mut self, command: Command) {
        match command {
            Command::Stop { drain } => {
                let drain = drain || self.checkpointing.is_none();
                self.stop = Some(drain);
                self.send(|task| task.is_source, || Mail::Stop { drain });
                if self.error.is_none() {
                    self.control.live().state = JobState::Stopping;
                }
            }
            Command::Cancel => self.cancel(Error::Cancelled),
            // Its operators were opened by workers that have gone since.
            Command::Errand(Errand::Swap(swap), reply)
                if let Some(why) = swap.crew.as_ref().and_then(|crew| crew.loss()) =>
            {
                let _ = reply.send(Err(Error::Refused(why)));
            }
            Command::Errand(errand, reply) if self.phase == Phase::Running => {
                self.requests.push_back(Request {
                    errand,
                    reply,
                    deadline: Instant::now() + PATIENCE,
                });
            }
            Command::Errand(..) => {}
            Command::Tap(ports, tap, attached) => {
                self.send(|_| true, || Mail::Tap(ports.clone(), tap.clone()));
                let crew = self.launcher.crew.as_ref();
                let _ = attached.send(crew.map(|crew| crew.tap(&ports, tap.clone())));
                self.taps.push((ports, tap));
            }
        }
    }

    fn on_report(&mut self, task: usize, report: Report) {
        match report {
            Report::Passed(states) => self.on_passed(task, states),
            Report::Vote(vote) => self.on_vote(vote),
            Report::CheckpointWanted => self.checkpoint_wanted = true,
            // A worker's last words may come after its death is known.
            Report::Halted | Report::Finished if self.tasks[task].1 == TaskState::Exited => {}
            Report::Halted => self.tasks[task].1 = TaskState::Halted,
            Report::Finished => self.tasks[task].1 = TaskState::Finished,
            Report::Failed(error) => {
                self.error.get_or_insert(error);
                if self.phase == Phase::Running {
                    self.enter(Phase::Settling(Instant::now() + SETTLE));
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

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.give_up(|_| true, "the job is ending");
        self.control.live().state =
            if self.error.is_some() { JobState::Failed } else { JobState::Stopping };
    }

    fn cancel(&mut self, error: Error) {
        self.error.get_or_insert(error);
        if !matches!(self.phase, Phase::Closing(Some(_))) {
            self.enter(Phase::Closing(Some(Instant::now() + CANCEL)));
            self.tasks.iter().for_each(|(task, _)| task.cancel());
            self.tell(Order::Cancel);
        }
    }

    fn close(&mut self) {
        self.enter(Phase::Closing(None));
        self.send(|_| true, || Mail::Close);
        self.tell(Order::Close);
    }

    fn next_round(&mut self) {
        let ended = self.all(|_, state| state == TaskState::Finished);
        let halted = self.all(|task, state| !task.is_source || state != TaskState::Running)
            && !self.all(|_, state| state != TaskState::Halted);
        let due =
            self.checkpoint_wanted || self.checkpoint_at.is_some_and(|at| at <= Instant::now());
        let (snapshot, last, request) = match self.phase {
            Phase::Closing(_) => return,
            Phase::Settling(_) => (false, true, None),
            Phase::Running if ended && self.checkpointing.is_none() => return self.close(),
            Phase::Running if ended || halted => (true, true, None),
            Phase::Running => match self.requests.pop_front() {
                None if !due => return,
                request => {
                    let saves =
                        matches!(request, Some(Request { errand: Errand::Savepoint(_), .. }));
                    (saves || self.checkpointing.is_some(), false, request)
                }
            },
        };
        self.last_id += 1;
        self.checkpoint_wanted = false;
        self.begin(Barrier { id: self.last_id, snapshot, last }, request);
    }

    fn finish(self) -> Result {
        drop(self.launcher);
        let (graphs, status) = (self.control.graphs(), self.control.status());
        for step in &status.steps {
            let (id, late) = (&step.id, step.late);
            let mut inputs = graphs.pipeline.transformations.iter().flat_map(|step| &step.inputs);
            if late > 0 && !inputs.any(|input| input.to_string() == format!("{id}.late")) {
                tracing::warn!(
                    "step `{id}` dropped {late} late record{}",
                    if late == 1 { "" } else { "s" }
                );
            }
            if let Some(Latency { markers, p50_ms, p99_ms, max_ms }) = step.latency {
                tracing::info!(
                    "latency at `{id}` over {markers} markers: p50 {p50_ms}ms, p99 {p99_ms}ms, max {max_ms}ms"
                );
            }
        }
        let writes_a_file =
            status.steps.iter().find(|step| step.kind == "sink" && step.function == "file");
        let result = match (self.error, self.checkpointing) {
            (Some(Error::OutputClosed), _) if let Some(sink) = writes_a_file => Err(Error::Io {
                doing: format!(
                    "the output of step `{}` is incomplete, since standard output was closed",
                    sink.id
                ),
                cause: std::io::ErrorKind::BrokenPipe.into(),
            }),
            (Some(error), _) => Err(error),
            (None, Some(Checkpointing { store, .. })) if self.complete => store
                .set_finished(true)
                .map_err(Error::io(format!("cannot write to {}", store.dir().display()))),
            (None, _) => Ok(()),
        };
        let failed = !matches!(result, Ok(()) | Err(Error::OutputClosed));
        self.control.live().state = if failed { JobState::Failed } else { JobState::Finished };
        result
    }
}

//! What other threads may ask of a running job.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wasmill_abi::ValueType;

use super::coordinator::{Command, Errand, Event, PATIENCE};
use super::status::{CheckpointStatus, JobState, SwapStatus};
use super::survey::Samples;
use super::swap::{History, Version};
use super::workers::Crew;
use crate::checkpoint::store::Store;
use crate::graph::{Graphs, NodeKind, Output};
use crate::metrics::{self, Metrics};
use crate::task::Tap;
use crate::{Error, Result};

/// Steers and observes a job from any thread.
#[derive(Clone)]
pub struct Control {
    pub(super) events: Sender<Event>,
    pub(super) metrics: Arc<Metrics>,
    live: Arc<Mutex<Live>>,
    /// Held for the whole of a swap, which puts swaps in order.
    pub(super) history: Arc<Mutex<History>>,
}

/// What changes while the job runs, beside its counters.
pub(super) struct Live {
    pub version: Version,
    pub state: JobState,
    pub swaps: VecDeque<SwapStatus>,
    pub checkpoint: Option<CheckpointStatus>,
    pub samples: Samples,
    pub crew: Option<Arc<Crew>>,
    pub restarts: u32,
}

impl Control {
    pub(super) fn new(graphs: Graphs, events: Sender<Event>) -> Self {
        let metrics = metrics::for_job(&graphs);
        let live = Live {
            version: Version { graphs: Arc::new(graphs), swapped: Vec::new() },
            state: JobState::Running,
            swaps: VecDeque::new(),
            checkpoint: None,
            samples: Samples::new(&metrics),
            crew: None,
            restarts: 0,
        };
        Control {
            events,
            metrics: Arc::new(metrics),
            live: Arc::new(Mutex::new(live)),
            history: Arc::default(),
        }
    }

    pub(super) fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The job, with the modules that it runs now.
    pub fn graphs(&self) -> Arc<Graphs> {
        self.live().version.graphs.clone()
    }

    /// A job that has ended takes no commands, and needs none.
    fn send(&self, command: Command) {
        let _ = self.events.send(Event::Command(command));
    }

    /// Gives the coordinator work that needs a barrier, and waits for the outcome.
    pub(super) fn request(&self, errand: Errand) -> Result {
        let (reply, outcome) = mpsc::channel();
        self.send(Command::Errand(errand, reply));
        outcome.recv().unwrap_or_else(|_| Err(Error::Refused("the job has ended".into())))
    }

    /// Ends the job with a last checkpoint. With `drain`, or with checkpoints off, it ends as at
    /// the end of input instead.
    pub fn stop(&self, drain: bool) {
        self.send(Command::Stop { drain });
    }

    /// Ends the job at once. Records on their way are dropped.
    pub fn cancel(&self) {
        self.send(Command::Cancel);
    }

    /// Takes a checkpoint into `dir`, where the job never removes it.
    pub fn savepoint(&self, dir: &Path) -> Result {
        self.request(Errand::Savepoint(Store::open(dir)?))
    }

    /// Watches `STEP`, `STEP.errors`, `STEP.late` or `STEP.NAME`. For a sink it shows the input.
    pub fn tap(&self, stream: &str) -> Result<Tap> {
        let graphs = self.graphs();
        let (id, name) =
            stream.split_once('.').map_or((stream, None), |(id, name)| (id, Some(name)));
        let steps = &graphs.pipeline.transformations;
        let Some(step) = steps.iter().position(|step| step.id == id) else {
            return Err(Error::unknown("step", id, steps.iter().map(|step| &*step.id)));
        };
        let nodes = graphs.stream.nodes.iter().enumerate().filter(|(_, node)| node.step == step);
        let last = nodes.clone().next_back().map(|(index, _)| index);
        let mut ports = Vec::new();
        for (index, node) in nodes {
            let named = match &node.kind {
                NodeKind::FlatMap(f) | NodeKind::Result(f) | NodeKind::Process(f) => {
                    &f.info.outputs[..]
                }
                _ => &[],
            };
            match (name, &node.kind) {
                (None, NodeKind::Sink(_)) => {
                    let inputs: Vec<_> =
                        graphs.stream.inputs(index).map(|(_, edge)| edge).collect();
                    if node.input_type == ValueType::Bytes
                        && inputs.iter().any(|edge| edge.value_type != ValueType::Bytes)
                    {
                        return Err(Error::Refused(format!(
                            "the inputs of `{id}` differ in type; tap one of them"
                        )));
                    }
                    ports.extend(
                        inputs.iter().map(|edge| (edge.from, edge.output, node.input_type)),
                    );
                }
                (_, NodeKind::Sink(_)) => {}
                (None, _) if Some(index) == last => {
                    ports.push((index, Output::Main, node.output_type))
                }
                (Some("errors"), _) => ports.push((index, Output::Errors, ValueType::Json)),
                (Some("late"), _) if node.window.is_some() => {
                    ports.push((index, Output::Late, node.input_type))
                }
                _ => {
                    let found =
                        named.iter().enumerate().find(|(_, output)| Some(&*output.name) == name);
                    ports.extend(
                        found.map(|(n, output)| (index, Output::Named(n), output.value_type)),
                    );
                }
            }
        }
        let Some(&(_, _, value_type)) = ports.first() else {
            return Err(Error::Invalid(format!(
                "step `{id}` has no output `{}`",
                name.unwrap_or_default()
            )));
        };
        let (sender, tap) = Tap::new(value_type);
        let (attached, done) = mpsc::channel();
        let ports = ports.into_iter().map(|(node, output, _)| (node, output)).collect();
        self.send(Command::Tap(ports, sender, attached));
        // Once the tasks have the mail, no record that arrives later can miss the tap.
        let workers = done.recv().map_err(|_| Error::Refused("the job has ended".into()))?;
        // If one has died meanwhile, its successor gets the tap before it starts.
        let _ = workers.map(|answers| answers.wait(PATIENCE));
        Ok(tap)
    }
}

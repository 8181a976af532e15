//! Runs some of a job's steps on the caller's thread, with a clock that is set by hand.
//!
//! The operators and the sandbox are those of a job, and are built from the same graph. What is
//! left out is the rest of the job, and the tasks and buffers between the steps.

mod algebra;
mod answers;
mod replay;
mod shadow;
mod source;
mod stage;
mod state;
mod stream;

use std::sync::Arc;

pub use algebra::is_same_json;
pub use replay::ReplayOutcome;
pub use shadow::{Difference, Emitted, Event, Moment, Outcome, Reproduction, Shadow, Subject};
pub use source::read_source;
use stage::Stage;
pub use stream::TestStream;
use wasmill_abi::{Clock, Frame, Frames};
use wasmill_sandbox::{Conditions, Simulation};

use crate::element::StreamElement;
use crate::fault::{Origins, RecordFault};
use crate::graph::{Graphs, NodeKind, Output};
use crate::job::{Replacement, Version};
use crate::operator::Signal;
pub use crate::operator::empty_states;
use crate::plan::{Modules, Operation, Plan};
pub use crate::state::named::{NamedEntry, map_key, subkey};
use crate::time::{MAX_TIME, Time};
use crate::{Error, Result};

/// How often the clock may stop for timers on its way to a new time.
const MAX_STOPS: usize = 500_000;
/// Windows fire rightly however far it jumps, so after this many it stops for timers alone.
const MAX_WINDOW_STOPS: usize = 10_000;

/// Steps of a job under test.
pub struct Harness {
    version: Version,
    /// In the order of the graph, so that each comes after those that it reads.
    stages: Vec<Stage>,
    inputs: Vec<TestStream>,
    outputs: Vec<TestStream>,
    faults: Vec<RecordFault>,
    clock: Arc<Simulation>,
    origins: Origins,
    ended: bool,
}

impl Harness {
    /// Opens the steps with these ids. Their modules run under `conditions`, and so share the
    /// harness's clock if those have a simulation. A source among them is not read: it gives what
    /// is fed in its place.
    pub fn new(
        mut plan: Plan,
        modules: &Modules,
        ids: &[&str],
        conditions: Conditions,
    ) -> Result<Self> {
        let clock = conditions.simulation.clone().unwrap_or_default();
        let modules = modules.iter().map(|(name, it)| (name.clone(), it.under(conditions.clone())));
        plan.replays = None;
        for step in &mut plan.steps {
            step.combine = Some(false);
            if let Some(event_time) = &mut step.event_time {
                event_time.is_tested = true;
            }
            // A test can read every `late`.
            if let Operation::Keyed { window: Some(window), .. } = &mut step.operation {
                window.allows_late = true;
                // A test sets and expects the state of each window.
                window.has_slices = false;
            }
        }
        let version = Version::new(Graphs::translate(plan, modules.collect())?);
        let graphs = version.graphs.clone();
        let (steps, stream) = (&graphs.plan.steps, &graphs.stream);
        let known = || steps.iter().map(|step| step.id.as_str());
        if let Some(id) = ids.iter().find(|id| !known().any(|known| known == **id)) {
            return Err(Error::unknown("step", id, known()));
        }
        let is_chosen = |node: usize| ids.contains(&steps[stream.nodes[node].step].id.as_str());
        let is_run = |node: usize| {
            is_chosen(node) && !matches!(stream.nodes[node].kind, NodeKind::Source(_))
        };

        let mut inputs: Vec<TestStream> = Vec::new();
        for edge in stream.edges.iter().filter(|edge| is_run(edge.to) && !is_run(edge.from)) {
            let port = TestStream::new(&graphs, edge.from, edge.output, edge.value_type);
            if inputs.iter().all(|input| (input.node, input.output) != (port.node, port.output)) {
                inputs.push(port);
            }
        }
        let (origins, mut stages, mut outputs) = (Origins::default(), Vec::new(), Vec::new());
        for node in (0..stream.nodes.len()).filter(|node| is_run(*node)) {
            stages.push(Stage::open(&graphs, node, &origins)?);
            outputs.extend(TestStream::outputs(&graphs, node));
        }
        if inputs.is_empty() {
            return Err(Error::Invalid("there is nothing to test in a source alone".into()));
        }
        let faults = Vec::new();
        Ok(Harness { version, stages, inputs, outputs, faults, clock, origins, ended: false })
    }

    /// The job that the steps are of, with the modules that have been swapped in.
    pub fn graphs(&self) -> &Graphs {
        &self.version.graphs
    }

    /// The streams that the steps read from outside. There is at least one.
    pub fn inputs(&self) -> &[TestStream] {
        &self.inputs
    }

    /// The streams that leave the steps.
    pub fn outputs(&self) -> &[TestStream] {
        &self.outputs
    }

    /// Where [`read_source`] registers files, so that a failed record can say where it was read.
    pub fn origins(&self) -> &Origins {
        &self.origins
    }

    /// The index of the input called `name`.
    pub fn input(&self, name: &str) -> Result<usize> {
        let names = || self.inputs.iter().map(|input| input.name.as_str());
        let found = names().position(|input| input == name);
        found.ok_or_else(|| Error::unknown("input to the tested steps called", name, names()))
    }

    /// The output `ID`, `ID.NAME`, or `NAME` of the last step. By default, that step's main one.
    pub fn output(&mut self, name: Option<&str>) -> Result<&mut TestStream> {
        let graphs = &self.version.graphs;
        let node = self.stages.last().map_or(0, |stage| stage.node);
        let last = &graphs.plan.steps[graphs.stream.nodes[node].step].id;
        let name = name.unwrap_or(last);
        let names = || self.outputs.iter().map(|output| output.name.as_str());
        let find = |name: &str| names().position(|output| output == name);
        match find(&format!("{last}.{name}")).or_else(|| find(name)) {
            Some(index) => Ok(&mut self.outputs[index]),
            None if name.ends_with("errors") => Err(Error::Invalid(
                "failed records are no output here; `expect_error` and `take_errors` read them"
                    .into(),
            )),
            None => Err(Error::unknown("output among the tested steps called", name, names())),
        }
    }

    /// The records that have failed since this was last asked.
    pub fn take_faults(&mut self) -> Vec<RecordFault> {
        std::mem::take(&mut self.faults)
    }

    /// Processes records and watermarks as one batch of an input. Values must be of its type.
    pub fn feed(&mut self, input: usize, frames: &[u8]) -> Result {
        if self.ended {
            return Err(Error::Invalid("the input has ended, and takes nothing more".into()));
        }
        let TestStream { node, output, .. } = self.inputs[input];
        for stage in &mut self.stages {
            stage.receive(frames, |edge| (edge.from, edge.output) == (node, output));
        }
        self.run(Signal::Clock)
    }

    fn kind(&self, stage: &Stage) -> &NodeKind {
        &self.version.graphs.stream.nodes[stage.node].kind
    }

    /// Whether a watermark in a batch for [`Self::feed`] does all that [`Self::set_watermark`] does.
    pub fn takes_watermarks_in_batches(&self) -> bool {
        let makes_its_own = |stage| matches!(self.kind(stage), NodeKind::EventTime { .. });
        self.inputs.len() == 1 && !self.stages.iter().any(makes_its_own)
    }

    /// Moves the watermark of every input, and of every tested step that has `event_time`.
    pub fn set_watermark(&mut self, watermark: i64) -> Result {
        let mut frame = Vec::new();
        StreamElement::Watermark(watermark).encode(&mut frame);
        for index in 0..self.stages.len() {
            let makes_its_own =
                matches!(self.kind(&self.stages[index]), NodeKind::EventTime { .. });
            self.stages[index].imposed = makes_its_own.then_some(watermark);
        }
        (0..self.inputs.len()).try_for_each(|input| self.feed(input, &frame))
    }

    /// Where time stands for each windowed step, which is the usual reason for a missing result.
    pub fn describe_windows(&mut self) -> Vec<String> {
        let (graphs, mut lines) = (self.version.graphs.clone(), Vec::new());
        for stage in &mut self.stages {
            let node = &graphs.stream.nodes[stage.node];
            let Some(window) = &node.window else { continue };
            let output =
                |output| self.outputs.iter().find(|o| (o.node, o.output) == (stage.node, output));
            let late = output(Output::Late);
            let time = match (window.clock, late.and_then(TestStream::watermark)) {
                (Some(Clock::Processing), _) => format!("the clock is at {}, ", self.clock.now()),
                (Some(Clock::Event), Some(watermark)) => {
                    format!("the watermark is at {watermark}, ")
                }
                (Some(Clock::Event), None) => "there is no watermark yet, ".into(),
                (None, _) => String::new(),
            };
            let open = stage.driver.operator.keyed().map_or(0, |keyed| keyed.entries());
            let late = late.map_or(0, |late| records(&late.records).count());
            lines.push(format!(
                "step `{}` ({window}): {time}open windows: {open}, late records: {late}",
                node.name
            ));
        }
        lines
    }

    /// Processing time, in epoch milliseconds.
    pub fn now(&self) -> i64 {
        self.clock.now()
    }

    /// Moves processing time on. Each timer on the way fires with the clock at its own time.
    pub fn set_clock(&mut self, to: i64) -> Result {
        if to < self.now() {
            let now = self.now();
            return Err(Error::Invalid(format!("the clock is at {now}, and cannot go back")));
        }
        if to > MAX_TIME {
            return Err(Error::Invalid("the clock cannot go beyond the year 9999".into()));
        }
        for stop in 0.. {
            if stop == MAX_STOPS {
                let why = format!("timers fire more than {MAX_STOPS} times on the way to {to}");
                return Err(Error::Invalid(why + "; set the clock before the first record"));
            }
            let has_timers = |stage: &&Stage| {
                matches!(self.kind(stage), NodeKind::Process(_) | NodeKind::Join(_))
            };
            let stages =
                self.stages.iter().filter(|stage| stop < MAX_WINDOW_STOPS || has_timers(stage));
            let next = stages.filter_map(|stage| stage.driver.operator.wakeup()).min();
            let Some(next) = next.filter(|next| *next < to && !self.ended) else { break };
            self.clock.set(next.max(self.now()));
            self.run(Signal::Clock)?;
        }
        self.clock.set(to);
        if self.ended { Ok(()) } else { self.run(Signal::Clock) }
    }

    /// Ends the input: every open window and pending timer fires.
    pub fn end(&mut self) -> Result {
        if std::mem::replace(&mut self.ended, true) { Ok(()) } else { self.run(Signal::End) }
    }

    /// Replaces a module by the rules of a running job. An error changes nothing.
    pub fn swap(&mut self, name: &str, replacement: Replacement) -> Result {
        let refused = |why| Error::Refused(format!("module `{name}` was not swapped: {why}"));
        let swapped = self.version.record(name, &replacement)?;
        let next = self.version.apply(&replacement.module, swapped).map_err(refused)?;
        self.version.check_fit(&next).map_err(refused)?;
        let mut pendings = Vec::new();
        for stage in self.stages.iter_mut().filter(|stage| stage.calls(&next.graphs, name)) {
            pendings.push((stage.pending(&next.graphs).map_err(refused)?, stage));
        }
        for (mut pending, stage) in pendings {
            pending.exchange(&mut stage.driver.operator);
        }
        self.version = next;
        Ok(())
    }

    /// Lets each stage in turn work off its input and then `signal`.
    fn run(&mut self, signal: Signal) -> Result {
        let time = Time { now: self.now(), starved: self.now() };
        for index in 0..self.stages.len() {
            let Some((stage, later)) = self.stages[index..].split_first_mut() else { break };
            let node = stage.node;
            let faults = stage.run(signal, time, |port, frames| {
                let is_port = |from, output: Output| (from, output.index()) == (node, port);
                for reader in later.iter_mut() {
                    reader.receive(frames, |edge| is_port(edge.from, edge.output));
                }
                let outputs = self.outputs.iter_mut();
                outputs.filter(|out| is_port(out.node, out.output)).for_each(|o| o.receive(frames));
            });
            self.faults.extend(faults?);
        }
        Ok(())
    }
}

fn records(frames: &[u8]) -> impl Iterator<Item = Frame<'_>> {
    Frames::new(frames).filter(Frame::is_record)
}

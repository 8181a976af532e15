//! Turns transformations into the stream graph, checking types and parallelism on the way.

mod changes;
mod event_time;
mod expressions;
mod join;
mod keyed;
mod keys;
mod lookup;
mod nodes;
mod statistics;
mod window;

use std::collections::HashMap;
use std::time::Duration;

use wasmill_abi::{Kind, ValueType};

use super::rules::{self, Checked, resolve};
use super::{Calculation, FunctionRef, NodeKind, Output, StreamEdge, StreamGraph, StreamNode};
use crate::plan::{
    Input, KeyedFunction, Modules, Operation, Partitioner, Plan, PlanError, Transformation,
};
use crate::time::MAX_DURATION;

const MAX_PARALLELISM: usize = 256;

/// One output of one node.
#[derive(Clone, Copy)]
struct NodeOutput {
    node: usize,
    output: Output,
    value_type: ValueType,
}

/// What is known of time in a stream.
#[derive(Clone, Copy)]
struct Times {
    /// A step upstream has `event_time`.
    event_time: bool,
    /// That, or a processing-time window, gives it watermarks.
    watermarks: bool,
    /// The step of a WASI command that has dropped the timestamps since.
    dropped_by: Option<usize>,
    /// All of it comes from files that end.
    bounded_files: bool,
    /// The job has allowed for late records in it, with `out_of_order` or `lateness`.
    allows_late: bool,
    /// The greatest `out_of_order` among its event times, in milliseconds.
    out_of_order: i64,
    zone: Zone,
    partitions: Partitions,
}

impl Times {
    /// Whether the order of its records is that of a race between partitions, which `out_of_order`
    /// says nothing about.
    fn is_mixed(&self) -> bool {
        self.partitions == Partitions::Mixed && !self.watermarks
    }
}

/// The `zone` of a stream's event time.
#[derive(Clone, Copy)]
enum Zone {
    None,
    /// That of the step with this index.
    Of(usize),
    /// These two steps differ in it.
    Mixed(usize, usize),
}

/// What has become of a source's partitions, in a stream that has no watermarks yet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Partitions {
    None,
    /// Each is whole and in order in one subtask, and its records say which it is.
    Apart,
    Mixed,
}

/// A step's output, as other steps name it. `errors` may gather the ports of several nodes.
#[derive(Clone)]
struct Stream {
    ports: Vec<NodeOutput>,
    times: Times,
    /// Where its values may have cells of CSV, as in an expression's [`Scope`](crate::expr::Scope).
    csv: Vec<String>,
}

pub fn translate(plan: &Plan, modules: &Modules) -> Checked<StreamGraph> {
    let steps = &plan.steps;
    if !(1..=MAX_PARALLELISM).contains(&plan.parallelism) {
        return Err(PlanError::new(
            "parallelism",
            format!("parallelism must be from 1 to {MAX_PARALLELISM}"),
        ));
    }
    if !(1..=Plan::LARGEST_RECORD).contains(&plan.max_record) {
        return Err(PlanError::new("max_record", "`max_record` must be from 1 byte to 1GiB"));
    }
    if plan
        .latency_markers
        .is_some_and(|every| !(1..=MAX_DURATION.as_millis()).contains(&every.as_millis()))
    {
        return Err(PlanError::new(
            "latency_markers",
            "latency markers must be from 1ms to 1000 years apart",
        ));
    }
    let mut graph = StreamGraph::default();
    let mut outputs = HashMap::new();
    for index in rules::order(steps)? {
        let step = &steps[index];
        let inputs =
            step.inputs.iter().map(|input| find(&outputs, input)).collect::<Checked<Vec<_>>>();
        let translated = inputs.and_then(|inputs| {
            let sides = Vec::new();
            StepTranslator {
                plan,
                modules,
                step,
                index,
                graph: &mut graph,
                inputs,
                errors: Vec::new(),
                sides,
            }
            .run()
        });
        outputs.insert(step.id.as_str(), translated.map_err(|error| error.in_step(index, step))?);
    }
    if !steps.iter().any(|step| matches!(step.operation, Operation::Sink(_))) {
        let error = PlanError::new("step", "the job has no sink, so its results would go nowhere");
        return Err(error.help("add a [[step]] with `sink = \"stdout\"`"));
    }
    Ok(graph)
}

impl StreamGraph {
    /// The shortest `idle` that applies to partitions.
    pub(crate) fn partition_idle(&self) -> Option<Duration> {
        let idle = |node: &StreamNode| match &node.kind {
            NodeKind::EventTime { settings, .. } if settings.by_partition => settings.idle,
            _ => None,
        };
        self.nodes.iter().filter_map(idle).min()
    }
}

type Outputs = Vec<(Option<String>, Stream)>;

fn find(outputs: &HashMap<&str, Outputs>, input: &Input) -> Checked<Stream> {
    let outputs = &outputs[input.step.as_str()];
    let found = outputs.iter().find(|(name, _)| *name == input.output);
    found.map(|(_, stream)| stream.clone()).ok_or_else(|| match &input.output {
        Some(name) => {
            PlanError::new("input", format!("step `{}` has no output `{name}`", input.step))
                .choose(name, outputs.iter().filter_map(|(name, _)| name.as_deref()))
        }
        None => {
            PlanError::new("input", format!("step `{}` is a sink, and has no output", input.step))
        }
    })
}

struct StepTranslator<'a> {
    plan: &'a Plan,
    modules: &'a Modules,
    step: &'a Transformation,
    index: usize,
    graph: &'a mut StreamGraph,
    inputs: Vec<Stream>,
    errors: Vec<NodeOutput>,
    /// `late` and the named outputs.
    sides: Vec<(String, NodeOutput)>,
}

impl StepTranslator<'_> {
    fn run(mut self) -> Checked<Outputs> {
        let step = self.step;
        let is_source = matches!(step.operation, Operation::Source(_));
        if is_source != step.inputs.is_empty() {
            return Err(match is_source {
                true => PlanError::new("input", "a source takes no `input`"),
                false => PlanError::new("input", "it has nothing to read")
                    .help("put a source above it, or name a step with `input`"),
            });
        }
        if step.ttl.is_some() && !matches!(step.operation, Operation::Keyed { .. }) {
            return Err(PlanError::new(
                "ttl",
                "`ttl` is for a `reduce`, an `aggregate`, a `process` step, a `top` or a `join`",
            ));
        }
        self.split_changes();
        let any = |flag: fn(&Times) -> bool| self.inputs.iter().any(|input| flag(&input.times));
        let bounded_files = !any(|times| !times.bounded_files);
        let unites_files = bounded_files && self.inputs.len() > 1;
        let mut times = Times {
            event_time: any(|times| times.event_time),
            watermarks: any(|times| times.watermarks),
            dropped_by: self.inputs.iter().find_map(|input| input.times.dropped_by),
            bounded_files,
            allows_late: any(|times| times.allows_late),
            out_of_order: self.inputs.iter().map(|it| it.times.out_of_order).max().unwrap_or(0),
            zone: self.input_zone(),
            partitions: match unites_files || any(|times| times.partitions != Partitions::None) {
                true => Partitions::Mixed,
                false => Partitions::None,
            },
        };
        let mut main = match &step.operation {
            Operation::Source(source)
                if source.rate.is_some_and(|it| !(it.is_finite() && it > 0.0)) =>
            {
                return Err(PlanError::new("rate", "`rate` must be a number above 0"));
            }
            Operation::Source(source) => {
                times.bounded_files = source.bounded_files;
                // Such a source reads the pieces of one file side by side.
                let cuts_files = times.bounded_files && step.parallelism > Some(1);
                if source.partitioned || cuts_files {
                    times.partitions = Partitions::Apart;
                }
                self.main_node(NodeKind::Source(source.clone()), Some(source.value_type), None)?
            }
            Operation::FlatMap(name) => {
                let function = self.function("flat_map", name, Kind::FlatMap)?;
                let port = self.main_node(
                    NodeKind::FlatMap(function.clone()),
                    Some(function.info.output),
                    None,
                )?;
                self.name_outputs(port.node, &function);
                if rules::mixes_records(step, self.modules) {
                    times.dropped_by = times.event_time.then_some(self.index);
                } else {
                    self.follow_partitions(port.node, &mut times);
                }
                port
            }
            Operation::Filter(text) | Operation::Select(text) => {
                let [first, last] =
                    self.calculate(text, times, |compiler, text| match step.operation {
                        Operation::Filter(_) => compiler.condition(text).map(Calculation::Filter),
                        _ => compiler.projection(text).map(Calculation::Select),
                    })?;
                self.follow_partitions(first.node, &mut times);
                last
            }
            Operation::Lookup(spec) => {
                let [first, last] = self.lookup(spec, times)?;
                self.follow_partitions(first.node, &mut times);
                last
            }
            Operation::Keyed { key_by, window, function } => {
                let window =
                    window.as_ref().map(|window| self.settle(window, times)).transpose()?;
                self.check_timestamps(window.as_ref(), function, times)?;
                times.allows_late |= window.as_ref().is_some_and(|window| window.allows_late);
                times.watermarks |= window.as_ref().is_some_and(|window| window.clock.is_some());
                let port = self.keyed(key_by, function, window, times)?;
                if let NodeKind::Join(join) = &self.graph.nodes[port.node].kind {
                    times.watermarks &= !self.never_advances(join);
                }
                port
            }
            Operation::Sink(_) if step.event_time.is_some() => {
                return Err(PlanError::new("event_time", "a sink has no output to give a time"));
            }
            Operation::Sink(sink) if sink.needs_checkpoints && self.plan.checkpoints.is_none() => {
                let error = PlanError::new("delivery", "exactly once needs checkpoints");
                return Err(error.help("add `[checkpoint]` with a `dir`, or leave `delivery` out"));
            }
            Operation::Sink(sink) => {
                self.main_node(NodeKind::Sink(sink.clone()), None, None)?;
                let times = Times { partitions: Partitions::None, ..times };
                let errors = Stream { ports: self.errors, times, csv: Vec::new() };
                return Ok(vec![(Some("errors".to_owned()), errors)]);
            }
        };
        let (mut main_times, csv) = (times, self.output_csv());
        if let Some(settings) = &step.event_time {
            main = self.event_time(main, settings.clone(), times, &csv)?;
            main_times = Times {
                event_time: true,
                watermarks: true,
                dropped_by: None,
                allows_late: settings.out_of_order.is_some() && !times.is_mixed(),
                out_of_order: settings.out_of_order.map_or(0, crate::time::millis),
                zone: settings.zone.as_ref().map_or(Zone::None, |_| Zone::Of(self.index)),
                partitions: Partitions::None,
                ..times
            };
        }
        // The report of a failed record does not carry the record's position.
        let (error_times, input_csv) =
            (Times { partitions: Partitions::None, ..times }, self.input_csv());
        let errors = Stream { ports: self.errors, times: error_times, csv: Vec::new() };
        let sides = self.sides.into_iter();
        let sides = sides.map(|(name, port)| {
            (Some(name), Stream { ports: vec![port], times, csv: input_csv.clone() })
        });
        let sides = sides.chain([(Some("errors".to_owned()), errors)]);
        Ok(sides.chain([(None, Stream { ports: vec![main], times: main_times, csv })]).collect())
    }

    /// A stateless `node` keeps its input's partitions apart, unless it is behind a shuffle.
    fn follow_partitions(&self, node: usize, times: &mut Times) {
        let forward = |(_, edge): (_, &StreamEdge)| edge.partitioner == Partitioner::Forward;
        if self.reads_partitions().is_some() && self.graph.inputs(node).all(forward) {
            times.partitions = Partitions::Apart;
        }
    }

    /// Where the step's results may have cells of CSV. Expressions turn the empty ones into null.
    fn output_csv(&self) -> Vec<String> {
        let mut csv = self.input_csv();
        match &self.step.operation {
            Operation::Source(source) => csv.extend(source.csv.then(String::new)),
            Operation::Select(_) | Operation::Lookup(_) => csv.retain(|name| !name.is_empty()),
            Operation::Keyed { function: KeyedFunction::Statistics(_), .. } => csv.clear(),
            Operation::Keyed { function: KeyedFunction::Join(_), .. } => {
                let inputs = self.step.inputs.iter().zip(&self.inputs);
                csv = inputs
                    .filter(|(_, it)| !it.csv.is_empty())
                    .map(|it| it.0.to_string())
                    .collect();
            }
            _ => {}
        }
        csv.sort();
        csv.dedup();
        csv
    }

    /// Resolves a function, and checks that it can read every input.
    fn function(&self, key: &'static str, name: &str, kind: Kind) -> Checked<FunctionRef> {
        let function = resolve(self.modules, key, name, kind)?;
        let (reader, each) = (format!("`{name}`"), &function.info.inputs);
        if !each.is_empty() && each.len() != self.inputs.len() {
            let message = format!(
                "{reader} reads {} inputs, and the step has {}",
                each.len(),
                self.inputs.len()
            );
            return Err(PlanError::new("input", message));
        }
        for (index, wanted) in each.iter().enumerate() {
            self.check_inputs(index..index + 1, key, &reader, *wanted)?;
        }
        self.check_reads(key, &reader, function.info.input)?;
        Ok(function)
    }

    fn check_reads(&self, key: &'static str, reader: &str, wanted: ValueType) -> Checked {
        self.check_inputs(0..self.inputs.len(), key, reader, wanted)
    }

    fn check_inputs(
        &self,
        which: std::ops::Range<usize>,
        key: &'static str,
        reader: &str,
        wanted: ValueType,
    ) -> Checked {
        for (input, stream) in self.step.inputs[which.clone()].iter().zip(&self.inputs[which]) {
            let given = stream.ports[0].value_type;
            if !given.readable_as(wanted) {
                let message = format!("{reader} reads {wanted}, but `{input}` gives {given}");
                let help = format!(
                    "put a flat_map from {given} to {wanted} between them, or change `input`"
                );
                return Err(PlanError::new(key, message).help(help));
            }
        }
        Ok(())
    }

    /// The one type that all inputs can be read as.
    fn input_type(&self) -> ValueType {
        let types = self.inputs.iter().map(|input| input.ports[0].value_type);
        let unify = |a: ValueType, b: ValueType| match a {
            _ if a == b => a,
            _ if a.readable_as(ValueType::Text) && b.readable_as(ValueType::Text) => {
                ValueType::Text
            }
            _ => ValueType::Bytes,
        };
        types.reduce(unify).unwrap_or(ValueType::Text)
    }

    fn name_outputs(&mut self, node: usize, function: &FunctionRef) {
        for (index, named) in function.info.outputs.iter().enumerate() {
            let port =
                NodeOutput { node, output: Output::Named(index), value_type: named.value_type };
            self.sides.push((named.name.clone(), port));
        }
    }
}

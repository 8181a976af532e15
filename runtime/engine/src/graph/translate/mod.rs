//! Turns transformations into the stream graph, checking types and parallelism on the way.

mod keyed;
mod nodes;
mod window;

use std::collections::HashMap;
use std::time::Duration;

use wasmill_abi::{Kind, ValueType};

use super::rules::{self, Checked, resolve};
use super::{FunctionRef, NodeKind, Output, StreamEdge, StreamGraph, StreamNode};
use crate::plan::{
    EventTime, Input, Modules, Operation, Partitioner, Plan, PlanError, Transformation,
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
    /// All of it comes from files that end.
    bounded_files: bool,
    /// The job has allowed for late records in it, with `out_of_order` or `lateness`.
    allows_late: bool,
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
        Some(name) if !outputs.is_empty() => {
            PlanError::new("input", format!("step `{}` has no output `{name}`", input.step))
                .choose(name, outputs.iter().filter_map(|(name, _)| name.as_deref()))
        }
        _ => PlanError::new("input", format!("step `{}` is a sink, and has no output", input.step)),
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
                "`ttl` is for a `reduce`, an `aggregate` or a `process` step",
            ));
        }
        let any = |flag: fn(&Times) -> bool| self.inputs.iter().any(|input| flag(&input.times));
        let bounded_files = !any(|times| !times.bounded_files);
        let unites_files = bounded_files && self.inputs.len() > 1;
        let mut times = Times {
            event_time: any(|times| times.event_time),
            watermarks: any(|times| times.watermarks),
            bounded_files,
            allows_late: any(|times| times.allows_late),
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
                let forward =
                    |(_, edge): (_, &StreamEdge)| edge.partitioner == Partitioner::Forward;
                if self.reads_partitions().is_some() && self.graph.inputs(port.node).all(forward) {
                    times.partitions = Partitions::Apart;
                }
                port
            }
            Operation::Keyed { key_by, window, function } => {
                let window =
                    window.as_ref().map(|window| self.settle(window, times)).transpose()?;
                let ttl = self.ttl(window.as_ref(), times)?;
                times.allows_late |= window.as_ref().is_some_and(|window| window.allows_late);
                times.watermarks |= window.as_ref().is_some_and(|window| window.clock.is_some());
                self.select_keys(key_by)?;
                self.keyed(function, window, ttl)?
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
                return Ok(Vec::new());
            }
        };
        let mut main_times = times;
        if let Some(settings) = &step.event_time {
            main = self.event_time(main, settings.clone(), times)?;
            main_times = Times {
                event_time: true,
                watermarks: true,
                allows_late: settings.out_of_order.is_some() && !times.is_mixed(),
                zone: settings.zone.as_ref().map_or(Zone::None, |_| Zone::Of(self.index)),
                partitions: Partitions::None,
                ..times
            };
        }
        // The report of a failed record does not carry the record's position.
        let errors =
            Stream { ports: self.errors, times: Times { partitions: Partitions::None, ..times } };
        let sides = self.sides.into_iter();
        let sides = sides.map(|(name, port)| (Some(name), Stream { ports: vec![port], times }));
        let sides = sides.chain([(Some("errors".to_owned()), errors)]);
        Ok(sides.chain([(None, Stream { ports: vec![main], times: main_times })]).collect())
    }

    /// Resolves a function, and checks that it can read every input.
    fn function(&self, key: &'static str, name: &str, kind: Kind) -> Checked<FunctionRef> {
        let function = resolve(self.modules, key, name, kind)?;
        self.check_reads(key, &format!("`{name}`"), function.info.input)?;
        Ok(function)
    }

    fn check_reads(&self, key: &'static str, reader: &str, wanted: ValueType) -> Checked {
        for (input, stream) in self.step.inputs.iter().zip(&self.inputs) {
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

    fn event_time(
        &mut self,
        port: NodeOutput,
        mut settings: EventTime,
        times: Times,
    ) -> Checked<NodeOutput> {
        let refuse = |why: String| Err(PlanError::new("event_time", why));
        let spelled = settings.format.unit.is_some()
            || settings.format.pattern.is_some()
            || settings.zone.is_some();
        if settings.field.is_some() && !port.value_type.readable_as(ValueType::Json) {
            return refuse(format!("`field` needs json, and this step gives {}", port.value_type));
        } else if settings.field.is_none() && spelled {
            return refuse(
                "`unit`, `format` and `zone` say how to read a `field`, and there is none".into(),
            );
        } else if settings.idle.is_some_and(|idle| idle.as_millis() == 0) {
            return refuse("`idle` must be at least 1ms".into());
        }
        settings.format.check().map_err(|why| PlanError::new("event_time", why))?;
        settings.format.zone =
            settings.zone.as_ref().map(|name| rules::zone("event_time", name)).transpose()?;
        settings.by_partition = times.partitions == Partitions::Apart;
        let hold = times.bounded_files && (settings.out_of_order.is_none() || times.is_mixed());
        if times.is_mixed() && !hold {
            tracing::warn!(
                "step `{}`: a shuffle or a union has mixed partitions or files before its \
                 `event_time`, so those that are read later may be late and fail the job; set \
                 `event_time` on the source, or on a `flat_map` that has the source's parallelism",
                self.step.id
            );
        }
        Ok(self.helper_node(
            port,
            "event_time",
            NodeKind::EventTime { settings, hold },
            port.value_type,
        ))
    }
}

//! The second layer: operators and the edges between them. A step may need several operators.

use serde::{Deserialize, Serialize};
use wasmill_abi::ValueType;

use crate::plan::{Builtin, EventTime, KeyBy, Partitioner, Shape, SinkSpec, SourceSpec, Window};
use crate::state::Ttl;

/// One output of an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    /// Its results.
    Main,
    /// Its failed records.
    Errors,
    /// The records that came too late for its windows.
    Late,
    /// One of its function's named outputs.
    Named(usize),
}

impl Output {
    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        match self {
            Output::Main => 0,
            Output::Errors => 1,
            Output::Late => 2,
            Output::Named(index) => 3 + index,
        }
    }
}

/// A function that is known to exist.
#[derive(Clone, Debug)]
pub struct FunctionRef {
    /// The module's name in the job.
    pub module: String,
    /// Its entry in the module's manifest.
    pub info: wasmill_abi::FunctionInfo,
}

/// What an operator is.
#[derive(Clone)]
pub enum NodeKind {
    /// A source.
    Source(SourceSpec),
    /// A `flat_map` function.
    FlatMap(FunctionRef),
    /// A key that the host finds.
    KeySelector(KeyBy),
    /// A key that a function finds.
    KeyFunction(FunctionRef),
    /// A built-in reduce, with its field.
    Builtin(Builtin, Option<String>),
    /// A `reduce` function, the adding half of an `aggregate`, or all of one with named states.
    Fold(FunctionRef),
    /// The half of an `aggregate` that turns accumulators into records.
    Result(FunctionRef),
    /// The same fold as a keyed node, in the chain of one of its senders.
    Combine(Box<NodeKind>, Window),
    /// A `process` function.
    Process(FunctionRef),
    /// Timestamps and watermarks.
    EventTime {
        /// The step's settings.
        settings: EventTime,
        /// Whether the watermark stays put until the input ends.
        hold: bool,
    },
    /// A sink.
    Sink(SinkSpec),
}

impl NodeKind {
    /// The function that it calls.
    pub fn function(&self) -> Option<&FunctionRef> {
        use NodeKind::{FlatMap, Fold, KeyFunction, Process, Result};
        match self {
            FlatMap(f) | KeyFunction(f) | Fold(f) | Result(f) | Process(f) => Some(f),
            NodeKind::Combine(fold, _) => fold.function(),
            _ => None,
        }
    }

    /// The named outputs that it writes to.
    pub fn named_outputs(&self) -> &[wasmill_abi::NamedOutput] {
        match self {
            NodeKind::FlatMap(f) | NodeKind::Result(f) | NodeKind::Process(f) => &f.info.outputs,
            NodeKind::Fold(f) if !f.info.states.is_empty() => &f.info.outputs,
            _ => &[],
        }
    }

    /// Whether it has keyed state.
    pub fn is_keyed(&self) -> bool {
        matches!(self, NodeKind::Builtin(..) | NodeKind::Fold(_) | NodeKind::Process(_))
    }
}

/// An operator.
#[derive(Clone)]
pub struct StreamNode {
    /// The index of its step.
    pub step: usize,
    /// What checkpoints and Flink know it by. It is its name, numbered from `:2` on if several
    /// operators have that, and so does not change when other steps do.
    pub id: String,
    /// The step's id, and for a helper of the step its role.
    pub name: String,
    /// What it is.
    pub kind: NodeKind,
    /// Its window, with the clock settled.
    pub window: Option<Window>,
    /// How long its keyed state lasts.
    pub(crate) ttl: Option<Ttl>,
    /// How many subtasks run it.
    pub parallelism: usize,
    /// Whether it may join the chain of its input.
    pub chain: bool,
    /// The type of the values that reach it.
    pub input_type: ValueType,
    /// The type of its main output.
    pub output_type: ValueType,
}

impl StreamNode {
    /// The name of one of its outputs, unless that is the main one.
    pub fn output_name(&self, output: Output) -> Option<&str> {
        match output {
            Output::Main => None,
            Output::Errors => Some("errors"),
            Output::Late => Some("late"),
            Output::Named(n) => self.kind.function().map(|f| &*f.info.outputs[n].name),
        }
    }

    /// Whether its final results can change with the order of its input.
    pub(crate) fn depends_on_order(&self) -> bool {
        match &self.kind {
            _ if matches!(self.window, Some(Window { shape: Shape::Count(_), .. })) => true,
            _ if self.ttl.is_some() => true,
            NodeKind::Process(_) => true,
            NodeKind::Fold(function) => !function.info.associative,
            NodeKind::EventTime { settings, hold } => !hold || settings.has_repeated_hours(),
            _ => false,
        }
    }
}

/// A stream from one operator to another.
#[derive(Clone, Debug)]
pub struct StreamEdge {
    /// The producing node.
    pub from: usize,
    /// Which of its outputs.
    pub output: Output,
    /// The consuming node.
    pub to: usize,
    /// Which entry of the consuming step's inputs this edge serves.
    pub input_index: usize,
    /// How records are shared out.
    pub partitioner: Partitioner,
    /// The type of its values.
    pub value_type: ValueType,
}

/// Nodes are in topological order: every edge leads to a later one.
#[derive(Clone, Default)]
pub struct StreamGraph {
    /// The operators.
    pub nodes: Vec<StreamNode>,
    /// The streams between them.
    pub edges: Vec<StreamEdge>,
}

impl StreamGraph {
    /// The edges into `node`, with their indexes.
    pub fn inputs(&self, node: usize) -> impl Iterator<Item = (usize, &StreamEdge)> {
        self.edges.iter().enumerate().filter(move |(_, edge)| edge.to == node)
    }

    /// The edges out of `node`, with their indexes.
    pub fn outputs(&self, node: usize) -> impl Iterator<Item = (usize, &StreamEdge)> {
        self.edges.iter().enumerate().filter(move |(_, edge)| edge.from == node)
    }

    /// The name of the output that `edge` carries, unless it is the main one.
    pub fn output_name(&self, edge: &StreamEdge) -> Option<&str> {
        self.nodes[edge.from].output_name(edge.output)
    }

    /// The `zone` of the windows upstream of `node`, if those that have one agree.
    pub(crate) fn zone_before(&self, node: usize) -> Option<&str> {
        let reaches = |from| self.any_downstream(from, |to| std::ptr::eq(to, &self.nodes[node]));
        let mut zones = self.nodes.iter().enumerate().filter_map(|(from, other)| {
            other.window.as_ref()?.zone.as_deref().filter(|_| reaches(from))
        });
        zones.next().filter(|first| zones.all(|zone| zone == *first))
    }

    /// Whether `wanted` accepts any source whose records can reach `node`.
    pub(crate) fn any_source_before(
        &self,
        node: usize,
        wanted: impl Fn(&SourceSpec) -> bool,
    ) -> bool {
        self.nodes.iter().enumerate().any(|(from, other)| {
            matches!(&other.kind, NodeKind::Source(source) if wanted(source))
                && self.downstream(from).any(|to| to == node)
        })
    }

    /// Whether `wanted` accepts any node that the records of `node` can reach.
    pub(crate) fn any_downstream(&self, node: usize, wanted: impl Fn(&StreamNode) -> bool) -> bool {
        self.downstream(node).any(|to| wanted(&self.nodes[to]))
    }

    /// The nodes that the records of `node` can reach, in order.
    pub(crate) fn downstream(&self, node: usize) -> impl Iterator<Item = usize> {
        let mut reached = vec![false; self.nodes.len()];
        // Edges are in the order of their consumers, so one pass reaches everything.
        for edge in &self.edges {
            reached[edge.to] |= edge.from == node || reached[edge.from];
        }
        (0..reached.len()).filter(move |to| reached[*to])
    }
}

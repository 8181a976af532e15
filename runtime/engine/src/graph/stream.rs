//! The second layer: operators and the edges between them. A step may need several operators.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_abi::ValueType;

use super::{Calculation, CallSite, Dedupe, JoinSpec, LookupCode, Program, Statistics, Top};
use crate::expr::Expr;
use crate::plan::{Builtin, EventTime, KeyBy, Partitioner, Shape, SinkSpec, SourceSpec, Window};
use crate::state::Ttl;
use crate::value::Field;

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
    /// A filter, a projection or a key, from expressions.
    Calculate(Arc<Program<Calculation>>),
    /// A function that an expression of a later node calls.
    Call(FunctionRef, Arc<Program<CallSite>>),
    /// A lookup.
    Lookup(Arc<Program<LookupCode>>),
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
    /// Named aggregates.
    Statistics(Arc<Program<Statistics>>),
    /// Each key's first records in some order.
    Top(Arc<Program<Top>>),
    /// Each key's first record in some time.
    Dedupe(Dedupe),
    /// A join.
    Join(JoinSpec),
    /// Gives the rows that a table's changes take away records of their own.
    SplitChanges,
    /// Sends those on to an as-of join, once they have keys.
    RouteChanges,
    /// Timestamps and watermarks.
    EventTime {
        /// The step's settings.
        settings: EventTime,
        /// Their `expr`.
        expr: Option<Arc<Program<Expr>>>,
        /// Whether the watermark stays put until the input ends.
        hold: bool,
    },
    /// A sink.
    Sink(SinkSpec),
}

impl NodeKind {
    pub(crate) fn has_expressions(&self) -> bool {
        use NodeKind::*;
        matches!(
            self,
            Calculate(_)
                | Call(..)
                | Lookup(_)
                | Statistics(_)
                | Top(_)
                | EventTime { expr: Some(_), .. }
        )
    }

    /// The function that it calls.
    pub fn function(&self) -> Option<&FunctionRef> {
        use NodeKind::{FlatMap, Fold, KeyFunction, Process, Result};
        match self {
            FlatMap(f) | KeyFunction(f) | Fold(f) | Result(f) | Process(f) => Some(f),
            NodeKind::Call(f, _) => Some(f),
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
        use NodeKind::{Builtin, Dedupe, Fold, Join, Process, Statistics, Top};
        matches!(
            self,
            Builtin(..) | Fold(_) | Process(_) | Statistics(_) | Top(_) | Dedupe(_) | Join(_)
        )
    }

    /// Whether it can tell which of its step's inputs a record came by.
    pub(crate) fn tells_inputs_apart(&self) -> bool {
        match self {
            NodeKind::Call(..) => false,
            other => matches!(other, NodeKind::Join(_)) || other.function().is_some(),
        }
    }

    /// Whether its main output has the values of its input.
    pub(crate) fn keeps_values(&self) -> bool {
        use NodeKind::{Call, Combine, Dedupe, EventTime, KeyFunction, KeySelector};
        match self {
            NodeKind::Calculate(program) => !matches!(program.code, Calculation::Select(_)),
            Call(..) | Combine(..) | Dedupe(_) | KeyFunction(_) | KeySelector(_) => true,
            other => matches!(other, EventTime { .. } | NodeKind::SplitChanges),
        }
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
    /// The fields that its first records must have, and the first of the nodes that look for them
    /// together.
    pub(crate) names: Option<(usize, Vec<Field>)>,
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

    /// Whether it has a `late` output.
    pub(crate) fn has_late(&self) -> bool {
        self.window.is_some() || matches!(self.kind, NodeKind::Join(_) | NodeKind::Dedupe(_))
    }

    /// Whether it acts on watermarks.
    pub(crate) fn follows_watermarks(&self) -> bool {
        let clock = match &self.kind {
            NodeKind::Process(_) => return true,
            NodeKind::Join(join) => join.clock,
            _ => self.window.as_ref().and_then(|window| window.clock),
        };
        clock == Some(wasmill_abi::Clock::Event)
    }

    /// Whether its final results can change with the order of its input.
    pub(crate) fn depends_on_order(&self) -> bool {
        match &self.kind {
            _ if matches!(self.window, Some(Window { shape: Shape::Count(_), .. })) => true,
            _ if self.ttl.is_some() => true,
            NodeKind::Process(_) | NodeKind::Dedupe(_) => true,
            NodeKind::Statistics(program) => program.code.depends_on_order(),
            NodeKind::Join(join) => matches!(join.rule, super::JoinRule::AsOf { .. }),
            NodeKind::Fold(function) => !function.info.associative,
            NodeKind::Sink(sink) => sink.ordered,
            NodeKind::EventTime { settings, hold, .. } => !hold || settings.has_repeated_hours(),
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

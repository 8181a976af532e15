//! Works out which members of a source's records the job reads, so that a source of columns can
//! leave the others out.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::addends::addends;
use super::read_by;
use crate::expr::Reader;
use crate::graph::{NodeKind, Output, StreamGraph};
use crate::plan::Builtin;
use crate::value::Field;

/// The members of a source's records that later steps read.
#[derive(Debug, Default)]
pub struct NeededMembers {
    names: Vec<String>,
    addends: Option<Vec<String>>,
    /// The nodes whose main output has the source's values, and those that read such an output.
    passing: Vec<usize>,
    reading: Vec<usize>,
    is_tapped: AtomicBool,
}

impl NeededMembers {
    /// For the node `source`, unless something needs its records whole.
    pub(crate) fn of(graph: &StreamGraph, source: usize) -> Option<Self> {
        let mut needed = NeededMembers { passing: vec![source], ..NeededMembers::default() };
        // Edges are in the order of their consumers, so one pass reaches everything.
        for edge in &graph.edges {
            if !needed.shows_values(edge.from, edge.output) {
                continue;
            } else if edge.output != Output::Main {
                return None;
            }
            let kind = &graph.nodes[edge.to].kind;
            for field in fields_of(kind)? {
                needed.names.push(field.path().first()?.clone());
            }
            needed.reading.push(edge.to);
            needed.passing.extend(kind.keeps_values().then_some(edge.to));
        }
        needed.names.sort();
        needed.names.dedup();
        needed.addends = addends(graph, source);
        Some(needed)
    }

    /// Their names as the job spells them, which [need not be the records' own
    /// spelling](crate::value::is_same_name). It is `None` from when a tap wants all members.
    #[inline]
    pub fn names(&self) -> Option<&[String]> {
        (!self.is_tapped.load(Relaxed)).then_some(&self.names)
    }

    /// Those of them that are only summed, if the source may emit [one record for
    /// several](crate::connector::SourceOutput::emit_total) that agree in the others.
    pub fn addends(&self) -> Option<&[String]> {
        self.names().and(self.addends.as_deref())
    }

    /// Tells it of a tap on an output of `node`.
    pub(crate) fn tap(&self, node: usize, output: Output) {
        self.is_tapped.fetch_or(self.shows_values(node, output), Relaxed);
    }

    fn shows_values(&self, node: usize, output: Output) -> bool {
        self.passing.contains(&node) || output != Output::Main && self.reading.contains(&node)
    }
}

/// The fields that a node reads, unless it reads or keeps whole values.
pub(super) fn fields_of(kind: &NodeKind) -> Option<Vec<Field>> {
    let named = |reader: &Reader| (!reader.reads_all).then(|| reader.fields().cloned().collect());
    match kind {
        NodeKind::Calculate(program) => named(&program.reader),
        NodeKind::Statistics(program) => named(&program.reader),
        NodeKind::EventTime { expr: Some(program), .. } => named(&program.reader),
        NodeKind::Combine(fold, _) => fields_of(fold),
        NodeKind::EventTime { .. }
        | NodeKind::KeySelector(_)
        | NodeKind::Builtin(_, Some(_))
        | NodeKind::Builtin(Builtin::Count, None)
        | NodeKind::Dedupe(_) => Some(read_by(kind)),
        _ => None,
    }
}

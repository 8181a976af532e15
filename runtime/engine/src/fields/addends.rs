//! Works out whether a source may add its records up for a combiner, which is far quicker on columns.

use super::needed::fields_of;
use crate::expr::{AggregateFunction as Function, Expr};
use crate::graph::{NodeKind, Program, Statistics, StreamGraph};
use crate::plan::Builtin;
use crate::value::{Field, is_same_name};

/// The members that are only summed, if the records of `source` go to nothing but a combiner that
/// cannot tell some of them from one with their sums. No step may need those records whole.
pub fn addends(graph: &StreamGraph, source: usize) -> Option<Vec<String>> {
    if !matches!(&graph.nodes[source].kind, NodeKind::Source(spec) if spec.rate.is_none()) {
        return None;
    }
    let (mut node, mut others) = (source, Vec::new());
    let summed = loop {
        let [(_, edge)] = graph.outputs(node).collect::<Vec<_>>()[..] else { return None };
        node = edge.to;
        match &graph.nodes[node].kind {
            NodeKind::Combine(fold, _) => match &**fold {
                NodeKind::Builtin(Builtin::Sum, Some(field)) => break vec![Field::new(field)],
                NodeKind::Statistics(program) => break summed_by(program, &mut others)?,
                _ => return None,
            },
            kind if kind.keeps_values() && !graph.nodes[node].depends_on_order() => {
                others.extend(fields_of(kind)?);
            }
            _ => return None,
        }
    };
    let name = |field: &Field| {
        let [name] = field.path() else { return None };
        let is_same = |other: &Field| is_same_name(other.path()[0].as_bytes(), name.as_bytes());
        (!others.iter().any(is_same)).then(|| name.clone())
    };
    summed.iter().map(name).collect()
}

/// The fields that named aggregates sum. Those that they read in any other way go to `others`.
fn summed_by(program: &Program<Statistics>, others: &mut Vec<Field>) -> Option<Vec<Field>> {
    let mut summed = Vec::new();
    for aggregate in &program.code.aggregates {
        match (aggregate.function, &aggregate.operand) {
            (Function::Sum | Function::Avg, Expr::Column(column))
                if program.reader.is_only_added(*column) =>
            {
                summed.push(program.reader.field(*column).clone());
            }
            // A count takes a record's weight, and to the others a repeated value is nothing new.
            (Function::Count | Function::Min | Function::Max | Function::ApproxDistinct, _) => {}
            _ => return None,
        }
    }
    others.extend(program.reader.fields().filter(|field| !summed.contains(field)).cloned());
    Some(summed)
}

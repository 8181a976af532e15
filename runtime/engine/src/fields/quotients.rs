//! Works out which members may have any fraction, though their first values may all be whole.

use crate::expr::{Aggregate, AggregateFunction as Function, Arithmetic, Expr, Part};
use crate::graph::{Calculation, NodeKind, StreamGraph};

/// The names of the members that steps before `node` make by a division, a mean or a percentile.
pub fn quotients_before(graph: &StreamGraph, node: usize) -> Vec<String> {
    let mut names = Vec::new();
    for from in (0..node).filter(|from| graph.downstream(*from).any(|to| to == node)) {
        match &graph.nodes[from].kind {
            NodeKind::Statistics(program) => {
                let members = program.code.members.iter();
                let found = members.filter(|(_, it)| divides(it, &program.code.aggregates));
                names.extend(found.map(|(name, _)| name.clone()));
            }
            NodeKind::Calculate(program) => {
                let Calculation::Select(projection) = &program.code else { continue };
                names.extend(projection.parts.iter().filter_map(|part| match part {
                    Part::Member(name, expr) if divides(expr, &[]) => {
                        serde_json::from_slice::<String>(name.strip_suffix(b":")?).ok()
                    }
                    _ => None,
                }));
            }
            _ => {}
        }
    }
    names
}

fn divides(expr: &Expr, aggregates: &[Aggregate]) -> bool {
    let inner = |expr| divides(expr, aggregates);
    match expr {
        Expr::Aggregate(index) => aggregates.get(*index).is_some_and(|it| match it.function {
            Function::Avg | Function::Percentile(_) | Function::ApproxPercentile(_) => true,
            Function::Count | Function::Distinct | Function::ApproxDistinct => false,
            _ => inner(&it.operand),
        }),
        Expr::Arithmetic(Arithmetic::Divide, _) => true,
        Expr::Arithmetic(Arithmetic::DivideWhole, _) => false,
        Expr::Arithmetic(_, operands) => operands.iter().any(inner),
        Expr::Coalesce(operands) | Expr::Function(_, operands) => operands.iter().any(inner),
        Expr::Case { branches, otherwise, .. } => {
            branches.iter().any(|[_, result]| inner(result)) || inner(otherwise)
        }
        _ => false,
    }
}

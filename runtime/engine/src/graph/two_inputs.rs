//! How a task reads the inputs of a join, or of a `process` step with a key for each.

use wasmill_abi::Clock;

use super::{Graphs, JoinRule, JoinSpec, NodeKind, StreamGraph, StreamNode};
use crate::plan::{KeyBy, Operation};
use crate::time::millis;

/// The least that one input may be ahead of the other, in milliseconds of event time.
const MIN_LEAD: i64 = 1000;
/// The same for a function, whose needs are not known.
const FUNCTION_LEAD: i64 = 60_000;

#[derive(Clone, Copy)]
pub struct TwoInputs {
    /// How far one's watermark may be ahead of the other's before it is held back.
    pub lead: Option<i64>,
    /// Whether the task may leave an input unread while the other has nothing. It may not if the
    /// other needs a source that would then stand still.
    pub may_wait: bool,
    /// Whether the operator is told how far each input has come.
    pub reports: bool,
    /// In an unbounded join of files, the input to read first. The other is then not kept.
    pub smaller: Option<usize>,
    /// For an as-of join.
    pub table: Option<Table>,
}

/// The second input of an as-of join.
#[derive(Clone, Copy)]
pub struct Table {
    /// Whether its versions go by event time. If not, it is loaded first.
    pub is_timed: bool,
    pub is_bounded: bool,
    /// Whether its sources, which have no times, go idle once they have caught up.
    pub announces: bool,
}

fn overlap(a: &[bool], b: &[bool]) -> bool {
    a.iter().zip(b).any(|(a, b)| *a && *b)
}

impl StreamGraph {
    /// How far these nodes together keep a watermark behind the records, at most.
    fn lag(&self, nodes: &[bool]) -> i64 {
        let lag = |node: &StreamNode| match (&node.kind, &node.window) {
            (NodeKind::EventTime { settings, .. }, _) => settings.out_of_order.map_or(0, millis),
            (NodeKind::Join(join), None) => match join.rule {
                JoinRule::Interval(least, most) if join.is_outer() => least.abs().max(most.abs()),
                _ => 0,
            },
            (_, Some(window)) => window.shape.size_and_slide().0.saturating_add(window.lateness),
            _ => 0,
        };
        let lags = self.nodes.iter().zip(nodes).filter(|(_, is_in)| **is_in).map(|it| lag(it.0));
        lags.fold(0, i64::saturating_add)
    }
}

impl Graphs {
    pub(crate) fn two_inputs(&self, node: usize) -> Option<TwoInputs> {
        let own = &self.stream.nodes[node];
        let (horizon, table) = match (&own.kind, &self.plan.steps[own.step].operation) {
            (NodeKind::Join(join), _) => {
                let is_timed = join.clock == Some(Clock::Event);
                let (horizon, table) = match join.rule {
                    JoinRule::Interval(least, most) => (least.abs().max(most.abs()), None),
                    JoinRule::AsOf { .. } => {
                        let is_bounded = join.inputs[1].is_bounded;
                        let announces = !is_bounded && self.has_plain_table(node);
                        (0, Some(Table { is_timed, is_bounded, announces }))
                    }
                    _ => (own.window.as_ref().map_or(0, |it| it.shape.size_and_slide().0), None),
                };
                (is_timed.then_some(horizon), table)
            }
            (NodeKind::Process(_), Operation::Keyed { key_by: KeyBy::Each(keys), .. })
                if keys.len() == 2 =>
            {
                (Some(FUNCTION_LEAD), None)
            }
            _ => return None,
        };
        let upstream = [0, 1].map(|input| self.upstream(node, input));
        // Two live inputs differ by this much without either being the slower.
        let lags = upstream.iter().map(|nodes| self.stream.lag(nodes));
        let lead = horizon.map(|it| lags.fold(it.max(MIN_LEAD), i64::saturating_add));
        let may_wait = !overlap(&upstream[0], &self.awaited(upstream[1].clone()));
        let smaller = match (&own.kind, upstream.each_ref().map(|nodes| self.size(nodes))) {
            (NodeKind::Join(JoinSpec { rule: JoinRule::Unbounded, .. }), [Some(a), Some(b)]) => {
                Some(usize::from(b <= a))
            }
            _ => None,
        };
        let reports = matches!(own.kind, NodeKind::Join(_));
        Some(TwoInputs { lead, may_wait, reports, smaller, table })
    }

    /// How many bytes the sources among `nodes` have, if all know that and read at full speed.
    fn size(&self, nodes: &[bool]) -> Option<u64> {
        let size = |(node, is_in): (&StreamNode, &bool)| match &node.kind {
            NodeKind::Source(source) if *is_in => source.size.filter(|_| source.rate.is_none()),
            _ => Some(0),
        };
        self.stream.nodes.iter().zip(nodes).map(size).sum()
    }

    /// Whether the source `node` is to say when it has caught up.
    pub(crate) fn announces_catching_up(&self, node: usize) -> bool {
        let announces = |join| self.two_inputs(join)?.table.map(|table| table.announces);
        self.as_of_joins().any(|join| announces(join) == Some(true) && self.upstream(join, 1)[node])
    }

    fn as_of_joins(&self) -> impl Iterator<Item = usize> {
        let nodes = self.stream.nodes.iter().enumerate();
        nodes.filter_map(|(index, node)| match &node.kind {
            NodeKind::Join(join) if matches!(join.rule, JoinRule::AsOf { .. }) => Some(index),
            _ => None,
        })
    }

    /// Adds to `nodes` the tables that any of them may be held back for.
    fn awaited(&self, mut nodes: Vec<bool>) -> Vec<bool> {
        let mut joins: Vec<_> = self.as_of_joins().collect();
        while let Some(at) = joins.iter().position(|it| overlap(&self.upstream(*it, 0), &nodes)) {
            let table = self.upstream(joins.swap_remove(at), 1);
            nodes.iter_mut().zip(table).for_each(|(node, is_table)| *node |= is_table);
        }
        nodes
    }

    /// Whether a status goes from the sources of a join's table to the join, and to no step that would
    /// take it for a word about time.
    fn has_plain_table(&self, join: usize) -> bool {
        use NodeKind::*;
        let (table, nodes) = (self.upstream(join, 1), &self.stream.nodes);
        self.stream.edges.iter().filter(|edge| table[edge.from]).all(|edge| {
            match &nodes[edge.to].kind {
                Join(join) => matches!(join.rule, JoinRule::AsOf { .. }) && edge.input_index == 1,
                FlatMap(_) | Calculate(_) | Call(..) | Lookup(_) | KeySelector(_)
                | KeyFunction(_) | SplitChanges | RouteChanges => {
                    table[edge.to] || self.as_of_joins().any(|it| self.upstream(it, 1)[edge.to])
                }
                other => matches!(other, Sink(_)),
            }
        })
    }

    /// For each node, whether its records can reach this input of `node`.
    fn upstream(&self, node: usize, input: usize) -> Vec<bool> {
        let mut reaches = vec![false; self.stream.nodes.len()];
        for edge in self.stream.edges.iter().rev() {
            reaches[edge.from] |= reaches[edge.to] || (edge.to, edge.input_index) == (node, input);
        }
        reaches
    }
}

//! How a task reads the inputs of a join, or of a `process` step with a key for each.

use wasmill_abi::Clock;

use super::{Graphs, JoinRule, NodeKind};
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
    /// Whether the task may leave an input unread while the other has nothing. It may not if they
    /// share a source, which would then stand still for both.
    pub may_wait: bool,
    /// Whether the operator is told how far each input has come.
    pub reports: bool,
    /// For an as-of join.
    pub table: Option<Table>,
}

/// The second input of an as-of join.
#[derive(Clone, Copy)]
pub struct Table {
    /// Whether its versions go by event time. If not, it is loaded first.
    pub is_timed: bool,
    pub is_bounded: bool,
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
                        (0, Some(Table { is_timed, is_bounded: join.inputs[1].is_bounded }))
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
        let nodes = || self.stream.nodes.iter().enumerate();
        // Two live inputs differ by this much without either being the slower.
        let lags = nodes().filter(|(index, _)| upstream.iter().any(|it| it[*index])).map(
            |(_, node)| match (&node.kind, &node.window) {
                (NodeKind::EventTime { settings, .. }, _) => {
                    settings.out_of_order.map_or(0, millis)
                }
                (_, Some(window)) => window.shape.size_and_slide().0,
                _ => 0,
            },
        );
        let lead = horizon.map(|it| lags.fold(it.max(MIN_LEAD), i64::saturating_add));
        let may_wait = !nodes().any(|(index, _)| upstream.iter().all(|it| it[index]));
        Some(TwoInputs { lead, may_wait, reports: matches!(own.kind, NodeKind::Join(_)), table })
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

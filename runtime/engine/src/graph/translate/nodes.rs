//! Adds a step's nodes, with their parallelism and their edges.

use wasmill_abi::ValueType;

use super::{MAX_PARALLELISM, NodeOutput, Partitions, StepTranslator, Stream};
use crate::graph::rules::Checked;
use crate::graph::{NodeKind, Output, StreamEdge, StreamNode};
use crate::plan::{Partitioner, PlanError, Window};
use crate::state::KEY_GROUPS;

fn is_stateless(kind: &NodeKind) -> bool {
    use NodeKind::{Calculate, Call, FlatMap, Lookup};
    matches!(kind, FlatMap(_) | Calculate(_) | Call(..) | Lookup(_))
}

impl StepTranslator<'_> {
    /// Whether the step gives watermarks to the records of a single subtask. Dealt out in turn, they
    /// would race each other, and each subtask would hold the watermark until its next record.
    pub(super) fn times_one_stream(&self, kind: &NodeKind) -> bool {
        let ports: Vec<_> = self.inputs.iter().flat_map(|input| &input.ports).collect();
        is_stateless(kind)
            && matches!(ports[..], [port] if self.graph.nodes[port.node].parallelism == 1)
            && self.step.event_time.as_ref().is_some_and(|settings| settings.idle.is_none())
            && self.step.partitioner.is_none()
    }

    /// Whether the step takes a table's changes from a single subtask. Dealt out in turn, a row's later
    /// change could overtake the earlier one.
    fn keeps_changes_in_order(&self, kind: &NodeKind) -> bool {
        let [Stream { ports, .. }] = &self.inputs[..] else { return false };
        let (from, nodes) = (ports[0].node, &self.graph.nodes);
        let gives_changes = matches!(&nodes[from].kind, NodeKind::Source(it) if it.changes)
            || self.graph.any_source_before(from, |source| source.changes);
        gives_changes
            && nodes[from].parallelism == 1
            && !kind.is_keyed()
            && self.step.partitioner.is_none()
    }

    /// The parallelism of the step's one input, if that still has its partitions apart.
    pub(super) fn reads_partitions(&self) -> Option<usize> {
        let [Stream { ports, times, .. }] = &self.inputs[..] else { return None };
        (times.partitions == Partitions::Apart).then(|| self.graph.nodes[ports[0].node].parallelism)
    }

    pub(super) fn parallelism(&self, kind: &NodeKind) -> Checked<usize> {
        let single = match kind {
            NodeKind::Source(source) => source.single,
            NodeKind::Sink(sink) => sink.single,
            _ => false,
        };
        let alone = single || self.times_one_stream(kind) || self.keeps_changes_in_order(kind);
        // A step that gives partitions their watermarks follows them, to keep them apart.
        let follows =
            is_stateless(kind) && self.step.event_time.is_some() && self.step.partitioner.is_none();
        let usual = self.reads_partitions().filter(|_| follows).unwrap_or(self.plan.parallelism);
        // Expressions cost less than a shuffle would, and that would also lose the records' order.
        let usual = match (kind, &self.inputs[..], self.step.partitioner) {
            (NodeKind::Calculate(_) | NodeKind::Lookup(_), [input], None) => {
                self.graph.nodes[input.ports[0].node].parallelism
            }
            _ => usual,
        };
        let parallelism = self.step.parallelism.unwrap_or(if alone { 1 } else { usual });
        let (most, why) = match kind {
            _ if single => (1, "this kind of step runs as one subtask"),
            kind if kind.is_keyed() => (KEY_GROUPS, "a keyed step has 128 key groups to share out"),
            _ => (MAX_PARALLELISM, "each subtask is a thread"),
        };
        if !(1..=most).contains(&parallelism) {
            let message = match most {
                1 => format!("its parallelism cannot be {parallelism}"),
                _ => format!("parallelism {parallelism} is not from 1 to {most}"),
            };
            return Err(PlanError::new("parallelism", message).help(why));
        }
        Ok(parallelism)
    }

    /// Adds the node that does the step's own work, and connects the inputs to it.
    pub(super) fn main_node(
        &mut self,
        kind: NodeKind,
        output: Option<ValueType>,
        window: Option<Window>,
    ) -> Checked<NodeOutput> {
        let (parallelism, input_type) = (self.parallelism(&kind)?, self.input_type());
        let to = self.graph.nodes.len();
        let wanted = match (self.step.partitioner, kind.is_keyed()) {
            (None, true) => Some(Partitioner::Hash),
            (Some(_), true) | (Some(Partitioner::Hash), false) => {
                return Err(PlanError::new(
                    "partition",
                    "keyed steps, and no others, are partitioned by key",
                ));
            }
            (Some(_), _) if self.inputs.is_empty() => {
                return Err(PlanError::new("partition", "a source has no input to partition"));
            }
            (partitioner, false) => partitioner,
        };
        for (input_index, stream) in self.inputs.iter().enumerate() {
            for &NodeOutput { node: from, output, value_type } in &stream.ports {
                let producers = self.graph.nodes[from].parallelism;
                let default = if producers == parallelism {
                    Partitioner::Forward
                } else {
                    Partitioner::Rebalance
                };
                let partitioner = wanted.unwrap_or(default);
                if partitioner == Partitioner::Forward && producers != parallelism {
                    let message = format!(
                        "`forward` needs equal parallelism, and this is {producers} to {parallelism}"
                    );
                    return Err(
                        PlanError::new("partition", message).help("use `rescale` or `rebalance`")
                    );
                }
                self.graph.edges.push(StreamEdge {
                    from,
                    output,
                    to,
                    input_index,
                    partitioner,
                    value_type,
                });
            }
        }
        Ok(self.push(StreamNode {
            step: self.index,
            id: self.step.id.clone(),
            name: self.step.id.clone(),
            kind,
            window,
            ttl: None,
            names: None,
            parallelism,
            chain: self.step.chain,
            input_type,
            output_type: output.unwrap_or(input_type),
        }))
    }

    /// Adds a node that runs in the chain of `from`, and serves this step in `role`.
    pub(super) fn helper_node(
        &mut self,
        from: NodeOutput,
        role: &str,
        kind: NodeKind,
        output_type: ValueType,
    ) -> NodeOutput {
        let NodeOutput { node: from, output, value_type } = from;
        let (to, partitioner) = (self.graph.nodes.len(), Partitioner::Forward);
        self.graph.edges.push(StreamEdge {
            from,
            output,
            to,
            input_index: 0,
            partitioner,
            value_type,
        });
        // A step has a key selector for each of its inputs.
        let name = format!("{}:{role}", self.step.id);
        let namesakes = self.graph.nodes.iter().filter(|node| node.name == name).count();
        self.push(StreamNode {
            step: self.index,
            id: if namesakes == 0 { name.clone() } else { format!("{name}:{}", namesakes + 1) },
            name,
            kind,
            window: None,
            ttl: None,
            names: None,
            parallelism: self.graph.nodes[from].parallelism,
            chain: true,
            input_type: value_type,
            output_type,
        })
    }

    pub(super) fn push(&mut self, node: StreamNode) -> NodeOutput {
        let port = NodeOutput {
            node: self.graph.nodes.len(),
            output: Output::Main,
            value_type: node.output_type,
        };
        self.errors.push(NodeOutput {
            output: Output::Errors,
            value_type: ValueType::Json,
            ..port
        });
        self.graph.nodes.push(node);
        port
    }
}

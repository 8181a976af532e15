//! Finds the outputs that a user's name for a stream stands for.

use wasmill_abi::ValueType;

use crate::graph::{Graphs, NodeKind, Output};
use crate::task::NodeOutputs;
use crate::{Error, Result};

/// The outputs behind `STEP`, `STEP.errors`, `STEP.late` or `STEP.NAME`, and the type of their values.
pub fn resolve(graphs: &Graphs, stream: &str) -> Result<(NodeOutputs, ValueType)> {
    let (id, name) = stream.split_once('.').map_or((stream, None), |(id, name)| (id, Some(name)));
    let steps = &graphs.plan.steps;
    let Some(step) = steps.iter().position(|step| step.id == id) else {
        return Err(Error::unknown("step", id, steps.iter().map(|step| &*step.id)));
    };
    let nodes = graphs.stream.nodes.iter().enumerate().filter(|(_, node)| node.step == step);
    let last = nodes.clone().next_back().map(|(index, _)| index);
    let mut outputs = Vec::new();
    for (index, node) in nodes {
        let named = node.kind.named_outputs();
        match (name, &node.kind) {
            (None, NodeKind::Sink(_)) => {
                let inputs: Vec<_> = graphs.stream.inputs(index).map(|(_, edge)| edge).collect();
                if node.input_type == ValueType::Bytes
                    && inputs.iter().any(|edge| edge.value_type != ValueType::Bytes)
                {
                    return Err(Error::Refused(format!(
                        "the inputs of `{id}` differ in type; tap one of them"
                    )));
                }
                outputs.extend(inputs.iter().map(|edge| (edge.from, edge.output, node.input_type)));
            }
            (_, NodeKind::Sink(_)) if name != Some("errors") => {}
            (None, _) if Some(index) == last => {
                outputs.push((index, Output::Main, node.output_type))
            }
            (Some("errors"), _) => outputs.push((index, Output::Errors, ValueType::Json)),
            (Some("late"), _) if node.has_late() => {
                outputs.push((index, Output::Late, node.input_type))
            }
            _ => {
                let found =
                    named.iter().enumerate().find(|(_, output)| Some(&*output.name) == name);
                outputs
                    .extend(found.map(|(n, output)| (index, Output::Named(n), output.value_type)));
            }
        }
    }
    let Some(&(_, _, value_type)) = outputs.first() else {
        return Err(Error::Invalid(format!(
            "step `{id}` has no output `{}`",
            name.unwrap_or_default()
        )));
    };
    if let Some(step) =
        outputs.iter().find_map(|&(node, output, _)| hidden_by(graphs, node, output))
    {
        return Err(Error::Refused(format!(
            "`{stream}` cannot be tapped: step `{step}` has `error_input = false`, which hides what it reads and emits"
        )));
    }
    Ok((outputs.into_iter().map(|(node, output, _)| (node, output)).collect(), value_type))
}

/// The id of a step that hides its records, and emits or reads those of an output. Its own errors
/// have none.
fn hidden_by(graphs: &Graphs, node: usize, output: Output) -> Option<&str> {
    let Graphs { plan, stream, .. } = graphs;
    let edges = stream.outputs(node).filter(|(_, edge)| edge.output == output);
    let nodes = edges.map(|(_, edge)| edge.to).chain((output != Output::Errors).then_some(node));
    let mut steps = nodes.map(|node| &plan.steps[stream.nodes[node].step]);
    steps.find(|step| !step.error_input).map(|step| &*step.id)
}

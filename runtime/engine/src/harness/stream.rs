use wasmill_abi::{Frames, ValueType};

use crate::element::StreamElement;
use crate::graph::{Graphs, Output};

/// A stream that enters or leaves the steps under test.
pub struct TestStream {
    /// As a job's `input` would name it: `ID` or `ID.OUTPUT`.
    pub name: String,
    /// The type of its values.
    pub value_type: ValueType,
    pub(super) node: usize,
    pub(super) output: Output,
    /// The records that an output has had since they were last taken.
    pub(super) records: Vec<u8>,
    watermark: i64,
}

impl TestStream {
    pub(super) fn new(graphs: &Graphs, node: usize, output: Output, value_type: ValueType) -> Self {
        let id = &graphs.plan.steps[graphs.stream.nodes[node].step].id;
        let side = graphs.stream.nodes[node].output_name(output);
        let name = side.map_or(id.clone(), |side| format!("{id}.{side}"));
        TestStream { name, value_type, node, output, records: Vec::new(), watermark: i64::MIN }
    }

    /// Those outputs of `index` that are its step's.
    pub(super) fn outputs(graphs: &Graphs, index: usize) -> Vec<TestStream> {
        let (node, next) = (&graphs.stream.nodes[index], graphs.stream.nodes.get(index + 1));
        let mut outputs = Vec::new();
        if next.is_none_or(|next| next.step != node.step) {
            outputs.push((Output::Main, node.output_type));
        }
        outputs.extend(node.has_late().then_some((Output::Late, node.input_type)));
        let named = node.kind.named_outputs().iter().enumerate();
        outputs.extend(named.map(|(n, named)| (Output::Named(n), named.value_type)));
        outputs.into_iter().map(|(output, ty)| TestStream::new(graphs, index, output, ty)).collect()
    }

    pub(super) fn receive(&mut self, frames: &[u8]) {
        for element in Frames::new(frames).map(StreamElement::decode) {
            match element {
                StreamElement::Record(_) => element.encode(&mut self.records),
                StreamElement::Watermark(watermark) => self.watermark = watermark,
                _ => {}
            }
        }
    }

    /// The frames of the records since this was last asked.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.records)
    }

    /// The last watermark, if there has been one.
    pub fn watermark(&self) -> Option<i64> {
        (self.watermark > i64::MIN).then_some(self.watermark)
    }
}

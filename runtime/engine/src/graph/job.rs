//! The third layer: operators that can share a thread are chained into one vertex.

use super::StreamGraph;
use crate::plan::Partitioner;

/// A chain.
#[derive(Clone, Debug)]
pub struct JobVertex {
    /// Its stream nodes, each after the one that feeds it. The first is the head.
    pub nodes: Vec<usize>,
    /// How many subtasks run it.
    pub parallelism: usize,
}

/// The chains, and the edges that cross between them.
#[derive(Clone, Debug, Default)]
pub struct JobGraph {
    /// In topological order.
    pub vertices: Vec<JobVertex>,
    /// For each stream node, its vertex.
    pub vertex_of: Vec<usize>,
    /// The stream edges that are not inside a chain.
    pub edges: Vec<usize>,
}

impl JobGraph {
    pub(super) fn new(stream: &StreamGraph) -> Self {
        let mut graph = JobGraph::default();
        for (index, node) in stream.nodes.iter().enumerate() {
            let inputs: Vec<_> = stream.inputs(index).collect();
            let vertex = match inputs[..] {
                [(_, edge)] if node.chain && edge.partitioner == Partitioner::Forward => {
                    graph.vertex_of[edge.from]
                }
                _ => {
                    graph.edges.extend(inputs.iter().map(|(edge, _)| edge));
                    graph
                        .vertices
                        .push(JobVertex { nodes: Vec::new(), parallelism: node.parallelism });
                    graph.vertices.len() - 1
                }
            };
            graph.vertices[vertex].nodes.push(index);
            graph.vertex_of.push(vertex);
        }
        graph
    }

    /// A vertex's name: those of its nodes.
    pub fn name(&self, stream: &StreamGraph, vertex: usize) -> String {
        let names: Vec<_> =
            self.vertices[vertex].nodes.iter().map(|node| &*stream.nodes[*node].name).collect();
        names.join(" -> ")
    }
}

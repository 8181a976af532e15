//! The fourth layer: every subtask, and which reads which.

use std::ops::Range;

use super::{Graphs, JobGraph, StreamEdge, StreamGraph};
use crate::plan::Partitioner;

/// One end of a connection, as the other end names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// The other subtask's index in [`ExecutionGraph::subtasks`].
    pub subtask: usize,
    /// The connection's number in the other's gate or partition.
    pub index: usize,
}

/// What a subtask produces on one edge.
#[derive(Clone, Debug)]
pub struct Partition {
    /// The stream edge.
    pub edge: usize,
    /// For each subpartition, the input channel that reads it.
    pub subpartitions: Vec<Channel>,
}

/// What a subtask consumes on one edge.
#[derive(Clone, Debug)]
pub struct Gate {
    /// The stream edge.
    pub edge: usize,
    /// For each input channel, the subpartition that it reads.
    pub channels: Vec<Channel>,
}

/// One parallel instance of a chain. It runs as one task.
#[derive(Clone, Debug)]
pub struct Subtask {
    /// The job vertex.
    pub vertex: usize,
    /// Which of the vertex's subtasks it is.
    pub index: usize,
    /// Its outputs.
    pub partitions: Vec<Partition>,
    /// Its inputs.
    pub gates: Vec<Gate>,
}

/// All subtasks, vertex by vertex.
#[derive(Clone, Debug)]
pub struct ExecutionGraph {
    /// The subtasks.
    pub subtasks: Vec<Subtask>,
}

impl ExecutionGraph {
    pub(super) fn new(stream: &StreamGraph, job: &JobGraph) -> Self {
        let (mut subtasks, mut ranges) = (Vec::new(), Vec::new());
        for (vertex, chain) in job.vertices.iter().enumerate() {
            ranges.push(subtasks.len()..subtasks.len() + chain.parallelism);
            let subtask =
                |index| Subtask { vertex, index, partitions: Vec::new(), gates: Vec::new() };
            subtasks.extend((0..chain.parallelism).map(subtask));
        }
        for &edge in &job.edges {
            let spec = &stream.edges[edge];
            let [producers, consumers] =
                [spec.from, spec.to].map(|node| ranges[job.vertex_of[node]].clone());
            let mut gates = vec![Vec::new(); consumers.len()];
            for (p, producer) in producers.clone().enumerate() {
                let fed = consumers_of(spec.partitioner, p, producers.len(), consumers.len());
                let subpartitions = fed.enumerate().map(|(index, c)| {
                    gates[c].push(Channel { subtask: producer, index });
                    Channel { subtask: consumers.start + c, index: gates[c].len() - 1 }
                });
                subtasks[producer]
                    .partitions
                    .push(Partition { edge, subpartitions: subpartitions.collect() });
            }
            for (consumer, channels) in consumers.zip(gates) {
                subtasks[consumer].gates.push(Gate { edge, channels });
            }
        }
        ExecutionGraph { subtasks }
    }
}

impl Graphs {
    /// The same job, with no chain across an edge that is `apart`.
    pub(crate) fn cut(self, apart: impl Fn(&StreamEdge) -> bool) -> Graphs {
        let Graphs { plan, modules, mut stream, .. } = self;
        for edge in stream.edges.iter().filter(|edge| apart(edge)) {
            stream.nodes[edge.to].chain = false;
        }
        let job = JobGraph::new(&stream);
        Graphs { execution: ExecutionGraph::new(&stream, &job), plan, modules, stream, job }
    }

    /// The same job, with the chains of `other`, which has the same nodes.
    pub(crate) fn chained_like(self, other: &Graphs) -> Graphs {
        let vertex_of = &other.job.vertex_of;
        self.cut(|edge| vertex_of.get(edge.from) != vertex_of.get(edge.to))
    }

    /// A subtask's name: its chain's first operator, and its index.
    pub(crate) fn task_name(&self, task: usize) -> String {
        let Subtask { vertex, index, .. } = &self.execution.subtasks[task];
        format!("{}#{index}", self.stream.nodes[self.job.vertices[*vertex].nodes[0]].name)
    }
}

/// The consumers that `producer` feeds.
fn consumers_of(
    partitioner: Partitioner,
    producer: usize,
    producers: usize,
    consumers: usize,
) -> Range<usize> {
    if !matches!(partitioner, Partitioner::Forward | Partitioner::Rescale) {
        return 0..consumers;
    }
    let first = |producer: usize| (producer * consumers).div_ceil(producers);
    // With fewer consumers, consumer i reads the producers from floor(i * producers / consumers).
    let start = if producers > consumers { first(producer + 1) - 1 } else { first(producer) };
    start..first(producer + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointwise_edges_follow_flinks_formulas() {
        for (s, t) in (1..20_usize).flat_map(|s| (1..20).map(move |t| (s, t))) {
            for p in 0..s {
                let expected: Vec<_> = match s >= t {
                    true => (0..t).filter(|i| (i * s / t..(i + 1) * s / t).contains(&p)).collect(),
                    false => ((p * t).div_ceil(s)..((p + 1) * t).div_ceil(s)).collect(),
                };
                assert_eq!(
                    consumers_of(Partitioner::Rescale, p, s, t).collect::<Vec<_>>(),
                    expected
                );
            }
        }
    }
}

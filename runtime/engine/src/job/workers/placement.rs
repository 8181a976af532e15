//! Which process runs which subtask.

use crate::graph::{Graphs, NodeKind};
use crate::plan::{Operation, Partitioner};

/// The number of the job's own process. Workers count from 1.
pub const PARENT: usize = 0;

/// For each stream node, whether it stays with the parent.
fn at_home(graphs: &Graphs) -> Vec<bool> {
    let mut home: Vec<bool> = Vec::new();
    for (index, node) in graphs.stream.nodes.iter().enumerate() {
        home.push(match &graphs.plan.steps[node.step].operation {
            Operation::Source(_) => true,
            Operation::Sink(sink) if sink.discards => {
                graphs.stream.inputs(index).all(|(_, edge)| home[edge.from])
            }
            Operation::Sink(_) => true,
            _ => matches!(node.kind, NodeKind::Lookup(_)),
        });
    }
    home
}

/// Takes sources, sinks and lookups out of the other steps' chains.
pub fn separate(graphs: Graphs) -> Graphs {
    let home = at_home(&graphs);
    graphs.cut(|edge| home[edge.from] != home[edge.to])
}

/// The process of each subtask of a job whose sources and sinks have chains of their own.
///
/// Subtasks go round the workers, each chain going on where the last left off. Chains that forward
/// edges join begin at the same worker, so those edges stay local.
pub fn place(graphs: &Graphs, workers: usize) -> Vec<usize> {
    let (Graphs { stream, job, execution, .. }, home) = (graphs, at_home(graphs));
    let mut groups: Vec<_> = (0..job.vertices.len()).collect();
    for edge in job.edges.iter().map(|edge| &stream.edges[*edge]) {
        if edge.partitioner == Partitioner::Forward && !home[edge.from] && !home[edge.to] {
            let [kept, merged] = [edge.from, edge.to].map(|node| groups[job.vertex_of[node]]);
            groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
        }
    }
    let (mut firsts, mut next) = (vec![None; groups.len()], 0);
    let mut process = |vertex: usize, index: usize| {
        let chain = &job.vertices[vertex];
        if workers == 0 || home[chain.nodes[0]] {
            return PARENT;
        }
        let first = firsts[groups[vertex]].get_or_insert_with(|| {
            next += chain.parallelism;
            next - chain.parallelism
        });
        1 + (*first + index) % workers
    };
    execution.subtasks.iter().map(|subtask| process(subtask.vertex, subtask.index)).collect()
}

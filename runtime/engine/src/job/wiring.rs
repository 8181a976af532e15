//! Makes the channels of one process's tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use crate::exchange::{
    BufferBudget, InputGate, Link, RecordWriter, ResultPartition, ResultSubpartition,
};
use crate::graph::{Channel, Graphs, Subtask};
use crate::plan::Partitioner;

/// How many segments a producer has beside two for each consumer.
const SPARE: usize = 8;
/// The same for a forward edge between processes. It stands in for a chain, which holds next to
/// nothing, and a barrier has to wait behind all that it holds.
const SPARE_FOR_CHAIN: usize = 2;

/// Each task's gates, and its writers with their edges. Those of other processes have none.
pub struct Wiring {
    pub gates: Vec<Vec<InputGate>>,
    pub writers: Vec<Vec<(usize, RecordWriter)>>,
    pub links: BTreeMap<usize, Link>,
}

impl Wiring {
    /// `places` has the process of each task, and `wakers` a waker for each task of this one.
    pub fn new(
        graphs: &Graphs,
        places: &[usize],
        wakers: &[Option<Waker>],
        budget: &BufferBudget,
    ) -> Self {
        let Graphs { plan, stream, execution, .. } = graphs;
        let gates_of = |(subtask, waker): (&Subtask, &Option<Waker>)| {
            let gates = subtask.gates.iter();
            gates
                .filter_map(|gate| Some(InputGate::new(gate.channels.len(), waker.clone()?)))
                .collect()
        };
        let gates: Vec<Vec<_>> = execution.subtasks.iter().zip(wakers).map(gates_of).collect();
        let (mut writers, mut links) = (Vec::new(), BTreeMap::<_, Link>::new());
        // Every process goes through all channels in this order, so both ends of a link agree.
        for (task, subtask) in execution.subtasks.iter().enumerate() {
            let mut own = Vec::new();
            for partition in &subtask.partitions {
                let join = |to: &Channel| -> Option<Arc<ResultSubpartition>> {
                    let mut inputs =
                        execution.subtasks[to.subtask].gates.iter().zip(&gates[to.subtask]);
                    let gate = inputs.find(|(gate, _)| gate.edge == partition.edge);
                    let queue = gate.map(|(_, gate)| gate.subpartition(to.index));
                    match (wakers[task].is_some(), queue) {
                        (true, None) => {
                            Some(links.entry(places[to.subtask]).or_default().add_outgoing())
                        }
                        (false, Some(queue)) => {
                            links.entry(places[task]).or_default().add_incoming(queue);
                            None
                        }
                        (_, queue) => queue,
                    }
                };
                let subpartitions = partition.subpartitions.iter().filter_map(join).collect();
                let Some(waker) = wakers[task].clone() else { continue };
                let partitioner = stream.edges[partition.edge].partitioner;
                let is_cut = partitioner == Partitioner::Forward
                    && partition.subpartitions.iter().any(|to| places[to.subtask] != places[task]);
                let spare = if is_cut { SPARE_FOR_CHAIN } else { SPARE };
                let result = ResultPartition::new(subpartitions, spare, waker);
                let writer = RecordWriter::new(
                    result,
                    budget.clone(),
                    partitioner,
                    subtask.index,
                    plan.buffer_timeout,
                );
                own.push((partition.edge, writer));
            }
            writers.push(own);
        }
        Wiring { gates, writers, links }
    }
}

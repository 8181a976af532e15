//! Builds a task for each subtask of the execution graph.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::Control;
use super::coordinator::Event;
use crate::checkpoint::StepState;
use crate::checkpoint::restore::restore_keyed;
use crate::connector::{OpenContext, SinkWriter};
use crate::exchange::{Barrier, InputGate, RecordWriter, ResultPartition, UnionInputGate};
use crate::fault::Origins;
use crate::graph::{Graphs, NodeKind, StreamNode, Subtask};
use crate::operator::{BuildContext, build};
use crate::replay::Recorder;
use crate::state::owner;
use crate::task::{
    Body, Link, Mail, NetworkInput, OperatorChain, RateLimit, SourceInput, StreamTask,
    StreamTaskInput, Task, TaskMailbox,
};
use crate::{Error, Result};

/// A task, as the coordinator knows it.
pub struct TaskHandle {
    pub mailbox: Arc<TaskMailbox<Mail>>,
    pub is_source: bool,
}

/// Tasks that are ready and have done nothing yet.
pub struct Deployment(Vec<(String, TaskHandle, StreamTask)>);

/// For each stream node, what its subtasks are given, last first.
#[derive(Default)]
struct Connectors {
    sources: Vec<Vec<SourceInput>>,
    sinks: Vec<Vec<Box<dyn SinkWriter>>>,
}

struct Builder<'a> {
    control: &'a Control,
    graphs: &'a Graphs,
    states: &'a [Option<&'a StepState>],
    origins: Origins,
    recorder: Option<Arc<Recorder>>,
    connectors: Connectors,
}

impl Deployment {
    /// With `ended`, the restored job's input is over, and the sources read nothing.
    pub fn new(
        control: &Control,
        states: &[Option<&StepState>],
        first: Barrier,
        ended: bool,
    ) -> Result<Self> {
        let graphs = &*control.graphs();
        let Graphs { stream, job, execution, pipeline } = graphs;
        let mut builder = Builder {
            control,
            graphs,
            states,
            origins: Origins::default(),
            recorder: Recorder::new(pipeline),
            connectors: Connectors::default(),
        };
        builder.open_connectors(ended)?;

        let mailboxes: Vec<_> = execution.subtasks.iter().map(|_| TaskMailbox::new()).collect();
        let waker = |task: usize| Waker::from(mailboxes[task].clone());
        let gates_of = |(task, subtask): (usize, &Subtask)| -> Vec<_> {
            subtask
                .gates
                .iter()
                .map(|gate| InputGate::new(gate.channels.len(), waker(task)))
                .collect()
        };
        let gates: Vec<_> = execution.subtasks.iter().enumerate().map(gates_of).collect();
        let writers_of = |(task, subtask): (usize, &Subtask)| -> Vec<_> {
            let writers = subtask.partitions.iter().map(|partition| {
                let subpartitions = partition.subpartitions.iter().map(|to| {
                    let gate = execution.subtasks[to.subtask]
                        .gates
                        .iter()
                        .position(|g| g.edge == partition.edge);
                    gates[to.subtask][gate.unwrap_or_default()].subpartition(to.index)
                });
                let result = ResultPartition::new(subpartitions.collect(), waker(task));
                let partitioner = stream.edges[partition.edge].partitioner;
                (
                    partition.edge,
                    RecordWriter::new(result, partitioner, subtask.index, pipeline.buffer_timeout),
                )
            });
            writers.collect()
        };
        let writers: Vec<_> = execution.subtasks.iter().enumerate().map(writers_of).collect();

        let mut tasks = Vec::new();
        for (task, ((subtask, gates), writers)) in
            execution.subtasks.iter().zip(gates).zip(writers).enumerate()
        {
            let head = job.vertices[subtask.vertex].nodes[0];
            let input = builder.input(head, subtask, gates);
            let handle = TaskHandle {
                mailbox: mailboxes[task].clone(),
                is_source: subtask.gates.is_empty(),
            };
            let events = control.events.clone();
            let report = Arc::new(move |report| drop(events.send(Event::Report(task, report))));
            let stream_task = StreamTask::new(
                input,
                builder.chain(subtask, writers)?,
                waker(task),
                first,
                report,
            );
            tasks.push((
                format!("{}#{}", stream.nodes[head].name, subtask.index),
                handle,
                stream_task,
            ));
        }
        Ok(Deployment(tasks))
    }

    pub fn spawn(self) -> Result<Vec<TaskHandle>> {
        let mut handles: Vec<TaskHandle> = Vec::new();
        for (name, handle, task) in self.0 {
            if let Err(error) = Task::spawn(name, handle.mailbox.clone(), task) {
                for started in handles {
                    started.mailbox.put_first(Mail::Cancel);
                }
                return Err(error);
            }
            handles.push(handle);
        }
        Ok(handles)
    }
}

impl Builder<'_> {
    /// Sinks come first: their checks are cheap, and a socket source uses up its peer's connection.
    fn open_connectors(&mut self, ended: bool) -> Result {
        let Graphs { pipeline, stream, .. } = self.graphs;
        let writes = |node: &StreamNode| {
            if let NodeKind::Sink(sink) = &node.kind { sink.traits().writes } else { None }
        };
        let outputs: Vec<_> = stream.nodes.iter().filter_map(writes).collect();
        let context = |node: usize| OpenContext {
            step: &stream.nodes[node].name,
            parallelism: stream.nodes[node].parallelism,
            max_record: pipeline.max_record,
            checkpointing: pipeline.checkpoints.is_some(),
            restored: self.states[node]
                .iter()
                .flat_map(|state| &state.chunks)
                .map(|chunk| &*chunk.bytes)
                .collect(),
            ended,
            // A source that sets its own parallelism asks to be read in parallel.
            ordered: pipeline.transformations[stream.nodes[node].step].parallelism.is_none()
                && stream.any_downstream(node, StreamNode::depends_on_order),
            idle: stream.partition_idle(),
            zone: stream.zone_before(node),
            outputs: &outputs,
            origins: &self.origins,
        };
        for (index, node) in stream.nodes.iter().enumerate() {
            let writers = if let NodeKind::Sink(sink) = &node.kind {
                sink.open(&context(index))?
            } else {
                Vec::new()
            };
            self.connectors.sinks.push(writers.into_iter().rev().collect());
        }
        for (index, node) in stream.nodes.iter().enumerate() {
            let mut inputs = Vec::new();
            if let NodeKind::Source(source) = &node.kind {
                let rate = source.traits().rate.map(RateLimit::new);
                let markers = pipeline.latency_markers.map(|every| (every, Instant::now()));
                let readers = source.open(&context(index))?.into_iter().rev();
                inputs.extend(readers.map(|reader| SourceInput {
                    reader,
                    rate: rate.clone(),
                    markers,
                }));
            }
            self.connectors.sources.push(inputs);
        }
        Ok(())
    }

    fn input(&mut self, head: usize, subtask: &Subtask, gates: Vec<InputGate>) -> StreamTaskInput {
        if let Some(source) = self.connectors.sources[head].pop() {
            return StreamTaskInput::Source(source);
        }
        let stream = &self.graphs.stream;
        // Only a function can ask which input a record came by.
        let marks = stream.nodes[head].kind.function().is_some();
        let edges = subtask.gates.iter().map(|gate| &stream.edges[gate.edge]);
        let edges =
            edges.map(|edge| (edge.value_type, if marks { edge.input_index as u32 } else { 0 }));
        StreamTaskInput::Network(NetworkInput::new(UnionInputGate::new(gates), edges.collect()))
    }

    fn chain(
        &mut self,
        subtask: &Subtask,
        writers: Vec<(usize, RecordWriter)>,
    ) -> Result<OperatorChain> {
        let Graphs { stream, job, .. } = self.graphs;
        let vertex = &job.vertices[subtask.vertex];
        let mut links = Vec::new();
        for &node in &vertex.nodes {
            let readers = stream.outputs(node).filter_map(|(index, edge)| {
                let writer = writers
                    .iter()
                    .position(|(edge, _)| *edge == index)
                    .map(|at| vertex.nodes.len() + at);
                Some((
                    edge.output,
                    writer.or_else(|| vertex.nodes.iter().position(|node| *node == edge.to))?,
                ))
            });
            let (readers, metrics) =
                (readers.collect(), self.control.metrics[node][subtask.index].clone());
            links.push(Link { node, body: self.body(node, subtask.index)?, readers, metrics });
        }
        for (edge, writer) in writers {
            let node = stream.edges[edge].from;
            links.push(Link {
                node,
                body: Body::Writer(writer),
                readers: Vec::new(),
                metrics: Arc::default(),
            });
        }
        Ok(OperatorChain::new(links, subtask.index, vertex.parallelism))
    }

    fn body(&mut self, index: usize, subtask: usize) -> Result<Body> {
        let Graphs { pipeline, stream, .. } = self.graphs;
        let node = &stream.nodes[index];
        if matches!(node.kind, NodeKind::Sink(_)) {
            let missing = || Error::Internal("a sink opened too few writers".into());
            return Ok(Body::Sink(
                self.connectors.sinks[index].pop().ok_or_else(missing)?,
                node.input_type,
            ));
        }
        let read: Vec<_> = stream.outputs(index).map(|(_, edge)| edge.output).collect();
        let (of, metrics) = (
            BuildContext { pipeline, stream, node: index, subtask },
            self.control.metrics[index][subtask].clone(),
        );
        let cx = of.context(&read, &self.origins, metrics, self.recorder.clone());
        let Some(mut operator) = build(of)? else {
            return Ok(Body::Source(cx));
        };
        if let Some(saved) = self.states[index] {
            let owned = saved
                .chunks
                .iter()
                .filter(|chunk| owner(chunk.part as usize, node.parallelism) == subtask);
            restore_keyed(&mut *operator, owned, saved.state_version)
                .map_err(|why| Error::Refused(format!("cannot restore {}", cx.discreet(why))))?;
        }
        let fed = stream.outputs(index).filter_map(|(_, edge)| self.states[edge.to]);
        if matches!(node.kind, NodeKind::Combine(..)) {
            fed.filter_map(StepState::watermark).for_each(|at| operator.assume_watermark(at));
        }
        Ok(Body::Operator(operator, cx))
    }
}

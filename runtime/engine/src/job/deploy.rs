//! Builds a task for each subtask of the execution graph.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::wiring::Wiring;
use super::workers::Lasting;
use crate::checkpoint::StepState;
use crate::checkpoint::restore::restore_keyed;
use crate::connector::{OpenContext, SinkWriter};
use crate::exchange::{self, Barrier, InputGate, RecordWriter, UnionInputGate};
use crate::fault::Origins;
use crate::graph::{Graphs, NodeKind, StreamNode, Subtask};
use crate::metrics::Metrics;
use crate::operator::{BuildContext, build};
use crate::replay::Recorder;
use crate::state::owner;
use crate::task::{
    Body, Link, Mail, NetworkInput, OperatorChain, RateLimit, Report, SourceInput, StreamTask,
    StreamTaskInput, Task, TaskMailbox,
};
use crate::{Error, Result};

/// A task, as the coordinator and the workers know it.
#[derive(Clone)]
pub struct TaskHandle {
    /// `None` for a task of another process.
    mailbox: Option<Arc<TaskMailbox<Mail>>>,
    pub is_source: bool,
}

/// A process, and its part in a job.
pub struct Site<'a> {
    pub graphs: &'a Graphs,
    pub metrics: &'a Metrics,
    pub origins: &'a Origins,
    /// The process of each subtask, and this one's number.
    pub places: &'a [usize],
    pub here: usize,
    /// Takes the reports of each task.
    pub report: Arc<dyn Fn(usize, Report) + Send + Sync>,
}

/// The tasks of one process, which are ready and have done nothing yet.
pub struct Deployment {
    /// One for each subtask of the job.
    pub handles: Vec<TaskHandle>,
    /// The channels to other processes, by their numbers.
    pub links: BTreeMap<usize, exchange::Link>,
    tasks: Vec<(String, Arc<TaskMailbox<Mail>>, StreamTask)>,
}

/// For each stream node, what its subtasks are given, last first.
#[derive(Default)]
struct Connectors {
    sources: Vec<Vec<SourceInput>>,
    sinks: Vec<Vec<Box<dyn SinkWriter>>>,
}

struct Builder<'a> {
    graphs: &'a Graphs,
    metrics: &'a Metrics,
    origins: &'a Origins,
    states: &'a [Option<&'a StepState>],
    recorder: Option<Arc<Recorder>>,
    connectors: Connectors,
}

impl TaskHandle {
    pub fn is_local(&self) -> bool {
        self.mailbox.is_some()
    }

    /// A task that has ended takes no mail, and needs none. One in another process gets it there.
    pub fn put(&self, mail: Mail) {
        self.mailbox.as_ref().map(|mailbox| mailbox.put(mail));
    }

    pub fn cancel(&self) {
        self.mailbox.as_ref().map(|mailbox| mailbox.put_first(Mail::Cancel));
    }
}

impl Deployment {
    /// With `ended`, the restored job's input is over, and the sources read nothing. With
    /// `lasting`, the sources that cannot replay and the sinks that cannot take back are kept there.
    pub fn new(
        site: &Site<'_>,
        states: &[Option<&StepState>],
        first: Barrier,
        ended: bool,
        lasting: Option<&mut Lasting>,
    ) -> Result<Self> {
        let &Site { graphs, metrics, origins, places, here, .. } = site;
        let (recorder, connectors) = (Recorder::new(&graphs.pipeline), Connectors::default());
        let mut builder = Builder { graphs, metrics, origins, states, recorder, connectors };
        builder.open_connectors(ended, lasting)?;

        let mailboxes: Vec<_> =
            places.iter().map(|place| (*place == here).then(TaskMailbox::new)).collect();
        let wakers: Vec<_> =
            mailboxes.iter().map(|mailbox| mailbox.clone().map(Waker::from)).collect();
        let Wiring { gates, writers, links } = Wiring::new(graphs, places, &wakers);
        let (mut handles, mut tasks) = (Vec::new(), Vec::new());
        for (task, ((mailbox, gates), writers)) in
            mailboxes.into_iter().zip(gates).zip(writers).enumerate()
        {
            let subtask = &graphs.execution.subtasks[task];
            handles
                .push(TaskHandle { mailbox: mailbox.clone(), is_source: subtask.gates.is_empty() });
            let Some(mailbox) = mailbox else { continue };
            let input = builder.input(graphs.job.vertices[subtask.vertex].nodes[0], subtask, gates);
            let (chain, to) = (builder.chain(subtask, writers)?, site.report.clone());
            let report = Arc::new(move |report| to(task, report));
            let stream_task = StreamTask::new(input, chain, mailbox.clone().into(), first, report);
            tasks.push((graphs.task_name(task), mailbox, stream_task));
        }
        Ok(Deployment { handles, links, tasks })
    }

    pub fn spawn(self) -> Result<Vec<TaskHandle>> {
        let mut tasks = self.tasks.into_iter();
        let spawned = tasks.try_for_each(|(name, mailbox, task)| Task::spawn(name, mailbox, task));
        spawned.inspect_err(|_| self.handles.iter().for_each(TaskHandle::cancel))?;
        Ok(self.handles)
    }
}

impl Builder<'_> {
    /// Sinks come first: their checks are cheap, and a socket source uses up its peer's connection.
    fn open_connectors(&mut self, ended: bool, mut lasting: Option<&mut Lasting>) -> Result {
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
            origins: self.origins,
        };
        for (index, node) in stream.nodes.iter().enumerate() {
            let writers = if let NodeKind::Sink(sink) = &node.kind {
                let (traits, open) = (sink.traits(), || sink.open(&context(index)));
                match lasting.as_mut().filter(|_| traits.single && !traits.exactly_once) {
                    Some(lasting) => lasting.sinks.writers(index, open)?,
                    None => open()?,
                }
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
                let open = || source.open(&context(index));
                let readers = match lasting.as_mut().filter(|_| !source.traits().exactly_once) {
                    Some(lasting) => lasting.sources.readers(index, open)?,
                    None => open()?,
                };
                inputs.extend(readers.into_iter().rev().map(|reader| SourceInput {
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
            let (readers, metrics) = (readers.collect(), self.metrics[node][subtask.index].clone());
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
            self.metrics[index][subtask].clone(),
        );
        let cx = of.context(&read, self.origins, metrics, self.recorder.clone());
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

//! Builds a task for each subtask of the execution graph.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;

use super::admission::row_check;
use super::retained::Retained;
use super::wiring::Wiring;
use super::{Environment, TaskExecutor};
use crate::checkpoint::StepState;
use crate::checkpoint::restore::restore_keyed;
use crate::checkpoint::shared::SharedState;
use crate::clock::Clock;
use crate::connector::{Connector, Connectors, Discard, OpenContext, SinkWriter};
use crate::exchange::{self, Barrier, BufferBudget, InputGate, RecordWriter, UnionInputGate};
use crate::fault::Origins;
use crate::fields::{
    ColumnCheck, FieldCheck, FieldSampler, NameCheck, NeededMembers, fields_read_from,
    quotients_before,
};
use crate::graph::{Graphs, NodeKind, StreamGraph, StreamNode, Subtask};
use crate::metrics::Metrics;
use crate::operator::{AsyncWait, BuildContext, Checked, Driver, Operator, Requests, build};
use crate::replay::Recorder;
use crate::state::{Backend, groups_of};
use crate::storage::SharedFiles;
use crate::task::{
    Body, CatchingUp, Handover, Link, LookupPolicy, NetworkInput, OperatorChain, RateLimit, Report,
    SinkLink, SourceInput, StreamTask, StreamTaskInput, Task, TaskMailbox,
};
use crate::value::key::KeyAliases;
use crate::{Error, Result};

/// What the tasks of one attempt are built from.
pub struct DeploymentSpec<'a> {
    /// The job.
    pub graphs: &'a Graphs,
    /// The restored state of each stream node.
    pub(super) states: &'a [Option<&'a StepState>],
    /// The barrier that the sources begin with.
    pub(super) first: Barrier,
    /// Whether the restored job's input is over, so that the sources read nothing.
    pub(super) ended: bool,
    /// Whether the sinks take back what came after the restored checkpoint.
    pub(super) rewinds: bool,
    /// A worker has none.
    pub(super) connectors: &'a Connectors,
    /// What earlier tasks have left, and where these leave theirs. A trial and a worker have none.
    pub(super) retained: Option<&'a mut Retained>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) origins: Origins,
    pub(super) environment: &'a Environment,
    /// Takes the reports of the task with this index.
    pub report: Arc<dyn Fn(usize, Report) + Send + Sync>,
    /// Takes the reason why a worker is lost.
    pub report_loss: Arc<dyn Fn(String) + Send + Sync>,
}

/// The tasks of one process, which are ready and have done nothing yet.
pub struct Deployment {
    /// The gateway to them.
    pub executor: TaskExecutor,
    /// Each with its index in the execution graph.
    pub tasks: Vec<(usize, Task)>,
    /// The channels to other processes, by their numbers.
    pub(super) links: BTreeMap<usize, exchange::Link>,
}

/// For each stream node, what its subtasks are given, last first.
#[derive(Default)]
struct OpenConnectors {
    sources: Vec<Vec<SourceInput>>,
    sinks: Vec<Vec<Box<dyn SinkWriter>>>,
    /// By their node, whose subtasks share them.
    lookups: BTreeMap<usize, Arc<Requests>>,
}

struct Builder<'a> {
    graphs: &'a Graphs,
    metrics: &'a Metrics,
    origins: &'a Origins,
    states: &'a [Option<&'a StepState>],
    clock: &'a Arc<dyn Clock>,
    backend: &'a Backend,
    /// For each keyed step, by its index, its shared state and the aliases in that.
    shared: BTreeMap<usize, (Arc<SharedState>, Arc<KeyAliases>)>,
    /// By the first of the nodes that share each.
    name_checks: BTreeMap<usize, Arc<NameCheck>>,
    /// For each subtask of each keyed node.
    handovers: BTreeMap<usize, Vec<Arc<Handover>>>,
    recorder: Option<Arc<Recorder>>,
    connectors: OpenConnectors,
    /// By the node of their source.
    needed: BTreeMap<usize, Arc<NeededMembers>>,
    budget: BufferBudget,
}

impl DeploymentSpec<'_> {
    /// Opens the connectors, and restores the operators that could refuse their state, one at a time.
    pub(super) fn try_restore(&self) -> Result {
        let backend = self.backend(0);
        let mut builder = Builder::new(self, &backend)?;
        builder.open_connectors(self, None)?;
        for (index, node) in self.graphs.stream.nodes.iter().enumerate() {
            let version = node.kind.function().map(|function| function.info.state_version);
            let migrates = node.kind.is_keyed()
                && self.states[index].is_some_and(|saved| saved.state_version != version);
            if migrates || matches!(node.kind, NodeKind::KeyFunction(_) | NodeKind::Call(..)) {
                (0..node.parallelism)
                    .try_for_each(|subtask| builder.body(index, subtask).map(drop))?;
            }
        }
        Ok(())
    }

    /// That of each keyed subtask in the process `here`.
    fn backend(&self, here: usize) -> Backend {
        let (Graphs { plan, stream, .. }, Environment { clock, storage, resources, .. }) =
            (self.graphs, self.environment);
        let prefix = format!("{:x}-{}-{here}", clock.epoch_micros(), self.first.id);
        let files = plan
            .checkpoints
            .as_ref()
            .map(|it| SharedFiles::new(storage.clone(), it.dir.clone(), prefix));
        let subtasks =
            stream.nodes.iter().filter(|node| node.kind.is_keyed()).map(|it| it.parallelism);
        Backend::new(plan.state_memory(), subtasks.sum(), storage.clone(), files, resources.clone())
    }
}

impl Deployment {
    /// Builds the tasks whose place is `here`. `places` has the process of each task of the job.
    pub fn new(mut spec: DeploymentSpec<'_>, places: &[usize], here: usize) -> Result<Self> {
        let (graphs, backend, mut retained) =
            (spec.graphs, spec.backend(here), spec.retained.take());
        let mut builder = Builder::new(&spec, &backend)?;
        builder.open_lookups(spec.connectors)?;
        builder.open_connectors(&spec, retained.as_deref_mut())?;
        for (index, node) in
            graphs.stream.nodes.iter().enumerate().filter(|it| it.1.kind.is_keyed())
        {
            if let Some(retained) = &mut retained {
                builder.handovers.insert(index, retained.handovers(&node.id, node.parallelism)?);
            }
        }

        let mailboxes: Vec<_> =
            places.iter().map(|place| (*place == here).then(TaskMailbox::new)).collect();
        let wakers: Vec<_> =
            mailboxes.iter().map(|mailbox| mailbox.clone().map(Waker::from)).collect();
        let Wiring { gates, writers, links } =
            Wiring::new(graphs, places, &wakers, &builder.budget);
        let executor =
            TaskExecutor::new(backend.clone(), builder.needed.values().cloned().collect());
        let mut deployment = Deployment { executor, tasks: Vec::new(), links };
        for (index, ((mailbox, gates), writers)) in
            mailboxes.into_iter().zip(gates).zip(writers).enumerate()
        {
            let Some(mailbox) = mailbox else { continue };
            let subtask = &graphs.execution.subtasks[index];
            let input = builder.input(graphs.job.vertices[subtask.vertex].nodes[0], subtask, gates);
            let (chain, to) = (builder.chain(subtask, writers)?, spec.report.clone());
            let report = Arc::new(move |report| to(index, report));
            let controls_input = subtask.gates.is_empty() || chain.has_lookups();
            let (lookups, waker) =
                (LookupPolicy::new(&graphs.plan, builder.clock.now()), mailbox.clone().into());
            let task = StreamTask::new(input, chain, lookups, waker, spec.first, report);
            deployment.executor.tasks.insert(index, (mailbox.clone(), controls_input));
            deployment.tasks.push((index, Task::new(graphs.task_name(index), mailbox, task)));
        }
        Ok(deployment)
    }

    /// Gives each task a thread. After an error, those that have one must be cancelled.
    pub(super) fn spawn(self) -> Result {
        self.tasks.into_iter().try_for_each(|(_, task)| task.spawn())
    }
}

impl<'a> Builder<'a> {
    fn new(spec: &'a DeploymentSpec<'_>, backend: &'a Backend) -> Result<Self> {
        let stream = &spec.graphs.stream;
        let is_source = |node: &usize| matches!(stream.nodes[*node].kind, NodeKind::Source(_));
        let needed = |node| Some((node, Arc::new(NeededMembers::of(stream, node)?)));
        let mut builder = Builder {
            graphs: spec.graphs,
            metrics: &spec.metrics,
            origins: &spec.origins,
            states: spec.states,
            clock: &spec.environment.clock,
            backend,
            shared: BTreeMap::new(),
            name_checks: BTreeMap::new(),
            handovers: BTreeMap::new(),
            recorder: Recorder::new(&spec.graphs.plan),
            connectors: OpenConnectors::default(),
            needed: (0..stream.nodes.len()).filter(is_source).filter_map(needed).collect(),
            budget: BufferBudget::default(),
        };
        builder.restore_shared().map(|()| builder)
    }

    fn restore_shared(&mut self) -> Result {
        let nodes = self.graphs.stream.nodes.iter().zip(self.states);
        for (node, saved) in nodes.filter(|(node, _)| node.kind.is_keyed()) {
            let shared = SharedState::restore(*saved).map_err(|error| {
                Error::Refused(format!("cannot restore step `{}`: {error}", node.name))
            })?;
            let aliases = KeyAliases::new(&shared.v1_keys);
            self.shared.insert(node.step, (Arc::new(shared), Arc::new(aliases)));
        }
        Ok(())
    }

    /// The shared state of `node`, if it is keyed.
    fn shared(&self, node: usize) -> Option<&Arc<SharedState>> {
        let node = &self.graphs.stream.nodes[node];
        self.shared.get(&node.step).filter(|_| node.kind.is_keyed()).map(|(shared, _)| shared)
    }

    fn open_lookups(&mut self, connectors: &Connectors) -> Result {
        for (index, node) in self.graphs.stream.nodes.iter().enumerate() {
            if let (NodeKind::Lookup(program), Some(Connector::Lookup(lookup))) =
                (&node.kind, connectors.get(&node.step))
            {
                let client = lookup.open(&self.graphs.plan.steps[node.step].id)?;
                self.connectors.lookups.insert(index, Requests::new(&program.code.spec, client));
            }
        }
        Ok(())
    }

    /// Sinks come first: their checks are cheap, and a socket source uses up its peer's connection.
    fn open_connectors(
        &mut self,
        &DeploymentSpec { connectors, ended, rewinds, .. }: &DeploymentSpec<'_>,
        mut retained: Option<&mut Retained>,
    ) -> Result {
        let Graphs { plan, stream, .. } = self.graphs;
        let writes = |node: &StreamNode| {
            if let NodeKind::Sink(sink) = &node.kind {
                sink.file.clone().map(PathBuf::from)
            } else {
                None
            }
        };
        let now = self.clock.now();
        let outputs: Vec<_> = stream.nodes.iter().filter_map(writes).collect();
        let chunks = |node: usize| self.states[node].into_iter().flat_map(|state| &state.chunks);
        let sources_before = |node: usize| {
            let reaches = move |from: &usize| stream.downstream(*from).any(|to| to == node);
            (0..node).filter(reaches).filter_map(|from| {
                match (&stream.nodes[from].kind, connectors.get(&stream.nodes[from].step)) {
                    (NodeKind::Source(_), Some(Connector::Source(source))) => Some(&**source),
                    _ => None,
                }
            })
        };
        let context = |node: usize| {
            OpenContext {
            step: &stream.nodes[node].name,
            parallelism: stream.nodes[node].parallelism,
            max_record: plan.max_record,
            checkpointing: plan.checkpoints.is_some(),
            restored: chunks(node).map(|chunk| &*chunk.bytes).collect(),
            restored_output: chunks(node).map(|chunk| &*chunk.handles).collect(),
            storage: self.backend.storage(),
            files: self.backend.files(),
            resumed: self.states.iter().any(Option::is_some),
            state_dropped: plan.state.dropped.contains(&stream.nodes[node].id),
            ended,
            until_caught_up: plan.until_caught_up,
            // A source that sets its own parallelism asks to be read in parallel.
            ordered: plan.steps[stream.nodes[node].step].parallelism.is_none()
                && stream.any_downstream(node, StreamNode::depends_on_order),
            by_partition: stream.any_downstream(node, |to| {
                matches!(&to.kind, NodeKind::EventTime { settings, .. } if settings.by_partition)
            }),
            needed: self.needed.get(&node).cloned(),
            idle: stream.partition_idle(),
            zone: stream.zone_before(node),
            sources: sources_before(node).collect(),
            quotients: match stream.nodes[node].kind {
                NodeKind::Sink(_) => quotients_before(stream, node),
                _ => Vec::new(),
            },
            check_row: row_check(self.graphs, node, self.clock, |node| restored_watermarks(stream, self.states, node)),
            fields: fields_read_from(self.graphs, node).0,
            outputs: &outputs,
            origins: self.origins,
        }
        };
        for (index, node) in stream.nodes.iter().enumerate() {
            let mut writers: Vec<Box<dyn SinkWriter>> = Vec::new();
            match (&node.kind, connectors.get(&node.step)) {
                (NodeKind::Sink(spec), _) if spec.discards => {
                    writers.resize_with(node.parallelism, || Box::new(Discard))
                }
                (NodeKind::Sink(spec), Some(Connector::Sink(sink))) => {
                    let (open, is_stream) =
                        (|| sink.open(&context(index)), spec.single && !spec.exactly_once);
                    if rewinds {
                        sink.rewind(&context(index), retained.is_none())?;
                    }
                    writers = match &mut retained {
                        Some(retained) => retained.writers(&node.id, is_stream, open)?,
                        None if rewinds => Vec::new(),
                        None => open()?,
                    };
                }
                _ => {}
            }
            writers.reverse();
            self.connectors.sinks.push(writers);
        }
        for (index, node) in stream.nodes.iter().enumerate() {
            let mut inputs = Vec::new();
            if let (NodeKind::Source(spec), Some(Connector::Source(source))) =
                (&node.kind, connectors.get(&node.step))
            {
                let rate = spec.rate.map(|rate| RateLimit::new(rate, now));
                let markers = plan.latency_markers.map(|every| (every, now));
                let announces = self.graphs.announces_catching_up(index);
                let settings = format!("{} {:?}", node.id, plan.steps[node.step].fingerprint);
                let row = retained.as_mut().map(|it| it.recent_row(&settings)).transpose()?;
                let columns =
                    || ColumnCheck::new(self.graphs, index, row.clone().unwrap_or_default());
                if let Some(Err(why)) = columns().map(|columns| columns.check_recent()) {
                    return Err(Error::Refused(format!("step `{}`: {why}", node.name)));
                }
                let open = || source.open(&context(index));
                let readers = match retained.as_mut().filter(|_| !spec.replayable) {
                    Some(retained) => retained.readers(&node.id, open)?,
                    None => open()?,
                };
                inputs.extend(readers.into_iter().rev().map(|reader| SourceInput {
                    reader,
                    rate: rate.clone(),
                    budget: self.budget.clone(),
                    markers,
                    batch: Default::default(),
                    halts_at_end: plan.until_caught_up && spec.catches_up,
                    catching_up: announces.then(|| CatchingUp::new(now)),
                    is_loading: false,
                    columns: columns(),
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
        let marks = stream.nodes[head].kind.tells_inputs_apart();
        let edges = subtask.gates.iter().map(|gate| &stream.edges[gate.edge]);
        let edges =
            edges.map(|edge| (edge.value_type, if marks { edge.input_index as u32 } else { 0 }));
        let gates = UnionInputGate::new(gates);
        let channels = gates.channels();
        let mut input = NetworkInput::new(gates, edges.collect(), self.graphs, head);
        if let Some(shared) = self.shared(head) {
            let check = |earlier| FieldCheck::new(self.graphs, head, channels, earlier);
            input.check = shared.sample.as_ref().and_then(check).map(Box::new);
            input.shared = (subtask.index == 0).then(|| (head, shared.clone()));
        }
        StreamTaskInput::Network(input)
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
        let mut samplers = Vec::new();
        for (edge, writer) in writers {
            let earlier = self.shared(stream.edges[edge].to).and_then(|it| it.sample.as_ref());
            let sampler = earlier.and_then(|it| FieldSampler::new(stream, &stream.edges[edge], it));
            samplers.extend(sampler.map(|sampler| (links.len(), sampler)));
            let node = stream.edges[edge].from;
            links.push(Link {
                node,
                body: Body::Writer(writer),
                readers: Vec::new(),
                metrics: Arc::default(),
            });
        }
        let mut chain =
            OperatorChain::new(links, subtask.index, vertex.parallelism, self.clock.clone());
        if let Some(handover) = self.handover(vertex.nodes[0], subtask.index) {
            chain.set_handover(handover.clone());
        }
        for (link, sampler) in samplers {
            chain.sample(link, sampler);
        }
        Ok(chain)
    }

    fn body(&mut self, index: usize, subtask: usize) -> Result<Body> {
        let stream = &self.graphs.stream;
        let node = &stream.nodes[index];
        let read: Vec<_> = stream.outputs(index).map(|(_, edge)| edge.output).collect();
        let (of, metrics) = (
            BuildContext { graphs: self.graphs, node: index, subtask, backend: self.backend },
            self.metrics[index][subtask].clone(),
        );
        let mut cx = of.context(&read, self.origins, metrics, self.recorder.clone());
        if matches!(node.kind, NodeKind::Sink(_)) {
            let missing = || Error::Internal("a sink opened too few writers".into());
            let writer = self.connectors.sinks[index].pop().ok_or_else(missing)?;
            return Ok(Body::Sink(SinkLink::new(writer, node.input_type, cx)));
        }
        if let Some((_, aliases)) = self.shared.get(&node.step) {
            cx.key_aliases = aliases.clone();
        }
        let Some(mut operator) = self.operator(of)? else {
            return Ok(Body::Source(cx));
        };
        let is_handed_over = self.handover(index, subtask).is_some_and(|it| it.is_wanted());
        if let Some(saved) = self.states[index].filter(|_| !is_handed_over) {
            let (groups, clock) =
                (groups_of(subtask, node.parallelism), self.clock.epoch_micros() / 1000);
            restore_keyed(&mut *operator, saved, groups, clock)
                .map_err(|error| Error::Refused(format!("cannot restore {}", cx.explain(error))))?;
        }
        if let Some((keyed, part)) = cx.key_sample_owner()
            && let Some(saved) = self.states[keyed]
            && let Some(function) = operator.function()
        {
            let samples = saved.key_samples(part).skip(subtask).step_by(node.parallelism);
            cx.restore_key_sample(samples, function).map_err(|why| {
                Error::cannot_resume(
                    format!("cannot restore {why}"),
                    Some("change the function back"),
                )
            })?;
        }
        for watermark in restored_watermarks(stream, self.states, index) {
            operator.assume_watermark(watermark);
        }
        if let Some((first, _)) = node.names {
            let check = cx.names.insert(self.name_check(first));
            operator = Box::new(Checked::new(operator, check.clone(), node.input_type));
        }
        Ok(Body::Operator(Driver { operator, cx }))
    }

    /// `None` for a source.
    fn operator(&self, of: BuildContext<'_>) -> Result<Option<Box<dyn Operator>>> {
        let node = &self.graphs.stream.nodes[of.node];
        let NodeKind::Lookup(program) = &node.kind else { return build(of) };
        let missing = || Error::Internal("a lookup has no connector".into());
        let requests = self.connectors.lookups.get(&of.node).ok_or_else(missing)?;
        let mut lookup = AsyncWait::new(program, requests.clone());
        if let Some(saved) = self.states[of.node] {
            lookup.restore(&saved.chunks, of.subtask, node.parallelism).map_err(|error| {
                Error::Refused(format!("cannot restore step `{}`: {error}", node.name))
            })?;
        }
        Ok(Some(Box::new(lookup)))
    }

    fn handover(&self, node: usize, subtask: usize) -> Option<&Arc<Handover>> {
        self.handovers.get(&node).map(|subtasks| &subtasks[subtask])
    }

    fn name_check(&mut self, first: usize) -> Arc<NameCheck> {
        let saved = self.states[first].into_iter().flat_map(|saved| &saved.chunks);
        let new = || Arc::new(NameCheck::new(self.graphs, first, saved));
        self.name_checks.entry(first).or_insert_with(new).clone()
    }
}

/// Those of the keyed nodes that the node `index` feeds, if it goes by them.
fn restored_watermarks(
    stream: &StreamGraph,
    states: &[Option<&StepState>],
    index: usize,
) -> Vec<i64> {
    let fed: Vec<_> = match stream.nodes[index].kind {
        NodeKind::Combine(..) => stream.outputs(index).map(|(_, edge)| edge.to).collect(),
        NodeKind::EventTime { .. } => stream
            .downstream(index)
            .find(|to| stream.nodes[*to].kind.is_keyed())
            .into_iter()
            .collect(),
        _ => Vec::new(),
    };
    fed.into_iter().filter_map(|to| states[to]?.watermark()).collect()
}

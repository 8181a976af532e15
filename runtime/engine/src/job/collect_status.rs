//! Works a [`Status`] out from the tasks' counters, without troubling the tasks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmill_abi::Clock;

use super::Control;
use crate::fault::Origins;
use crate::graph::{Graphs, NodeKind, StreamNode};
use crate::metrics::{Counter, NodeMetrics, latency};
use crate::status::{
    ChainStatus, EdgeStatus, ModuleStatus, Progress, Status, StepStatus, SubtaskStatus,
};

const LISTED_ERRORS: usize = 10;
/// How long a status waits for a worker's metrics, before it makes do with older ones.
const METRICS_TIMEOUT: Duration = Duration::from_secs(1);

type Metrics = [Vec<Arc<NodeMetrics>>];

/// For each node and subtask, its records and its task's seconds under backpressure.
#[derive(Clone)]
struct Sample(Instant, Vec<Vec<[f64; 2]>>);

impl Sample {
    fn take(metrics: &Metrics, now: Instant) -> Self {
        let counts = |m: &Arc<NodeMetrics>| [m.records.get() as f64, m.blocked(now).as_secs_f64()];
        Sample(now, metrics.iter().map(|subtasks| subtasks.iter().map(counts).collect()).collect())
    }
}

/// The counters at the last two ticks of the supervisor. Rates are measured from the earlier.
pub struct Samples {
    started: Instant,
    ticks: [Sample; 2],
}

impl Samples {
    pub fn new(metrics: &Metrics, now: Instant) -> Self {
        let first = Sample::take(metrics, now);
        Samples { started: first.0, ticks: [first.clone(), first] }
    }

    /// Goes on with the counters of other tasks.
    pub fn restart(&mut self, metrics: &Metrics, now: Instant) {
        self.ticks = Samples::new(metrics, now).ticks;
    }

    pub fn tick(&mut self, metrics: &Metrics, now: Instant) {
        self.ticks.swap(0, 1);
        self.ticks[1] = Sample::take(metrics, now);
    }
}

struct StatusBuilder<'a> {
    graphs: &'a Graphs,
    metrics: &'a Metrics,
    origins: &'a Origins,
    then: Sample,
    now: Sample,
}

impl Control {
    /// What the job is doing, or once it has ended, what it did.
    pub fn status(&self) -> Status {
        self.collect_metrics(METRICS_TIMEOUT);
        let (live, now) = (self.live(), self.environment.clock.now());
        let (graphs, metrics) = (&*live.version.graphs, &**live.metrics);
        let builder = StatusBuilder {
            graphs,
            metrics,
            origins: &self.origins,
            then: live.samples.ticks[0].clone(),
            now: Sample::take(metrics, now),
        };
        let step = |index| {
            let mut step = builder.step(index);
            if let Some(earlier) = live.earlier.as_ref().and_then(|it| it.step(&step.id)) {
                step.records += earlier.records;
                step.errors += earlier.errors;
                step.late += earlier.late;
                step.guest_seconds += earlier.guest_seconds;
            }
            StepStatus {
                state_bytes: live.checkpoint.as_ref().and_then(|c| c.bytes.get(&step.id).copied()),
                ..step
            }
        };
        let mut recent_errors: Vec<_> =
            metrics.iter().flatten().flat_map(|m| m.recent_errors()).collect();
        recent_errors.extend(live.earlier.iter().flat_map(|it| it.recent_errors.clone()));
        recent_errors.sort_by_key(|error| std::cmp::Reverse(error.time));
        recent_errors.truncate(LISTED_ERRORS);
        let modules = graphs.modules.iter();
        Status {
            name: graphs.plan.name.clone(),
            state: live.state,
            uptime_seconds: (now - live.samples.started).as_secs_f64(),
            steps: (0..graphs.plan.steps.len()).map(step).collect(),
            chains: (0..graphs.job.vertices.len()).map(|vertex| builder.chain(vertex)).collect(),
            modules: modules
                .map(|(name, m)| ModuleStatus { name: name.clone(), hash: m.hash().into() })
                .collect(),
            swaps: live.swaps.iter().cloned().collect(),
            applies: live.applies.iter().cloned().collect(),
            recent_errors,
            checkpoint: live.checkpoint.clone(),
            workers: live.gateways.iter().flat_map(|gateway| gateway.workers(graphs)).collect(),
            restarts: live.restarts,
        }
    }
}

impl StatusBuilder<'_> {
    /// For each subtask of `node`, how fast figure `which` of a [`Sample`] has grown.
    fn rates(&self, node: usize, which: usize) -> impl Iterator<Item = f64> {
        let seconds = (self.now.0 - self.then.0).as_secs_f64().max(1e-3);
        let subtasks = self.now.1[node].iter().zip(&self.then.1[node]);
        subtasks.map(move |(now, then)| (now[which] - then[which]).max(0.0) / seconds)
    }

    /// A task's metrics are kept with the head of its chain.
    fn backpressure(&self, vertex: usize) -> impl Iterator<Item = f64> {
        self.rates(self.graphs.job.vertices[vertex].nodes[0], 1).map(|share| share.min(1.0))
    }

    fn has_finished(&self, node: usize, subtask: usize) -> bool {
        let job = &self.graphs.job;
        self.metrics[job.vertices[job.vertex_of[node]].nodes[0]][subtask].finished.get() > 0
    }

    fn step(&self, index: usize) -> StepStatus {
        let Graphs { plan, stream, job, .. } = self.graphs;
        let step = &plan.steps[index];
        let nodes = || (0..stream.nodes.len()).filter(|node| stream.nodes[*node].step == index);
        let find = |wanted: &dyn Fn(&StreamNode) -> bool| {
            nodes().rfind(|n| wanted(&stream.nodes[*n])).unwrap_or(0)
        };
        let (main, last) = (find(&|node| node.name == step.id), find(&|_| true));
        // The event-time operator sees the main output alone.
        let emitting = find(&|node| !matches!(node.kind, NodeKind::EventTime { .. }));
        let all = || nodes().flat_map(|node| &self.metrics[node]).map(AsRef::as_ref);
        let sum = |counter: fn(&NodeMetrics) -> &Counter| {
            all().map(|subtask| counter(subtask).get()).sum::<u64>()
        };
        let function = stream.nodes[main]
            .kind
            .function()
            .or_else(|| nodes().find_map(|n| stream.nodes[n].kind.function()));
        let going = self.metrics[last]
            .iter()
            .enumerate()
            .filter(|(subtask, _)| !self.has_finished(last, *subtask));
        let any_watermark = || self.metrics[last].iter().filter_map(|m| m.watermark()).max();
        let total_bytes = sum(|m| &m.total_bytes);
        StepStatus {
            id: step.id.clone(),
            kind: step.operation.key().to_owned(),
            function: step.operation.name(),
            module_hash: function
                .map(|function| self.graphs.modules[&function.module].hash().to_owned()),
            inputs: step.inputs.iter().map(ToString::to_string).collect(),
            parallelism: stream.nodes[main].parallelism,
            records: self.metrics[emitting].iter().map(|subtask| subtask.records.get()).sum(),
            rate: self.rates(emitting, 0).sum(),
            errors: sum(|m| &m.errors),
            late: sum(|m| &m.late),
            state_entries: sum(|m| &m.state_entries),
            state_bytes: None,
            guest_seconds: sum(|m| &m.guest_nanos) as f64 / 1e9,
            backpressure: self.backpressure(job.vertex_of[main]).fold(0.0, f64::max),
            watermark: going.map(|(_, m)| m.watermark()).min().unwrap_or_else(any_watermark),
            watermark_held_by: self.holder(main),
            latency: latency(all()),
            progress: (total_bytes > 0).then(|| Progress {
                read_bytes: total_bytes.saturating_sub(sum(|m| &m.unread_bytes)),
                total_bytes,
            }),
        }
    }

    /// Goes up the graph to where watermarks begin, and finds the subtask with the least.
    fn holder(&self, node: usize) -> Option<String> {
        let Graphs { plan, stream, .. } = self.graphs;
        let clock =
            |node: usize| stream.nodes[node].window.as_ref().and_then(|window| window.clock);
        if !stream.nodes[node].follows_watermarks() {
            return None;
        }
        let has_time = |node: usize| {
            matches!(stream.nodes[node].kind, NodeKind::EventTime { .. })
                || clock(node) == Some(Clock::Processing)
        };
        let mut upstream = vec![false; stream.nodes.len()];
        for edge in stream.edges.iter().rev() {
            upstream[edge.from] |= edge.to == node || (upstream[edge.to] && !has_time(edge.to));
        }
        let upstream = || (0..node).filter(|node| upstream[*node]);
        // A source with no event time holds a union back for ever.
        let origins = upstream().filter(|node| {
            has_time(*node) || matches!(stream.nodes[*node].kind, NodeKind::Source(_))
        });
        let subtasks = origins
            .flat_map(|node| self.metrics[node].iter().enumerate().map(move |(n, m)| (node, n, m)));
        let holding = subtasks
            .filter(|(node, subtask, m)| m.idle.get() == 0 && !self.has_finished(*node, *subtask));
        let (origin, subtask, metrics) =
            holding.min_by_key(|(.., m)| m.watermark()).filter(|_| upstream().any(has_time))?;
        let step = &plan.steps[stream.nodes[origin].step].id;
        let partition = metrics.holder().and_then(|partition| self.origins.name(partition));
        let partition = partition.map(|name| format!(" ({name})"));
        Some(format!("{step}#{subtask}{}", partition.unwrap_or_default()))
    }

    fn chain(&self, vertex: usize) -> ChainStatus {
        let Graphs { stream, job, .. } = self.graphs;
        let nodes = &job.vertices[vertex].nodes;
        let inputs = stream.inputs(nodes[0]).map(|(_, edge)| EdgeStatus {
            chain: job.vertex_of[edge.from],
            partitioner: edge.partitioner.to_string(),
            output: stream.output_name(edge).map(str::to_owned),
        });
        let subtasks = self.rates(nodes[0], 0).zip(self.backpressure(vertex)).enumerate();
        let subtasks = subtasks.map(|(subtask, (rate, backpressure))| SubtaskStatus {
            rate,
            backpressure,
            finished: self.has_finished(nodes[0], subtask),
        });
        let operators = nodes.iter().map(|node| stream.nodes[*node].name.clone()).collect();
        ChainStatus { operators, inputs: inputs.collect(), subtasks: subtasks.collect() }
    }
}

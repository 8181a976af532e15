//! Counters that one task writes and anyone may read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::element::PartitionId;
use crate::graph::{Graphs, StreamNode};
use crate::status::{ErrorStatus, Latency};

const RECENT_ERRORS: usize = 10;

/// For each stream node, the metrics of each subtask.
pub type Metrics = Vec<Vec<Arc<NodeMetrics>>>;

pub fn for_job(graphs: &Graphs) -> Metrics {
    let subtasks = |node: &StreamNode| (0..node.parallelism).map(|_| Arc::default()).collect();
    graphs.stream.nodes.iter().map(subtasks).collect()
}

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// One subtask of one node of the stream graph. The head of a chain has its task's metrics too.
#[derive(Debug, Default)]
pub struct NodeMetrics {
    /// Emitted on the main and named outputs, or for a sink written.
    pub records: Counter,
    pub errors: Counter,
    pub late: Counter,
    pub guest_nanos: Counter,
    pub state_entries: Counter,
    /// What a file source had to read at the start, and has left.
    pub total_bytes: Counter,
    pub unread_bytes: Counter,
    /// 1 while its output is idle.
    pub idle: Counter,
    /// 1 once the task's input has ended.
    pub finished: Counter,
    /// With its sign bit flipped, so that zero is no watermark.
    watermark: AtomicI64,
    rare: Mutex<Rare>,
}

/// What changes seldom enough for a lock.
#[derive(Debug, Default)]
struct Rare {
    latency: Option<Histogram<u64>>,
    errors: VecDeque<ErrorStatus>,
    holder: Option<PartitionId>,
    blocked: Duration,
    blocked_since: Option<Instant>,
}

/// A copy of [`NodeMetrics`], for another process.
#[derive(Default, Serialize, Deserialize)]
pub struct MetricsSnapshot {
    counters: [u64; 9],
    watermark: i64,
    /// Each latency, and how many markers had it.
    latencies: Vec<(u64, u64)>,
    errors: VecDeque<ErrorStatus>,
    holder: Option<PartitionId>,
    blocked: Duration,
}

impl Rare {
    fn record_latency(&mut self, micros: u64, markers: u64) {
        const HOUR: u64 = 3_600_000_000;
        if self.latency.is_none() {
            self.latency = Histogram::new_with_max(HOUR, 2).ok();
        }
        self.latency.iter_mut().for_each(|all| all.saturating_record_n(micros, markers));
    }
}

impl NodeMetrics {
    fn counters(&self) -> [&Counter; 9] {
        [
            &self.records,
            &self.errors,
            &self.late,
            &self.guest_nanos,
            &self.state_entries,
            &self.total_bytes,
            &self.unread_bytes,
            &self.idle,
            &self.finished,
        ]
    }

    pub fn snapshot(&self) -> MetricsSnapshot {
        let (blocked, rare) = (self.blocked(Instant::now()), self.rare());
        let latencies = rare.latency.iter().flat_map(Histogram::iter_recorded);
        MetricsSnapshot {
            counters: self.counters().map(Counter::get),
            watermark: self.watermark.load(Relaxed),
            latencies: latencies.map(|at| (at.value_iterated_to(), at.count_at_value())).collect(),
            errors: rare.errors.clone(),
            holder: rare.holder,
            blocked,
        }
    }

    /// Takes `metrics` in place of its own.
    pub fn mirror(&self, metrics: MetricsSnapshot) {
        let MetricsSnapshot { counters, watermark, latencies, errors, holder, blocked } = metrics;
        self.counters().into_iter().zip(counters).for_each(|(counter, value)| counter.set(value));
        self.watermark.store(watermark, Relaxed);
        let mut rare = Rare { errors, holder, blocked, ..Rare::default() };
        latencies.into_iter().for_each(|(micros, markers)| rare.record_latency(micros, markers));
        *self.rare() = rare;
    }

    fn rare(&self) -> MutexGuard<'_, Rare> {
        self.rare.lock()
    }

    pub fn set_watermark(&self, watermark: i64) {
        self.watermark.store(watermark ^ i64::MIN, Relaxed);
    }

    pub fn watermark(&self) -> Option<i64> {
        Some(self.watermark.load(Relaxed) ^ i64::MIN).filter(|time| *time != i64::MIN)
    }

    pub fn set_holder(&self, partition: Option<PartitionId>) {
        self.rare().holder = partition;
    }

    /// The partition that its watermark waits for.
    pub fn holder(&self) -> Option<PartitionId> {
        self.rare().holder
    }

    pub fn record_latency(&self, micros: u64) {
        self.rare().record_latency(micros, 1);
    }

    pub fn record_error(&self, error: ErrorStatus) {
        let errors = &mut self.rare().errors;
        errors.truncate(RECENT_ERRORS - 1);
        errors.push_front(error);
    }

    /// Newest first.
    pub fn recent_errors(&self) -> VecDeque<ErrorStatus> {
        self.rare().errors.clone()
    }

    /// The task starts or stops waiting for room for its output.
    pub fn set_blocked(&self, blocked: bool, now: Instant) {
        let mut rare = self.rare();
        if let Some(since) = std::mem::replace(&mut rare.blocked_since, blocked.then_some(now)) {
            rare.blocked += now - since;
        }
    }

    /// How long the task has waited for room, a wait in progress included.
    pub fn blocked(&self, now: Instant) -> Duration {
        let rare = self.rare();
        rare.blocked + rare.blocked_since.map_or(Duration::ZERO, |since| now - since)
    }
}

/// The latency over all subtasks of a sink, once a marker has arrived.
pub fn latency<'a>(subtasks: impl IntoIterator<Item = &'a NodeMetrics>) -> Option<Latency> {
    let all = subtasks
        .into_iter()
        .filter_map(|metrics| metrics.rare().latency.clone())
        .reduce(|all, next| all + next)?;
    let at = |quantile| all.value_at_quantile(quantile) as f64 / 1e3;
    Some(Latency { markers: all.len(), p50_ms: at(0.5), p99_ms: at(0.99), max_ms: at(1.0) })
}

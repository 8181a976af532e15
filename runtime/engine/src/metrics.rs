//! Counters that tasks write and anyone may read.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use hdrhistogram::Histogram;

/// A number that one thread raises.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }

    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// One subtask of one node of the stream graph.
#[derive(Debug)]
pub struct NodeMetrics {
    /// Records emitted on the main and named outputs, or for a sink written.
    pub records: Counter,
    /// Records that failed.
    pub errors: Counter,
    /// Records that came too late for every window.
    pub late: Counter,
    /// Nanoseconds inside the guest.
    pub guest_nanos: Counter,
    /// State values, accumulators and timers.
    pub state_entries: Counter,
    pub(crate) watermark: AtomicI64,
    latency: Mutex<Option<Histogram<u64>>>,
}

impl Default for NodeMetrics {
    fn default() -> Self {
        NodeMetrics {
            records: Counter::default(),
            errors: Counter::default(),
            late: Counter::default(),
            guest_nanos: Counter::default(),
            state_entries: Counter::default(),
            watermark: AtomicI64::new(i64::MIN),
            latency: Mutex::new(None),
        }
    }
}

/// How long latency markers took from the sources to a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// How many markers arrived.
    pub markers: u64,
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

impl NodeMetrics {
    /// The last watermark that the node emitted.
    pub fn watermark(&self) -> Option<i64> {
        Some(self.watermark.load(Relaxed)).filter(|time| *time != i64::MIN)
    }

    pub(crate) fn record_latency(&self, micros: u64) {
        let mut histogram = self.latency.lock().unwrap_or_else(PoisonError::into_inner);
        if histogram.is_none() {
            const HOUR: u64 = 3_600_000_000;
            *histogram = Histogram::new_with_max(HOUR, 2).ok();
        }
        histogram.iter_mut().for_each(|histogram| histogram.saturating_record(micros));
    }
}

/// The latency over all subtasks of a sink, once a marker has arrived.
pub fn latency<'a>(subtasks: impl IntoIterator<Item = &'a NodeMetrics>) -> Option<Latency> {
    let each = subtasks.into_iter().filter_map(|metrics| metrics.latency.lock().ok()?.clone());
    let all = each.reduce(|all, next| all + next)?;
    let at = |quantile| Duration::from_micros(all.value_at_quantile(quantile));
    Some(Latency { markers: all.len(), p50: at(0.5), p99: at(0.99), max: at(1.0) })
}

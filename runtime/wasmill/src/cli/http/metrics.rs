//! A job's status in Prometheus's text format.

use crate::status::{JobState, Status, StepStatus};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Figure = fn(&StepStatus) -> Option<f64>;

/// The metrics with one sample a step: name, help, and the figure if the step has it.
const OF_STEPS: &[(&str, &str, Figure)] = &[
    ("records_total", "Records emitted or, by a sink, written.", |s| Some(s.records as f64)),
    ("errors_total", "Records that failed.", |s| Some(s.errors as f64)),
    ("late_records_total", "Records too late for their window.", |s| Some(s.late as f64)),
    ("subtasks", "The step's parallelism.", |s| Some(s.parallelism as f64)),
    ("state_entries", "State values, accumulators and timers.", |s| Some(s.state_entries as f64)),
    ("state_bytes", "State in the latest checkpoint.", |s| Some(s.state_bytes? as f64)),
    ("guest_seconds_total", "Time inside the step's functions.", |s| Some(s.guest_seconds)),
    ("backpressure_ratio", "Share of time the worst subtask waits.", |s| Some(s.backpressure)),
    ("watermark_seconds", "The least watermark, as Unix time.", |s| s.watermark.map(seconds)),
    ("latency_markers_total", "Latency markers received.", |s| Some(s.latency?.markers as f64)),
    ("source_read_bytes", "What a file source has read.", |s| Some(s.progress?.read_bytes as f64)),
    ("source_size_bytes", "What it had to read.", |s| Some(s.progress?.total_bytes as f64)),
];

pub fn render(status: &Status) -> String {
    let mut out = Exposition { job: &status.name, text: String::new() };
    let stopping = f64::from(status.state == JobState::Stopping);
    out.single("uptime_seconds", "How long the job has run.", Some(status.uptime_seconds));
    out.single("stopping", "1 while the job finishes what it has read.", Some(stopping));
    out.single("restarts_total", "Restarts after a worker died.", Some(status.restarts.into()));

    for (name, help, figure) in OF_STEPS {
        let sample = |step| Some((of_step(step, &[]), figure(step)?));
        out.family(name, help, status.steps.iter().filter_map(sample));
    }
    let latencies = status.steps.iter().filter_map(|step| Some((step, step.latency?)));
    let quantiles = latencies.flat_map(|(step, latency)| {
        [("0.5", latency.p50_ms), ("0.99", latency.p99_ms), ("1", latency.max_ms)]
            .map(|(quantile, millis)| (of_step(step, &[("quantile", quantile)]), millis / 1e3))
    });
    out.family("latency_seconds", "Time from the sources to a sink, over the run.", quantiles);

    let steps = status.steps.iter().map(|step| {
        let hash = step.module_hash.as_deref().unwrap_or_default();
        (of_step(step, &[("kind", &step.kind), ("function", &step.function), ("hash", hash)]), 1.0)
    });
    out.family("step_info", "What each step runs.", steps);
    let modules = status.modules.iter();
    let modules = modules.map(|m| (labels(&[("module", &m.name), ("hash", &m.hash)]), 1.0));
    out.family("module_info", "The SHA-256 of each module that runs now.", modules);

    let last = status.checkpoint.as_ref();
    out.single("checkpoint_id", "The latest checkpoint.", last.map(|c| c.id as f64));
    let written = last.map(|c| seconds(c.time));
    out.single("checkpoint_timestamp_seconds", "When it was written, as Unix time.", written);
    out.text
}

struct Exposition<'a> {
    job: &'a str,
    text: String,
}

impl Exposition<'_> {
    /// Writes a metric from the [`labels`] and value of each sample. `_total` makes it a counter.
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP wasmill_{name} {help}\n# TYPE wasmill_{name} {kind}\n");
        // Prometheus keeps the label `job` for itself.
        let job = escape(self.job);
        for (labels, value) in samples {
            self.text += &format!("wasmill_{name}{{job_name=\"{job}\"{labels}}} {value}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.family(name, help, value.map(|value| (String::new(), value)));
    }
}

fn of_step(step: &StepStatus, more: &[(&str, &str)]) -> String {
    labels(&[("step", &step.id)]) + &labels(more)
}

/// Each with a comma before it, to follow the job's name.
fn labels(pairs: &[(&str, &str)]) -> String {
    pairs.iter().map(|(name, value)| format!(",{name}=\"{}\"", escape(value))).collect()
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1e3
}

//! Where an operator's output goes.

use std::sync::Arc;

use wasmill_abi::attr::Position;
use wasmill_abi::{Frame, Op, Parts, append};
use wasmill_sandbox::{Fault, Opened};

use crate::element::{StreamElement, StreamStatus};
use crate::fault::{RecordFault, Reporter};
use crate::graph::Output;
use crate::metrics::NodeMetrics;
use crate::replay::Recorder;
use crate::time::Time;
use crate::{Error, Result};

/// An operator stops for its output to drain once it has this many bytes.
const FULL: usize = 32 << 10;

struct Port {
    frames: Vec<u8>,
    /// The last watermark in `frames`, or before them.
    watermark: i64,
    records: u64,
    is_read: bool,
}

/// One operator's outputs, and the time.
pub struct Context {
    pub(crate) time: Time,
    ports: Vec<Port>,
    watermark: i64,
    reporter: Reporter,
    metrics: Arc<NodeMetrics>,
    pub(crate) recorder: Option<Arc<Recorder>>,
    /// The function whose failures the recorder takes no more of.
    recorded_enough: Option<Arc<Opened>>,
    /// In a harness, the failed records.
    pub(crate) kept_faults: Option<Vec<RecordFault>>,
}

impl Context {
    /// `read` are the outputs that have a consumer.
    pub(crate) fn new(
        named: usize,
        read: &[Output],
        reporter: Reporter,
        metrics: Arc<NodeMetrics>,
    ) -> Self {
        let port = |index| Port {
            frames: Vec::new(),
            watermark: i64::MIN,
            records: 0,
            is_read: read.iter().any(|output| output.index() == index),
        };
        let ports = (0..Output::Named(named).index()).map(port).collect();
        Context {
            time: Time::default(),
            ports,
            watermark: i64::MIN,
            reporter,
            metrics,
            recorder: None,
            recorded_enough: None,
            kept_faults: None,
        }
    }

    /// Where to append `records` records for `output`.
    #[inline(always)]
    pub(crate) fn records(&mut self, output: Output, records: usize) -> &mut Vec<u8> {
        let port = &mut self.ports[output.index()];
        port.catch_up(self.watermark);
        port.records += records as u64;
        &mut port.frames
    }

    /// Where to append one record for the main output.
    #[inline(always)]
    pub(crate) fn main(&mut self) -> &mut Vec<u8> {
        self.records(Output::Main, 1)
    }

    /// Moves the watermark of all outputs. Of several with no record between, the last is written.
    #[inline(always)]
    pub(crate) fn watermark(&mut self, watermark: i64) {
        self.watermark = self.watermark.max(watermark);
    }

    /// Starts time anew, for an operator that replaces one which has crashed.
    pub(crate) fn forget_watermark(&mut self) {
        self.watermark = i64::MIN;
        self.ports.iter_mut().for_each(|port| port.watermark = i64::MIN);
    }

    /// The earliest timestamp that is not behind the watermark, once there is one.
    pub(crate) fn after_watermark(&self) -> Option<i64> {
        (self.watermark > i64::MIN).then(|| self.watermark.saturating_add(1))
    }

    /// Passes an element that is no record on to all outputs.
    #[inline]
    pub(crate) fn forward(&mut self, element: StreamElement<'_>) {
        if let StreamElement::Watermark(watermark) = element {
            return self.watermark(watermark);
        }
        if let StreamElement::Status(status) = element {
            self.metrics.idle.set(u64::from(status == StreamStatus::Idle));
        }
        for port in self.ports.iter_mut().filter(|port| port.is_read) {
            port.catch_up(self.watermark);
            element.encode(&mut port.frames);
        }
    }

    /// Sends a failed record to `errors`. If nothing reads that, the job fails.
    #[cold]
    pub(crate) fn fail(&mut self, record: Parts<'_>, fault: Fault) -> Result {
        self.divert(self.reporter.report(record, fault), record.time)
    }

    /// The same for a record that `function` failed on. `call` gives the input that shows it.
    #[cold]
    pub(crate) fn fail_in(
        &mut self,
        function: &Arc<Opened>,
        op: Op,
        call: impl FnOnce() -> Vec<u8>,
        record: Parts<'_>,
        fault: Fault,
    ) -> Result {
        let mut report = self.reporter.report(record, fault);
        let enough = self.recorded_enough.as_ref().is_some_and(|of| Arc::ptr_eq(of, function));
        match &self.recorder {
            Some(recorder) if !enough && recorder.admits(self.step(), function) => {
                let path = recorder.record(&report, function, op, call());
                report.replay = path.map(|path| path.display().to_string());
            }
            _ => self.recorded_enough = Some(function.clone()),
        }
        self.divert(report, record.time)
    }

    fn divert(&mut self, report: RecordFault, time: Option<i64>) -> Result {
        self.metrics.record_error(report.summary());
        if !self.errors_are_read() {
            return Err(Error::Record(Box::new(report)));
        }
        let json = serde_json::to_vec(&report).map_err(|e| Error::Internal(e.to_string()))?;
        Parts { time, ..Parts::record(&json) }.write(self.records(Output::Errors, 1));
        if let Some(kept) = &mut self.kept_faults {
            kept.push(report);
        }
        Ok(())
    }

    /// Sends a record that no window took to `late`.
    pub(crate) fn late(&mut self, record: Frame<'_>) {
        let port = &self.ports[Output::Late.index()];
        if port.records == 0 && !port.is_read {
            let step = self.step();
            tracing::warn!(
                "step `{step}` drops late records; allow for them with `out_of_order` or \
                 `lateness`, or read them with `input = \"{step}.late\"`"
            );
        }
        append(self.records(Output::Late, 1), record.bytes());
    }

    pub(crate) fn unreadable(&self, origin: u32, cause: std::io::Error) -> Error {
        let place = self.reporter.origins.locate(Position { origin, offset: 0 });
        let source = place.map(|place| place.source).unwrap_or_default();
        Error::Io { doing: format!("step `{}`: cannot read {source}", self.step()), cause }
    }

    /// Notes, for the status, which partition holds the watermark back.
    pub(crate) fn held_by(&self, origin: Option<u32>) {
        self.metrics.set_holder(origin.and_then(|origin| self.reporter.origins.partition(origin)));
    }

    pub(crate) fn errors_are_read(&self) -> bool {
        self.ports[Output::Errors.index()].is_read
    }

    /// A reason that may quote records or state, unless the step hides those.
    pub(crate) fn discreet(&self, reason: String) -> String {
        let hidden =
            "the new function failed on its state or its recent records, which `error_input` hides";
        format!(
            "step `{}`: {}",
            self.step(),
            if self.reporter.show_input { &reason } else { hidden }
        )
    }

    pub(crate) fn step(&self) -> &str {
        &self.reporter.step
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.ports.iter().map(|port| port.frames.len()).sum::<usize>() >= FULL
    }

    /// Gives each output's frames to `take`, which may swap the buffer for another.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(usize, &mut Vec<u8>)) {
        let mut total = 0;
        for (index, port) in self.ports.iter_mut().enumerate() {
            if port.is_read {
                port.catch_up(self.watermark);
            }
            take(index, &mut port.frames);
            port.frames.clear();
            // One huge record should not keep its memory for the rest of the job.
            port.frames.shrink_to(32 * FULL);
            total += port.records;
        }
        let [errors, late] = [Output::Errors, Output::Late].map(|o| self.ports[o.index()].records);
        self.metrics.records.set(total - errors - late);
        self.metrics.errors.set(errors);
        self.metrics.late.set(late);
        self.metrics.set_watermark(self.watermark);
    }
}

impl Port {
    #[inline(always)]
    fn catch_up(&mut self, watermark: i64) {
        if self.watermark < watermark {
            self.watermark = watermark;
            StreamElement::Watermark(watermark).encode(&mut self.frames);
        }
    }
}

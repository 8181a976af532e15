//! Where an operator's output goes.

use std::sync::Arc;

use wasmill_abi::attr::Position;
use wasmill_abi::{Frame, Op, Parts, attr};
use wasmill_sandbox::{Fault, Opened};

use super::calculate::{KEY_IS_JSON, keep_attrs};
use super::key_sample::KeySample;
use crate::element::{PartitionId, StreamElement, StreamStatus};
use crate::fault::{RecordFault, Reporter};
use crate::fields::NameCheck;
use crate::graph::Output;
use crate::metrics::NodeMetrics;
use crate::replay::Recorder;
use crate::time::{Time, show_millis};
use crate::value::key::KeyAliases;
use crate::{Error, Result};

/// An operator stops for its output to drain once it has this many bytes.
const BATCH_BYTES: usize = 32 << 10;

/// A hidden step's error is searched for this many bytes of its key's named states at most.
const MAX_REDACTED: usize = 64 << 10;

struct OutputBuffer {
    frames: Vec<u8>,
    /// The last watermark in `frames`, or before them.
    watermark: i64,
    records: u64,
    is_read: bool,
}

/// One operator's outputs, and the time.
pub struct Context {
    pub(crate) time: Time,
    ports: Vec<OutputBuffer>,
    watermark: i64,
    reporter: Reporter,
    metrics: Arc<NodeMetrics>,
    pub(crate) recorder: Option<Arc<Recorder>>,
    /// A value that an expression or a sink has made of a private record cannot be found by its words.
    pub(super) hides_causes: bool,
    /// The function whose failures the recorder takes no more of.
    recorded_enough: Option<Arc<Opened>>,
    /// For an operator that selects keys. They are here so that they outlast a swap.
    pub(crate) key_aliases: Arc<KeyAliases>,
    /// For an operator that calls a key function.
    pub(super) key_sample: Option<KeySample>,
    /// For the first operator of a step with expressions.
    pub(crate) names: Option<Arc<NameCheck>>,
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
        let port = |index| OutputBuffer {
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
            hides_causes: false,
            recorded_enough: None,
            key_aliases: Arc::default(),
            key_sample: None,
            names: None,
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

    /// Counts records that a sink has taken, as if they were its main output.
    pub(crate) fn count_written(&mut self, records: u64) {
        self.ports[Output::Main.index()].records += records;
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
        self.divert(self.report(record, fault), record.time)
    }

    fn report(&self, record: Parts<'_>, fault: Fault) -> RecordFault {
        let hidden =
            || Fault::new("[hidden, since it may quote what the step has made of a record]");
        self.reporter.report(record, if self.hides_causes { hidden() } else { fault })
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
        self.fail_with_states(function, op, |_| Ok(Some(call())), record, fault)
    }

    /// The same where the input begins with the entries of named states. `call` gives nothing if
    /// those have more than so many bytes.
    #[cold]
    pub(crate) fn fail_with_states(
        &mut self,
        function: &Arc<Opened>,
        op: Op,
        call: impl FnOnce(usize) -> Result<Option<Vec<u8>>>,
        record: Parts<'_>,
        fault: Fault,
    ) -> Result {
        if !self.reporter.show_input {
            let report = match call(MAX_REDACTED)? {
                Some(call) => self.reporter.report_call(record, fault, &call),
                None => {
                    self.reporter.report(record, Fault::new("[hidden, since it may quote state]"))
                }
            };
            return self.divert(report, record.time);
        }
        let mut report = self.reporter.report(record, fault);
        let enough = self.recorded_enough.as_ref().is_some_and(|of| Arc::ptr_eq(of, function));
        match &self.recorder {
            Some(recorder) if !enough && recorder.admits(self.step(), function) => {
                let path = recorder.record(&report, function, op, call(Recorder::MAX_STATES)?);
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
                "step `{step}` drops late records; raise `out_of_order` or `lateness`, or read \
                 them with `input = \"{step}.late\"`"
            );
        }
        // These mean nothing to the next step.
        let mut attrs = Vec::new();
        keep_attrs(record, &[attr::UNION_INPUT, KEY_IS_JSON], &mut attrs);
        Parts { attrs: &attrs, ..record.into() }.write(self.records(Output::Late, 1));
    }

    /// Sends a record that is late `by` so many milliseconds to `late`, if the job allows for that.
    /// `effect` says what is wrong if it does not.
    #[cold]
    pub(crate) fn too_late(
        &mut self,
        record: Frame<'_>,
        by: i64,
        is_allowed: bool,
        effect: &str,
    ) -> Result {
        if is_allowed || self.late_is_read() {
            self.late(record);
            return Ok(());
        }
        Err(self.fatally_late(record, by, effect))
    }

    #[cold]
    pub(crate) fn fatally_late(&mut self, record: Frame<'_>, by: i64, effect: &str) -> Error {
        let (step, by) = (self.step(), show_millis(by));
        let why = format!("it is {by} late, and {effect}");
        let or_lateness =
            if effect.contains("window") { ", or `lateness` in the window" } else { "" };
        let report = self.reporter.report(record.into(), Fault::new(why));
        self.metrics.record_error(report.summary());
        Error::Refused(format!(
            "{report:#}\nhelp: to wait for such records, set `out_of_order = \"{by}\"` or more in \
             `event_time`{or_lateness}. To set them aside, add a step with \
             `input = \"{step}.late\"`"
        ))
    }

    pub(crate) fn unreadable(&self, position: Position, cause: std::io::Error) -> Error {
        let place = self.reporter.origins.locate(position);
        let source = place.map(|place| place.source).unwrap_or_default();
        Error::Io { doing: format!("step `{}`: cannot read {source}", self.step()), cause }
    }

    /// Notes, for the status, which partition holds the watermark back.
    pub(crate) fn held_by(&self, partition: Option<PartitionId>) {
        self.metrics.set_holder(partition);
    }

    /// Ends the job for a fault in a partial result, which stands for records that are long gone.
    #[cold]
    pub(crate) fn fail_job(&self, key: Option<&[u8]>, fault: Fault) -> Error {
        let report = self.report(Parts { key, value: None, ..Parts::record(&[]) }, fault);
        self.metrics.record_error(report.summary());
        Error::Record(Box::new(report))
    }

    pub(crate) fn late_is_read(&self) -> bool {
        self.ports[Output::Late.index()].is_read
    }

    pub(crate) fn errors_are_read(&self) -> bool {
        self.ports[Output::Errors.index()].is_read
    }

    /// A reason that may quote records or state, unless the step hides those.
    pub(crate) fn redact(&self, reason: String) -> String {
        let hidden =
            "the new function failed on its state or its recent records, which `error_input` hides";
        let reason = self.reporter.variables.conceal(&reason);
        format!("step `{}`: {}", self.step(), if self.shows_input() { &reason } else { hidden })
    }

    /// The same for why its state could not be restored. The disk's errors quote nothing.
    pub(crate) fn explain(&self, error: Error) -> String {
        match error {
            Error::Io { .. } => format!("step `{}`: {error}", self.step()),
            _ => self.redact(error.to_string()),
        }
    }

    /// Whether records and keys may be shown to people.
    pub(super) fn shows_input(&self) -> bool {
        self.reporter.show_input
    }

    pub(crate) fn step(&self) -> &str {
        &self.reporter.step
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.ports.iter().map(|port| port.frames.len()).sum::<usize>() >= BATCH_BYTES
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
            port.frames.shrink_to(32 * BATCH_BYTES);
            total += port.records;
        }
        let [errors, late] = [Output::Errors, Output::Late].map(|o| self.ports[o.index()].records);
        self.metrics.records.set(total - errors - late);
        self.metrics.errors.set(errors);
        self.metrics.late.set(late);
        self.metrics.set_watermark(self.watermark);
    }
}

impl OutputBuffer {
    #[inline(always)]
    fn catch_up(&mut self, watermark: i64) {
        if self.watermark < watermark {
            self.watermark = watermark;
            StreamElement::Watermark(watermark).encode(&mut self.frames);
        }
    }
}

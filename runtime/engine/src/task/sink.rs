//! A sink as a link of a chain.

use wasmill_abi::{Frames, ValueType};
use wasmill_sandbox::Fault;

use crate::clock::Clock;
use crate::connector::{Rejected, SinkWriter};
use crate::element::StreamElement;
use crate::metrics::NodeMetrics;
use crate::operator::Context;
use crate::{Error, Result};

pub struct SinkLink {
    pub(super) writer: Box<dyn SinkWriter>,
    /// The type of its pending input, which in a union varies.
    pub(super) value_type: ValueType,
    /// Its only output is `errors`.
    pub(super) cx: Context,
    /// One that has failed on a record takes no more, but still flushes what came before.
    pub(super) has_failed: bool,
    /// Whether its input has ended, and whether its task has passed a last barrier. After either,
    /// no checkpoint would cover what it sends to `errors`.
    pub(super) has_ended: bool,
    pub(super) is_halted: bool,
}

impl SinkLink {
    pub fn new(writer: Box<dyn SinkWriter>, value_type: ValueType, cx: Context) -> Self {
        SinkLink { writer, value_type, cx, has_failed: false, has_ended: false, is_halted: false }
    }

    /// Writes a batch, counts its records and times its latency markers.
    pub(super) fn write(
        &mut self,
        frames: &[u8],
        metrics: &NodeMetrics,
        clock: &dyn Clock,
    ) -> Result {
        let result = self.writer.write(frames, self.value_type);
        let result = result.and_then(|()| self.fail_rejected().unwrap_or(Ok(())));
        let mut records = 0;
        for frame in Frames::new(frames) {
            match StreamElement::decode(frame) {
                StreamElement::Record(_) => records += 1,
                StreamElement::LatencyMarker(sent) => {
                    metrics.record_latency((clock.epoch_micros() - sent).max(0) as u64)
                }
                element => self.cx.forward(element),
            }
        }
        self.cx.count_written(records);
        result
    }

    /// Fails the records that the writer has rejected. `None` if there are none.
    pub(super) fn fail_rejected(&mut self) -> Option<Result> {
        let rejected = self.writer.take_rejected();
        if rejected.is_empty() || self.has_failed {
            return None;
        }
        if self.has_ended || self.is_halted {
            let step = self.cx.step();
            return Some(Err(Error::Refused(format!(
                "step `{step}`: a record failed after the job's last checkpoint\nhelp: run \
                 the job again, which loses nothing and fails that record like any other"
            ))));
        }
        Some(rejected.into_iter().try_for_each(|Rejected { frame, why }| {
            let record = Frames::new(&frame).next().expect("it was written as a frame");
            self.cx.fail(record.into(), Fault::new(why))
        }))
    }
}

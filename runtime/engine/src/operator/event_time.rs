//! Gives records their timestamps, and the stream its watermarks and status.

use wasmill_abi::{Frame, Frames, Parts, ValueType};
use wasmill_sandbox::Fault;

use super::{Context, Flow, Operator, Signal};
use crate::Result;
use crate::element::{StreamElement, StreamStatus};
use crate::graph::EventTime;
use crate::time::partitions::PartitionWatermarks;
use crate::time::{millis, show_millis};
use crate::value::{as_json, unquote};

/// As seconds these are the years 1985 to 2286. As milliseconds they are early 1970.
const LIKELY_SECONDS: std::ops::Range<i64> = 500_000_000..10_000_000_000;

/// It has no state to save: after a restore, the keyed operators remember the watermark.
pub struct TimestampsAndWatermarks {
    settings: EventTime,
    value_type: ValueType,
    /// How far the watermark trails the largest timestamp. `None` holds it until the input ends.
    lag: Option<i64>,
    /// Where the source has partitions, they settle the watermark and the status.
    partitions: Option<PartitionWatermarks>,
    status: StreamStatus,
    has_had_records: bool,
    /// [`crate::time::Time::starved`] when the last record came.
    starved_at_record: i64,
    check_idle_at: i64,
    warn_of_seconds: bool,
}

impl TimestampsAndWatermarks {
    pub fn new(settings: EventTime, hold: bool, value_type: ValueType) -> Self {
        let format = &settings.format;
        TimestampsAndWatermarks {
            value_type,
            lag: (!hold).then(|| settings.out_of_order.map_or(0, millis) + 1),
            partitions: (settings.by_partition)
                .then(|| PartitionWatermarks::new(settings.idle.map(millis))),
            status: StreamStatus::Active,
            has_had_records: false,
            starved_at_record: 0,
            check_idle_at: i64::MIN,
            warn_of_seconds: format.unit.is_none() && format.pattern.is_none(),
            settings,
        }
    }

    #[inline]
    fn timestamp(&self, record: Frame<'_>, now: i64) -> Result<i64, String> {
        let time = match &self.settings.field {
            Some(field) => {
                let json = field.require(as_json(self.value_type, record.value())?)?;
                let text = unquote(json)?;
                self.settings.format.parse(&text).map_err(|why| {
                    format!(
                        "the time in {field}, \"{:.60}\", {why}",
                        String::from_utf8_lossy(&text)
                    )
                })?
            }
            None => {
                record.time().ok_or("the record has no timestamp; give `event_time` a `field`")?
            }
        };
        match self.settings.max_ahead.map(millis) {
            Some(most) if time.saturating_sub(now) > most => Err(format!(
                "its timestamp is ahead of the clock by more than `max_ahead`, {}",
                show_millis(most)
            )),
            // It could be in no window, and its watermark would make every later record late.
            _ if time.unsigned_abs() > crate::time::MAX_TIME as u64 => {
                Err("its timestamp is beyond the year 9999; check `unit`".into())
            }
            _ => Ok(time),
        }
    }

    fn set_status(&mut self, status: StreamStatus, cx: &mut Context) {
        if std::mem::replace(&mut self.status, status) != status {
            cx.forward(StreamElement::Status(status));
        }
    }

    fn input_status(&mut self, status: StreamStatus, cx: &mut Context) {
        match (status, &mut self.partitions) {
            (StreamStatus::Partition(origin, status), Some(partitions)) => {
                partitions.status(origin, status, cx)
            }
            // A source subtask with nothing to read holds nothing back.
            (StreamStatus::Idle | StreamStatus::Active, _) if !self.has_had_records => {
                self.set_status(status, cx)
            }
            _ => {}
        }
    }
}

impl Operator for TimestampsAndWatermarks {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            let record = match StreamElement::decode(frame) {
                StreamElement::Record(record) => record,
                marker @ StreamElement::LatencyMarker(_) => {
                    cx.forward(marker);
                    continue;
                }
                StreamElement::Status(status) => {
                    self.input_status(status, cx);
                    continue;
                }
                // From here on, time is this operator's to tell.
                StreamElement::Watermark(_) => continue,
            };
            (self.has_had_records, self.starved_at_record) = (true, cx.time.starved);
            self.set_status(StreamStatus::Active, cx);
            let channel = self.partitions.as_mut().and_then(|all| all.arrive(record, cx));
            let time = match self.timestamp(record, cx.time.now) {
                Ok(time) => time,
                Err(why) => {
                    cx.fail(record.into(), Fault::new(why))?;
                    continue;
                }
            };
            if self.warn_of_seconds && LIKELY_SECONDS.contains(&time) {
                self.warn_of_seconds = false;
                tracing::warn!(
                    "step `{}`: timestamps fall in early 1970; if they are epoch seconds, set \
                     `unit = \"s\"` in `event_time`",
                    cx.step()
                );
            }
            Parts::from(record).with_time(time).write(cx.main());
            match (self.lag, &mut self.partitions, channel) {
                (Some(lag), Some(all), Some(channel)) => all.advance(channel, time - lag, cx),
                // Also in a test case, whose records come from no partition.
                (Some(lag), ..) => cx.watermark(time - lag),
                (None, ..) => {}
            }
        }
        self.partitions.iter_mut().for_each(|partitions| partitions.report(cx));
        Ok(input.len())
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        if let (Signal::Clock, Some(idle)) = (signal, self.settings.idle) {
            let left = millis(idle) - (cx.time.starved - self.starved_at_record);
            self.check_idle_at = cx.time.now + left;
            if left <= 0 {
                self.set_status(StreamStatus::Idle, cx);
            }
        }
        Ok(Flow::Done)
    }

    fn wakeup(&self) -> Option<i64> {
        let may_fall_idle =
            self.lag.is_some() && self.partitions.is_none() && self.status == StreamStatus::Active;
        self.settings.idle.filter(|_| may_fall_idle).map(|_| self.check_idle_at)
    }
}

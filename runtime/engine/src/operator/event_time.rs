//! Gives records their timestamps, and the stream its watermarks and status.

use wasmill_abi::{Frame, Frames, Parts, ValueType};
use wasmill_sandbox::Fault;

use super::calculate::keep_attrs;
use super::lookup::is_restored;
use super::partitions::PartitionWatermarks;
use super::{Context, Flow, Operator, Signal};
use crate::Result;
use crate::element::{PartitionStatus, StreamElement, StreamStatus};
use crate::expr::{CALL_RESULT, Expr, Value};
use crate::graph::Program;
use crate::plan::EventTime;
use crate::time::generator::{LeapLimits, WatermarkGenerator};
use crate::time::repeated::RecordOrder;
use crate::time::{Instants, MAX_TIME, TimeParser, millis, show_millis};
use crate::value::{as_json, unquote};

/// What is known of time in the stream, or in one of its partitions.
#[derive(Default)]
struct Track {
    generator: WatermarkGenerator,
    /// The last timestamp, while the watermark is held.
    previous: Option<i64>,
    order: RecordOrder,
}

/// It has no state to save: after a restore, the keyed operators remember the watermark.
pub struct TimestampsAndWatermarks {
    settings: EventTime,
    expr: Option<Program<Expr>>,
    value_type: ValueType,
    parser: TimeParser,
    limits: LeapLimits,
    /// How far the watermark trails the largest timestamp. `None` holds it until the input ends.
    lag: Option<i64>,
    /// Where the source has partitions, they settle the watermark and the status.
    partitions: Option<PartitionWatermarks>,
    /// One for the records of no partition, and then one for each channel of `partitions`.
    tracks: Vec<Track>,
    /// About where time stood in the restored job.
    restored: Option<i64>,
    status: StreamStatus,
    /// Whether the watermark waits for the rest of a table.
    is_loading: bool,
    has_had_records: bool,
    /// [`crate::time::Time::starved`] when the last record came.
    starved_at_record: i64,
    check_idle_at: i64,
    check_leaps_at: Option<i64>,
}

fn track_of(channel: Option<usize>) -> usize {
    channel.map_or(0, |channel| channel + 1)
}

impl TimestampsAndWatermarks {
    /// `longest_window` is that of the windows downstream, in milliseconds.
    pub fn new(
        settings: EventTime,
        expr: Option<Program<Expr>>,
        hold: bool,
        longest_window: i64,
        value_type: ValueType,
    ) -> Self {
        let mut parser = TimeParser::new(&settings.format);
        if settings.is_tested {
            parser.continue_from(0);
        }
        TimestampsAndWatermarks {
            expr,
            value_type,
            parser,
            limits: settings.leap_limits(longest_window),
            lag: (!hold).then(|| settings.out_of_order.map_or(0, millis) + 1),
            partitions: (settings.by_partition)
                .then(|| PartitionWatermarks::new(settings.idle.map(millis))),
            tracks: vec![Track::default()],
            restored: None,
            status: StreamStatus::Active,
            is_loading: false,
            has_had_records: false,
            starved_at_record: 0,
            check_idle_at: i64::MIN,
            check_leaps_at: None,
            settings,
        }
    }

    /// Says why `record` would fail.
    pub fn check(&mut self, record: Frame<'_>, now: i64) -> Result<(), String> {
        self.timestamp(record, 0, now).map(drop)
    }

    #[inline]
    fn timestamp(&mut self, record: Frame<'_>, track: usize, now: i64) -> Result<i64, String> {
        let track = &self.tracks[track];
        let previous = track.previous.or(track.generator.latest()).or(self.restored);
        let instants = match (&self.settings.field, &mut self.expr) {
            (_, Some(Program { reader, code })) => {
                let row = reader.read(record.into(), now).map_err(|stop| stop.message())?;
                match code.eval(&row).map_err(|stop| stop.message())? {
                    Value::Time(time) => Instants::exactly(time),
                    Value::Null => return Err("the time from `expr` is null".into()),
                    value => {
                        let text = row.text(value).map_err(|stop| stop.message())?;
                        let parsed = self.parser.parse(text.as_bytes(), now, previous);
                        parsed
                            .map_err(|why| format!("the time from `expr`, \"{text:.60}\", {why}"))?
                    }
                }
            }
            (Some(field), _) => {
                let json = field.require(as_json(self.value_type, record.value())?)?;
                let text = unquote(json)?;
                self.parser.parse(&text, now, previous).map_err(|why| {
                    format!(
                        "the time in {field}, \"{:.60}\", {why}",
                        String::from_utf8_lossy(&text)
                    )
                })?
            }
            (None, None) => Instants::exactly(
                record.time().ok_or("the record has no timestamp; give `event_time` a `field`")?,
            ),
        };
        let time = match instants.earlier == instants.later {
            true => instants.earlier,
            false => track.order.choose(instants, previous, self.lag.unwrap_or(0)),
        };
        match self.settings.max_ahead.map(millis) {
            Some(most) if time.saturating_sub(now) > most => Err(format!(
                "its timestamp is ahead of the clock by more than `max_ahead`, {}",
                show_millis(most)
            )),
            // It could be in no window.
            _ if time.unsigned_abs() > MAX_TIME as u64 => {
                Err("its timestamp is beyond the year 9999; check `unit`".into())
            }
            _ => Ok(time),
        }
    }

    #[inline]
    fn record(&mut self, record: Frame<'_>, cx: &mut Context) -> Result {
        (self.has_had_records, self.starved_at_record) = (true, cx.time.starved);
        self.set_status(StreamStatus::Active, cx);
        let track = track_of(self.partitions.as_mut().and_then(|all| all.arrive(record, cx)));
        if track >= self.tracks.len() {
            self.tracks.resize_with(track + 1, Track::default);
        }
        let time = match self.timestamp(record, track, cx.time.now) {
            Ok(time) => time,
            Err(why) => return cx.fail(record.into(), Fault::new(why)),
        };
        if self.tracks[track].generator.has_leap() {
            self.tracks[track].generator.test_leap(time);
            self.emit_watermark(track, cx);
        }
        let (mut parts, mut attrs) = (Parts::from(record).with_time(time), Vec::new());
        if self.expr.is_some() && record.attrs().get(CALL_RESULT).is_some() {
            keep_attrs(record, &[], &mut attrs);
            parts.attrs = &attrs;
        }
        parts.write(cx.main());
        // Nothing says which partition it came from, and the others may be behind it.
        if track == 0 && self.partitions.is_some() && is_restored(record) {
            return Ok(());
        }

        let Track { generator, previous, order } = &mut self.tracks[track];
        if self.lag.is_none() {
            order.observe(previous.replace(time), time);
            return Ok(());
        }
        let latest = generator.latest();
        if latest <= Some(time) {
            order.observe(latest, time);
        }
        generator.observe(time, cx.time, &self.limits);
        if generator.has_leap() {
            self.check_leaps_at.get_or_insert(cx.time.now + self.limits.quiet);
        }
        self.emit_watermark(track, cx);
        Ok(())
    }

    #[inline]
    fn emit_watermark(&mut self, track: usize, cx: &mut Context) {
        let Some(lag) = self.lag.filter(|_| !self.is_loading) else { return };
        let watermark = self.tracks[track].generator.largest().saturating_sub(lag);
        match (&mut self.partitions, track.checked_sub(1)) {
            (Some(partitions), Some(channel)) => partitions.advance(channel, watermark, cx),
            // Also in a test case, whose records come from no partition.
            _ => cx.watermark(watermark),
        }
    }

    /// Moves time on to each leap that no record has followed for long enough.
    fn wait_out_leaps(&mut self, cx: &mut Context) {
        self.check_leaps_at = None;
        for track in 0..self.tracks.len() {
            let generator = &mut self.tracks[track].generator;
            if !generator.has_leap() {
                continue;
            }
            if generator.wait_out_leap(cx.time.starved) {
                self.check_leaps_at = Some(cx.time.now + self.limits.quiet / 4);
            }
            self.emit_watermark(track, cx);
        }
    }

    fn set_status(&mut self, status: StreamStatus, cx: &mut Context) {
        if std::mem::replace(&mut self.status, status) != status {
            cx.forward(StreamElement::Status(status));
        }
    }

    fn input_status(&mut self, status: StreamStatus, cx: &mut Context) {
        match (status, &self.partitions) {
            (StreamStatus::Partition(id, status), Some(partitions)) => {
                let track = partitions.channel_of(id).map(|channel| channel + 1);
                match (status, track.filter(|track| *track < self.tracks.len())) {
                    // It may be about to fall idle, and its watermark would then be ignored. Or its
                    // source knows it to be quiet, and is about to end the run.
                    (PartitionStatus::CaughtUp(time), Some(track))
                        if self.settings.idle.is_some()
                            || partitions.quiet(track - 1, time) >= self.limits.quiet =>
                    {
                        self.tracks[track].generator.wait_out_leap(i64::MAX);
                        self.emit_watermark(track, cx);
                    }
                    (PartitionStatus::Ended, Some(track)) => self.tracks[track] = Track::default(),
                    _ => {}
                }
                if let Some(partitions) = &mut self.partitions {
                    partitions.status(id, status, cx);
                }
            }
            (StreamStatus::Loading | StreamStatus::Loaded, _) => {
                self.is_loading = status == StreamStatus::Loading;
                self.emit_watermark(0, cx);
                cx.forward(StreamElement::Status(status));
            }
            // A source subtask with nothing to read holds nothing back.
            (StreamStatus::Idle | StreamStatus::Active, _) if !self.has_had_records => {
                self.set_status(status, cx)
            }
            _ => {}
        }
    }

    fn may_fall_idle(&self) -> bool {
        let is_active = self.status == StreamStatus::Active && !self.is_loading;
        self.lag.is_some() && self.partitions.is_none() && is_active
    }
}

impl Operator for TimestampsAndWatermarks {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => self.record(record, cx)?,
                marker @ StreamElement::LatencyMarker(_) => cx.forward(marker),
                StreamElement::Status(status) => self.input_status(status, cx),
                // From here on, time is this operator's to tell.
                StreamElement::Watermark(_) => {}
            }
        }
        if let Some(partitions) = &mut self.partitions {
            partitions.report(cx);
        }
        Ok(input.len())
    }

    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Result<Flow> {
        if signal != Signal::Clock {
            return Ok(Flow::Done);
        }
        self.wait_out_leaps(cx);
        if let Some(idle) = self.settings.idle.filter(|_| self.may_fall_idle()) {
            let left = millis(idle) - (cx.time.starved - self.starved_at_record);
            self.check_idle_at = cx.time.now + left;
            if left <= 0 {
                self.set_status(StreamStatus::Idle, cx);
            }
        }
        Ok(Flow::Done)
    }

    fn wakeup(&self) -> Option<i64> {
        let idle = self.settings.idle.filter(|_| self.may_fall_idle()).map(|_| self.check_idle_at);
        idle.into_iter().chain(self.check_leaps_at).min()
    }

    fn assume_watermark(&mut self, watermark: i64) {
        if watermark > i64::MIN {
            self.restored = Some(watermark.saturating_add(self.lag.unwrap_or(0)));
        }
        // The stream's first numbers have been judged, and it may go on with any.
        self.parser.continue_from(self.restored.unwrap_or(0));
    }
}

//! The input of a source's task.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use std::time::{Duration, Instant};

use super::OperatorChain;
use super::input::Emitted;
use crate::Result;
use crate::connector::{InputStatus, SourceOutput, SourceReader};
use crate::element::{StreamElement, StreamStatus};
use crate::exchange::{BufferBudget, Throughput};
use crate::fields::ColumnCheck;

/// A source's `rate`. Its subtasks share one, so that a subtask with all the work gets all of it.
pub struct RateLimit {
    per_second: f64,
    /// How many records may go now, and when that was worked out.
    bucket: Mutex<(f64, Instant)>,
}

impl RateLimit {
    /// Records go out in bursts of about this much time's worth.
    const BURST: f64 = 0.002;
    /// How much of a delay is made up for afterwards.
    const CATCH_UP: f64 = 0.05;

    pub fn new(per_second: f64, now: Instant) -> Arc<Self> {
        Arc::new(RateLimit { per_second, bucket: Mutex::new((1.0, now)) })
    }

    /// Gives `read` the number of records that may go, and takes back those that it did not use.
    /// With too few, returns when to ask again.
    fn spend<T>(&self, now: Instant, read: impl FnOnce(&mut usize) -> T) -> Result<T, Instant> {
        let mut bucket = self.bucket.lock();
        // Another subtask may have read the clock later, and come here first.
        let now = now.max(bucket.1);
        let earned = (now - bucket.1).as_secs_f64() * self.per_second;
        *bucket = ((bucket.0 + earned).min(1.0 + self.per_second * Self::CATCH_UP), now);
        let missing = (self.per_second * Self::BURST).max(1.0) - bucket.0;
        if missing > 0.0 {
            return Err(now + Duration::from_secs_f64((missing / self.per_second).min(3600.0)));
        }
        let mut allowance = bucket.0 as usize;
        let result = read(&mut allowance);
        bucket.0 = bucket.0.fract() + allowance as f64;
        Ok(result)
    }
}

/// Tells an as-of join when its table's source has nothing more for now, by going idle.
pub struct CatchingUp {
    /// A reader that has had nothing yet may still be looking for its input until then.
    opened_by: Option<Instant>,
    is_said: bool,
}

impl CatchingUp {
    pub fn new(now: Instant) -> Self {
        CatchingUp { opened_by: Some(now + Duration::from_secs(1)), is_said: false }
    }

    fn after_poll(
        &mut self,
        emitted: bool,
        found_nothing: bool,
        now: Instant,
        out: &mut SourceOutput<'_>,
    ) {
        self.opened_by.take_if(|by| emitted || *by <= now);
        // The reader's own status may have taken it back.
        self.is_said &= !out.has_status;
        if found_nothing && self.opened_by.is_none() && !std::mem::replace(&mut self.is_said, true)
        {
            out.status(StreamStatus::Idle);
        }
    }
}

/// Limits a source's batches to what its chain passes on in a short time, since a barrier has to wait
/// for the whole batch.
#[derive(Default)]
pub struct BatchLimit {
    /// In records.
    throughput: Throughput,
    /// The most records that a batch has had, since the throughput was last below that.
    largest: usize,
    /// When the present batch was read, and its records.
    batch: Option<(Instant, usize)>,
}

impl BatchLimit {
    const SPAN: Duration = Duration::from_millis(40);

    /// How many records the next batch may have. A trickle never waits for the steps further down,
    /// and so proves nothing about them: the limit is at most twice what has been tried.
    fn records(&self) -> usize {
        self.throughput.amount().min(2 * self.largest).max(1)
    }

    fn start_batch(&mut self, now: Instant, records: usize) {
        self.largest = self.largest.max(records);
        self.batch = (records > 0).then_some((now, records));
    }

    fn finish_batch(&mut self, now: Instant) {
        if let Some((start, records)) = self.batch.take() {
            self.throughput.record(records, now - start, Self::SPAN);
            self.largest = self.largest.min(self.throughput.amount());
        }
    }
}

pub struct SourceInput {
    pub reader: Box<dyn SourceReader>,
    pub rate: Option<Arc<RateLimit>>,
    pub budget: BufferBudget,
    pub batch: BatchLimit,
    /// The interval of latency markers, and when the next is due.
    pub markers: Option<(Duration, Instant)>,
    /// Whether its end is only that of this run, so that windows stay open.
    pub halts_at_end: bool,
    pub columns: Option<ColumnCheck>,
    pub catching_up: Option<CatchingUp>,
    /// What the stream has been told of that.
    pub is_loading: bool,
}

impl SourceInput {
    pub fn stop(&mut self, drain: bool) {
        self.reader.stop(drain);
        // What is left cannot be read again, and should not keep the job from ending.
        self.rate = None;
    }

    pub(super) fn emit_next(
        &mut self,
        chain: &mut OperatorChain,
        waker: &Waker,
        now: Instant,
    ) -> Result<Emitted> {
        self.batch.finish_batch(now);
        if let Some((every, due)) = self.markers.as_mut().filter(|(_, due)| *due <= now) {
            *due = now + *every;
            let marker = StreamElement::LatencyMarker(chain.clock().epoch_micros());
            chain.read_source(|cx| {
                cx.forward(marker);
                Ok(())
            })?;
            return Ok(Emitted::Batch);
        }
        if self.is_loading != self.reader.status().is_loading {
            self.is_loading = !self.is_loading;
            let status = if self.is_loading { StreamStatus::Loading } else { StreamStatus::Loaded };
            chain.read_source(|cx| {
                cx.forward(StreamElement::Status(status));
                Ok(())
            })?;
            return Ok(Emitted::Batch);
        }
        if !self.budget.poll_room(waker) {
            return Ok(Emitted::Backpressured);
        }
        let mut read = |allowance: &mut usize| {
            chain.read_source(|cx| {
                let most = self.batch.records().min(*allowance);
                let mut out = SourceOutput::new(cx, most, self.columns.as_mut());
                let status = self.reader.poll(waker, &mut out);
                let records = most - out.allowance;
                *allowance -= records;
                self.batch.start_batch(now, records);
                let emitted = records > 0;
                if let Some(catching_up) = self.catching_up.as_mut().filter(|_| !self.is_loading) {
                    let has_nothing = matches!(status, Ok(InputStatus::NothingAvailable));
                    catching_up.after_poll(emitted, has_nothing, now, &mut out);
                }
                let emitted = emitted || out.has_status;
                if let Some((position, why)) =
                    self.columns.as_mut().and_then(ColumnCheck::take_failure)
                {
                    return Err(cx.unreadable(position, std::io::Error::other(why)));
                }
                status.map(|status| if emitted { InputStatus::MoreAvailable } else { status })
            })
        };
        let next_marker = self.markers.map(|(_, due)| due);
        let status = match &self.rate {
            None => read(&mut { usize::MAX }),
            Some(rate) => match rate.spend(now, read) {
                Ok(status) => status,
                Err(until) => {
                    return Ok(Emitted::Nothing(Some(
                        next_marker.map_or(until, |due| due.min(until)),
                    )));
                }
            },
        };
        chain.metrics().unread_bytes.set(self.reader.status().unread_bytes);
        Ok(match status? {
            InputStatus::MoreAvailable => Emitted::Batch,
            InputStatus::NothingAvailable => {
                let catching_up = self.catching_up.as_ref().filter(|_| !self.is_loading);
                let opened_by = catching_up.and_then(|it| it.opened_by);
                Emitted::Nothing(next_marker.into_iter().chain(opened_by).min())
            }
            InputStatus::Backpressured => Emitted::Backpressured,
            InputStatus::EndOfInput => Emitted::End,
        })
    }
}

//! A watermark for each partition that a subtask reads: a partition of a topic, or a file.
//!
//! A subtask takes its partitions in turns, thousands of records at a time, so its stream is far out
//! of order even where each partition is sorted. A record's position names its partition, and the
//! source tells the rest in the stream itself, so that it holds for a later step too.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeInclusive};

use wasmill_abi::attr::Position;
use wasmill_abi::{Frame, Frames};

use super::Context;
use crate::element::{PartitionId, PartitionStatus, StreamElement, StreamStatus};
use crate::time::valve::StatusWatermarkValve;

struct Partition {
    id: PartitionId,
    /// The processing time of its last record, or else of its opening.
    heard_at: i64,
    is_idle: bool,
}

/// The positions that belong to one channel.
struct Span {
    origin: u32,
    offsets: RangeInclusive<u64>,
    channel: usize,
}

/// Merges partitions as a task merges its channels.
pub struct PartitionWatermarks {
    idle: Option<i64>,
    valve: StatusWatermarkValve,
    /// The channel of each open partition.
    channels: BTreeMap<PartitionId, usize>,
    /// One for each channel of the valve.
    partitions: Vec<Partition>,
    /// That of the last record, which is most likely that of the next.
    latest: Option<Span>,
    holder: Option<PartitionId>,
    merged: Vec<u8>,
}

impl PartitionWatermarks {
    pub fn new(idle: Option<i64>) -> Self {
        PartitionWatermarks {
            idle,
            valve: StatusWatermarkValve::new(0),
            channels: BTreeMap::new(),
            partitions: Vec::new(),
            latest: None,
            holder: None,
            merged: Vec::new(),
        }
    }

    #[inline]
    fn channel(&mut self, Position { origin, offset }: Position) -> Option<usize> {
        let is_in = |span: &Span| span.origin == origin && span.offsets.contains(&offset);
        if !self.latest.as_ref().is_some_and(is_in) {
            self.latest = self.span(PartitionId { origin, base: offset });
        }
        self.latest.as_ref().map(|span| span.channel)
    }

    fn span(&self, at: PartitionId) -> Option<Span> {
        let same_origin = |(id, _): &(&PartitionId, &usize)| id.origin == at.origin;
        let (id, &channel) = self.channels.range(..=at).next_back().filter(same_origin)?;
        let next = self.channels.range((Bound::Excluded(at), Bound::Unbounded)).next();
        let last = next.filter(same_origin).map_or(u64::MAX, |(next, _)| next.base - 1);
        Some(Span { origin: at.origin, offsets: id.base..=last, channel })
    }

    /// The channel of an open partition. Another may get it once that has ended.
    pub fn channel_of(&self, id: PartitionId) -> Option<usize> {
        self.channels.get(&id).copied()
    }

    /// For how long a channel's partition had given no record at the epoch millisecond `time`.
    pub fn quiet(&self, channel: usize, time: i64) -> i64 {
        time.saturating_sub(self.partitions[channel].heard_at)
    }

    /// A record is about to be emitted. Returns the channel of its partition.
    #[inline]
    pub fn arrive(&mut self, record: Frame<'_>, cx: &mut Context) -> Option<usize> {
        let channel = self.channel(record.attrs().position()?)?;
        let partition = &mut self.partitions[channel];
        partition.heard_at = cx.time.now;
        if std::mem::take(&mut partition.is_idle) {
            self.valve.input_status(channel, StreamStatus::Active, &mut self.merged);
            self.pass_on(cx);
        }
        Some(channel)
    }

    #[inline]
    pub fn advance(&mut self, channel: usize, watermark: i64, cx: &mut Context) {
        self.valve.input_watermark(channel, watermark, &mut self.merged);
        self.pass_on(cx);
    }

    pub fn status(&mut self, id: PartitionId, status: PartitionStatus, cx: &mut Context) {
        match (status, self.channel_of(id)) {
            (PartitionStatus::Opened, None) => self.open(id, cx.time.now),
            // By the source's time and not this step's, so that a stall never passes for quiet.
            (PartitionStatus::CaughtUp(time), Some(channel))
                if self.idle.is_some_and(|idle| self.quiet(channel, time) >= idle) =>
            {
                self.partitions[channel].is_idle = true;
                self.valve.input_status(channel, StreamStatus::Idle, &mut self.merged);
            }
            (PartitionStatus::Ended, Some(channel)) => {
                self.channels.remove(&id);
                self.latest = None;
                self.valve.input_end(channel, &mut self.merged);
            }
            _ => {}
        }
        self.pass_on(cx);
    }

    fn open(&mut self, id: PartitionId, now: i64) {
        let channel = self.valve.add_channel(&mut self.merged);
        let partition = Partition { id, heard_at: now, is_idle: false };
        match self.partitions.get_mut(channel) {
            Some(ended) => *ended = partition,
            None => self.partitions.push(partition),
        }
        self.channels.insert(id, channel);
        self.latest = None;
    }

    /// Tells the status which partition the watermark now waits for.
    pub fn report(&mut self, cx: &Context) {
        let holder = self.valve.holder().map(|channel| self.partitions[channel].id);
        if std::mem::replace(&mut self.holder, holder) != holder {
            cx.held_by(holder);
        }
    }

    #[inline]
    fn pass_on(&mut self, cx: &mut Context) {
        Frames::new(&self.merged).for_each(|frame| cx.forward(StreamElement::decode(frame)));
        self.merged.clear();
    }
}

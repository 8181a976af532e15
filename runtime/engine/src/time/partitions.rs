//! A watermark for each partition that a subtask reads.
//!
//! A subtask takes its partitions in turns, thousands of records at a time, so its stream is far out
//! of order even where each partition is sorted. A record's position names its partition, and the
//! source tells the rest in the stream itself, so that it holds for a later step too.

use wasmill_abi::{Frame, Frames, Parts, Tag};

use super::valve::StatusWatermarkValve;
use crate::element::{StreamElement, StreamStatus};
use crate::operator::Context;

/// What a source says of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionStatus {
    /// Its records follow.
    Opened,
    /// All that it held at this epoch millisecond has been emitted.
    CaughtUp(i64),
    /// It has no more.
    Ended,
}

impl PartitionStatus {
    /// A `STATUS` frame, whose value is a byte that no stream's own status has, and the origin.
    pub(crate) fn encode(self, origin: u32, out: &mut Vec<u8>) {
        let (kind, time) = match self {
            Self::Opened => (2, None),
            Self::CaughtUp(time) => (3, Some(time)),
            Self::Ended => (4, None),
        };
        let mut value = [kind; 5];
        value[1..].copy_from_slice(&origin.to_le_bytes());
        Parts { time, ..Parts::new(Tag::STATUS, &value) }.write(out);
    }

    /// It takes bytes, since passing a parsed frame would keep every record's out of registers.
    #[cold]
    pub(crate) fn decode(frame: &[u8]) -> Option<StreamStatus> {
        let frame = Frame::parse(frame)?;
        let [kind, origin @ ..] = *frame.value()?.first_chunk::<5>()?;
        let status = match kind {
            2 => Self::Opened,
            3 => Self::CaughtUp(frame.time()?),
            _ => Self::Ended,
        };
        Some(StreamStatus::Partition(u32::from_le_bytes(origin), status))
    }
}

struct Partition {
    origin: u32,
    /// The processing time of its last record, or else of its opening.
    heard_at: i64,
    is_idle: bool,
}

/// Merges partitions as a task merges its channels.
pub struct PartitionWatermarks {
    idle: Option<i64>,
    valve: StatusWatermarkValve,
    /// One for each channel of the valve.
    partitions: Vec<Partition>,
    /// The channel of the last record, which is most likely that of the next.
    latest: usize,
    holder: Option<usize>,
    merged: Vec<u8>,
}

impl PartitionWatermarks {
    pub fn new(idle: Option<i64>) -> Self {
        PartitionWatermarks {
            idle,
            valve: StatusWatermarkValve::new(0),
            partitions: Vec::new(),
            latest: 0,
            holder: None,
            merged: Vec::new(),
        }
    }

    #[inline]
    fn channel(&mut self, origin: u32) -> Option<usize> {
        if self.partitions.get(self.latest)?.origin != origin {
            self.latest = self.partitions.iter().position(|known| known.origin == origin)?;
        }
        Some(self.latest)
    }

    /// A record is about to be emitted. Returns the channel of its partition.
    #[inline]
    pub fn arrive(&mut self, record: Frame<'_>, cx: &mut Context) -> Option<usize> {
        let channel = self.channel(record.attrs().position()?.origin)?;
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

    pub fn status(&mut self, origin: u32, status: PartitionStatus, cx: &mut Context) {
        match (status, self.channel(origin)) {
            (PartitionStatus::Opened, _) => {
                self.partitions.push(Partition { origin, heard_at: cx.time.now, is_idle: false });
                self.valve.add_channel(&mut self.merged);
            }
            // By the source's time and not this step's, so that a stall never passes for quiet.
            (PartitionStatus::CaughtUp(time), Some(channel)) => {
                let partition = &mut self.partitions[channel];
                if self.idle.is_some_and(|idle| time - partition.heard_at >= idle) {
                    partition.is_idle = true;
                    self.valve.input_status(channel, StreamStatus::Idle, &mut self.merged);
                }
            }
            (PartitionStatus::Ended, Some(channel)) => {
                self.valve.input_end(channel, &mut self.merged);
            }
            (_, None) => {}
        }
        self.pass_on(cx);
    }

    /// Tells the status which partition the watermark now waits for.
    pub fn report(&mut self, cx: &Context) {
        let holder = self.valve.holder();
        if std::mem::replace(&mut self.holder, holder) != holder {
            cx.held_by(holder.map(|channel| self.partitions[channel].origin));
        }
    }

    #[inline]
    fn pass_on(&mut self, cx: &mut Context) {
        Frames::new(&self.merged).for_each(|frame| cx.forward(StreamElement::decode(frame)));
        self.merged.clear();
    }
}

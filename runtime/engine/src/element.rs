//! The four things that travel in a stream, and their encoding as frames.

use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, HEADER_LEN, Parts, Tag, append};

/// The host's own attribute on a record that a source has added up from several: how many, as a `u32`.
pub(crate) const WEIGHT: u8 = 135;

/// The size of an encoded watermark.
pub(crate) const WATERMARK_LEN: usize = HEADER_LEN + 8;

/// The host's own attribute, with no body, on a change whose `before` has only some of the columns.
pub const PARTIAL_ROW: u8 = 140;

/// Whether a stream's watermark should be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamStatus {
    /// It should.
    Active,
    /// It has nothing to say for now, and holds nothing back.
    Idle,
    /// The same question for one partition, in a stream that merges several.
    Partition(PartitionId, PartitionStatus),
    /// Its source is reading a table, whose rows are in no order of time and may be slow to come.
    Loading,
    /// That is over.
    Loaded,
}

/// Names a partition by where its records' positions begin. They reach up to the next open
/// partition of the same origin, so that files which come and go can share one origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionId {
    /// The origin of its records.
    pub origin: u32,
    /// No record of it has a lower offset.
    pub base: u64,
}

impl PartitionId {
    /// The partition that has `origin` to itself.
    pub fn whole(origin: u32) -> Self {
        PartitionId { origin, base: 0 }
    }
}

/// What a source says of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionStatus {
    /// Its records follow. From here on it holds the watermark, so a source opens every partition
    /// that it knows of before it emits a record or ends one.
    Opened,
    /// All that it held at this epoch millisecond has been emitted.
    CaughtUp(i64),
    /// It has no more, and is forgotten.
    Ended,
}

impl PartitionStatus {
    /// A `STATUS` frame, whose value is a byte that no stream's own status has, and the id.
    pub(crate) fn encode(self, id: PartitionId, out: &mut Vec<u8>) {
        let (kind, time) = match self {
            Self::Opened => (2, None),
            Self::CaughtUp(time) => (3, Some(time)),
            Self::Ended => (4, None),
        };
        let mut value = [kind; 13];
        value[1..5].copy_from_slice(&id.origin.to_le_bytes());
        value[5..].copy_from_slice(&id.base.to_le_bytes());
        Parts { time, ..Parts::new(Tag::STATUS, &value) }.write(out);
    }

    /// It takes bytes, since passing a parsed frame would keep every record's out of registers.
    #[cold]
    pub(crate) fn decode(frame: &[u8]) -> Option<StreamStatus> {
        let frame = Frame::parse(frame)?;
        let (&[kind, origin @ ..], base) = frame.value()?.split_first_chunk::<5>()?;
        let status = match kind {
            2 => Self::Opened,
            3 => Self::CaughtUp(frame.time()?),
            _ => Self::Ended,
        };
        let base = u64::from_le_bytes(*base.first_chunk()?);
        let id = PartitionId { origin: u32::from_le_bytes(origin), base };
        Some(StreamStatus::Partition(id, status))
    }
}

/// One element of a stream.
#[derive(Clone, Copy, Debug)]
pub enum StreamElement<'a> {
    /// Data: a record or, between a combiner and its step, a partial result.
    Record(Frame<'a>),
    /// Event time has reached this millisecond.
    Watermark(i64),
    /// A probe that left its source at this epoch microsecond.
    LatencyMarker(i64),
    /// The stream fell idle or woke.
    Status(StreamStatus),
}

impl<'a> StreamElement<'a> {
    /// The element in a frame of a stream, where every frame is one of the four.
    #[inline(always)]
    pub fn decode(frame: Frame<'a>) -> Self {
        match frame.tag() {
            Tag::RECORD | Tag::MERGE => Self::Record(frame),
            Tag::WATERMARK => Self::Watermark(frame.time().unwrap_or(i64::MIN)),
            Tag::LATENCY => Self::LatencyMarker(frame.time().unwrap_or_default()),
            _ if let Some(status) = PartitionStatus::decode(frame.bytes()) => Self::Status(status),
            _ => Self::Status(match frame.value() {
                Some([1]) => StreamStatus::Idle,
                Some([5]) => StreamStatus::Loading,
                Some([6]) => StreamStatus::Loaded,
                _ => StreamStatus::Active,
            }),
        }
    }

    /// Appends the element to `out`.
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Record(frame) => append(out, frame.bytes()),
            Self::Watermark(time) => Parts::new(Tag::WATERMARK, &[]).with_time(time).write(out),
            Self::LatencyMarker(time) => Parts::new(Tag::LATENCY, &[]).with_time(time).write(out),
            Self::Status(StreamStatus::Partition(id, status)) => status.encode(id, out),
            Self::Status(status) => {
                let kind = match status {
                    StreamStatus::Idle => 1,
                    StreamStatus::Loading => 5,
                    StreamStatus::Loaded => 6,
                    _ => 0,
                };
                Parts::new(Tag::STATUS, &[kind]).write(out);
            }
        }
    }
}

/// Whether `frame` decodes as [`StreamElement::Record`].
#[inline(always)]
pub(crate) fn is_data(frame: &Frame<'_>) -> bool {
    frame.is_record() || frame.tag() == Tag::MERGE
}

/// How far one input of a join has come. A task tells its operator, in a frame that goes no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InputProgress {
    pub watermark: i64,
    pub is_idle: bool,
    /// Whether it is an as-of join's table, and has sent nothing for a while.
    pub is_quiet: bool,
    pub has_ended: bool,
}

impl Default for InputProgress {
    fn default() -> Self {
        InputProgress { watermark: i64::MIN, is_idle: false, is_quiet: false, has_ended: false }
    }
}

impl InputProgress {
    const TAG: Tag = Tag(126);

    pub fn encode(self, input: usize, out: &mut Vec<u8>) {
        let flags = [input == 1, self.is_idle, self.is_quiet, self.has_ended].map(u8::from);
        Parts::new(Self::TAG, &flags).with_time(self.watermark).write(out);
    }

    /// The input and its progress, if `frame` has that.
    #[inline]
    pub fn decode(frame: Frame<'_>) -> Option<(usize, Self)> {
        let flags: [u8; 4] = frame.value().filter(|_| frame.tag() == Self::TAG)?.try_into().ok()?;
        let [is_second, is_idle, is_quiet, has_ended] = flags.map(|flag| flag != 0);
        Some((
            is_second.into(),
            InputProgress { watermark: frame.time()?, is_idle, is_quiet, has_ended },
        ))
    }
}

//! The four things that travel in a stream, and their encoding as frames.

use wasmill_abi::{Frame, HEADER_LEN, Parts, Tag, append};

use crate::time::PartitionStatus;

/// The size of an encoded watermark.
pub(crate) const WATERMARK_LEN: usize = HEADER_LEN + 8;

/// Whether a stream's watermark should be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamStatus {
    /// It should.
    Active,
    /// It has nothing to say for now, and holds nothing back.
    Idle,
    /// The same question for the partition with this origin, in a stream that merges several.
    Partition(u32, PartitionStatus),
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
            _ if frame.value() == Some(&[1]) => Self::Status(StreamStatus::Idle),
            _ => Self::Status(StreamStatus::Active),
        }
    }

    /// Appends the element to `out`.
    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Record(frame) => append(out, frame.bytes()),
            Self::Watermark(time) => Parts::new(Tag::WATERMARK, &[]).with_time(time).write(out),
            Self::LatencyMarker(time) => Parts::new(Tag::LATENCY, &[]).with_time(time).write(out),
            Self::Status(StreamStatus::Partition(origin, status)) => status.encode(origin, out),
            Self::Status(status) => {
                Parts::new(Tag::STATUS, &[u8::from(status == StreamStatus::Idle)]).write(out);
            }
        }
    }
}

/// Whether `frame` decodes as [`StreamElement::Record`].
#[inline(always)]
pub(crate) fn is_data(frame: &Frame<'_>) -> bool {
    frame.is_record() || frame.tag() == Tag::MERGE
}

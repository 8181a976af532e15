//! Partitions a task's output into buffers.

use std::time::{Duration, Instant};

use wasmill_abi::{Frame, Frames, append};

use super::BufferBudget;
use super::channel::{BufferOrEvent, ResultPartition};
use super::pool::{NetworkBuffer, SEGMENT_SIZE};
use crate::element::{StreamElement, WATERMARK_LEN};
use crate::plan::Partitioner;
use crate::state::{key_group, owner};

struct Outgoing {
    buffer: Option<NetworkBuffer>,
    /// The last watermark that this channel was given.
    watermark: i64,
    /// The bytes of all its buffers so far.
    sent: u64,
}

/// Writes one edge of one subtask.
///
/// A watermark goes to a channel just ahead of that channel's next record, or with the next flush.
/// Each record thus follows the same watermark as if all were sent to all, at a fraction of the cost.
pub struct RecordWriter {
    partition: ResultPartition,
    budget: BufferBudget,
    partitioner: Partitioner,
    channels: Vec<Outgoing>,
    watermark: i64,
    /// The channels that the next record and the next latency marker go to, where they take turns.
    turns: [usize; 2],
    /// How many channels have the frame that is being broadcast.
    broadcast_done: usize,
    timeout: Duration,
    flush_at: Option<Instant>,
}

impl RecordWriter {
    /// `subtask` staggers the producers, so that they do not all start with the first consumer.
    pub fn new(
        partition: ResultPartition,
        budget: BufferBudget,
        partitioner: Partitioner,
        subtask: usize,
        timeout: Duration,
    ) -> Self {
        let count = partition.subpartitions.len();
        RecordWriter {
            partition,
            budget,
            partitioner,
            channels: (0..count)
                .map(|_| Outgoing { buffer: None, watermark: i64::MIN, sent: 0 })
                .collect(),
            watermark: i64::MIN,
            turns: [subtask % count; 2],
            broadcast_done: 0,
            timeout,
            flush_at: None,
        }
    }

    /// Writes frames until the pool runs dry or a window is used up, and returns how many bytes it took.
    pub fn write(&mut self, input: &[u8], now: Instant) -> usize {
        let count = self.channels.len();
        let taken = match self.partitioner {
            Partitioner::Hash if count > 1 => self.write_by_key(input),
            Partitioner::Hash | Partitioner::Forward | Partitioner::Global => {
                self.write_each(input, |writer, record| writer.put(0, record))
            }
            Partitioner::Rebalance | Partitioner::Rescale => {
                self.write_each(input, |writer, record| writer.put_in_turn(0, record))
            }
            Partitioner::Broadcast => self.write_each(input, Self::broadcast),
        };
        if self.flush_at.is_none() {
            self.flush_at = now.checked_add(self.timeout);
        }
        taken
    }

    #[inline(always)]
    fn write_each(&mut self, input: &[u8], emit: impl Fn(&mut Self, Frame<'_>) -> bool) -> usize {
        let mut taken = 0;
        for frame in Frames::new(input) {
            let written = if frame.is_record() {
                emit(self, frame)
            } else {
                self.write_control(frame.bytes())
            };
            if !written {
                break;
            }
            taken += frame.bytes().len();
        }
        taken
    }

    /// Hashes a block of keys and then copies their records, so that no copy waits for a hash.
    #[inline(never)]
    fn write_by_key(&mut self, input: &[u8]) -> usize {
        let (mut rest, mut routes) = (input, [(0, 0); 64]);
        while !rest.is_empty() {
            let (records, mut count) = (Frames::new(rest).take_while(Frame::is_record), 0);
            for (route, record) in routes.iter_mut().zip(records) {
                (*route, count) = ((self.channel_of(record), record.bytes().len()), count + 1);
            }
            for &(channel, len) in &routes[..count] {
                if !self.put_bytes(channel, &rest[..len], false) {
                    return input.len() - rest.len();
                }
                rest = &rest[len..];
            }
            if count < routes.len() {
                match Frame::parse(rest).filter(|frame| self.write_control(frame.bytes())) {
                    Some(frame) => rest = &rest[frame.bytes().len()..],
                    None => break,
                }
            }
        }
        input.len() - rest.len()
    }

    /// It takes bytes, since passing a parsed frame would keep every record's out of registers.
    #[inline(never)]
    fn write_control(&mut self, bytes: &[u8]) -> bool {
        Frame::parse(bytes).is_none_or(|frame| match StreamElement::decode(frame) {
            StreamElement::Watermark(watermark) => {
                self.watermark = watermark;
                true
            }
            StreamElement::LatencyMarker(_) => self.put_in_turn(1, frame),
            StreamElement::Record(partial) => self.put(self.channel_of(partial), partial),
            StreamElement::Status(_) => self.broadcast(frame),
        })
    }

    /// A record without a key is the consumer's to report.
    #[inline(always)]
    fn channel_of(&self, record: Frame<'_>) -> usize {
        owner(key_group(record.key().unwrap_or_default()), self.channels.len())
    }

    #[inline(always)]
    fn put_in_turn(&mut self, which: usize, frame: Frame<'_>) -> bool {
        let channel = self.turns[which];
        let written = self.put(channel, frame);
        if written {
            self.turns[which] = if channel + 1 == self.channels.len() { 0 } else { channel + 1 };
        }
        written
    }

    fn broadcast(&mut self, frame: Frame<'_>) -> bool {
        while self.broadcast_done < self.channels.len() {
            if !self.put(self.broadcast_done, frame) {
                return false;
            }
            self.broadcast_done += 1;
        }
        self.broadcast_done = 0;
        true
    }

    #[inline(always)]
    fn put(&mut self, channel: usize, frame: Frame<'_>) -> bool {
        self.put_bytes(channel, frame.bytes(), !frame.is_record())
    }

    #[inline(always)]
    fn put_bytes(&mut self, channel: usize, frame: &[u8], is_control: bool) -> bool {
        let len = WATERMARK_LEN + frame.len();
        if self.channels[channel].buffer.as_ref().is_none_or(|b| !b.segment.has_room(len)) {
            self.renew(channel, len);
        }
        let Outgoing { buffer: Some(buffer), watermark, .. } = &mut self.channels[channel] else {
            return false;
        };
        if *watermark < self.watermark {
            *watermark = self.watermark;
            StreamElement::Watermark(self.watermark).encode(&mut buffer.segment.bytes);
            buffer.has_control = true;
        }
        buffer.has_control |= is_control;
        append(&mut buffer.segment.bytes, frame);
        if len > SEGMENT_SIZE {
            buffer.segment.charge = Some(self.budget.charge(len));
            // The next large record, for whichever channel, waits until this one is read.
            self.send(channel);
        }
        true
    }

    #[cold]
    fn renew(&mut self, channel: usize, len: usize) {
        self.send(channel);
        self.channels[channel].buffer = self.request(channel, len);
    }

    fn request(&self, channel: usize, len: usize) -> Option<NetworkBuffer> {
        let ResultPartition { pool, subpartitions, producer } = &self.partition;
        let size = subpartitions[channel].poll_room(self.channels[channel].sent, producer)?;
        let mut segment = pool.request(len)?;
        segment.limit_to(size.saturating_add(WATERMARK_LEN));
        Some(NetworkBuffer { segment, has_control: false, flushed: size < SEGMENT_SIZE })
    }

    fn send(&mut self, channel: usize) {
        if let Some(buffer) = self.channels[channel].buffer.take() {
            self.channels[channel].sent += buffer.segment.bytes.len() as u64;
            self.partition.subpartitions[channel].add(BufferOrEvent::Buffer(buffer));
        }
    }

    /// When part-filled buffers are due to go out.
    pub fn flush_at(&self) -> Option<Instant> {
        self.flush_at
    }

    /// Sends all that is held back.
    pub fn flush(&mut self) {
        self.flush_at = None;
        for channel in 0..self.channels.len() {
            self.channels[channel].buffer.iter_mut().for_each(|buffer| buffer.flushed = true);
            self.send(channel);
            if std::mem::replace(&mut self.channels[channel].watermark, self.watermark)
                < self.watermark
            {
                self.partition.subpartitions[channel].add(BufferOrEvent::Watermark(self.watermark));
            }
        }
    }

    /// Sends an event to every channel, after all that was written.
    pub fn broadcast_event(&mut self, event: impl Fn() -> BufferOrEvent) {
        self.flush();
        self.partition.subpartitions.iter().for_each(|subpartition| subpartition.add(event()));
    }
}

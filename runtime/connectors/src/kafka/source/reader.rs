//! One subtask's partitions, on its task's thread.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::task::Waker;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::Result;
use wasmill_engine::connector::{InputStatus, OpenContext, SourceOutput, SourceReader};
use wasmill_engine::element::StreamStatus;
use wasmill_engine::fault::{Origins, Partition};
use wasmill_engine::time::PartitionStatus;
use wasmill_sandbox::Size;

use super::cursors::{Cursor, Saved};
use super::scout::{Handle, News, Order};
use crate::Format;
use crate::foreign::check_value;
use crate::kafka::client::Client;
use crate::kafka::events::{Happened, Record, Trouble};

/// Events that emit nothing never fill the output, and mail must still get its turn.
const EVENTS_A_TURN: usize = 4096;
/// How much of an oversized value its error shows.
const EXCERPT: usize = 1024;

struct Lane {
    cursor: Cursor,
    origin: u32,
    /// An offset at which the partition ended, and when, until the cursor gets there.
    awaited: Option<(i64, i64)>,
}

impl Lane {
    fn say(&self, status: PartitionStatus, out: &mut SourceOutput<'_>) {
        out.status(StreamStatus::Partition(self.origin, status));
    }
}

pub struct Reader {
    /// Before `scout`, so that the scout's thread is the one that closes it.
    consumer: Arc<Client<BaseConsumer>>,
    scout: Arc<Handle>,
    inbox: Receiver<News>,
    /// The state, less the cursors.
    head: Saved,
    lanes: BTreeMap<i32, Lane>,
    /// How many lanes have not ended.
    unfinished: usize,
    in_snapshot: Cell<Vec<Cursor>>,
    origins: Origins,
    format: Format,
    max_record: usize,
    checkpointing: bool,
    has_begun: bool,
    stopped: bool,
    attrs: Vec<u8>,
}

impl Reader {
    pub fn new(
        mut share: Saved,
        consumer: Arc<Client<BaseConsumer>>,
        inbox: Receiver<News>,
        scout: Arc<Handle>,
        format: Format,
        cx: &OpenContext<'_>,
    ) -> Self {
        let cursors = std::mem::take(&mut share.partitions);
        let mut reader = Reader {
            consumer,
            scout,
            inbox,
            head: share,
            lanes: BTreeMap::new(),
            unfinished: 0,
            in_snapshot: Cell::default(),
            origins: cx.origins.clone(),
            format,
            max_record: cx.max_record,
            checkpointing: cx.checkpointing,
            has_begun: false,
            stopped: false,
            attrs: Vec::new(),
        };
        cursors.into_iter().for_each(|cursor| _ = reader.add(cursor));
        reader
    }

    fn add(&mut self, cursor: Cursor) -> &Lane {
        let (topic, partition) = (self.scout.topic.name().into(), cursor.partition);
        let origin = self.origins.register_partition(Partition { topic, partition });
        self.unfinished += usize::from(!cursor.has_ended());
        self.lanes.entry(partition).or_insert(Lane { cursor, origin, awaited: None })
    }

    fn cursors(&self) -> impl Iterator<Item = Cursor> {
        self.lanes.values().map(|lane| lane.cursor)
    }

    fn begin(&self, out: &mut SourceOutput<'_>) {
        let unread = self.lanes.values().filter(|lane| !lane.cursor.has_ended());
        unread.for_each(|lane| lane.say(PartitionStatus::Opened, out));
        if self.lanes.is_empty() {
            out.status(StreamStatus::Idle);
        }
    }

    fn read_news(&mut self, out: &mut SourceOutput<'_>) -> Result {
        while let Ok(news) = self.inbox.try_recv() {
            match news {
                News::Failed(error) => return Err(error),
                News::Found(cursor) => {
                    out.status(StreamStatus::Active);
                    self.add(cursor).say(PartitionStatus::Opened, out);
                }
                News::Ends(time, ends) => {
                    for (partition, end) in (0..).zip(ends.iter()) {
                        if let Some(lane) = self.lanes.get_mut(&partition) {
                            lane.awaited.get_or_insert((*end, time));
                            self.advance(partition, 0, out);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// All of `partition` before the offset `next` has been dealt with.
    #[inline]
    fn advance(&mut self, partition: i32, next: i64, out: &mut SourceOutput<'_>) {
        let lane = self.lanes.get_mut(&partition).filter(|lane| !lane.cursor.has_ended());
        let Some(lane) = lane else { return };
        let next = next.min(lane.cursor.end.unwrap_or(i64::MAX)).max(lane.cursor.next);
        lane.cursor.next = next;
        if lane.cursor.has_ended() {
            self.unfinished -= 1;
            lane.say(PartitionStatus::Ended, out);
            self.scout.order(Order::Release(partition));
        } else if let Some((_, time)) = lane.awaited.take_if(|(end, _)| *end <= next) {
            lane.say(PartitionStatus::CaughtUp(time), out);
        }
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>, out: &mut SourceOutput<'_>) -> Result {
        let (partition, offset) = record.place();
        if !self.lanes.contains_key(&partition) {
            self.read_news(out)?;
        }
        let Some(Lane { cursor, origin, .. }) = self.lanes.get(&partition) else { return Ok(()) };
        if offset < cursor.next {
            return Err(self.scout.topic.error(format!(
                "partition {partition} went back from offset {} to {offset}; its log was cut",
                cursor.next
            )));
        }
        if cursor.end.is_none_or(|end| offset < end) {
            self.emit(record, Position { origin: *origin, offset: offset as u64 }, out)?;
        }
        self.advance(partition, offset + 1, out);
        Ok(())
    }

    #[inline]
    fn emit(&mut self, record: &Record<'_>, at: Position, out: &mut SourceOutput<'_>) -> Result {
        self.attrs.clear();
        self.attrs.extend_from_slice(&at.encode());
        let has_sound_headers = record.headers(|header| header.write(&mut self.attrs));
        let ([key, value], time) = (record.key_and_value(), record.time());
        let parts = Parts { key, value, time, attrs: &self.attrs, ..Parts::record(&[]) };
        if key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len) > self.max_record {
            let [key, value] = [key, value].map(|part| part.map(|p| &p[..p.len().min(EXCERPT)]));
            let why =
                format!("it is larger than the `max_record` limit of {}", Size(self.max_record));
            return out.fail(Parts { key, value, ..parts }, why);
        }
        match value.map_or(Ok(()), |value| check_value(self.format, value)) {
            Ok(()) if has_sound_headers => out.emit(parts),
            Ok(()) => return out.fail(parts, "its headers are malformed".into()),
            Err(why) => return out.fail(parts, why),
        }
        Ok(())
    }

    fn face(&mut self, trouble: Trouble, out: &mut SourceOutput<'_>) -> Result {
        let Trouble { code, reason, is_fatal, at } = trouble;
        self.read_news(out)?;
        let topic = &self.scout.topic;
        let cursor =
            at.and_then(|(partition, _)| self.lanes.get(&partition)).map(|lane| lane.cursor);
        let why = match (code, cursor) {
            // Transaction markers and aborted records have offsets too, and only this tells of them.
            (Code::PartitionEOF, _) => {
                at.into_iter().for_each(|(partition, end)| self.advance(partition, end, out));
                return Ok(());
            }
            (_, Some(cursor)) if cursor.has_ended() => return Ok(()),
            (Code::AutoOffsetReset, Some(Cursor { partition, next, .. })) => format!(
                "partition {partition} no longer has offset {next}, which the job had not read"
            ),
            (Code::UnknownPartition | Code::UnknownTopic | Code::UnknownTopicOrPartition, _) => {
                "the topic has been deleted".into()
            }
            // The client would go on behind a batch that it cannot read.
            (_, Some(Cursor { partition, next, .. })) => {
                format!("partition {partition}, offset {next}: {reason}")
            }
            _ if is_fatal || code == Code::TopicAuthorizationFailed => reason,
            (Code::GroupAuthorizationFailed, _) if topic.settings.group.is_none() => return Ok(()),
            _ => {
                topic.warn(reason);
                return Ok(());
            }
        };
        Err(topic.error(why))
    }
}

impl SourceReader for Reader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let consumer = self.consumer.clone();
        if !std::mem::replace(&mut self.has_begun, true) {
            consumer.events.notify(waker);
            self.begin(out);
        }
        if !self.checkpointing {
            // Here and not below, so that a batch counts only once this task has got through it.
            self.scout.offer(self.cursors());
        }
        self.read_news(out)?;
        for _ in 0..EVENTS_A_TURN {
            if self.stopped || self.is_empty() {
                return Ok(InputStatus::EndOfInput);
            }
            let Some(mut event) = consumer.events.next(Duration::ZERO) else {
                return Ok(InputStatus::NothingAvailable);
            };
            match event.read() {
                Happened::Fetched(record) => self.take(&record, out)?,
                Happened::Trouble(trouble) => {
                    self.face(trouble, out)?;
                    break;
                }
                Happened::Logged(line) => self.scout.topic.log(&line),
                _ => {}
            }
            if !out.has_room() {
                break;
            }
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self) {
        self.stopped = true;
    }

    fn is_empty(&self) -> bool {
        self.unfinished == 0 && self.head.until.is_some()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let mut saved = self.head.clone();
        saved.partitions.extend(self.cursors());
        self.in_snapshot.set(saved.partitions.clone());
        serde_json::to_vec(&saved).ok()
    }

    fn commit(&mut self) {
        self.scout.offer(self.in_snapshot.take().into_iter());
        self.scout.order(Order::Commit);
    }
}

//! One subtask's partitions, on its task's thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::task::Waker;
use std::time::Instant;

use rdkafka::error::RDKafkaErrorCode as Code;
use wasmill_abi::attr::Position;
use wasmill_engine::Result;
use wasmill_engine::connector::{
    BarrierEvent, InputStatus, OpenContext, ReaderStatus, SourceOutput, SourceReader,
};
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamStatus};
use wasmill_engine::fault::{Origins, Partition};

use super::catches_up;
use super::cursors::{Cursor, Saved};
use super::fetched::Fetched;
use super::monitor::{Command, Update};
use super::progress::GroupProgress;
use super::values::Values;
use crate::kafka::client::{Topic, now_millis};
use crate::kafka::events::{Happened, Record, Trouble};

/// Events that emit nothing never fill the output, and mail must still get its turn.
const EVENTS_A_TURN: usize = 4096;
/// A broker's answers that another fetch would only meet again.
const PERMANENT_ERRORS: &[Code] = &[
    Code::InvalidMessage,
    Code::MessageSizeTooLarge,
    Code::TopicAuthorizationFailed,
    Code::UnsupportedCompressionType,
    Code::UnsupportedVersion,
];

struct PartitionState {
    cursor: Cursor,
    origin: u32,
    /// An offset at which the partition ended, and when, until the cursor gets there.
    awaited: Option<(i64, i64)>,
    failures: Option<Failures>,
}

/// Fetches of one offset that have failed one after another.
#[derive(Clone, Copy)]
struct Failures {
    offset: i64,
    first: Instant,
    last: Instant,
}

impl PartitionState {
    fn send_status(&self, status: PartitionStatus, out: &mut SourceOutput<'_>) {
        out.status(StreamStatus::Partition(PartitionId::whole(self.origin), status));
    }

    /// Counts a fetch that has failed. Returns whether the client should be left to try again.
    fn may_retry(&mut self, code: Code, topic: &Topic) -> bool {
        let (offset, now) = (self.cursor.next, Instant::now());
        let earlier = self.failures.filter(|earlier| {
            earlier.offset == offset && now - earlier.last < 2 * topic.request_timeout()
        });
        let first = earlier.map_or(now, |earlier| earlier.first);
        self.failures = Some(Failures { offset, first, last: now });
        // After an error of its own, such as a bad checksum, the client skips the batch.
        let is_from_broker = code as i32 >= Code::Unknown as i32;
        is_from_broker && !PERMANENT_ERRORS.contains(&code) && now - first < topic.longest_outage()
    }
}

pub struct Reader {
    topic: Arc<Topic>,
    fetched: Fetched,
    inbox: Receiver<Update>,
    progress: Option<GroupProgress>,
    /// The state, less the cursors.
    head: Saved,
    assigned: BTreeMap<i32, PartitionState>,
    /// How many of them this run has more to read of.
    unfinished: usize,
    catches_up: bool,
    /// Whether any step leaves out partitions that are quiet.
    may_idle: bool,
    /// When it opened each new partition that no barrier has followed yet.
    opened_at: Vec<Instant>,
    /// How many new partitions it opened just before the barrier that is on its way.
    announcing: usize,
    origins: Origins,
    values: Values,
    /// The partition and offset of a record that waits for its schema. No cursor is past it.
    waiting: Option<(i32, i64)>,
    has_begun: bool,
    stopped: bool,
}

impl Reader {
    pub fn new(
        topic: Arc<Topic>,
        mut share: Saved,
        fetched: Fetched,
        inbox: Receiver<Update>,
        progress: Option<GroupProgress>,
        values: Values,
        cx: &OpenContext<'_>,
    ) -> Self {
        let cursors = std::mem::take(&mut share.partitions);
        let mut reader = Reader {
            catches_up: catches_up(share.until, cx),
            may_idle: cx.idle.is_some(),
            topic,
            fetched,
            inbox,
            progress,
            head: share,
            assigned: BTreeMap::new(),
            unfinished: 0,
            opened_at: Vec::new(),
            announcing: 0,
            origins: cx.origins.clone(),
            values,
            waiting: None,
            has_begun: false,
            stopped: false,
        };
        cursors.into_iter().for_each(|cursor| _ = reader.add(cursor));
        reader
    }

    fn add(&mut self, cursor: Cursor) -> &PartitionState {
        let (topic, partition) = (self.topic.name().into(), cursor.partition);
        let origin = self.origins.register_partition(Partition { topic, partition });
        self.unfinished += usize::from(!cursor.is_done());
        self.assigned.entry(partition).or_insert(PartitionState {
            cursor,
            origin,
            awaited: None,
            failures: None,
        })
    }

    fn has_ended(&self) -> bool {
        self.unfinished == 0 && self.head.until.is_some()
    }

    fn has_caught_up(&self) -> bool {
        self.unfinished == 0 && self.catches_up
    }

    fn cursors(&self) -> impl Iterator<Item = Cursor> {
        self.assigned.values().map(|state| state.cursor)
    }

    fn begin(&self, out: &mut SourceOutput<'_>) {
        let unread = self.assigned.values().filter(|state| !state.cursor.has_ended());
        unread.for_each(|state| state.send_status(PartitionStatus::Opened, out));
        for state in self.assigned.values().filter(|it| self.catches_up && it.cursor.is_done()) {
            let quiet = state.cursor.written_by.map_or(0, |time| now_millis().saturating_sub(time));
            state.send_status(goal_reached(quiet, self.may_idle), out);
        }
        if self.assigned.is_empty() {
            out.status(StreamStatus::Idle);
        }
    }

    fn read_updates(&mut self, out: &mut SourceOutput<'_>) -> Result {
        while let Ok(update) = self.inbox.try_recv() {
            match update {
                Update::Check => self.fetched.on_checked(),
                Update::Failed(error) => return Err(error),
                Update::Found(cursor) => {
                    out.status(StreamStatus::Active);
                    self.add(cursor).send_status(PartitionStatus::Opened, out);
                    self.opened_at.push(Instant::now());
                }
                Update::Ends(time, ends) => {
                    for (partition, end) in (0..).zip(ends.iter()) {
                        if let Some(state) = self.assigned.get_mut(&partition) {
                            state.awaited.get_or_insert((*end, time));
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
        let state = self.assigned.get_mut(&partition).filter(|state| !state.cursor.is_done());
        let Some(state) = state else { return };
        let next = next.min(state.cursor.limit()).max(state.cursor.next);
        state.cursor.next = next;
        if state.cursor.is_done() {
            let status = match self.catches_up {
                true => goal_reached(0, self.may_idle),
                false => PartitionStatus::Ended,
            };
            state.send_status(status, out);
            self.release(partition);
        } else if let Some((_, time)) = state.awaited.take_if(|(end, _)| *end <= next) {
            state.send_status(PartitionStatus::CaughtUp(time), out);
        }
    }

    /// The brokers have nothing of `partition` to give from the offset `end` on.
    fn on_end(&mut self, partition: i32, end: i64, out: &mut SourceOutput<'_>) {
        self.advance(partition, end, out);
        // The rest is behind an open transaction. A run that catches up does not wait for that, and
        // the partition holds the watermark for it.
        let cursor = self.assigned.get_mut(&partition).map(|state| &mut state.cursor);
        if let Some(cursor) = cursor.filter(|cursor| self.catches_up && !cursor.is_done()) {
            cursor.goal = Some(cursor.next);
            self.release(partition);
        }
    }

    fn release(&mut self, partition: i32) {
        self.unfinished -= 1;
        self.fetched.tell_monitor(Command::Release(partition));
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>, waker: &Waker, out: &mut SourceOutput<'_>) -> Result {
        let (partition, offset) = record.place();
        if !self.assigned.contains_key(&partition) {
            self.read_updates(out)?;
        }
        let Some(PartitionState { cursor, origin, .. }) = self.assigned.get(&partition) else {
            return Ok(());
        };
        if offset < cursor.next {
            return Err(self.topic.error(format!(
                "partition {partition} went back from offset {} to {offset}; its log was cut",
                cursor.next
            )));
        }
        let at = Position { origin: *origin, offset: offset as u64 };
        if offset < cursor.limit() && self.values.emit(record, at, waker, out)?.is_pending() {
            self.waiting = Some((partition, offset));
        } else {
            self.advance(partition, offset + 1, out);
        }
        Ok(())
    }

    fn on_error(&mut self, trouble: Trouble, out: &mut SourceOutput<'_>) -> Result {
        let Trouble { code, reason, is_fatal, at } = trouble;
        let topic = &self.topic;
        let state = at.and_then(|(partition, _)| self.assigned.get_mut(&partition));
        let cursor = state.as_ref().map(|state| state.cursor);
        let why = match (code, cursor) {
            // Transaction markers and aborted records have offsets too, and only this tells of them.
            (Code::PartitionEOF, _) => {
                at.into_iter().for_each(|(partition, end)| self.on_end(partition, end, out));
                return Ok(());
            }
            (_, Some(cursor)) if cursor.is_done() => return Ok(()),
            (Code::AutoOffsetReset, Some(Cursor { partition, next, .. })) => format!(
                "partition {partition} no longer has offset {next}, which the job had not read"
            ),
            (Code::UnknownPartition | Code::UnknownTopic | Code::UnknownTopicOrPartition, _) => {
                "the topic has been deleted".into()
            }
            (_, Some(Cursor { partition, next, .. })) => {
                let why = format!("partition {partition}, offset {next}: {reason}");
                if !is_fatal && state.is_some_and(|state| state.may_retry(code, topic)) {
                    topic.warn(format!("{why}; it is fetched again"));
                    return Ok(());
                }
                why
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

/// The status of a partition at its goal, which had been `quiet` for so many milliseconds before this
/// run. It goes on holding the watermark unless that makes it idle. If nothing `may_idle`, the
/// latest time only says that no step should wait for another record.
fn goal_reached(quiet: i64, may_idle: bool) -> PartitionStatus {
    PartitionStatus::CaughtUp(if may_idle { now_millis().saturating_add(quiet) } else { i64::MAX })
}

impl SourceReader for Reader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let consumer = self.fetched.consumer.clone();
        if !std::mem::replace(&mut self.has_begun, true) {
            consumer.events.notify(waker);
            self.begin(out);
        }
        self.read_updates(out)?;
        self.fetched.request_check();
        for _ in 0..EVENTS_A_TURN {
            if self.stopped || self.has_ended() || self.has_caught_up() {
                return Ok(InputStatus::EndOfInput);
            }
            if let Some((partition, offset)) = self.waiting {
                if self.values.emit_waiting(waker, out)?.is_pending() {
                    return Ok(InputStatus::Backpressured);
                }
                self.waiting = None;
                self.advance(partition, offset + 1, out);
                break;
            }
            let Some(mut event) = self.fetched.next(&consumer.events) else {
                return Ok(InputStatus::NothingAvailable);
            };
            match event.read() {
                Happened::Fetched(record) => self.take(&record, waker, out)?,
                Happened::Trouble(trouble) => {
                    self.on_error(trouble, out)?;
                    break;
                }
                Happened::Logged(line) => self.topic.log(&line),
                _ => {}
            }
            if !out.has_room() {
                break;
            }
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        self.stopped = true;
    }

    fn status(&self) -> ReaderStatus {
        let barrier_due =
            self.opened_at.first().copied().or_else(|| self.progress.as_ref()?.barrier_due);
        ReaderStatus { is_empty: self.has_ended(), barrier_due, ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let mut saved = self.head.clone();
        saved.partitions.extend(self.cursors());
        serde_json::to_vec(&saved).ok()
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        match event {
            BarrierEvent::Sent => self.announcing += std::mem::take(&mut self.opened_at).len(),
            BarrierEvent::Passed(_) => {
                for _ in 0..std::mem::take(&mut self.announcing) {
                    self.fetched.tell_monitor(Command::Announced);
                }
            }
            BarrierEvent::Committed => {}
        }
        let Some(progress) = &mut self.progress else { return Ok(()) };
        match event {
            BarrierEvent::Sent => {
                progress.barrier_sent(self.assigned.values().map(|state| state.cursor).collect())
            }
            BarrierEvent::Passed(passed) => progress.barrier_passed(passed)?,
            BarrierEvent::Committed => progress.checkpointed(),
        }
        Ok(())
    }
}

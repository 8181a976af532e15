//! The thread that checks the topic for the readers, finds new partitions, and sees which are quiet.
//!
//! A reader emits what it has fetched only after a check that began after the fetch. So no record
//! comes from a topic that was made anew, and none moves the watermark past the records of a
//! partition that has yet to be found.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::cursors::Cursor;
use super::offsets::Offsets;
use super::{catches_up, owner};
use crate::kafka::KafkaOffset;
use crate::kafka::admin::{Admin, Description};
use crate::kafka::client::{Client, Topic, now_millis, partitions, spawn};

/// How often the topic is checked while no reader waits for that.
const QUIET_INTERVAL: Duration = Duration::from_secs(5);
/// The least time between two checks, which spares the brokers.
const MIN_INTERVAL: Duration = Duration::from_millis(20);

/// From the monitor to a reader.
pub enum Update {
    /// The topic is as the readers know it.
    Check,
    /// Records of a new partition follow. No check succeeds until it is [`Command::Announced`].
    Found(Cursor),
    /// Where each partition ended at this epoch millisecond, or a little later.
    Ends(i64, Arc<[i64]>),
    Failed(Error),
}

/// From a reader to the monitor, which ends when the last of them has gone.
pub enum Command {
    /// Check the topic for this subtask.
    Check(usize),
    /// All steps have heard of a new partition, and hold their watermarks for it.
    Announced,
    /// Fetch no more of this partition.
    Release(i32),
}

/// A reader, as the monitor knows it.
pub struct Subtask {
    pub consumer: Arc<Client<BaseConsumer>>,
    pub updates: Sender<Update>,
}

impl Subtask {
    pub fn assign(&self, topic: &Topic, cursors: &[Cursor]) -> KafkaResult<()> {
        let unread = cursors.iter().filter(|cursor| !cursor.is_done());
        let list = topic.list(unread.map(|cursor| (cursor.partition, Offset::Offset(cursor.next))));
        self.consumer.incremental_assign(&list)
    }

    fn tell(&self, update: Update) {
        // A reader that has gone needs none.
        let _ = self.updates.send(update);
        self.consumer.events.wake();
    }
}

pub struct Monitor {
    offsets: Offsets,
    admin: Admin,
    subtasks: Vec<Subtask>,
    /// The topic as the readers know it.
    known: Description,
    /// Whether it has new partitions read. A read that has an end leaves them out.
    adds_partitions: bool,
    /// The subtasks that wait for a check.
    waiting: Vec<usize>,
    /// How many new partitions have yet to be announced.
    unannounced: usize,
    unanswered_since: Option<Instant>,
}

impl Monitor {
    pub fn spawn(
        offsets: Offsets,
        admin: Admin,
        subtasks: Vec<Subtask>,
        known: Description,
        cx: &OpenContext<'_>,
    ) -> Result<Sender<Command>> {
        let topic = offsets.topic.clone();
        // In a run that catches up, a partition has either records to read or its goal behind it.
        let idle = cx.idle.filter(|_| !catches_up(topic.settings.until, cx));
        let mut monitor = Monitor {
            offsets,
            admin,
            subtasks,
            known,
            adds_partitions: topic.settings.until.is_none() && !cx.until_caught_up,
            waiting: Vec::new(),
            unannounced: 0,
            unanswered_since: None,
        };
        let (commands, inbox) = mpsc::channel();
        spawn(format!("monitor {}", topic.step), move || {
            if let Err(why) = monitor.run(&inbox, idle) {
                // To each, since a subtask that has ended listens no more.
                for subtask in &monitor.subtasks {
                    subtask.tell(Update::Failed(topic.error(&why)));
                }
                // Closing a consumer takes a while, so this thread is the last to let go of them.
                inbox.iter().for_each(drop);
            }
        })?;
        Ok(commands)
    }

    fn run(&mut self, inbox: &Receiver<Command>, idle: Option<Duration>) -> Result<(), String> {
        let topic = self.offsets.topic.clone();
        let quiet = topic.interval("topic.metadata.refresh.interval.ms").unwrap_or(QUIET_INTERVAL);
        let (often, seldom) = (Duration::from_millis(50), Duration::from_secs(1));
        let next_survey = || idle.map(|idle| Instant::now() + (idle / 4).clamp(often, seldom));
        let mut survey_at = next_survey();
        let mut checked_at = Instant::now();
        loop {
            let check_at = checked_at + if self.waiting.is_empty() { quiet } else { MIN_INTERVAL };
            let until = survey_at.map_or(check_at, |at| at.min(check_at));
            match inbox.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(command) => self.obey(command),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    if check_at <= Instant::now() {
                        self.check()?;
                        checked_at = Instant::now();
                    }
                    if survey_at.is_some_and(|at| at <= Instant::now()) {
                        self.scan();
                        survey_at = next_survey();
                    }
                    topic.log_events(&self.offsets.client.events);
                }
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Check(subtask) => self.waiting.push(subtask),
            Command::Announced => self.unannounced -= 1,
            Command::Release(partition) => {
                let list = self.offsets.topic.list([(partition, Offset::Invalid)]);
                // At worst its records keep coming, and the reader drops them.
                let _ = self.subtask(partition).consumer.incremental_unassign(&list);
            }
        }
    }

    fn subtask(&self, partition: i32) -> &Subtask {
        &self.subtasks[owner(partition, self.subtasks.len())]
    }

    fn scan(&self) {
        let time = now_millis();
        // Without an answer nothing is known to be quiet, so an outage makes no record late.
        if let Ok(ends) = self.offsets.find(KafkaOffset::Latest, 0..self.known.partitions) {
            let ends = Arc::<[i64]>::from(ends);
            for subtask in &self.subtasks {
                subtask.tell(Update::Ends(time, ends.clone()));
            }
        }
    }

    fn check(&mut self) -> Result<(), String> {
        let topic = self.offsets.topic.clone();
        let since = *self.unanswered_since.get_or_insert_with(Instant::now);
        let found = match self.admin.describe(self.offsets.client.client()) {
            Ok(found) => found,
            Err(Code::UnknownTopicOrPartition) => return Err("the topic has been deleted".into()),
            Err(code @ Code::TopicAuthorizationFailed) => return Err(code.to_string()),
            Err(code) if since.elapsed() < topic.longest_outage() => {
                topic.warn(format!("no broker answers: {code}"));
                return Ok(());
            }
            Err(code) => {
                return Err(format!("no broker answered in {:?}: {code}", topic.longest_outage()));
            }
        };
        self.unanswered_since = None;
        if found.replaces(self.known.id.as_deref()) {
            return Err("the topic has been deleted and made anew".into());
        }
        while self.known.partitions < found.partitions && self.adds_partitions {
            let partition = self.known.partitions;
            let subtask = self.subtask(partition);
            // A consumer that does not know of the partition yet would take it for a lost one.
            let metadata =
                subtask.consumer.fetch_metadata(Some(topic.name()), topic.request_timeout());
            if !partitions(metadata).is_ok_and(|count| partition < count) {
                return Ok(());
            }
            let cursor = Cursor::new(partition, 0, None);
            subtask.tell(Update::Found(cursor));
            subtask.assign(&topic, &[cursor]).map_err(|error| error.to_string())?;
            tracing::info!("step `{}` found partition {partition} of {}", topic.step, topic.name());
            self.known.partitions += 1;
            self.unannounced += 1;
        }
        if self.unannounced == 0 {
            for subtask in self.waiting.drain(..) {
                self.subtasks[subtask].tell(Update::Check);
            }
        }
        Ok(())
    }
}

//! The thread that finds new partitions, sees which are quiet, and commits offsets to the group.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use wasmill_engine::{Error, Result};

use super::cursors::Cursor;
use super::offsets::Offsets;
use super::owner;
use crate::kafka::KafkaOffset;
use crate::kafka::client::{Client, Topic, code, lock, now_millis, partitions, spawn};

/// What the scout tells a reader.
pub enum News {
    /// Records of a new partition follow.
    Found(Cursor),
    /// Where each partition ended at this epoch millisecond, or a little later.
    Ends(i64, Arc<[i64]>),
    Failed(Error),
}

pub enum Order {
    Commit,
    /// Fetch no more of this partition.
    Release(i32),
}

/// A reader, as the scout knows it.
pub struct Subtask {
    pub consumer: Arc<Client<BaseConsumer>>,
    pub news: Sender<News>,
}

impl Subtask {
    pub fn assign(&self, topic: &Topic, cursors: &[Cursor]) -> KafkaResult<()> {
        let unread = cursors.iter().filter(|cursor| !cursor.has_ended());
        let list = topic.list(unread.map(|cursor| (cursor.partition, Offset::Offset(cursor.next))));
        self.consumer.incremental_assign(&list)
    }

    fn tell(&self, news: News) {
        // A reader that has gone needs none.
        let _ = self.news.send(news);
        self.consumer.events.wake();
    }
}

/// The offsets that the group has yet to get, by partition.
type Due = Arc<Mutex<BTreeMap<i32, i64>>>;

/// The readers' side of the scout, which ends when the last of them lets go.
pub struct Handle {
    pub topic: Arc<Topic>,
    orders: Option<Sender<Order>>,
    due: Due,
    /// It disconnects after the last commit.
    ended: Mutex<Receiver<()>>,
}

impl Handle {
    pub fn order(&self, order: Order) {
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
    }

    /// Makes these offsets part of the next commit.
    pub fn offer(&self, cursors: impl Iterator<Item = Cursor>) {
        if self.topic.settings.group.is_some() {
            lock(&self.due).extend(cursors.map(|cursor| (cursor.partition, cursor.next)));
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.orders = None;
        // The job is over, and its process should not end before the group has the last offsets.
        if self.topic.settings.group.is_some() {
            let _ = lock(&self.ended).recv_timeout(self.topic.patience());
        }
    }
}

/// Something to do at intervals.
struct Chore {
    every: Duration,
    due_at: Instant,
}

impl Chore {
    fn every(every: Duration) -> Self {
        Chore { every, due_at: Instant::now() + every }
    }

    /// At the interval of the client's property for the same job, or else every five seconds.
    fn by_property(topic: &Topic, property: &str) -> Self {
        Chore::every(Duration::from_millis(
            topic.number(property).filter(|ms| *ms > 0).unwrap_or(5000),
        ))
    }

    fn take(&mut self) -> bool {
        let is_due = self.due_at <= Instant::now();
        if is_due {
            *self = Chore::every(self.every);
        }
        is_due
    }
}

pub struct Scout {
    offsets: Offsets,
    subtasks: Vec<Subtask>,
    /// How many partitions the readers have.
    known: i32,
    unanswered_since: Option<Instant>,
    due: Due,
    committed: BTreeMap<i32, i64>,
}

impl Scout {
    pub fn spawn(
        offsets: Offsets,
        subtasks: Vec<Subtask>,
        known: i32,
        idle: Option<Duration>,
    ) -> Result<Arc<Handle>> {
        let (topic, due) = (offsets.topic.clone(), Due::default());
        let ((orders, inbox), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let (unanswered_since, committed) = (None, BTreeMap::new());
        let mut scout =
            Scout { offsets, subtasks, known, unanswered_since, due: due.clone(), committed };
        // Closing a client takes a while. It happens here, after `alive` has gone.
        spawn(format!("scout {}", topic.step), move || {
            scout.run(&inbox, idle);
            drop::<Sender<()>>(alive);
        })?;
        Ok(Arc::new(Handle { topic, orders: Some(orders), due, ended: Mutex::new(ended) }))
    }

    fn run(&mut self, inbox: &Receiver<Order>, idle: Option<Duration>) {
        let topic = self.offsets.topic.clone();
        let mut discovery = Chore::by_property(&topic, "topic.metadata.refresh.interval.ms");
        let mut commit = Chore::by_property(&topic, "auto.commit.interval.ms");
        let (often, seldom) = (Duration::from_millis(50), Duration::from_secs(1));
        let mut survey = idle.map(|idle| Chore::every((idle / 4).clamp(often, seldom)));
        loop {
            let chores = [&discovery, &commit].into_iter().chain(&survey);
            let until = chores.map(|chore| chore.due_at).min().unwrap_or_else(Instant::now);
            match inbox.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(Order::Commit) => self.commit(),
                Ok(Order::Release(partition)) => {
                    let list = topic.list([(partition, Offset::Invalid)]);
                    // At worst its records keep coming, and the reader drops them.
                    let _ = self.subtask(partition).consumer.incremental_unassign(&list);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.commit(),
            }
            if commit.take() {
                self.commit();
            }
            if survey.as_mut().is_some_and(Chore::take) {
                self.survey();
            }
            if discovery.take()
                && let Err(error) = self.discover()
            {
                // To each, since a subtask that has ended listens no more.
                self.subtasks.iter().for_each(|to| to.tell(News::Failed(topic.error(&error))));
            }
            while let Some(trouble) = topic.next_trouble(&self.offsets.client.events) {
                topic.log(&trouble.reason);
            }
        }
    }

    fn subtask(&self, partition: i32) -> &Subtask {
        &self.subtasks[owner(partition, self.subtasks.len())]
    }

    fn commit(&mut self) {
        let (Offsets { topic, client }, due) = (&self.offsets, lock(&self.due).clone());
        if due == self.committed {
            return;
        }
        let list = topic.list(due.iter().map(|(partition, at)| (*partition, Offset::Offset(*at))));
        match client.commit(&list, CommitMode::Sync) {
            Ok(()) => self.committed = due,
            Err(error) => topic.warn(format!("the group's offsets are behind: {}", code(&error))),
        }
    }

    fn survey(&self) {
        let time = now_millis();
        // Without an answer nothing is known to be quiet, so an outage makes no record late.
        if let Ok(ends) = self.offsets.find(KafkaOffset::Latest, 0..self.known) {
            let ends = Arc::<[i64]>::from(ends);
            self.subtasks.iter().for_each(|subtask| subtask.tell(News::Ends(time, ends.clone())));
        }
    }

    fn discover(&mut self) -> Result<(), String> {
        let topic = self.offsets.topic.clone();
        let since = *self.unanswered_since.get_or_insert_with(Instant::now);
        let count = match count(&topic, &self.offsets.client) {
            Ok(count) => count,
            Err(_) if since.elapsed() < topic.longest_outage() => return Ok(()),
            Err(code) => {
                return Err(format!("no broker answered in {:?}: {code}", topic.longest_outage()));
            }
        };
        self.unanswered_since = None;
        while self.known < count && topic.settings.until.is_none() {
            let (partition, subtask) = (self.known, self.subtask(self.known));
            // A consumer that does not know of the partition yet would take it for a lost one.
            let is_known = self::count(&topic, &subtask.consumer).is_ok_and(|n| partition < n);
            let oldest = self.offsets.find(KafkaOffset::Earliest, partition..partition + 1);
            let (true, Ok(&[next])) = (is_known, oldest.as_deref()) else { break };
            let cursor = Cursor { partition, next, end: None };
            subtask.tell(News::Found(cursor));
            subtask.assign(&topic, &[cursor]).map_err(|error| error.to_string())?;
            tracing::info!("step `{}` found partition {partition} of {}", topic.step, topic.name());
            self.known += 1;
        }
        Ok(())
    }
}

fn count(topic: &Topic, consumer: &BaseConsumer) -> Result<i32, RDKafkaErrorCode> {
    partitions(consumer.fetch_metadata(Some(topic.name()), topic.patience()))
}

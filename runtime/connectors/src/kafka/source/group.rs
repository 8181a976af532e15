//! Commits a source's offsets to its consumer group, on a thread of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use wasmill_engine::Result;

use super::cursors::Cursor;
use crate::kafka::KafkaOffset;
use crate::kafka::admin::Admin;
use crate::kafka::client::{Client, Topic, code, spawn};

const INTERVAL: Duration = Duration::from_secs(5);

struct Commit {
    cursors: Vec<Cursor>,
    reply: Option<Sender<Result<(), Code>>>,
}

/// A reader's side of the thread, which ends when the last of them has gone.
#[derive(Clone)]
pub struct Group {
    /// How often the group should hear of the job's progress.
    pub interval: Duration,
    topic: Arc<Topic>,
    commits: Sender<Commit>,
}

impl Group {
    /// `None` for a source without a group. The offsets will be of the topic with `topic_id`.
    pub fn spawn(topic: &Arc<Topic>, topic_id: Option<String>) -> Result<Option<Group>> {
        let Some(name) = &topic.settings.group else { return Ok(None) };
        let interval = topic.interval("auto.commit.interval.ms").unwrap_or(INTERVAL);
        let committer = Committer {
            topic: topic.clone(),
            topic_id,
            client: topic.consumer(name, &[])?,
            admin: Admin::new(topic),
            offsets: BTreeMap::new(),
        };
        let (commits, inbox) = mpsc::channel();
        spawn(format!("group {}", topic.step), move || committer.run(&inbox, interval))?;
        Ok(Some(Group { interval, topic: topic.clone(), commits }))
    }

    /// The sinks must have the output of all records before `cursors`.
    pub fn commit(&self, cursors: Vec<Cursor>) {
        // The thread outlives its senders.
        let _ = self.commits.send(Commit { cursors, reply: None });
    }

    /// The same at the job's end, where it waits for the brokers.
    pub fn commit_last(&self, cursors: Vec<Cursor>) -> Result {
        let (reply, answer) = mpsc::channel();
        let _ = self.commits.send(Commit { cursors, reply: Some(reply) });
        let answer = answer.recv_timeout(self.topic.request_timeout());
        let Err(code) = answer.unwrap_or(Err(Code::OperationTimedOut)) else { return Ok(()) };
        if self.topic.settings.start == Some(KafkaOffset::Committed) {
            return Err(self.topic.error(format!(
                "the output is complete, but the `group` did not get the last offsets, so the \
                 next start at `committed` would repeat records: {code}"
            )));
        }
        self.topic.warn(format!("the group's offsets are behind: {code}"));
        Ok(())
    }
}

struct Committer {
    topic: Arc<Topic>,
    topic_id: Option<String>,
    client: Client<BaseConsumer>,
    admin: Admin,
    offsets: BTreeMap<i32, i64>,
}

impl Committer {
    /// It repeats offsets that have not changed, since brokers drop those that are not renewed.
    fn run(mut self, inbox: &Receiver<Commit>, interval: Duration) {
        loop {
            let first = match inbox.recv_timeout(interval) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let mut replies = Vec::new();
            for Commit { cursors, reply } in first.into_iter().chain(inbox.try_iter()) {
                self.offsets.extend(cursors.iter().map(|cursor| (cursor.partition, cursor.next)));
                replies.extend(reply);
            }
            let outcome = self.commit();
            if let (Err(code), true) = (outcome, replies.is_empty()) {
                self.topic.warn(format!("the group's offsets are behind: {code}"));
            }
            for reply in replies {
                // The reader may have given up.
                let _ = reply.send(outcome);
            }
            self.topic.log_events(&self.client.events);
        }
    }

    fn commit(&mut self) -> Result<(), Code> {
        if self.offsets.is_empty() {
            return Ok(());
        }
        // In a topic that was made anew, these offsets would pass over unread records.
        if self.admin.describe(self.client.client())?.replaces(self.topic_id.as_deref()) {
            return Err(Code::UnknownTopicId);
        }
        let offsets = self.offsets.iter().map(|(partition, at)| (*partition, Offset::Offset(*at)));
        self.client.commit(&self.topic.list(offsets), CommitMode::Sync).map_err(|e| code(&e))
    }
}

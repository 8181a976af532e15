//! How a sink knows which checkpoint's records the topic has.
//!
//! Each transaction also commits a mark, as the metadata of an offset of a consumer group that has
//! the name of the transactional id. A mark names a run and one of its checkpoints, so no two
//! checkpoints have the same, even after a restore has made the job's history fork. Where a
//! checkpoint takes several transactions, the marks of all but the last also say how far they got.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::records::Records;
use crate::kafka::client::{Client, Topic, now_millis};
use crate::sink::staging::StagedOutput;

/// Brokers keep offsets for a week by default, and hardly ever for less than this.
const SURELY_KEPT: i64 = 24 * 3600 * 1000;
const REMEDY: &str = "write to another `topic`, accept repeats by running once with \
    `delivery = \"at_least_once\"`";

/// A subtask's state.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub topic: String,
    pub transactional_id: String,
    /// The mark that the brokers have before these records.
    pub before: Option<String>,
    /// The mark that goes with them, if any subtask has any.
    pub after: String,
    /// When the snapshot was taken.
    pub time: i64,
}

impl Head {
    /// The mark that goes with the first `len` bytes of the records.
    pub fn partial_mark(&self, len: u64) -> String {
        format!("{}+{len}", self.after)
    }

    /// How many bytes of the records the topic has, if `mark` is from before the last of them.
    pub fn sent(&self, mark: &str) -> Option<u64> {
        if Some(mark) == self.before.as_deref() {
            return Some(0);
        }
        mark.strip_prefix(&self.after)?.strip_prefix('+')?.parse().ok()
    }
}

/// All that one checkpoint staged.
pub struct Batch {
    pub head: Head,
    /// Those of each subtask in turn.
    pub records: Records,
}

impl Batch {
    pub fn restore(topic: &Topic, cx: &OpenContext<'_>) -> Result<Option<Batch>> {
        let (mut head, mut all) = (None, StagedOutput::empty(cx.storage));
        for subtask in 0..cx.restored.len() {
            let (state, frames) = StagedOutput::restore(cx, subtask);
            head = Some(serde_json::from_slice(state).map_err(|_| {
                topic.cannot_resume("its saved state is unreadable", "restore another checkpoint")
            })?);
            all = all.chain(frames);
        }
        Ok(head.map(|head| Batch { head, records: Records::new(all) }))
    }

    pub fn is_empty(&self) -> bool {
        self.records.frames.is_empty()
    }

    /// From which byte on a restored batch has yet to be sent, given the mark that the brokers have.
    pub fn due_from(&self, mark: Option<&str>, topic: &Topic) -> Result<Option<u64>> {
        let Head { before, after, time, .. } = &self.head;
        let why = match mark.map(|mark| self.head.sent(mark)) {
            _ if mark == Some(after) => return Ok(None),
            Some(Some(sent)) => return Ok((!self.is_empty()).then_some(sent)),
            Some(None) => "has output from after this checkpoint, which would repeat",
            None if self.is_empty() => return Ok(None),
            None if before.is_none() && now_millis() - time < SURELY_KEPT => return Ok(Some(0)),
            None => {
                "may or may not have this checkpoint's output: the brokers no longer have the \
                 offset that tells"
            }
        };
        Err(topic.cannot_resume(format!("topic {} {why}", topic.name()), REMEDY))
    }

    /// Its records, without those known to have reached the topic that they were meant for.
    pub fn unless_sent(self, topic: &Arc<Topic>) -> Result<Option<Records>> {
        let Head { topic: old, transactional_id, .. } = &self.head;
        if self.is_empty() {
            return Ok(None);
        }
        let commit_log = CommitLog { topic: topic.clone(), id: transactional_id.clone() };
        let mark = commit_log.peek(old, "read_uncommitted")?;
        // Any other mark is of all these records, or of later output, which is sent only after them.
        let Some(sent) = mark.map_or(Some(0), |mark| self.head.sent(&mark)) else {
            return Ok(None);
        };
        let (step, new) = (&topic.step, topic.name());
        tracing::warn!(
            "step `{step}`: the checkpoint has output that {old} may lack; it goes to {new}"
        );
        Ok(Some(Records::new(self.records.frames.skip(sent))))
    }
}

/// A token that no other run has.
pub fn unique_token() -> String {
    let random = || RandomState::new().hash_one(now_millis());
    format!("{:016x}{:016x}", random(), random())
}

/// One sink's marks.
pub struct CommitLog {
    pub topic: Arc<Topic>,
    /// The transactional id, and the name of the group.
    pub id: String,
}

impl CommitLog {
    pub fn open(topic: &Arc<Topic>, restored: Option<&Batch>) -> Self {
        let given = topic.settings.properties.get("transactional.id").cloned();
        let Some(batch) = restored else {
            let id = given.unwrap_or_else(|| format!("wasmill-{}", unique_token()));
            return CommitLog { topic: topic.clone(), id };
        };
        let id = batch.head.transactional_id.clone();
        if given.is_some_and(|given| given != id) {
            let step = &topic.step;
            tracing::warn!("step `{step}` keeps the transactional id of its checkpoint, {id}");
        }
        CommitLog { topic: topic.clone(), id }
    }

    /// Checks a restored batch without fencing, so that a refused start harms no running job.
    pub fn due_from(&self, batch: &Batch) -> Result<Option<u64>> {
        let topic = &self.topic;
        let check =
            |isolation| batch.due_from(self.peek(topic.name(), isolation)?.as_deref(), topic);
        // The first look does not wait for an open transaction, and so may miss one that is ending.
        match check("read_uncommitted") {
            Err(Error::Refused(_)) => check("read_committed"),
            checked => checked,
        }
    }

    pub fn client(&self, isolation: &str) -> Result<Client<BaseConsumer>> {
        self.topic.consumer(&self.id, &[("isolation.level", isolation)])
    }

    fn peek(&self, topic: &str, isolation: &str) -> Result<Option<String>> {
        let client = self.client(isolation)?;
        let mark = self.read(&client, topic);
        client.close();
        let id = &self.id;
        mark.map_err(|error| {
            self.topic.error(format!("the offset of group {id} is unknown: {error}"))
        })
    }

    pub fn read(&self, client: &BaseConsumer, topic: &str) -> KafkaResult<Option<String>> {
        let mut list = TopicPartitionList::new();
        list.add_partition(&topic.replace('\0', ""), 0);
        let list = client.committed_offsets(list, self.topic.request_timeout())?;
        let answers = list.elements();
        let Some(answer) = answers.first() else { return Ok(None) };
        answer.error()?;
        Ok(matches!(answer.offset(), Offset::Offset(_)).then(|| answer.metadata().to_owned()))
    }

    /// The offset that carries `mark`.
    pub fn entry(&self, mark: &str) -> TopicPartitionList {
        let list = self.topic.list([(0, Offset::Offset(0))]);
        list.elements().iter_mut().for_each(|offset| offset.set_metadata(mark));
        list
    }
}

//! Where each partition begins and ends: by a checkpoint, or else by the job's settings.

use std::collections::BTreeMap;

use rdkafka::consumer::Consumer;
use serde::{Deserialize, Serialize};
use wasmill_engine::Result;

use super::offsets::Offsets;
use crate::kafka::KafkaOffset;
use crate::kafka::admin::Description;
use crate::kafka::client::{Topic, now_millis};

const REMEDY: &str = "restore another checkpoint";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub partition: i32,
    /// The first offset that has not been read.
    pub next: i64,
    /// In a bounded read, the first offset that will not be.
    pub end: Option<i64>,
    /// In a run that catches up, the first offset that is left to the next run.
    #[serde(skip)]
    pub goal: Option<i64>,
    /// In such a run, an epoch millisecond by which all records before `goal` had been written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_by: Option<i64>,
}

impl Cursor {
    pub fn new(partition: i32, next: i64, end: Option<i64>) -> Self {
        Cursor { partition, next, end, goal: None, written_by: None }
    }

    /// The first offset that this run does not read.
    #[inline]
    pub fn limit(&self) -> i64 {
        self.end.or(self.goal).unwrap_or(i64::MAX)
    }

    /// Whether this run reads no more of it.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.next >= self.limit()
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }
}

/// One subtask's state, or that of all together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    topic: String,
    pub topic_id: Option<String>,
    cluster: Option<String>,
    pub until: Option<KafkaOffset>,
    pub partitions: Vec<Cursor>,
}

/// The cursors of the topic that was `found`. In a run that `catches_up`, each has a goal.
pub fn settle(
    offsets: &Offsets,
    found: &Description,
    restored: &[&[u8]],
    catches_up: bool,
) -> Result<Saved> {
    let (topic, count) = (&offsets.topic, found.partitions);
    let (start, until) = (topic.settings.start, topic.settings.until);
    let cluster = offsets.client.client().fetch_cluster_id(topic.request_timeout());
    let saved = restore(topic, cluster.as_deref(), restored)?;
    if saved.as_ref().is_some_and(|saved| found.replaces(saved.topic_id.as_deref())) {
        let why = format!("topic {} was deleted and made anew since the checkpoint", topic.name());
        return Err(topic.cannot_resume(why, REMEDY));
    }
    let known = saved.iter().flat_map(|saved| &saved.partitions);
    let known: BTreeMap<_, _> = known.map(|cursor| (cursor.partition, *cursor)).collect();
    if let Some(gone) = known.keys().find(|partition| !(0..count).contains(partition)) {
        let why = format!("topic {} has no partition {gone} any more", topic.name());
        return Err(topic.cannot_resume(why, REMEDY));
    }
    for (key, place) in [("start", start.filter(|_| saved.is_none())), ("until", until)] {
        if matches!(place, Some(KafkaOffset::Time(time)) if time > now_millis()) {
            let why = format!("`{key}` is in the future, and is looked up when the job starts");
            return Err(topic.refusal(why, "give a time that has passed"));
        }
    }

    let find = |place| offsets.insist(place, 0..count);
    let oldest = find(KafkaOffset::Earliest)?;
    let begins = match start {
        // All records of a partition that is new to a checkpoint are unread, even those that are gone.
        _ if saved.is_some() => vec![0; oldest.len()],
        Some(start) => find(start)?,
        None => oldest.clone(),
    };
    let keeps_bound = saved.as_ref().is_some_and(|saved| saved.until == until);
    let bounds = until.filter(|_| !keeps_bound).map(find).transpose()?;
    let newest = find(KafkaOffset::Latest)?;
    let mut partitions = Vec::new();
    for partition in 0..count {
        let (index, known) = (partition as usize, known.get(&partition));
        let end = match known {
            Some(known) if keeps_bound => known.end,
            // It was added after the bound was set.
            None if keeps_bound && until.is_some() => continue,
            _ => bounds.as_ref().map(|bounds| bounds[index]),
        };
        let mut cursor = Cursor::new(partition, known.map_or(begins[index], |it| it.next), end);
        check(topic, cursor, oldest[index], newest[index])?;
        if catches_up {
            // One that the job has never had a record of counts as quiet for any time.
            let earlier = known.map_or(Some(0), |known| known.written_by);
            cursor.goal = Some(newest[index]);
            cursor.written_by = earlier.filter(|_| cursor.is_done()).or(Some(now_millis()));
        }
        partitions.push(cursor);
    }
    Ok(Saved {
        topic: topic.name().to_owned(),
        topic_id: found.id.clone(),
        cluster,
        until,
        partitions,
    })
}

/// The subtasks' states as one, if they are of this very topic.
pub fn restore(topic: &Topic, cluster: Option<&str>, restored: &[&[u8]]) -> Result<Option<Saved>> {
    let states = restored.iter().map(|state| serde_json::from_slice(state));
    let states = states.collect::<Result<Vec<Saved>, _>>().map_err(|error| {
        topic.cannot_resume(format!("its saved state is unreadable: {error}"), REMEDY)
    })?;
    let Some(saved) = states.into_iter().reduce(|mut all, next| {
        all.partitions.extend(next.partitions);
        all
    }) else {
        return Ok(None);
    };
    let why = match saved.cluster.as_deref().zip(cluster) {
        _ if saved.topic != topic.name() => format!("topic {}, not {}", saved.topic, topic.name()),
        Some((was, is)) if was != is => format!("the cluster {was}, not {is}"),
        _ => return Ok(Some(saved)),
    };
    Err(topic.cannot_resume(format!("the checkpoint has offsets of {why}"), "change the job back"))
}

fn check(topic: &Topic, cursor: Cursor, oldest: i64, newest: i64) -> Result {
    let Cursor { partition, next, end, .. } = cursor;
    let needed = end.unwrap_or(next);
    let why = if cursor.has_ended() {
        return Ok(());
    } else if next < oldest {
        format!("has lost offsets {next} to {}, which the job had not read", oldest - 1)
    } else if needed > newest {
        format!("ends at offset {newest}, and once had {needed}; it may have been made anew")
    } else {
        return Ok(());
    };
    Err(topic.cannot_resume(format!("topic {}, partition {partition} {why}", topic.name()), REMEDY))
}

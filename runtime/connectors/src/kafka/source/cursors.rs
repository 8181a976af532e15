//! Where each partition begins and ends: by a checkpoint, or else by the job's settings.

use std::collections::BTreeMap;

use rdkafka::consumer::Consumer;
use serde::{Deserialize, Serialize};
use wasmill_engine::Result;

use super::offsets::Offsets;
use crate::kafka::KafkaOffset;
use crate::kafka::client::{Topic, now_millis};

pub const START_ANEW: &str = "start anew with `--fresh`, and with `start` set to where to begin";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub partition: i32,
    /// The first offset that has not been read.
    pub next: i64,
    /// In a bounded read, the first offset that will not be.
    pub end: Option<i64>,
}

impl Cursor {
    pub fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }
}

/// One subtask's state, or that of all together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    topic: String,
    cluster: Option<String>,
    pub until: Option<KafkaOffset>,
    pub partitions: Vec<Cursor>,
}

/// The cursors of a topic that has `count` partitions.
pub fn settle(offsets: &Offsets, count: i32, restored: &[&[u8]]) -> Result<Saved> {
    let topic = &offsets.topic;
    let (start, until) = (topic.settings.start, topic.settings.until);
    let cluster = offsets.client.client().fetch_cluster_id(topic.patience());
    let saved = restore(topic, cluster.as_deref(), restored)?;
    let known = saved.iter().flat_map(|saved| &saved.partitions);
    let known: BTreeMap<_, _> = known.map(|cursor| (cursor.partition, *cursor)).collect();
    if let Some(gone) = known.keys().find(|partition| !(0..count).contains(partition)) {
        let why = format!("topic {} has no partition {gone} any more", topic.name());
        return Err(topic.refusal(why, START_ANEW));
    }
    for (key, place) in [("start", start.filter(|_| saved.is_none())), ("until", until)] {
        if matches!(place, Some(KafkaOffset::Time(time)) if time > now_millis()) {
            let why = format!("`{key}` is in the future, and is looked up when the job starts");
            return Err(topic.refusal(why, "give a time that has passed"));
        }
    }

    let find = |place| offsets.insist(place, 0..count);
    let oldest = find(KafkaOffset::Earliest)?;
    // A partition that is new to a checkpoint has only records that are new to the job.
    let begins = start.filter(|_| saved.is_none()).map_or_else(|| Ok(oldest.clone()), find)?;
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
        let cursor =
            Cursor { partition, next: known.map_or(begins[index], |known| known.next), end };
        check(topic, cursor, oldest[index], newest[index])?;
        partitions.push(cursor);
    }
    Ok(Saved { topic: topic.name().to_owned(), cluster, until, partitions })
}

/// The subtasks' states as one, if they are of this very topic.
fn restore(topic: &Topic, cluster: Option<&str>, restored: &[&[u8]]) -> Result<Option<Saved>> {
    let states = restored.iter().map(|state| serde_json::from_slice(state));
    let states = states.collect::<Result<Vec<Saved>, _>>().map_err(|error| {
        topic.refusal(format!("its saved state is unreadable: {error}"), START_ANEW)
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
    let help = "change the job back, or start it anew with `--fresh`";
    Err(topic.refusal(format!("the checkpoint has offsets of {why}"), help))
}

fn check(topic: &Topic, cursor: Cursor, oldest: i64, newest: i64) -> Result {
    let Cursor { partition, next, end } = cursor;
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
    Err(topic.refusal(format!("topic {}, partition {partition} {why}", topic.name()), START_ANEW))
}

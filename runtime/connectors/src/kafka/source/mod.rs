//! The source. Each subtask has a consumer, whose queue it empties without ever waiting. One more
//! client, the scout, does on its own thread whatever needs an answer from a broker.

mod cursors;
mod offsets;
mod reader;
mod scout;

use std::sync::{Arc, mpsc};
use std::task::Waker;

use offsets::Offsets;
use rdkafka::consumer::Consumer;
use reader::Reader;
use scout::{Scout, Subtask};
use wasmill_engine::Result;
use wasmill_engine::connector::{InputStatus, OpenContext, SourceOutput, SourceReader};

use super::client::Topic;
use super::{Delivery, Kafka, KafkaOffset, Role};
use crate::Format;

pub(super) fn open(
    settings: &Kafka,
    format: Format,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SourceReader>>> {
    if cx.ended {
        return Ok((0..cx.parallelism).map(|_| Box::new(Ended) as _).collect());
    }
    // With no checkpoint, a restart from these passes over records that a crash has lost.
    let may_skip = matches!(settings.start, Some(KafkaOffset::Latest | KafkaOffset::Committed));
    let needs_checkpoints = |delivery| delivery == Delivery::ExactlyOnce || may_skip;
    if settings.delivery.is_some_and(needs_checkpoints) && !cx.checkpointing {
        let why = "its `delivery` needs checkpoints; add `[checkpoint]`";
        return Err(wasmill_engine::Error::Invalid(format!("step `{}`: {why}", cx.step)));
    }
    if settings.start == Some(KafkaOffset::Committed) && !cx.checkpointing {
        tracing::warn!(
            "step `{}`: without checkpoints, offsets are committed for records that may not have \
             reached a sink, and a crash loses those",
            cx.step
        );
    }
    let topic = Topic::new(settings, Role::Source, cx.step);
    // The client wants a group's name even though it joins none.
    let group = settings.group.as_deref().unwrap_or("wasmill");
    // So that a partition's end lies beyond open transactions, and what was committed behind them.
    let client = topic.consumer(group, &[("isolation.level", "read_uncommitted")])?;
    let partitions = topic.find(&client.events, |name, wait| client.fetch_metadata(name, wait))?;
    let offsets = Offsets { topic: topic.clone(), client };
    let whole = cursors::settle(&offsets, partitions, &cx.restored)?;

    let (mut subtasks, mut shares) = (Vec::new(), Vec::new());
    for index in 0..cx.parallelism {
        let mut share = whole.clone();
        share.partitions.retain(|cursor| owner(cursor.partition, cx.parallelism) == index);
        let (consumer, (news, inbox)) = (Arc::new(topic.consumer(group, &[])?), mpsc::channel());
        let subtask = Subtask { consumer: consumer.clone(), news };
        subtask.assign(&topic, &share.partitions).map_err(|error| topic.error(error))?;
        subtasks.push(subtask);
        shares.push((share, consumer, inbox));
    }
    let scout = Scout::spawn(offsets, subtasks, partitions, cx.idle)?;
    let reader = |(share, consumer, inbox)| {
        Box::new(Reader::new(share, consumer, inbox, scout.clone(), format, cx)) as _
    };
    Ok(shares.into_iter().map(reader).collect())
}

/// The subtask that reads `partition`.
fn owner(partition: i32, parallelism: usize) -> usize {
    partition as usize % parallelism
}

/// The reader of a restored job whose input had ended.
struct Ended;

impl SourceReader for Ended {
    fn poll(&mut self, _: &Waker, _: &mut SourceOutput<'_>) -> Result<InputStatus> {
        Ok(InputStatus::EndOfInput)
    }

    fn stop(&mut self) {}

    fn is_empty(&self) -> bool {
        true
    }
}

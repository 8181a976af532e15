//! The source. Each subtask has a consumer, whose queue it empties without ever waiting. Whatever
//! needs an answer from a broker is done by the monitor's thread or by the group's.

mod cursors;
mod fetched;
mod group;
mod monitor;
mod offsets;
mod progress;
mod reader;
mod values;

use std::sync::{Arc, mpsc};
use std::task::Waker;

use cursors::Cursor;
use fetched::Fetched;
use group::Group;
use monitor::{Monitor, Subtask};
use offsets::Offsets;
use progress::GroupProgress;
use rdkafka::consumer::Consumer;
use reader::Reader;
use values::Values;
use wasmill_engine::Result;
use wasmill_engine::connector::{
    BarrierEvent, InputStatus, OpenContext, ReaderStatus, SourceOutput, SourceReader,
};

use super::admin::Admin;
use super::client::Topic;
use super::{Delivery, Kafka, KafkaOffset, Role};
use crate::Format;

pub(super) fn open(
    settings: &Kafka,
    format: Format,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SourceReader>>> {
    let topic = Topic::new(settings, Role::Source, cx.step);
    if cx.ended {
        return Ended::readers(&topic, cx);
    }
    // With no checkpoint, a restart from there passes over records that a crash has lost.
    let may_skip = settings.start == Some(KafkaOffset::Latest);
    let needs_checkpoints = |delivery| delivery == Delivery::ExactlyOnce || may_skip;
    if settings.delivery.is_some_and(needs_checkpoints) && !cx.checkpointing {
        let why = "its `delivery` needs checkpoints; add `[checkpoint]`";
        return Err(wasmill_engine::Error::Invalid(format!("step `{}`: {why}", cx.step)));
    }
    let values = Values::new(&topic, format, cx.max_record)?;
    // The client wants a group's name even though it joins none.
    let group = settings.group.as_deref().unwrap_or("wasmill");
    // So that a partition's end lies beyond open transactions, and what was committed behind them.
    let client = topic.consumer(group, &[("isolation.level", "read_uncommitted")])?;
    topic.find(&client.events, |name, wait| client.fetch_metadata(name, wait))?;
    let mut admin = Admin::new(&topic);
    let found = admin.describe(client.client()).map_err(|code| topic.error(code))?;
    let offsets = Offsets { topic: topic.clone(), client };
    let whole = cursors::settle(&offsets, &found, &cx.restored, catches_up(settings.until, cx))?;

    let (mut subtasks, mut shares) = (Vec::new(), Vec::new());
    for index in 0..cx.parallelism {
        let mut share = whole.clone();
        share.partitions.retain(|cursor| owner(cursor.partition, cx.parallelism) == index);
        let (consumer, (updates, inbox)) = (Arc::new(topic.consumer(group, &[])?), mpsc::channel());
        let subtask = Subtask { consumer: consumer.clone(), updates };
        subtask.assign(&topic, &share.partitions).map_err(|error| topic.error(error))?;
        subtasks.push(subtask);
        shares.push((share, consumer, inbox));
    }
    let group = Group::spawn(&topic, found.id.clone())?;
    let monitor = Monitor::spawn(offsets, admin, subtasks, found, cx)?;
    let mut readers = Vec::new();
    for (index, (share, consumer, inbox)) in shares.into_iter().enumerate() {
        let fetched = Fetched::new(consumer, monitor.clone(), index);
        let progress = group.clone().map(|group| GroupProgress::new(group, cx.checkpointing));
        let reader =
            Reader::new(topic.clone(), share, fetched, inbox, progress, values.clone(), cx);
        readers.push(Box::new(reader) as _);
    }
    Ok(readers)
}

/// Whether the source stops at what the topic holds now. With `until` it has an end of its own.
fn catches_up(until: Option<KafkaOffset>, cx: &OpenContext<'_>) -> bool {
    cx.until_caught_up && until.is_none()
}

/// The subtask that reads `partition`.
fn owner(partition: i32, parallelism: usize) -> usize {
    partition as usize % parallelism
}

/// The reader of a restored job whose input had ended.
struct Ended {
    /// The last offsets, which the group may lack.
    uncommitted: Option<(Group, Vec<Cursor>)>,
}

impl Ended {
    fn readers(topic: &Arc<Topic>, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let mut uncommitted = None;
        if topic.settings.group.is_some()
            && let Some(saved) = cursors::restore(topic, None, &cx.restored)?
        {
            uncommitted = Group::spawn(topic, saved.topic_id)?.zip(Some(saved.partitions));
        }
        let reader = |_| Box::new(Ended { uncommitted: uncommitted.take() }) as _;
        Ok((0..cx.parallelism).map(reader).collect())
    }
}

impl SourceReader for Ended {
    fn poll(&mut self, _: &Waker, _: &mut SourceOutput<'_>) -> Result<InputStatus> {
        Ok(InputStatus::EndOfInput)
    }

    fn stop(&mut self, _drain: bool) {}

    fn status(&self) -> ReaderStatus {
        ReaderStatus { is_empty: true, ..ReaderStatus::default() }
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        let due = self.uncommitted.take_if(|_| matches!(event, BarrierEvent::Passed(_)));
        due.map_or(Ok(()), |(group, cursors)| group.commit_last(cursors))
    }
}

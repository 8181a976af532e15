//! The sink. At least once, each subtask has a producer and sends as it goes. Exactly once, the
//! subtasks stage their records in the checkpoint, and one committer sends them all in a transaction.

mod commit_log;
mod committer;
mod direct;
mod encode;
mod limits;
mod records;
mod sender;
mod set_aside;
mod staged;
mod transaction;

use commit_log::{Batch, CommitLog};
use direct::DirectWriter;
use encode::Encoder;
use limits::Limits;
use rdkafka::producer::Producer;
use sender::Sender;
use set_aside::remove_refused;
use staged::StagedWriter;
use wasmill_engine::Result;
use wasmill_engine::connector::{OpenContext, SinkWriter};

use super::client::Topic;
use super::{Delivery, Kafka, Role};
use crate::Format;
use crate::schema::Serializer;
use crate::sink::staging::Stager;

pub(super) fn open(
    settings: &Kafka,
    format: Format,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SinkWriter>>> {
    let topic = Topic::new(settings, Role::Sink, cx.step);
    let first = topic.producer(&[])?;
    topic.find(&first.events, |name, wait| first.client().fetch_metadata(name, wait))?;
    let limits = Limits::read(&topic, &first);
    let retry = topic.retry(topic.request_timeout());
    let open = || Serializer::open(format, &settings.schemas, topic.name(), retry);
    let serializer = format.has_schema().then(open).transpose().map_err(|why| topic.error(why))?;
    let in_transactions = cx.checkpointing && settings.delivery != Some(Delivery::AtLeastOnce);
    let mut senders = Vec::new();
    if in_transactions || limits.batch_size.is_some() {
        first.close();
    } else {
        senders.push(Sender::with_client(first, &topic, limits));
    }

    // What the checkpoint had staged for transactions that this run does not go on with.
    let mut orphans = None;
    let mut restored = Batch::restore(&topic, cx)?;
    if let Some(batch) = restored.take_if(|b| !in_transactions || b.head.topic != topic.name())
        && let Some(mut records) = batch.unless_sent(&topic)?
    {
        remove_refused(&mut records, 0, &topic, limits)?;
        orphans = Some(records.reader(0, &topic));
    }
    let encoder = || Encoder::new(&topic, format, serializer.clone(), limits);
    if in_transactions {
        let commit_log = CommitLog::open(&topic, restored.as_ref());
        if let Some(batch) = &mut restored
            && let Some(position) = commit_log.due_from(batch)?
        {
            remove_refused(&mut batch.records, position, &topic, limits)?;
        }
        let writer = |link| {
            let mut stager = Stager::new(cx).expect("the job takes checkpoints");
            // They are copied, since the restored checkpoint may be removed before they are sent.
            if let Some(orphans) = orphans.take() {
                orphans.for_each_block(|frames| stager.write(frames))?;
            }
            Ok(Box::new(StagedWriter::new(link, encoder(), stager)) as _)
        };
        let links = committer::spawn_for(commit_log, limits, restored, cx.parallelism)?;
        return links.into_iter().map(writer).collect();
    }
    while senders.len() < cx.parallelism {
        senders.push(Sender::new(&topic, limits, None)?);
    }
    let writer = |sender| DirectWriter::new(sender, encoder(), orphans.take());
    Ok(senders.into_iter().map(writer).map(|writer| Box::new(writer) as _).collect())
}

//! The sink. At least once, each subtask has a producer and sends as it goes. Exactly once, the
//! subtasks stage their records in the checkpoint, and one committer sends them all in a transaction.

mod commit_log;
mod committer;
mod direct;
mod encode;
mod limits;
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

pub(super) fn open(
    settings: &Kafka,
    format: Format,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SinkWriter>>> {
    let topic = Topic::new(settings, Role::Sink, cx.step);
    let first = topic.producer(&[])?;
    topic.find(&first.events, |name, wait| first.client().fetch_metadata(name, wait))?;
    let limits = Limits::read(&topic, &first);
    let in_transactions = cx.checkpointing && settings.delivery != Some(Delivery::AtLeastOnce);
    let mut senders = Vec::new();
    if in_transactions || limits.batch_size.is_some() {
        first.close();
    } else {
        senders.push(Sender::with_client(first, &topic, limits));
    }

    // What the checkpoint had staged for transactions that this run does not go on with.
    let mut orphans = Vec::new();
    let mut restored = Batch::restore(&topic, &cx.restored)?;
    if let Some(batch) = restored.take_if(|b| !in_transactions || b.head.topic != topic.name()) {
        orphans = batch.unless_sent(&topic)?;
        remove_refused(std::slice::from_mut(&mut orphans), &topic, &limits)?;
    }
    let encoder = || Encoder::new(&topic, format, limits);
    if in_transactions {
        let commit_log = CommitLog::open(&topic, restored.as_ref());
        if let Some(batch) = &mut restored
            && commit_log.lacks(batch)?
        {
            remove_refused(&mut batch.parts, &topic, &limits)?;
        }
        let links = committer::spawn_for(commit_log, limits, restored, cx.parallelism)?.into_iter();
        let writer = |link| StagedWriter::new(link, encoder(), std::mem::take(&mut orphans));
        return Ok(links.map(writer).map(|writer| Box::new(writer) as _).collect());
    }
    while senders.len() < cx.parallelism {
        senders.push(Sender::new(&topic, limits, None)?);
    }
    let writer = |sender| DirectWriter::new(sender, encoder(), std::mem::take(&mut orphans));
    Ok(senders.into_iter().map(writer).map(|writer| Box::new(writer) as _).collect())
}

//! The sink. At least once, each subtask has a producer and sends as it goes. Exactly once, the
//! subtasks stage their records in the checkpoint, and one committer sends them all in a transaction.

mod committer;
mod direct;
mod encode;
mod ledger;
mod sender;
mod staged;
mod transaction;

use direct::DirectWriter;
use encode::Encoder;
use ledger::{Batch, Ledger};
use rdkafka::producer::Producer;
use sender::Sender;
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
    let first = Sender::new(&topic, None)?;
    topic.find(&first.client.events, |name, wait| {
        first.client.client().fetch_metadata(name, wait)
    })?;
    let in_transactions = cx.checkpointing && settings.delivery != Some(Delivery::AtLeastOnce);

    // What the checkpoint had staged for transactions that this run does not go on with.
    let mut orphans = Vec::new();
    let mut restored = Batch::restore(&topic, &cx.restored)?;
    if let Some(batch) = restored.take_if(|b| !in_transactions || b.head.topic != topic.name()) {
        orphans = batch.unless_sent(&topic)?;
    }
    let encoder = || Encoder::new(&topic, format);
    if in_transactions {
        let ledger = Ledger::open(&topic, restored.as_ref())?;
        let links = committer::spawn_for(ledger, restored, cx.parallelism)?.into_iter();
        let writer = |link| StagedWriter::new(link, encoder(), std::mem::take(&mut orphans));
        return Ok(links.map(writer).map(|writer| Box::new(writer) as _).collect());
    }
    let senders = (1..cx.parallelism).map(|_| Sender::new(&topic, None));
    let writer = |sender: Result<Sender>| {
        Ok(Box::new(DirectWriter::new(sender?, encoder(), std::mem::take(&mut orphans))) as _)
    };
    [Ok(first)].into_iter().chain(senders).map(writer).collect()
}

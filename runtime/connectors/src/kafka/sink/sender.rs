//! A producer that takes encoded frames, and counts them until a broker has them.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use wasmill_abi::{Frame, Frames};
use wasmill_engine::Result;

use crate::kafka::client::{Client, Topic, code, spawn};
use crate::kafka::events::Happened;

/// Why records did not reach the topic.
pub struct Failure {
    pub code: Code,
    pub why: String,
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        let hint = match code {
            Code::InvalidRecord => "; a compacted topic takes no record without a key",
            Code::MessageSizeTooLarge => "; raise the topic's `max.message.bytes`",
            _ => "",
        };
        Failure { code, why: format!("{code}{hint}") }
    }
}

impl From<KafkaError> for Failure {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Transaction(error) => Failure { code: error.code(), why: error.string() },
            error => code(&error).into(),
        }
    }
}

pub struct Sender {
    pub client: Arc<Client<BaseProducer>>,
    topic: Arc<Topic>,
    in_flight: usize,
}

impl Sender {
    pub fn new(topic: &Arc<Topic>, transactional_id: Option<&str>) -> Result<Self> {
        let client = Arc::new(topic.producer(transactional_id)?);
        Ok(Sender { client, topic: topic.clone(), in_flight: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.in_flight == 0
    }

    /// Queues records until the client's queue is full. Returns how many bytes it took.
    pub fn send(&mut self, frames: &[u8]) -> Result<usize, Failure> {
        let mut taken = 0;
        for frame in Frames::new(frames) {
            let record = BaseRecord {
                topic: self.topic.name(),
                partition: None,
                key: frame.key(),
                payload: frame.value(),
                // To the client, zero stands for the time of sending.
                timestamp: frame.time().map(|time| time.max(1)),
                headers: headers(frame),
                delivery_opaque: (),
            };
            match self.client.send(record) {
                Ok(()) => self.in_flight += 1,
                Err((error, _)) if code(&error) == Code::QueueFull && !self.is_done() => break,
                Err((error, _)) => {
                    // An event may have the cause, of which this is only the effect.
                    self.listen(Duration::ZERO)?;
                    return Err(error.into());
                }
            }
            taken += frame.bytes().len();
        }
        Ok(taken)
    }

    /// Adds a group's offsets to the open transaction.
    ///
    /// If the group's coordinator goes away during this call, librdkafka may never return, whatever
    /// its timeout. So the call has a thread that can be left behind. That thread commits nothing,
    /// and the next producer fences it.
    pub fn send_offsets(
        &self,
        offsets: TopicPartitionList,
        group: Arc<ConsumerGroupMetadata>,
    ) -> Result<(), Failure> {
        let (client, wait) = (self.client.clone(), self.topic.patience());
        let (reply, answer) = mpsc::channel();
        spawn(format!("offsets {}", self.topic.step), move || {
            _ = reply.send(client.send_offsets_to_transaction(&offsets, &group, wait));
        })
        .map_err(|error| Failure { code: Code::Fail, why: error.to_string() })?;
        Ok(answer.recv_timeout(wait).map_err(|_| Code::OperationTimedOut)??)
    }

    /// Takes the client's events, waiting up to `wait` for the first.
    pub fn listen(&mut self, mut wait: Duration) -> Result<(), Failure> {
        while let Some(mut event) = self.client.events.next(std::mem::take(&mut wait)) {
            match event.read() {
                Happened::Delivered(count) => self.in_flight -= count,
                Happened::Undelivered(code) => return Err(code.into()),
                Happened::Trouble(trouble) if trouble.is_fatal => {
                    return Err(Failure { code: trouble.code, why: trouble.reason });
                }
                Happened::Trouble(trouble) => self.topic.warn(trouble.reason),
                Happened::Logged(line) => self.topic.log(&line),
                Happened::Fetched(_) | Happened::Other => {}
            }
        }
        Ok(())
    }
}

fn headers(frame: Frame<'_>) -> Option<OwnedHeaders> {
    frame.attrs().headers().fold(None, |all, header| {
        let key = &String::from_utf8_lossy(header.name);
        Some(all.unwrap_or_default().insert(Header { key, value: header.value }))
    })
}

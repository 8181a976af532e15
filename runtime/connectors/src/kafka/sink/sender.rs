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

use super::limits::Limits;
use crate::kafka::TIME_HEADER;
use crate::kafka::client::{Client, Topic, code, now_millis, spawn};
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
            Code::MessageSizeTooLarge => {
                "; raise the topic's `max.message.bytes`, or set the property `message.max.bytes` to it"
            }
            Code::InvalidTimestamp => "; see the topic's `message.timestamp.*.max.ms`",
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
    limits: Limits,
    in_flight: usize,
    has_restamped: bool,
}

impl Sender {
    pub fn new(topic: &Arc<Topic>, limits: Limits, transactional_id: Option<&str>) -> Result<Self> {
        let batch_size = limits.batch_size.map(|size| size.to_string());
        let mut changes = Vec::new();
        changes.extend(batch_size.as_deref().map(|size| ("batch.size", size)));
        changes.extend(transactional_id.map(|id| ("transactional.id", id)));
        Ok(Sender::with_client(topic.producer(&changes)?, topic, limits))
    }

    /// The batches of `client` must fit `limits`.
    pub fn with_client(client: Client<BaseProducer>, topic: &Arc<Topic>, limits: Limits) -> Self {
        let (client, topic) = (Arc::new(client), topic.clone());
        Sender { client, topic, limits, in_flight: 0, has_restamped: false }
    }

    pub fn is_done(&self) -> bool {
        self.in_flight == 0
    }

    /// Queues records until the client's queue is full. Returns how many bytes it took.
    pub fn send(&mut self, frames: &[u8]) -> Result<usize, Failure> {
        // Settled here and not when a record is staged, since it may be sent days after that.
        let timestamps = self.limits.timestamps(now_millis());
        let mut taken = 0;
        for frame in Frames::new(frames) {
            let (mut time, mut headers) = (frame.time(), headers(frame));
            if let Some(time) = time.take_if(|time| !timestamps.contains(time)) {
                headers = Some(self.with_time(headers.unwrap_or_default(), time));
            }
            let record = BaseRecord {
                topic: self.topic.name(),
                partition: None,
                key: frame.key(),
                payload: frame.value(),
                // To the client, zero stands for the time of sending.
                timestamp: time.map(|time| time.max(1)),
                headers,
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

    /// Adds the header for a time that cannot be the record's timestamp.
    fn with_time(&mut self, headers: OwnedHeaders, time: i64) -> OwnedHeaders {
        if !std::mem::replace(&mut self.has_restamped, true) {
            tracing::info!(
                "step `{}`: records with a timestamp that topic {} would refuse or soon delete get \
                 the time of sending, and keep their own in the header `{TIME_HEADER}`",
                self.topic.step,
                self.topic.name()
            );
        }
        headers.insert(Header { key: TIME_HEADER, value: Some(itoa::Buffer::new().format(time)) })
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
        let (client, wait) = (self.client.clone(), self.topic.request_timeout());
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

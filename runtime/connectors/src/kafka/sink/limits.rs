//! What a topic takes, and keeps once it has taken it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rdkafka::producer::{BaseProducer, Producer};
use wasmill_abi::Parts;
use wasmill_abi::attr::Attrs;

use crate::kafka::TIME_HEADER;
use crate::kafka::admin::Admin;
use crate::kafka::client::Topic;

const MINUTE: i64 = 60 * 1000;
/// From version 4 on, a broker by default refuses a timestamp that is an hour ahead of its clock.
const MAX_AHEAD: i64 = 50 * MINUTE;
/// How old a timestamp may be if the topic's retention is unknown.
const ASSUMED_MAX_AGE: i64 = MINUTE;
/// librdkafka's default for both `message.max.bytes` and `batch.size`.
const CLIENT_MAX_BYTES: u64 = 1_000_000;
/// The most that the client adds to a record, when it holds that against `message.max.bytes`.
const RECORD_OVERHEAD: usize = 36;
const BATCH_HEADER: usize = 61;
/// [`TIME_HEADER`] with two lengths and the longest time.
const TIME_HEADER_LEN: usize = TIME_HEADER.len() + 2 + "-253402300799999".len();

#[derive(Clone, Copy)]
pub struct Limits {
    /// How far a timestamp may be behind the clock, and ahead of it.
    max_age: i64,
    max_ahead: i64,
    /// The client's `message.max.bytes`, and the topic's `max.message.bytes`.
    client_bytes: usize,
    topic_bytes: usize,
    is_compacted: bool,
    /// The `batch.size` that a producer needs, if the one that it would have is too large.
    pub batch_size: Option<usize>,
}

impl Limits {
    pub fn read(topic: &Arc<Topic>, producer: &BaseProducer) -> Self {
        let config = Admin::new(topic).config(producer.client()).unwrap_or_else(|code| {
            tracing::warn!(
                "step `{}`: cannot read the settings of topic {}, which takes the right \
                 `DescribeConfigs`: {code}; it is assumed to keep no record with an old timestamp",
                topic.step,
                topic.name()
            );
            BTreeMap::new()
        });
        Limits::of(topic, &config)
    }

    fn of(topic: &Topic, config: &BTreeMap<String, String>) -> Self {
        let text = |name: &str| config.get(name).map(String::as_str);
        let number = |name: &str| text(name)?.parse::<i64>().ok();
        // A negative limit stands for none.
        let limit = |name: &str| number(name).filter(|limit| *limit >= 0).unwrap_or(i64::MAX);
        let policy = text("cleanup.policy").unwrap_or("delete");

        // With half, a record is kept for at least half as long as one that is stamped on sending.
        let mut max_age = match number("retention.ms") {
            _ if !policy.contains("delete") => i64::MAX,
            Some(_) => limit("retention.ms") / 2,
            None => ASSUMED_MAX_AGE,
        };
        let mut max_ahead = if config.is_empty() { 0 } else { MAX_AHEAD };
        if text("message.timestamp.type") == Some("LogAppendTime") {
            max_age = i64::MAX;
        } else {
            // The margins are for the wait in the client, and for clocks that differ.
            let either = limit("message.timestamp.difference.max.ms");
            max_age = max_age.min(limit("message.timestamp.before.max.ms").min(either) / 2);
            max_ahead = max_ahead.min(limit("message.timestamp.after.max.ms").min(either) / 6 * 5);
        }

        let property = |name| topic.number(name).unwrap_or(CLIENT_MAX_BYTES) as usize;
        let client_bytes = property("message.max.bytes");
        let topic_bytes = limit("max.message.bytes").min(limit("segment.bytes")) as usize;
        // A batch can grow a little when the broker compresses it.
        let batch_size = (topic_bytes - topic_bytes / 32).max(1);
        let compresses = topic.settings.properties.iter().any(|(name, codec)| {
            (name.ends_with("compression.type") || name.ends_with("compression.codec"))
                && !matches!(codec.as_str(), "none" | "inherit")
        });
        Limits {
            max_age,
            max_ahead,
            client_bytes,
            // A broker measures a record as it is sent, so only it can judge a compressed one.
            topic_bytes: if compresses { usize::MAX } else { topic_bytes },
            is_compacted: policy.contains("compact"),
            batch_size: (batch_size < property("batch.size").min(client_bytes))
                .then_some(batch_size),
        }
    }

    /// The timestamps that a record can be sent with at the time `now`.
    pub fn timestamps(&self, now: i64) -> RangeInclusive<i64> {
        now.saturating_sub(self.max_age).max(0)..=now + self.max_ahead
    }

    /// Why Kafka would refuse `record`, whose attributes are its headers.
    #[inline]
    pub fn check(&self, record: &Parts<'_>) -> Result<(), String> {
        if self.is_compacted && record.key.is_none() {
            return Err(
                "a record is without a key, and the topic's `cleanup.policy` is `compact`; \
                        give every record a key"
                    .into(),
            );
        }
        // A byte of a header's name becomes three if it is not UTF-8.
        let most = data_len(record) + 3 * record.attrs.len() + TIME_HEADER_LEN + RECORD_OVERHEAD;
        if most + BATCH_HEADER <= self.topic_bytes.min(self.client_bytes) {
            return Ok(());
        }
        self.check_size(record)
    }

    #[cold]
    fn check_size(&self, record: &Parts<'_>) -> Result<(), String> {
        let (mut count, mut headers) = (0, 0);
        for header in Attrs::new(record.attrs).headers() {
            let name = String::from_utf8_lossy(header.name);
            headers += field_len(Some(name.as_bytes())) + field_len(header.value);
            count += 1;
        }
        let size = data_len(record) + headers;
        // Whether it gets this header is only known when it is sent.
        if record.time.is_some() {
            headers += TIME_HEADER_LEN;
            count += 1;
        }
        // Its attributes, timestamp and offset take a byte each when it is alone in a batch.
        let body =
            3 + field_len(record.key) + field_len(record.value) + varint_len(count) + headers;
        let limit = if BATCH_HEADER + varint_len(body) + body > self.topic_bytes {
            format!("the topic's `max.message.bytes`, {}; raise that", self.topic_bytes)
        } else if data_len(record) + headers + RECORD_OVERHEAD > self.client_bytes {
            format!("the property `message.max.bytes`, {}; raise that", self.client_bytes)
        } else {
            return Ok(());
        };
        Err(format!("a record of {size} bytes, with its framing, does not fit {limit}"))
    }
}

#[inline]
fn data_len(record: &Parts<'_>) -> usize {
    record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len)
}

/// The size of a key, a value or a part of a header, with its length.
fn field_len(field: Option<&[u8]>) -> usize {
    let len = field.map_or(0, <[u8]>::len);
    varint_len(len) + len
}

/// Kafka's varints have a sign bit, and seven bits a byte.
fn varint_len(number: usize) -> usize {
    (number * 2).max(1).ilog2() as usize / 7 + 1
}

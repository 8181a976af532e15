//! Asks the brokers for offsets. Every call waits for its answer.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use wasmill_engine::Result;

use crate::kafka::KafkaOffset;
use crate::kafka::client::{Client, Topic};

pub struct Offsets {
    pub topic: Arc<Topic>,
    pub client: Client<BaseConsumer>,
}

impl Offsets {
    /// The offset of `place` in each of `partitions`.
    pub fn find(&self, place: KafkaOffset, partitions: Range<i32>) -> KafkaResult<Vec<i64>> {
        let (topic, wait) = (&self.topic, self.topic.request_timeout());
        let list = |offset| topic.list(partitions.clone().map(|partition| (partition, offset)));
        let by_time = |time| self.client.offsets_for_times(list(time), wait);
        let (answer, fallback) = match place {
            KafkaOffset::Earliest => (by_time(Offset::Beginning)?, None),
            KafkaOffset::Latest => (by_time(Offset::End)?, None),
            KafkaOffset::Time(time) => {
                // The end comes first, so that no record can slip in between the two.
                let ends = self.find(KafkaOffset::Latest, partitions.clone())?;
                (by_time(Offset::Offset(time.max(0)))?, Some(ends))
            }
            KafkaOffset::Committed => (
                self.client.committed_offsets(list(Offset::Invalid), wait)?,
                Some(self.find(KafkaOffset::Earliest, partitions.clone())?),
            ),
        };
        let mut answers = answer.elements();
        answers.sort_by_key(|answer| answer.partition());
        let offsets = answers.iter().enumerate().map(|(index, answer)| {
            match (answer.error().map(|()| answer.offset())?, &fallback) {
                (Offset::Offset(offset), _) => Ok(offset),
                (_, Some(fallback)) => Ok(fallback[index]),
                (_, None) => Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable)),
            }
        });
        offsets.collect()
    }

    /// The same, with further tries while a partition's leader is being chosen.
    pub fn insist(&self, place: KafkaOffset, partitions: Range<i32>) -> Result<Vec<i64>> {
        let start = Instant::now();
        loop {
            match self.find(place, partitions.clone()) {
                Err(_) if start.elapsed() < self.topic.request_timeout() => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                found => {
                    let failed =
                        |error| self.topic.error(format!("its offsets are unknown: {error}"));
                    return found.map_err(failed);
                }
            }
        }
    }
}

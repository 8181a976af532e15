//! Writes and reads topics with clients of the tests' own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use wasmill_tests::broker::{Broker, PATIENCE};
use wasmill_tests::wait_until;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub partition: i32,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub time: Option<i64>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    pub fn new(partition: i32, value: impl ToString) -> Self {
        Record { partition, value: Some(value.to_string().into()), ..Record::default() }
    }

    pub fn key(self, key: impl ToString) -> Self {
        Record { key: Some(key.to_string().into()), ..self }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.value.as_ref().unwrap()).unwrap()
    }
}

/// The numbers, dealt out over the partitions.
pub fn numbers(numbers: impl IntoIterator<Item = i32>, partitions: i32) -> Vec<Record> {
    numbers.into_iter().map(|n| Record::new(n % partitions, n)).collect()
}

#[derive(Default)]
struct Delivered(Arc<AtomicUsize>);

impl ClientContext for Delivered {}

impl ProducerContext for Delivered {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        assert!(result.is_ok(), "{result:?}");
        self.0.fetch_add(1, Relaxed);
    }
}

fn send(producer: &BaseProducer<Delivered>, topic: &str, records: &[Record]) {
    for Record { partition, key, value, time, headers } in records {
        let header = |all: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
            all.insert(Header { key, value: value.as_ref() })
        };
        let record = BaseRecord {
            topic,
            partition: Some(*partition),
            key: key.as_ref(),
            payload: value.as_ref(),
            timestamp: *time,
            headers: Some(headers.iter().fold(OwnedHeaders::new(), header)),
            delivery_opaque: (),
        };
        producer.send(record).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    assert_eq!(producer.context().0.load(Relaxed), records.len());
}

pub fn write(broker: &Broker, topic: &str, records: &[Record]) {
    let config = broker.client(&[("enable.idempotence", "true"), ("compression.type", "zstd")]);
    send(&config.create_with_context(Delivered::default()).unwrap(), topic, records);
}

/// A new topic with these records.
pub fn filled(broker: &Broker, partitions: i32, records: &[Record]) -> String {
    let topic = broker.topic(partitions);
    write(broker, &topic, records);
    topic
}

/// A transaction whose records the broker has.
pub struct Transaction(BaseProducer<Delivered>);

impl Transaction {
    pub fn open(broker: &Broker, topic: &str, records: &[Record]) -> Self {
        let config = broker.client(&[("transactional.id", &fastrand::u64(..).to_string())]);
        let producer: BaseProducer<_> = config.create_with_context(Delivered::default()).unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        send(&producer, topic, records);
        Transaction(producer)
    }

    pub fn commit(self) {
        self.0.commit_transaction(PATIENCE).unwrap();
    }

    pub fn abort(self) {
        self.0.abort_transaction(PATIENCE).unwrap();
    }
}

fn consumer(broker: &Broker, group: &str, isolation: &str) -> BaseConsumer {
    let quick = [("enable.partition.eof", "true"), ("fetch.wait.max.ms", "10")];
    let own =
        [("group.id", group), ("isolation.level", isolation), ("enable.auto.commit", "false")];
    broker.client(&[&quick[..], &own].concat()).create().unwrap()
}

/// Every partition of `topic`, from its beginning.
fn partitions(consumer: &BaseConsumer, topic: &str) -> TopicPartitionList {
    let (metadata, mut list) =
        (consumer.fetch_metadata(Some(topic), PATIENCE).unwrap(), TopicPartitionList::new());
    for partition in metadata.topics()[0].partitions() {
        list.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
    }
    list
}

fn offsets(list: &TopicPartitionList) -> Vec<i64> {
    list.elements().iter().map(|element| element.offset().to_raw().unwrap()).collect()
}

fn ends_for(consumer: &BaseConsumer, topic: &str) -> Vec<i64> {
    let mut list = partitions(consumer, topic);
    list.set_all_offsets(Offset::End).unwrap();
    let mut ends = None;
    // A broker that has just come back, or was starved, leads no partition for a while.
    wait_until("the partitions have a leader", || {
        let answer = consumer.offsets_for_times(list.clone(), PATIENCE).ok();
        ends = answer.filter(|ends| ends.elements().iter().all(|end| end.error().is_ok()));
        ends.is_some()
    });
    offsets(&ends.unwrap())
}

/// Where each partition ends, with open transactions and markers counted.
pub fn ends(broker: &Broker, topic: &str) -> Vec<i64> {
    ends_for(&consumer(broker, "tests", "read_uncommitted"), topic)
}

/// A group's offset for each partition, which is negative where it has none.
pub fn committed(broker: &Broker, group: &str, topic: &str) -> Vec<i64> {
    let consumer = consumer(broker, group, "read_committed");
    offsets(&consumer.committed_offsets(partitions(&consumer, topic), PATIENCE).unwrap())
}

/// What a `read_committed` reader sees now, partition by partition.
pub fn visible(broker: &Broker, topic: &str) -> Vec<Record> {
    let consumer = consumer(broker, "tests", "read_committed");
    let (all, mut ended, mut records) = (partitions(&consumer, topic), Vec::new(), Vec::new());
    consumer.assign(&all).unwrap();
    wait_until("the topic is read", || {
        while let Some(polled) = consumer.poll(Duration::ZERO) {
            match polled {
                Ok(message) => records.push(record(&message)),
                Err(KafkaError::PartitionEOF(n)) if !ended.contains(&n) => ended.push(n),
                Err(_) => {}
            }
        }
        ended.len() == all.count()
    });
    records.sort_by_key(|record| record.partition);
    records
}

fn record(message: &impl Message) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        partition: message.partition(),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        time: message.timestamp().to_millis(),
        headers: headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect(),
    }
}

/// What a `read_committed` reader sees once every transaction has ended.
pub fn read(broker: &Broker, topic: &str) -> Vec<Record> {
    let (ends, stable) = (ends(broker, topic), consumer(broker, "tests", "read_committed"));
    wait_until("no transaction is open", || {
        ends_for(&stable, topic).iter().zip(&ends).all(|(stable, end)| stable >= end)
    });
    visible(broker, topic)
}

/// The same as sorted numbers.
pub fn read_numbers(broker: &Broker, topic: &str) -> Vec<i32> {
    super::rig::parse(read(broker, topic).iter().map(Record::text))
}

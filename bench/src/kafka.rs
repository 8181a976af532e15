//! From topic to topic through a Wasm function, beside a plain rdkafka loop that only copies.

#[allow(dead_code, unused_imports, reason = "the tests use the rest of it")]
#[path = "../../tests/src/broker/mod.rs"]
pub mod broker;

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use broker::{Broker, PATIENCE};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::data;
use crate::rig::{RUNS, Rig, Runs, Target, compare, skip};

/// The argument that makes this program the peer.
pub const NATIVE: &str = "--native-kafka";
const RECORDS: usize = 2_000_000;
const PARTITIONS: i32 = 4;

/// The settings that Wasmill gives its clients, where they are not librdkafka's own.
const CONSUMER: &[(&str, &str)] = &[
    ("group.id", "bench"),
    ("check.crcs", "true"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("fetch.queue.backoff.ms", "10"),
    ("queued.max.messages.kbytes", "16384"),
];
const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "32768"),
];

fn config(brokers: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let all = settings.iter().copied().chain([("bootstrap.servers", brokers)]);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn send(producer: &BaseProducer, mut record: BaseRecord<'_, [u8], [u8]>) -> Result<()> {
    loop {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), back)) => {
                record = back
            }
            Err((error, _)) => bail!(error),
        }
        producer.poll(Duration::from_millis(5));
    }
}

/// One thread that copies keys, values and timestamps, and looks at none of them.
pub fn native(brokers: &str, from: &str, to: &str) -> Result<()> {
    let consumer: BaseConsumer = config(brokers, CONSUMER).create()?;
    let producer: BaseProducer = config(brokers, PRODUCER).create()?;
    producer.client().fetch_metadata(Some(to), PATIENCE)?;
    let mut all = TopicPartitionList::new();
    all.add_partition_range(from, 0, PARTITIONS - 1);
    all.set_all_offsets(Offset::Offset(0))?;
    consumer.assign(&all)?;
    for (count, message) in consumer.iter().take(RECORDS).enumerate() {
        let message = message?;
        let (key, payload, timestamp) =
            (message.key(), message.payload(), message.timestamp().to_millis());
        send(&producer, BaseRecord { key, payload, timestamp, ..BaseRecord::to(to) })?;
        if count % 256 == 0 {
            producer.poll(Duration::ZERO);
        }
    }
    // The crate's `flush`, and closing the clients, would each add a tenth of a second or so.
    while producer.in_flight_count() > 0 {
        producer.poll(Duration::from_millis(2));
    }
    std::process::exit(0)
}

pub fn rows(rig: &Rig) -> Result<()> {
    let broker = match Broker::start(false, "broker.session.timeout.ms=120000") {
        Ok(broker) => broker,
        Err(why) => return skip("the Kafka rows", &why),
    };
    let [from, outputs @ ..] = [(); 4].map(|()| broker.topic(PARTITIONS));
    let producer: BaseProducer = config(&broker.address, PRODUCER).create()?;
    for n in 0..RECORDS {
        let (key, value) = (format!("u{}", n % 50_000), data::event(n % 50_000, n));
        send(&producer, BaseRecord::to(&from).key(key.as_bytes()).payload(value.as_bytes()))?;
    }
    producer.flush(PATIENCE)?;

    let mut peer = Command::new(std::env::current_exe()?);
    peer.args([NATIVE, &broker.address, &from, &outputs[0]]);
    let job = |top: &str, to: &str| {
        let brokers = &broker.address;
        let toml = format!(
            r#"{top}
            modules.faulty.path = "${{WASM}}/faulty.wasm"
            step = [
                {{ id = "in", source = "kafka", brokers = "{brokers}", topic = "{from}", until = "latest" }},
                {{ flat_map = "faulty.misbehave" }},
                {{ id = "out", sink = "kafka", brokers = "{brokers}", topic = "{to}" }},
            ]"#
        );
        rig.job(to, &toml)
    };
    let checkpoints = r#"checkpoint = { dir = "state", every = "1s" }"#;
    let [native, direct, staged] =
        rig.race([peer, job("", &outputs[1])?, job(checkpoints, &outputs[2])?])?;
    for topic in &outputs {
        let end = |partition| Ok(producer.client().fetch_watermarks(topic, partition, PATIENCE)?.1);
        let written = (0..PARTITIONS).map(end).sum::<Result<i64>>()? as usize;
        // Each transaction's markers have offsets too.
        ensure!(
            (RUNS * RECORDS..RUNS * RECORDS + 5000).contains(&written),
            "{topic} has {written}"
        );
    }

    let rate = |runs: &Runs| runs.of(|usage| RECORDS as f64 / usage.wall / 1e3);
    let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / RECORDS as f64);
    let rows = [
        ("topic to topic through a Wasm function", &direct, Target::AtLeast(0.7)),
        ("the same, exactly once", &staged, Target::None),
    ];
    for (what, runs, target) in rows {
        let (per_second, cpu) =
            (format!("{what}: records a second"), format!("{what}: CPU a record"));
        compare(&per_second, rate(runs), "rdkafka copy loop", rate(&native), "thousand", target);
        compare(&cpu, cost(runs), "rdkafka copy loop", cost(&native), "ns", Target::None);
    }
    Ok(())
}

//! Avro and Protobuf in a topic, beside the same records as JSON.

use anyhow::{Result, ensure};

use crate::data;
use crate::kafka::broker::Broker;
use crate::rig::{RUNS, Rig, Runs, Target, compare, skip};

const AVRO: &str = r#"{"type": "record", "name": "Event", "fields": [{"name": "user", "type": "string"},
    {"name": "amount", "type": "int"}, {"name": "ts", "type": "long"}]}"#;
const PROTO: &str =
    "syntax = 'proto3'; message Event { string user = 1; int32 amount = 2; int64 ts = 3; }";
const FORMATS: [(&str, &str); 3] = [
    ("JSON", "format = 'jsonl'"),
    ("Avro", "format = 'avro', schema = 'event.avsc'"),
    ("Protobuf", "format = 'protobuf', schema = 'event.proto'"),
];

pub fn rows(rig: &Rig) -> Result<()> {
    let broker = match Broker::start(false, "broker.session.timeout.ms=120000") {
        Ok(broker) => broker,
        Err(why) => return skip("the Avro and Protobuf rows", &why),
    };
    let records = rig.shrunk(1_000_000);
    rig.lines("schemas.jsonl", records, |n| data::event(n % 50_000, n))?;
    std::fs::write(rig.path("event.avsc"), AVRO)?;
    std::fs::write(rig.path("event.proto"), PROTO)?;
    let topics = FORMATS.map(|(_, keys)| {
        format!("brokers = '{}', topic = '{}', {keys}", broker.address, broker.topic(1))
    });
    let race = |name: &str, steps: fn(&str) -> String| {
        let job = |at: usize| {
            rig.job(&format!("{name}{at}"), &format!("step = [{}]", steps(&topics[at])))
        };
        rig.race([job(0)?, job(1)?, job(2)?])
    };
    let written = race("encode", |topic| {
        format!("{{ source = 'file', path = 'schemas.jsonl' }}, {{ sink = 'kafka', {topic} }}")
    })?;
    let read = race("decode", |topic| {
        format!(
            "{{ id = 'in', source = 'kafka', until = 'latest', {topic} }},
             {{ filter = 'amount = 7' }}, {{ sink = 'stdout' }}"
        )
    })?;
    let json = rig.read("out0")?;
    ensure!(
        !json.is_empty() && rig.read("out1")? == json && rig.read("out2")? == json,
        "outputs differ"
    );

    // Each run of the writers has added to the topics.
    for (what, runs, count) in [("write", &written, records), ("read", &read, RUNS * records)] {
        let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / count as f64);
        for ((format, _), own) in FORMATS.iter().zip(runs).skip(1) {
            let what = format!("{what} a topic of {format}: CPU a record");
            compare(&what, cost(own), "the same as JSON", cost(&runs[0]), "ns", Target::None);
        }
    }
    Ok(())
}

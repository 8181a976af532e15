//! A sink and its topic's settings: retention, timestamps, sizes and compaction.

use std::time::{SystemTime, UNIX_EPOCH};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::json;
use wasmill_tests::broker::{Broker, PATIENCE};
use wasmill_tests::wait_until;

use super::exactly_once::lingering;
use super::rig::*;
use super::topics::*;

const HOUR: i64 = 3_600_000;
const WEEK: (&str, &str) = ("retention.ms", "604800000");
const YEAR_2020: i64 = 1_577_836_800_000;
const TIMED: &str =
    "{ source = 'stdin', format = 'jsonl', event_time = { field = 'ts', unit = 'ms' } }";
const FILE: &str = "{ id = 'in', source = 'file', path = 'in' }";

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

fn events(times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| format!("{{\"ts\":{time}}}\n")).collect()
}

/// Waits until the broker has applied retention to all that it has now.
fn await_retention(broker: &Broker) {
    // Twice, since the first may be the last topic of a check that has passed the others.
    for _ in 0..2 {
        let doomed = broker.topic_with(1, &[WEEK]);
        write(broker, &doomed, &[Record { time: Some(YEAR_2020), ..Record::new(0, 0) }]);
        wait_until("retention removes it", || !broker.first_segment(&doomed, 0).exists());
    }
}

#[test]
fn output_with_old_times_outlasts_retention_and_is_read_back_with_them() {
    let broker = or_skip!(shared());
    let times = YEAR_2020..YEAR_2020 + 100;
    let topics = [OFF, ON].map(|top| {
        let to = broker.topic_with(1, &[WEEK]);
        job(top, &[TIMED, &sink(broker, &to, "")]).run(events(times.clone())).ok();
        to
    });
    await_retention(broker);
    for to in topics {
        assert_eq!(read(broker, &to).len(), 100);
        let copy = broker.topic(1);
        job(OFF, &[&source(broker, &to, BOUNDED), &sink(broker, &copy, "")]).wasmill(RUN).ok();
        let copied = read(broker, &copy);
        assert!(copied.iter().filter_map(|record| record.time).eq(times.clone()));
        assert!(copied.iter().all(|record| record.headers.is_empty()));
    }
}

#[test]
fn a_record_keeps_its_timestamp_only_if_the_topic_takes_and_keeps_that() {
    let broker = or_skip!(shared());
    let start = now();
    let times =
        [-5, YEAR_2020, start - 160 * HOUR, start - 2 * HOUR, start + HOUR / 2, start + 2 * HOUR];
    let limited = [
        ("message.timestamp.before.max.ms", "3600000"),
        ("message.timestamp.after.max.ms", "60000"),
    ];
    let cases: [(&[_], _); 3] = [(&[], 1..5), (&[WEEK], 3..5), (&limited, 0..0)];
    for (config, kept) in cases {
        let to = broker.topic_with(1, config);
        job(ON, &[TIMED, &sink(broker, &to, "")]).run(events(times)).ok();
        let records = read(broker, &to);
        assert_eq!(records.len(), times.len());
        for (index, (record, time)) in records.iter().zip(times).enumerate() {
            if kept.contains(&index) {
                assert_eq!((record.time, record.headers.len()), (Some(time), 0), "{config:?}");
            } else {
                assert!((start..=now()).contains(&record.time.unwrap()), "{config:?}: {index}");
                assert_eq!(
                    record.headers,
                    [("wasmill.time".into(), Some(time.to_string().into()))]
                );
            }
        }
    }
}

#[test]
fn an_old_time_is_not_the_timestamp_if_the_settings_cannot_be_read() {
    // This broker has no settings to tell.
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    let (brokers, start) = (cluster.bootstrap_servers(), now());
    let sink = format!("{{ sink = 'kafka', brokers = '{brokers}', topic = 't' }}");
    job(OFF, &[TIMED, &sink]).run(events([start - HOUR])).ok().says(&["`DescribeConfigs`"]);
    let mut config = rdkafka::ClientConfig::new();
    let consumer: BaseConsumer =
        config.set("bootstrap.servers", brokers).set("group.id", "g").create().unwrap();
    let mut list = TopicPartitionList::new();
    list.add_partition_offset("t", 0, Offset::Beginning).unwrap();
    consumer.assign(&list).unwrap();
    assert!(consumer.poll(PATIENCE).unwrap().unwrap().timestamp().to_millis() >= Some(start));
}

#[test]
fn batches_fit_the_topic() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..5000, 1));
    for top in [OFF, ON] {
        let to = broker.topic_with(1, &[("max.message.bytes", "2000")]);
        job(top, &[&source(broker, &from, BOUNDED), &sink(broker, &to, "")]).wasmill(RUN).ok();
        assert_numbers(&read_numbers(broker, &to), 0..5000);
    }
}

#[test]
fn a_record_may_fit_the_topic_by_compression() {
    let broker = or_skip!(shared());
    let (to, long) = (broker.topic_with(1, &[("max.message.bytes", "1000")]), "x".repeat(50_000));
    let sink = sink(broker, &to, "properties.compression.type = 'zstd'");
    job(ON, &["{ source = 'stdin' }", &sink]).run(&long).ok();
    assert_eq!(read(broker, &to)[0].text(), long);
}

#[test]
fn a_record_that_the_topic_would_refuse_never_gets_into_a_checkpoint() {
    let broker = or_skip!(shared());
    let small = broker.topic_with(1, &[("max.message.bytes", "1000")]);
    let compacted = broker.topic_with(1, &[("cleanup.policy", "compact")]);
    // A batch takes 70 bytes more than a lone value of this size.
    let (fits, too_long) = ("x".repeat(930), "word ".repeat(186) + "x");
    let dir = job(OFF, &["{ source = 'stdin' }", &sink(broker, &small, "")]);
    dir.run(&fits).ok();

    let keyed = "{ flat_map = 'wordcount.split' }";
    for (to, why) in [(&small, "`max.message.bytes`, 1000"), (&compacted, "without a key")] {
        let dir = job(ON, &[FILE, &sink(broker, to, "")]);
        dir.write("in", &too_long);
        dir.wasmill(RUN).fails(1, &[&format!("cannot write topic {to}"), why]);
        write_job(&dir, ON, &[FILE, keyed, &sink(broker, to, "")]);
        dir.wasmill(RUN).ok();
    }
}

#[test]
fn a_checkpoint_with_records_that_the_topic_refuses_resumes_once_they_are_set_aside() {
    let broker = or_skip!(shared());
    let old = |n| Record { time: Some(YEAR_2020), ..Record::new(0, n).key(n) };
    let mut records: Vec<_> = (0..1000).map(old).collect();
    records[3].key = None;
    records[7].value = Some(vec![0xff; 3000]);
    let (from, to) = (filled(broker, 1, &records), broker.topic(1));
    let source = source(broker, &from, "until = 'latest', format = 'bytes'");
    let dir = job(ON, &[&source, &sink(broker, &to, &lingering(50_000, ""))]);
    let running = dir.spawn(RUN);
    wait_until("a transaction is open", || ends(broker, &to) == [900]);
    kill(running);
    let limits = [("max.message.bytes", "2000"), ("message.timestamp.before.max.ms", "3600000")];
    broker.configure(&to, &[limits[0], limits[1], ("cleanup.policy", "compact")]);

    write_job(&dir, ON, &[&source, &sink(broker, &to, "")]);
    dir.wasmill(RUN).fails(1, &["without a key", "set_aside = "]);
    write_job(&dir, ON, &[&source, &sink(broker, &to, "set_aside = 'refused.jsonl'")]);
    dir.wasmill(RUN).ok();
    assert_numbers(&read_numbers(broker, &to), (0..1000).filter(|n| ![3, 7].contains(n)));
    let refused = dir.read("refused.jsonl");
    let refused: Vec<serde_json::Value> =
        refused.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields = |at: usize, names: [&str; 3]| json!(names.map(|name| &refused[at][name]));
    assert_eq!(refused.len(), 2);
    assert_eq!(fields(0, ["key", "value", "time"]), json!([null, "3", YEAR_2020]));
    assert_eq!(fields(1, ["key", "value_base64", "headers"]), json!(["7", "/".repeat(4000), []]));
}

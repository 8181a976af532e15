//! What a record keeps on its way in and out, and what becomes of one that fails.

use serde_json::json;
use wasmill::{Environment, Format, Kafka, KafkaOffset, Sink, Source};

use super::rig::*;
use super::topics::*;

#[test]
fn keys_values_headers_and_times_survive_a_function() {
    let broker = or_skip!(shared());
    let bytes = |bytes: &[u8]| Some(bytes.to_vec());
    let headers = [("a", bytes(b"1")), ("null", None), ("a", bytes(b"\xff\0")), ("", bytes(b""))];
    let pairs = [
        (None, bytes(b"no key")),
        (bytes(b"tombstone"), None),
        (None, None),
        (bytes(b""), bytes(b"")),
        (bytes(b"\xff\0"), bytes(b"\xfe\n\0")),
        (bytes(b"large"), bytes(&[7; 900_000])),
    ];
    let record = |(n, (key, value))| {
        let headers = headers.iter().take(n).map(|(name, value)| (name.to_string(), value.clone()));
        Record { partition: 0, key, value, time: Some(1000 + n as i64), headers: headers.collect() }
    };
    let records: Vec<_> = pairs.into_iter().enumerate().map(record).collect();
    let source = source(broker, &filled(broker, 1, &records), "until = 'latest', format = 'bytes'");
    for top in [OFF, ON] {
        let to = broker.topic(1);
        let steps = [&*source, "{ flat_map = 'conform-rust.forward' }", &sink(broker, &to, "")];
        job(top, &steps).wasmill(RUN).ok();
        assert!(read(broker, &to) == records, "with `{top}`");
    }
}

#[test]
fn numbers_are_decimal_text_unless_the_format_is_bytes() {
    let broker = or_skip!(shared());
    let cases: [(_, _, &[u8]); 5] = [
        ("wordcount.split", "text", b"1"),
        ("wordcount.split", "bytes", &1_i64.to_le_bytes()),
        ("timed.floats", "text", b"2.5"),
        ("faulty.misbehave", "text", b"2.5"),
        ("faulty.misbehave", "jsonl", b"\"2.5\""),
    ];
    let to = broker.topic(1);
    for (function, format, _) in cases {
        let sink = sink(broker, &to, &format!("format = '{format}'"));
        let steps = ["{ source = 'stdin' }", &format!("{{ flat_map = '{function}' }}"), &sink];
        job(OFF, &steps).run("2.5\n").ok();
    }
    let values: Vec<_> = read(broker, &to).into_iter().filter_map(|record| record.value).collect();
    assert_eq!(values, cases.map(|case| case.2));
}

#[test]
fn a_failed_record_names_its_topic_partition_and_offset() {
    let broker = or_skip!(shared());
    let records = [Record::new(0, "fine"), Record::new(1, "fine"), Record::new(1, "error")];
    let from = filled(broker, 2, &records);
    let steps = [&*source(broker, &from, BOUNDED), "{ flat_map = 'faulty.misbehave' }", PRINT];
    job(OFF, &steps).wasmill(RUN).fails(1, &[&format!("topic {from}, partition 1, offset 1")]);
}

#[test]
fn a_value_that_its_format_cannot_read_is_a_failed_record() {
    let broker = or_skip!(shared());
    let binary = Record { value: Some(vec![0xff]), ..Record::default() };
    let large = Record::new(0, format!("{:5000}", 1));
    let records = [Record::new(0, "{}"), Record::new(0, "{"), binary, large, Record::default()];
    let from = filled(broker, 1, &records);
    let errors = "{ sink = 'stdout', input = 'in.errors' }";
    let source = source(broker, &from, "until = 'latest', format = 'jsonl'");
    let dir = job("max_record = '4KiB'", &[&source, "{ sink = 'file', path = 'good' }", errors]);
    let errors = dir.wasmill(RUN).ok().json();
    assert_eq!(dir.read("good"), "{}\n\n");
    assert_eq!(errors.len(), 3);
    for (offset, (error, why)) in (1..).zip(errors.iter().zip(["JSON", "UTF-8", "max_record"])) {
        assert!(error["error"].as_str().unwrap().contains(why), "{error}");
        assert_eq!(error["position"], json!({ "topic": from, "partition": 0, "offset": offset }));
    }
}

#[test]
fn a_record_too_large_for_the_client_never_gets_into_a_checkpoint() {
    let broker = or_skip!(shared());
    let to = broker.topic_with(1, &[("max.message.bytes", "3000000")]);
    let write = |dir: &_, more| {
        write_job(
            dir,
            ON,
            &["{ id = 'in', source = 'file', path = 'in' }", &sink(broker, &to, more)],
        )
    };
    let dir = wasmill_tests::Scratch::default();
    dir.write("in", "x".repeat(2_000_000));
    write(&dir, "");
    dir.wasmill(RUN).fails(1, &["2000000 bytes", "`message.max.bytes`"]);
    write(&dir, "properties.message.max.bytes = 3000000");
    dir.wasmill(RUN).ok();
    assert_eq!(read(broker, &to).iter().map(|r| r.text().len()).collect::<Vec<_>>(), [2_000_000]);
}

#[test]
fn a_full_queue_holds_the_job_back_and_loses_nothing() {
    let broker = or_skip!(shared());
    let from = filled(broker, 1, &numbers(0..3000, 1));
    for top in [OFF, ON] {
        let to = broker.topic(1);
        let sink = sink(broker, &to, "properties = { 'queue.buffering.max.messages' = 100 }");
        job(top, &[&source(broker, &from, BOUNDED), &sink]).wasmill(RUN).ok();
        assert!(read(broker, &to).iter().map(Record::text).eq((0..3000).map(|n| n.to_string())));
    }
}

#[test]
fn the_builder_copies_a_topic() {
    let broker = or_skip!(shared());
    let (from, to) = (filled(broker, 3, &numbers(0..100, 3)), broker.topic(2));
    let env = Environment::new("copy");
    env.set_parallelism(2);
    let source = Source::kafka(Kafka::new(&broker.address, &from).until(KafkaOffset::Latest));
    env.add_source(source.format(Format::Bytes))
        .add_sink(Sink::kafka(Kafka::new(&broker.address, &to)));
    env.execute().unwrap();
    assert_numbers(&read_numbers(broker, &to), 0..100);
}

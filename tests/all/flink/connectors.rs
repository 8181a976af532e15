//! Sockets, standard output and Kafka on Flink.

use std::io::Write;
use std::time::UNIX_EPOCH;

use serde_json::json;
use wasmill_tests::broker::{PASSWORD, USER};
use wasmill_tests::wait_until;

use super::rig::*;
use crate::kafka::rig as kafka;
use crate::kafka::topics::{
    Record, Transaction, committed, filled, numbers, read, read_numbers, visible, write,
};

#[test]
fn a_socket_is_read_as_it_comes_and_until_it_closes() {
    let Some(cluster) = shared() else { return };
    let (listener, address) = listen();
    let source = format!("{{ source = 'socket', address = '{address}' }}");
    let steps = [
        &source,
        "{ flat_map = 'wordcount.split' }",
        "{ id = 'n', reduce = 'sum' }",
        "{ sink = 'stdout' }",
    ];
    let dir = job("parallelism = 2\nlatency_markers = '100ms'", &steps);
    let submitted = submit(&dir, &cluster.address, &[]);
    let mut peer = accept(&listener);
    peer.write_all("sökkel\n".as_bytes()).unwrap();
    wait_until("the first line is counted", || cluster.output().contains("sökkel\t1\n"));
    peer.write_all("sökkel".as_bytes()).unwrap();
    drop(peer);
    submitted.finish().ok();
    assert!(cluster.output().contains("sökkel\t2\n"));

    drop(listener);
    run_on(&cluster, &dir).fails(1, &[&format!("step `socket`: cannot read from {address}")]);
}

#[test]
fn kafka_records_go_from_topic_to_topic_over_tls_as_with_run() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let headers = vec![("trace".into(), Some(b"\xff".to_vec())), ("none".into(), None)];
    let record = |n: i32| Record { time: Some(1_700_000_000_000), ..Record::new(n % 3, n).key(n) };
    let mut records: Vec<_> = (0..60).map(record).collect();
    records.extend([Record { headers, ..record(60) }, Record { value: None, ..record(61) }]);
    records.push(Record { value: Some(b"\xff".to_vec()), ..record(62) });
    let from = broker.topic(3);
    Transaction::open(broker, &from, &[record(100)]).abort();
    write(broker, &from, &records);

    let login = |password: &str| {
        format!(
            "properties = {{ security.protocol = 'sasl_ssl', sasl.mechanism = 'SCRAM-SHA-256', \
             sasl.username = '{USER}', sasl.password = '{password}', ssl.ca.location = {:?} }}",
            broker.certificate()
        )
    };
    let copy = |to: &str, password: &str| {
        let source = format!("until = 'latest', group = '{to}', {}", login(password));
        let steps = [
            kafka::source(broker, &from, &source),
            kafka::sink(broker, to, &format!("format = 'jsonl', {}", login(password))),
            "{ input = 'in.errors', sink = 'file', path = 'errors' }".into(),
        ];
        let steps = steps.map(|step| step.replace(&broker.address, &broker.secured_address));
        job(
            &format!("name = '{to}'\nparallelism = 2\n{CHECKPOINTS}"),
            &steps.each_ref().map(|it| &**it),
        )
    };
    let [(expected, errors), found] = [false, true].map(|on_flink| {
        let to = broker.topic(4);
        let dir = copy(&to, PASSWORD);
        let errors = if on_flink {
            run_on(&cluster, &dir).ok();
            written(&dir, "errors")
        } else {
            dir.wasmill(&["run", "job.toml"]).ok();
            sorted(&dir.read("errors"))
        };
        let mut copied = read(broker, &to);
        copied.sort_by(|a, b| a.key.cmp(&b.key));
        (copied, errors)
    });
    assert_eq!((expected.len(), errors.len()), (62, 1));
    assert_eq!(found, (expected, errors));

    let wrong = "not \"the\" password";
    let refused = run_on(&cluster, &copy("none", wrong)).fails(1, &["step `in`", "Authentication"]);
    assert!(!refused.stderr.contains("password\""), "{}", refused.stderr);
    assert!(![PASSWORD, wrong].iter().any(|secret| cluster.output().contains(secret)));
}

#[test]
fn a_time_that_retention_would_delete_travels_in_a_header() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let copy = |from: &str, to: &str| {
        let steps = [kafka::source(broker, from, kafka::BOUNDED), kafka::sink(broker, to, "")];
        run_on(&cluster, &job(CHECKPOINTS, &[&steps[0], &steps[1]]))
    };
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let records = [1_600_000_000_000, now - 3_600_000]
        .map(|time| Record { time: Some(time), ..Record::new(0, time) });
    let from = filled(broker, 1, &records);
    let for_a_day = broker.topic_with(1, &[("retention.ms", "86400000")]);
    copy(&from, &for_a_day).ok();
    let [old, recent] = &read(broker, &for_a_day)[..] else { panic!("not two records") };
    assert!(old.time >= Some(now), "{old:?}");
    assert_eq!(old.headers, [("wasmill.time".into(), Some(b"1600000000000".to_vec()))]);
    assert_eq!(*recent, records[1]);

    let for_ever = broker.topic_with(1, &[("retention.ms", "-1")]);
    copy(&for_a_day, &for_ever).ok();
    assert_eq!(read(broker, &for_ever), records);

    let compacted = broker.topic_with(1, &[("cleanup.policy", "compact")]);
    copy(&from, &compacted).fails(1, &["step `out`: a record is without a key"]);
}

#[test]
fn batches_fit_the_topic() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let from = filled(broker, 1, &numbers(0..5000, 1));
    let to = broker.topic_with(1, &[("max.message.bytes", "2000")]);
    let steps = [kafka::source(broker, &from, kafka::BOUNDED), kafka::sink(broker, &to, "")];
    run_on(&cluster, &job(CHECKPOINTS, &[&steps[0], &steps[1]])).ok();
    kafka::assert_numbers(&read_numbers(broker, &to), 0..5000);
}

#[test]
fn each_kafka_partition_has_its_watermark_and_a_spare_subtask_holds_none_back() {
    first_window_of_partitions(3, ", event_time = { field = 'ts' }", &[]);
}

#[test]
fn partitions_keep_their_watermarks_behind_a_function() {
    let parse = "{ flat_map = 'events.parse', event_time = {} }";
    first_window_of_partitions(1, "", &[parse]);
    first_window_of_partitions(3, "", &["{ flat_map = 'conform-rust.echo_json' }", parse]);
}

/// Timestamps come from the source's `more` keys, or from the steps `between` it and the window.
fn first_window_of_partitions(parallelism: usize, more: &str, between: &[&str]) {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    let event = |partition, ts: i64| {
        Record::new(partition, json!({ "user": "k", "amount": 1, "ts": ts })).key("k")
    };
    // One watermark for both would make records of whichever partition is read second late.
    let events = [(0, 100), (0, 5000), (1, 200), (1, 300), (1, 1500)].map(|(p, ts)| event(p, ts));
    let (from, to) = (filled(broker, 2, &events), broker.topic(1));
    let source = kafka::source(broker, &from, &format!("format = 'jsonl', group = '{from}'{more}"));
    let count = "{ id = 'count', reduce = 'count', window = { tumbling = '1s' } }";
    let sink = kafka::sink(broker, &to, "");
    let steps = [&[&*source], between, &[count, &sink]].concat();
    let dir = job(&format!("parallelism = {parallelism}\n{CHECKPOINTS}"), &steps);
    let mut submitted = submit(&dir, &cluster.address, &[]);
    let id = job_id(&mut submitted);
    wait_until("the first window fires", || !visible(broker, &to).is_empty());
    wait_until("the offsets are committed", || committed(broker, &from, &from) == [2, 3]);
    cluster.cancel(&id);
    submitted.finish().fails(1, &["the job was cancelled"]);
    let result = Record { time: Some(999), ..Record::new(0, 3).key("k") };
    assert_eq!(visible(broker, &to), [result]);
}

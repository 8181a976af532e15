//! Settings that are refused. None of this needs a broker.

use std::net::TcpListener;

use super::rig::*;

#[test]
fn check_refuses_settings_that_are_wrong_or_would_break_a_guarantee() {
    let source = |keys| [format!("{{ source = 'kafka', {keys} }}"), PRINT.to_owned()];
    let sink = |keys| ["{ source = 'stdin' }".to_owned(), format!("{{ sink = 'kafka', {keys} }}")];
    let with = |keys| format!("brokers = ['a:1', 'b:1'], topic = 't', {keys}");
    let cases = [
        (source("topic = 't'".into()), "`brokers` is missing"),
        (source("brokers = '', topic = 't'".into()), "HOST:PORT"),
        (source("brokers = 'b', topic = 'a b'".into()), "a topic's name"),
        (source(with("start = 'earlyest'")), "\"earliest\""),
        (source(with("start = 100")), "or a time such as"),
        (source(with("start = 'committed'")), "needs a `group`"),
        (source(with("format = 'csv'")), "`bytes`"),
        (source(with("start = 'group'")), "needs a `group`"),
        (source(with("until = 1772618400")), "epoch milliseconds"),
        (source(with("properties.isolation.level = 'read_uncommitted'")), "aborted records"),
        (
            source(with("start = 'beginning', properties.topic.auto.offset.reset = 'latest'")),
            "disagree",
        ),
        (source(with("properties.auto.offset.reset = 'none'")), "`earliest` or `latest`"),
        (source(with("properties.enable.auto.commit = true")), "can only be `false`"),
        (source(with("properties.group.id = 'g'")), "key `group`"),
        (source(with("properties.fetch.min.byte = 1")), "No such configuration property"),
        (source(with("properties.security.protocol = 'tls'")), "Invalid value"),
        (sink(with("delivery = 'exactly_once'")), "exactly once needs checkpoints"),
        (sink(with("envelope = true")), "no envelope"),
        (sink(with("properties.request.required.acks = 1")), "can only be `all`"),
        (sink(with("properties.partitioner = 'random'")), "Java's client"),
        (sink(with("properties.enable.idempotence = false")), "can only be `true`"),
    ];
    for ([first, second], why) in cases {
        job(OFF, &[&first, &second]).wasmill(&["check", "job.toml"]).fails(2, &["job.toml:", why]);
    }
    let [first, second] = sink(with("properties = { acks = -1, 'compression.type' = 'zstd' }"));
    job(OFF, &[&first, &second]).wasmill(&["check", "job.toml"]).ok();
}

#[test]
fn a_broker_that_does_not_answer_fails_the_start() {
    // It takes connections into its backlog, and never reads them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let keys = format!("brokers = '{address}', topic = 't', properties.socket.timeout.ms = 700");
    let reading = job(OFF, &[&format!("{{ source = 'kafka', {keys} }}"), PRINT]);
    let writing = job(ON, &["{ source = 'stdin' }", &format!("{{ sink = 'kafka', {keys} }}")]);
    for dir in [reading, writing] {
        dir.wasmill(RUN)
            .fails(1, &[&format!("topic t at {address}"), "no broker answered in 700ms"]);
    }
}

fn reading(keys: &str) -> String {
    format!("{{ source = 'kafka', brokers = '127.0.0.1:1', topic = 't', {keys} }}")
}

#[test]
fn a_source_takes_the_spellings_of_other_clients() {
    for keys in [
        "start = 'end', properties.auto.offset.reset = 'latest'",
        "start = 'group', group = 'g', properties.auto.offset.reset = 'earliest'",
        "properties.auto.offset.reset = 'latest'",
        "start = 1772618400000, until = '1772618500000'",
        "delivery = 'exactly_once'",
    ] {
        job(ON, &[&reading(keys), PRINT]).wasmill(&["check", "job.toml"]).ok();
    }
    for keys in [
        "delivery = 'exactly_once'",
        "delivery = 'at_least_once', properties.auto.offset.reset = 'latest'",
    ] {
        job(OFF, &[&reading(keys), PRINT]).wasmill(RUN).fails(2, &["needs checkpoints"]);
    }
}

#[test]
fn the_value_of_an_unknown_property_is_never_shown() {
    for properties in [
        "[step.properties]\n'basic.auth.user.info' = 'u:HUSH'",
        "[step.properties]\n'client.id' = 'c'\nlogin = 'u:HUSH'",
        "properties = { 'client.id' = 'c', 'api.key' = 'HUSH', other = { key = 'HUSH' } }",
        "properties.api.key = '${HUSH}x'",
    ] {
        let step = "[[step]]\nsource = 'kafka'\nbrokers = 'b:1'\ntopic = 't'";
        let text = format!("{step}\n{properties}\n[[step]]\nsink = 'stdout'\n");
        let run = wasmill_tests::Scratch::with_job(&[], &text).wasmill(&["check", "job.toml"]);
        let said = run.fails(2, &["job.toml:", "***"]).stderr;
        assert!(!said.contains("HUSH"), "{said}");
    }
}

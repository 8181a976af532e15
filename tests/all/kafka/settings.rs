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
        (source(with("delivery = 'exactly_once'")), "unknown key `delivery`"),
        (source(with("properties.isolation.level = 'read_uncommitted'")), "aborted records"),
        (source(with("properties.topic.auto.offset.reset = 'latest'")), "skipped silently"),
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

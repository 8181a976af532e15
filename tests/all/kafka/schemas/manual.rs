//! The how-to page and the example.

use std::process::Command;

use wasmill_tests::{Running, Scratch, repo};

use super::confluent::{Registry, broker};
use super::read_json;
use crate::manual::commands::follow_with;

#[test]
fn the_how_to_page_works() {
    let (broker, registry) = (or_skip!(broker()), Registry::start());
    broker.named_topic("payments", 1, &[]);
    broker.named_topic("large-payments", 1, &[]);
    let servers = [("BROKERS", &*broker.address), ("REGISTRY", &registry.url)];
    follow_with("how-to/use-avro-and-protobuf.md", &servers);
}

#[test]
fn the_example_works() {
    let (broker, dir) = (or_skip!(broker()), Scratch::default());
    broker.named_topic("avro-orders", 1, &[]);
    broker.named_topic("protobuf-takings", 1, &[]);
    let mut run = Command::new(repo("examples/avro-orders/run"));
    run.env("BROKERS", &broker.address).env("WASMILL_HOME", dir.path("home"));
    let printed = Running::spawn(run).finish().ok();
    let printed: Vec<_> = printed.lines().iter().map(|it| it.split_once('\t').unwrap().1).collect();

    let keys =
        format!("format = 'protobuf', schema = {:?}", repo("examples/avro-orders/takings.proto"));
    let (written, causes) = read_json(&dir, broker, "protobuf-takings", &keys);
    assert_eq!((printed.len(), causes.len()), (4, 0));
    assert_eq!(written, printed);
}

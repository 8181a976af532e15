//! A savepoint that an earlier release made.

use serde_json::json;
use wasmill_tests::{Running, Scratch, repo, wait_until, wasm};

use super::rig::*;
use crate::kafka::rig as kafka;
use crate::kafka::topics::{Record, visible, write};

const ORDERS: &str = "flink-v1-orders";
const CLICKS: &str = "flink-v1-clicks";
const OUT: &str = "flink-v1-out";

/// The user `a` has the even numbers, and `b` the odd ones.
fn orders(numbers: std::ops::Range<i32>) -> Vec<Record> {
    let order = |n: i32| {
        let (user, time) = (["a", "b"][n as usize % 2], 1_700_000_040_000 + 1000 * i64::from(n));
        Record::new(n % 2, json!({ "user": user, "amount": f64::from(n) + 0.5, "ts": time }))
    };
    numbers.map(order).collect()
}

fn click(partition: i32, item: &str) -> Record {
    Record::new(partition, format!("{{\"item\":{item}}}"))
}

#[test]
fn the_totals_of_version_1_go_on() {
    let (Some(broker), Some(cluster)) = (kafka::shared(), shared()) else { return };
    for topic in [ORDERS, CLICKS, OUT] {
        broker.named_topic(topic, 2, &[]);
    }
    // The last two are beyond the bound.
    write(broker, ORDERS, &orders(0..14));
    let clicks = [(0, "\"x\""), (0, "\"x\""), (0, "7.0"), (0, "\"x\""), (0, "7.0"), (1, "\"y\"")];
    write(broker, CLICKS, &clicks.map(|(partition, item)| click(partition, item)));

    let dir = Scratch::default();
    dir.write("job.toml", std::fs::read(repo("tests/data/flink/v1/job.toml")).unwrap());
    let savepoint = repo("tests/data/flink/v1/savepoint");
    let mut command = dir.command(&["submit", "job.toml", "--flink", &cluster.address, "-p", "3"]);
    command.arg("--restore").arg(savepoint);
    command.env("BROKERS", &broker.address).env("COUNTER", wasm("counter-v1"));
    let mut submitted = Running::spawn(command);
    let id = job_id(&mut submitted);

    let expected = [
        "a 14.0\na 22.5\na 33.0\nb 18.0\nb 27.5\nb 39.0\n", // total
        "a 0.5\nb 1.5\n",                                   // least
        "a 6\nb 6\n",                                       // visit
        "a 22.5\na 10.5\nb 27.5\nb 11.5\n",                 // fives
        "a v1:4\na v1:5\na v1:6\nb v1:4\nb v1:5\nb v1:6\n", // seen
        "x 3\n7.0 2\ny 1\n",                                // clicked
    ];
    let expected = sorted(&expected.concat());
    wait_until("the results are committed", || {
        submitted.has_ended() || visible(broker, OUT).len() >= expected.len()
    });
    cluster.cancel(&id);
    submitted.finish().fails(1, &["the job was cancelled"]);
    let line = |record: &Record| {
        format!("{} {}\n", String::from_utf8_lossy(record.key.as_ref().unwrap()), record.text())
    };
    assert_eq!(sorted(&visible(broker, OUT).iter().map(line).collect::<String>()), expected);
}

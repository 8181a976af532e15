//! Avro and Protobuf in topics, against Confluent's serializers.

mod avro;
mod confluent;
mod manual;
mod protobuf;
mod registry;

use wasmill_tests::broker::Broker;
use wasmill_tests::{Finished, Scratch};

use super::rig::*;

/// Runs a job from `topic` to its end. Returns its values, and the causes of its failed records.
#[track_caller]
fn read_json(
    dir: &Scratch,
    broker: &Broker,
    topic: &str,
    keys: &str,
) -> (Vec<String>, Vec<String>) {
    let source = source(broker, topic, &format!("{BOUNDED}, {keys}"));
    let values = "{ sink = 'file', path = 'values', mode = 'overwrite', format = 'jsonl', envelope = false }";
    write_job(dir, OFF, &[&source, values, "{ sink = 'stdout', input = 'in.errors' }"]);
    let causes = causes(&dir.wasmill(RUN).ok());
    (dir.read("values").lines().map(String::from).collect(), causes)
}

/// Runs a job that writes `lines` of JSON to `topic`, and prints its failed records.
fn write_json(dir: &Scratch, broker: &Broker, topic: &str, keys: &str, lines: &[&str]) -> Finished {
    let steps = ["{ source = 'stdin', format = 'jsonl' }", &sink(broker, topic, keys), SINK_ERRORS];
    write_job(dir, OFF, &steps);
    dir.run(lines.join("\n") + "\n")
}

const SINK_ERRORS: &str = "{ sink = 'stdout', input = 'out.errors' }";

fn causes(run: &Finished) -> Vec<String> {
    run.json().iter().map(|failed| failed["error"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_causes(found: &[String], expected: &[&str]) {
    let all_match = found.iter().zip(expected).all(|(cause, words)| cause.contains(words));
    assert!(all_match && found.len() == expected.len(), "{found:#?}");
}

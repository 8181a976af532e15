//! The harness in the Rust library.

use serde_json::json;
use wasmill::{ErrorKind, Harness, KeyBy, Module, Record, ValueType};
use wasmill_tests::{repo, wasm};

fn module(name: &str) -> Module {
    Module::load(wasm(name)).unwrap()
}

fn process(module_name: &str, function: &str) -> Harness {
    Harness::new(&[("m", module(module_name))], ValueType::Text, |input| {
        input.key_by(KeyBy::Key).process(&format!("m.{function}")).id("it")
    })
    .unwrap()
}

#[test]
fn a_snapshot_takes_a_harness_back_and_another_forward() {
    let mut old = process("counter-v1", "count");
    old.process_element(Record::keyed("a", "")).unwrap();
    let snapshot = old.snapshot();
    old.process_element(Record::keyed("a", "")).unwrap();
    old.restore(&snapshot).unwrap();
    assert_eq!(old.state(None).unwrap(), [Record::keyed("a", 1)]);

    let mut new = process("counter-v2", "count");
    new.restore(&snapshot).unwrap();
    assert_eq!(new.state(None).unwrap(), [Record::keyed("a", json!({ "count": 1 }))]);
    assert_eq!(old.restore(&new.snapshot()).unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn a_refused_swap_changes_nothing() {
    let mut harness = process("counter-v1", "count");
    harness.process_element(Record::keyed("a", "")).unwrap();
    harness.swap("m", &module("counter-v2")).unwrap();
    assert_eq!(harness.swap("m", &module("counter-v1")).unwrap_err().kind(), ErrorKind::Refused);
    harness.process_element(Record::keyed("a", "")).unwrap();
    let outputs = ["v1:1", "v2:2"].map(|text| Record::keyed("a", text));
    assert_eq!(harness.take_output().unwrap(), outputs);
}

#[test]
fn timers_and_the_watermark_can_be_read() {
    let mut harness = process("conform-rust", "alarm");
    harness
        .process_batch(None, ["event 9", "processing 5"].map(|o| Record::keyed("a", o)))
        .unwrap();
    let timers = harness.timers(Some("it")).unwrap();
    assert!(timers.iter().map(|t| (t.time, t.in_event_time)).eq([(5, false), (9, true)]));
    assert_eq!(harness.watermark(), None);
    harness.process_watermark(9).unwrap();
    assert_eq!((harness.watermark(), harness.timers(None).unwrap().len()), (Some(9), 1));
    harness.end_input().unwrap();
    assert_eq!(harness.take_output().unwrap().len(), 4);
}

#[test]
fn a_failed_record_is_an_error_unless_it_is_taken() {
    let mut harness = Harness::new(&[("m", module("conform-rust"))], ValueType::Text, |input| {
        input.flat_map("m.greet").config("greeting", "hi")
    })
    .unwrap();
    harness.process_element(Record::new("bad")).unwrap();
    assert!(harness.take_output().unwrap_err().to_string().contains("asked to fail"));
    harness.process_batch(None, ["bad", "a"].map(Record::new)).unwrap();
    assert_eq!(harness.take_errors()[0]["input"], "bad");
    assert_eq!(harness.take_output().unwrap(), [Record::new("hi a")]);
    assert_eq!(harness.take_log().last().unwrap(), "info: greeting a");
}

#[test]
fn a_jobs_steps_keep_their_settings() {
    let job = repo("examples-wasm/events/job.toml");
    let mut harness = Harness::from_job_file(&job, &["total"]).unwrap();
    harness.process_element(Record::keyed("a", 1).at(0)).unwrap();
    harness.process_watermark(9_999).unwrap();
    harness.process_element(Record::keyed("a", 2).at(0)).unwrap();
    assert_eq!(harness.take_output().unwrap(), [Record::keyed("a", 1).in_window(0..10_000)]);
    assert_eq!(harness.take_side_output("late").unwrap(), [Record::keyed("a", 2).at(0)]);
    let error = Harness::from_job_file(&job, &["totl"]).err().unwrap();
    assert!(error.to_string().contains("did you mean `total`"));
}

//! The timers of `process` functions. `batching` has their order in event time.

use wasmill::{Harness, KeyBy, Module, Record, ValueType};
use wasmill_tests::{Scratch, wasm};

use super::{PRINT, events, lines, steps};

const SOURCE: &str = "source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }";

fn job(module: &str, function: &str, config: &str, sink: &str) -> Scratch {
    let process = format!(
        "id = 'it', key_by = {{ field = 'user' }}, process = '{module}.{function}', config = {{ {config} }}"
    );
    Scratch::with_job(&[module], &steps(&[SOURCE, &process, sink]))
}

#[test]
fn a_timer_due_within_a_batch_fires_before_its_keys_next_record() {
    let scratch = job("inactivity", "watch", "quiet_ms = 60_000", PRINT);
    let job = scratch.run(events("a", &[0]) + &events("b", &[70_000]) + &events("a", &[71_000]));
    assert_eq!(job.ok().lines(), ["a\t1", "b\t1", "a\t1"]);
}

fn ticker(processing: bool) -> Harness {
    let modules = [("timed", Module::load(wasm("timed")).unwrap())];
    let mut harness = Harness::new(&modules, ValueType::Json, |input| {
        let ticks = input.key_by(KeyBy::Key).process("timed.ticker");
        ticks.config("processing", processing).config("every", 10)
    })
    .unwrap();
    harness.process_element(Record::keyed("a", "{}").at(0)).unwrap();
    assert_eq!(harness.take_output().unwrap().len(), 1);
    harness
}

#[track_caller]
fn assert_emitted(harness: &mut Harness, texts: &[&str]) {
    let values: Vec<_> =
        harness.take_output().unwrap().into_iter().map(|record| record.value).collect();
    assert_eq!(values, texts.iter().map(|text| (*text).into()).collect::<Vec<_>>());
}

#[test]
fn an_event_timer_that_sets_itself_again_lets_the_job_end() {
    let mut harness = ticker(false);
    harness.process_watermark(24).unwrap();
    assert_emitted(&mut harness, &["tick 1", "tick 2"]);
    harness.end_input().unwrap();
    assert_emitted(&mut harness, &["tick 3"]);
}

#[test]
fn a_processing_timer_fires_on_its_millisecond_and_survives_a_restart() {
    let mut harness = ticker(true);
    harness.set_processing_time(9).unwrap();
    assert_emitted(&mut harness, &[]);
    let snapshot = harness.snapshot();
    harness.restore(&snapshot).unwrap();
    harness.set_processing_time(30).unwrap();
    assert_emitted(&mut harness, &["tick 1", "tick 2", "tick 3"]);
}

#[test]
fn a_processing_timer_fires_while_the_input_is_quiet() {
    let scratch = job("timed", "ticker", "processing = true, every = 20", PRINT);
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "2"]);
    job.send(events("a", &[0]));
    let seen = job.wait_for(|out| out.matches('\n').count() > 3);
    assert!(seen.starts_with("a\trecord\na\ttick 1\na\ttick 2\na\ttick 3\n"), "{seen}");
    job.finish().ok();
}

#[test]
fn a_processing_timer_fires_early_at_the_end_of_input() {
    let mut harness = ticker(true);
    harness.end_input().unwrap();
    assert_emitted(&mut harness, &["tick 1 early"]);
}

#[test]
fn processing_timers_that_fall_behind_do_not_starve_the_input() {
    // A round of ticks takes longer than the wait for the next, so some are always due.
    let job = steps(&[
        "source = 'file', path = 'in.jsonl'",
        "id = 'it', key_by = { field = 'user' }, process = 'timed.ticker', config = { processing = true, every = 1 }",
        "id = 'n', window = { tumbling = '36500d' }, reduce = 'count'",
        PRINT,
    ]);
    let scratch = Scratch::with_job(&["timed"], &job);
    scratch.write("in.jsonl", lines((0..20_000).map(|user| format!("{{\"user\":{user}}}"))));
    assert_eq!(scratch.run("").ok().lines().len(), 20_000);
}

#[test]
fn a_timer_that_fails_is_named_in_the_error() {
    let record = r#"{"user":"a","amount":1,"ts":0,"set":[[4242,-2,0]],"cancel":[]}"#;
    job("timed", "script", "", PRINT).run(record).fails(1, &["timer for 4242", "asked to fail"]);
}

#[test]
fn max_timers_counts_the_timers_that_a_key_is_left_with() {
    let scratch = job("timed", "script", "", PRINT);
    scratch.write("job.toml", scratch.read("job.toml") + "max_timers = 2\n");
    let record = |set: &str, cancel: &str| {
        lines([format!(r#"{{"user":"a","amount":1,"ts":0,"set":[{set}],"cancel":[{cancel}]}}"#)])
    };
    let full = record("[10,0,0],[20,0,0]", "");
    let within = [&full, &record("[20,0,0],[20,0,0]", ""), &record("[30,0,0]", "[10,0,0]")];
    let job = scratch.run(within.map(String::as_str).concat()).ok();
    assert_eq!(job.stdout.matches("timer").count(), 2);
    for cancel in ["", "[99,0,0]"] {
        scratch.run(full.clone() + &record("[30,0,0]", cancel)).fails(1, &["`max_timers`"]);
    }
}

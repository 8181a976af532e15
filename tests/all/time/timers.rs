//! The timers of `process` functions. `batching` has their order in event time.

use wasmill_tests::Scratch;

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

#[test]
fn an_event_timer_that_sets_itself_again_lets_the_job_end() {
    let job =
        job("timed", "ticker", "processing = false, every = 10", PRINT).run(events("a", &[0, 25]));
    assert_eq!(job.ok().lines(), ["a\trecord", "a\trecord", "a\ttick 1", "a\ttick 2", "a\ttick 3"]);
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
    let scratch = job("timed", "ticker", "processing = true, every = 3_600_000", PRINT);
    assert_eq!(scratch.run(events("a", &[0])).ok().lines(), ["a\trecord", "a\ttick 1 early"]);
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

//! `tap`, which must never slow or endanger the job.

use std::io::Read;

use wasmill_tests::{Running, wait_until};

use super::rig::*;
use crate::checkpoints::rig::{events, numbers};

#[track_caller]
fn attached(mut tap: Running) -> Running {
    wait_until("the tap is open", || tap.has_ended() || tap.stderr().contains("tapping"));
    assert!(!tap.has_ended(), "{}", tap.wait().stderr);
    tap
}

#[track_caller]
fn tap(job: &Live, args: &[&str]) -> Running {
    attached(job.dir.spawn(&[&["tap", "job"], args].concat()))
}

#[test]
fn a_tap_shows_every_subtask_from_now_on_and_across_a_swap() {
    let mut job = Live::new(OFF, COUNTING);
    job.answers("x", &["x\ta:1"]);
    let mut taps =
        [&["in"][..], &["count"], &["out"], &["split", "--json"]].map(|args| tap(&job, args));
    job.answers("x y z", &["x\ta:2", "y\ta:1", "z\ta:1"]);
    job.swap("tally-b").ok();
    job.answers("x", &["x\tb:3"]);
    for (tap, lines) in taps.iter_mut().zip([2, 4, 4, 4]) {
        tap.wait_for(|shown| shown.lines().count() == lines);
    }
    let [source, count, sink, split] = taps;
    job.run.finish().ok();
    assert_eq!(source.wait().ok().lines(), ["x y z", "x"]);
    for tap in [count, sink] {
        assert_eq!(tap.wait().ok().sorted(), ["x\ta:2", "x\tb:3", "y\ta:1", "z\ta:1"]);
    }
    assert!(split.wait().ok().json().contains(&serde_json::json!({ "key": "y", "value": 1 })));
}

#[test]
fn late_records_errors_and_named_outputs_can_be_tapped() {
    let errors = "{ input = 'parse.errors', sink = 'discard' }";
    let mut job = Live::new(OFF, &[IN, PARSE, WINDOW, PRINT, errors]);
    let (mut late, mut errors) = (tap(&job, &["total.late"]), tap(&job, &["parse.errors"]));
    job.run.send(events(&[("x", 1, 20_000), ("y", 7, 1000)]) + "nonsense\n");
    assert_eq!(late.wait_for(|shown| shown.ends_with('\n')), "y\t7\n");
    assert!(errors.wait_for(|shown| shown.ends_with('\n')).contains(r#""input":"nonsense""#));

    let mut job = Live::new(OFF, &[IN, "{ id = 'fan', flat_map = 'hazards.fan' }", PRINT]);
    let mut side = tap(&job, &["fan.side"]);
    job.answers("3", &["0", "1", "2"]);
    assert_eq!(side.wait_for(|shown| shown.lines().count() == 3), "0\n-1\n-2\n");
}

#[test]
fn through_runs_a_new_module_on_the_copies() {
    let mut job = Live::new(OFF, STAMPING);
    let mut words = tap(&job, &["stamp", "--through", &path("wordcount"), "split"]);
    job.answers("to be", &["to be/a"]);
    assert_eq!(words.wait_for(|shown| shown.lines().count() == 2), "to\t1\nbe/a\t1\n");
}

#[test]
fn a_module_that_traps_or_spins_costs_only_its_own_records() {
    let mut job = Live::new(OFF, STAMPING);
    let mut faulty = tap(&job, &["in", "--through", &path("faulty"), "misbehave"]);
    job.answers("panic\nloop\nfine", &["panic/a", "loop/a", "fine/a"]);
    assert_eq!(faulty.wait_for(|shown| shown.ends_with('\n')), "fine\n");
    job.run.finish().ok();
    faulty.wait().ok().says(&["asked to panic", "timeout"]);
}

#[test]
fn a_reader_that_stalls_loses_records_and_the_job_loses_none() {
    const RECORDS: usize = 300_000;
    let mut job = Live::new(OFF, &[IN, "{ id = 'out', sink = 'discard' }"]);
    let (mut shown, into) = std::io::pipe().unwrap();
    let stalled = attached(Running::spawn_into(job.dir.command(&["tap", "job", "in"]), into));
    job.run.send(numbers(RECORDS));
    await_step(&job.dir, "out", |out| out["records"] == RECORDS);

    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        shown.read_to_string(&mut text).map(|_| text.lines().count()).unwrap()
    });
    wait_until("the tap owns up", || stalled.stderr().contains("has skipped"));
    job.run.finish().ok();
    stalled.wait().ok();
    assert!((1..RECORDS).contains(&reader.join().unwrap()));
}

#[test]
fn the_job_outlives_taps_that_are_killed_or_wrong() {
    let mut job = Live::new(OFF, COUNTING);
    kill(tap(&job, &["count"]));
    let wordcount = path("wordcount");
    let mistakes: [(&[&str], &[&str]); 6] = [
        (&["cuont"], &["no step `cuont`", "`count`"]),
        (&["count.late"], &["no output `late`"]),
        (&["in", "--through", "job.toml", "f"], &["a text file"]),
        (&["in", "--through", &wordcount, "f"], &["no function `f`"]),
        (&["in", "--through", &wordcount, "add"], &["needs a flat_map"]),
        (&["split", "--through", &wordcount, "split"], &["reads text", "gives i64"]),
    ];
    for (args, words) in mistakes {
        job.dir.wasmill(&[&["tap", "job"], args].concat()).fails(2, words);
    }
    job.answers("x", &["x\ta:1"]);
}

#[test]
fn what_a_step_with_error_input_false_reads_or_writes_cannot_be_tapped() {
    let hidden = "{ id = 'parse', flat_map = 'events.parse', error_input = false }";
    let errors = "{ input = 'parse.errors', sink = 'discard' }";
    let mut job = Live::new(OFF, &[IN, STAMP, hidden, PRINT, errors]);
    for stream in ["stamp", "parse", "out"] {
        job.dir.wasmill(&["tap", "job", stream]).fails(1, &["`parse` has `error_input = false`"]);
    }
    let (mut source, mut errors) = (tap(&job, &["in"]), tap(&job, &["parse.errors"]));
    job.run.send("Ann\n");
    assert_eq!(source.wait_for(|shown| shown.ends_with('\n')), "Ann\n");
    assert!(!errors.wait_for(|shown| shown.ends_with('\n')).contains("Ann"));
}

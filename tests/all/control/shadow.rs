//! `shadow`, which tries a module on a running job's records and state, and changes nothing.

use rustix::process::Signal;
use wasmill_tests::{Finished, Running, wait_until};

use super::rig::*;
use crate::checkpoints::rig::events;

#[track_caller]
fn shadow(job: &Live, module: &str, flags: &[&str]) -> Running {
    let args = ["shadow", "job", "m", &path(module), "--for", "1h"];
    let mut shadow = job.dir.spawn(&[&args, flags].concat());
    wait_until("it has begun", || shadow.has_ended() || shadow.stderr().contains("shadowing"));
    assert!(!shadow.has_ended(), "{}", shadow.wait().stderr);
    shadow
}

/// Ends the job, and with it the shadow, which has then had every record.
fn finish(job: Live, shadow: Running) -> (wasmill_tests::Scratch, Finished) {
    job.run.finish().ok();
    (job.dir, shadow.wait())
}

fn summary<'a>(done: &'a Finished, step: &str) -> Vec<&'a str> {
    let row = done.stdout.lines().find(|line| line.starts_with(&format!("{step} ")));
    row.expect(&done.stdout).split_whitespace().skip(1).take(3).collect()
}

#[test]
fn the_same_module_agrees() {
    for args in [RUN, &["run", "job.toml", "--workers", "2"]] {
        let mut job = Live::start(folder(ON, COUNTING), args);
        job.answers("x", &["x\ta:1"]);
        let same = shadow(&job, "tally-a", &[]);
        job.answers("x y", &["x\ta:2", "y\ta:1"]);
        let done = finish(job, same).1.ok();
        assert_eq!(summary(&done, "count"), ["2", "0", "0"]);
        assert!(done.stdout.contains("µs a record") && done.stdout.ends_with("agree\n"));
    }
}

#[test]
fn it_has_a_fork_of_the_state_and_saves_what_differs_as_cases() {
    let mut job = Live::new(OFF, COUNTING);
    job.answers("x x", &["x\ta:1", "x\ta:2"]);
    let mut other = shadow(&job, "tally-b", &["--save", "found.test.toml"]);
    job.answers("x", &["x\ta:3"]);
    let shown = other.wait_for(|shown| shown.ends_with("\n\n"));
    let expected = "step `count` differs on a record\n  input    x => 1\n  running  x => a:3\n  new      x => b:3\n\n";
    assert_eq!(shown, expected);
    other.signal(Signal::INT);
    assert!(other.wait().fails(1, &["differ once"]).stdout.contains("1 of the 1 differences"));

    job.answers("x", &["x\ta:4"]);
    assert_eq!(job.status()["swaps"], serde_json::json!([]));
    job.dir.wasmill(&["test", "found.test.toml"]).ok();
    let new = format!("m={}", path("tally-b"));
    let failed = job.dir.wasmill(&["test", "found.test.toml", "--module", &new]);
    assert!(failed.code == Some(1) && failed.stderr.contains("b:3"), "{}", failed.stderr);
}

#[test]
fn its_failures_are_shown_and_cost_the_job_nothing() {
    let mut job = Live::new(OFF, STAMPING);
    let other = shadow(&job, "tally-b", &["--save", "found.test.toml"]);
    job.answers("panic\nspin\nerror", &["panic/a", "spin/a", "error/a"]);
    let (dir, done) = finish(job, other);
    assert_eq!(summary(&done, "stamp"), ["3", "3", "3"]);
    for why in ["b panics", "`timeout`", "fails: b objects"] {
        assert!(done.stdout.contains(why), "{}", done.stdout);
    }
    dir.wasmill(&["test", "found.test.toml"]).ok();
}

#[test]
fn it_takes_the_flags_of_a_swap() {
    let mut job = Live::new(OFF, STAMPING);
    let noted = shadow(&job, "tally-a", &["--config", "stamp.note=!"]);
    job.answers("x", &["x/a"]);
    assert!(finish(job, noted).1.stdout.contains("new      x/a!\n"));
}

#[test]
fn a_window_that_is_still_open_is_compared_with_its_inputs() {
    let mut job = Live::new(OFF, &[IN, PARSE, WINDOW, PRINT]);
    job.run.send(events(&[("u", 1, 0)]));
    await_step(&job.dir, "total", |step| step["state_entries"].as_u64() >= Some(1));
    let other = shadow(&job, "tally-b", &["--save", "found.test.toml"]);
    job.run.send(events(&[("u", 2, 1), ("u", 4, 2)]));
    let (dir, done) = finish(job, other);
    for line in
        ["input    u => 2 at", "u => 4 at", "running  u => 7 in the window", "new      u => 700 in"]
    {
        assert!(done.stdout.contains(line), "{}", done.stdout);
    }
    dir.wasmill(&["test", "found.test.toml"]).ok();
}

#[test]
fn it_says_when_it_could_compare_nothing() {
    let run = |job: &Live, module: &str| {
        job.dir.wasmill(&["shadow", "job", "m", &path(module), "--for", "10ms"])
    };
    let job = Live::new(OFF, STAMPING);
    run(&job, "tally-a").fails(1, &["nothing was compared"]);
    run(&job, "identity").fails(1, &["no function `stamp`"]);
    let private = Live::new(OFF, &[IN, &STAMP.replace(" }", ", error_input = false }"), PRINT]);
    run(&private, "tally-b").fails(1, &["`error_input = false`"]);
}

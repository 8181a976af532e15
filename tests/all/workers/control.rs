//! Commands and signals reach the tasks in workers.

use rustix::process::{Signal, kill_process};
use serde_json::json;
use wasmill_tests::wait_until;

use super::{TWO, kill_worker, pids, workers};
use crate::checkpoints::rig::{events, stop};
use crate::control::rig::*;

#[test]
fn the_status_has_each_workers_subtasks_and_their_figures() {
    let dropped = "{ id = 'drop', input = 'total', sink = 'discard', chain = false }";
    let errors = "{ input = 'parse.errors', sink = 'discard' }";
    let dir = folder("latency_markers = '5ms'", &[IN, PARSE, WINDOW, PRINT, dropped, errors]);
    let mut job = Live::start(dir, TWO);
    job.answers(&("bad\n".to_owned() + &events(&[("x", 1, 1000), ("y", 2, 20_000)])), &["x\t1"]);
    await_step(&job.dir, "drop", |drop| drop["records"] == 1 && drop["latency"].is_object());
    await_step(&job.dir, "total", |total| {
        total["watermark"] == 19_999 && total["state_entries"] == 1
    });

    let status = job.status();
    let subtasks = [0, 1].map(|worker| &status["workers"][worker]["subtasks"]);
    assert_eq!(
        json!(subtasks),
        json!([["parse#0", "total#1", "drop#1", "discard#1"], ["total#0", "drop#0", "discard#0"]])
    );
    assert_eq!(
        (&step(&status, "parse")["errors"], &status["recent_errors"][0]["input"]),
        (&json!(1), &json!("bad"))
    );
    let shown = job.dir.wasmill(&["status", "job"]).ok().stdout;
    assert!(
        shown.contains(&format!("worker 2 (pid {}) runs total#0", pids(&status)[1])),
        "{shown}"
    );
}

#[test]
fn swaps_and_rollbacks_happen_in_all_workers_or_in_none() {
    for checkpoints in [OFF, OFTEN] {
        let mut job = Live::start(folder(checkpoints, COUNTING), TWO);
        job.answers("x y z", &["x\ta:1", "y\ta:1", "z\ta:1"]);
        job.swap("tally-b").ok();
        job.answers("x y z", &["x\tb:2", "y\tb:2", "z\tb:2"]);
        job.swap("counter-v1").fails(1, &["was not swapped"]);
        job.rollback().ok();
        job.answers("x y z", &["x\ta:3", "y\ta:3", "z\ta:3"]);
        job.run.finish().ok();
    }
}

#[test]
fn a_swap_that_one_worker_votes_against_changes_nothing() {
    let mut job = Live::start(folder(OFF, STAMPING), TWO);
    job.answers("fine\nerror", &["fine/a", "error/a"]);
    job.swap("tally-b").fails(1, &["failed on recent records"]);
    job.answers("one\ntwo", &["one/a", "two/a"]);
}

#[test]
fn a_restart_keeps_swaps_and_taps_and_reads_no_file_of_the_job() {
    let mut job = Live::start(folder(ON, COUNTING), TWO);
    let mut tap = job.dir.spawn(&["tap", "job", "count"]);
    wait_until("the tap is open", || tap.stderr().contains("tapping"));
    job.answers("x y", &["x\ta:1", "y\ta:1"]);
    tap.wait_for(|shown| shown.lines().count() == 2);
    job.swap("tally-b").ok();
    for file in ["job.toml", "m.wasm"] {
        job.dir.write(file, "changed");
    }
    kill_worker(&job.dir, 0);
    workers(&job.dir, 1);
    job.answers("x y", &["x\tb:2", "y\tb:2"]);
    job.run.finish().ok();
    assert_eq!(tap.wait().ok().sorted(), ["x\ta:1", "x\tb:2", "y\ta:1", "y\tb:2"]);
}

#[test]
fn savepoints_and_stops_carry_state_between_any_numbers_of_workers() {
    let mut job = Live::start(folder(ON, COUNTING), TWO);
    job.answers("x y z", &["x\ta:1", "y\ta:1", "z\ta:1"]);
    job.dir.wasmill(&["savepoint", "job", "saved"]).ok();
    // As from a terminal or a service manager, the signals reach every process.
    for (worker, signal) in workers(&job.dir, 0).into_iter().zip([Signal::INT, Signal::TERM]) {
        kill_process(worker, signal).unwrap();
    }
    job.answers("x", &["x\ta:2"]);
    assert!(!stop(job.run).stderr.contains("died"));

    let mut job = Live::start(job.dir, RUN);
    job.answers("x y", &["x\ta:3", "y\ta:2"]);
    stop(job.run);
    let again = ["run", "job.toml", "--workers", "3", "-p", "4", "--restore", "saved"];
    Live::start(job.dir, &again).answers("x y z", &["x\ta:2", "y\ta:2", "z\ta:2"]);
}

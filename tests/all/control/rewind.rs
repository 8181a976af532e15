//! `rollback --rewind`, after which it is as if the bad version had never run.

use std::io::Write;

use wasmill_tests::{Finished, Scratch, wait_until};

use super::rig::*;
use crate::checkpoints::rig::{await_checkpoints, stop};

const FOLLOW: &str = "{ id = 'in', source = 'file', path = 'in.txt', follow = true }";
const OUT: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";
const STEPS: &[&str] = &[FOLLOW, SPLIT, COUNT, OUT];

fn start(top: &str, args: &[&str]) -> Live {
    let dir = folder(top, STEPS);
    dir.write("in.txt", "");
    Live::start(dir, args)
}

/// Adds 1,000 lines, and waits until the output has `total`.
#[track_caller]
fn feed(dir: &Scratch, total: usize) {
    let mut file = std::fs::File::options().append(true).open(dir.path("in.txt")).unwrap();
    file.write_all(keys(1000).as_bytes()).unwrap();
    wait_until("it is written", || dir.read("out.txt").matches('\n').count() == total);
}

fn rewind(dir: &Scratch) -> Finished {
    dir.wasmill(&["rollback", "job", "m", "--rewind"])
}

#[track_caller]
fn assert_never_swapped(dir: &Scratch, records: usize) {
    let output = dir.read("out.txt");
    assert!(assert_exact(&output, records).values().all(|versions| versions == &["a"]));
}

#[test]
fn state_input_and_output_go_back_to_the_swap() {
    for (top, args) in [(OFF, RUN), (OFTEN, RUN), (OFTEN, &["run", "job.toml", "--workers", "2"])] {
        let job = start(top, args);
        feed(&job.dir, 1000);
        let before = job.dir.read("out.txt");
        rewind(&job.dir).fails(1, &["no restore point"]);
        job.swap("tally-b").ok();
        feed(&job.dir, 2000);
        assert!(job.dir.read("out.txt").contains("b:"));
        rewind(&job.dir).ok();
        feed(&job.dir, 3000);
        assert_eq!(job.status()["swaps"][0]["rewound"], true);
        stop(job.run);
        assert!(job.dir.read("out.txt").starts_with(&before));
        assert_never_swapped(&job.dir, 3000);
    }
}

#[test]
fn the_restore_point_outlasts_a_refused_swap_a_rollback_and_a_crash() {
    let job = start(OFTEN, RUN);
    feed(&job.dir, 1000);
    job.swap("tally-b").ok();
    feed(&job.dir, 2000);
    job.swap("identity").fails(1, &["not swapped"]);
    job.rollback().ok();
    await_checkpoints(&job.dir, 5);
    let job = Live::start(job.crash(), RUN);
    rewind(&job.dir).ok();
    let job = Live::start(job.crash(), RUN);
    feed(&job.dir, 3000);
    assert_never_swapped(&job.dir, 3000);
}

#[test]
fn what_a_swap_had_set_goes_too_and_csv_keeps_one_header() {
    let csv = "{ id = 'out', sink = 'file', path = 'out.csv', bom = false }";
    let dir = folder(OFF, &[FOLLOW, STAMP, csv]);
    dir.write("in.txt", "");
    let job = Live::start(dir, RUN);
    swap(&job.dir, "tally-a", &["--config", "stamp.note=-bad"]).ok();
    job.dir.write("in.txt", "x\n");
    wait_until("it is written", || job.dir.read("out.csv").contains("x/a-bad"));
    let expected = job.dir.read("out.csv").replace("-bad", "");
    rewind(&job.dir).ok();
    wait_until("it is written again", || job.dir.read("out.csv") == expected);
}

#[test]
fn it_names_the_sources_and_sinks_that_cannot_go_back() {
    let mut job = Live::new(ON, COUNTING);
    job.swap("tally-b").ok();
    rewind(&job.dir).fails(1, &["source `in` (stdin) cannot replay", "sink `out` (stdout) cannot"]);
    job.answers("x", &["x\tb:1"]);
}

#[test]
fn an_output_file_that_was_rotated_or_an_apply_rules_it_out() {
    let job = start(OFTEN, RUN);
    feed(&job.dir, 1000);
    job.swap("tally-b").ok();
    await_checkpoints(&job.dir, 2);
    std::fs::rename(job.dir.path("out.txt"), job.dir.path("out.txt.1")).unwrap();
    rewind(&job.dir).fails(1, &["out.txt cannot be cut back", "goes on as it was"]);
    feed(&job.dir, 1000);
    assert!(job.dir.read("out.txt").contains("k0\tb:40\n"));
    job.dir.wasmill(&["apply", "job", "job.toml", "-p", "1"]).ok();
    rewind(&job.dir).fails(1, &["no restore point"]);
}

#[test]
fn it_is_refused_while_input_since_the_swap_is_gone() {
    let steps = [&FOLLOW.replace("in.txt", "*.log"), SPLIT, COUNT, OUT];
    for name in ["old.log", "new.log"] {
        let dir = folder(OFTEN, &steps);
        dir.write("old.log", "x\n");
        let job = Live::start(dir, RUN);
        let await_output = |text| wait_until(text, || job.dir.read("out.txt") == text);
        await_output("x\ta:1\n");
        job.swap("tally-b").ok();
        let mut file = std::fs::File::options();
        let file = file.append(true).create(true).open(job.dir.path(name));
        file.unwrap().write_all(b"x x\n").unwrap();
        await_output("x\ta:1\nx\tb:2\nx\tb:3\n");
        let content = job.dir.read(name);
        std::fs::remove_file(job.dir.path(name)).unwrap();
        rewind(&job.dir).fails(1, &["not rewound", "cannot replay", name]);
        await_output("x\ta:1\nx\tb:2\nx\tb:3\n");
        job.dir.write(name, content);
        rewind(&job.dir).ok();
        await_output("x\ta:1\nx\ta:2\nx\ta:3\n");
    }
}

//! `savepoint` and `stop`.

use super::rig::*;
use crate::checkpoints::rig::events;

const RESTORE: &[&str] = &["run", "job.toml", "--restore", "saved"];

#[test]
fn a_savepoint_holds_the_state_and_the_swapped_module() {
    for checkpoints in [OFF, ON] {
        let mut job = Live::new(checkpoints, COUNTING);
        job.swap("tally-b").ok();
        job.answers("x x", &["x\tb:1", "x\tb:2"]);
        job.dir.wasmill(&["savepoint", "job", "saved"]).ok();
        job.answers("x", &["x\tb:3"]);
        job.dir.wasmill(&["stop", "job"]).ok();
        job.run.wait().ok();
        Live::start(job.dir, &[RESTORE, &["-p", "3"]].concat()).answers("x", &["x\tb:3"]);
    }
}

#[test]
fn a_savepoint_of_a_file_job_restores_the_rest_into_a_new_file() {
    let steps = |dir: &_, checkpoints, rate: u32, output: &str| {
        let source = format!("{{ id = 'in', source = 'file', path = 'in.txt', rate = {rate} }}");
        let sink = format!("{{ id = 'out', sink = 'file', path = '{output}' }}");
        write_job(dir, checkpoints, &[&source, SPLIT, COUNT, &sink]);
    };
    for checkpoints in [OFF, ON] {
        let dir = folder(OFF, &[]);
        dir.write("in.txt", keys(20_000));
        steps(&dir, checkpoints, 200, "first.txt");
        let run = dir.spawn(RUN);
        await_step(&dir, "count", |count| count["records"].as_u64() > Some(5));
        dir.wasmill(&["savepoint", "job", "saved"]).ok();
        dir.wasmill(&["stop", "job"]).ok();
        run.wait().ok();

        steps(&dir, checkpoints, 100_000_000, "second.txt");
        dir.wasmill(RESTORE).ok();
        let (first, second) = (dir.read("first.txt"), dir.read("second.txt"));
        let before = 20_000 - second.lines().count();
        assert!(before > 5);
        assert_exact(
            &(first.split_inclusive('\n').take(before).collect::<String>() + &second),
            20_000,
        );
    }
}

#[test]
fn a_savepoint_that_cannot_be_written_leaves_the_job_running() {
    let mut job = Live::new(ON, COUNTING);
    job.dir.wasmill(&["savepoint", "job", "job.toml/saved"]).fails(1, &["job.toml/saved"]);
    job.dir.wasmill(&["savepoint", "job", "state"]).fails(1, &["locked"]);
    job.answers("x", &["x\ta:1"]);
}

/// Stops a job that has one window open, and returns its output.
fn stop_with(checkpoints: &str, flags: &[&str]) -> (String, wasmill_tests::Scratch) {
    let mut job = Live::new(checkpoints, &[IN, PARSE, WINDOW, PRINT]);
    job.run.send(events(&[("x", 5, 1000)]));
    await_step(&job.dir, "parse", |parse| parse["records"] == 1);
    job.dir.wasmill(&[&["stop", "job"], flags].concat()).ok();
    assert_eq!(try_status(&job.dir), None, "`stop` returned before the job had ended");
    (job.run.wait().ok().stdout, job.dir)
}

#[test]
fn stop_keeps_windows_open_for_the_next_run() {
    let (output, dir) = stop_with(ON, &[]);
    assert_eq!(output, "");
    assert_eq!(dir.run(events(&[("x", 1, 2000)])).ok().stdout, "x\t6\n");
}

#[test]
fn stop_drains_when_told_to_or_without_checkpoints() {
    assert_eq!(stop_with(OFF, &[]).0, "x\t5\n");
    let (output, dir) = stop_with(ON, &["--drain"]);
    assert_eq!(output, "x\t5\n");
    dir.run("").fails(1, &["already finished"]);
}

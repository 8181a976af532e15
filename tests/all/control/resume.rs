//! Which module a job has when it is run again.

use super::rig::*;

const STEPS: &[&str] = &[IN, SPLIT, COUNT, STAMP, PRINT];

/// A job that has counted one `x`, and was swapped to `tally-b` with a new config and file.
fn swapped() -> Live {
    let mut job = Live::new(ON, STEPS);
    job.answers("x", &["x\ta:1/a"]);
    job.dir.write("note.txt", "+file");
    swap(&job.dir, "tally-b", &["--config", "stamp.note=+config", "--file", "note=note.txt"]).ok();
    std::fs::remove_file(job.dir.path("note.txt")).unwrap();
    job
}

/// Changes the hash of the job's own file, by adding an empty custom section.
fn touch_up(job: &Live) {
    let module = std::fs::read(job.dir.path("m.wasm")).unwrap();
    job.dir.write("m.wasm", [&module[..], b"\0\x02\x01x"].concat());
}

#[test]
fn the_swapped_module_config_and_files_outlive_two_crashes() {
    let job = Live::start(swapped().crash(), RUN);
    job.dir.wasmill(&["savepoint", "job", "saved"]).ok();
    let mut job = Live::start(job.crash(), &["run", "job.toml", "-p", "3"]);
    job.answers("x", &["x\tb:2/b+config+file"]);
    job.rollback().ok();
    job.answers("x", &["x\ta:3/a"]);
}

#[test]
fn a_named_file_that_has_changed_since_wins() {
    let job = swapped();
    touch_up(&job);
    let mut job = Live::start(job.crash(), RUN);
    job.answers("x", &["x\ta:2/a"]);
    job.run.finish().ok().says(&["its file has changed"]);
}

#[test]
fn a_named_file_that_changed_before_the_swap_does_not_win() {
    let job = Live::new(ON, STEPS);
    touch_up(&job);
    job.swap("tally-b").ok();
    Live::start(job.crash(), RUN).answers("x", &["x\tb:1/b"]);
}

#[test]
fn a_named_file_that_changed_before_a_rollback_does_not_win() {
    let job = swapped();
    rebuild(&job.dir, "tally-b");
    job.rollback().ok();
    Live::start(job.crash(), RUN).answers("x", &["x\ta:2/a"]);
}

#[test]
fn a_changed_file_that_cannot_read_the_state_is_refused() {
    let job = Live::new(ON, COUNTING);
    job.swap("tally-b").ok();
    let dir = job.crash();
    rebuild(&dir, "counter-v1");
    dir.run("").fails(1, &["state of version 2", "state version 1"]);
}

#[test]
fn a_fresh_start_forgets_the_swap() {
    Live::start(swapped().crash(), &["run", "job.toml", "--fresh"]).answers("x", &["x\ta:1/a"]);
}

//! Workers that say nothing, and those that only seem to.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use wasmill_tests::{Running, Scratch, wait_until};

use super::deaths::{WRITE, freeze, is_gone};
use super::{TWO, workers};
use crate::control::rig::*;

/// Long enough for a worker to start on a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(3);

fn spawn(dir: &Scratch, timeout: &str) -> Running {
    let mut command = dir.command(TWO);
    command.env("WASMILL_WORKER_TIMEOUT", timeout);
    Running::spawn(command)
}

fn start(dir: &Scratch) -> Running {
    started(dir, spawn(dir, &format!("{TIMEOUT:?}")))
}

#[test]
fn a_stopped_worker_is_killed_and_replaced_and_the_output_is_exact() {
    let dir = folder(ON, &[IN, SPLIT, COUNT, WRITE]);
    let mut job = start(&dir);
    job.send(keys(100));
    await_step(&dir, "out", |out| out["records"] == 100);
    let silent = workers(&dir, 0)[1];
    freeze(silent);
    job.send(keys(200));
    assert!(!workers(&dir, 1).contains(&silent));
    wait_until("the worker is gone", || is_gone(silent));
    let why = format!("worker 2 (pid {silent}) was silent for 3s and was killed");
    job.finish().ok().says(&[&why, "restarts"]);
    assert_exact(&dir.read("out.txt"), 300);
}

#[test]
fn without_checkpoints_a_stopped_worker_fails_the_job() {
    let dir = folder(OFF, COUNTING);
    let job = start(&dir);
    freeze(workers(&dir, 0)[0]);
    job.wait().fails(1, &["worker 1", "was silent for 3s"]);
}

/// It is caught as soon as it has been started.
#[test]
#[cfg(target_os = "linux")]
fn a_worker_that_is_stopped_while_it_is_deployed_is_replaced() {
    let dir = folder(ON, &[IN, SPLIT, COUNT, WRITE]);
    let mut job = start(&dir);
    job.send(keys(100));
    let first = workers(&dir, 0);
    let new_worker = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", job.id())).unwrap().flatten();
        let lists = threads.flat_map(|it| std::fs::read_to_string(it.path().join("children")));
        let children: String = lists.collect();
        let mut pids = children.split_whitespace().flat_map(|pid| Pid::from_raw(pid.parse().ok()?));
        let command =
            |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        pids.find(|pid| !first.contains(pid) && command(*pid).ends_with("worker\0"))
    };
    kill_process(first[0], Signal::KILL).unwrap();
    let mut found = None;
    wait_until("a new worker has been started", || {
        found = new_worker();
        found.is_some()
    });
    freeze(found.unwrap());
    wait_until("it is timed out", || job.stderr().contains("was silent"));
    job.finish().ok();
    assert_exact(&dir.read("out.txt"), 100);
}

#[test]
fn a_worker_that_is_busy_for_longer_than_the_timeout_is_left_alone() {
    let toml =
        r#"step = [{ source = "stdin" }, { flat_map = "m.misbehave" }, { sink = "stdout" }]"#;
    let module = format!("modules.m = {{ path = {:?}, timeout = '5s' }}", path("faulty"));
    let dir = Scratch::with_job(&[], &format!("{toml}\n{module}"));
    let mut job = start(&dir);
    job.send("loop\n");
    let failed = job.wait().fails(1, &["5s"]);
    assert!(!failed.stderr.contains("silent"), "{}", failed.stderr);
}

#[test]
fn the_time_for_which_the_whole_job_was_stopped_does_not_count() {
    let dir = folder(OFF, COUNTING);
    let mut job = start(&dir);
    let mut all = vec![Pid::from_raw(job.id() as i32).unwrap()];
    all.extend(workers(&dir, 0));
    all.iter().copied().for_each(freeze);
    std::thread::sleep(TIMEOUT + Duration::from_secs(1));
    // The parent goes on first, and finds nothing from its workers.
    kill_process(all[0], Signal::CONT).unwrap();
    std::thread::sleep(TIMEOUT / 10);
    all[1..].iter().for_each(|pid| kill_process(*pid, Signal::CONT).unwrap());
    job.send("x\n");
    assert_eq!(job.finish().ok().stdout, "x\ta:1\n");
}

#[test]
fn a_timeout_that_is_no_duration_or_too_short_is_refused() {
    let dir = folder(OFF, COUNTING);
    for bad in ["10", "soon", "5ms", "-3s"] {
        spawn(&dir, bad).finish().fails(1, &["WASMILL_WORKER_TIMEOUT", bad, "1s or more"]);
    }
}

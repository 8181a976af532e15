//! A job spread over worker processes.

mod control;
mod deaths;
mod results;
mod silence;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use wasmill_tests::{Scratch, wait_until};

use crate::control::rig::try_status;

pub const TWO: &[&str] = &["run", "job.toml", "--workers", "2"];

fn pids(status: &Value) -> Vec<Pid> {
    let pid = |worker: &Value| Pid::from_raw(worker["pid"].as_i64().unwrap() as i32).unwrap();
    status["workers"].as_array().unwrap().iter().map(pid).collect()
}

/// The workers of the job in `dir`, once it has restarted so often.
#[track_caller]
pub fn workers(dir: &Scratch, restarts: usize) -> Vec<Pid> {
    let mut found = None;
    wait_until("the job has its workers", || {
        found = try_status(dir).filter(|status| status["restarts"] == restarts);
        found.is_some()
    });
    pids(&found.unwrap())
}

/// Kills one worker of the job in `dir`, once that has restarted so often. They take turns.
#[track_caller]
pub fn kill_worker(dir: &Scratch, restarts: usize) -> Pid {
    let all = workers(dir, restarts);
    let pid = all[restarts % all.len()];
    kill_process(pid, Signal::KILL).unwrap();
    pid
}

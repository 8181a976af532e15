//! Inputs and checkpoints on S3, against SeaweedFS.

mod checkpoints;
mod example;
mod fencing;
mod kills;
mod proxy;
mod refusals;
mod sources;

use std::fs;

use wasmill_tests::Scratch;
use wasmill_tests::s3::Prefix;

use crate::control::rig::{rebuild, write_job};

/// A new working folder, home and temporary folder, with nothing but the way to `s3`.
pub fn machine(s3: &Prefix) -> Scratch {
    let dir = Scratch::default();
    let (home, temporary) = (dir.path("home"), dir.path("tmp"));
    fs::create_dir(&temporary).unwrap();
    dir.with_env(s3.server.variables()).with_env([("HOME", home), ("TMPDIR", temporary)])
}

/// A machine with a job of `steps`, in which `S3/` stands for the test's prefix.
fn job(s3: &Prefix, top: &str, steps: &[&str]) -> Scratch {
    let dir = machine(s3);
    write_job(&dir, top, steps);
    dir.write("job.toml", dir.read("job.toml").replace("S3/", &s3.url("")));
    rebuild(&dir, "tally-a");
    dir
}

/// The id of the newest checkpoint below `state/` that counts, or 0.
fn newest_id(s3: &Prefix) -> u64 {
    let lock = s3.get("state/wasmill.lock").unwrap_or_default();
    let lock: serde_json::Value = serde_json::from_slice(&lock).unwrap_or_default();
    lock["checkpoint"].as_u64().unwrap_or(0)
}

/// Waits for a checkpoint that began after this call did.
#[track_caller]
fn await_checkpoint(s3: &Prefix) {
    let before = newest_id(s3);
    wasmill_tests::wait_until("there are more checkpoints", || {
        std::thread::sleep(std::time::Duration::from_millis(10));
        newest_id(s3) >= before + 3
    });
}

//! Every new step through kills, other parallelisms, the disk and workers.

use wasmill_tests::{repo, wait_until};

use super::*;
use crate::checkpoints::rig::{checkpoints, kill, sorted};

/// The stored fixture's job, with frequent checkpoints.
fn write_job(dir: &Scratch, rate: u32) {
    let job = std::fs::read_to_string(repo("tests/data/checkpoints/v2-steps/job.toml")).unwrap();
    let job = job.replace("rate = 100", &format!("rate = {rate}"));
    dir.write("job.toml", job.replace("'700ms'", "'50ms'"));
}

fn long_job(rate: u32) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, rate);
    let record = |n: u64| {
        let (user, amount) = (n * n % 61, n * 7919 % 1000);
        format!(
            "{{\"id\":{n},\"user\":\"u{user}\",\"amount\":{amount},\"ts\":{}}}\n",
            n * 130 + n % 3 * 300
        )
    };
    dir.write("in.jsonl", (0..6000).map(record).collect::<String>());
    dir
}

#[test]
fn kills_rescaling_and_workers_change_no_result() {
    const FULL_SPEED: u32 = 1_000_000;
    // The input then lasts for a minute, so that even slow checkpoints come before its end.
    let (whole, interrupted) = (long_job(FULL_SPEED), long_job(100));
    let undisturbed = whole.spawn(RUN);
    for flags in [&["-p", "3"][..], &["-p", "2", "--workers", "2"], &["-p", "1"]] {
        let (written, last) =
            (interrupted.read("out.jsonl").len(), checkpoints(&interrupted).pop());
        let running = interrupted.spawn(&[RUN, flags].concat());
        wait_until("it has gone on", || {
            interrupted.read("out.jsonl").len() > written + 30_000
                && checkpoints(&interrupted).pop() != last
        });
        kill(running);
    }
    write_job(&interrupted, FULL_SPEED);
    interrupted.wasmill(&[RUN, &["-p", "4", "--workers", "2"]].concat()).ok().says(&["resuming"]);
    undisturbed.wait().ok();
    assert!(sorted(&interrupted.read("out.jsonl")) == sorted(&whole.read("out.jsonl")));
}

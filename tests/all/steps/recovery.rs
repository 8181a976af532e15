//! Every new step through kills, other parallelisms, the disk and workers.

use wasmill_tests::{repo, wait_until};

use super::*;
use crate::checkpoints::rig::{checkpoints, kill, sorted};

/// The stored fixture's job, on more input that comes slowly enough to be interrupted.
fn long_job() -> Scratch {
    let dir = Scratch::default();
    let job = std::fs::read_to_string(repo("tests/data/checkpoints/v2-steps/job.toml")).unwrap();
    dir.write("job.toml", job.replace("rate = 100", "rate = 4000").replace("'700ms'", "'50ms'"));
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
    let (whole, interrupted) = (long_job(), long_job());
    let undisturbed = whole.spawn(RUN);
    for flags in [&["-p", "3"][..], &["-p", "2", "--workers", "2"], &["-p", "1"]] {
        let (written, last) =
            (interrupted.read("out.jsonl").len(), checkpoints(&interrupted).pop());
        let running = interrupted.spawn(&[RUN, flags].concat());
        wait_until("it has gone on", || {
            interrupted.read("out.jsonl").len() > written + 50_000
                && checkpoints(&interrupted).pop() != last
        });
        kill(running);
    }
    interrupted.wasmill(&[RUN, &["-p", "4", "--workers", "2"]].concat()).ok().says(&["resuming"]);
    undisturbed.wait().ok();
    assert!(sorted(&interrupted.read("out.jsonl")) == sorted(&whole.read("out.jsonl")));
}

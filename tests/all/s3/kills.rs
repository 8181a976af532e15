//! SIGKILL at random moments, from S3 to S3. Each resume is on a new machine, with nothing but S3.
//!
//! `WASMILL_KILLS` is the number of kills.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use wasmill_tests::s3::Prefix;
use wasmill_tests::wait_until;

use super::{job, newest_id};
use crate::checkpoints::rig::{assert_recovered, kill, seed, sorted};

const ROWS: usize = 3000;
/// Keys are long and memory is short, so that state and waiting output are files of their own.
const TOP: &str = "checkpoint = { dir = 'S3/state', every = '20ms' }\nstate.memory = '256KiB'";
const STEPS: &[&str] = &[
    "{ id = 'in', source = 'file', path = 'S3/in', rate = 3000 }",
    "{ id = 'n', key_by = { field = 'user' }, reduce = 'count' }",
    "{ id = 'counts', sink = 'file', path = 'S3/counts/{n}.txt', roll.every = '100ms' }",
    "{ id = 'rows', input = 'in', sink = 'file', path = 'S3/rows/{n}.jsonl', roll.size = '64KiB', envelope = false }",
];

fn user(row: usize) -> String {
    format!("{:0200}", row % 500)
}

fn assert_holds(s3: &Prefix, folder: &str, expected: &str) {
    let found: Vec<_> = s3.keys(folder).iter().flat_map(|key| s3.get(key).unwrap()).collect();
    let found = String::from_utf8(found).unwrap();
    let (found, expected) = (sorted(&found), sorted(expected));
    let difference = found.iter().zip(&expected).find(|(a, b)| a != b);
    assert_eq!((difference, found.len()), (None, expected.len()), "{folder}, seed {}", seed());
}

/// Takes a job to its end, and returns how often it was killed, which is `wanted` times at most.
fn kill_until_done(s3: &Prefix, rng: &mut Rng, wanted: usize) -> usize {
    let mut kills = 0;
    loop {
        let (dir, parallelism) = (job(s3, TOP, STEPS), rng.u8(1..=4).to_string());
        let mut args = vec!["run", "job.toml", "-p", &parallelism];
        if rng.u8(..4) == 0 {
            args.extend(["--workers", "2"]);
        }
        // Most kills wait for a checkpoint or two, so that the job gets on however slow the machine is.
        let (until, mut running) = (newest_id(s3) + rng.u64(..4), dir.spawn(&args));
        wait_until("the job has made progress", || {
            sleep(Duration::from_millis(10));
            running.has_ended() || kills < wanted && newest_id(s3) >= until
        });
        sleep(Duration::from_millis(rng.u64(..100)));
        let run = kill(running);
        if run.code.is_some() {
            assert_recovered(&run, &format!("after {kills} kills, seed {}", seed()));
            return kills;
        }
        kills += 1;
    }
}

#[test]
fn no_row_is_lost_or_doubled() {
    let mut left = std::env::var("WASMILL_KILLS").map_or(6, |n| n.parse().unwrap());
    let mut rng = Rng::with_seed(seed());
    let row = |n| format!("{{\"id\":{n},\"user\":\"{}\"}}\n", user(n));
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    let counts: String = (0..ROWS).map(|n| format!("{}\t{}\n", user(n), n / 500 + 1)).collect();
    while left > 0 {
        let Some(s3) = Prefix::or_skip() else { return };
        for (index, rows) in rows.chunks(1100).enumerate() {
            s3.put(&format!("in/{index}.jsonl"), rows.concat());
        }
        left -= kill_until_done(&s3, &mut rng, left);
        assert_holds(&s3, "rows", &rows.concat());
        assert_holds(&s3, "counts", &counts);
    }
}

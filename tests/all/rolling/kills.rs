//! SIGKILL at random moments, with another parallelism each time. `WASMILL_KILLS` says how often.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use wasmill_tests::wait_until;

use super::*;
use crate::checkpoints::rig::{assert_recovered, kill, seed};

const ORDERS: usize = 4000;

/// One job's output and checkpoints.
pub trait Site {
    /// The path of `name` in it, for the job file.
    fn path(&self, name: &str) -> String;
    /// Starts the job, whose file is in `dir`.
    fn spawn(&self, dir: &Scratch, args: &[&str]) -> Running;
    fn files(&self, dir: &Scratch) -> Files;
}

/// Takes jobs to their end until they have been killed often enough.
pub fn kill_jobs<S: Site>(usual_kills: usize, new_site: impl Fn() -> S) {
    let wanted = std::env::var("WASMILL_KILLS").map_or(usual_kills, |n| n.parse().unwrap());
    let (mut rng, mut kills) = (Rng::with_seed(seed()), 0);
    for round in 0.. {
        assert!(round < wanted + 100, "the kills keep missing the job");
        let (site, dir) = (new_site(), Scratch::default());
        let (state, out) = (site.path("state"), site.path("out/{shop}/part-{n}.jsonl.gz"));
        let roll = "roll = { every = '100ms', size = '2KiB' }";
        let toml = format!(
            "checkpoint = {{ dir = '{state}', every = '5ms' }}
             step = [{{ id = 'in', source = 'file', path = 'in.jsonl', rate = {ORDERS} }},
                     {{ id = 'out', sink = 'file', path = '{out}', envelope = false, {roll} }}]"
        );
        dir.job(&[], &toml);
        dir.write("in.jsonl", orders(0..ORDERS));
        let mut seen = Files::new();
        loop {
            let mut running =
                site.spawn(&dir, &["run", "job.toml", "-p", &rng.u8(1..=4).to_string()]);
            // Most kills wait for a new file, so that the job gets on however slow the machine is.
            let during_start = rng.u8(..4) == 0;
            wait_until("the job has made progress", || {
                // Each look costs a server several requests.
                sleep(Duration::from_millis(20));
                running.has_ended()
                    || kills < wanted && (during_start || site.files(&dir).len() > seen.len())
            });
            sleep(Duration::from_micros(rng.u64(..40_000)));
            let run = kill(running);
            let now = site.files(&dir);
            assert!(seen.iter().all(|(name, text)| now.get(name) == Some(text)), "a file changed");
            seen = now;
            if run.code.is_some() {
                assert_recovered(&run, &format!("after {kills} kills"));
                break;
            }
            kills += 1;
        }
        assert_each_once(&seen, 0..ORDERS);
        if kills >= wanted {
            return;
        }
    }
}

struct Disk;

impl Site for Disk {
    fn path(&self, name: &str) -> String {
        name.to_owned()
    }

    fn spawn(&self, dir: &Scratch, args: &[&str]) -> Running {
        dir.spawn(args)
    }

    fn files(&self, dir: &Scratch) -> Files {
        files(dir)
    }
}

#[test]
fn no_row_is_lost_or_doubled_on_disk() {
    kill_jobs(10, || Disk);
}

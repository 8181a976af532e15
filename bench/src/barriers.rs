//! How long a checkpoint, a swap and a stop take behind a slow function at full load.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::rig::{Figure, RUNS, Rig, Target, row};

/// What the function takes for a record.
const COST: Duration = Duration::from_millis(5);
const GOAL_SECONDS: f64 = 2.0;
const LINES: usize = 100_000;

const FILE: &str = "{ source = 'file', path = 'slow.jsonl', format = 'jsonl', parallelism = 1 }";
const STDIN: &str = "{ source = 'stdin', format = 'jsonl' }";
const SOCKET: &str = "{ source = 'socket', address = 'ADDRESS', format = 'jsonl' }";
const SHUFFLE: &str = "{ flat_map = 'faulty.misbehave', partition = 'rebalance' }";
const COUNT: &str = "{ id = 'count', key_by = { field = 'k' }, reduce = 'count' }";
/// It makes ten records of each line.
const SPLIT: &str = "{ flat_map = 'words.split' }";
/// It gives a record the field that the function reads.
const WORK: &str = "{ select = 'SPIN AS spin' }";
const SLOW: &str = "{ flat_map = 'slow.stall' }";
const SLOW_CHAINED: &str = "{ flat_map = 'slow.stall', parallelism = 1 }";
const SLOW_SHUFFLED: &str = "{ flat_map = 'slow.stall', partition = 'rebalance' }";

/// Where the function is, the steps up to it, and the flags of `run`.
const CASES: &[(&str, &[&str], &[&str])] = &[
    ("chained to a file", &[FILE, SLOW_CHAINED], &[]),
    ("behind a rebalance", &[FILE, SLOW], &[]),
    ("behind a hash", &[FILE, COUNT, WORK, SLOW], &[]),
    ("four shuffles down", &[FILE, SHUFFLE, SHUFFLE, SHUFFLE, SLOW_SHUFFLED], &[]),
    ("behind a step that makes ten of one", &[FILE, SPLIT, WORK, SLOW_SHUFFLED], &[]),
    ("in a worker", &[FILE, SHUFFLE, SLOW_SHUFFLED], &["--workers", "2"]),
    ("behind standard input", &[STDIN, SLOW], &[]),
    ("behind a socket", &[SOCKET, SLOW], &[]),
];

pub fn rows(rig: &Rig) -> Result<()> {
    std::fs::copy(rig.built("wasm/test/timed.wasm"), rig.path("slow.wasm"))?;
    let spin = calibrate(rig)?;
    rig.lines("slow.jsonl", LINES, |n| {
        format!(r#"{{"k":{n},"spin":{spin},"text":"a b c d e f g h i j"}}"#)
    })?;
    let server = TcpListener::bind("127.0.0.1:0")?;
    let (address, input) = (server.local_addr()?.to_string(), rig.read("slow.jsonl")?);
    let served = input.clone();
    // A write ends when the job stops.
    std::thread::spawn(move || {
        server.incoming().flatten().for_each(|mut peer| drop(peer.write_all(served.as_bytes())))
    });

    for (case, steps, flags) in CASES {
        let steps =
            steps.join(", ").replace("SPIN", &spin.to_string()).replace("ADDRESS", &address);
        // The last case's checkpoints do not fit this one.
        std::fs::remove_dir_all(rig.path("state"))?;
        let mut run = rig.job("slow", &job(&steps))?;
        run.args(*flags).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut seconds = [(); 3].map(|()| Vec::new());
        // The first run is asked as soon as it answers, and each later one a second later.
        for delay in 0..RUNS {
            let mut job = run.spawn()?;
            let (mut stdin, input) = (job.stdin.take().context("no pipe")?, input.clone());
            std::thread::spawn(move || stdin.write_all(input.as_bytes()));
            let times = time_commands(rig, &mut job, Duration::from_secs(delay as u64));
            if times.is_err() {
                job.kill()?;
            }
            job.wait()?;
            seconds.iter_mut().zip(times?).for_each(|(all, time)| all.push(time));
        }
        for (command, seconds) in ["checkpoint", "swap", "stop"].into_iter().zip(seconds) {
            let (what, figure) = (format!("{command}, 5 ms function {case}"), Figure::new(seconds));
            let (beside, ratio) =
                (format!("{GOAL_SECONDS} s, for the worst"), figure.range.1 / GOAL_SECONDS);
            row(&what, figure.show("s"), beside, ratio, Target::AtMost(1.0));
        }
    }
    Ok(())
}

fn job(steps: &str) -> String {
    format!(
        r#"parallelism = 2
        checkpoint = {{ dir = "state", every = "1h" }}
        modules.slow.path = "slow.wasm"
        modules.faulty.path = "${{WASM}}/faulty.wasm"
        modules.words.path = "${{WASM}}/wordcount.wasm"
        step = [{steps}, {{ sink = "discard" }}]"#
    )
}

/// How many turns of the function's loop take [`COST`] on this machine.
fn calibrate(rig: &Rig) -> Result<u64> {
    const TURNS: f64 = 1e7;
    const RECORDS: usize = 200;
    rig.lines("trial.jsonl", RECORDS, |_| format!(r#"{{"spin":{TURNS}}}"#))?;
    let steps = [&FILE.replace("slow.jsonl", "trial.jsonl"), SLOW_CHAINED].join(", ");
    let usage = rig.run(rig.job("trial", &job(&steps))?.stderr(Stdio::null()), "out")?;
    Ok((TURNS * RECORDS as f64 * COST.as_secs_f64() / usage.cpu) as u64)
}

/// The seconds that a checkpoint, a swap and a stop take, from `delay` after the job first answers.
fn time_commands(rig: &Rig, job: &mut Child, delay: Duration) -> Result<[f64; 3]> {
    let time = |args: &[&str]| {
        let start = Instant::now();
        let output = rig.wasmill(args).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(start.elapsed().as_secs_f64())
    };
    while time(&["status", "slow"]).is_err() {
        ensure!(job.try_wait()?.is_none(), "the job has ended");
    }
    std::thread::sleep(delay);
    let saved = tempfile::tempdir_in(rig.path(""))?;
    Ok([
        time(&["savepoint", "slow", &saved.path().to_string_lossy()])?,
        time(&["swap", "slow", "slow", "slow.wasm"])?,
        time(&["stop", "slow"])?,
    ])
}

//! What checkpoints cost a running job, and how long a restore takes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::data;
use crate::rig::{Figure, RUNS, Rig, Runs, Target, compare};

const WORDS: usize = 60_000_000;

pub fn rows(rig: &Rig) -> Result<()> {
    data::zipf_text(rig, "many-words.txt", WORDS, 100_000)?;
    let plain = data::wordcount("many-words.txt", r#"reduce = "words.add""#, "discard");
    let saving = format!(r#"{plain}checkpoint = {{ dir = "every-second", every = "1s" }}"#);
    let [off, on] = rig.race([rig.job("plain", &plain)?, rig.job("saving", &saving)?])?;
    let rate = |runs: &Runs| runs.of(|usage| WORDS as f64 / usage.wall / 1e6);
    let what = "a checkpoint a second, 100,000 keys: words a second";
    compare(what, rate(&on), "no checkpoints", rate(&off), "million", Target::AtLeast(0.9));

    let ([small_pause, small_restore], [pause, restore]) =
        (stop_and_resume(rig, 100_000)?, stop_and_resume(rig, 1_000_000)?);
    compare(
        "the task's pause for a snapshot, a million keys",
        pause,
        "100,000 keys",
        small_pause,
        "ms",
        Target::AtMost(10.0),
    );
    let what = "from process start to the first result after a restore, a million keys";
    compare(what, restore, "100,000 keys", small_restore, "ms", Target::AtMost(10.0));
    Ok(())
}

/// Fills one subtask with `keys`, and then stops and resumes it several times. Returns the
/// milliseconds of its snapshots and of its restores.
fn stop_and_resume(rig: &Rig, keys: usize) -> Result<[Figure; 2]> {
    let toml = format!(
        r#"checkpoint = {{ dir = "keys-{keys}", every = "1h" }}
        modules.words.path = "${{WASM}}/wordcount.wasm"
        step = [{{ source = "stdin" }}, {{ flat_map = "words.split" }}, {{ id = "count", reduce = "words.add" }}, {{ sink = "stdout" }}]"#
    );
    rig.job("resumed", &toml)?;
    let (mut pauses, mut restores) = (Vec::new(), Vec::new());
    for run in 0..=RUNS {
        let count = if run == 0 { keys } else { 1 };
        let words: String = (0..count).map(|key| format!("k{key}\n")).collect();
        let mut command = rig.wasmill(&["run", "resumed.toml"]);
        command
            .env("WASMILL_LOG", "debug")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let start = Instant::now();
        let mut job = command.spawn()?;
        let (mut stdin, stdout) = job.stdin.take().zip(job.stdout.take()).context("no pipes")?;
        let typing = std::thread::spawn(move || stdin.write_all(words.as_bytes()).map(|()| stdin));
        let mut results = BufReader::new(stdout).lines();
        let last = results.nth(count - 1).context("the job ended early")??;
        restores.push(start.elapsed().as_secs_f64() * 1e3);
        ensure!(last == format!("k{}\t{}", count - 1, run + 1), "state was lost: {last}");
        // SAFETY: `kill` touches no memory, and the process is this one's own unreaped child.
        unsafe { libc::kill(job.id() as i32, libc::SIGTERM) };
        let log = String::from_utf8(job.wait_with_output()?.stderr)?;
        drop(typing.join());
        pauses.push(longest_pause(&log)?);
    }
    Ok([Figure::new(pauses.split_off(1)), Figure::new(restores.split_off(1))])
}

/// The milliseconds of the longest pause for a snapshot in a job's debug log.
pub fn longest_pause(log: &str) -> Result<f64> {
    let micros = log.lines().filter_map(|line| {
        line.strip_prefix("debug: a task paused for ")?.split(' ').next()?.parse().ok()
    });
    micros.max().map(|micros: u64| micros as f64 / 1e3).context("no pause in the log")
}

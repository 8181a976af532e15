//! SIGKILL at random moments, with another parallelism each time, against an undisturbed run.
//!
//! `WASMILL_KILLS` is the number of kills over all these tests. The seed settles inputs, delays and
//! parallelisms; where a delay finds the job is up to the machine.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use wasmill_tests::{Scratch, wait_until};

use super::rig::*;

const TESTS: usize = 10;
const OUTPUTS: [&str; 2] = ["out.jsonl", "side.jsonl"];

const FILE: &str = r#"{ id = "in", source = "file", path = "in", format = "jsonl", rate = RATE }"#;
const RESULTS: &str = r#"{ id = "out", sink = "file", path = "out.jsonl" }"#;
const LATE: &str = r#"{ id = "side", input = "step.late", sink = "file", path = "side.jsonl" }"#;
const PARSED: &str = r#"{ id = "side", input = "parse", sink = "file", path = "side.jsonl" }"#;
const SESSIONS: &str = r#"{ id = "step", reduce = "events.add", window = { session = "200ms" } }"#;

struct Trial<'a> {
    /// `RATE` in them stands for the source's rate.
    steps: &'a [&'a str],
    files: Vec<(String, String)>,
    /// Whether a key's records all come by one path, so that its results have a fixed order.
    ordered: bool,
}

/// 3,000 events of 20 users, 10 ms apart. One in ten is up to `disorder` ms behind.
fn history(disorder: i64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed());
    let event = |n: i64| {
        let behind = if rng.u8(..10) == 0 { rng.i64(0..=disorder) } else { 0 };
        events(&[(&format!("u{}", rng.u8(..20)), n, 10 * n - behind)])
    };
    (0..3000).map(event).collect()
}

fn over_one_file(steps: &[&str], disorder: i64) {
    let steps = &[&[FILE, PARSE], steps].concat();
    Trial { steps, files: vec![("in".into(), history(disorder).concat())], ordered: true }.run();
}

impl Trial<'_> {
    fn folder(&self, rate: usize) -> Scratch {
        let steps = self.steps.join(",\n").replace("RATE", &rate.to_string());
        let dir = job(OFTEN, &[&steps]);
        self.files.iter().for_each(|(name, text)| dir.write(name, text));
        dir
    }

    /// Each output's lines, in an order that does not depend on how subtasks interleave.
    fn results(&self, dir: &Scratch) -> [Vec<String>; 2] {
        OUTPUTS.map(|output| {
            let mut lines: Vec<_> = dir.read(output).lines().map(String::from).collect();
            match self.ordered {
                true => lines.sort_by(|a, b| a.split(',').next().cmp(&b.split(',').next())),
                false => lines.sort(),
            }
            lines
        })
    }

    fn run(&self) {
        let wanted = std::env::var("WASMILL_KILLS").map_or(30, |n| n.parse().unwrap());
        let wanted = usize::div_ceil(wanted, TESTS);
        let undisturbed = self.folder(1_000_000_000);
        undisturbed.wasmill(RUN).ok();
        let expected = self.results(&undisturbed);
        for (output, lines) in OUTPUTS.iter().zip(&expected) {
            let is_written = self.steps.iter().any(|step| step.contains(output));
            assert_eq!(lines.len() > 10, is_written, "{output} has {} lines", lines.len());
        }

        let lines: usize = self.files.iter().map(|(_, text)| text.lines().count()).sum();
        let (mut rng, mut tally) = (Rng::with_seed(seed()), Tally::default());
        while tally.kills < wanted || tally.midway == 0 {
            tally.rounds += 1;
            assert!(tally.rounds < wanted + 100, "the kills keep missing the job: {tally:?}");
            // A quarter of a second of input.
            let dir = self.folder(lines * 4);
            kill_until_done(&dir, &mut rng, &mut tally, wanted);
            for (found, expected) in self.results(&dir).iter().zip(&expected) {
                let difference = found.iter().zip(expected).find(|(a, b)| a != b);
                assert_eq!((difference, found.len()), (None, expected.len()), "{tally:?}");
            }
        }
        println!("seed {}: {tally:?}", seed());
    }
}

#[derive(Debug, Default)]
struct Tally {
    /// Jobs taken from their start to their end.
    rounds: usize,
    kills: usize,
    /// The kills that found part of the output written.
    midway: usize,
}

/// The outputs as they were last seen.
#[derive(Default)]
struct Seen([String; 2]);

impl Seen {
    fn assert_only_grown(&mut self, dir: &Scratch) {
        for (output, before) in OUTPUTS.iter().zip(&mut self.0) {
            let now = dir.read(output);
            assert!(now.starts_with(&**before), "{output} took back what it had shown");
            *before = now;
        }
    }
}

fn kill_until_done(dir: &Scratch, rng: &mut Rng, tally: &mut Tally, wanted: usize) {
    let (mut seen, mut lengths) = (Seen::default(), Vec::new());
    loop {
        let parallelism = rng.u8(1..=4).to_string();
        let (during_start, delay) = (rng.u8(..4) == 0, Duration::from_micros(rng.u64(..40_000)));
        let before = newest_id(dir);
        let mut running = dir.spawn(&["run", "job.toml", "-p", &parallelism]);
        let enough = tally.kills >= wanted && lengths.iter().any(|length| *length > 0);
        // Most kills wait for a checkpoint after the one that a run begins with, so that the job
        // gets on however slow the machine is.
        wait_until("the job has made progress", || {
            seen.assert_only_grown(dir);
            running.has_ended() || (!enough && (during_start || newest_id(dir) > before + 1))
        });
        sleep(delay);
        let run = kill(running);
        seen.assert_only_grown(dir);
        if run.code.is_some() {
            assert_recovered(&run, &format!("{tally:?}"));
            tally.midway += lengths.iter().filter(|n| (1..seen.0[0].len()).contains(n)).count();
            return;
        }
        tally.kills += 1;
        lengths.push(seen.0[0].len());
    }
}

#[test]
fn rolling_reduce() {
    over_one_file(&[SUM, RESULTS], 0);
}

#[test]
fn session_windows_with_lateness() {
    let step = SESSIONS.replace("\"200ms\"", "\"200ms\", lateness = \"300ms\"");
    over_one_file(&[&step, RESULTS, LATE], 2000);
}

#[test]
fn tumbling_windows_with_lateness() {
    let step =
        SESSIONS.replace("session = \"200ms\"", "tumbling = \"500ms\", lateness = \"300ms\"");
    over_one_file(&[&step, RESULTS, LATE], 2000);
}

#[test]
fn sliding_windows_with_lateness() {
    let window = r#"sliding = "600ms", every = "200ms", lateness = "300ms""#;
    over_one_file(&[&SESSIONS.replace("session = \"200ms\"", window), RESULTS, LATE], 2000);
}

#[test]
fn count_windows() {
    over_one_file(&[&SESSIONS.replace("session = \"200ms\"", "count = 7"), RESULTS], 0);
}

#[test]
fn process_function_with_timers() {
    let step = r#"{ id = "step", process = "inactivity.watch", config = { quiet_ms = 200 } }"#;
    over_one_file(&[step, RESULTS], 500);
}

#[test]
fn a_file_that_is_split() {
    let pad = |line: &String| line.replace('}', &format!(",\"pad\":\"{}\"}}", "x".repeat(4500)));
    let text: String = history(0).iter().map(pad).collect();
    assert!(text.len() > 12 << 20, "it must be large enough for three splits");
    let steps = &[FILE, PARSE, SESSIONS, RESULTS, PARSED];
    Trial { steps, files: vec![("in".into(), text)], ordered: false }.run();
}

#[test]
fn a_folder() {
    let file = |(n, lines): (usize, &[String])| (format!("in/{n}.jsonl"), lines.concat());
    let files = history(0).chunks(450).enumerate().map(file).collect();
    Trial { steps: &[FILE, PARSE, SESSIONS, RESULTS, PARSED], files, ordered: false }.run();
}

#[test]
fn a_union_of_a_long_and_a_short_file() {
    let short = r#"{ id = "short", source = "file", path = "short.jsonl", rate = 3000 }"#;
    let both = r#"{ id = "step", input = ["in", "short"], key_by = { field = "user" }, reduce = "count" }"#;
    let lines = history(0);
    let files = vec![("in".into(), lines.concat()), ("short.jsonl".into(), lines[..300].concat())];
    Trial { steps: &[FILE, short, both, RESULTS], files, ordered: true }.run();
}

/// Each watermark fires far more than an operator may emit at once, so barriers meet paused firings.
#[test]
fn many_windows_that_fire_at_once() {
    let event = |n: i64| events(&[(&format!("u{}", n % 5000), n, n / 5000 * 10_000)]);
    let files = vec![("in".into(), (0..20_000).map(event).collect())];
    Trial { steps: &[FILE, PARSE, WINDOW, RESULTS], files, ordered: true }.run();
}

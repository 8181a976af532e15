//! Jobs and ways to wait for them, which the other files share.

pub use std::fs::{self, File};
pub use std::io::Write;
pub use std::process::Command;

use serde_json::Value;
pub use wasmill_tests::{Running, Scratch, wait_until};

pub use crate::checkpoints::rig::{RUN, stop};

pub const CHECKPOINT: &str = "checkpoint = { dir = 'state', every = '1h' }";
pub const PRINT: &str = "{ sink = 'stdout', envelope = false }";
pub const ERRORS: &str =
    "{ input = 'in.errors', sink = 'file', path = 'errors.jsonl', envelope = false }";

/// A job with the settings `top` that prints a source's values, and then has `more` steps.
pub fn printing(top: &str, source: &str, more: &str) -> Scratch {
    Scratch::with_job(&[], &format!("{top}\nstep = [{{ id = 'in', {source} }}, {PRINT}, {more}]"))
}

pub fn followed(path: &str) -> String {
    format!("source = 'file', path = '{path}', follow = true")
}

pub fn following(path: &str) -> Scratch {
    printing("", &followed(path), "")
}

pub fn append(dir: &Scratch, name: &str, bytes: impl AsRef<[u8]>) {
    let mut file = File::options().append(true).create(true).open(dir.path(name)).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
}

pub fn rename(dir: &Scratch, from: &str, to: &str) {
    fs::rename(dir.path(from), dir.path(to)).unwrap();
}

pub fn copy_and_truncate(dir: &Scratch, from: &str, to: &str) {
    fs::copy(dir.path(from), dir.path(to)).unwrap();
    dir.write(from, "");
}

/// Waits until a file would get a later time than those written so far.
pub fn await_clock_tick(dir: &Scratch) {
    let now = || {
        dir.write(".clock", "tick");
        dir.path(".clock").metadata().unwrap().modified().unwrap()
    };
    let before = now();
    wait_until("the clock ticks", || now() > before);
}

#[track_caller]
pub fn await_line(job: &mut Running, line: &str) {
    job.wait_for(|out| out.lines().any(|found| found == line));
}

#[track_caller]
pub fn await_log(job: &mut Running, words: &str) {
    wait_until(words, || job.stderr().contains(words) || job.has_ended());
    assert!(job.stderr().contains(words), "{}", job.stderr());
}

/// Waits for the last of `lines`, stops the job, and asserts that it printed just those.
#[track_caller]
pub fn assert_prints(mut job: Running, lines: &[&str]) -> String {
    await_line(&mut job, lines.last().unwrap());
    let run = stop(job);
    assert_eq!(run.lines(), lines, "{}", run.stderr);
    run.stderr
}

/// Waits for `count` failed records, and returns the place and the cause of each.
#[track_caller]
pub fn await_failures(dir: &Scratch, count: usize) -> Vec<(String, String)> {
    wait_until("records fail", || dir.read("errors.jsonl").matches('\n').count() >= count);
    let failure = |line: &str| {
        let error: Value = serde_json::from_str(line).unwrap();
        let (source, line) = (&error["position"]["source"], &error["position"]["line"]);
        (format!("{}:{line}", source.as_str().unwrap()), error["error"].to_string())
    };
    dir.read("errors.jsonl").lines().map(failure).collect()
}

/// Starts the job with a limit on open files.
pub fn spawn_with_descriptors(dir: &Scratch, limit: u32) -> Running {
    let (job, mut shell) = (dir.command(RUN), Command::new("sh"));
    shell.arg("-c").arg(format!("ulimit -n {limit} && exec \"$@\"")).arg("sh");
    shell.arg(job.get_program()).args(RUN).current_dir(dir.path(""));
    shell.env("WASMILL_HOME", dir.path("home")).env_remove("WASMILL_LOG");
    Running::spawn(shell)
}

/// Sends a line of 200 MiB and a short one to a job that prints, and sets aside what is overlong.
#[track_caller]
pub fn assert_huge_line_is_refused(dir: &Scratch, mut job: Running, mut to: impl Write) {
    (0..200).for_each(|_| to.write_all(&[b'x'; 1 << 20]).unwrap());
    let failures = await_failures(dir, 1);
    assert!(failures[0].0.ends_with(":1") && failures[0].1.contains("max_record"), "{failures:?}");
    to.write_all(b"\nshort\n").unwrap();
    await_line(&mut job, "short");
    // Only Linux tells.
    let status = fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 100 << 10, "{peak}");
    }
    assert_prints(job, &["short"]);
}

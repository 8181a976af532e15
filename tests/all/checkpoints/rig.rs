//! Jobs, inputs and ways to interrupt a job, which the other files share. Every job keeps its
//! checkpoints in `state`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::Signal;
use wasmill_engine::checkpoint::Checkpoint;
use wasmill_engine::storage::{FileSystem, Handle};
use wasmill_tests::{Finished, Running, Scratch, repo, wait_until, wasm};

pub const RUN: &[&str] = &["run", "job.toml"];
pub const FRESH: &[&str] = &["run", "job.toml", "--fresh"];

/// An interval with which a job takes only its first and its last checkpoint.
pub const NEVER: &str = "1h";
pub const OFTEN: &str = "5ms";

pub const SUM: &str = r#"{ id = "total", reduce = "events.add" }"#;
pub const WINDOW: &str =
    r#"{ id = "total", reduce = "events.add", window = { tumbling = "10s" } }"#;
pub const OUT: &str = r#"{ id = "out", sink = "file", path = "out.txt" }"#;
pub const PARSE: &str =
    r#"{ id = "parse", flat_map = "events.parse", event_time = { out_of_order = "0s" } }"#;

/// The seed of the random tests, which `WASMILL_SEED` replaces.
pub fn seed() -> u64 {
    std::env::var("WASMILL_SEED").map_or(1, |seed| seed.parse().expect("WASMILL_SEED"))
}

/// Writes a job of `steps`, each an inline table, with the example modules that they name.
pub fn write_job(dir: &Scratch, every: &str, steps: &[&str]) {
    let steps = steps.join(",\n");
    let modules = ["events", "inactivity", "counter-v1", "counter-v2", "faulty"];
    let named: Vec<_> =
        modules.into_iter().filter(|m| steps.contains(&format!("\"{m}."))).collect();
    let checkpoint = format!("checkpoint = {{ dir = \"state\", every = \"{every}\" }}");
    dir.job(&named, &format!("{checkpoint}\nstep = [\n{steps}\n]\n"));
}

pub fn job(every: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, every, steps);
    dir
}

/// Writes a job that parses events from stdin for `steps`. It echoes its input, so that a test
/// knows what it has read.
pub fn write_fed_job(dir: &Scratch, every: &str, steps: &[&str]) {
    let head = [r#"{ id = "in", source = "stdin", format = "jsonl" }"#, r#"{ sink = "stdout" }"#];
    // One subtask, so that order and watermarks are the same at any parallelism.
    let parse = PARSE.replace("flat_map", "parallelism = 1, flat_map");
    write_job(dir, every, &[&head, &[&*parse][..], steps].concat());
}

pub fn fed_job(every: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write_fed_job(&dir, every, steps);
    dir
}

/// Lines for `events.parse`, from (user, amount, time).
pub fn events(events: &[(&str, i64, i64)]) -> String {
    let line = |(user, amount, ts): &(&str, i64, i64)| {
        format!("{{\"user\":\"{user}\",\"amount\":{amount},\"ts\":{ts}}}\n")
    };
    events.iter().map(line).collect()
}

/// Starts a job of [`write_fed_job`], and returns once it has read `input`.
#[track_caller]
pub fn feed(dir: &Scratch, args: &[&str], input: &[(&str, i64, i64)]) -> Running {
    let mut running = dir.spawn(args);
    running.send(events(input));
    running.wait_for(|echo| echo.lines().count() == input.len());
    running
}

#[track_caller]
pub fn stop(mut running: Running) -> Finished {
    running.signal(Signal::TERM);
    running.wait().ok()
}

#[track_caller]
pub fn feed_and_stop(dir: &Scratch, input: &[(&str, i64, i64)]) -> Finished {
    stop(feed(dir, RUN, input))
}

pub fn kill(mut running: Running) -> Finished {
    running.signal(Signal::KILL);
    running.wait()
}

/// The job's checkpoint files, oldest first.
pub fn checkpoints(dir: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir.path("state")).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.filter(|path| name(path).ends_with(".wmc")).collect();
    files.sort();
    files
}

pub fn newest(dir: &Scratch) -> PathBuf {
    checkpoints(dir).pop().expect("there is no checkpoint")
}

pub fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

pub fn open(file: &Path) -> Checkpoint {
    Checkpoint::open(file).unwrap().0
}

/// A checkpoint as one file.
pub fn encode(checkpoint: &Checkpoint) -> Vec<u8> {
    let (mut file, storage) = (Vec::new(), Arc::new(FileSystem) as _);
    checkpoint.write(&mut file, &storage, None, |bytes| Ok(Handle::Inline(bytes.clone()))).unwrap();
    file
}

/// The id in the newest checkpoint's name, or 0.
pub fn newest_id(dir: &Scratch) -> u64 {
    let id = |file: PathBuf| name(&file).trim_matches(|c: char| !c.is_numeric()).parse().unwrap();
    checkpoints(dir).pop().map_or(0, id)
}

/// Waits until `count` more checkpoints are complete. The second began after this call did.
#[track_caller]
pub fn await_checkpoints(dir: &Scratch, count: u64) {
    let before = newest_id(dir);
    wait_until("there are more checkpoints", || newest_id(dir) >= before + count);
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// The lines `0` to `count - 1`.
pub fn numbers(count: usize) -> String {
    (0..count).map(|n| format!("{n}\n")).collect()
}

/// Writes a job that copies `path` to `out.txt`, at most `rate` lines a second.
pub fn write_copy_job(dir: &Scratch, every: &str, path: &str, rate: u32) {
    let source = format!(r#"{{ id = "in", source = "file", path = "{path}", rate = {rate} }}"#);
    write_job(dir, every, &[&source, OUT]);
}

/// Copies the first few lines of `path` and stops, which needs it to have some thousands. Leaves
/// a job that copies the rest at full speed.
pub fn copy_a_little(dir: &Scratch, path: &str) {
    write_copy_job(dir, OFTEN, path, 50);
    let running = dir.spawn(RUN);
    wait_until("there is output", || !dir.read("out.txt").is_empty());
    stop(running);
    write_copy_job(dir, NEVER, path, 100_000_000);
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (kind, target) = (entry.file_type().unwrap(), to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &target);
        } else if kind.is_file() {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// A copy of a folder of `tests/data/checkpoints`, with the built `modules` that its job names.
pub fn fixture(name: &str, modules: &[&str]) -> Scratch {
    let dir = Scratch::default();
    copy_folder(&repo("tests/data/checkpoints").join(name), &dir.path(""));
    for module in modules {
        fs::copy(wasm(module), dir.path(&format!("{module}.wasm"))).unwrap();
    }
    dir
}

/// Asserts that a run after a crash ended well. The crash may have come after the job's last act.
#[track_caller]
pub fn assert_recovered(run: &Finished, context: &str) {
    let had_finished = run.code == Some(1) && run.stderr.contains("the job has already finished");
    assert!(run.code == Some(0) || had_finished, "{context}: {:?}\n{}", run.code, run.stderr);
}

//! Named states, expiry, state on disk and incremental checkpoints, in real jobs.

mod commands;
mod disk;
mod expiry;
mod fixture;
mod incremental;
mod named;
mod upgrades;

use std::fs;

use wasmill_tests::{Running, Scratch, wait_until};

pub use crate::checkpoints::rig::*;

/// Reads the lines that a test appends to `in.jsonl`.
const FOLLOW: &str = "{ id = 'in', source = 'file', path = 'in.jsonl', follow = true }";
const COUNT: &str = "{ id = 'count', key_by = { field = 'user' }, reduce = 'count' }";
const PRINT: &str = "{ sink = 'stdout' }";

/// Writes a job with the top-level lines `top`, and the built modules that its steps name.
fn write(dir: &Scratch, top: &str, steps: &[&str]) {
    let steps = steps.join(",\n");
    let mut modules = vec!["history", "conform-rust", "equal-a", "inactivity"];
    modules.retain(|name| steps.contains(&format!("'{name}.")));
    dir.job(&modules, &format!("{top}\nstep = [\n{steps}\n]\n"));
}

fn folder(top: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write(&dir, top, steps);
    dir.write("in.jsonl", "");
    dir
}

fn every(interval: &str) -> String {
    format!("checkpoint = {{ dir = 'state', every = '{interval}' }}\n")
}

/// A record for each of these users.
fn visits(users: impl IntoIterator<Item = usize>) -> String {
    users.into_iter().map(|user| format!("{{\"user\":\"user-{user}\"}}\n")).collect()
}

/// Gives a job that [follows](FOLLOW) its input more, and returns what it prints for that.
#[track_caller]
fn process(dir: &Scratch, running: &mut Running, input: &str) -> String {
    let before = running.stdout();
    crate::live::rig::append(dir, "in.jsonl", input);
    let lines = before.lines().count() + input.lines().count();
    running.wait_for(|out| out.lines().count() == lines && out.ends_with('\n'))[before.len()..]
        .to_owned()
}

/// Runs such a job on `input`, and stops it.
#[track_caller]
fn run_on(dir: &Scratch, flags: &[&str], input: &str) -> String {
    let mut running = dir.spawn(&[RUN, flags].concat());
    let output = process(dir, &mut running, input);
    stop(running);
    output
}

#[track_caller]
fn await_control(dir: &Scratch) {
    wait_until("the job answers", || dir.wasmill(&["status", "job"]).code == Some(0));
}

/// The names and sizes of the files in a folder.
fn files(dir: &Scratch, folder: &str) -> Vec<(String, u64)> {
    let entries = fs::read_dir(dir.path(folder)).unwrap().flatten();
    let file =
        |it: fs::DirEntry| Some((it.file_name().into_string().unwrap(), it.metadata().ok()?.len()));
    entries.filter_map(file).collect()
}

fn shared_files(dir: &Scratch) -> Vec<(String, u64)> {
    files(dir, "state").into_iter().filter(|(name, _)| name.ends_with(".wms")).collect()
}

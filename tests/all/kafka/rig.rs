//! The broker that the tests share, and jobs on its topics.

use std::sync::OnceLock;

use wasmill_tests::broker::Broker;
use wasmill_tests::{Finished, Running, Scratch};

pub use crate::checkpoints::rig::{FRESH, RUN, kill, stop};

pub const OFF: &str = "";
/// Only a start and an end take a checkpoint.
pub const ON: &str = "checkpoint = { dir = 'state', every = '1h' }";
pub const OFTEN: &str = "checkpoint = { dir = 'state', every = '50ms' }";
pub const BOUNDED: &str = "until = 'latest'";
pub const PRINT: &str = "{ id = 'out', sink = 'stdout' }";

/// On a machine that cannot run a broker, says that the test is skipped.
pub fn available<T>(broker: Result<T, impl std::fmt::Display>) -> Option<T> {
    broker.map_err(wasmill_tests::skip).ok()
}

pub fn shared() -> Option<&'static Broker> {
    static BROKER: OnceLock<Result<Broker, String>> = OnceLock::new();
    // On a loaded machine, the controller should not give its broker up.
    available(
        BROKER.get_or_init(|| Broker::start(true, "broker.session.timeout.ms=120000")).as_ref(),
    )
}

fn step(head: &str, broker: &Broker, topic: &str, more: &str) -> String {
    let comma = if more.is_empty() { "" } else { ", " };
    format!(
        "{{ {head} = 'kafka', brokers = '{}', topic = '{topic}'{comma}{more} }}",
        broker.address
    )
}

/// The step `in`, with `more` keys.
pub fn source(broker: &Broker, topic: &str, more: &str) -> String {
    step("id = 'in', source", broker, topic, more)
}

/// The step `out`, with `more` keys.
pub fn sink(broker: &Broker, topic: &str, more: &str) -> String {
    step("id = 'out', sink", broker, topic, more)
}

/// Writes `job.toml`, with the top-level lines `top` and the modules that `steps` name.
pub fn write_job(dir: &Scratch, top: &str, steps: &[&str]) {
    let steps = steps.join(",\n");
    let mut modules = vec!["conform-rust", "counter-v1", "events", "faulty", "timed", "wordcount"];
    modules.retain(|name| steps.contains(&format!("'{name}.")));
    dir.job(&modules, &format!("{top}\nstep = [\n{steps}\n]\n"));
}

pub fn job(top: &str, steps: &[&str]) -> Scratch {
    let dir = Scratch::default();
    write_job(&dir, top, steps);
    dir
}

pub fn run_at(dir: &Scratch, parallelism: usize) -> Running {
    dir.spawn(&["run", "job.toml", "-p", &parallelism.to_string()])
}

/// Waits until a job has printed `count` lines, and stops it.
#[track_caller]
pub fn stop_after(mut running: Running, count: usize) -> Finished {
    running.wait_for(|output| output.lines().count() >= count);
    stop(running)
}

/// The numbers, sorted.
pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<i32> {
    let mut numbers: Vec<_> = lines.into_iter().map(|line| line.parse().expect(line)).collect();
    numbers.sort_unstable();
    numbers
}

#[track_caller]
pub fn assert_numbers(found: &[i32], expected: impl IntoIterator<Item = i32>) {
    let expected: Vec<_> = expected.into_iter().collect();
    let differing = found.iter().zip(&expected).find(|(found, expected)| found != expected);
    assert!(
        found == expected,
        "{} for {}; first (found, expected): {differing:?}",
        found.len(),
        expected.len()
    );
}

#[track_caller]
pub fn assert_prints(run: &Finished, expected: impl IntoIterator<Item = i32>) {
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    assert_numbers(&parse(run.lines()), expected);
}

//! A long key is held once, however many sliding windows it is in.

use wasmill_tests::{Scratch, wait_until};

use super::{PRINT, events, steps};
use crate::basics::backpressure::peak_kib;
use crate::checkpoints::rig::stop;

const SOURCE: &str = "source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }";
/// A copy of it for each window would take 500 MiB.
const KEY_LEN: usize = 256 << 10;
const WINDOW: &str =
    "id = 'n', key_by = { field = 'user' }, window = { sliding = '2000s', every = '1s' }";

#[test]
fn in_memory_and_in_a_checkpoint() {
    let job = steps(&[
        &format!("id = 'in', {SOURCE}"),
        &format!("{WINDOW}, reduce = 'count'"),
        "id = 'sum', key_by = { constant = 'all' }, window = { tumbling = '1d' }, reduce = 'sum'",
        PRINT,
        "input = 'in', sink = 'file', path = 'seen.jsonl'",
    ]);
    let scratch =
        Scratch::with_job(&[], &format!("checkpoint = {{ dir = 'state', every = '50ms' }}\n{job}"));
    let record = events(&"k".repeat(KEY_LEN), &[0]);
    for run in 1..=2 {
        let mut running = scratch.spawn(&["run", "job.toml"]);
        running.send(&record);
        wait_until("the record is in a checkpoint", || {
            scratch.read("seen.jsonl").lines().count() == run
        });
        assert!(peak_kib(&running) < 150 << 10, "{} KiB", peak_kib(&running));
        stop(running);
    }
    assert_eq!(scratch.run("").ok().lines(), ["all\t4000"]);
}

#[test]
fn a_function_gets_a_few_copies_at_a_time_and_a_late_record_fires_a_few_windows_at_a_time() {
    let job = steps(&[
        "source = 'stdin', format = 'jsonl', event_time = { field = 'ts', unit = 'ms' }",
        &format!(
            "{}, aggregate = 'timed.describe'",
            WINDOW.replace("'1s'", "'1s', lateness = '1h'")
        ),
        "id = 'all', key_by = { constant = 'all' }, reduce = 'count'",
        PRINT,
    ]);
    let scratch = Scratch::with_job(&["timed"], &job);
    let mut running = scratch.spawn(&["run", "job.toml"]);
    let key = "k".repeat(KEY_LEN);
    running.send(events(&key, &[0]) + &events("a", &[2_000_000]) + &events(&key, &[0]));
    running.wait_for(|out| out.ends_with("all\t4000\n"));
    assert!(peak_kib(&running) < 150 << 10, "{} KiB", peak_kib(&running));
}

#[test]
fn a_record_that_fails_is_in_none_of_its_windows_and_has_a_replay_file() {
    let job = steps(&[
        "source = 'stdin', format = 'jsonl', event_time = { field = 'ts', unit = 'ms' }",
        &format!("{}, aggregate = 'timed.amounts'", WINDOW.replace("2000s", "20s")),
        "id = 'all', key_by = { constant = 'all' }, reduce = 'count', window = { count = 99 }",
        PRINT,
        "input = 'n.errors', sink = 'file', path = 'errors.jsonl', envelope = false",
    ]);
    let scratch = Scratch::with_job(&["timed"], &format!("replay.dir = '.'\n{job}"));
    let key = "k".repeat(KEY_LEN);
    let fails = |amount| events(&key, &[100_000]).replace(":1,", amount);
    let done = scratch.run(events(&key, &[0]) + &fails(":13,") + &fails(":666,")).ok();
    assert_eq!(done.lines(), ["all\t20"]);
    assert_eq!(scratch.read("errors.jsonl").lines().count(), 2);
    scratch.wasmill(&["replay", "n.2.replay"]).fails(1, &["the same way"]);
}

//! Workers give what one process gives.

use wasmill_tests::{Finished, Scratch};

use super::TWO;
use crate::checkpoints::rig::{events, numbers, sorted};
use crate::control::rig::*;

fn run(dir: &Scratch, args: &[&str], input: &str) -> Finished {
    let mut job = dir.spawn(args);
    job.send(input);
    job.finish()
}

/// Asserts that each number of workers prints the lines that one process does, and returns those.
#[track_caller]
fn assert_same(dir: &Scratch, input: &str, counts: &[&str]) -> String {
    let alone = run(dir, RUN, input).ok();
    for count in counts {
        let spread = run(dir, &["run", "job.toml", "--workers", count], input).ok();
        assert!(spread.sorted() == alone.sorted(), "{count} workers:\n{:.2000}", spread.stdout);
        assert_eq!(sorted(&spread.stderr), sorted(&alone.stderr));
    }
    alone.stdout
}

#[test]
fn a_rolling_count_is_exact_with_fewer_or_more_workers_than_subtasks() {
    let dir = folder(OFF, COUNTING);
    assert_exact(&assert_same(&dir, &keys(20_000), &["1", "2", "5"]), 20_000);
}

#[test]
fn windows_late_records_and_failed_records_are_the_same() {
    let steps = [
        "{ id = 'in', source = 'file', path = 'in.txt' }",
        PARSE,
        "{ id = 'total', reduce = 'm.add', window = { sliding = '10s', every = '5s' } }",
        "{ id = 'top', key_by = { constant = 'all' }, reduce = 'max', window = { tumbling = '20s' } }",
        "{ input = ['total', 'total.late', 'top', 'parse.errors'], sink = 'stdout' }",
    ];
    let dir = folder("replay.keep = 0", &steps);
    let event = |n: i64| match n % 500 {
        498 => "nonsense\n".to_owned(),
        499 => events(&[("late", n, -60_000)]),
        _ => events(&[(&format!("u{}", n % 7), n, 20 * n)]),
    };
    dir.write("in.txt", (0..5000).map(event).collect::<String>());
    let output = assert_same(&dir, "", &["3"]);
    assert_eq!(output.matches("late\t").count(), 10);
    assert!(output.contains(r#""position":{"source":"in.txt","line":4999}"#), "{output}");
}

#[test]
fn unions_partitioners_and_records_larger_than_a_buffer_are_the_same() {
    let toml = r#"parallelism = 3
    step = [
        { id = "lines", source = "stdin" },
        { id = "length", flat_map = "shapes.length", partition = "broadcast" },
        { id = "trim", input = "lines", flat_map = "shapes.trim", parallelism = 2 },
        { id = "upper", flat_map = "shapes.upper", partition = "rescale" },
        { id = "both", input = ["lines", "upper"], flat_map = "shapes.describe" },
        { sink = "discard" },
        { input = ["length", "both"], sink = "stdout" },
    ]"#;
    let long = |n: usize| format!("{}\n{n}\n", "x".repeat(30_000 + (n << 17)));
    let input: String = (0..8).map(long).collect();
    let output = assert_same(&Scratch::with_job(&["shapes"], toml), &input, &["2"]);
    assert_eq!(output.lines().count(), 16 * 5);
}

#[test]
fn a_failed_record_ends_the_job_with_its_place_and_a_replay_file() {
    let dir =
        folder(OFF, &[IN, "{ id = 'f', flat_map = 'faulty.misbehave', parallelism = 1 }", PRINT]);
    let failed = run(&dir, TWO, &(numbers(3) + "panic\nafter\n"));
    let failed = failed.fails(1, &["step `f` failed", "asked to panic", "stdin:4", "backtrace"]);
    assert!("0\n1\n2\n".starts_with(&failed.stdout), "{}", failed.stdout);
    let replay = failed.stderr.lines().find_map(|line| line.trim().strip_prefix("replay:"));
    dir.wasmill(&["replay", replay.unwrap().trim()]).fails(1, &["asked to panic"]);
}

#[test]
fn a_number_of_workers_that_is_out_of_range_is_refused() {
    for count in ["0", "65", "many"] {
        Scratch::default()
            .wasmill(&["run", "job.toml", "--workers", count])
            .fails(2, &["--workers"]);
    }
}

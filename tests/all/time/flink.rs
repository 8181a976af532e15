//! The cases of `tests/data/windows`, whose expected output is Flink's.

use std::fs;

use serde_json::Value;
use wasmill_tests::{Scratch, repo};

use super::{PRINT_JSON, steps, text};

pub fn row(record: &Value) -> String {
    let value = &record["value"];
    match (record.get("window_start"), text(&record["key"])) {
        (Some(start), key) => format!("{key}\t{start}\t{}\t{value}", record["window_end"]),
        (None, key) => {
            format!("LATE\t{key}\t{}\t{}", record["time"], value.get("amount").unwrap_or(value))
        }
    }
}

/// Runs every case through the steps that `job` makes of its source, `out_of_order` and window.
fn check(job: impl Fn(&str, &str, &str) -> Vec<String>) {
    let read = |name: &str| fs::read_to_string(repo("tests/data/windows").join(name)).unwrap();
    let cases: toml::Table = read("cases.toml").parse().unwrap();
    assert!(cases.len() >= 5);
    for (name, case) in &cases {
        let (lag, window) = (&case["event_time"]["out_of_order"], &case["window"]);
        let work = job(
            "source = 'file', path = 'in.jsonl'",
            &format!("out_of_order = {lag}"),
            &format!("id = 'sum', window = {window}"),
        );
        let sink = format!("input = ['sum', 'sum.late'], {PRINT_JSON}");
        let all: Vec<_> = work.iter().chain([&sink]).map(String::as_str).collect();
        let scratch = Scratch::with_job(&["events"], &steps(&all));
        scratch.write("in.jsonl", read(&format!("{name}.jsonl")));
        let expected = read(&format!("{name}.expected.tsv"));
        for parallelism in ["1", "3"] {
            let job = scratch.wasmill(&["run", "job.toml", "-p", parallelism]).ok();
            let mut rows: Vec<_> = job.json().iter().map(row).collect();
            rows.sort();
            assert_eq!(rows, expected.lines().collect::<Vec<_>>(), "{name} at {parallelism}");
        }
    }
}

#[test]
fn the_built_in_sum_equals_flink() {
    check(|source, lag, window| {
        vec![
            format!("{source}, event_time = {{ field = 'ts', {lag} }}"),
            format!("{window}, key_by = {{ field = 'user' }}, reduce = 'sum', field = 'amount'"),
        ]
    });
}

#[test]
fn a_wasm_reduce_equals_flink() {
    check(|source, lag, window| {
        vec![
            source.to_owned(),
            format!("flat_map = 'events.parse', event_time = {{ {lag} }}"),
            format!("{window}, reduce = 'events.add'"),
        ]
    });
}

//! Each query's final result is that of Flink SQL, on the same files.

use std::process::Command;

use serde_json::{Value, json};
use wasmill_tests::broker::jvm;
use wasmill_tests::{Scratch, repo};

use super::{events, latest, parse, run};
use crate::kafka::rig::available;

/// Flink cannot run q6, and q12 depends on the clock.
fn queries() -> Vec<String> {
    (0..=23).filter(|number| ![6, 12].contains(number)).map(|number| format!("q{number}")).collect()
}

/// The columns by which a later line replaces an earlier one.
fn key(query: &str) -> Option<&'static [&'static str]> {
    Some(match query {
        "q4" => &["category"],
        "q9" => &["id"],
        "q15" => &["day"],
        "q16" => &["channel", "day"],
        "q17" => &["auction", "day"],
        "q18" => &["bidder", "auction"],
        "q19" => &["auction", "rank_number"],
        _ => return None,
    })
}

/// The columns that depend on which bid of a tie is taken. `models` checks those.
fn undetermined(query: &str) -> &'static [&'static str] {
    match query {
        "q9" => &["bidder", "bid_extra"],
        "q18" => &["price", "channel", "url", "extra"],
        "q19" => &["bidder", "channel", "url", "dateTime", "extra"],
        _ => &[],
    }
}

/// Sorted lines with their members in order, and with `1.500` spelt as `1.5`.
fn normalized(query: &str, mut rows: Vec<Value>) -> Vec<String> {
    for row in &mut rows {
        row.sort_all_objects();
        for (column, value) in row.as_object_mut().unwrap() {
            if undetermined(query).contains(&column.as_str()) {
                *value = Value::Null;
            } else if let Some(number) = value.as_f64() {
                *value = json!(number);
            }
        }
    }
    let mut lines: Vec<_> = rows.iter().map(Value::to_string).collect();
    lines.sort();
    lines
}

/// Leaves `QUERY.flink` in `dir` for each query. An error says what the machine lacks.
fn run_flink(dir: &Scratch) -> Result<(), String> {
    Command::new("javac").arg("-version").output().map_err(|_| "it needs a JDK")?;
    jvm::provide("scripts/fetch-flink")?;
    let sources = ["bench/flink", ".tools/flink/lib/*", ".tools/flink/sql/*"].map(repo);
    let class_path =
        std::env::join_paths(sources.into_iter().chain([dir.path("classes")])).unwrap();

    let mut javac = Command::new("javac");
    javac.args(["-proc:none", "-cp"]).arg(&class_path).arg("-d").arg(dir.path("classes"));
    jvm::run(javac.arg(repo("bench/flink/NexmarkResults.java")));

    let mut java = jvm::jvm(class_path);
    java.args(["-Xmx1g", &format!("-Djava.io.tmpdir={}", dir.path("").display())]);
    jvm::run(java.arg("NexmarkResults").arg(dir.path("")).args(queries()));
    Ok(())
}

#[test]
fn the_final_results_are_those_of_flink_sql() {
    let dir = Scratch::default();
    events::write(&dir, 1);
    let Some(()) = available(run_flink(&dir)) else { return };
    let mut differences = Vec::new();
    for query in queries() {
        let expected = normalized(&query, parse(&dir.read(&format!("{query}.flink"))));
        assert!(!expected.is_empty(), "the input gives {query} no result");
        let mut rows = run(&dir, &query);
        if let Some(key) = key(&query) {
            rows = latest(rows, key);
        }
        let found = normalized(&query, rows);
        if found != expected {
            let same = found.iter().zip(&expected).take_while(|(ours, its)| ours == its).count();
            let (ours, its) = (found.get(same), expected.get(same));
            differences.push(format!(
                "{query} has {} rows, and Flink {}. The first to differ:\n  {}\n  {}",
                found.len(),
                expected.len(),
                ours.map_or("none", String::as_str),
                its.map_or("none", String::as_str),
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

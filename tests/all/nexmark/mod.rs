//! The Nexmark examples, beside Flink SQL and small models.

mod cases;
mod events;
mod flink;
mod models;

use std::collections::BTreeMap;

use serde_json::Value;
use wasmill_tests::{Running, Scratch, repo};

/// Runs an example on the files in `dir`, and gives its lines.
#[track_caller]
fn run(dir: &Scratch, query: &str) -> Vec<Value> {
    let job = repo(&format!("examples-wasm/nexmark/{query}.toml"));
    let mut command = dir.command(&["run", job.to_str().unwrap()]);
    command.env("NEXMARK", dir.path(""));
    let printed = Running::spawn(command).finish().ok().json();
    if query == "q10" {
        assert!(printed.is_empty());
        return crate::rolling::files(dir).values().flat_map(|text| parse(text)).collect();
    }
    printed
}

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn int(row: &Value, column: &str) -> i64 {
    row[column].as_i64().unwrap_or_else(|| panic!("no whole number `{column}` in {row}"))
}

/// The last row for each value of the columns `key`.
fn latest(rows: Vec<Value>, key: &[&str]) -> Vec<Value> {
    let key_of = |row: &Value| Vec::from_iter(key.iter().map(|column| row[column].to_string()));
    BTreeMap::from_iter(rows.into_iter().map(|row| (key_of(&row), row))).into_values().collect()
}

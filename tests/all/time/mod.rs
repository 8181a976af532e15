//! Event time, windows and stateful functions.

mod arithmetic;
mod batching;
mod combining;
mod event_time;
mod examples;
pub mod flink;
mod keys;
mod late;
mod long_keys;
mod metrics;
mod missing;
mod model;
mod outputs;
mod timers;
mod values;
mod watermarks;
mod windows;
mod zones;

use serde_json::Value;
use wasmill_tests::Finished;

/// A job of `steps`, each the inside of a table, such as `source = 'stdin', format = 'jsonl'`.
fn steps(steps: &[&str]) -> String {
    let tables: String = steps.iter().map(|step| format!("  {{ {step} }},\n")).collect();
    format!("step = [\n{tables}]\n")
}

const PRINT: &str = "sink = 'stdout'";
const PRINT_JSON: &str = "sink = 'stdout', format = 'jsonl'";

fn lines(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string() + "\n").collect()
}

/// One `{"user", "amount", "ts"}` of amount 1 for each time.
fn events(user: &str, times: &[i64]) -> String {
    lines(times.iter().map(|ts| format!(r#"{{"user":"{user}","amount":1,"ts":{ts}}}"#)))
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[track_caller]
fn int(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no integer"))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

/// The start, end and value of each result.
#[track_caller]
fn windows(job: &Finished) -> Vec<[i64; 3]> {
    let row = |row: &Value| ["window_start", "window_end", "value"].map(|name| int(&row[name]));
    job.json().iter().map(row).collect()
}

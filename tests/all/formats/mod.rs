//! Files as people save them, and as spreadsheets open them.

mod bytes;
mod cells;
mod csv;
mod header;
mod json;
mod numbers;
mod output;
mod resume;
mod rows;

use std::process::Command;

use serde_json::Value;
use wasmill_tests::{Finished, Scratch};

/// A job that prints the values of a source with the keys `source`, and then has `more` steps.
fn printing(source: &str, more: &str) -> String {
    format!("step = [{{ id = 'in', {source} }}, {{ sink = 'stdout', envelope = false }}, {more}]")
}

/// Runs a job that prints the records of a file. `keys` are further keys of its source.
fn read(name: &str, keys: &str, bytes: impl AsRef<[u8]>) -> Finished {
    let scratch =
        Scratch::with_job(&[], &printing(&format!("source = 'file', path = '{name}', {keys}"), ""));
    scratch.write(name, bytes);
    scratch.run("")
}

/// The records of a file where `max_record` is 100, and the line and cause of each that failed.
fn sift(name: &str, keys: &str, bytes: impl AsRef<[u8]>) -> (Vec<String>, Vec<(u64, String)>) {
    let errors = "{ input = 'in.errors', sink = 'file', path = 'errors.jsonl', envelope = false }";
    let job = printing(&format!("source = 'file', path = '{name}', {keys}"), errors);
    let scratch = Scratch::with_job(&[], &format!("max_record = 100\n{job}"));
    scratch.write(name, bytes);
    let records = scratch.run("").ok().stdout.lines().map(String::from).collect();
    let failure = |line: &str| {
        let error: Value = serde_json::from_str(line).unwrap();
        assert_eq!(error["position"]["source"], name);
        (error["position"]["line"].as_u64().unwrap(), error["error"].as_str().unwrap().to_owned())
    };
    (records, scratch.read("errors.jsonl").lines().map(failure).collect())
}

#[track_caller]
fn assert_failures(found: &[(u64, String)], expected: &[(u64, &str)]) {
    let agree = found.iter().zip(expected).all(|(a, b)| a.0 == b.0 && a.1.contains(b.1));
    assert!(agree && found.len() == expected.len(), "{found:#?}");
}

/// The programs that compress, and the endings of their files.
pub const COMPRESSORS: [(&str, &str); 4] =
    [("gzip", "gz"), ("xz", "xz"), ("zstd", "zst"), ("bzip2", "bz2")];

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    compress("gzip", bytes)
}

pub fn compress(program: &str, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let scratch = Scratch::default();
    scratch.write("plain", bytes);
    let output = Command::new(program).arg("-c").arg(scratch.path("plain")).output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn marked_utf16(text: &str) -> Vec<u8> {
    utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)
}

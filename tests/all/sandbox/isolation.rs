//! With faults at random records and any batch size, a job gives what it gives without them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{divert, errors, job, with_module};

const SEEDS: u64 = 6;
const KEYS: u64 = 5;
const WINDOWS: [&str; 4] = [
    "{ tumbling = '40ms', lateness = '50ms' }",
    "{ sliding = '60ms', every = '20ms', lateness = '50ms' }",
    "{ session = '15ms', lateness = '50ms' }",
    "{ count = 7 }",
];

/// Records that come out of order, but within the windows' lateness. A fated record never moves the
/// watermark, which the source does before any function can fail.
fn events(rng: &mut Rng) -> Vec<Value> {
    let (one_in, padding) = (*rng.choice(&[3, 15, 80]).unwrap(), *rng.choice(&[1, 3000]).unwrap());
    let mut latest = 1_700_000_000_000_u64;
    let mut event = |id: u64| {
        // The last records show the state that each key is left with.
        let closing = id >= 400;
        let fated = id > 0 && !closing && rng.u32(..one_in) == 0;
        let fate = if fated { *rng.choice(&["error", "trap"]).unwrap() } else { "" };
        let behind = if id > 0 && rng.u8(..4) == 0 { rng.u64(..30) } else { 0 };
        latest += if fated || behind > 0 { 0 } else { rng.u64(..8) };
        let key = if closing { id % KEYS } else { rng.u64(..KEYS) };
        let pad = " ".repeat(rng.usize(..padding));
        json!({ "id": id, "k": key, "ts": latest - behind, "fate": fate, "pad": pad })
    };
    (0..400 + KEYS).map(&mut event).collect()
}

/// The output, and the ids of the records that failed. `rng` decides where batches end.
fn run(step: &str, events: &[Value], rng: &mut Rng) -> (Vec<Value>, Vec<Value>) {
    let rate = rng.choice(["", "", "rate = 5000"]).unwrap();
    let source = format!("'stdin'\nformat = 'jsonl'\nevent_time = {{ field = 'ts' }}\n{rate}");
    let steps = job("", &format!("{step}\nchain = {}", rng.bool()))
        .replace("'stdin'", &source)
        .replace("'stdout'", "'stdout'\nformat = 'jsonl'");
    let timeout = rng.choice(["0ms", "1ms", "100ms"]).unwrap();
    let scratch =
        with_module("hazards", &format!("buffer_timeout = '{timeout}'\n{steps}{}", divert("f")));

    let mut job = scratch.spawn(&["run", "job.toml"]);
    let input: String = events.iter().map(|event| format!("{event}\n")).collect();
    input
        .as_bytes()
        .chunks(*rng.choice(&[100, 5000, usize::MAX]).unwrap())
        .for_each(|c| job.send(c));
    let output = job.finish().ok().json();
    let id = |error: &Value| {
        serde_json::from_str::<Value>(error["input"].as_str().unwrap()).unwrap()["id"].take()
    };
    (output, errors(&scratch).iter().map(id).collect())
}

/// The keys of one window fire in no promised order. Each key's own results keep theirs.
fn settled(mut output: Vec<Value>) -> Vec<Value> {
    let window =
        |result: &Value| result["window_start"].as_i64().zip(result["window_end"].as_i64());
    for firing in output.chunk_by_mut(|a, b| window(a).is_some() && window(a) == window(b)) {
        firing.sort_by_key(|result| result["key"].to_string());
    }
    output
}

fn assert_isolated(step: &str) {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(step.bytes().map(u64::from).sum::<u64>() * SEEDS + seed);
        let events = events(rng);
        let (sound, fated): (Vec<_>, Vec<_>) =
            events.iter().cloned().partition(|e| e["fate"] == "");
        let (expected, no_errors) = run(step, &sound, rng);
        assert!(expected.len() > 20 && no_errors.is_empty(), "{step}, seed {seed}: {no_errors:?}");

        let (output, failed) = run(step, &events, rng);
        let fated: Vec<_> = fated.iter().map(|event| event["id"].clone()).collect();
        assert_eq!(failed, fated, "{step}, seed {seed}");
        assert_eq!(output.len(), expected.len(), "{step}, seed {seed}");
        for (n, (got, expected)) in settled(output).iter().zip(&settled(expected)).enumerate() {
            assert_eq!(got, expected, "{step}, seed {seed}, result {n}");
        }
    }
}

fn keyed(function: &str) -> String {
    format!("{function}\nkey_by = {{ field = 'k' }}")
}

fn assert_isolated_in_windows(function: &str) {
    for window in WINDOWS {
        assert_isolated(&keyed(&format!("{function}\nwindow = {window}")));
    }
}

#[test]
fn flat_map() {
    assert_isolated("flat_map = 'm.repeat'");
}

#[test]
fn rolling_reduce() {
    assert_isolated(&keyed("reduce = 'm.chain'"));
}

#[test]
fn windowed_reduce() {
    assert_isolated_in_windows("reduce = 'm.chain'");
}

#[test]
fn windowed_aggregate() {
    assert_isolated_in_windows("aggregate = 'm.digest'");
}

#[test]
fn process() {
    assert_isolated(&keyed("process = 'm.track'"));
}

//! The functions that every SDK's conformance module has. `../../basics.test.toml` tests them.

mod kinds;
mod states;

use serde::Deserialize;
use wasmill_udf::{Collector, Context, Result, flat_map, info, map, reduce};

#[map]
fn echo_text(value: &str) -> String {
    value.into()
}

#[map]
fn echo_i64(value: i64) -> i64 {
    value
}

#[map]
fn echo_f64(value: f64) -> f64 {
    value
}

#[map]
fn echo_bytes(value: &[u8]) -> Vec<u8> {
    value.into()
}

#[derive(Deserialize)]
struct Config {
    greeting: String,
    #[serde(default)]
    times: Option<i64>,
}

/// Emits before it fails, so that the SDK has something to take back.
#[flat_map]
fn greet(name: &str, config: &Config, out: &mut Collector<String>) -> Result {
    info!("greeting {name}");
    for _ in 0..config.times.unwrap_or(1) {
        out.emit(format!("{} {name}", config.greeting));
    }
    match name {
        "bad" => Err("asked to fail".into()),
        "crash" => panic!("asked to crash"),
        "spin" => loop {
            std::hint::black_box(name);
        },
        "flood" => loop {
            out.emit("x".repeat(1024));
        },
        _ => Ok(()),
    }
}

/// Emits `KEY@TIME` under the value as its key, a millisecond later.
#[flat_map]
fn stamp(value: &str, context: &Context, out: &mut Collector<String>) {
    let time = context.time().unwrap_or(0);
    out.record().key(value).time(time + 1).emit(format!("{}@{time}", context.key()));
}

#[reduce]
fn join(joined: String, next: String) -> Result<String> {
    if next == "bad" { Err("asked to fail".into()) } else { Ok(format!("{joined},{next}")) }
}

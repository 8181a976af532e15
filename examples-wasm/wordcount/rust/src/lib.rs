//! Splits lines into words, and adds up counts.

use serde::Deserialize;
use wasmill_udf::{Collector, flat_map, reduce};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    lowercase: bool,
}

#[flat_map]
fn split(line: &str, config: &Config, out: &mut Collector<i64>) {
    let lowered = config.lowercase.then(|| line.to_lowercase());
    for word in lowered.as_deref().unwrap_or(line).split_ascii_whitespace() {
        out.emit_keyed(word, 1);
    }
}

#[reduce(associative)]
fn add(total: i64, next: i64) -> i64 {
    total + next
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_counts_once() {
        let mut out = Collector::new();
        split("To  BE", &Config { lowercase: true }, &mut out);
        assert_eq!(out.keyed(), [("to".to_owned(), 1), ("be".to_owned(), 1)]);
    }

    #[test]
    fn counts_add_up() {
        assert_eq!(add(2, 1), 3);
    }
}

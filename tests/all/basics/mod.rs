//! Jobs, graphs, sources, sinks and the exchange.

pub mod backpressure;
mod builder;
mod codec;
mod connectors;
mod exchange;
mod files;
mod interface;
mod layers;
mod mistakes;
mod plan;
mod races;
mod sdk;
mod wordcount;

use std::collections::BTreeMap;

/// Each word's count in `text`, by nothing of Wasmill's.
fn count_words(text: &str) -> BTreeMap<&str, i64> {
    let mut counts = BTreeMap::new();
    for word in text.split([' ', '\t', '\n', '\r']).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

/// Each key's sum over the whole lines `KEY<TAB>COUNT` of `output`.
fn sum_counts(output: &str) -> BTreeMap<&str, i64> {
    let mut counts = BTreeMap::new();
    for line in output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (word, count) = line.split_once('\t').unwrap();
        *counts.entry(word).or_default() += count.parse::<i64>().unwrap();
    }
    counts
}

/// Lines of up to 12 words, some of them empty, some not ASCII.
fn random_text(seed: u64, lines: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = String::new();
    for _ in 0..lines {
        for _ in 0..rng.usize(0..13) {
            let rank = rng.u32(1..60) * rng.u32(1..60);
            text += &format!(
                "{}{rank}{}",
                ["w", "é", "語", "a-longer-word-than-most-"][rank as usize % 4],
                [" ", "\t", "  "][rng.usize(0..3)]
            );
        }
        text.push('\n');
    }
    text
}

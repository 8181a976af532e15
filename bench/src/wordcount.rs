//! The word count beside a plain native loop, in CPU time a word.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::data::{self, ROLLING, WINDOWED};
use crate::digest::Digest;
use crate::rig::{Rig, Runs, Target, compare, row};

/// The argument that makes this program the peer.
pub const NATIVE: &str = "--native-wordcount";
const WORDS: usize = 20_000_000;

/// One thread, a fast hash map, and no allocation for a word that it has seen.
pub fn native(path: &str) -> Result<()> {
    let mut counts =
        hashbrown::HashMap::<String, i64, _>::with_hasher(foldhash::fast::RandomState::default());
    let (mut file, mut line) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), String::new());
    while file.read_line(&mut line)? > 0 {
        for word in line.split_ascii_whitespace() {
            *counts.entry_ref(word).or_insert(0) += 1;
        }
        line.clear();
    }
    let mut out = BufWriter::new(std::io::stdout().lock());
    counts.iter().try_for_each(|(word, count)| writeln!(out, "{word}\t{count}"))?;
    Ok(out.flush()?)
}

/// The native loop over `file`.
pub fn peer(rig: &Rig, file: &str) -> Result<Command> {
    let mut peer = Command::new(std::env::current_exe()?);
    peer.arg(NATIVE).arg(rig.path(file));
    Ok(peer)
}

pub fn rows(rig: &Rig) -> Result<()> {
    data::zipf_text(rig, "words.txt", WORDS, 50_000)?;
    let job = |name, count, sink| rig.job(name, &data::wordcount("words.txt", count, sink));
    let [native, windowed, shuffled, builtin, rolling] = rig.race([
        peer(rig, "words.txt")?,
        job("windowed", WINDOWED, "stdout")?,
        job(
            "shuffled",
            r#"reduce = "words.add", window = { tumbling = "5s" }, combine = false"#,
            "stdout",
        )?,
        job("builtin", r#"reduce = "sum", window = { tumbling = "5s" }"#, "stdout")?,
        job("rolling", ROLLING, "discard")?,
    ])?;
    let totals = |output| Digest::totals(&rig.path(output));
    for output in ["out1", "out2", "out3"] {
        ensure!(totals(output)? == totals("out0")?, "the counts differ");
    }
    let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / WORDS as f64);
    let rows = [
        ("windowed, Wasm split and Wasm reduce: CPU a word", &windowed, Target::AtMost(1.5)),
        ("the same with the built-in sum", &builtin, Target::None),
        ("the first again, without combining", &shuffled, Target::None),
        ("rolling, Wasm reduce, a result for every word", &rolling, Target::None),
    ];
    for (what, runs, target) in rows {
        compare(what, cost(runs), "native loop", cost(&native), "ns", target);
    }
    // Neighbours on a shared machine slow the native loop most, which flatters the medians' ratio.
    let [best, native_best] = [&windowed, &native].map(|runs| cost(runs).range.0);
    let (what, beside) = (
        "windowed, Wasm reduce: the best run of each",
        format!("native loop: {native_best:.0} ns"),
    );
    row(what, format!("{best:.0} ns"), beside, best / native_best, Target::AtMost(1.5));
    let rate = |runs: &Runs| runs.of(|usage| WORDS as f64 / usage.wall / 1e6);
    compare(
        "windowed: words a second",
        rate(&windowed),
        "native loop, one core",
        rate(&native),
        "million",
        Target::None,
    );
    compare(
        "windowed: peak memory",
        windowed.peak_mib(),
        "native loop",
        native.peak_mib(),
        "MiB",
        Target::None,
    );
    Ok(())
}

//! Rolling counts whose state is far past `[state] memory`. Every running count is checked.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::{MIB, short_key};
use crate::data::{self, ROLLING, WORDS_A_LINE};
use crate::digest::Digest;
use crate::jvm::Jvm;
use crate::rig::{Rig, Target, Usage, row};

/// Shrinking stops here, since neither store is made for less.
const MIN_BUDGET: usize = 4 * MIB;
const BUDGET_BESIDE_FLINK: usize = 32 * MIB;
/// A [`long_key`] and its count, with nothing that a store adds or saves.
const ENTRY_BYTES: usize = 32 + 8;
const DRAWS_A_KEY: usize = 3;

const MANY_KEYS: usize = 100_000_000;
const BUDGET_OF_MANY_KEYS: usize = 512 * MIB;
const MAX_RESIDENT_MIB: f64 = 1024.0;
/// One in this many of those keys comes a second time.
const REPEAT_EVERY: usize = 100;

pub fn many_keys(rig: &Rig) -> Result<()> {
    let (keys, budget) = (rig.shrunk(MANY_KEYS), rig.shrunk(BUDGET_OF_MANY_KEYS).max(MIN_BUDGET));
    // Without the repeats, a store that lost every key would give the right results.
    let repeats = (0..keys).step_by(REPEAT_EVERY).map(|index| (short_key(index), 2));
    let records = (0..keys).map(|index| (short_key(index), 1)).chain(repeats);
    let expected = write_input(rig, "keys", keys + keys.div_ceil(REPEAT_EVERY), records)?;
    let usage = run(rig, &mut job(rig, "keys", budget)?, expected)?;

    let what = format!("a rolling count of {keys} keys in {} MiB", budget / MIB);
    let (peak, limit) = (usage.peak_bytes / MIB as f64, format!("{MAX_RESIDENT_MIB} MiB"));
    let (measured, ratio) = (format!("{peak:.0} MiB"), peak / MAX_RESIDENT_MIB);
    row(&format!("{what}: peak memory"), measured, limit, ratio, Target::AtMost(1.0));
    let (Usage { wall, cpu, .. }, rate) = (usage, expected.count as f64 / usage.wall / 1e6);
    println!("| the same: time | {wall:.1} s, with {cpu:.1} s of CPU | | | |");
    println!("| the same: records a second | {rate:.2} million | | | |");
    Ok(())
}

pub fn beside_rocksdb(rig: &Rig) -> Result<()> {
    let Some(jvm) = Jvm::new(rig)? else { return Ok(()) };
    let budget = rig.shrunk(BUDGET_BESIDE_FLINK).max(MIN_BUDGET);
    // Three draws for each key miss just under one key in twenty.
    let range = rig.shrunk(10 * BUDGET_BESIDE_FLINK) / ENTRY_BYTES * 20 / 19;
    let (_, few) = random_keys(rig, "few", 100)?;
    let (keys, all) = random_keys(rig, "all", range)?;

    // The run on a few keys takes start-up out.
    let measure = |command: &dyn Fn(&str) -> Result<Command>| -> Result<[f64; 2]> {
        let start_up = run(rig, &mut command("few")?, few)?;
        let usage = run(rig, &mut command("all")?, all)?;
        let rate = (all.count - few.count) as f64 / (usage.wall - start_up.wall);
        Ok([rate / 1e3, usage.peak_bytes / MIB as f64])
    };
    let ours = measure(&|folder| job(rig, folder, budget))?;
    let flink = measure(&|folder| Ok(jvm.job(&["RocksDbCount", folder, &budget.to_string()])))?;
    fs::remove_dir_all(rig.path("all"))?;

    let (size, budget) = (keys * ENTRY_BYTES / MIB, budget / MIB);
    let rate = format!("{size} MiB of state in {budget} MiB, {keys} keys: records a second");
    let rows = [
        (&*rate, "thousand", Target::AtLeast(2.0)),
        ("the same: peak memory", "MiB", Target::None),
    ];
    for ((what, unit, target), (ours, flink)) in rows.into_iter().zip(ours.into_iter().zip(flink)) {
        let beside = format!("Flink with RocksDB: {flink:.0} {unit}");
        row(what, format!("{ours:.0} {unit}"), beside, ours / flink, target);
    }
    Ok(())
}

/// 32 random hex digits, as a UUID has.
fn long_key(index: usize) -> String {
    format!("{:032x}", Rng::with_seed(index as u64).u128(..))
}

/// Draws evenly from `range` keys. Returns how many of them came up, and the results to expect.
fn random_keys(rig: &Rig, folder: &str, range: usize) -> Result<(usize, Digest)> {
    let (mut rng, mut counts) = (Rng::with_seed(1), vec![0_u8; range]);
    let draw = || {
        let index = rng.usize(..range);
        counts[index] += 1;
        (long_key(index), counts[index])
    };
    let expected = write_input(rig, folder, range * DRAWS_A_KEY, std::iter::repeat_with(draw))?;
    Ok((counts.iter().filter(|count| **count > 0).count(), expected))
}

/// Writes the keys of `count` records, rounded down to whole lines. Each comes with its running count.
fn write_input(
    rig: &Rig,
    folder: &str,
    count: usize,
    mut records: impl Iterator<Item = (String, u8)>,
) -> Result<Digest> {
    let mut expected = Digest::default();
    data::halves(rig, folder, count / WORDS_A_LINE, |_| {
        let mut keys = Vec::new();
        for (key, count) in records.by_ref().take(WORDS_A_LINE) {
            expected = expected.with(&format!("{key}\t{count}"), 1);
            keys.push(key);
        }
        keys.join(" ")
    })?;
    Ok(expected)
}

fn job(rig: &Rig, folder: &str, budget: usize) -> Result<Command> {
    let count = data::wordcount(folder, ROLLING, "stdout");
    rig.job(folder, &format!(r#"{count}state = {{ memory = "{budget}B", dir = "on-disk" }}"#))
}

fn run(rig: &Rig, command: &mut Command, expected: Digest) -> Result<Usage> {
    let usage = rig.run(command, "counts")?;
    let found = Digest::lines(&rig.path("counts"))?;
    ensure!(found == expected, "{command:?} gave {found:?}, and not {expected:?}");
    // Or else the kernel would write it out during the next run.
    fs::remove_file(rig.path("counts"))?;
    Ok(usage)
}

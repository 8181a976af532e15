//! What ten times the input, keys, subtasks or steps costs, and the two extremes of skew.

use anyhow::{Result, ensure};

use crate::data::{self, ROLLING, WINDOWED, WORDS_A_LINE};
use crate::digest::Digest;
use crate::rig::{Figure, Rig, Runs, Target, compare};
use crate::wordcount;

const WORDS: usize = 10_000_000;
/// What a ratio may exceed its ideal by, for noise.
const SLACK: f64 = 1.2;

pub fn rows(rig: &Rig) -> Result<()> {
    let words = rig.shrunk(WORDS) / (2 * WORDS_A_LINE) * (2 * WORDS_A_LINE);
    // First, while this process is still smaller than the jobs whose memory it measures.
    input(rig, words / 2)?;
    data::zipf_text(rig, "base.txt", words, 50_000)?;
    keys(rig, words)?;
    subtasks(rig, words)?;
    steps(rig, words / WORDS_A_LINE)?;
    skew(rig, words)
}

fn cost(runs: &Runs, records: usize) -> Figure {
    runs.of(|usage| usage.cpu * 1e9 / records as f64)
}

/// Checks that the nth commands of the last race counted the same `words`.
fn agree(rig: &Rig, commands: &[usize], words: usize) -> Result<()> {
    let totals = |n: &usize| Digest::totals(&rig.path(&format!("out{n}")));
    let all = commands.iter().map(totals).collect::<Result<Vec<_>>>()?;
    let right = |digest: &Digest| *digest == all[0] && digest.count == words as u64;
    ensure!(all.iter().all(right), "the counts of {words} words are {all:?}");
    Ok(())
}

fn windowed(file: &str) -> String {
    data::wordcount(file, WINDOWED, "stdout")
}

fn input(rig: &Rig, words: usize) -> Result<()> {
    data::zipf_text(rig, "short.txt", words, 50_000)?;
    data::zipf_text(rig, "long.txt", 10 * words, 50_000)?;
    let [short, long] = rig.race([
        rig.job("short", &windowed("short.txt"))?,
        rig.job("long", &windowed("long.txt"))?,
    ])?;
    agree(rig, &[0], words)?;
    agree(rig, &[1], 10 * words)?;
    let time = |runs: &Runs| runs.of(|usage| usage.wall * 1e3);
    let (what, base) = ("ten times the input", "5 million words");
    compare(
        &format!("{what}: time"),
        time(&long),
        base,
        time(&short),
        "ms",
        Target::AtMost(10.0 * SLACK),
    );
    compare(
        &format!("{what}: peak memory"),
        long.peak_mib(),
        base,
        short.peak_mib(),
        "MiB",
        Target::AtMost(SLACK),
    );
    Ok(())
}

/// More keys miss more caches in any program, so the native loop shows what the work needs.
fn keys(rig: &Rig, words: usize) -> Result<()> {
    data::zipf_text(rig, "keys.txt", words, 500_000)?;
    let [few, native_few, many, native_many] = rig.race([
        rig.job("few", &windowed("base.txt"))?,
        wordcount::peer(rig, "base.txt")?,
        rig.job("many", &windowed("keys.txt"))?,
        wordcount::peer(rig, "keys.txt")?,
    ])?;
    agree(rig, &[0, 1], words)?;
    agree(rig, &[2, 3], words)?;
    let what = "ten times the keys: CPU a word";
    compare(what, cost(&many, words), "50,000 keys", cost(&few, words), "ns", Target::None);
    let growth = |from: &Runs, to: &Runs| {
        Figure::new(from.0.iter().zip(&to.0).map(|(from, to)| to.cpu / from.cpu).collect())
    };
    let (ours, native) = (growth(&few, &many), growth(&native_few, &native_many));
    compare("the same, as growth", ours, "native loop", native, "times", Target::AtMost(SLACK));
    Ok(())
}

fn subtasks(rig: &Rig, words: usize) -> Result<()> {
    let rolling = data::wordcount("base.txt", ROLLING, "discard");
    for (name, toml) in [("rolling", rolling), ("windowed", windowed("base.txt"))] {
        let mut wide = rig.job(name, &toml)?;
        wide.args(["-p", "20"]);
        let [two, twenty] = rig.race([rig.job(name, &toml)?, wide])?;
        let what = format!("ten times the subtasks, {name}: CPU a word");
        compare(
            &what,
            cost(&twenty, words),
            "parallelism 2",
            cost(&two, words),
            "ns",
            Target::None,
        );
    }
    agree(rig, &[0, 1], words)
}

fn steps(rig: &Rig, lines: usize) -> Result<()> {
    let job = |steps: usize| {
        let echoes = r#"{ flat_map = "faulty.misbehave" },"#.repeat(steps);
        let toml = format!(
            r#"parallelism = 2
            modules.faulty.path = "${{WASM}}/faulty.wasm"
            step = [
                {{ source = "file", path = "base.txt" }},
                {echoes}
                {{ id = "n", key_by = {{ constant = "all" }}, reduce = "count", window = {{ tumbling = "5s" }} }},
                {{ sink = "stdout" }},
            ]"#
        );
        rig.job(&format!("steps-{steps}"), &toml)
    };
    let [none, one, ten] = rig.race([job(0)?, job(1)?, job(10)?])?;
    agree(rig, &[0, 1, 2], lines)?;
    // Reading and counting are taken out, or they would hide what a step costs.
    let added = |runs: &Runs| {
        let turns = runs.0.iter().zip(&none.0);
        Figure::new(turns.map(|(it, none)| (it.cpu - none.cpu) * 1e9 / lines as f64).collect())
    };
    let what = "ten times the steps, each a Wasm echo: added CPU a line";
    compare(what, added(&ten), "one step", added(&one), "ns", Target::AtMost(10.0 * SLACK));
    Ok(())
}

fn skew(rig: &Rig, words: usize) -> Result<()> {
    let distinct = |line: usize| {
        let word = |place| format!("k{}", line * WORDS_A_LINE + place);
        (0..WORDS_A_LINE).map(word).collect::<Vec<_>>().join(" ")
    };
    rig.lines("hot.txt", words / WORDS_A_LINE, |_| ["stream"; WORDS_A_LINE].join(" "))?;
    rig.lines("distinct.txt", words / 2 / WORDS_A_LINE, distinct)?;
    for (what, file, words) in
        [("one hot key", "hot.txt", words), ("all keys distinct", "distinct.txt", words / 2)]
    {
        let [native, windowed, rolling] = rig.race([
            wordcount::peer(rig, file)?,
            rig.job("windowed", &windowed(file))?,
            rig.job("rolling", &data::wordcount(file, ROLLING, "discard"))?,
        ])?;
        agree(rig, &[0, 1], words)?;
        for (job, runs) in [("windowed", windowed), ("rolling", rolling)] {
            let (what, native) = (format!("{what}, {job}: CPU a word"), cost(&native, words));
            compare(&what, cost(&runs, words), "native loop", native, "ns", Target::None);
        }
    }
    Ok(())
}

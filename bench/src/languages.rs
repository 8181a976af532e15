//! The word count in each language: its cost, its size and its start.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::data;
use crate::rig::{Figure, RUNS, Rig, Runs, Target, compare, row};

/// Each language, and how many times Rust's cost it may have. An interpreter has its own peer.
const LANGUAGES: [(&str, Option<f64>); 9] = [
    ("rust", Some(1.0)),
    ("c", Some(1.5)),
    ("zig", Some(1.5)),
    ("go", Some(5.0)),
    ("assemblyscript", Some(5.0)),
    ("java", Some(6.0)),
    ("kotlin", Some(15.0)),
    ("python", None),
    ("js", None),
];
/// Without combining, so that each language's `add` sees every word.
const COUNT: &str = r#"reduce = "words.add", window = { tumbling = "1d" }, combine = false"#;

pub fn rows(rig: &Rig) -> Result<()> {
    let mut table = Vec::new();
    for (language, most) in LANGUAGES {
        let words = if most.is_some() { 10_000_000 } else { 2_000_000 };
        let file = format!("words-{words}.txt");
        data::zipf_text(rig, &file, words, 50_000)?;
        let module = |name: &str| format!("${{WASM}}/../{name}.wasm");
        let own = module(&format!("{language}/wordcount"));
        let count = |file, module: &str| {
            data::wordcount(file, COUNT, "stdout").replace("${WASM}/wordcount.wasm", module)
        };

        rig.lines("one.txt", 1, |_| "word".into())?;
        fs::write(rig.path("start.toml"), count("one.txt", &own))?;
        let start = || seconds(&mut rig.wasmill(&["run", "start.toml"]));
        let cold = start()?;
        let cached = Figure::new((0..RUNS).map(|_| Ok(start()? * 1e3)).collect::<Result<_>>()?);

        let peer = match most {
            Some(_) => count(&file, &module("rust/wordcount")),
            None => format!(
                r#"parallelism = 2
                modules.m.path = "{}"
                step = [{{ source = "file", path = "{file}" }}, {{ flat_map = "m.bare" }}, {{ sink = "discard" }}]"#,
                module(&format!("test/conform-{language}"))
            ),
        };
        let [runs, peer] =
            rig.race([rig.job("own", &count(&file, &own))?, rig.job("peer", &peer)?])?;
        let counted = rig
            .read("out0")?
            .lines()
            .filter_map(|l| l.split_once('\t')?.1.parse::<usize>().ok())
            .sum::<usize>();
        ensure!(counted == words, "{language} counted {counted} of {words} words");

        let cost = |runs: &Runs| runs.of(|usage| usage.cpu * 1e9 / words as f64);
        if language != "rust" {
            let beside = if most.is_some() { "Rust" } else { "its bare splitting loop" };
            let target = Target::AtMost(most.unwrap_or(5.0));
            compare(
                &format!("{language}: CPU a word"),
                cost(&runs),
                beside,
                cost(&peer),
                "ns",
                target,
            );
        }
        if most.is_none() {
            let usual = count(&file, &own).replace(", combine = false", "");
            let [runs] = rig.race([rig.job("usual", &usual)?])?;
            let (what, beside) = (format!("{language}, combining"), "its bare splitting loop");
            compare(&what, cost(&runs), beside, cost(&peer), "ns", Target::AtMost(5.0));
        }
        if language == "python" {
            row(
                "python: cached start",
                cached.show("ms"),
                "half a second",
                cached.median / 500.0,
                Target::AtMost(1.0),
            );
        }
        let size =
            fs::metadata(rig.module(&format!("../{language}/wordcount")))?.len() as f64 / 1024.0;
        let rate = runs.of(|usage| words as f64 / usage.wall / 1e6).show("million");
        table.push(format!(
            "| {language} | {rate} | {size:.0} KiB | {cold:.2} s | {} |",
            cached.show("ms")
        ));
    }
    println!(
        "\n| language | words a second | module | cold start | cached start |\n| --- | --- | --- | --- | --- |"
    );
    println!("{}", table.join("\n"));
    Ok(())
}

/// Whether an instance grows with the number of records.
pub fn python_memory(rig: &Rig) -> Result<()> {
    let peak = |words| -> Result<f64> {
        data::zipf_text(rig, "words.txt", rig.shrunk(words), 50_000)?;
        let job = data::wordcount("words.txt", COUNT, "discard")
            .replace("${WASM}/wordcount.wasm", "${WASM}/../python/wordcount.wasm");
        // An instance that filled its `memory` would be replaced, which hides a leak.
        let job = format!("modules.words.memory = \"4GiB\"\n{job}");
        Ok(rig.run(&mut rig.job("memory", &job)?, "out")?.peak_bytes / f64::from(1 << 20))
    };
    let (short, long) = (peak(5_000_000)?, peak(100_000_000)?);
    let what = "python: peak memory over 100 million words";
    let beside = format!("over 5 million: {short:.0} MiB");
    row(what, format!("{long:.0} MiB"), beside, long / short, Target::AtMost(1.1));
    Ok(())
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    ensure!(command.stdout(Stdio::null()).status()?.success(), "a job failed");
    Ok(start.elapsed().as_secs_f64())
}

//! What failing records cost, beside the same job on clean input.

use anyhow::{Result, ensure};

use crate::data;
use crate::rig::{Rig, Runs, Target, compare};

const LINES: usize = 2_000_000;

pub fn rows(rig: &Rig) -> Result<()> {
    data::zipf_text(rig, "lines.txt", LINES * data::WORDS_A_LINE, 50_000)?;
    let text = rig.read("lines.txt")?;
    for (name, bad, every) in [("traps.txt", "panic", 10_000), ("errors.txt", "error", 100)] {
        let mut lines = text.lines();
        let line = |index: usize| {
            lines.next().filter(|_| index % every != every / 2).unwrap_or(bad).to_owned()
        };
        rig.lines(name, LINES, line)?;
    }
    // The bare echo is the worst case: its clean run does next to nothing.
    let count = r#"{ flat_map = "words.split" }, { id = "count", reduce = "words.add", window = { tumbling = "5s" } },"#;
    for (work, rest) in
        [("word count behind `faulty`", count), ("`faulty` alone, echoing lines", "")]
    {
        let job = |input: &str| {
            let toml = format!(
                r#"modules.faulty.path = "${{WASM}}/faulty.wasm"
                modules.words.path = "${{WASM}}/wordcount.wasm"
                step = [
                    {{ source = "file", path = "{input}.txt" }},
                    {{ id = "check", flat_map = "faulty.misbehave" }},
                    {rest}
                    {{ sink = "discard" }},
                    {{ input = "check.errors", sink = "stdout" }},
                ]"#
            );
            rig.job(input, &toml)
        };
        let [clean, traps, errors] = rig.race([job("lines")?, job("traps")?, job("errors")?])?;
        for (output, expected) in [("out0", 0), ("out1", LINES / 10_000), ("out2", LINES / 100)] {
            ensure!(
                rig.read(output)?.lines().count() == expected,
                "a wrong number of records failed"
            );
        }
        let rate = |runs: &Runs| runs.of(|usage| LINES as f64 / usage.wall / 1e6);
        for (faults, runs, least) in
            [("1 trap in 10,000", &traps, 0.5), ("1 error in 100", &errors, 0.8)]
        {
            let what = format!("{work}, {faults}: lines a second");
            compare(&what, rate(runs), "clean", rate(&clean), "million", Target::AtLeast(least));
        }
    }
    Ok(())
}

//! What the word count keeps of its rate in worker processes, and as Wasm inside Flink.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::data::{self, ROLLING};
use crate::digest::Digest;
use crate::jvm::Jvm;
use crate::rig::{RUNS, Rig, Target, compare};
use crate::sizes::{Check, Input};

const WORDS: usize = 20_000_000;
const TARGET: Target = Target::AtLeast(0.6);

pub fn rows(rig: &Rig) -> Result<()> {
    let words = Input::words(rig, WORDS)?;
    // The timed rolling jobs print nothing, so their running counts are compared on a short text.
    data::short_text(rig, "short")?;
    let mut one_process = rig.job("short", &data::wordcount("short", ROLLING, "stdout"))?;
    let expected = printed(rig, &mut one_process)?;
    workers(rig, &words, expected)?;
    on_flink(rig, &words, expected)
}

fn printed(rig: &Rig, command: &mut Command) -> Result<Digest> {
    rig.run(command, "out")?;
    Digest::lines(&rig.path("out"))
}

fn workers(rig: &Rig, words: &Input, expected: Digest) -> Result<()> {
    let job = |folder: &str, sink, flags: &[&str]| {
        let mut command = rig.job(folder, &data::wordcount(folder, ROLLING, sink))?;
        command.args(flags);
        Ok(command)
    };
    let two = ["--workers", "2"];
    ensure!(printed(rig, &mut job("short", "stdout", &two)?)? == expected, "workers count wrongly");
    let entrant = |flags| words.entrant(|folder| job(folder, "discard", flags));
    let [spread, alone] = words.race(rig, RUNS, None, [entrant(&two)?, entrant(&[])?])?;
    let what = "rolling word count in two workers: words a second";
    compare(what, spread.rate, "one process", alone.rate, "million", TARGET);
    Ok(())
}

fn on_flink(rig: &Rig, words: &Input, expected: Digest) -> Result<()> {
    let Some(jvm) = Jvm::with_binding(rig)? else { return Ok(()) };
    let module = rig.module("wordcount").display().to_string();
    let wasm = |job: &str, folder: &str| jvm.job(&["WasmWordCount", job, folder, &module]);
    // This also puts the module in the compile cache.
    ensure!(printed(rig, &mut wasm("printed", "short"))? == expected, "Flink counts wrongly");
    let jobs: [(_, Check); 2] = [("windowed", Some(Digest::totals)), ("rolling", None)];
    for (job, check) in jobs {
        let entrants = [
            words.entrant(|folder| Ok(wasm(job, folder)))?,
            words.entrant(|folder| Ok(jvm.job(&["WordCount", job, folder])))?,
        ];
        let [wasm, java] = words.race(rig, jvm.turns(), check, entrants)?;
        let what = format!("{job} word count on Flink, in Wasm: words a second");
        compare(&what, wasm.rate, "in Java", java.rate, "million", TARGET);
    }
    Ok(())
}

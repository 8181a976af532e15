//! The pause of an apply, and what a shadow costs the job.

use std::io::Write;
use std::process::{ChildStdin, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::data;
use crate::gaps::BusyJob;
use crate::rig::{Figure, RUNS, Rig, Target, compare, row};

const KEYS: usize = 1_000_000;
const APPLIES: usize = 20;

fn counting(top: &str, has_filter: bool) -> String {
    let filter = if has_filter { r#"{ filter = "record_value() <> ''" },"# } else { "" };
    format!(
        r#"parallelism = 2
        {top}
        modules.words.path = "${{WASM}}/wordcount.wasm"
        step = [
            {{ source = "stdin" }}, {filter}
            {{ flat_map = "words.split" }},
            {{ id = "count", reduce = "words.add" }},
            {{ sink = "stdout" }},
        ]"#
    )
}

/// Each key once, and then about 50,000 random ones a second.
fn feed(mut stdin: ChildStdin) {
    let line = |key: usize| format!("w{key}\n");
    let mut text: String = (0..KEYS).map(line).collect();
    while stdin.write_all(text.as_bytes()).is_ok() {
        sleep(Duration::from_millis(2));
        text = (0..100).map(|_| line(fastrand::usize(..KEYS))).collect();
    }
}

pub fn rows(rig: &Rig) -> Result<()> {
    for (name, top) in [("plain", ""), ("checkpointed", "checkpoint.dir = 'state'")] {
        let job = BusyJob::start(rig, name, &counting(top, false), feed)?;
        sleep(Duration::from_secs(3));
        let file = format!("{name}.toml");
        let (mut steps, mut rescales) = (Vec::new(), Vec::new());
        for n in 0..APPLIES {
            std::fs::write(rig.path(&file), counting(top, n % 2 == 0))?;
            steps.push(job.gap_during(&["apply", name, &file])?);
            sleep(Duration::from_millis(200));
        }
        for parallelism in ["1", "2", "3", "2", "1"] {
            rescales.push(job.gap_during(&["apply", name, &file, "-p", parallelism])?);
            sleep(Duration::from_secs(1));
        }
        job.stop()?;
        for (what, gaps) in
            [("adding or removing a step", steps), ("another parallelism", rescales)]
        {
            let gaps = Figure::new(gaps);
            let what = format!("gap in output with a million keys, {name}: {what}");
            row(
                &what,
                gaps.show("ms"),
                "100 ms, for the longest",
                gaps.range.1 / 100.0,
                Target::AtMost(1.0),
            );
        }
    }
    shadow_cost(rig)
}

/// The job is one thread, so that a machine with two cores has one free.
fn shadow_cost(rig: &Rig) -> Result<()> {
    let words = rig.shrunk(100_000_000);
    data::zipf_text(rig, "words.txt", words, 50_000)?;
    let job = r#"modules.words.path = "${WASM}/wordcount.wasm"
        step = [{ source = "file", path = "words.txt" }, { flat_map = "words.split" }, { sink = "discard" }]"#;
    let module = rig.module("wordcount").display().to_string();
    let rate = |is_shadowed: bool| -> Result<f64> {
        let mut command = rig.job("shadowed", job)?;
        let (start, mut running) = (Instant::now(), command.spawn()?);
        while !rig.wasmill(&["status", "shadowed"]).output()?.status.success() {
            ensure!(running.try_wait()?.is_none(), "the job ended before it answered");
        }
        let mut shadow = rig.wasmill(&["shadow", "shadowed", "words", &module, "--for", "1h"]);
        shadow.stdout(Stdio::null()).stderr(Stdio::null());
        let shadow = is_shadowed.then(|| shadow.spawn()).transpose()?;
        ensure!(running.wait()?.success(), "the job failed");
        let seconds = start.elapsed().as_secs_f64();
        if let Some(mut shadow) = shadow {
            ensure!(shadow.wait()?.success(), "the shadow compared nothing, or disagreed");
        }
        Ok(words as f64 / seconds / 1e6)
    };
    let pairs = (0..RUNS).map(|_| Ok((rate(true)?, rate(false)?))).collect::<Result<Vec<_>>>()?;
    let (with, without) = pairs.into_iter().unzip();
    let what = "words a second, with a shadow";
    compare(
        what,
        Figure::new(with),
        "without",
        Figure::new(without),
        "million",
        Target::AtLeast(0.9),
    );
    Ok(())
}

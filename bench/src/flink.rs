//! Rates, memory and the first result, beside the same jobs on Apache Flink.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::chart::{self, Better, Panel};
use crate::data::{self, ROLLING, SHORT_TEXT, WINDOWED};
use crate::digest::Digest;
use crate::jvm::Jvm;
use crate::rig::{Figure, Rig, Target, compare, row};
use crate::sizes::{Input, Timing};

const WORDS: usize = 50_000_000;
const EVENTS: usize = 6_000_000;
const UNCOMBINED: &str = ", combine = false";

pub fn rows(rig: &Rig) -> Result<()> {
    let Some(jvm) = Jvm::new(rig)? else { return Ok(()) };
    let words = Input::words(rig, WORDS)?;
    let start = first_result(rig, &jvm)?;
    let [combined, shuffled, memory] = windowed(rig, &jvm, &words)?;
    let rolling = rolling(rig, &jvm, &words)?;
    let [sliding, unfolded] = sliding(rig, &jvm)?;
    chart::write(rig, &[combined, shuffled, rolling, sliding, unfolded, memory, start])
}

/// Prints the row of two rates.
fn rates(title: &'static str, of: &str, [ours, flink]: [&Timing; 2], target: Target) -> Panel {
    let (what, unit) = (format!("{title}: {of} a second"), format!("million {of} a second"));
    compare(&what, ours.rate, "Flink", flink.rate, "million", target);
    Panel { title, unit, figures: [ours.rate, flink.rate], better: Better::Faster }
}

/// Prints the row of a cost that has a limit of its own.
fn costs(
    title: &'static str,
    unit: &str,
    figures: [Figure; 2],
    limit: f64,
    better: Better,
) -> Panel {
    let [ours, flink] = figures;
    let beside = format!("{limit} {unit}; Flink: {}", flink.show(unit));
    row(title, ours.show(unit), beside, ours.median / limit, Target::AtMost(1.0));
    Panel { title, unit: unit.into(), figures, better }
}

fn windowed(rig: &Rig, jvm: &Jvm, words: &Input) -> Result<[Panel; 3]> {
    let job = |name, more: &str| {
        words.job(rig, name, |folder| {
            data::wordcount(folder, &format!("{WINDOWED}{more}"), "stdout")
        })
    };
    let peer = words.entrant(|folder| Ok(jvm.job(&["WordCount", "windowed", folder])))?;
    let entrants = [job("combined", "")?, job("shuffled", UNCOMBINED)?, peer];
    let [combined, shuffled, flink] =
        words.race(rig, jvm.turns(), Some(Digest::totals), entrants)?;
    let panels = [
        rates("windowed word count", "words", [&combined, &flink], Target::AtLeast(10.0)),
        rates("windowed word count, not combining", "words", [&shuffled, &flink], Target::None),
        memory("peak memory of the windowed word count", [&combined, &flink]),
    ];
    memory("the same, not combining", [&shuffled, &flink]);
    Ok(panels)
}

fn memory(title: &'static str, timings: [&Timing; 2]) -> Panel {
    costs(title, "MiB", timings.map(|timing| timing.large.peak_mib()), 64.0, Better::Smaller)
}

/// These jobs print nothing. [`first_result`] compares what they compute.
fn rolling(rig: &Rig, jvm: &Jvm, words: &Input) -> Result<Panel> {
    let job = words.job(rig, "rolling", |folder| data::wordcount(folder, ROLLING, "discard"))?;
    let peer = words.entrant(|folder| Ok(jvm.job(&["WordCount", "rolling", folder])))?;
    let timings = words.race(rig, jvm.turns(), None, [job, peer])?;
    memory("peak memory of the rolling word count", timings.each_ref());
    Ok(rates("rolling word count", "words", timings.each_ref(), Target::AtLeast(5.0)))
}

fn sliding(rig: &Rig, jvm: &Jvm) -> Result<[Panel; 2]> {
    // Each file has five events a millisecond, up to a second out of order, so that none is late.
    let mut rng = Rng::with_seed(1);
    let event = |index| {
        data::payment(rng.usize(..10_000), rng.usize(..1000), index / 5 + rng.usize(..1000))
    };
    let events = Input::new(rig, "events", EVENTS, 1, event)?;
    let toml = |folder: &str, more: &str| {
        format!(
            r#"parallelism = 2
            modules.events.path = "${{WASM}}/events.wasm"
            step = [
                {{ source = "file", path = "{folder}" }},
                {{ flat_map = "events.parse", event_time = {{ out_of_order = "2s" }} }},
                {{ id = "total", reduce = "events.add", window = {{ sliding = "1m", every = "10s" }}{more} }},
                {{ sink = "stdout" }},
            ]"#
        )
    };
    let job = |name, more| events.job(rig, name, |folder| toml(folder, more));
    let peer = events.entrant(|folder| Ok(jvm.job(&["Sliding", folder])))?;
    let entrants = [job("combined", "")?, job("shuffled", UNCOMBINED)?, peer];
    let [combined, shuffled, flink] =
        events.race(rig, jvm.turns(), Some(Digest::lines), entrants)?;
    Ok([
        rates("JSON in sliding windows", "events", [&combined, &flink], Target::AtLeast(3.0)),
        rates(
            "JSON in sliding windows, not combining",
            "events",
            [&shuffled, &flink],
            Target::None,
        ),
    ])
}

/// The rolling word count of a short text, with every running count printed and compared.
fn first_result(rig: &Rig, jvm: &Jvm) -> Result<Panel> {
    data::short_text(rig, "short")?;
    let mut job = rig.job("short", &data::wordcount("short", ROLLING, "stdout"))?;
    let mut peer = jvm.job(&["WordCount", "printed", "short"]);
    let mut waits = [Vec::new(), Vec::new()];
    for _ in 0..jvm.turns() {
        let ((ours, found), (flink, expected)) = (first_line(&mut job)?, first_line(&mut peer)?);
        ensure!(found == expected && found.count == SHORT_TEXT as u64, "the running counts differ");
        waits[0].push(ours);
        waits[1].push(flink);
    }
    let title = "from the start to the first result";
    Ok(costs(title, "ms", waits.map(Figure::new), 100.0, Better::Sooner))
}

/// The milliseconds until the command prints, and all that it prints.
fn first_line(command: &mut Command) -> Result<(f64, Digest)> {
    let start = Instant::now();
    let mut job = command.stdout(Stdio::piped()).spawn()?;
    let mut output = BufReader::new(job.stdout.take().context("no pipe")?);
    output.fill_buf()?;
    let wait = start.elapsed().as_secs_f64() * 1e3;
    let digest = output
        .lines()
        .try_fold(Digest::default(), |all, line| line.map(|line| all.with(&line, 1)))?;
    ensure!(job.wait()?.success(), "{command:?} failed");
    Ok((wait, digest))
}

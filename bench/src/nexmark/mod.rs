//! The Nexmark queries beside Flink SQL: each one's rate and peak memory.

mod events;
mod settings;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::jvm::{Jvm, repo};
use crate::rig::{Rig, Target, row};
use settings::Settings;

/// The command that writes the input: `nexmark-events FOLDER COUNT [PARTS]`.
pub const EVENTS: &str = "nexmark-events";

const INPUT: &str = "events";
const WARM_UP_INPUT: &str = "warm-up";
const WARM_UP_EVENTS: usize = 300_000;
/// A file for each subtask, since Flink does not cut a local file.
const PARTS: &str = "2";
/// Flink SQL cannot run q6.
const WITHOUT_PEER: &str = "q6";
const STDOUT_SINK: &str = "sink = \"stdout\"\nformat = \"jsonl\"\nenvelope = false";

/// One side's run of one query.
#[derive(Clone, Copy)]
struct Run {
    seconds: f64,
    peak_bytes: f64,
}

impl Run {
    fn show(self, events: usize) -> String {
        let (rate, mib) =
            (events as f64 / self.seconds / 1e6, self.peak_bytes / f64::from(1 << 20));
        format!("{rate:.2} million events a second, {mib:.0} MiB")
    }
}

/// Runs the [`EVENTS`] command.
pub fn write_events(folder: &str, count: &str, parts: Option<&String>) -> Result<()> {
    let count = count.parse().context("the count of events must be a whole number")?;
    let parts = parts.map_or(Ok(1), |parts| parts.parse());
    events::write(Path::new(folder), count, parts.context("the parts must be a whole number")?)
}

pub fn rows(rig: &Rig) -> Result<()> {
    let settings = Settings::from_env(rig)?;
    let jvm = if settings.backend.is_some() { Jvm::with_sql(rig)? } else { None };
    generate(rig, INPUT, settings.events)?;
    generate(rig, WARM_UP_INPUT, WARM_UP_EVENTS.min(settings.events))?;

    let (mut speedups, mut shares) = (Vec::new(), Vec::new());
    for query in &settings.queries {
        let ours = wasmill(rig, query)?;
        let measured = ours.show(settings.events);
        let Some(jvm) = jvm.as_ref().filter(|_| query != WITHOUT_PEER) else {
            println!("| {query} | {measured} | | | |");
            continue;
        };
        let peer = flink(rig, jvm, query, &settings)?;
        let beside = format!("Flink: {}", peer.show(settings.events));
        let speedup = peer.seconds / ours.seconds;
        row(query, measured, beside, speedup, Target::AtLeast(2.0));
        speedups.push(speedup);
        shares.push((ours.peak_bytes / peer.peak_bytes, query));
    }
    if let Some((largest, query)) = shares.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        let mean = geometric_mean(shares.iter().map(|(share, _)| *share));
        let speedup = geometric_mean(speedups.into_iter());
        row("rate beside Flink's, geometric mean", "", "", speedup, Target::AtLeast(5.0));
        row("peak memory beside Flink's, geometric mean", "", "", mean, Target::AtMost(0.25));
        row("the same, at its worst", query, "", *largest, Target::AtMost(0.25));
    }
    Ok(())
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// In a process of its own, since a child's peak memory starts from its parent's.
fn generate(rig: &Rig, folder: &str, count: usize) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(EVENTS).arg(rig.path(folder)).args([&count.to_string(), PARTS]);
    ensure!(command.status()?.success(), "the events were not written");
    Ok(())
}

/// The example's job with Flink's checkpoint interval, discarding what it would print.
fn wasmill(rig: &Rig, query: &str) -> Result<Run> {
    let example = fs::read_to_string(repo(&format!("examples-wasm/nexmark/{query}.toml")))?;
    let job = example
        .replace(STDOUT_SINK, "sink = \"discard\"")
        .replace("../../target/wasm/rust", "${WASM}")
        .replace("${NEXMARK}", INPUT);
    ensure!(!job.contains("stdout"), "{query} has a sink that this benchmark does not know");
    let job = format!("checkpoint = {{ dir = \"{INPUT}/state\", every = \"180s\" }}\n{job}");
    let usage = rig.run(&mut rig.job(query, &job)?, "printed")?;
    remove_output(rig)?;
    Ok(Run { seconds: usage.wall, peak_bytes: usage.peak_bytes })
}

fn flink(rig: &Rig, jvm: &Jvm, query: &str, settings: &Settings) -> Result<Run> {
    let [least, most, young] = heap_flags(query, settings.events);
    let backend = settings.backend.as_deref().unwrap_or_default();
    let args = [&least, &most, &young, "NexmarkTime", query, WARM_UP_INPUT, INPUT, backend];
    let usage = rig.run(&mut jvm.job(&args), "printed")?;
    remove_output(rig)?;
    let milliseconds: f64 = rig.read("printed")?.trim().parse()?;
    Ok(Run { seconds: milliseconds / 1e3, peak_bytes: usage.peak_bytes })
}

/// A heap of fixed size, as Flink's own scripts set, so that no collection is spent on growing it.
/// It follows the query's state, since a JVM fills what it is given and that would count as its peak.
fn heap_flags(query: &str, events: usize) -> [String; 3] {
    // The most that any of them keeps is about 830 bytes an event.
    let bytes_an_event = match query {
        "q4" | "q7" | "q9" | "q16" | "q18" | "q19" | "q20" | "q23" => 1200,
        _ => 100,
    };
    let young_mib = 1024;
    let mib = young_mib + 512 + ((events * bytes_an_event) >> 20);
    [format!("-Xms{mib}m"), format!("-Xmx{mib}m"), format!("-Xmn{young_mib}m")]
}

fn remove_output(rig: &Rig) -> Result<()> {
    for folder in ["state", "out"] {
        match fs::remove_dir_all(rig.path(INPUT).join(folder)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

//! What a checkpoint writes, and how long it pauses a task, when little of a large state has changed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::live::LiveJob;
use super::{MIB, short_key};
use crate::checkpoints::longest_pause;
use crate::rig::{Figure, Rig, Target, row};

const KEYS: usize = 10_000_000;
/// Twice the state changes in these, so the mean includes the merges that rewrite all of it.
const ROUNDS: usize = 200;
const IDLE_ROUNDS: u64 = 10;
const INTERVAL: Duration = Duration::from_secs(1);
/// How many checkpoints a folder keeps.
const KEPT: u64 = 3;
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_PAUSE_MS: f64 = 10.0;

pub fn rows(rig: &Rig) -> Result<()> {
    let toml = format!(
        r#"checkpoint = {{ dir = "incremental", every = "{INTERVAL:?}" }}
        modules.words.path = "${{WASM}}/wordcount.wasm"
        step = [
            {{ source = "stdin" }},
            {{ flat_map = "words.split" }},
            {{ id = "count", reduce = "words.add" }},
            {{ sink = "stdout" }},
        ]"#
    );
    let mut command = rig.job("incremental", &toml)?;
    command.env("WASMILL_LOG", "debug").stderr(File::create(rig.path("log"))?);
    let (mut job, mut log) = (LiveJob::start(&mut command)?, File::open(rig.path("log"))?);
    let keys = rig.shrunk(KEYS);
    let mut counts = vec![0_u16; keys];
    let mut count = |index: usize| {
        counts[index] += 1;
        let key = short_key(index);
        (key.clone(), format!("{key}\t{}", counts[index]))
    };
    job.feed((0..keys).map(&mut count))?;
    let state = savepoint_bytes(rig)? as f64;

    let mut folder = CheckpointFolder::new(rig.path("incremental"));
    folder.settle()?;
    io::read_to_string(&mut log)?;
    let (mut rng, mut written, mut pauses) = (Rng::with_seed(1), Vec::new(), Vec::new());
    for _ in 0..rig.shrunk(ROUNDS).max(5) {
        let mut drawn = HashSet::new();
        let changed = std::iter::repeat_with(|| rng.usize(..keys)).filter(|key| drawn.insert(*key));
        job.feed(changed.take(keys / 100).map(&mut count))?;
        written.push(folder.wait_for_changes()? as f64);
        pauses.push(longest_pause(&io::read_to_string(&mut log)?)?);
    }
    folder.settle()?;
    let idle = folder.wait_for(folder.latest + IDLE_ROUNDS)? / IDLE_ROUNDS;
    print_rows(state, written, Figure::new(pauses), idle);
    Ok(())
}

fn print_rows(state: f64, written: Vec<f64>, pause: Figure, idle: u64) {
    let (rounds, beside) = (written.len(), format!("the state: {:.1} MiB", state / MIB as f64));
    let mean = written.iter().sum::<f64>() / rounds as f64;
    let Figure { median, range: (_, most) } = Figure::new(written);
    let first = format!("1% of 10 million keys changed: a checkpoint writes, median of {rounds}");
    for (what, bytes, target) in [
        (&*first, median, Target::AtMost(0.03)),
        ("the same: mean", mean, Target::AtMost(0.03)),
        ("the same: most", most, Target::None),
    ] {
        let measured = format!("{:.2} MiB, or {:.2}%", bytes / MIB as f64, bytes / state * 100.0);
        row(what, measured, &beside, bytes / state, target);
    }
    for (which, millis) in [("median", pause.median), ("longest", pause.range.1)] {
        let what = format!("the task's pause for those checkpoints: {which}");
        let (measured, limit) = (format!("{millis:.2} ms"), format!("{MAX_PAUSE_MS} ms"));
        row(&what, measured, limit, millis / MAX_PAUSE_MS, Target::AtMost(1.0));
    }
    let what = "the same job, idle: a checkpoint writes";
    row(what, format!("{idle} bytes"), &beside, idle as f64 / state, Target::None);
}

/// The size of the whole state, in the format that checkpoints have.
fn savepoint_bytes(rig: &Rig) -> Result<u64> {
    let output = rig.wasmill(&["savepoint", "incremental", "whole"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    CheckpointFolder::new(rig.path("whole")).wait_for(1)
}

/// Counts the bytes that are written to a folder, whose files only grow and never share a name.
struct CheckpointFolder {
    dir: PathBuf,
    sizes: HashMap<String, u64>,
    uncounted: u64,
    /// The id of the newest checkpoint, and when it was written.
    latest: u64,
    written_at: SystemTime,
}

impl CheckpointFolder {
    fn new(dir: PathBuf) -> Self {
        let (sizes, written_at) = (HashMap::new(), SystemTime::UNIX_EPOCH);
        CheckpointFolder { dir, sizes, uncounted: 0, latest: 0, written_at }
    }

    fn scan(&mut self) -> Result<()> {
        for entry in fs::read_dir(&self.dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let metadata = match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            if let Some(id) = name.strip_suffix(".wmc") {
                let id = id.strip_prefix("checkpoint-").context("an unknown file")?.parse()?;
                if id > self.latest {
                    (self.latest, self.written_at) = (id, metadata.modified()?);
                }
            } else if !name.ends_with(".wms") {
                continue;
            }
            self.uncounted += metadata.len() - self.sizes.insert(name, metadata.len()).unwrap_or(0);
        }
        Ok(())
    }

    /// Waits for the checkpoint `id`. Returns the bytes written since the last wait.
    fn wait_for(&mut self, id: u64) -> Result<u64> {
        let start = Instant::now();
        while self.latest < id {
            ensure!(start.elapsed() < TIMEOUT, "checkpoint {id} was not written");
            std::thread::sleep(Duration::from_millis(20));
            self.scan()?;
        }
        Ok(std::mem::take(&mut self.uncounted))
    }

    /// Waits for a checkpoint that has all changes so far. Returns the bytes since the last wait.
    fn wait_for_changes(&mut self) -> Result<u64> {
        let last = self.latest;
        if self.written_at.elapsed()? < INTERVAL {
            return self.wait_for(last + 1);
        }
        // A checkpoint may have begun among the changes. They are charged for it and for the next.
        self.scan()?;
        ensure!(self.latest <= last + KEPT, "checkpoints were removed before they were counted");
        self.wait_for(self.latest + 2)
    }

    /// Waits until all changes so far are written, and the merge that they set off is done.
    fn settle(&mut self) -> Result<()> {
        self.scan()?;
        self.wait_for(self.latest + 3).map(drop)
    }
}

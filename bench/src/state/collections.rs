//! What a record costs when its key's list or map is long, beside when it is short.

use anyhow::Result;
use fastrand::Rng;

use super::live::LiveJob;
use super::short_key;
use crate::rig::{Figure, Rig, Target, compare, skip};

const MANY: usize = 1_000_000;
const FEW: usize = 10;
const TURNS: usize = 11;
const RECORDS_A_TURN: usize = 100_000;

/// A record's key and item, and the length that it leaves its list or map with.
type Record = (usize, usize, usize);

pub fn rows(rig: &Rig) -> Result<()> {
    if !cfg!(target_os = "linux") {
        return skip("the rows of lists and maps", "they need Linux");
    }
    let many = rig.shrunk(MANY);
    for language in ["rust", "python"] {
        // `append` never shortens a list, so short ones take a new key at twice their mean length.
        let short_lists = |index| (index / (2 * FEW), index, index % (2 * FEW) + 1);
        let long_list = |index| (0, index, index + 1);
        race(rig, language, "append", many, [&long_list, &short_lists])?;
        race(rig, language, "distinct", many, [&map_of(many), &map_of(FEW)])?;
    }
    Ok(())
}

/// Fills one key's map with `size` items, and from then on sets one of them at random.
fn map_of(size: usize) -> impl Fn(usize) -> Record {
    move |index| {
        let item = if index < size { index } else { Rng::with_seed(index as u64).usize(..size) };
        (0, item, size.min(index + 1))
    }
}

/// Each side is a job of its own, and gives the record for an index. The first `untimed` records
/// build the state.
fn race(
    rig: &Rig,
    language: &str,
    function: &str,
    untimed: usize,
    sides: [&dyn Fn(usize) -> Record; 2],
) -> Result<()> {
    let start = |name| {
        let toml = format!(
            r#"modules.history.path = "${{WASM}}/../{language}/history.wasm"
            step = [
                {{ source = "stdin", format = "jsonl" }},
                {{ id = "history", key_by = {{ field = "user" }}, process = "history.{function}" }},
                {{ sink = "stdout" }},
            ]"#
        );
        LiveJob::start(&mut rig.job(name, &toml)?)
    };
    let lines = |(key, item, length): Record| {
        let (user, page) = (short_key(key), short_key(item));
        (format!(r#"{{"user":"{user}","page":"{page}"}}"#), format!("{user}\t{length}"))
    };
    let (mut jobs, records) = ([start("long")?, start("short")?], rig.shrunk(RECORDS_A_TURN));
    jobs[0].feed((0..untimed).map(sides[0]).map(lines))?;
    // Only enough to warm it up, so that its state stays small.
    jobs[1].feed((0..records).map(sides[1]).map(lines))?;

    let mut costs = [Vec::new(), Vec::new()];
    for turn in 0..TURNS {
        for (side, fed) in [untimed, records].into_iter().enumerate() {
            let (job, first) = (&mut jobs[side], fed + turn * records);
            let before = job.cpu_seconds()?;
            job.feed((first..first + records).map(sides[side]).map(lines))?;
            costs[side].push((job.cpu_seconds()? - before) * 1e9 / records as f64);
        }
    }
    let [long, short] = costs.map(Figure::new);
    let what = format!("{language}, `history.{function}` with a million items: CPU a record");
    compare(&what, long, "ten items", short, "ns", Target::AtMost(2.0));
    Ok(())
}

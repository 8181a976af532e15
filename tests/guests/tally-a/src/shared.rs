//! What both versions have in common. Every output names the version that made it.

use serde::Deserialize;
use wasmill_udf::{Clock, Collector, Context, Files, Result, Timers, map};

use crate::{VERSION, vet};

/// A key's first record, if it has a timestamp, also sets a timer for ten seconds later.
pub fn report(seen: i64, context: &Context, timers: &mut Timers, out: &mut Collector<String>) {
    if let Some(time) = context.time().filter(|_| seen == 1) {
        timers.set(Clock::Event, time + 10_000, "");
    }
    out.emit(format!("{VERSION}:{seen}"));
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    note: String,
}

fn open(config: Config, files: &Files) -> Result<String> {
    Ok(format!("/{VERSION}{}{}", config.note, files.text("note").unwrap_or_default()))
}

/// Appends the version, the config's `note` and the file `note`.
#[map(open = open)]
fn stamp(line: &str, suffix: &String) -> Result<String> {
    vet(line)?;
    Ok(format!("{line}{suffix}"))
}

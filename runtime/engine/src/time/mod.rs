//! Timestamps, watermarks and the bounds of windows.

pub(crate) mod assigner;
pub(crate) mod generator;
mod min_tree;
mod parse;

pub(crate) mod repeated;
pub(crate) mod valve;

use std::time::Duration;

pub use jiff::tz::TimeZone;
pub(crate) use parse::{EPOCH_SECONDS, Instants, Lookalike, TimeParser, parse_rfc3339};
pub use parse::{TimeFormat, TimeUnit};

/// The furthest from 1970 that a window's timestamp may be: the year 9999, less room for a zone.
pub(crate) const MAX_TIME: i64 = 253_402_000_000_000;

/// The longest duration in a job, a thousand years. With [`MAX_TIME`] it rules out overflow.
pub const MAX_DURATION: Duration = Duration::from_secs(365_000 * 24 * 3600);

/// What time it is for an operator. Whoever drives the chain decides, so tests need no sleeps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Time {
    /// Processing time, in epoch milliseconds.
    pub now: i64,
    /// How many milliseconds the task has spent waiting for input. Idleness is measured by this, so
    /// that neither backpressure nor a slow function passes for it.
    pub starved: i64,
}

pub(crate) fn millis(duration: Duration) -> i64 {
    duration.min(MAX_DURATION).as_millis() as i64
}

/// Milliseconds as a job file would spell them.
pub fn show_millis(millis: i64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let whole = units.into_iter().find(|(unit, _)| millis != 0 && millis % unit == 0);
    let (unit, name) = whole.unwrap_or((1, "ms"));
    format!("{}{name}", millis / unit)
}

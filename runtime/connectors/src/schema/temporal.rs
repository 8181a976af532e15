//! Dates and times, which are counts in a value and RFC 3339 in JSON.

use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;

use super::json::{self, write_integer};
use super::misfit::{Fit, Misfit};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
pub const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// As epoch milliseconds, the years 1973 to 5138.
const LIKELY_MILLIS: std::ops::Range<i64> = 100_000_000_000..100_000_000_000_000;

/// What a count stands for. Each number is how many places of a second its unit is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal {
    Date,
    TimeOfDay(u32),
    Instant(u32),
    /// A date and time in no zone.
    Local(u32),
}

impl Temporal {
    fn places(self) -> u32 {
        match self {
            Temporal::Date => 0,
            Temporal::TimeOfDay(places) | Temporal::Instant(places) | Temporal::Local(places) => {
                places
            }
        }
    }

    /// In nanoseconds.
    fn unit(self) -> i128 {
        if self == Temporal::Date { DAY } else { 10_i128.pow(9 - self.places()) }
    }

    /// Whether Avro keeps it in an `int`.
    pub fn is_narrow(self) -> bool {
        matches!(self, Temporal::Date | Temporal::TimeOfDay(3))
    }

    /// A count that has no such text stays a number. Some programs use the largest for "never".
    pub fn write(self, count: i64, out: &mut Vec<u8>) {
        if self.write_nanos(i128::from(count) * self.unit(), out).is_none() {
            write_integer(count, out);
        }
    }

    /// Writes nothing outside the years 0 to 9999.
    pub fn write_nanos(self, nanos: i128, out: &mut Vec<u8>) -> Option<()> {
        let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
        let since = SignedDuration::new(seconds, nanos.rem_euclid(SECOND) as i32);
        let at = EPOCH.checked_add(since).ok().filter(|at| at.year() >= 0)?;
        let places = self.places() as usize;
        let written = match self {
            Temporal::Date => write!(out, "\"{}\"", at.date()),
            Temporal::TimeOfDay(_) if !(0..DAY).contains(&nanos) => return None,
            Temporal::TimeOfDay(_) => write!(out, "\"{:.places$}\"", at.time()),
            Temporal::Instant(_) => write!(out, "\"{at:.places$}Z\""),
            Temporal::Local(_) => write!(out, "\"{at:.places$}\""),
        };
        written.ok()
    }

    /// The count that `json` stands for, which is text or the count itself.
    pub fn read(self, json: &[u8]) -> Fit<i64> {
        if json::numeral(json).is_some() {
            return self.read_count(json);
        }
        let nanos = self.read_nanos(json)?;
        if nanos % self.unit() != 0 {
            return Err(match self {
                Temporal::Date => Misfit::new("a date takes no time of day"),
                _ => Misfit::new(format_args!("the time has more than {} places", self.places())),
            });
        }
        (nanos / self.unit()).try_into().map_err(|_| Misfit::new("the time is out of range"))
    }

    fn read_count(self, json: &[u8]) -> Fit<i64> {
        if self.is_narrow() {
            return json::integer::<i32>(json, "int").map(i64::from);
        }
        let count = json::integer(json, "long")?;
        // The engine's times are milliseconds, and as a finer count they would all be in 1970.
        if matches!(self, Temporal::Instant(6..) | Temporal::Local(6..))
            && LIKELY_MILLIS.contains(&count)
        {
            let unit = if self.places() == 6 { "microseconds" } else { "nanoseconds" };
            let why =
                format_args!("the number looks like milliseconds, and the field counts {unit}");
            return Err(Misfit::new(why));
        }
        Ok(count)
    }

    /// Reads text. An instant with no offset is in UTC, as it is for `event_time`.
    pub fn read_nanos(self, json: &[u8]) -> Fit<i128> {
        let nanos = json::text(json).ok().and_then(|text| self.parse(&text));
        nanos.ok_or_else(|| {
            let example = match self {
                Temporal::Date => "a date such as \"2026-03-04\"",
                Temporal::TimeOfDay(_) => "a time such as \"10:00:00\"",
                Temporal::Instant(_) => "a time such as \"2026-03-04T10:00:00Z\"",
                Temporal::Local(_) => "a time with no offset, such as \"2026-03-04T10:00:00\"",
            };
            Misfit::new(format_args!("expected {example}"))
        })
    }

    fn parse(self, text: &[u8]) -> Option<i128> {
        if let Temporal::TimeOfDay(_) = self {
            // The library would drop a date or an offset.
            let is_plain = text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.'));
            let time: Time = str::from_utf8(text).ok().filter(|_| is_plain)?.parse().ok()?;
            return Some(time.duration_since(Time::midnight()).as_nanos());
        }
        let pieces = Pieces::parse(text).ok()?;
        let offset = match (pieces.to_numeric_offset(), self) {
            (Some(offset), Temporal::Instant(_)) => offset.seconds(),
            (None, _) if pieces.time_zone_annotation().is_none() => 0,
            _ => return None,
        };
        let at = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        Some(at.duration_since(EPOCH).as_nanos() - i128::from(offset) * SECOND)
    }
}

//! Reading a timestamp from a field.

use std::borrow::Cow;
use std::sync::OnceLock;

use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::value::Decimal;

/// The years 0 to 99 in epoch seconds, with a day to spare for zones.
const FIRST_CENTURY: std::ops::Range<i64> = -62_167_305_600..-59_011_372_800;

/// What a number counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Milliseconds,
    /// Microseconds.
    Microseconds,
    /// Nanoseconds.
    Nanoseconds,
}

/// How a field spells times.
#[derive(Clone, Debug, Default)]
pub struct TimeFormat {
    /// The unit of numbers; milliseconds if it is not set.
    pub unit: Option<TimeUnit>,
    /// A `strptime` pattern.
    pub pattern: Option<String>,
    /// The zone of times that name none; UTC if it is not set.
    pub zone: Option<TimeZone>,
    /// Set once the first number has been looked at.
    first_number: OnceLock<()>,
}

impl TimeFormat {
    /// The epoch millisecond that `text` spells.
    #[inline]
    pub fn parse(&self, text: &[u8]) -> Result<i64, String> {
        let number = if self.pattern.is_none() { Decimal::parse(text) } else { None };
        let Some(number) = number else { return self.parse_date(text.trim_ascii()) };
        if self.unit.is_none() {
            self.first_number.get_or_init(|| warn_of_days(number));
        }
        if let (None, Some(pattern)) = (self.unit, compact_pattern(text)) {
            return Err(format!(
                "may be a date and time or epoch milliseconds; set `format`, as in \
                 format = \"{pattern}\", or `unit`"
            ));
        }
        let power = match self.unit {
            Some(TimeUnit::Seconds) => 3,
            Some(TimeUnit::Milliseconds) | None => 0,
            Some(TimeUnit::Microseconds) => -3,
            Some(TimeUnit::Nanoseconds) => -6,
        };
        number.floor_scaled(power).ok_or_else(|| "is out of range; check `unit`".into())
    }

    fn parse_date(&self, text: &[u8]) -> Result<i64, String> {
        let time = match &self.pattern {
            Some(pattern) => self
                .by_pattern(pattern, text)
                .map_err(|_| format!("does not match the `format` {pattern}"))?,
            None => self.by_rfc3339(text).or_else(|_| self.by_rfc3339(&padded(text))).map_err(|_| {
                let fits = |pattern: &String| self.by_pattern(pattern, text).is_ok();
                let patterns = [["%d", "%m"], ["%m", "%d"]].map(|order| pattern_of(text, order));
                let mut patterns: Vec<_> = patterns.into_iter().filter(fits).collect();
                patterns.dedup();
                let hint = if patterns.is_empty() { "%d/%m/%Y" } else { &patterns.join("\" or \"") };
                format!("is neither a number nor an RFC 3339 time; set `format`, as in format = \"{hint}\"")
            })?,
        };
        // `%Y` takes the `26` of `04/03/26` for the year 26.
        if self.pattern.is_some() && FIRST_CENTURY.contains(&time.as_second()) {
            return Err("has a year of two digits; in `format`, that is %y".into());
        }
        Ok(time.as_nanosecond().div_euclid(1_000_000) as i64)
    }

    fn by_pattern(&self, pattern: &str, text: &[u8]) -> Result<Timestamp, jiff::Error> {
        let parsed = strtime::parse(pattern, text)?;
        match parsed.iana_time_zone() {
            Some(_) => parsed.to_zoned().map(|zoned| zoned.timestamp()),
            None => parsed.to_timestamp().or_else(|_| self.in_zone(parsed.to_datetime()?)),
        }
    }

    fn by_rfc3339(&self, text: &[u8]) -> Result<Timestamp, jiff::Error> {
        let mut text = with_zone_joined(text);
        // With the year first, as in `2026/03/04`, the month always comes next.
        if let [_, _, _, _, b'/', _, _, b'/', ..] = *text {
            [4, 7].into_iter().for_each(|at| text.to_mut()[at] = b'-');
        }
        let pieces = Pieces::parse(&*text)?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
        match (pieces.to_numeric_offset(), pieces.to_time_zone()?) {
            (Some(offset), _) => offset.to_timestamp(local),
            (None, Some(zone)) => zone.to_timestamp(local),
            (None, None) => self.in_zone(local),
        }
    }

    fn in_zone(&self, local: civil::DateTime) -> Result<Timestamp, jiff::Error> {
        match &self.zone {
            Some(zone) => zone.to_timestamp(local),
            None => TimeZone::UTC.to_timestamp(local),
        }
    }
}

/// As milliseconds, dates that are written as numbers all fall on the first day of 1970.
fn warn_of_days(number: Decimal) {
    let what = match number.floor_scaled(0) {
        Some(36_526..55_000) => "a spreadsheet's day numbers, export them formatted as dates",
        Some(19_000_101..21_000_101) => {
            "dates like 20260304, set `format = \"%Y%m%d\"` in `event_time`"
        }
        _ => return,
    };
    tracing::warn!("timestamps fall on 1 January 1970; if they are {what}");
}

/// The pattern of `text` if it is like `202603041000` or `20260304100000`, which as milliseconds
/// are in the years 1976 and 2612.
#[inline]
fn compact_pattern(text: &[u8]) -> Option<&'static str> {
    let pattern = match text.len() {
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    (matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..])
        && civil::DateTime::strptime(pattern, text).is_ok())
    .then_some(pattern)
}

/// `text` cut into runs of digits, runs of letters, and single other bytes.
fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| {
        a.is_ascii_digit() && b.is_ascii_digit()
            || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
    })
}

/// Makes `2026-3-4 9:05` into `2026-03-04 09:05`.
fn padded(text: &[u8]) -> Vec<u8> {
    let mut padded = Vec::new();
    for (at, piece) in pieces(text).enumerate() {
        // The month, the day and the hour.
        padded.extend(matches!((at, piece), (2 | 4 | 6, [b'0'..=b'9'])).then_some(b'0'));
        padded.extend_from_slice(piece);
    }
    padded
}

/// A guess at the pattern of `text`. `order` is that of day and month, unless the year is first.
fn pattern_of(text: &[u8], order: [&str; 2]) -> String {
    let is_half =
        |piece: &[u8]| piece.eq_ignore_ascii_case(b"am") || piece.eq_ignore_ascii_case(b"pm");
    let hour = if pieces(text).any(is_half) { "%I" } else { "%H" };
    let is_year_first =
        pieces(text).next().is_some_and(|first| first.len() == 4 && first[0].is_ascii_digit());
    let date = if is_year_first { ["%Y", "%m", "%d"] } else { [order[0], order[1], "%Y"] };
    let mut fields = date.into_iter().chain([hour, "%M", "%S", "%f"]).peekable();
    let spell = |piece: &[u8]| match piece[0] {
        b'0'..=b'9' => match fields.next() {
            Some("%Y") if piece.len() == 2 => "%y".into(),
            field => field.unwrap_or_default().into(),
        },
        _ if is_half(piece) => "%p".into(),
        _ if piece.len() > 2 && fields.next_if_eq(&"%m").is_some() => {
            if piece.len() == 3 { "%b" } else { "%B" }.into()
        }
        _ => String::from_utf8_lossy(piece).into_owned(),
    };
    pieces(text).map(spell).collect()
}

/// Databases put a space before the zone, as in `10:00:00 UTC` or `10:00:00 +0100`.
fn with_zone_joined(text: &[u8]) -> Cow<'_, [u8]> {
    let Some(space) = text.iter().rposition(|byte| *byte == b' ') else { return text.into() };
    match &text[space + 1..] {
        b"UTC" | b"GMT" | b"Z" => [&text[..space], b"Z"].concat().into(),
        offset @ [b'+' | b'-', ..] if text[..space].contains(&b':') => {
            [&text[..space], offset].concat().into()
        }
        _ => text.into(),
    }
}

//! Reading a timestamp from a field.

mod hint;
mod number;
mod pattern;
mod rfc3339;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
pub use number::{Lookalike, SECONDS as EPOCH_SECONDS};
use pattern::Pattern;
use serde::{Deserialize, Serialize};

use crate::value::Decimal;

/// What a number counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimeFormat {
    /// The unit of numbers; milliseconds if it is not set.
    pub unit: Option<TimeUnit>,
    /// A `strptime` pattern.
    pub pattern: Option<String>,
    /// The zone of times that name none; UTC if it is not set. A plan has only its name.
    #[serde(skip)]
    pub zone: Option<TimeZone>,
}

impl TimeFormat {
    /// Refuses a pattern that has mixed up the month and the minute, which would give wrong times.
    pub(crate) fn check(&self) -> Result<(), String> {
        let Some(pattern) = &self.pattern else { return Ok(()) };
        let count = |letters: &str| {
            let directives = pattern.split('%').skip(1);
            let ends = directives.filter_map(|rest| rest.chars().find(char::is_ascii_alphabetic));
            ends.filter(|letter| letters.contains(*letter)).count()
        };
        let mistake = if count("m") > 1 {
            "the month twice"
        } else if count("M") > 0 && count("de") > 0 && count("mbBhFD") == 0 && count("HIkl") == 0 {
            "a minute and a day, but no hour and no month"
        } else if count("M") > 1 {
            "the minute twice"
        } else {
            return Ok(());
        };
        Err(format!("`format` has {mistake}; %m is the month, and %M the minute"))
    }

    /// The epoch millisecond that `text` spells, with no other times around it to go by.
    pub fn parse(&self, text: &[u8]) -> Result<i64, String> {
        let instants =
            TimeParser::new(self).parse(text, Timestamp::now().as_millisecond(), None)?;
        Ok(instants.earlier)
    }
}

/// The epoch milliseconds that a time may stand for. The two differ for a local time that the
/// clocks show twice, in the hour before and the hour after they go back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instants {
    pub earlier: i64,
    pub later: i64,
}

impl Instants {
    pub fn exactly(time: i64) -> Self {
        Instants { earlier: time, later: time }
    }

    fn at_offset(local: DateTime, offset: Offset) -> Result<Self, String> {
        let time = offset.to_timestamp(local).map_err(|_| "is out of range")?;
        Ok(Instants::exactly(time.as_nanosecond().div_euclid(1_000_000) as i64))
    }

    /// A time that the clocks skip moves forward by the gap.
    fn in_zone(local: DateTime, zone: &TimeZone) -> Result<Self, String> {
        match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. } => Instants::at_offset(local, offset),
            AmbiguousOffset::Fold { before, after } => Ok(Instants {
                earlier: Instants::at_offset(local, before)?.earlier,
                later: Instants::at_offset(local, after)?.later,
            }),
        }
    }
}

/// `zone` is for a time that names none.
pub fn parse_rfc3339(text: &[u8], zone: &TimeZone) -> Option<i64> {
    rfc3339::parse(text, zone).map(|instants| instants.earlier)
}

/// Reads the times of one stream.
pub struct TimeParser {
    unit: Option<TimeUnit>,
    pattern: Option<Pattern>,
    zone: TimeZone,
    /// In a stream that counts milliseconds from about zero, as test data does, the largest so far.
    small_millis: Option<i64>,
}

impl TimeParser {
    pub fn new(format: &TimeFormat) -> Self {
        TimeParser {
            unit: format.unit,
            pattern: format.pattern.as_deref().map(Pattern::new),
            zone: format.zone.clone().unwrap_or(TimeZone::UTC),
            small_millis: None,
        }
    }

    /// Notes that the stream has had this time, and that it was accepted.
    pub fn continue_from(&mut self, millis: i64) {
        if millis.unsigned_abs() < number::SECONDS.end as u64 {
            self.small_millis = self.small_millis.max(Some(millis));
        }
    }

    /// `now` and the time of the `previous` record settle a year that `text` leaves out. An error
    /// is the rest of a sentence that begins with the text.
    #[inline]
    pub fn parse(
        &mut self,
        text: &[u8],
        now: i64,
        previous: Option<i64>,
    ) -> Result<Instants, String> {
        let text = text.trim_ascii();
        if text.is_empty() {
            return Err("is empty".into());
        } else if let Some(pattern) = &self.pattern {
            return pattern.parse(text, &self.zone, now, previous);
        }
        match Decimal::parse(text) {
            Some(number) => self.epoch(number).map(Instants::exactly),
            None => rfc3339::parse(text, &self.zone).ok_or_else(|| {
                let hint = hint::format_hint(text);
                format!("is neither a number nor an RFC 3339 time; {hint}")
            }),
        }
    }

    #[inline]
    fn epoch(&mut self, number: Decimal) -> Result<i64, String> {
        let power = match self.unit {
            Some(TimeUnit::Seconds) => 3,
            Some(TimeUnit::Milliseconds) | None => 0,
            Some(TimeUnit::Microseconds) => -3,
            Some(TimeUnit::Nanoseconds) => -6,
        };
        let millis = number.floor_scaled(power).ok_or("is out of range; check `unit`")?;
        if self.unit.is_none() && !number::PLAINLY_MILLIS.contains(&millis) {
            number::check_millis(millis, self.small_millis)?;
            self.continue_from(millis);
        }
        Ok(millis)
    }
}

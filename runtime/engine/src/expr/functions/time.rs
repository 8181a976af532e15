//! Functions of times, in the zone of the stream.

use jiff::civil::{Date, DateTime, date};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::{Span, Timestamp};

use super::{Function, check_len, text_of};
use crate::expr::cast::{OUT_OF_RANGE, show_local, timestamp};
use crate::expr::{Number, Result, Row, Value};
use crate::time::{TimeFormat, TimeZone};
use crate::value::Rounding;

pub static FUNCTIONS: &[Function] = &[
    Function::new(&["year"], 1..=1, |args, row| Unit::Year.part(&args[0], row)),
    Function::new(&["quarter"], 1..=1, |args, row| Unit::Quarter.part(&args[0], row)),
    Function::new(&["month"], 1..=1, |args, row| Unit::Month.part(&args[0], row)),
    Function::new(&["week"], 1..=1, |args, row| Unit::Week.part(&args[0], row)),
    Function::new(&["day", "dayofmonth"], 1..=1, |args, row| Unit::Day.part(&args[0], row)),
    Function::new(&["hour"], 1..=1, |args, row| Unit::Hour.part(&args[0], row)),
    Function::new(&["minute"], 1..=1, |args, row| Unit::Minute.part(&args[0], row)),
    Function::new(&["second"], 1..=1, |args, row| Unit::Second.part(&args[0], row)),
    Function::new(&["dayofyear", "doy"], 1..=1, |args, row| {
        local_part(&args[0], row, |it| it.day_of_year().into())
    }),
    Function::new(&["dayofweek", "dow"], 1..=1, |args, row| {
        local_part(&args[0], row, |it| it.weekday().to_sunday_zero_offset().into())
    }),
    Function::new(&["isodow"], 1..=1, |args, row| {
        local_part(&args[0], row, |it| it.weekday().to_monday_one_offset().into())
    }),
    Function::new(&["epoch"], 1..=1, |args, row| {
        with_time(&args[0], row, |it| Number::Int(it).divide(Number::Int(1000)).map(Value::Number))
    }),
    // It turns a number into a time, and a time into a number. Both are written alike.
    Function::new(&["epoch_ms"], 1..=1, |args, row| match &args[0] {
        Value::Number(millis) => millis.to_int().map(Value::Time),
        Value::Text(text) if let Some(millis) = Number::parse(text.as_bytes()) => {
            millis.to_int().map(Value::Time)
        }
        time => with_time(time, row, |millis| Ok(millis.into())),
    }),
    Function::new(&["to_timestamp"], 1..=1, |args, row| {
        let Some(seconds) = row.number(&args[0])? else { return Ok(Value::Null) };
        seconds.multiply(Number::Int(1000))?.round(0, Rounding::Down)?.to_int().map(Value::Time)
    }),
    Function::new(&["date_trunc"], 2..=2, |args, row| {
        let unit = Unit::parse(&text_of(&mut args[0], row)?)?;
        with_time(&args[1], row, |time| unit.truncate(time, &row.scope().zone).map(Value::Time))
    })
    .checking(0, |unit| Unit::parse(unit).map(drop)),
    Function::new(&["date_diff", "datediff"], 3..=3, |args, row| {
        let unit = Unit::parse(&text_of(&mut args[0], row)?)?;
        let ordinal = |time| unit.ordinal(time, &row.scope().zone);
        with_time(&args[1], row, |from| {
            with_time(&args[2], row, |to| Ok((ordinal(to)? - ordinal(from)?).into()))
        })
    })
    .checking(0, |unit| Unit::parse(unit).map(drop)),
    Function::new(&["strftime"], 2..=2, strftime).checking(1, |pattern| {
        format_in_zone(pattern, Timestamp::UNIX_EPOCH, TimeZone::UTC).map(drop)
    }),
    Function::new(&["strptime"], 2..=2, |args, row| {
        let (text, pattern) = (text_of(&mut args[0], row)?, text_of(&mut args[1], row)?);
        let format = spelling(&pattern, Some(row.scope().zone.clone()));
        let time = format.parse(text.as_bytes()).map_err(|why| format!("\"{text:.60}\" {why}"))?;
        Ok(Value::Time(time))
    })
    .checking(1, |pattern| spelling(pattern, None).check()),
    Function::new(&["timezone"], 2..=2, |args, row| {
        let zone = zone(&text_of(&mut args[0], row)?)?;
        with_time(&args[1], row, |time| Ok(show_local(zone.to_datetime(timestamp(time)?)).into()))
    })
    .checking(0, |name| zone(name).map(drop)),
];

fn with_time(
    value: &Value<'_>,
    row: &Row<'_>,
    function: impl Fn(i64) -> Result<Value<'static>>,
) -> Result<Value<'static>> {
    row.time(value)?.map_or(Ok(Value::Null), function)
}

fn local_part(
    value: &Value<'_>,
    row: &Row<'_>,
    part: impl Fn(DateTime) -> i64,
) -> Result<Value<'static>> {
    Ok(row.local_time(value)?.map_or(Value::Null, |local| part(local).into()))
}

fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| format!("there is no time zone `{name:.60}`"))
}

fn spelling(pattern: &str, zone: Option<TimeZone>) -> TimeFormat {
    TimeFormat { unit: None, pattern: Some(pattern.to_owned()), zone }
}

/// As Python writes it. In `jiff`, `%f` has no fixed width and `%c` is not that of POSIX.
fn format(pattern: &str, time: &BrokenDownTime) -> Result<String, jiff::Error> {
    let config = Config::new().custom(PosixCustom::new());
    if !pattern.contains("%f") {
        return time.to_string_with_config(&config, pattern);
    }
    let pieces = Vec::from_iter(pattern.split("%%").map(|piece| piece.replace("%f", "%6f")));
    time.to_string_with_config(&config, pieces.join("%%"))
}

fn format_in_zone(pattern: &str, time: Timestamp, zone: TimeZone) -> Result<String, String> {
    format(pattern, &BrokenDownTime::from(&time.to_zoned(zone)))
        .map_err(|error| format!("the pattern cannot be used: {error}"))
}

fn strftime<'a>(args: &mut [Value<'a>], row: &Row<'a>) -> Result<Value<'a>> {
    let pattern = text_of(&mut args[1], row)?;
    // No directive pads to more than 255 bytes.
    check_len(pattern.len().saturating_mul(64).saturating_sub(1 << 16), row)?;
    // A zone costs more than all the rest, so it is looked up only if a directive needs it.
    let Some(local) = row.local_time(&args[0])? else { return Ok(Value::Null) };
    if let Ok(text) = format(&pattern, &BrokenDownTime::from(local)) {
        return Ok(text.into());
    }
    with_time(&args[0], row, |time| {
        Ok(format_in_zone(&pattern, timestamp(time)?, row.scope().zone.clone())?.into())
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Unit {
    /// Each with its milliseconds, its days or its months.
    const ALL: [(&str, Unit, i64); 9] = [
        ("millisecond", Unit::Millisecond, 1),
        ("second", Unit::Second, 1000),
        ("minute", Unit::Minute, 60_000),
        ("hour", Unit::Hour, 3_600_000),
        ("day", Unit::Day, 1),
        ("week", Unit::Week, 7),
        ("month", Unit::Month, 1),
        ("quarter", Unit::Quarter, 3),
        ("year", Unit::Year, 12),
    ];

    fn parse(text: &str) -> Result<Self, String> {
        let singular = text.strip_suffix(['s', 'S']).unwrap_or(text);
        let found = Unit::ALL.iter().find(|(name, ..)| name.eq_ignore_ascii_case(singular));
        found.map(|(_, unit, _)| *unit).ok_or_else(|| {
            let names = Unit::ALL.map(|(name, ..)| name).join(", ");
            format!("`{text:.60}` is not a unit of time; those are {names}")
        })
    }

    fn size(self) -> i64 {
        Unit::ALL[self as usize].2
    }

    fn part(self, value: &Value<'_>, row: &Row<'_>) -> Result<Value<'static>> {
        local_part(value, row, |local| match self {
            Unit::Millisecond => local.millisecond().into(),
            Unit::Second => local.second().into(),
            Unit::Minute => local.minute().into(),
            Unit::Hour => local.hour().into(),
            Unit::Day => local.day().into(),
            Unit::Week => local.iso_week_date().week().into(),
            Unit::Month => local.month().into(),
            Unit::Quarter => ((local.month() + 2) / 3).into(),
            Unit::Year => local.year().into(),
        })
    }

    /// Which one of them `time` is in, counting from some first one.
    fn ordinal(self, time: i64, zone: &TimeZone) -> Result<i64> {
        const A_MONDAY: Date = date(1970, 1, 5);
        let day = zone.to_datetime(timestamp(time)?).date();
        let count = match self {
            _ if self < Unit::Day => self.truncate(time, zone)?,
            Unit::Day | Unit::Week => day.duration_since(A_MONDAY).as_hours() / 24,
            _ => i64::from(day.year()) * 12 + i64::from(day.month()) - 1,
        };
        Ok(count.div_euclid(self.size()))
    }

    fn truncate(self, time: i64, zone: &TimeZone) -> Result<i64> {
        let at = timestamp(time)?;
        if self < Unit::Day {
            let ahead = i64::from(zone.to_offset(at).seconds()) * 1000;
            return Ok(time - (time + ahead).rem_euclid(self.size()));
        }
        let day = zone.to_datetime(at).date();
        let first = match self {
            Unit::Day => Ok(day),
            Unit::Week => day.checked_sub(Span::new().days(day.weekday().to_monday_zero_offset())),
            _ => Date::new(day.year(), day.month() - (day.month() - 1) % self.size() as i8, 1),
        };
        let start = first.and_then(|first| zone.to_timestamp(first.into()));
        Ok(start.map_err(|_| OUT_OF_RANGE)?.as_millisecond())
    }
}

/// Months and days are those of the calendar.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    months: i64,
    days: i64,
    millis: i64,
}

impl Interval {
    /// Reads `15 minutes` or `1 day 2 hours`.
    pub fn parse(text: &str) -> Result<Self, String> {
        const HELP: &str = "write an interval as in INTERVAL '15' MINUTE or INTERVAL '2 days'";
        let (mut interval, words) = (Interval::default(), Vec::from_iter(text.split_whitespace()));
        let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(HELP.into()) };
        for [count, unit] in pairs {
            let (count, unit) = (count.parse::<i32>().map_err(|_| HELP)?, Unit::parse(unit)?);
            let total = match unit {
                _ if unit < Unit::Day => &mut interval.millis,
                Unit::Day | Unit::Week => &mut interval.days,
                _ => &mut interval.months,
            };
            *total = total.checked_add(i64::from(count) * unit.size()).ok_or(OUT_OF_RANGE)?;
        }
        Ok(interval)
    }

    pub fn negate(self) -> Self {
        let [months, days, millis] = [self.months, self.days, self.millis].map(i64::saturating_neg);
        Interval { months, days, millis }
    }

    /// Its length, unless it has months.
    pub fn millis(self) -> Option<i64> {
        self.days.checked_mul(86_400_000)?.checked_add(self.millis).filter(|_| self.months == 0)
    }

    pub fn add_to(self, value: &Value<'_>, row: &Row<'_>) -> Result<Value<'static>> {
        with_time(value, row, |mut time| {
            if (self.months, self.days) != (0, 0) {
                let span =
                    Span::new().try_months(self.months).and_then(|it| it.try_days(self.days));
                let zoned = timestamp(time)?.to_zoned(row.scope().zone.clone());
                let moved = span.and_then(|span| zoned.checked_add(span));
                time = moved.map_err(|_| OUT_OF_RANGE)?.timestamp().as_millisecond();
            }
            Ok(Value::Time(time.checked_add(self.millis).ok_or(OUT_OF_RANGE)?))
        })
    }
}

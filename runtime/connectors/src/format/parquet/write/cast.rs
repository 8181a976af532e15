//! JSON values as Parquet stores them. It undoes [`spelling`](crate::format::parquet::spelling), and
//! rounds nothing but floats.

use std::borrow::Cow;
use std::cmp::Ordering;

use arrow_buffer::i256;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use parquet::basic::Type as Physical;
use wasmill_engine::time::TimeFormat;
use wasmill_engine::value::unquote;

use super::numeral::Numeral;
use crate::format::parquet::spelling::SECONDS_PER_DAY;
use crate::format::parquet::types::{Scalar, Unit};

const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * 1_000_000_000;

#[derive(PartialEq, PartialOrd)]
pub enum Stored<'a> {
    Null,
    Boolean(bool),
    /// An INT64, or in its low bits an INT32.
    Integer(i64),
    Float(f32),
    Double(f64),
    Bytes(Cow<'a, [u8]>),
    /// A column of a fixed length takes the last bytes of these.
    Fixed([u8; 32]),
}

impl Stored<'_> {
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Stored::Float(a), Stored::Float(b)) => a.total_cmp(b),
            (Stored::Double(a), Stored::Double(b)) => a.total_cmp(b),
            _ => self.partial_cmp(other).unwrap_or(Ordering::Equal),
        }
    }
}

/// `None` if `json`, which is not null, is no such value. Text may stand for any, as in CSV.
pub fn cast(scalar: Scalar, json: &[u8]) -> Option<Stored<'_>> {
    if scalar == Scalar::Json {
        return Some(Stored::Bytes(json.into()));
    }
    let text = unquote(json).ok()?;
    let decimal = |precision, scale| Numeral::parse(&text)?.unscaled(precision, scale);
    Some(match scalar {
        Scalar::Text => Stored::Bytes(text),
        Scalar::Binary if json.starts_with(b"\"") => {
            Stored::Bytes(BASE64_STANDARD.decode(text).ok()?.into())
        }
        _ if text.is_empty() => Stored::Null,
        Scalar::Boolean if text.eq_ignore_ascii_case(b"true") => Stored::Boolean(true),
        Scalar::Boolean if text.eq_ignore_ascii_case(b"false") => Stored::Boolean(false),
        Scalar::Integer { bits, is_signed } => {
            let (value, span) = (Numeral::parse(&text)?.to_integer()?, 1_i128 << bits);
            let least = if is_signed { -span / 2 } else { 0 };
            (least..least + span).contains(&value).then_some(Stored::Integer(value as i64))?
        }
        Scalar::Float => {
            let special = || not_finite(json).map(|it| it as f32);
            Stored::Float(Numeral::parse(&text).map_or_else(special, Numeral::to_float)?)
        }
        Scalar::Double => Stored::Double(
            Numeral::parse(&text).map_or_else(|| not_finite(json), Numeral::to_float)?,
        ),
        Scalar::Decimal { precision, scale } => match scalar.physical().0 {
            Physical::FIXED_LEN_BYTE_ARRAY => {
                Stored::Fixed(decimal(precision, scale)?.to_be_bytes())
            }
            _ => Stored::Integer(decimal(precision, scale).map(i256::as_i128)? as i64),
        },
        Scalar::Uuid => fixed(&uuid(str::from_utf8(&text).ok()?)?.to_be_bytes()),
        Scalar::Interval => fixed(interval(str::from_utf8(&text).ok()?)?.as_flattened()),
        Scalar::Date => Stored::Integer(count(&text, NANOS_PER_DAY, i32::MAX.into())?),
        Scalar::Timestamp { unit, .. } => Stored::Integer(count(&text, tick(unit), i64::MAX)?),
        Scalar::Time(unit) => {
            let time = str::from_utf8(&text).ok().filter(|text| text.get(2..3) == Some(":"))?;
            let nanos = time.parse::<Time>().ok()?.duration_since(Time::midnight()).as_nanos();
            Stored::Integer(ticks(nanos, tick(unit))?)
        }
        _ => return None,
    })
}

/// Whether `json` is how a column of this type is read, so that the column can keep it as it is.
pub fn is_exact(scalar: Scalar, json: &[u8]) -> bool {
    let is_spelt_so = match scalar {
        Scalar::Boolean | Scalar::Integer { .. } | Scalar::Decimal { .. } => json[0] != b'"',
        Scalar::Float | Scalar::Double if json[0] == b'"' => not_finite(json).is_some(),
        Scalar::Float => Numeral::parse(json).is_some_and(|it| it.is_float()),
        Scalar::Double => Numeral::parse(json).is_some_and(|it| it.is_double()),
        Scalar::Date | Scalar::Timestamp { .. } if json.ends_with(b"infinity\"") => true,
        Scalar::Date => json.len() == r#""2026-03-04""#.len() && json.get(5) == Some(&b'-'),
        Scalar::Timestamp { is_utc, .. } => {
            let fraction = json.rsplit(|byte| *byte == b'.').next().unwrap_or_default();
            let end = fraction.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(0);
            fraction[end..] == *if is_utc { &b"Z\""[..] } else { b"\"" }
        }
        Scalar::Text | Scalar::Binary => json[0] == b'"',
        _ => json[0] == b'"' && json.len() > 2,
    };
    is_spelt_so && cast(scalar, json).is_some()
}

pub fn not_finite(json: &[u8]) -> Option<f64> {
    match json {
        b"\"NaN\"" => Some(f64::NAN),
        b"\"Infinity\"" => Some(f64::INFINITY),
        b"\"-Infinity\"" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

fn fixed(bytes: &[u8]) -> Stored<'static> {
    let mut all = [0; 32];
    all[32 - bytes.len()..].copy_from_slice(bytes);
    Stored::Fixed(all)
}

fn uuid(text: &str) -> Option<u128> {
    let mut digits = text.chars().filter(|c| *c != '-').map(|c| c.to_digit(16));
    let value = (0..32).try_fold(0, |sum, _| Some(sum << 4 | u128::from(digits.next()??)))?;
    digits.next().is_none().then_some(value)
}

/// The months, days and milliseconds of a text like `P14M2DT3.500S`.
fn interval(text: &str) -> Option<[[u8; 4]; 3]> {
    let (months, rest) = text.strip_prefix('P')?.split_once('M')?;
    let (days, seconds) = rest.strip_suffix('S')?.split_once("DT")?;
    let millis = Numeral::parse(seconds.as_bytes())?.unscaled(10, 3)?.as_i128();
    Some([months.parse().ok()?, days.parse().ok()?, millis.try_into().ok()?].map(u32::to_le_bytes))
}

fn tick(unit: Unit) -> i128 {
    (1_000_000_000 / unit.per_second()).into()
}

fn ticks(nanos: i128, tick: i128) -> Option<i64> {
    (nanos / tick).try_into().ok().filter(|_| nanos % tick == 0)
}

/// How many spans of `tick` nanoseconds a time is after the epoch.
fn count(text: &[u8], tick: i128, infinity: i64) -> Option<i64> {
    const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    // Eight digits would pass for a date.
    let pieces = text.contains(&b'-').then(|| Pieces::parse(text).ok()).flatten();
    let nanos = match (text, pieces.filter(|it| it.time_zone_annotation().is_none())) {
        (b"infinity", _) => return Some(infinity),
        (b"-infinity", _) => return Some(-infinity),
        (_, Some(pieces)) => {
            let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
            let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
            local.duration_since(EPOCH).as_nanos() - i128::from(offset) * 1_000_000_000
        }
        // What else `event_time` reads, if that need not round it to a millisecond.
        _ if text.contains(&b'.') => return None,
        _ => i128::from(TimeFormat::default().parse(text).ok()?) * 1_000_000,
    };
    ticks(nanos, tick)
}

//! Parquet's values as JSON.

use arrow_buffer::i256;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::ser::{CompactFormatter, Formatter};
use wasmill_abi::append;
use wasmill_engine::value::write_json_string;

use super::types::{Scalar, Unit};

pub const SECONDS_PER_DAY: i64 = 86_400;
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

/// Appends a value that is stored as INT32 or INT64. An unsigned one has been widened as such.
#[inline(always)]
pub fn integer(scalar: Scalar, value: i64, out: &mut Vec<u8>) {
    match scalar {
        Scalar::Integer { is_signed: true, .. } => digits(value, out),
        Scalar::Decimal { scale, .. } => {
            decimal(itoa::Buffer::new().format(value), scale.into(), out);
        }
        Scalar::Date | Scalar::Time(_) | Scalar::Timestamp { .. } => temporal(scalar, value, out),
        _ => digits(value.cast_unsigned(), out),
    }
}

#[inline(always)]
pub fn double(value: f64, out: &mut Vec<u8>) {
    if value.is_finite() {
        CompactFormatter.write_f64(out, value).expect("a vector takes all bytes");
    } else {
        not_finite(value, out);
    }
}

pub fn float(value: f32, out: &mut Vec<u8>) {
    if value.is_finite() {
        CompactFormatter.write_f32(out, value).expect("a vector takes all bytes");
    } else {
        not_finite(value.into(), out);
    }
}

/// JSON has no such numbers, and a null would pass for a missing value.
#[cold]
fn not_finite(value: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(match value {
        f64::INFINITY => b"\"Infinity\"",
        f64::NEG_INFINITY => b"\"-Infinity\"",
        _ => b"\"NaN\"",
    });
}

/// Appends a value that is stored as an array of bytes. Text has been checked to be UTF-8.
#[inline]
pub fn bytes(scalar: Scalar, value: &[u8], out: &mut Vec<u8>) {
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| value[at + byte]));
    match (scalar, value.len()) {
        (Scalar::Text, _) => write_json_string(value, out),
        (Scalar::Json, _) => json(value, out),
        (Scalar::Decimal { scale, .. }, 1..=16) => {
            let number = i128::from_be_bytes(sign_extended(value));
            match i64::try_from(number) {
                Ok(small) => integer(scalar, small, out),
                Err(_) => decimal(itoa::Buffer::new().format(number), scale.into(), out),
            }
        }
        (Scalar::Decimal { scale, .. }, 17..=32) => {
            decimal(&i256::from_be_bytes(sign_extended(value)).to_string(), scale.into(), out);
        }
        (Scalar::Uuid, 16) => quoted(out, |out| uuid(value, out)),
        (Scalar::Int96, 12) => quoted(out, |out| {
            let nanos = (u64::from(word(4)) << 32 | u64::from(word(0))).cast_signed();
            let days = i64::from(word(8).cast_signed()) - JULIAN_DAY_OF_EPOCH;
            timestamp(days, nanos, Unit::Nanos, true, out);
        }),
        (Scalar::Interval, 12) => {
            let (months, days, millis) = (word(0), word(4), word(8));
            let text = format!("\"P{months}M{days}DT{}.{:03}S\"", millis / 1000, millis % 1000);
            out.extend_from_slice(text.as_bytes());
        }
        _ => quoted(out, |out| {
            let start = out.len();
            out.resize(start + value.len().div_ceil(3) * 4, 0);
            BASE64_STANDARD.encode_slice(value, &mut out[start..]).expect("there is room");
        }),
    }
}

#[inline(always)]
fn digits(value: impl itoa::Integer, out: &mut Vec<u8>) {
    append(out, itoa::Buffer::new().format(value).as_bytes());
}

#[inline(always)]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

/// Appends the `unscaled` integer with a point before its last `scale` digits.
#[inline(always)]
pub fn decimal(unscaled: &str, scale: usize, out: &mut Vec<u8>) {
    let text = unscaled.as_bytes();
    let sign = usize::from(text.starts_with(b"-"));
    if scale == 0 {
        append(out, text);
    } else if text.len() - sign > scale {
        let (whole, fraction) = text.split_at(text.len() - scale);
        append(out, whole);
        out.push(b'.');
        append(out, fraction);
    } else {
        append(out, &b"-0."[1 - sign..]);
        out.resize(out.len() + scale + sign - text.len(), b'0');
        append(out, &text[sign..]);
    }
}

#[inline]
pub fn sign_extended<const N: usize>(big_endian: &[u8]) -> [u8; N] {
    let mut wide = [if big_endian[0] < 0x80 { 0 } else { 0xff }; N];
    wide[N - big_endian.len()..].copy_from_slice(big_endian);
    wide
}

/// Text that is no JSON stays text.
fn json(text: &[u8], out: &mut Vec<u8>) {
    if serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err() {
        return write_json_string(text, out);
    }
    // In valid JSON, a line break can only be white space.
    out.extend(text.trim_ascii().iter().filter(|byte| !matches!(byte, b'\n' | b'\r')));
}

fn uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (at, byte) in bytes.iter().enumerate() {
        out.extend(matches!(at, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
}

fn temporal(scalar: Scalar, value: i64, out: &mut Vec<u8>) {
    // DuckDB and PostgreSQL mean the largest number as no particular time.
    let infinity = if scalar == Scalar::Date { i32::MAX.into() } else { i64::MAX };
    quoted(out, |out| match scalar {
        _ if value == infinity => append(out, b"infinity"),
        _ if value == -infinity => append(out, b"-infinity"),
        Scalar::Time(unit) => time(value.unsigned_abs(), unit, out),
        Scalar::Timestamp { unit, is_utc } => timestamp(0, value, unit, is_utc, out),
        _ => date(value, out),
    });
}

/// All values of a column have as many places, so that they sort as text.
fn timestamp(days: i64, ticks: i64, unit: Unit, is_utc: bool, out: &mut Vec<u8>) {
    let per_day = SECONDS_PER_DAY * unit.per_second();
    date(days + ticks.div_euclid(per_day), out);
    out.push(b'T');
    time(ticks.rem_euclid(per_day).cast_unsigned(), unit, out);
    out.extend(is_utc.then_some(b'Z'));
}

/// By Howard Hinnant's `civil_from_days`, since a column may go beyond the years that `jiff` has.
fn date(days: i64, out: &mut Vec<u8>) {
    let days = days + 719_468;
    let (era, of_era) = (days.div_euclid(146_097), days.rem_euclid(146_097).cast_unsigned());
    let year_of_era = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
    let of_year = of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let from_march = (5 * of_year + 2) / 153;
    let (month, day) = ((from_march + 2) % 12 + 1, of_year - (153 * from_march + 2) / 5 + 1);
    match era * 400 + year_of_era.cast_signed() + i64::from(month <= 2) {
        year @ 0..=9999 => append(out, &padded::<4>(year.cast_unsigned())),
        year => out.extend_from_slice(format!("{year:+07}").as_bytes()),
    }
    let ([m1, m2], [d1, d2]) = (padded(month), padded(day));
    append(out, &[b'-', m1, m2, b'-', d1, d2]);
}

fn time(ticks: u64, unit: Unit, out: &mut Vec<u8>) {
    let per_second = unit.per_second().cast_unsigned();
    let seconds = ticks / per_second;
    let [[h1, h2], [m1, m2], [s1, s2]] =
        [seconds / 3600, seconds / 60 % 60, seconds % 60].map(padded);
    append(out, &[h1, h2, b':', m1, m2, b':', s1, s2, b'.']);
    append(out, &padded::<9>(ticks % per_second)[9 - unit.digits() as usize..]);
}

/// The last `N` digits of `value`.
#[inline(always)]
fn padded<const N: usize>(mut value: u64) -> [u8; N] {
    let mut text = [0; N];
    for digit in text.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    text
}

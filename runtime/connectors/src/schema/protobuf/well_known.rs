//! The messages that have a JSON form of their own.

use std::io::Write;

use prost::Message as _;
use prost::encoding::{WireType, encode_key, int32, uint32};
use prost_reflect::prost_types::Duration;
use wasmill_engine::value::Decimal;

use super::{Field, Kind, Shape};
use crate::schema::decimal::Unscaled;
use crate::schema::json;
use crate::schema::misfit::{Fit, Misfit};
use crate::schema::temporal::{SECOND, Temporal};
use crate::schema::wire::write_varint;

/// The seconds of the years 1 to 9999.
const TIMESTAMPS: std::ops::Range<i128> = -62_135_596_800..253_402_300_800;
/// Ten thousand years.
const MAX_DURATION: i128 = 315_576_000_000;

/// It goes by the fields too, since a schema may declare anything under these names.
pub fn shape(name: &str, fields: &[Field]) -> Shape {
    let is = |kinds: &[Kind]| {
        fields.iter().map(|it| (it.kind, it.number)).eq(kinds.iter().copied().zip(1..))
    };
    match (name.strip_prefix("google.protobuf."), fields.len()) {
        (Some("Timestamp"), _) if is(&[Kind::Int64, Kind::Int32]) => Shape::Timestamp,
        (Some("Duration"), _) if is(&[Kind::Int64, Kind::Int32]) => Shape::Duration,
        (Some("Value"), 6) => Shape::Value,
        (Some(name), 1) if name == "Struct" || name.ends_with("Value") => Shape::Wrapper,
        _ if name == "confluent.type.Decimal" && is(&[Kind::Bytes, Kind::Uint32, Kind::Int32]) => {
            Shape::Decimal
        }
        _ => Shape::Object,
    }
}

/// The index of the field of a `Value` that holds `json`, and the JSON of that field.
pub fn value_field(json: &[u8]) -> (usize, &[u8]) {
    match json.first() {
        Some(b'n') => (0, b"0"),
        Some(b'"') => (2, json),
        Some(b't' | b'f') => (3, json),
        Some(b'{') => (4, json),
        Some(b'[') => (5, json),
        _ => (1, json),
    }
}

#[cold]
fn out_of_range() -> Misfit {
    Misfit::new("the time is out of range")
}

/// Appends a timestamp or a duration, with 0, 3, 6 or 9 places.
pub fn write_time(shape: Shape, seconds: i64, nanos: i32, out: &mut Vec<u8>) -> Fit {
    let total = i128::from(seconds) * SECOND + i128::from(nanos);
    let places = [0, 3, 6].into_iter().find(|it| nanos % 10_i32.pow(9 - it) == 0).unwrap_or(9);
    if shape == Shape::Timestamp {
        return Temporal::Instant(places).write_nanos(total, out).ok_or_else(out_of_range);
    }
    let (sign, size) = (if total < 0 { "-" } else { "" }, total.abs());
    write!(out, "\"{sign}{}.{:09}", size / SECOND, size % SECOND).map_err(Misfit::new)?;
    out.truncate(out.len() - if places == 0 { 10 } else { 9 - places as usize });
    out.extend_from_slice(b"s\"");
    Ok(())
}

/// A number is epoch milliseconds, as the engine's times are.
pub fn encode_timestamp(json: &[u8], out: &mut Vec<u8>) -> Fit {
    let nanos = match json::numeral(json) {
        Some(_) => i128::from(json::integer::<i64>(json, "Timestamp")?) * (SECOND / 1000),
        None => Temporal::Instant(9).read_nanos(json)?,
    };
    let seconds = Some(nanos.div_euclid(SECOND)).filter(|it| TIMESTAMPS.contains(it));
    let (seconds, nanos) =
        (seconds.ok_or_else(out_of_range)? as i64, nanos.rem_euclid(SECOND) as i32);
    // The two messages have the same fields.
    Duration { seconds, nanos }.encode(out).map_err(Misfit::new)
}

pub fn encode_duration(json: &[u8], out: &mut Vec<u8>) -> Fit {
    let seconds = json.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"s\""));
    let seconds = seconds.and_then(Decimal::parse);
    let seconds = seconds.ok_or_else(|| Misfit::new("expected a duration such as \"1.5s\""))?;
    let nanos = seconds.fit(30, 9).filter(|it| it.digits().abs() / SECOND <= MAX_DURATION);
    let nanos = Some(nanos.ok_or_else(out_of_range)?).filter(|it| it.compare(seconds).is_eq());
    let nanos = nanos.ok_or_else(|| Misfit::new("the time has more than 9 places"))?.digits();
    let duration = Duration { seconds: (nanos / SECOND) as i64, nanos: (nanos % SECOND) as i32 };
    duration.encode(out).map_err(Misfit::new)
}

pub fn encode_decimal(json: &[u8], out: &mut Vec<u8>) -> Fit {
    let number = Unscaled::read(json, None)?;
    encode_key(1, WireType::LengthDelimited, out);
    write_varint(number.bytes().len() as u64, out);
    out.extend_from_slice(number.bytes());
    uint32::encode(2, &(number.digits.max(1) as u32), out);
    if number.scale != 0 {
        int32::encode(3, &(number.scale as i32), out);
    }
    Ok(())
}

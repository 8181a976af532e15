//! Reading values on the host: fields of JSON, exact decimals, numbers as text.

mod decimal;
mod field;
mod spelling;
pub mod words;

use std::borrow::Cow;

pub use decimal::Decimal;
pub use field::{Field, is_same_name, members, unquote};
pub use spelling::{DOUBTFUL_POINT, decimal_mark, is_ambiguous, plain_number};
use wasmill_abi::ValueType;

/// An i64 or f64 value's eight bytes. The sandbox and the sources have checked the length.
#[inline(always)]
pub fn eight_bytes(value: &[u8]) -> [u8; 8] {
    value.first_chunk().copied().unwrap_or_default()
}

/// Appends a value as people read it: a number in decimal, anything else as it is.
#[inline]
pub fn write_text(value_type: ValueType, value: &[u8], out: &mut Vec<u8>) {
    match value_type {
        ValueType::I64 => {
            let number = i64::from_le_bytes(eight_bytes(value));
            wasmill_abi::append(out, itoa::Buffer::new().format(number).as_bytes());
        }
        ValueType::F64 => out.extend(f64::from_le_bytes(eight_bytes(value)).to_string().bytes()),
        _ => wasmill_abi::append(out, value),
    }
}

/// What [`write_text`] would append.
pub fn as_text(value_type: ValueType, value: &[u8]) -> Cow<'_, [u8]> {
    if !matches!(value_type, ValueType::I64 | ValueType::F64) {
        return value.into();
    }
    let mut text = Vec::new();
    write_text(value_type, value, &mut text);
    text.into()
}

/// A record's value as JSON. Text may be read as JSON, and is checked here.
#[inline]
pub(crate) fn as_json(value_type: ValueType, value: Option<&[u8]>) -> Result<&[u8], String> {
    let value = value.ok_or("the value is null")?;
    if value_type != ValueType::Json {
        serde_json::from_slice::<serde::de::IgnoredAny>(value)
            .map_err(|error| format!("the value is not JSON: {error}"))?;
    }
    Ok(value)
}

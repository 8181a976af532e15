//! Reading values on the host: fields of JSON, exact decimals, numbers as text.

mod amount;
mod decimal;
mod field;
pub(crate) mod key;
mod marks;
mod spelling;
pub mod walk;
pub mod words;
mod written;

use std::borrow::Cow;

pub use amount::Amount;
pub use decimal::{Decimal, Rounding};
pub use field::{Field, elements, is_same_name, members, unquote};
pub(crate) use marks::inherit_marks;
pub use marks::{DECIMAL_MARKS, UNGROUPED};
pub use spelling::{decimal_mark, is_ambiguous, plain_number};
use wasmill_abi::ValueType;
pub(crate) use written::{Currency, Mark, Style, Unreadable, read_written};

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

/// Appends UTF-8 `text` as a JSON string.
#[inline]
pub fn write_json_string(text: &[u8], out: &mut Vec<u8>) {
    if words::next_escapable(text, 0) < text.len() {
        let text = String::from_utf8_lossy(text);
        return serde_json::to_writer(out, &text).expect("a vector takes all bytes");
    }
    out.push(b'"');
    wasmill_abi::append(out, text);
    out.push(b'"');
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

impl Field {
    /// The field's JSON text, where one that is absent or null is a fault of the record.
    #[inline]
    pub(crate) fn require<'a>(&self, json: &'a [u8]) -> Result<&'a [u8], String> {
        match self.lookup(json)? {
            None => Err(self.why_absent(json)),
            Some(b"null") => Err(format!("the field {self} is null")),
            Some(value) => Ok(value),
        }
    }

    #[cold]
    pub(crate) fn why_absent(&self, json: &[u8]) -> String {
        if let Some(hint) = self.hint(json) {
            return format!("the field {self} is missing; {hint}");
        }
        let others = self.alternatives(json);
        match crate::nearest(self.as_str(), others.iter().map(String::as_str)) {
            Some(nearest) => format!("the field {self} is missing; did you mean `{nearest}`?"),
            None => format!("the field {self} is missing"),
        }
    }

    /// What to tell the user if `json` lacks the field, but has it at a path with dots, or in an array
    /// of objects.
    pub(crate) fn hint(&self, json: &[u8]) -> Option<String> {
        const MAX_DEPTH: usize = 4;
        let nested = format!("/{}", self.as_str().replace('.', "/"));
        if Field::new(&nested).lookup(json).is_ok_and(|found| found.is_some()) {
            return Some(format!("a member of a member is written {nested:?}"));
        }
        let pointer = self.wrapped_in(json, MAX_DEPTH)?;
        Some(format!(
            "if an object wraps the records, set `records` on the source, as in `records = {pointer:?}`"
        ))
    }

    fn wrapped_in(&self, json: &[u8], depth: usize) -> Option<String> {
        members(json).find_map(|(name, value)| {
            let below = match value.first()? {
                b'[' => self.lookup(field::elements(value).next()?).ok()?.map(|_| String::new()),
                _ => self.wrapped_in(value, depth.checked_sub(1)?),
            }?;
            let name = unquote(name).ok()?;
            let name = String::from_utf8_lossy(&name).replace('~', "~0").replace('/', "~1");
            Some(format!("/{name:.200}{below}"))
        })
    }
}

/// A record's value as JSON. Text may be read as JSON, and is checked here.
#[inline]
pub(crate) fn as_json(value_type: ValueType, value: Option<&[u8]>) -> Result<&[u8], String> {
    let value = value.ok_or("the value is null")?;
    if value_type != ValueType::Json
        && !(value_type == ValueType::Text && walk::walk(value, &mut ()))
    {
        serde_json::from_slice::<serde::de::IgnoredAny>(value)
            .map_err(|error| format!("the value is not JSON: {error}"))?;
    }
    Ok(value)
}

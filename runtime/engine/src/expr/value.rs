//! What an expression gives, and how that is read from JSON and written to it.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use wasmill_abi::{ValueType, append};

use super::{Number, Result};
use crate::value::key::write_canonical;
use crate::value::words::next_escapable;
use crate::value::{eight_bytes, write_json_string};

/// Checkpoints hold these, so the order of the variants is fixed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    /// An epoch millisecond.
    Time(i64),
    /// The text of an object or an array.
    Json(Cow<'a, [u8]>),
}

impl From<i64> for Value<'_> {
    #[inline]
    fn from(int: i64) -> Self {
        Value::Number(Number::Int(int))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::Text(text.into())
    }
}

impl From<Option<bool>> for Value<'_> {
    #[inline]
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Value::Null, Value::Bool)
    }
}

impl<'a> Value<'a> {
    /// `json` is one valid value with no spaces around it, or nothing.
    #[inline]
    pub fn from_json(json: &'a [u8]) -> Result<Self> {
        Ok(match json {
            [b'"', text @ .., b'"'] if next_escapable(text, 0) >= text.len() => {
                Value::from_bytes(text)?
            }
            [b'"', ..] => match serde_json::from_slice::<String>(json) {
                Ok(text) => text.into(),
                Err(error) => return Err(format!("a string is not Unicode: {error}").into()),
            },
            [] | [b'n', ..] => Value::Null,
            [b't' | b'f', ..] => Value::Bool(json[0] == b't'),
            [b'{' | b'[', ..] => Value::Json(json.into()),
            _ => Value::Number(Number::parse(json).ok_or("a number is out of range")?),
        })
    }

    #[inline]
    pub fn from_bytes(text: &'a [u8]) -> Result<Self> {
        Ok(Value::Text(wasmill_sandbox::as_utf8(text).ok_or("the bytes are not UTF-8")?.into()))
    }

    /// A record's value.
    pub fn from_record(value_type: ValueType, value: Option<&'a [u8]>) -> Result<Self> {
        let Some(value) = value else { return Ok(Value::Null) };
        match value_type {
            ValueType::Json => Value::from_json(value.trim_ascii()),
            ValueType::I64 => Ok(i64::from_le_bytes(eight_bytes(value)).into()),
            ValueType::F64 => {
                Number::float(f64::from_le_bytes(eight_bytes(value))).map(Value::Number)
            }
            _ => Value::from_bytes(value),
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The same value, without a copy of its text.
    #[inline]
    pub fn as_ref(&self) -> Value<'_> {
        match self {
            Value::Text(text) => Value::Text(Cow::Borrowed(text)),
            Value::Json(json) => Value::Json(Cow::Borrowed(json)),
            Value::Null => Value::Null,
            Value::Bool(truth) => Value::Bool(*truth),
            Value::Number(number) => Value::Number(*number),
            Value::Time(time) => Value::Time(*time),
        }
    }

    #[inline]
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Json(json) => Value::Json(json.into_owned().into()),
            Value::Null => Value::Null,
            Value::Bool(truth) => Value::Bool(truth),
            Value::Number(number) => Value::Number(number),
            Value::Time(time) => Value::Time(time),
        }
    }

    #[inline]
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Value::Null => append(out, b"null"),
            Value::Bool(truth) => append(out, if *truth { b"true" } else { b"false" }),
            Value::Number(number) => number.write(out),
            Value::Text(text) => write_json_string(text.as_bytes(), out),
            Value::Time(time) => Number::Int(*time).write(out),
            Value::Json(json) => append(out, json),
        }
    }

    /// Appends it as a part of a key of several, where equal values have one spelling.
    #[inline]
    pub fn write_key_part(&self, key: &mut Vec<u8>) -> Result<()> {
        let start = key.len();
        self.write_json(key);
        if matches!(self, Value::Json(_) | Value::Number(Number::Decimal(_) | Number::Float(_))) {
            write_canonical(&key.split_off(start), key)?;
        }
        Ok(())
    }

    /// Appends it as a key, as `key_by` would for a field with this value.
    #[inline]
    pub fn write_key(&self, key: &mut Vec<u8>) -> Result<()> {
        match self {
            Value::Null => {}
            Value::Text(text) => append(key, text.as_bytes()),
            other => other.write_key_part(key)?,
        }
        Ok(())
    }

    /// The error for a value that is not what is `wanted`.
    #[cold]
    pub fn is_not<T>(&self, wanted: &str) -> Result<T> {
        Err(format!("{self} is not {wanted}").into())
    }
}

/// As a message quotes it.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        write!(f, "{:.60}", String::from_utf8_lossy(&json))
    }
}

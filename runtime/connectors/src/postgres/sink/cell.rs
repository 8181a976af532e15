//! Turns a value into the text that a column's type reads. The server checks that text.

use std::fmt::Write;

use jiff::Timestamp;
use wasmill_engine::value::{elements, unquote};
use wasmill_sandbox::as_utf8;

use super::record::Value;

/// PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// The types that need a treatment of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Json,
    Bytea,
    Integer,
    Number,
    Date,
    Timestamp,
    Other,
}

/// A column's type.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    /// Its own, or its elements'.
    pub kind: Kind,
    pub is_array: bool,
}

/// Appends the text of `value`. Returns `false`, with nothing appended, for null.
#[inline]
pub fn write(value: Value<'_>, of: Type, out: &mut String) -> Result<bool, String> {
    match value {
        Value::Json(b"null") => return Ok(false),
        Value::Json(json @ [b'[', ..]) if of.is_array => array(json, of.kind, 1, out)?,
        // It may be an array as PostgreSQL writes one.
        _ if of.is_array => return write(value, Type { kind: Kind::Other, is_array: false }, out),
        Value::Json(json) if of.kind == Kind::Json => out.push_str(utf8(json)?),
        Value::Json(json @ [b'"', ..]) => return Ok(string(utf8(&unquote(json)?)?, of.kind, out)),
        Value::Json(json) => literal(utf8(json)?, of.kind, out),
        Value::Text(bytes) | Value::Bytes(bytes) if of.kind == Kind::Bytea => hex(bytes, out),
        Value::Text(bytes) | Value::Bytes(bytes) => return Ok(string(utf8(bytes)?, of.kind, out)),
        Value::Integer(number) | Value::Time(number) => {
            literal(itoa::Buffer::new().format(number), of.kind, out)
        }
        Value::Float(number) if number.is_infinite() => {
            out.push_str(if number > 0.0 { "Infinity" } else { "-Infinity" })
        }
        Value::Float(number) => literal(&number.to_string(), of.kind, out),
    }
    Ok(true)
}

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, String> {
    as_utf8(bytes).ok_or_else(|| "it is not UTF-8, and the column is no `bytea`".into())
}

#[inline]
fn string(text: &str, kind: Kind, out: &mut String) -> bool {
    let is_millis = || text.len() > 10 && text.bytes().all(|byte| byte.is_ascii_digit());
    match kind {
        Kind::Text | Kind::Json => out.push_str(text),
        Kind::Bytea if !text.starts_with("\\x") => hex(text.as_bytes(), out),
        // As an empty cell of CSV is. No such type has a value that is written so.
        _ if text.is_empty() => return false,
        Kind::Date | Kind::Timestamp if is_millis() => literal(text, kind, out),
        _ => out.push_str(text),
    }
    true
}

/// A number, or any other JSON that is no string.
#[inline]
fn literal(text: &str, kind: Kind, out: &mut String) {
    match kind {
        Kind::Integer => match text.split_once('.') {
            Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') => out.push_str(whole),
            _ => out.push_str(text),
        },
        // 20260304 is that day, and not a moment on the first day of 1970.
        Kind::Date if text.len() == 8 => out.push_str(text),
        Kind::Date | Kind::Timestamp => match from_millis(text) {
            Some(time) => _ = write!(out, "{time}"),
            None => out.push_str(text),
        },
        Kind::Bytea => hex(text.as_bytes(), out),
        _ => out.push_str(text),
    }
}

fn from_millis(text: &str) -> Option<Timestamp> {
    match text.parse::<i64>() {
        Ok(millis) => Timestamp::from_millisecond(millis).ok(),
        Err(_) => {
            let millis = text.parse::<f64>().ok().filter(|it| it.is_finite())?;
            Timestamp::from_microsecond((millis * 1000.0).round() as i64).ok()
        }
    }
}

fn hex(bytes: &[u8], out: &mut String) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    out.push_str("\\x");
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

fn array(json: &[u8], kind: Kind, dimension: usize, out: &mut String) -> Result<(), String> {
    if dimension > MAX_DIMENSIONS {
        return Err(format!("an array has at most {MAX_DIMENSIONS} dimensions"));
    }
    let mut text = String::new();
    out.push('{');
    for (index, element) in elements(json).enumerate() {
        if index > 0 {
            out.push(',');
        }
        text.clear();
        if element.starts_with(b"[") && kind != Kind::Json {
            array(element, kind, dimension + 1, out)?;
        } else if write(Value::Json(element), Type { kind, is_array: false }, &mut text)? {
            out.push('"');
            for next in text.chars() {
                out.extend(matches!(next, '"' | '\\').then_some('\\'));
                out.push(next);
            }
            out.push('"');
        } else {
            out.push_str("NULL");
        }
    }
    out.push('}');
    Ok(())
}

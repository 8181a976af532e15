//! Scalars and members of JSON text, read without loss and written.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Serialize;
use wasmill_engine::value::{Decimal, members, unquote, write_json_string};
use wasmill_sandbox::as_utf8;

use super::misfit::{Fit, Misfit};

/// A missing value, as a record from CSV has it.
pub const EMPTY_CELL: &[u8] = b"\"\"";

#[inline]
pub fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
pub fn write_boolean(is_true: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_true { b"true" } else { b"false" });
}

/// In the fewest digits that tell it from its neighbours. What JSON has no number for is a string.
pub fn write_float<F: Copy + Into<f64> + Serialize>(number: F, out: &mut Vec<u8>) {
    match number.into() {
        f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
        f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
        wide if wide.is_nan() => out.extend_from_slice(b"\"NaN\""),
        _ => serde_json::to_writer(out, &number).expect("a vector takes all bytes"),
    }
}

#[inline]
pub fn write_text(text: &[u8], out: &mut Vec<u8>) -> Fit {
    as_utf8(text).ok_or_else(|| Misfit::new("a string is not UTF-8"))?;
    write_json_string(text, out);
    Ok(())
}

pub fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len() + 1;
    out.resize(start + bytes.len().div_ceil(3) * 4 + 1, b'"');
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is room");
}

/// Ends an object or an array, each of whose items has a comma after it.
#[inline]
pub fn close(mark: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(mark);
}

/// `"name":`
pub fn label(name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    write_json_string(name.as_bytes(), &mut label);
    label.push(b':');
    label
}

#[cold]
pub fn expected(what: impl Display, json: &[u8]) -> Misfit {
    let found = match json.first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    };
    Misfit::new(format_args!("expected {what}, found {found}"))
}

/// Checks that `json` opens with the `mark` of an object or an array.
#[inline]
pub fn expect_opening(mark: u8, json: &[u8]) -> Fit {
    match json.first() {
        Some(first) if *first == mark => Ok(()),
        _ => Err(expected(if mark == b'{' { "an object" } else { "an array" }, json)),
    }
}

#[inline]
pub fn text(json: &[u8]) -> Fit<Cow<'_, [u8]>> {
    match json {
        [b'"', ..] => unquote(json).map_err(Misfit::new),
        _ => Err(expected("a string", json)),
    }
}

/// A member's name, for an error.
#[cold]
pub fn name(json: &[u8]) -> String {
    String::from_utf8_lossy(&unquote(json).unwrap_or_default()).into_owned()
}

pub fn base64(json: &[u8]) -> Fit<Vec<u8>> {
    BASE64_STANDARD.decode(text(json)?).map_err(|_| Misfit::new("bytes must be written in base64"))
}

pub fn boolean(json: &[u8]) -> Fit<bool> {
    match json {
        b"true" | b"\"true\"" => Ok(true),
        b"false" | b"\"false\"" => Ok(false),
        _ => Err(expected("true or false", json)),
    }
}

/// A number's text. It may be in quotes, as it is in a record from CSV.
#[inline]
pub fn numeral(json: &[u8]) -> Option<&str> {
    let text = match json {
        [b'-' | b'0'..=b'9', ..] => json,
        [b'"', text @ .., b'"']
            if matches!(text, [b'0'..=b'9'] | [b'-' | b'0'..=b'9', .., b'0'..=b'9']) =>
        {
            serde_json::from_slice::<serde::de::IgnoredAny>(text).ok().map(|_| text)?
        }
        _ => return None,
    };
    as_utf8(text)
}

/// A whole number of the type that the schema calls `of`.
#[inline]
pub fn integer<T: FromStr + TryFrom<i128>>(json: &[u8], of: &str) -> Fit<T> {
    let text = numeral(json).ok_or_else(|| expected("a whole number", json))?;
    if let Ok(number) = text.parse() {
        return Ok(number);
    }
    let out_of_range = || Misfit::new(format_args!("the number is out of range for `{of}`"));
    let number = Decimal::parse(text.as_bytes()).ok_or_else(out_of_range)?;
    let whole = number.fit(38, 0).filter(|whole| whole.compare(number).is_eq());
    let whole = whole.ok_or_else(|| Misfit::new(format_args!("`{of}` takes no fraction")))?;
    whole.digits().try_into().map_err(|_| out_of_range())
}

/// The nearest float, unless that is infinite, zero for a number that is not, or another integer.
pub fn float<F: Copy + Display + FromStr + Into<f64>>(json: &[u8], of: &str) -> Fit<F> {
    let text = match json {
        b"\"NaN\"" => "NaN",
        b"\"Infinity\"" => "inf",
        b"\"-Infinity\"" => "-inf",
        _ => numeral(json).ok_or_else(|| expected("a number", json))?,
    };
    let number: F = text.parse().map_err(|_| expected("a number", json))?;
    let mut mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let size = number.into().abs();
    if (size == 0.0 || size.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(Misfit::new(format_args!("the number is out of range for `{of}`")));
    }
    // Either kind of float holds all integers of seven digits.
    if text.len() > 7
        && is_integer(text.as_bytes())
        && format!("{number:.0}") != text
        && number.to_string() != text
    {
        return Err(Misfit::new(format_args!("`{of}` cannot hold this integer exactly")));
    }
    Ok(number)
}

/// Whether a number is written with no fraction and no exponent.
pub fn is_integer(number: &[u8]) -> bool {
    !number.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// The members of the objects that are being written, in the order of their schemas' fields.
#[derive(Default)]
pub struct Members(Vec<Option<Range<usize>>>);

impl Members {
    /// Finds the field of each member of `object`, among the `fields` of `owner`. Returns the slot
    /// of the first field, which the others follow.
    #[inline]
    pub fn push<F>(
        &mut self,
        object: &[u8],
        owner: &str,
        fields: &[F],
        has_name: impl Fn(&F, &[u8]) -> bool,
    ) -> Fit<usize> {
        expect_opening(b'{', object)?;
        let (first, mut next) = (self.0.len(), 0);
        self.0.resize(first + fields.len(), None);
        for (quoted, value) in members(object) {
            let own = text(quoted)?;
            // Members mostly come in the schema's order.
            let mut order = (next..fields.len()).chain(0..next);
            let Some(index) = order.find(|index| has_name(&fields[*index], &own)) else {
                let why = format_args!("`{owner}` has no such field");
                return Err(Misfit::new(why).within(name(quoted)));
            };
            let start = value.as_ptr().addr() - object.as_ptr().addr();
            if self.0[first + index].replace(start..start + value.len()).is_some() {
                return Err(Misfit::new("the field is given twice").within(name(quoted)));
            }
            next = index + 1;
        }
        Ok(first)
    }

    #[inline]
    pub fn get<'a>(&self, slot: usize, object: &'a [u8]) -> Option<&'a [u8]> {
        self.0[slot].clone().map(|place| &object[place])
    }

    /// Forgets the slots from `first` on.
    #[inline]
    pub fn pop(&mut self, first: usize) {
        self.0.truncate(first);
    }
}

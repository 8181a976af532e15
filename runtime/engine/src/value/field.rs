//! Finding one field in JSON that is known to be valid, without building the rest.

use std::borrow::Cow;
use std::fmt;

/// A name, or a JSON Pointer if it starts with `/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    text: String,
    path: Vec<String>,
}

impl Field {
    /// The field that `text` names.
    pub fn new(text: &str) -> Self {
        let unescape = |name: &str| name.replace("~1", "/").replace("~0", "~");
        let path = match text.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(unescape).collect(),
            None => vec![text.to_owned()],
        };
        Field { text: text.to_owned(), path }
    }

    /// The field's JSON text. Of two members with one name, it is the first.
    #[inline]
    pub fn find<'a>(&self, json: &'a [u8]) -> Option<&'a [u8]> {
        let mut rest = json.trim_ascii_start();
        for name in &self.path {
            rest = match rest.first()? {
                b'{' => member(rest, name)?,
                b'[' if self.text.starts_with('/') => element(rest, name.parse().ok()?)?,
                _ => return None,
            };
        }
        rest.get(..value_len(rest))
    }

    /// The same, where a missing or null field is a fault of the record.
    #[inline]
    pub(crate) fn require<'a>(&self, json: &'a [u8]) -> Result<&'a [u8], String> {
        match self.find(json) {
            None => Err(format!("the field {self} is missing")),
            Some(b"null") => Err(format!("the field {self} is null")),
            Some(value) => Ok(value),
        }
    }

    /// The field as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.text)
    }
}

/// A JSON string's content, or any other value's own text.
#[inline]
pub fn unquote(json: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    match json {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Ok(text.into()),
        [b'"', ..] => serde_json::from_slice::<String>(json)
            .map(|text| text.into_bytes().into())
            .map_err(|error| format!("a string is not Unicode: {error}")),
        _ => Ok(json.into()),
    }
}

/// What follows the next punctuation mark.
#[inline]
fn past_mark(json: &[u8]) -> Option<(u8, &[u8])> {
    let (mark, rest) = json.trim_ascii_start().split_first()?;
    Some((*mark, rest.trim_ascii_start()))
}

#[inline]
fn member<'a>(mut rest: &'a [u8], name: &str) -> Option<&'a [u8]> {
    while let (b'{' | b',', at_name @ [b'"', ..]) = past_mark(rest)? {
        let (len, escaped) = string_len(at_name);
        let (found, after) = at_name.split_at_checked(len)?;
        let value = past_mark(after)?.1;
        let matches = match escaped {
            false => found.get(1..len - 1) == Some(name.as_bytes()),
            true => unquote(found).is_ok_and(|found| *found == *name.as_bytes()),
        };
        if matches {
            return Some(value);
        }
        rest = value.get(value_len(value)..)?;
    }
    None
}

fn element(mut rest: &[u8], index: usize) -> Option<&[u8]> {
    for at in 0.. {
        match past_mark(rest)? {
            (_, [b']', ..]) => break,
            (b'[' | b',', value) if at == index => return Some(value),
            (b'[' | b',', value) => rest = value.get(value_len(value)..)?,
            _ => break,
        }
    }
    None
}

/// The length of the string at the start of `json`, and whether it has an escape.
#[inline]
fn string_len(json: &[u8]) -> (usize, bool) {
    let (mut at, mut escaped) = (1, false);
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => break,
            b'\\' => (at, escaped) = (at + 2, true),
            _ => at += 1,
        }
    }
    (at + 1, escaped)
}

#[inline]
fn value_len(json: &[u8]) -> usize {
    match json.first() {
        Some(b'"') => string_len(json).0,
        Some(b'{' | b'[') => {
            let (mut at, mut depth) = (1, 1_usize);
            while let (Some(byte), 1..) = (json.get(at), depth) {
                match byte {
                    b'"' => at += string_len(&json[at..]).0 - 1,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
            at
        }
        _ => {
            let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
            json.iter().position(ends).unwrap_or(json.len())
        }
    }
}

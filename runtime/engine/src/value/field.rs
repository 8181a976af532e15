//! Finding one field in JSON that is known to be valid, without building the rest.

use std::borrow::Cow;
use std::fmt;

use super::words::next_escapable;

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
        self.find_by(json, member)
    }

    #[inline]
    fn find_by<'a>(
        &self,
        json: &'a [u8],
        member: impl Fn(&'a [u8], &str) -> Option<&'a [u8]>,
    ) -> Option<&'a [u8]> {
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

    /// The same, where a missing or null field is a fault of the record. If no member has the very
    /// name, the only one that [has it in another spelling](is_same_name) serves.
    #[inline]
    pub(crate) fn require<'a>(&self, json: &'a [u8]) -> Result<&'a [u8], String> {
        match self.find(json).or_else(|| self.find_by(json, respelled_member)) {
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
#[inline(always)]
fn past_mark(json: &[u8]) -> Option<(u8, &[u8])> {
    if let [mark @ b'!'..=b'~', b'!'..=b'~', ..] = json {
        return Some((*mark, &json[1..]));
    }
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
            false => {
                len == name.len() + 2 && found[1..].iter().zip(name.bytes()).all(|(a, b)| *a == b)
            }
            true => unquote(found).is_ok_and(|found| *found == *name.as_bytes()),
        };
        if matches {
            return Some(value);
        }
        rest = value.get(value_len(value)..)?;
    }
    None
}

#[inline(never)]
fn respelled_member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let is_it =
        |found: &[u8]| unquote(found).is_ok_and(|found| is_same_name(&found, name.as_bytes()));
    let mut values = members(object).filter(|(found, _)| is_it(found)).map(|(_, value)| value);
    let first = values.next();
    if values.next().is_some() { member(object, name) } else { first }
}

/// The JSON text of each name and value in an object.
pub fn members(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (b'{' | b',', at_name @ [b'"', ..]) = past_mark(rest)? else { return None };
        let (name, after) = at_name.split_at_checked(string_len(at_name).0)?;
        let at_value = past_mark(after)?.1;
        let value;
        (value, rest) = at_value.split_at_checked(value_len(at_value))?;
        Some((name, value))
    })
}

/// Whether two names differ only in letter case, in spaces around them, or in a space for a `_`.
pub fn is_same_name(a: &[u8], b: &[u8]) -> bool {
    if a.is_ascii() && b.is_ascii() {
        let (a, b) = (a.trim_ascii(), b.trim_ascii());
        let even = |byte: &u8| if *byte == b' ' { b'_' } else { byte.to_ascii_lowercase() };
        return a.len() == b.len() && a.iter().map(even).eq(b.iter().map(even));
    }
    // By capitals, since `ß` has two.
    let even =
        |name| String::from_utf8_lossy(name).trim().to_uppercase().replace([' ', '\u{a0}'], "_");
    even(a) == even(b)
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
#[inline(always)]
fn string_len(json: &[u8]) -> (usize, bool) {
    let (mut at, mut escaped) = (next_escapable(json, 1), false);
    while json.get(at).is_some_and(|byte| *byte != b'"') {
        (at, escaped) = (next_escapable(json, at + 2), true);
    }
    (at + 1, escaped)
}

#[inline(always)]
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

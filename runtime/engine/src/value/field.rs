//! Finding one field in JSON that is known to be valid, without building the rest.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::walk::{Visitor, walk};
use super::words::{equal_bytes, next_escapable, word_at};

/// A shorter value is quicker to go through member by member.
const WALKED_FROM: usize = 96;

/// Looks for one member of the outermost object.
struct Search<'a, 'n> {
    json: &'a [u8],
    name: &'n [u8],
    found: Option<&'a [u8]>,
}

impl Visitor for Search<'_, '_> {
    #[inline(always)]
    fn member(&mut self, parent: usize, name: Range<usize>) -> Option<usize> {
        (name.len() == self.name.len() && parent == 0 && self.json[name] == *self.name).then_some(1)
    }

    #[inline(always)]
    fn value(&mut self, _: usize, value: Range<usize>) {
        self.found = Some(&self.json[value]);
    }
}

/// A name, or a JSON Pointer if it starts with `/`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The member that these names lead to, one level after another.
    pub(crate) fn at(path: Vec<String>) -> Self {
        let step = |name: &String| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        let text = match &path[..] {
            [name] if !name.starts_with('/') => name.clone(),
            _ => path.iter().map(step).collect(),
        };
        Field { text, path }
    }

    /// The names that lead to it.
    pub fn path(&self) -> &[String] {
        &self.path
    }

    /// The JSON from where the way to the field ends, if that is before the field.
    fn dead_end<'a>(&self, json: &'a [u8]) -> Option<&'a [u8]> {
        let mut rest = json.trim_ascii_start();
        for name in &self.path {
            match self.respelled_child(rest, name) {
                Ok(Some(child)) => rest = child,
                _ => return Some(rest),
            }
        }
        None
    }

    /// Whether the way to the field ends at a null, as in an outer join's result.
    pub(crate) fn is_under_null(&self, json: &[u8]) -> bool {
        self.dead_end(json).is_some_and(|rest| rest.starts_with(b"null"))
    }

    /// Whether the way to the field ends at an array, which may just be too short.
    pub(crate) fn is_beyond_array(&self, json: &[u8]) -> bool {
        self.dead_end(json).is_some_and(|rest| rest.starts_with(b"["))
    }

    /// The field's JSON text. Of two members with one name, it is the last, as in
    /// JavaScript and Python.
    #[inline]
    pub fn find<'a>(&self, json: &'a [u8]) -> Option<&'a [u8]> {
        if let ([name], true) = (&self.path[..], json.len() > WALKED_FROM && json[0] == b'{') {
            let mut search = Search { json, name: name.as_bytes(), found: None };
            if walk(json, &mut search) {
                return search.found;
            }
        }
        let mut rest = json.trim_ascii_start();
        for name in &self.path {
            rest = self.child(rest, name)?;
        }
        rest.get(..value_len(rest))
    }

    /// The same, but if no member has the very name, the one that
    /// [has it in another spelling](is_same_name) serves. It is an error if several have.
    #[inline]
    pub fn lookup<'a>(&self, json: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        match self.find(json) {
            None => self.lookup_respelled(json),
            found => Ok(found),
        }
    }

    #[inline(never)]
    fn lookup_respelled<'a>(&self, json: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        let mut rest = json.trim_ascii_start();
        for name in &self.path {
            let Some(child) = self.respelled_child(rest, name)? else { return Ok(None) };
            rest = child;
        }
        Ok(rest.get(..value_len(rest)))
    }

    /// The fields that may have been meant, where `json` lacks this one.
    pub fn alternatives(&self, json: &[u8]) -> Vec<String> {
        let mut rest = json.trim_ascii_start();
        for (depth, name) in self.path.iter().enumerate() {
            match self.respelled_child(rest, name) {
                Ok(Some(child)) => rest = child,
                _ => {
                    let names = members(rest).filter_map(|(name, _)| unquote(name).ok());
                    return names.map(|name| self.with_name(depth, &name)).collect();
                }
            }
        }
        Vec::new()
    }

    fn with_name(&self, depth: usize, name: &[u8]) -> String {
        let name = String::from_utf8_lossy(name);
        if !self.text.starts_with('/') {
            return name.into_owned();
        }
        let escaped = name.replace('~', "~0").replace('/', "~1");
        let mut names: Vec<_> = self.text.split('/').collect();
        names[depth + 1] = &escaped;
        names.join("/")
    }

    /// The JSON from a member or an element of `json` on.
    #[inline]
    fn child<'a>(&self, json: &'a [u8], name: &str) -> Option<&'a [u8]> {
        match json.first()? {
            b'{' => member(json, name),
            b'[' if self.text.starts_with('/') => elements(json).nth(name.parse().ok()?),
            _ => None,
        }
    }

    fn respelled_child<'a>(&self, json: &'a [u8], name: &str) -> Result<Option<&'a [u8]>, String> {
        if let Some(child) = self.child(json, name) {
            return Ok(Some(child));
        }
        let mut last: Option<(Cow<'_, [u8]>, _)> = None;
        for (found, value) in members(json) {
            let Some(found) = unquote(found).ok().filter(|it| is_same_name(it, name.as_bytes()))
            else {
                continue;
            };
            if let Some((other, _)) = last.filter(|(other, _)| *other != found) {
                let [a, b] = [&other, &found].map(|name| String::from_utf8_lossy(name));
                return Err(format!("the field {self} may be `{a}` or `{b}`; give the very name"));
            }
            last = Some((found, value));
        }
        Ok(last.map(|(_, value)| value))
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
    let mut last = None;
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
            last = Some(value);
            if !may_have_name(value, name) {
                break;
            }
        }
        rest = value.get(value_len(value)..)?;
    }
    last
}

/// Whether `json` has an escape, or a string with the first letter and the length of `name`. This is
/// much quicker than to go through its members.
#[inline(always)]
fn may_have_name(json: &[u8], name: &str) -> bool {
    let first = name.bytes().next().unwrap_or(b'"');
    // A member has two quotes, a colon, a value and a brace beside its name.
    let (mut at, end) = (0, json.len().saturating_sub(name.len() + 4));
    let mut found = 0;
    while at < end {
        let word = word_at(json, at);
        let opens = equal_bytes(word, b'"') & equal_bytes(word_at(json, at + 1), first);
        found |= opens & equal_bytes(word_at(json, at + 1 + name.len()), b'"');
        at += 8;
    }
    found != 0 || end > 0 && json.contains(&b'\\')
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
#[inline]
pub fn is_same_name(a: &[u8], b: &[u8]) -> bool {
    let starts_otherwise = matches!((a, b), ([x, ..], [y, ..])
        if x.is_ascii_alphanumeric() && y.is_ascii_alphanumeric() && !x.eq_ignore_ascii_case(y));
    !starts_otherwise && is_same_spelling(a, b)
}

fn is_same_spelling(a: &[u8], b: &[u8]) -> bool {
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

/// The JSON text of each element of an array.
pub fn elements(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (b'[' | b',', at_value) = past_mark(rest)? else { return None };
        let value;
        (value, rest) = at_value.split_at_checked(value_len(at_value))?;
        Some(value).filter(|value| !value.is_empty())
    })
}

/// The length of the string at the start of `json`, and whether it has an escape.
#[inline(always)]
pub(super) fn string_len(json: &[u8]) -> (usize, bool) {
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

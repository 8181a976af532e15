//! A quick proof that a line is JSON. Where it finds none, `serde_json` has the last word.

use wasmill_engine::value::words::next_escapable;

const MAX_DEPTH: u8 = 32;

/// Whether `json`, which is UTF-8, is certainly one value.
#[inline]
pub fn is_plainly_json(json: &[u8]) -> bool {
    value(json, 0, MAX_DEPTH) == Some(json.len())
}

// Each function takes the offset of a piece of JSON, and gives the offset after it.

#[inline(always)]
fn value(json: &[u8], at: usize, depth: u8) -> Option<usize> {
    let word = |word: &[u8]| json[at..].starts_with(word).then_some(at + word.len());
    match json.get(at)? {
        b'"' => string(json, at),
        b'{' => container(json, at, b'}', depth.checked_sub(1)?),
        b'[' => container(json, at, b']', depth.checked_sub(1)?),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        _ => number(json, at),
    }
}

fn container(json: &[u8], mut at: usize, close: u8, depth: u8) -> Option<usize> {
    if json.get(at + 1) == Some(&close) {
        return Some(at + 2);
    }
    let past_mark = |at: usize| at + 1 + usize::from(json.get(at + 1) == Some(&b' '));
    loop {
        at = past_mark(at);
        if close == b'}' {
            (*json.get(at)? == b'"').then_some(())?;
            at = past_mark(string(json, at).filter(|colon| json.get(*colon) == Some(&b':'))?);
        }
        at = value(json, at, depth)?;
        match *json.get(at)? {
            b',' => {}
            mark => return (mark == close).then_some(at + 1),
        }
    }
}

#[inline(always)]
fn string(json: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = next_escapable(json, at + 1);
        at += match json.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 1,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 5,
            _ => return None,
        };
    }
}

/// A number with no exponent.
#[inline(always)]
fn number(json: &[u8], at: usize) -> Option<usize> {
    let digits = |at: usize| {
        let len = json.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (len > 0).then_some(at + len)
    };
    let start = at + usize::from(json[at] == b'-');
    let point = digits(start).filter(|end| json[start] != b'0' || *end == start + 1)?;
    if json.get(point) == Some(&b'.') { digits(point + 1) } else { Some(point) }
}

//! JSON that is not a value to a line: an array of records, or objects spread over lines, or the
//! elements of a member.

use serde::de::IgnoredAny;
use wasmill_engine::Result;
use wasmill_engine::value::walk::walk;

use super::Sample;
use super::rows::{Output, Rows, Window};
use super::wrapper::{self, Wrapper};

/// Gives `json` as a record if it is valid, and skips it if it is blank. `what` names it in an error.
#[inline]
pub fn emit(line: u64, what: &str, json: &[u8], rows: &mut Rows<'_, impl Output>) -> Result {
    let value = json.trim_ascii();
    let Some(text) = rows.text(line, json)?.filter(|_| !value.is_empty()) else { return Ok(()) };
    match if walk(value, &mut ()) { Ok(IgnoredAny) } else { serde_json::from_str(text) } {
        Ok(_) => rows.record(line, value, &[]),
        Err(error) => {
            let why = error.to_string().replace(" at line 1 column", " at column");
            let may_wrap = line == 1 && error.is_eof() && value.starts_with(b"{");
            let hint = if may_wrap {
                wrapper::hint(json).unwrap_or(wrapper::HINT.into())
            } else {
                String::new()
            };
            rows.fail(line, json, format!("the {what} is not JSON: {why}{hint}"))?;
        }
    }
    Ok(())
}

/// Fails a line or a value that is longer than `max_record`, and begins with `start`.
#[cold]
pub fn overlong(line: u64, what: &str, start: &[u8], rows: &mut Rows<'_, impl Output>) -> Result {
    let hint = if line == 1 { wrapper::hint(&start[..rows.max_record]) } else { None };
    rows.overlong_with_hint(line, what, start, &hint.unwrap_or_default())
}

/// Whether input that begins with `sample` is for [`Values`], if that can be told yet.
/// `was_no_lines` says that a run which saw less of it did not take it for lines that end in LF.
pub fn is_spread(sample: Sample<'_>, was_no_lines: bool) -> Option<bool> {
    let text = sample.text.trim_ascii_start();
    let (first, later) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    let inner = text.get(1..).unwrap_or_default().trim_ascii_start();
    match (first.trim_ascii_end(), inner.first()) {
        (b"" | b"[" | b"{", None) => sample.is_whole.then_some(false),
        (b"[", _) | (b"{", Some(b'"' | b'}')) => Some(true),
        ([b'[', ..], Some(b'{' | b']')) if later.trim_ascii().is_empty() => {
            (sample.is_whole || sample.is_paused).then_some(true)
        }
        // A whole array with more after it is the first of many lines.
        ([b'[', ..], Some(b'{' | b']')) => {
            let was_spread = was_no_lines && matches!(later, [b'\n', ..] | [b'\r', b'\n', ..]);
            Some(was_spread || serde_json::from_slice::<IgnoredAny>(first).is_err())
        }
        _ => Some(false),
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    BeforeElement,
    AfterElement,
}

/// The search for the array that the job's `records` points to.
struct Search {
    pointer: Vec<String>,
    wrapper: Wrapper,
    /// Whether the wrapper in hand has had it.
    is_found: bool,
}

impl Search {
    /// Takes a byte outside the records' array, and returns the place after it.
    fn take(&mut self, byte: u8, line: u64, rows: &mut Rows<'_, impl Output>) -> Result<Place> {
        if !self.wrapper.is_open() && !matches!(byte, b'{' | b'[') {
            if byte.is_ascii_whitespace() || super::BYTE_ORDER_MARK.contains(&byte) {
                return Ok(Place::Outside);
            }
            let why = format!("it is not JSON: line {line} lacks an object or an array");
            return Err(rows.out.refuse(why));
        }
        if self.wrapper.begins_value(byte) && self.wrapper.is_at(&self.pointer) {
            self.is_found = true;
            match byte {
                b'[' => {
                    self.wrapper.pass_value();
                    return Ok(Place::BeforeElement);
                }
                // Some programs write null for an empty array.
                b'n' => {}
                _ => self.fail(line, "is no array", rows)?,
            }
        }
        self.wrapper.take(byte);
        if !self.wrapper.is_open() && !std::mem::take(&mut self.is_found) {
            self.fail(line, "is not in the value that ends here", rows)?;
        }
        Ok(Place::Outside)
    }

    #[cold]
    fn fail(&self, line: u64, why: &str, rows: &mut Rows<'_, impl Output>) -> Result {
        rows.fail(line, &[], format!("the member `/{}` of `records` {why}", self.pointer.join("/")))
    }
}

#[derive(Default)]
pub struct Values {
    search: Option<Search>,
    place: Place,
    /// The value in hand without its white space, or only its start if it is overlong.
    value: Vec<u8>,
    /// The line that it began on.
    line: u64,
    depth: u64,
    in_string: bool,
    escaped: bool,
    previous: u8,
}

fn is_punctuation(byte: u8) -> bool {
    matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':' | b'"')
}

impl Values {
    /// For the elements of the member `records` of each value. That is a name or a JSON Pointer.
    pub fn of_member(records: &str) -> Self {
        let pointer = match records.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(String::from).collect(),
            None => vec![records.replace('~', "~0").replace('/', "~1")],
        };
        let search = Search { pointer, wrapper: Wrapper::default(), is_found: false };
        Values { search: Some(search), ..Values::default() }
    }

    /// How many bytes it holds of a value that has not ended.
    pub fn held(&self) -> usize {
        self.value.len()
    }

    pub fn trim(&mut self) {
        self.value.shrink_to(2 * self.value.len());
    }

    pub fn parse(&mut self, window: &mut Window, rows: &mut Rows<'_, impl Output>) -> Result {
        while rows.out.has_room() {
            let Some(&byte) = window.rest().first() else {
                return if window.ended { self.finish(window.line, rows) } else { Ok(()) };
            };
            if self.place == Place::Outside
                && let Some(search) = &mut self.search
            {
                self.place = search.take(byte, window.line, rows)?;
            } else if self.value.is_empty() {
                self.between_values(byte, window.line, rows)?;
            } else if self.depth == 0 && !self.in_string && matches!(byte, b',' | b']') {
                self.end_value(rows)?;
                continue;
            } else {
                self.inside_value(byte, rows)?;
            }
            window.line += u64::from(byte == b'\r' || byte == b'\n' && self.previous != b'\r');
            window.at += 1;
            self.previous = byte;
        }
        Ok(())
    }

    fn between_values(&mut self, byte: u8, line: u64, rows: &mut Rows<'_, impl Output>) -> Result {
        self.place = match (self.place, byte) {
            (_, b' ' | b'\t' | b'\n' | b'\r') => return Ok(()),
            (Place::Outside, _) if super::BYTE_ORDER_MARK.contains(&byte) => return Ok(()),
            (Place::Outside, b'[') | (Place::AfterElement, b',') => Place::BeforeElement,
            (Place::BeforeElement | Place::AfterElement, b']') => Place::Outside,
            (Place::Outside, b'{') | (Place::BeforeElement, _) => {
                self.line = line;
                return self.inside_value(byte, rows);
            }
            // There is no telling where the next record begins.
            (place, _) => {
                let due =
                    if place == Place::Outside { "an object or an array" } else { "`,` or `]`" };
                return Err(rows.out.refuse(format!("it is not JSON: line {line} lacks {due}")));
            }
        };
        Ok(())
    }

    #[inline]
    fn inside_value(&mut self, byte: u8, rows: &mut Rows<'_, impl Output>) -> Result {
        let mut closes = false;
        match byte {
            // A string that is left open ends with its line, and spoils only its own value.
            b'\n' | b'\r' if self.in_string => (self.in_string, self.escaped) = (false, false),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => (closes, self.in_string) = (self.in_string, !self.in_string),
            _ if self.in_string => {}
            b' ' | b'\t' | b'\n' | b'\r' => return Ok(()),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => (closes, self.depth) = (true, self.depth.saturating_sub(1)),
            b',' | b':' => {}
            // `1 2` must not turn into `12`.
            _ if self.previous.is_ascii_whitespace()
                && self.value.last().is_some_and(|last| !is_punctuation(*last)) =>
            {
                self.push(b' ', rows)?;
            }
            _ => {}
        }
        self.push(byte, rows)?;
        if closes && self.depth == 0 { self.end_value(rows) } else { Ok(()) }
    }

    #[inline]
    fn push(&mut self, byte: u8, rows: &mut Rows<'_, impl Output>) -> Result {
        if self.value.len() <= rows.max_record {
            self.value.push(byte);
            if self.value.len() > rows.max_record {
                return overlong(self.line, "value", &self.value, rows);
            }
        }
        Ok(())
    }

    fn end_value(&mut self, rows: &mut Rows<'_, impl Output>) -> Result {
        if self.value.len() <= rows.max_record {
            emit(self.line, "value", &self.value, rows)?;
        }
        self.value.clear();
        if self.place != Place::Outside {
            self.place = Place::AfterElement;
        }
        Ok(())
    }

    fn finish(&mut self, last_line: u64, rows: &mut Rows<'_, impl Output>) -> Result {
        let Values { search, place, value, line, .. } = std::mem::take(self);
        let is_wrapper_open = search.is_some_and(|search| search.wrapper.is_open());
        match &value[..value.len().min(rows.max_record)] {
            [] if place == Place::Outside && is_wrapper_open => rows.fail(
                last_line,
                &[],
                "the input ends before the value around `records` does".into(),
            ),
            [] if place == Place::Outside => Ok(()),
            [] => rows.fail(last_line, &[], "the input ends before the array's `]`".into()),
            start => rows.fail(line, start, "the input ends before this JSON value does".into()),
        }
    }
}

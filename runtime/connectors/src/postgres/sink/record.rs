//! Records in a batch, and what each asks of the table.

use wasmill_abi::attr::{self, Attrs};
use wasmill_abi::{Frame, Frames, Parts, ValueType};
use wasmill_engine::value::{eight_bytes, members, unquote};

use super::settings::Target;

/// A batch has a frame for each record, after a byte that is its value's index here.
const TYPES: [ValueType; 5] =
    [ValueType::Text, ValueType::Json, ValueType::I64, ValueType::F64, ValueType::Bytes];

/// The column for a value that is no object.
pub const VALUE: &str = "value";
/// The columns for a record's [`envelope`](Record::envelope).
pub const ENVELOPE: [&str; 3] = ["key", "window_start", "window_end"];

/// Whether only a member of an object can fill this column.
pub fn is_for_a_member(column: &str) -> bool {
    column != VALUE && !ENVELOPE.contains(&column)
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// How many records of its batch come before it.
    pub position: usize,
    pub frame: Frame<'a>,
    value_type: ValueType,
}

/// What goes into one column.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Json(&'a [u8]),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Integer(i64),
    Float(f64),
    /// Epoch milliseconds.
    Time(i64),
}

/// What goes into one row.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Object(&'a [u8]),
    Single(Value<'a>),
}

pub enum Request<'a> {
    Write(Body<'a>),
    /// The row may have had another key before.
    Update {
        before: Body<'a>,
        after: Body<'a>,
    },
    Delete(Body<'a>),
    Truncate,
}

/// Adds the records among `frames` to a batch.
pub fn append(frames: &[u8], value_type: ValueType, batch: &mut Vec<u8>) {
    let code = TYPES.iter().position(|it| *it == value_type).unwrap_or_default();
    for record in Frames::new(frames).filter(Frame::is_record) {
        batch.push(code as u8);
        batch.extend_from_slice(record.bytes());
    }
}

pub fn read(mut batch: &[u8]) -> impl Iterator<Item = Record<'_>> {
    (0..).map_while(move |position| {
        let (code, rest) = batch.split_first()?;
        let frame = Frame::parse(rest)?;
        batch = &rest[frame.bytes().len()..];
        Some(Record { position, frame, value_type: *TYPES.get(usize::from(*code))? })
    })
}

/// An earlier run's batch, unless it is damaged. That run's positions would name the wrong inputs.
pub fn without_positions(batch: &[u8]) -> Option<Vec<u8>> {
    let (mut copy, mut attrs, mut len) = (Vec::with_capacity(batch.len()), Vec::new(), 0);
    for Record { frame, .. } in read(batch) {
        attrs.clear();
        for (tag, body) in frame.attrs().filter(|(tag, _)| *tag != attr::POSITION) {
            attr::write(&mut attrs, tag, body);
        }
        copy.push(batch[len]);
        Parts { attrs: &attrs, ..frame.into() }.write(&mut copy);
        len += 1 + frame.bytes().len();
    }
    (len == batch.len()).then_some(copy)
}

impl<'a> Record<'a> {
    pub fn attrs(&self) -> Attrs<'a> {
        self.frame.attrs()
    }

    /// Its key, and its window's start and end.
    pub fn envelope(&self) -> [Option<Value<'a>>; 3] {
        let window = self.attrs().window();
        let [start, end] = [window.map(|it| it.start), window.map(|it| it.end)];
        [self.frame.key().map(Value::Bytes), start.map(Value::Time), end.map(Value::Time)]
    }

    /// If `parses_text`, text that is a JSON object counts as one.
    pub fn request(&self, target: &Target, parses_text: bool) -> Result<Request<'a>, String> {
        let body = self.body(parses_text || target.changes || target.delete.is_some());
        if target.changes {
            return change(body);
        }
        let Some(flag) = &target.delete else { return Ok(Request::Write(body)) };
        match body.member(flag) {
            Some(b"true") => Ok(Request::Delete(body)),
            Some(b"false" | b"null") | None => Ok(Request::Write(body)),
            Some(_) => Err(format!("the member `{flag}` is neither true nor false")),
        }
    }

    fn body(&self, parses_text: bool) -> Body<'a> {
        let Some(value) = self.frame.value() else { return Body::Single(Value::Json(b"null")) };
        let is_object = || {
            value.trim_ascii_start().starts_with(b"{")
                && serde_json::from_slice::<serde::de::IgnoredAny>(value).is_ok()
        };
        match self.value_type {
            ValueType::Json => Body::from_json(value.trim_ascii()),
            ValueType::Text if parses_text && is_object() => Body::Object(value.trim_ascii()),
            ValueType::Text => Body::Single(Value::Text(value)),
            ValueType::Bytes => Body::Single(Value::Bytes(value)),
            ValueType::I64 => Body::Single(Value::Integer(i64::from_le_bytes(eight_bytes(value)))),
            ValueType::F64 => Body::Single(Value::Float(f64::from_le_bytes(eight_bytes(value)))),
        }
    }
}

impl<'a> Body<'a> {
    fn from_json(json: &'a [u8]) -> Self {
        if json.starts_with(b"{") { Body::Object(json) } else { Body::Single(Value::Json(json)) }
    }

    fn member(self, wanted: &str) -> Option<&'a [u8]> {
        let Body::Object(json) = self else { return None };
        let is_wanted = |name| unquote(name).is_ok_and(|name| *name == *wanted.as_bytes());
        members(json).find(|(name, _)| is_wanted(name)).map(|(_, value)| value.trim_ascii())
    }
}

/// Reads `{"op": ..., "before": ..., "after": ...}`.
fn change(body: Body<'_>) -> Result<Request<'_>, String> {
    let row = |name| body.member(name).filter(|json| json.starts_with(b"{")).map(Body::Object);
    match (body.member("op").unwrap_or_default(), row("before"), row("after")) {
        (b"\"update\"", Some(before), Some(after)) => Ok(Request::Update { before, after }),
        (b"\"insert\"" | b"\"update\"", _, Some(after)) => Ok(Request::Write(after)),
        (b"\"delete\"", Some(before), _) => Ok(Request::Delete(before)),
        (b"\"truncate\"", ..) => Ok(Request::Truncate),
        _ => Err("it is no change: `op` must be \"insert\" or \"update\" with a row in `after`, \
                  \"delete\" with one in `before`, or \"truncate\""
            .into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_of_version_1_is_read() {
        let batch = b"\x01\x00\x01\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00k{}";
        let [record] = read(batch).collect::<Vec<_>>()[..] else { panic!("not one record") };
        assert_eq!(record.frame.key(), Some(&b"k"[..]));
        assert!(matches!(record.body(false), Body::Object(b"{}")));
        assert_eq!(without_positions(batch).unwrap(), batch);
        assert_eq!(without_positions(&batch[..batch.len() - 1]), None);
    }
}

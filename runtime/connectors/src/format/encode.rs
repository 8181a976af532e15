//! Writes records as lines.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wasmill_abi::{Frame, Frames, ValueType, append};
use wasmill_engine::value::{eight_bytes, write_text};
use wasmill_sandbox::as_utf8;

use super::table::{self, Table};
use super::{Format, Writing};

/// How a sink writes records.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// The format.
    pub format: Format,
    /// Whether key, time and window go with the value.
    pub envelope: bool,
}

impl Encoding {
    /// Appends a line for each record in `frames`. A CSV row gets no header.
    pub fn encode(self, frames: &[u8], value_type: ValueType, out: &mut Vec<u8>) {
        for record in Frames::new(frames).filter(Frame::is_record) {
            match (self.format, self.envelope) {
                (Format::Text | Format::Bytes, _) => text(record, value_type, self.envelope, out),
                (Format::Jsonl, true) => envelope(record, value_type, out),
                (Format::Jsonl, false) => json_value(record.value(), value_type, out),
                (Format::Csv, _) => {
                    Table::new(&Writing::default(), self.envelope)
                        .write_alone(record, value_type, out);
                    continue;
                }
            }
            out.push(b'\n');
        }
    }

    /// Finds mistakes in a sink's settings. An error is a job file's key and what is wrong with it.
    pub(crate) fn check(self, settings: &Writing) -> Result<(), (&'static str, String)> {
        settings.check(self.format)?;
        table::zone(settings).map(drop).map_err(|why| ("zone", why))
    }
}

/// Writes one file or stream, whose CSV has one header.
pub(crate) enum Encoder {
    Lines(Encoding),
    Table(Box<Table>),
}

impl Encoder {
    /// `zone` is that of the windows upstream, which the settings may overrule.
    pub fn new(encoding: Encoding, settings: &Writing, zone: Option<&str>) -> Self {
        let zone = settings.zone.as_deref().or(zone).map(String::from);
        let settings = &Writing { zone, ..settings.clone() };
        match encoding.format {
            Format::Csv => Encoder::Table(Box::new(Table::new(settings, encoding.envelope))),
            _ => Encoder::Lines(encoding),
        }
    }

    /// Appends what comes before any record.
    pub fn begin(&mut self, out: &mut Vec<u8>) {
        if let Encoder::Table(table) = self {
            table.begin(out);
        }
    }

    /// Appends the records in `frames`, up to one that cannot be written. The error says why.
    pub fn encode(
        &mut self,
        frames: &[u8],
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> std::io::Result<()> {
        match self {
            Encoder::Lines(encoding) => encoding.encode(frames, value_type, out),
            Encoder::Table(table) => {
                for record in Frames::new(frames).filter(Frame::is_record) {
                    table.write(record, value_type, out).map_err(std::io::Error::other)?;
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn text(record: Frame<'_>, value_type: ValueType, with_key: bool, out: &mut Vec<u8>) {
    if let Some(key) = record.key().filter(|_| with_key) {
        on_one_line(key, b'\t', out);
        out.push(b'\t');
    }
    match (record.value(), value_type) {
        (None, _) => {}
        (Some(value), ValueType::I64 | ValueType::F64) => write_text(value_type, value, out),
        (Some(value), ValueType::Json) => json_on_one_line(value, out),
        (Some(value), _) => on_one_line(value, b'\n', out),
    }
}

/// Spells out line breaks and `also`, so that one record cannot pass for two.
#[inline]
fn on_one_line(mut text: &[u8], also: u8, out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr3(b'\n', b'\r', also, text) {
        out.extend_from_slice(&text[..at]);
        out.extend(text[at].escape_ascii());
        text = &text[at + 1..];
    }
    append(out, text);
}

/// In valid JSON a line break can only be space between tokens.
fn json_on_one_line(json: &[u8], out: &mut Vec<u8>) {
    match memchr::memchr2(b'\n', b'\r', json) {
        None => out.extend_from_slice(json),
        Some(_) => out.extend(json.iter().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
    }
}

fn envelope(record: Frame<'_>, value_type: ValueType, out: &mut Vec<u8>) {
    let is_text = |bytes| as_utf8(bytes).is_some();
    out.push(b'{');
    if let Some(key) = record.key() {
        out.extend_from_slice(if is_text(key) { b"\"key\":" } else { b"\"key_base64\":" });
        json_string(key, out);
        out.push(b',');
    }
    let is_binary =
        value_type == ValueType::Bytes && record.value().is_some_and(|value| !is_text(value));
    out.extend_from_slice(if is_binary { b"\"value_base64\":" } else { b"\"value\":" });
    json_value(record.value(), value_type, out);
    let window = record.attrs().window();
    let times = [
        (",\"time\":", record.time()),
        (",\"window_start\":", window.map(|window| window.start)),
        (",\"window_end\":", window.map(|window| window.end)),
    ];
    for (name, time) in times {
        if let Some(time) = time {
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(itoa::Buffer::new().format(time).as_bytes());
        }
    }
    out.push(b'}');
}

fn json_value(value: Option<&[u8]>, value_type: ValueType, out: &mut Vec<u8>) {
    match (value, value_type) {
        (None, _) => out.extend_from_slice(b"null"),
        (Some(value), ValueType::I64) => write_text(value_type, value, out),
        (Some(value), ValueType::F64) => {
            let number = serde_json::Value::from(f64::from_le_bytes(eight_bytes(value)));
            out.extend(number.to_string().bytes());
        }
        (Some(value), ValueType::Json) => json_on_one_line(value, out),
        (Some(value), ValueType::Text | ValueType::Bytes) => json_string(value, out),
    }
}

/// Bytes that are not UTF-8 are written in base64.
fn json_string(bytes: &[u8], out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    let _ = match as_utf8(bytes) {
        Some(text) => serde_json::to_writer(out, text),
        None => serde_json::to_writer(out, &BASE64_STANDARD.encode(bytes)),
    };
}

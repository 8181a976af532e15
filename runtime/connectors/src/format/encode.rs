//! Writes records as lines.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wasmill_abi::{Frame, Frames, ValueType, append};
use wasmill_engine::connector::Check;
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
                (Format::Text | Format::Bytes | Format::Avro | Format::Protobuf, _) => {
                    text(record, value_type, self.envelope, out)
                }
                (Format::Jsonl | Format::Parquet, true) => envelope(record, value_type, out),
                (Format::Jsonl | Format::Parquet, false) => {
                    json_value(record.value(), value_type, out)
                }
                (Format::Csv, _) => {
                    Table::new(&Writing::default(), self.envelope, false)
                        .write_alone(record, value_type, out);
                    continue;
                }
            }
            out.push(b'\n');
        }
    }

    /// Finds mistakes in a sink's settings. An error is a job file's key and what is wrong with it.
    pub(crate) fn check(self, settings: &Writing) -> Check {
        settings.check(self.format)?;
        table::zone(settings.zone.as_deref()).map(drop).map_err(|why| ("zone", why))
    }
}

/// Writes one file or stream, whose CSV has one header.
pub(crate) enum Encoder {
    Lines(Encoding),
    Table(Box<Table>),
}

impl Encoder {
    /// `zone` is that of the windows upstream, which the settings may overrule.
    pub fn new(
        encoding: Encoding,
        settings: &Writing,
        zone: Option<&str>,
        is_resumed: bool,
    ) -> Self {
        let zone = settings.zone.as_deref().or(zone).map(String::from);
        let settings = &Writing { zone, ..settings.clone() };
        match encoding.format {
            Format::Csv => {
                Encoder::Table(Box::new(Table::new(settings, encoding.envelope, is_resumed)))
            }
            _ => Encoder::Lines(encoding),
        }
    }

    /// Appends what comes before any record.
    pub fn begin(&mut self, out: &mut Vec<u8>) {
        if let Encoder::Table(table) = self {
            table.begin(out);
        }
    }

    /// Fails if the records have ended, and none had one of CSV's `columns`.
    pub fn finish(&self) -> std::io::Result<()> {
        match self {
            Encoder::Lines(_) => Ok(()),
            Encoder::Table(table) => table.check.finish().map_err(std::io::Error::other),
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
        (Some(value), ValueType::Json) if may_break(value, b'\n') => {
            let mut json = Vec::new();
            json_on_one_line(value, &mut json);
            spell_out(&json, b'\n', out);
        }
        (Some(value), ValueType::Json) => append(out, value),
        (Some(value), _) => on_one_line(value, b'\n', out),
    }
}

/// Spells out line breaks and `also`, so that one record cannot pass for two.
#[inline]
fn on_one_line(text: &[u8], also: u8, out: &mut Vec<u8>) {
    if may_break(text, also) { spell_out(text, also, out) } else { append(out, text) }
}

/// Whether `text` has `also`, or a byte that a line break may end in. With no branch for each
/// byte, it compiles to vector instructions.
#[inline(always)]
fn may_break(text: &[u8], also: u8) -> bool {
    text.iter().fold(false, |found, &byte| {
        found
            | (byte.wrapping_sub(0x0a) < 0x15)
            | (byte == also)
            | (byte == 0x85)
            | (byte | 1 == 0xa9)
    })
}

/// The line breaks are those of Python's `splitlines`. Their spellings are also JSON's.
fn spell_out(text: &[u8], also: u8, out: &mut Vec<u8>) {
    let mut copied = 0;
    for (at, &byte) in text.iter().enumerate() {
        let (len, code) = match (&text[..at], byte) {
            (_, 0x0a..=0x0d | 0x1c..=0x1e) => (1, u32::from(byte)),
            ([.., 0xc2], 0x85) => (2, 0x85),
            ([.., 0xe2, 0x80], 0xa8 | 0xa9) => (3, 0x2028 + u32::from(byte & 1)),
            _ if byte == also => (1, u32::from(byte)),
            _ => continue,
        };
        out.extend_from_slice(&text[copied..at + 1 - len]);
        match byte {
            b'\n' | b'\r' | b'\t' => out.extend(byte.escape_ascii()),
            _ => out.extend(format!("\\u{code:04x}").bytes()),
        }
        copied = at + 1;
    }
    out.extend_from_slice(&text[copied..]);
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

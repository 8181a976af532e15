//! The formats and checks, for an engine that does its own reading and writing.

use wasmill_engine::{Error, Result};
use wasmill_sandbox::as_utf8;

use crate::format::{Bookmark, DecodeStatus, Decoder, Input, Output};
use crate::schema::{FRAMED, is_framed};
use crate::{Format, Reading};

/// How many bytes of rows make a batch. Compressed input may hold any number.
const BATCH: usize = 64 << 10;

/// The format that a file's ending suggests.
pub fn format_of(path: &str) -> Format {
    Format::of_path(path)
}

/// Whether the `value` of a Kafka record is of the format's type.
#[inline]
pub fn check_value(format: Format, value: &[u8]) -> Result<(), String> {
    if format == Format::Bytes {
        return Ok(());
    }
    // Such a value is often valid UTF-8.
    if is_framed(value) {
        return Err(format!(
            "{FRAMED}; set `format = \"avro\"` or `\"protobuf\"` and `registry`, or `format = \"bytes\"`"
        ));
    }
    let text = as_utf8(value).ok_or("the value is not UTF-8; `format = \"bytes\"` takes any")?;
    if format == Format::Jsonl {
        serde_json::from_str::<serde::de::IgnoredAny>(text)
            .map_err(|error| format!("the value is not JSON: {error}"))?;
    }
    Ok(())
}

/// Cuts the bytes of a file or a connection into rows, as the sources here do.
pub struct RowReader(Decoder);

impl RowReader {
    /// A reader at the start of its input.
    pub fn new(format: Format, max_record: usize) -> Self {
        RowReader(Decoder::new(format, &Reading::default(), max_record, Bookmark::default()))
    }

    /// Gives it more, once it has no rows left. With `pauses`, it holds no row back for what follows.
    pub fn push(&mut self, bytes: Vec<u8>, pauses: bool) {
        self.0.push(bytes, if pauses { Input::Paused } else { Input::Open });
    }

    /// Says that the input has ended, once it has no rows left.
    pub fn end(&mut self) {
        self.0.push(Vec::new(), Input::Ended);
    }

    /// The next rows, which are none if it needs more input. Each is its line (`u64`), its bytes, and
    /// why it is no record, which is empty if it is one. The latter two follow their lengths (`u32`).
    pub fn rows(&mut self) -> Result<Vec<u8>> {
        let mut batch = Batch(Vec::new());
        while batch.has_room() && self.0.run(&mut batch)? == DecodeStatus::Busy {}
        Ok(batch.0)
    }
}

struct Batch(Vec<u8>);

impl Batch {
    fn add(&mut self, line: u64, bytes: &[u8], why: &str) {
        self.0.extend(line.to_le_bytes());
        for part in [bytes, why.as_bytes()] {
            self.0.extend((part.len() as u32).to_le_bytes());
            self.0.extend_from_slice(part);
        }
    }
}

impl Output for Batch {
    fn has_room(&self) -> bool {
        self.0.len() < BATCH
    }

    fn record(&mut self, line: u64, value: &[u8], _: &[u8]) {
        self.add(line, value, "");
    }

    fn fail(&mut self, line: u64, input: &[u8], why: String) -> Result {
        self.add(line, input, &why);
        Ok(())
    }

    fn refuse(&self, why: String) -> Error {
        Error::Invalid(why)
    }

    /// Only CSV and input that is cut off give warnings.
    fn warn(&mut self, _: String) {}
}

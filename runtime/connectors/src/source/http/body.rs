//! Decodes a whole body, which gives all of its records or none.

use std::io;

use hyper::StatusCode;
use serde::de::IgnoredAny;
use wasmill_engine::connector::RowCheck;
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

use super::records::Record;
use super::refusal::Refusal;
use crate::format::{Bookmark, DecodeStatus, Decoder, Decompressor, Input, Output, Signature};
use crate::{Format, Reading};

pub struct BodyDecoder {
    pub format: Format,
    pub reading: Reading,
    pub max_record: usize,
    pub max_body: usize,
    /// The most bytes that a body's records may have. CSV repeats its header in each.
    pub max_decoded: usize,
}

/// The records of one body.
#[derive(Default)]
pub struct Decoded {
    pub records: Vec<u8>,
    pub count: usize,
    /// The first guess that the decoder told of.
    pub warning: Option<String>,
}

pub fn is_compressed(body: &[u8]) -> bool {
    matches!(Signature::of(body), Signature::Compressed(_))
}

pub fn too_large(what: &str, max_body: usize) -> Refusal {
    let why = format!("{what} is larger than the `max_body` limit of {}", Size(max_body));
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
}

impl BodyDecoder {
    pub fn decode(&self, mut body: Vec<u8>, check: Option<&RowCheck>) -> Result<Decoded, Refusal> {
        if is_compressed(&body) {
            body = self.decompress(body)?;
        }
        if self.format == Format::Jsonl && self.reading.records.is_none() {
            mark_spread_value(&mut body);
        }
        let mut decoder =
            Decoder::new(self.format, &self.reading, self.max_record, Bookmark::default());
        decoder.push(body, Input::Ended);
        let mut out = Collector {
            decoded: Decoded::default(),
            limit: self.max_decoded,
            check,
            refusal: None,
        };
        loop {
            let status = decoder.run(&mut out);
            match (out.refusal.take(), status) {
                (Some(refusal), _) => return Err(refusal),
                (None, Err(error)) => return Err(Refusal::bad_request(error.to_string())),
                (None, Ok(DecodeStatus::Busy)) => {}
                (None, Ok(DecodeStatus::Hungry | DecodeStatus::Done)) => return Ok(out.decoded),
            }
        }
    }

    /// The decoder would do this too, but with no limit on the result.
    fn decompress(&self, body: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let (mut decompressor, mut plain) = (Decompressor::new(true), Vec::new());
        decompressor.push(body);
        while let Some(piece) = decompressor.next(true) {
            if plain.len() + piece.len() > self.max_body {
                return Err(too_large("the decompressed body", self.max_body));
            }
            plain.extend(piece);
        }
        let twice = || is_compressed(&plain).then(|| "it is compressed twice".to_owned());
        match decompressor.damage().or_else(twice) {
            Some(why) => Err(Refusal::bad_request(format!("cannot read the body: {why}"))),
            None => Ok(plain),
        }
    }
}

/// The decoder reads streams, and knows a value of several lines by a bracket alone on its first.
/// With the whole body at hand, any other layout of one value can be told from JSON Lines too.
fn mark_spread_value(body: &mut Vec<u8>) {
    let start = body.len() - body.trim_ascii_start().len();
    if let [b'{' | b'[', rest @ ..] = body.trim_ascii()
        && let Some(line_end) = memchr::memchr(b'\n', rest)
        && !rest[..line_end].trim_ascii().is_empty()
        && serde_json::from_slice::<IgnoredAny>(body).is_ok()
    {
        body.insert(start + 1, b'\n');
    }
}

struct Collector<'a> {
    decoded: Decoded,
    limit: usize,
    check: Option<&'a RowCheck>,
    refusal: Option<Refusal>,
}

impl Collector<'_> {
    fn refuse_line(&mut self, line: u64, why: &str) {
        self.refusal.get_or_insert_with(|| Refusal::bad_request(format!("line {line}: {why}")));
    }
}

impl Output for Collector<'_> {
    fn has_room(&self) -> bool {
        self.refusal.is_none()
    }

    fn record(&mut self, line: u64, value: &[u8], marks: &[u8]) {
        if let Some(Err(why)) = self.check.map(|check| check(value, marks)) {
            return self.refuse_line(line, &why);
        }
        let line = line.try_into().unwrap_or(u32::MAX);
        Record { line, value, marks }.write(&mut self.decoded.records);
        self.decoded.count += 1;
        if self.decoded.records.len() > self.limit {
            let why = format!("the body's records add up to more than {}", Size(self.limit));
            self.refusal = Some(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
    }

    fn fail(&mut self, line: u64, _input: &[u8], why: String) -> Result {
        self.refuse_line(line, &why);
        Ok(())
    }

    fn refuse(&self, why: String) -> Error {
        Error::io("cannot read the body")(io::Error::other(why))
    }

    fn warn(&mut self, what: String) {
        self.decoded.warning.get_or_insert(what);
    }
}

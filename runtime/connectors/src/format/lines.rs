//! Cuts bytes into records, wherever the reads happen to end.

use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::Result;
use wasmill_engine::connector::SourceOutput;
use wasmill_sandbox::{Size, as_utf8};

use super::Format;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How much of an overlong line its error shows.
const EXCERPT: usize = 1024;

pub struct LineDecoder {
    format: Format,
    max_record: usize,
    origin: u32,
    /// How many lines have ended, a skipped first one included. Positions count from here.
    lines: u64,
    /// The offsets of the line in hand and of the next byte.
    line_start: u64,
    offset: u64,
    /// What has come of the line in hand.
    partial: Vec<u8>,
    /// Whether the line in hand is overlong, or another split's, and is dropped as it comes.
    skipping: bool,
}

impl LineDecoder {
    /// Takes the lines that begin at `start` or later, from bytes that begin one before it.
    pub fn new(format: Format, max_record: usize, origin: u32, start: u64) -> Self {
        let offset = start.saturating_sub(1);
        let (partial, skipping) = (Vec::new(), start > 0);
        LineDecoder {
            format,
            max_record,
            origin,
            lines: 0,
            line_start: offset,
            offset,
            partial,
            skipping,
        }
    }

    /// The `start` of a split that would go on from here.
    pub fn resume_at(&self) -> u64 {
        self.line_start + u64::from(self.skipping)
    }

    /// Emits lines while `out` has room. Returns how many bytes it took.
    pub fn decode(&mut self, bytes: &[u8], out: &mut SourceOutput<'_>) -> Result<usize> {
        if self.offset == 0
            && !self.skipping
            && let Some((what, tool)) = foreign_encoding(bytes)
        {
            let cause = std::io::Error::other(format!(
                "it is {what}, and must be plain UTF-8; convert it with `{tool}`"
            ));
            return Err(out.unreadable(self.origin, cause));
        }
        let mut taken = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            if !out.has_room() {
                return Ok(taken);
            }
            let line = &bytes[taken..end];
            taken = end + 1;
            self.offset += line.len() as u64 + 1;
            self.end_line(line, out)?;
        }
        let rest = &bytes[taken..];
        self.offset += rest.len() as u64;
        if !self.skipping {
            self.partial.extend_from_slice(rest);
            if self.partial.len() > self.max_record + BYTE_ORDER_MARK.len() + 1 {
                let line = std::mem::take(&mut self.partial);
                self.skipping = true;
                self.emit(&line, out)?;
            }
        }
        Ok(bytes.len())
    }

    /// The reading was cut off, so the line in hand is half of one, and must not pass for a record.
    pub fn abandon(&mut self) {
        if let len @ 1.. = std::mem::take(&mut self.partial).len() {
            tracing::warn!("stopped inside a line, whose first {len} bytes are dropped");
        }
    }

    /// Emits a last line that has no newline.
    pub fn finish(&mut self, out: &mut SourceOutput<'_>) -> Result {
        let only_a_mark = self.line_start == 0 && self.partial == BYTE_ORDER_MARK;
        self.skipping |= self.partial.is_empty() || only_a_mark;
        self.end_line(&[], out)
    }

    #[inline]
    fn end_line(&mut self, last_piece: &[u8], out: &mut SourceOutput<'_>) -> Result {
        if std::mem::take(&mut self.skipping) {
            self.partial.clear();
        } else if self.partial.is_empty() {
            self.emit(last_piece, out)?;
        } else {
            let mut line = std::mem::take(&mut self.partial);
            line.extend_from_slice(last_piece);
            self.emit(&line, out)?;
        }
        self.lines += 1;
        self.line_start = self.offset;
        Ok(())
    }

    #[inline]
    fn emit(&self, mut line: &[u8], out: &mut SourceOutput<'_>) -> Result {
        // Files that were joined have marks further on too, which JSON has no use for.
        if self.line_start == 0 || self.format == Format::Jsonl {
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        line = line.strip_suffix(b"\r").unwrap_or(line);
        let attrs = &Position { origin: self.origin, offset: self.lines + 1 }.encode();
        let record = |value| Parts { attrs, ..Parts::record(value) };
        if line.len() > self.max_record {
            let why = format!(
                "the line is longer than the `max_record` limit of {}",
                Size(self.max_record)
            );
            let excerpt = &line[..line.len().min(EXCERPT)];
            let whole_chars = excerpt.utf8_chunks().next().map(|chunk| chunk.valid().as_bytes());
            return out.fail(record(whole_chars.unwrap_or_default()), why);
        }
        let Some(text) = as_utf8(line) else {
            return out.fail(record(line), "the line is not UTF-8".into());
        };
        match self.format {
            Format::Text => out.emit(record(line)),
            Format::Jsonl if line.trim_ascii().is_empty() => {}
            Format::Jsonl => match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) => out.emit(record(line.trim_ascii())),
                Err(error) => {
                    let mut why = error.to_string().replace(" at line 1 column", " at column");
                    if self.line_start == 0 && error.is_eof() {
                        why += "; each value must be on one line, as `jq -c '.[]'` puts an array's";
                    }
                    return out.fail(record(line), format!("the line is not JSON: {why}"));
                }
            },
        }
        Ok(())
    }
}

/// What input that starts with `bytes` is, if cutting it into lines would give nonsense that may
/// well pass for text, and the tool that converts it.
fn foreign_encoding(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    let marked = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    match bytes {
        [0x1f, 0x8b, 8, ..] => Some(("compressed", "zcat")),
        _ if marked && bytes.iter().take(256).any(|byte| *byte == 0) => {
            Some(("UTF-16", "iconv -f UTF-16"))
        }
        [1..=255, 0, 1..=255, 0, 1..=255, 0, ..] => Some(("UTF-16", "iconv -f UTF-16LE")),
        [0, 1..=255, 0, 1..=255, 0, 1..=255, ..] => Some(("UTF-16", "iconv -f UTF-16BE")),
        _ => None,
    }
}

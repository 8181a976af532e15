//! The one way from bytes to records, for files, sockets and standard input:
//! bytes, less compression, as UTF-8, cut into rows. Where the reads happen to end makes no difference.

mod charset;
mod compression;
mod csv;
mod json;
mod last_line;
mod lines;
mod rows;
mod wrapper;

use charset::Charset;
pub use charset::text_of;
pub use compression::{Compression, Decompressor, Signature};
pub use csv::first_row;
use lines::Lines;
pub use rows::Output;
use rows::{RowId, Rows, Window};
use wasmill_engine::Result;

use super::settings::{Format, Reading};

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How much text may be looked at to tell how the input is laid out.
pub const SAMPLE: usize = 256 << 10;

/// What may follow the bytes that a decoder has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// More, soon.
    Open,
    /// More, but there is no telling when. Rows are not held back to see more of the layout.
    Paused,
    /// Nothing.
    Ended,
    /// Nothing, since the reading was stopped. Half a row must not pass for a record.
    Cut,
}

/// What a decoder needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeStatus {
    /// Another turn.
    Busy,
    /// More bytes, or word that there are none.
    Hungry,
    /// Nothing.
    Done,
}

/// A place to go on from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    /// The lines that begin at this offset or later are to be read. It moves only in plain UTF-8
    /// lines, since other input cannot be understood without what came before.
    pub start: u64,
    /// In such other input, the last row that has been given. All up to it are read again and dropped.
    pub done: Option<RowId>,
}

/// The start of the text, from which its layout is told.
#[derive(Clone, Copy)]
struct Sample<'a> {
    text: &'a [u8],
    /// The line that it begins on.
    line: u64,
    /// Whether it will grow no more, and whether that is because the input has ended.
    is_whole: bool,
    is_all: bool,
    is_paused: bool,
    is_followed: bool,
}

enum Parser {
    Lines(Lines),
    Values(json::Values),
    Csv(Box<csv::Csv>),
}

pub struct Decoder {
    format: Format,
    settings: Reading,
    max_record: usize,
    from: Bookmark,
    input: Input,
    decompressor: Decompressor,
    charset: Charset,
    window: Window,
    /// Whether all text has reached the window: all that there is for now, and all for good.
    paused: bool,
    drained: bool,
    preamble: csv::Preamble,
    /// `None` until the layout is known.
    parser: Option<Parser>,
    last: RowId,
    /// Whether it reads a growing file. A resume sees more of that, and must find the same rows.
    pub is_followed: bool,
    /// Whether [`Decoder::end_line`] has made up a line end, and whether the real one is awaited.
    has_false_end: bool,
    skips_line: bool,
}

impl Decoder {
    /// Its bytes must begin one before `from.start`, unless that is 0. The first of them is on line 1.
    pub fn new(format: Format, settings: &Reading, max_record: usize, from: Bookmark) -> Self {
        let from_start = from.start == 0;
        Decoder {
            format,
            settings: settings.clone(),
            max_record,
            from,
            input: Input::Open,
            decompressor: Decompressor::new(from_start),
            charset: Charset::new(settings.charset(), from_start),
            window: Window { text: Vec::new(), at: 0, dropped: 0, line: 1, ended: false },
            paused: false,
            drained: false,
            preamble: csv::Preamble::default(),
            parser: (!from_start && format != Format::Csv && settings.records.is_none())
                .then(|| Parser::Lines(Lines::amid(format == Format::Jsonl))),
            last: RowId::default(),
            is_followed: false,
            has_false_end: false,
            skips_line: false,
        }
    }

    /// Whether input that begins with `head` can be read from any line on, and so be cut up.
    /// `head` must be longer than [`SAMPLE`].
    pub fn can_cut(format: Format, settings: &Reading, head: Vec<u8>) -> bool {
        let mut decoder = Decoder::new(format, settings, usize::MAX, Bookmark::default());
        decoder.push(head, Input::Open);
        while decoder.window.text.len() < SAMPLE && decoder.fill() == Ok(true) {}
        decoder.parser = decoder.sniff().ok().flatten();
        decoder.resume_at().is_some()
    }

    /// Gives a hungry decoder `bytes`, which may be none, and says what follows them.
    pub fn push(&mut self, bytes: Vec<u8>, then: Input) {
        self.skips_line |= !bytes.is_empty() && std::mem::take(&mut self.has_false_end);
        self.decompressor.push(bytes);
        (self.input, self.paused) = (then, false);
    }

    /// The place after the last row that `run` gave.
    pub fn bookmark(&self) -> Bookmark {
        match self.resume_at() {
            _ if self.last < self.from.done.unwrap_or_default() => self.from,
            Some(start) => Bookmark { start, done: None },
            None => Bookmark { done: Some(self.last).filter(|last| last.0 > 0), ..self.from },
        }
    }

    /// How many of its lines end before the byte that a decoder made from its bookmark begins with.
    pub fn lines_before_bookmark(&self) -> u64 {
        match &self.parser {
            Some(Parser::Lines(lines)) if self.bookmark().start != self.from.start => {
                lines.before_resume(&self.window)
            }
            _ => 0,
        }
    }

    /// How many bytes it holds that are no row yet.
    pub fn held(&self) -> usize {
        let value = if let Some(Parser::Values(values)) = &self.parser { values.held() } else { 0 };
        value + self.window.rest().len()
    }

    /// Whether it holds part of a row. A CSV header that waits for its first row is none.
    pub fn is_inside_row(&self) -> bool {
        let is_one_line = || memchr::memchr(b'\n', self.window.rest()) == Some(self.held() - 1);
        self.held() > 0 && !(self.format == Format::Csv && self.parser.is_none() && is_one_line())
    }

    /// Gives back the memory that a hungry decoder can do without, where there are many.
    pub fn trim(&mut self) {
        if self.input != Input::Paused {
            return;
        }
        self.window.text.shrink_to(2 * self.window.text.len());
        self.decompressor.trim();
        match &mut self.parser {
            Some(Parser::Values(values)) => values.trim(),
            Some(Parser::Csv(csv)) => csv.trim(),
            _ => {}
        }
    }

    fn is_plain(&self) -> bool {
        // A reader that starts further on sees no mark, and goes by the setting.
        let encodings = [Some(self.charset.encoding), self.settings.charset()];
        self.decompressor.is_plain() && encodings.iter().flatten().all(|e| *e == encoding_rs::UTF_8)
    }

    fn resume_at(&self) -> Option<u64> {
        let Some(Parser::Lines(lines)) = &self.parser else { return None };
        let before = self.from.start.saturating_sub(1) + self.charset.mark as u64;
        let offset = lines.resume_at(&self.window).filter(|_| self.is_plain())?;
        Some(if offset == 0 { self.from.start } else { before + offset })
    }

    /// Gives rows while `out` has room. A turn is short, even if it finds no row.
    pub fn run(&mut self, out: &mut impl Output) -> Result<DecodeStatus> {
        if self.parser.is_none() {
            if self.format == Format::Csv {
                self.preamble.skip(&mut self.window, &self.settings);
            }
            self.parser = self.sniff().map_err(|why| out.refuse(why))?;
        }
        self.parse(out)?;
        if !out.has_room() {
            return Ok(DecodeStatus::Busy);
        } else if !self.drained {
            let filled = self.fill().map_err(|why| out.refuse(why))?;
            return Ok(if filled { DecodeStatus::Busy } else { DecodeStatus::Hungry });
        } else if let Some(damage) = self.decompressor.damage() {
            return Err(out.refuse(format!("{damage}, at line {}", self.window.line)));
        }
        if self.is_inside_row() {
            let len = self.held();
            out.warn(format!("stopped inside a line, whose first {len} bytes are dropped"));
        }
        Ok(DecodeStatus::Done)
    }

    /// Moves a piece of the input into the window. Returns whether the parser has any news.
    fn fill(&mut self) -> Result<bool, String> {
        self.window.drop_taken();
        let piece = self.decompressor.next(self.input == Input::Ended);
        if piece.is_none() {
            let is_damaged = self.decompressor.damage().is_some();
            self.drained = is_damaged || matches!(self.input, Input::Ended | Input::Cut);
            self.window.ended = self.input == Input::Ended && !is_damaged;
            if !self.drained {
                return Ok(
                    self.input == Input::Paused && !std::mem::replace(&mut self.paused, true)
                );
            }
        }
        let Window { text, ended, .. } = &mut self.window;
        let known = text.len();
        self.charset.decode(piece.unwrap_or_default(), *ended, text)?;
        if self.skips_line {
            self.skip_to_line_end(known);
        }
        Ok(true)
    }

    fn sniff(&self) -> Result<Option<Parser>, String> {
        let text = self.window.rest();
        let sample = Sample {
            text: &text[..text.len().min(SAMPLE)],
            line: self.window.line,
            is_whole: text.len() >= SAMPLE || self.window.ended,
            is_all: text.len() < SAMPLE && self.window.ended,
            is_paused: self.paused || self.drained,
            is_followed: self.is_followed,
        };
        // Plain lines that end in LF would have left an offset.
        let was_no_lines = self.is_followed && self.from.done.is_some() && self.is_plain();
        let lines = |is_json| Lines::sniff(is_json, sample, self.max_record).map(Parser::Lines);
        Ok(match self.format {
            Format::Text | Format::Bytes => lines(false),
            Format::Avro | Format::Protobuf => return Err("the format is for Kafka".into()),
            Format::Parquet => return Err("Parquet cannot be read as a stream".into()),
            _ if self.from.start > 0 => {
                let why = "the checkpoint read it with another `format` or without `records`";
                return Err(format!("{why}; change that back, or start the job anew"));
            }
            Format::Jsonl => match &self.settings.records {
                Some(records) => Some(Parser::Values(json::Values::of_member(records))),
                None => match json::is_spread(sample, was_no_lines) {
                    Some(true) => Some(Parser::Values(json::Values::default())),
                    is_spread => is_spread.and_then(|_| lines(true)),
                },
            },
            Format::Csv => {
                let replayed = self.from.done.filter(|_| self.is_followed).map_or(0, |row| row.0);
                let encoding = self.charset.encoding.name();
                csv::Csv::sniff(sample, &self.preamble, &self.settings, encoding, replayed)?
                    .map(|csv| Parser::Csv(Box::new(csv)))
            }
        })
    }

    fn parse(&mut self, out: &mut impl Output) -> Result {
        let mut rows = Rows {
            out,
            max_record: self.max_record,
            encoding: self.charset.encoding.name(),
            last: self.last,
            done: self.from.done.unwrap_or_default(),
        };
        match &mut self.parser {
            Some(Parser::Lines(lines)) => lines.parse(&mut self.window, &mut rows)?,
            Some(Parser::Values(values)) => values.parse(&mut self.window, &mut rows)?,
            Some(Parser::Csv(csv)) => {
                csv.parse(&mut self.window, self.paused || self.drained, &mut rows)?
            }
            None => {}
        }
        self.last = rows.last;
        Ok(())
    }
}

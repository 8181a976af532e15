//! What the parsers of all formats read from and write to.

use wasmill_engine::{Error, Result};
use wasmill_sandbox::{Size, as_utf8};

/// How much of an overlong row its error shows.
const EXCERPT: usize = 1024;

/// Takes what a decoder finds. Lines count from 1.
pub trait Output {
    /// Whether it takes another row.
    fn has_room(&self) -> bool;

    /// `marks` is the body of the record's `DECIMAL_MARKS`, or empty if it needs none.
    fn record(&mut self, line: u64, value: &[u8], marks: &[u8]);

    /// A row that is no record.
    fn fail(&mut self, line: u64, input: &[u8], why: String) -> Result;

    /// The error for input that cannot be read any further.
    fn refuse(&self, why: String) -> Error;

    /// Tells of a guess.
    fn warn(&mut self, what: String);
}

/// The text that no parser has taken yet.
pub struct Window {
    pub text: Vec<u8>,
    /// How much of `text` is taken.
    pub at: usize,
    /// How many bytes came before `text`.
    pub dropped: u64,
    /// The line at `at`.
    pub line: u64,
    /// Whether this is all, so that a last row needs no line end.
    pub ended: bool,
}

impl Window {
    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.text[self.at..]
    }

    /// How many bytes have been taken in all.
    pub fn offset(&self) -> u64 {
        self.dropped + self.at as u64
    }

    pub fn drop_taken(&mut self) {
        if self.at > 0 {
            self.text.drain(..self.at);
            self.dropped += std::mem::take(&mut self.at) as u64;
            // One huge row should not keep its memory for the rest of the job.
            self.text.shrink_to(4 * super::SAMPLE);
        }
    }
}

/// A row's line, and how many rows before it began on that line. Unlike a count of rows, it keeps
/// its meaning if the job's settings are mended before a resume.
pub type RowId = (u64, u64);

/// Passes rows on, but for those that an earlier run has.
pub struct Rows<'a, O> {
    pub out: &'a mut O,
    pub max_record: usize,
    pub encoding: &'static str,
    /// The last row that was found, and the last that an earlier run gave.
    pub last: RowId,
    pub done: RowId,
}

impl<O: Output> Rows<'_, O> {
    #[inline]
    fn is_new(&mut self, line: u64) -> bool {
        self.last = (line, if line == self.last.0 { self.last.1 + 1 } else { 0 });
        self.last > self.done
    }

    #[inline]
    pub fn record(&mut self, line: u64, value: &[u8], marks: &[u8]) {
        if self.is_new(line) {
            self.out.record(line, value, marks);
        }
    }

    #[cold]
    pub fn fail(&mut self, line: u64, input: &[u8], why: String) -> Result {
        if self.is_new(line) { self.out.fail(line, input, why) } else { Ok(()) }
    }

    /// Fails `what`, such as a line, which begins with `start`.
    #[cold]
    pub fn overlong(&mut self, line: u64, what: &str, start: &[u8]) -> Result {
        self.overlong_with_hint(line, what, start, "")
    }

    #[cold]
    pub fn overlong_with_hint(
        &mut self,
        line: u64,
        what: &str,
        start: &[u8],
        hint: &str,
    ) -> Result {
        let why = format!(
            "the {what} is longer than the `max_record` limit of {}{hint}",
            Size(self.max_record)
        );
        let excerpt = &start[..start.len().min(EXCERPT).min(self.max_record)];
        let whole_chars = excerpt.utf8_chunks().next().map(|chunk| chunk.valid().as_bytes());
        self.fail(line, whole_chars.unwrap_or_default(), why)
    }

    /// `row` as text. If it is none, it fails.
    #[inline]
    pub fn text<'r>(&mut self, line: u64, row: &'r [u8]) -> Result<Option<&'r str>> {
        match as_utf8(row) {
            None => self
                .fail(line, row, format!("the line {}", misencoded(self.encoding)))
                .map(|()| None),
            text => Ok(text),
        }
    }
}

/// What to say of bytes that are not in `encoding`.
pub fn misencoded(encoding: &str) -> String {
    format!(
        "is not {encoding}; set the source's `encoding` to the right one, such as \"windows-1252\""
    )
}

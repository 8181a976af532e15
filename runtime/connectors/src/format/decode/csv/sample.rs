//! The first rows of a file, as one delimiter would cut them.

use wasmill_engine::value::{is_same_name, plain_number};

use super::super::Sample;
use super::preamble::is_comment;
use super::scan::{Dialect, Quoting, Scanner};

/// Of several that do equally well for one column, the first is taken.
pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows with several cells are looked at, and how many rows in all.
pub const ROWS: usize = 40;
const MAX_ROWS: usize = 1000;

/// A line, and the offset of its start.
#[derive(Clone, Copy)]
pub struct Start {
    pub line: u64,
    pub offset: usize,
}

pub struct Row {
    pub start: Start,
    /// The offset of its line end.
    pub end: usize,
    /// Where the row after it starts.
    pub next: Start,
    pub cells: Vec<String>,
    pub misquoted: bool,
    pub follows_blank: bool,
    pub is_comment: bool,
    /// Whether a space follows one of its delimiters.
    pub is_spaced: bool,
}

/// The first rows that are not blank.
pub fn rows(sample: Sample<'_>, dialect: Dialect) -> Vec<Row> {
    let (mut rows, mut scanner) = (Vec::new(), Scanner::new(dialect));
    let mut start = Start { line: sample.line, offset: 0 };
    let (mut follows_blank, mut counted) = (false, 0);
    while counted < ROWS && rows.len() < MAX_ROWS && start.offset < sample.text.len() {
        let text = &sample.text[start.offset..];
        let mut scan = |quoting| {
            scanner.start_row(quoting);
            scanner.scan(text, sample.is_all).map(|len| (len, scanner.misquoted))
        };
        let Some((first_len, _)) = scan(Quoting::Nothing) else { break };
        let is_comment = is_comment(&text[..first_len]);
        let scanned = match scan(if is_comment { Quoting::OneLine } else { Quoting::Lines }) {
            Some((_, true)) => scan(Quoting::OneLine),
            scanned => scanned,
        };
        let Some((len, misquoted)) = scanned else { break };
        let line_end = if text[len..].starts_with(b"\r\n") { 2 } else { 1 };
        let end = start.offset + len;
        let next = Start {
            line: start.line + scanner.breaks + 1,
            offset: sample.text.len().min(end + line_end),
        };
        let is_blank = !misquoted && scanner.cells.iter().all(|cell| cell.of(text).is_empty());
        if !is_blank {
            let cells =
                scanner.cells.iter().map(|cell| dialect.text(*cell, text).trim().to_owned());
            let (cells, mut later) = (cells.collect(), scanner.cells.iter().skip(1));
            let is_spaced = later.any(|cell| text[..cell.start].ends_with(b" "));
            rows.push(Row {
                start,
                end,
                next,
                cells,
                misquoted,
                follows_blank,
                is_comment,
                is_spaced,
            });
            counted += usize::from(rows.last().is_some_and(|row| row.filled() > 1));
        }
        (start, follows_blank) = (next, is_blank);
    }
    rows
}

pub fn has_delimiter(text: &[u8]) -> bool {
    text.iter().any(|byte| DELIMITERS.contains(byte))
}

/// How many of `cells` are left without the empty ones at the end.
pub fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

pub fn is_number(cell: &str) -> bool {
    ['.', ','].iter().any(|mark| plain_number(cell.trim_end_matches(['%', ' ']), *mark).is_some())
}

/// Whether `cell` is a number, a date or a time.
pub fn is_figure(cell: &str) -> bool {
    let is_date =
        cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
            && cell.chars().all(|c| c.is_ascii_digit() || "+-.,:/ TZ".contains(c));
    // `R2` is an amount of rand, and more often a name.
    is_date || !cell.contains(|c: char| c.is_alphabetic() || c == '%') && is_number(cell)
}

impl Row {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has(&self, name: &str) -> bool {
        self.cells.iter().any(|cell| is_same_name(cell.as_bytes(), name.as_bytes()))
    }

    pub fn has_figure(&self) -> bool {
        self.cells.iter().any(|cell| is_figure(cell))
    }

    /// 2 if it has a cell for each of `names`, 1 if it has fewer but several, and else 0.
    pub fn fit(&self, names: &[String]) -> usize {
        if self.misquoted || width(&self.cells) > names.len() {
            0
        } else if self.cells.len() >= width(names) {
            2
        } else {
            usize::from(self.cells.len() > 1)
        }
    }
}

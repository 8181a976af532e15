//! The first rows of a file, as one delimiter would cut them.

use wasmill_engine::value::is_same_name;

use super::super::Sample;
use super::scan::{Quoting, Scanner};

/// How many rows that are not blank are looked at.
pub const ROWS: usize = 40;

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
}

/// The rows from `start` on that are not blank, and begin on `first_line` or later.
pub fn rows(sample: Sample<'_>, mut start: Start, first_line: u64, delimiter: u8) -> Vec<Row> {
    let (mut rows, mut scanner, mut follows_blank) = (Vec::new(), Scanner::new(delimiter), false);
    while rows.len() < ROWS && start.offset < sample.text.len() {
        let text = &sample.text[start.offset..];
        let mut scan = |quoting| {
            scanner.start_row(quoting);
            scanner.scan(text, sample.is_all).map(|len| (len, scanner.misquoted))
        };
        let scanned =
            match scan(if start.line < first_line { Quoting::Nothing } else { Quoting::Lines }) {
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
        if !is_blank && start.line >= first_line {
            let cells =
                scanner.cells.iter().map(|cell| cell.text(text).trim().to_owned()).collect();
            rows.push(Row { start, end, next, cells, misquoted, follows_blank });
        }
        (start, follows_blank) = (next, is_blank);
    }
    rows
}

/// How many of `cells` are left without the empty ones at the end.
pub fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// Whether `cell` is a number, a date or a time.
pub fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && cell.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && cell.chars().all(|c| c.is_ascii_digit() || "+-.,:/ TZ".contains(c))
}

impl Row {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has(&self, name: &str) -> bool {
        self.cells.iter().any(|cell| is_same_name(cell.as_bytes(), name.as_bytes()))
    }

    /// Whether it has a cell for each of `names`, and no more but empty ones.
    pub fn fits(&self, names: &[String]) -> bool {
        !self.misquoted && self.cells.len() >= width(names) && width(&self.cells) <= names.len()
    }

    /// Whether it is too sparse to name the columns of `other`. A first column of row labels often
    /// has no name.
    pub fn is_sparse_beside(&self, other: &Row) -> bool {
        let lacks_only_first = self.cells[0].is_empty() && self.filled() + 1 == self.cells.len();
        2 * self.filled() <= other.filled() && !lacks_only_first
    }
}

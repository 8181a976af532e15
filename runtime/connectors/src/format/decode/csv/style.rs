//! Tells a column's decimal mark from its cells, and with it what `1.234` and `1,234` mean there.

use wasmill_engine::value::{decimal_mark, is_ambiguous};

use super::super::Sample;
use super::header::Layout;
use super::scan::{Quoting, Scanner};

/// In place of a decimal mark, says that it is in doubt.
const DOUBT: u8 = b'?';
/// A longer cell is no number.
const LONGEST_NUMBER: usize = 64;

/// What a column has shown so far.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Whether it has had a number that only a decimal point explains, and one that only a comma does.
    has_point: bool,
    has_comma: bool,
    /// The decimal mark that a cell like `1.234` has been passed on with.
    assumed: Option<u8>,
}

/// The style of each column in `sample`.
///
/// A followed file may have been shorter when an earlier run read it. So its rows up to the line
/// `replayed` are judged without those after them, and what they then assumed is not forgotten.
pub fn scan(sample: Sample<'_>, layout: &Layout, replayed: u64) -> Vec<Style> {
    let mut styles = vec![Style::default(); layout.names.len()];
    let mut scanner = Scanner::new(layout.dialect);
    let (mut text, mut line) = (&sample.text[layout.body.offset..], layout.body.line);
    while let Some(len) = scanner.scan(text, sample.is_all).filter(|_| !text.is_empty()) {
        let fits = !scanner.misquoted
            && scanner.cells.iter().skip(styles.len()).all(|cell| cell.start == cell.end);
        for (style, cell) in styles.iter_mut().zip(&scanner.cells) {
            let cell = cell.of(text);
            if fits && style.minds(cell) {
                if line <= replayed {
                    style.judge(cell, layout.dialect.delimiter);
                }
                style.learn(cell);
            }
        }
        let line_end = if text[len..].starts_with(b"\r\n") { 2 } else { 1 };
        text = text.get(len + line_end..).unwrap_or_default();
        line += scanner.breaks + 1;
        scanner.start_row(Quoting::Lines);
    }
    styles
}

fn other(mark: u8) -> u8 {
    if mark == b'.' { b',' } else { b'.' }
}

fn is_bare(cell: &[u8]) -> bool {
    matches!(cell, [b'0'..=b'9' | b'-', b'0'..=b'9' | b'.', .., b'0'..=b'9'])
}

impl Style {
    pub fn has(self, mark: u8) -> bool {
        if mark == b'.' { self.has_point } else { self.has_comma }
    }

    /// Whether a job's `decimal` can hold here. If the column has only proved the other mark, its
    /// `1.234` is in doubt from now on.
    pub fn admits(&mut self, decimal: u8) -> bool {
        let admits = self.has(decimal) || !self.has(other(decimal));
        if !admits {
            *self = Style { has_point: true, has_comma: true, assumed: None };
        }
        admits
    }

    fn learn(&mut self, cell: &[u8]) {
        let mark = decimal_mark(cell);
        self.has_point |= mark == Some(b'.');
        self.has_comma |= mark == Some(b',');
    }

    /// Whether a cell has been passed on with one mark, and a later one has proved the other.
    fn is_contradicted(self) -> bool {
        self.assumed.is_some_and(|mark| self.has(other(mark)))
    }

    /// Whether `cell` has to be [judged](Self::judge). It is quick to say no.
    #[inline]
    pub fn minds(self, cell: &[u8]) -> bool {
        if cell.len() > LONGEST_NUMBER {
            return false;
        }
        let is_mark = |pair: &[u8]| matches!(pair, [b'.' | b',', b'0'..=b'9']);
        let Some(at) = cell.windows(2).rposition(is_mark) else { return false };
        let places = cell[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let mark = cell[at];
        if places == 3 && is_ambiguous(cell, mark) {
            return mark == b',' || self.assumed != Some(b'.') || self.has_comma || !is_bare(cell);
        }
        let is_news = |proof| !self.has(proof) || self.is_contradicted();
        // A mark that comes twice is a thousands mark, or part of a date or an address.
        let may_be_news = if cell[..at].contains(&mark) {
            places == 3 && is_news(other(mark))
        } else {
            is_news(mark)
        };
        may_be_news && decimal_mark(cell).is_some()
    }

    /// The cell's entry in `DECIMAL_MARKS`, if it needs one.
    pub fn judge(&mut self, cell: &[u8], delimiter: u8) -> Option<u8> {
        self.learn(cell);
        // The earlier cell cannot be taken back, so a step that computes with the column must fail.
        if self.is_contradicted() {
            return Some(DOUBT);
        }
        let found = [b'.', b','].into_iter().find(|mark| is_ambiguous(cell, *mark))?;
        let mark = match (self.has_point, self.has_comma) {
            (true, false) => b'.',
            (false, true) => b',',
            // It fails a built-in function, unless its currency tells.
            (false, false) if found == b',' => return None,
            // Where commas part the cells, a point is the usual decimal mark.
            (false, false) if delimiter == b',' => b'.',
            _ => return Some(DOUBT),
        };
        self.assumed = Some(mark);
        // With no entry, `1.234` is a fraction, but `$1.234` fails.
        (found != b'.' || mark != b'.' || self.has_point && !is_bare(cell)).then_some(mark)
    }
}

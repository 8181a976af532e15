//! Tells a column's decimal mark from its cells, and with it what `1.234` and `1,234` mean there.

use wasmill_engine::value::{decimal_mark, is_ambiguous, plain_number};

use super::super::Sample;
use super::header::Layout;
use super::scan::{Quoting, Scanner};

/// What a column has shown so far.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Whether it has had a number that only a decimal point explains, and one that only a comma does.
    has_point: bool,
    has_comma: bool,
    /// Whether a `1.234` has been passed on with nothing to go by.
    has_guessed: bool,
    /// Whether a warning has told of a respelling, and of a number against `decimal`.
    has_warned: bool,
    has_objected: bool,
}

/// What becomes of a cell.
pub enum Verdict {
    AsWritten,
    /// It is like `1.234`, and may mean either.
    Doubtful,
    Respelled(String),
}

/// The style of each column in `sample`.
pub fn survey(sample: Sample<'_>, layout: &Layout) -> Vec<Style> {
    // With each, by how many its cells of words outnumber the others.
    let mut columns = vec![(Style::default(), 0_isize); layout.names.len()];
    let (mut scanner, mut text) =
        (Scanner::new(layout.delimiter), &sample.text[layout.body.offset..]);
    while let Some(len) = scanner.scan(text, sample.is_all).filter(|_| !text.is_empty()) {
        let fits = !scanner.misquoted
            && scanner.cells.iter().skip(columns.len()).all(|cell| cell.start == cell.end);
        for ((style, words), cell) in columns.iter_mut().zip(&scanner.cells).filter(|_| fits) {
            let cell = cell.of(text);
            style.learn(cell);
            *words += cell.last().map_or(0, |last| if last.is_ascii_digit() { -1 } else { 1 });
        }
        text = text.get(len + 1..).unwrap_or_default();
        scanner.start_row(Quoting::Lines);
    }
    // One number among remarks says nothing of the next.
    let settled =
        |(style, words): (Style, isize)| match words > 0 && (style.has_point || style.has_comma) {
            true => Style { has_point: true, has_comma: true, ..style },
            false => style,
        };
    columns.into_iter().map(settled).collect()
}

impl Style {
    fn has(self, mark: u8) -> bool {
        if mark == b'.' { self.has_point } else { self.has_comma }
    }

    fn learn(&mut self, cell: &[u8]) {
        let mark = decimal_mark(cell);
        self.has_point |= mark == Some(b'.');
        self.has_comma |= mark == Some(b',');
    }

    /// Whether `cell` may be read in two ways, or tells something new. For speed, only marks among
    /// its last four bytes are noticed.
    #[inline(always)]
    pub fn minds(self, cell: &[u8]) -> bool {
        match *cell {
            [.., mark @ (b'.' | b','), b'0'..=b'9']
            | [.., mark @ (b'.' | b','), _, b'0'..=b'9'] => {
                !self.has(mark) && decimal_mark(cell).is_some()
            }
            [.., mark @ (b'.' | b','), _, _, b'0'..=b'9'] if is_ambiguous(cell, mark) => {
                mark == b',' || self.has_comma || !self.has_point
            }
            [ref whole @ .., mark @ (b'.' | b','), _, _, b'0'..=b'9'] => {
                (!self.has(mark) || whole.contains(&mark))
                    && decimal_mark(cell).is_some_and(|mark| !self.has(mark))
            }
            _ => false,
        }
    }

    /// Judges a cell that it [minds](Self::minds), where the job sets no `decimal`.
    pub fn judge(&mut self, cell: &[u8], delimiter: u8, warn: impl FnOnce(String)) -> Verdict {
        let text = String::from_utf8_lossy(cell);
        let Some(mark) = [b'.', b','].into_iter().find(|mark| is_ambiguous(cell, *mark)) else {
            self.learn(cell);
            if self.has_guessed && self.has_comma {
                (self.has_point, self.has_guessed) = (true, false);
                warn(format!(
                    "has {text:.60}, but the point in its earlier numbers like 1.234 was taken for a decimal mark; set `decimal`"
                ));
            }
            return Verdict::AsWritten;
        };
        let (respelled, style) = match (self.has_point, self.has_comma, mark) {
            (false, true, b'.') => (text.replace('.', ""), "commas"),
            (false, true, _) => (format!("{text}0"), "commas"),
            (true, false, b',') => (text.replace(',', ""), "points"),
            // Between commas a point is taken for the decimal mark, until the column belies that.
            (false, false, b'.') if delimiter == b',' => {
                self.has_guessed = true;
                return Verdict::AsWritten;
            }
            (_, _, b'.') => return Verdict::Doubtful,
            _ => return Verdict::AsWritten,
        };
        self.warn_once(warn, || {
            format!("has decimal {style}, so {text} is read as {respelled}; `decimal` confirms or overrules that")
        });
        Verdict::Respelled(respelled)
    }

    /// Judges any cell by the job's `decimal`.
    pub fn obey(&mut self, cell: &[u8], decimal: char, warn: impl FnOnce(String)) -> Verdict {
        let may_be = cell.last().is_some_and(u8::is_ascii_digit)
            && cell.iter().any(|byte| matches!(byte, b'.' | b','));
        let text = may_be.then(|| str::from_utf8(cell).ok()).flatten();
        let Some(text) = text.filter(|text| text.parse::<std::net::Ipv4Addr>().is_err()) else {
            return Verdict::AsWritten;
        };
        let Some(plain) = plain_number(text, decimal) else {
            if decimal_mark(cell).is_some() && !std::mem::replace(&mut self.has_objected, true) {
                warn(format!(
                    "has {text:.60}, which is no number with `decimal = \"{decimal}\"`; check `decimal`"
                ));
            }
            return Verdict::AsWritten;
        };
        if !plain.contains('.') && !self.has(decimal as u8) {
            self.warn_once(warn, || {
                format!("has {text:.60}, which `decimal` makes {plain:.60}; if it holds ids, two may become one")
            });
        }
        Verdict::Respelled(plain)
    }

    fn warn_once(&mut self, warn: impl FnOnce(String), what: impl FnOnce() -> String) {
        if !std::mem::replace(&mut self.has_warned, true) {
            warn(what());
        }
    }
}

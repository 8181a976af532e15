//! Works out a file's delimiter and header from its first rows. What it cannot tell, it refuses.

use super::super::rows::{Window, misencoded};
use super::super::{BYTE_ORDER_MARK, Sample};
use super::preamble::Preamble;
use super::sample::{self, DELIMITERS, ROWS, Row, Start, width};
use super::scan::Dialect;
use super::suspect::Totals;
use super::title;
use crate::format::settings::Reading;

/// A stream that has sent this many rows is not waited for, even if none fits its header.
const ROWS_AWAITED: usize = 4;

/// How a file is laid out.
pub struct Layout {
    pub dialect: Dialect,
    /// The header's cells, and its line, which is 0 if there is none.
    pub names: Vec<String>,
    pub header_line: u64,
    /// Where the records start.
    pub body: Start,
    /// How many cells most rows have, if the ones beyond the header's are empty.
    pub padded: Option<usize>,
    /// Whether the first record has a number or a date, so that a row of names alone is none.
    pub has_figures: bool,
    /// Whether rows above the header, other than comments, are left out on a guess.
    pub skips_title: bool,
    pub totals: Totals,
}

/// The sample by one delimiter.
struct Table<'a> {
    delimiter: u8,
    rows: &'a [Row],
    /// The index of the header among `rows`, unless the input has none.
    header: Option<usize>,
    names: &'a [String],
}

impl<'a> Table<'a> {
    fn new(delimiter: u8, rows: &'a [Row], settings: &'a Reading) -> Option<Self> {
        let header = match (settings.header, &settings.columns) {
            (Some(0), Some(names)) => return Some(Table { delimiter, rows, header: None, names }),
            (None, Some(names)) => {
                rows.iter().position(|row| names.iter().all(|name| row.has(name)))?
            }
            (None, None) => title::find_header(rows),
            (Some(line), _) => rows.iter().position(|row| row.start.line >= line)?,
        };
        Some(Table { delimiter, rows, header: Some(header), names: &rows.get(header)?.cells })
    }

    fn body(&self) -> &'a [Row] {
        &self.rows[self.header.map_or(0, |at| at + 1)..]
    }

    fn fit(&self) -> usize {
        self.body().iter().map(|row| row.fit(self.names)).sum()
    }

    /// What settles a draw: a tab, which is in no name or number; then a delimiter that is not
    /// only between digits, as a decimal comma is; then more columns.
    fn merit(&self, text: &[u8]) -> (bool, bool, usize) {
        let parts_words = |row: &Row| {
            let line = &text[row.start.offset..row.end];
            let is_digit = |at: usize| line.get(at).is_some_and(u8::is_ascii_digit);
            memchr::memchr_iter(self.delimiter, line)
                .any(|at| !is_digit(at.wrapping_sub(1)) || !is_digit(at + 1))
        };
        (self.delimiter == b'\t', self.body().iter().any(parts_words), width(self.names))
    }

    /// Whether the delimiter parts the header, and then how well the rows bear it out.
    fn score(&self) -> (bool, isize) {
        let is_parted =
            self.names.len() > 1 && self.header.is_none_or(|at| !self.rows[at].misquoted);
        let margin = self.fit() as isize - self.body().len() as isize;
        // A delimiter in most rows but not the first is no chance. The rows will fail, and say why.
        (is_parted, if is_parted { margin } else { isize::from(margin < 0) })
    }
}

/// The layout of input that begins with `sample`, or `None` if it has no row, or too few so far.
pub fn layout(
    sample: Sample<'_>,
    preamble: &Preamble,
    settings: &Reading,
    encoding: &str,
) -> Result<Option<Layout>, String> {
    let known = settings.delimiter.map(|c| c as u8).or(preamble.delimiter);
    let cut =
        |delimiter: &u8| (*delimiter, sample::rows(sample, Dialect::new(*delimiter, settings)));
    let cuts: Vec<_> =
        known.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref).iter().map(cut).collect();
    let seen = cuts.iter().map(|(_, rows)| rows.len()).min().unwrap_or(0);
    let mut tables: Vec<_> = cuts
        .iter()
        .filter_map(|(delimiter, rows)| Table::new(*delimiter, rows, settings))
        .collect();
    tables.sort_by_key(|table| std::cmp::Reverse(table.score()));

    if sample.is_all && preamble.has_comments && cuts[0].1.iter().all(|row| row.is_comment) {
        return Err("it has only comments; if one is the header, set `header` to its line".into());
    }
    let Some(best) = tables.first() else {
        let is_blank = sample.line <= 1 + u64::from(preamble.delimiter.is_some())
            && sample.text.trim_ascii().is_empty()
            || seen == 0 && settings.header <= Some(1);
        return match settings.header {
            _ if sample.is_all && is_blank || !sample.is_whole && seen < ROWS => Ok(None),
            Some(line) => Err(format!("it has no header on line {line}; check `header`")),
            None if seen == 0 => Err("its first 256KiB hold no whole row".into()),
            None => Err("none of its first rows has all the names in `columns`; if it has no header, set `header = 0`".into()),
        };
    };
    let is_comment = best.header.is_some_and(|at| best.rows[at].is_comment);
    // What follows a comment tells whether it is the header.
    let is_early = best.fit() == 0 || is_comment && !best.body()[0].has_figure();
    if !sample.is_whole && seen < ROWS_AWAITED && is_early {
        return Ok(None);
    }
    let mut rivals: Vec<_> =
        tables.iter().filter(|table| table.score() == best.score() && best.score().0).collect();
    rivals.sort_by_key(|table| std::cmp::Reverse(table.merit(sample.text)));
    let best = match rivals[..] {
        [a, b, ..]
            if a.merit(sample.text) == b.merit(sample.text)
                && a.fit() > 0
                && width(a.names) > 1 =>
        {
            let [a, b] = [a, b].map(|table| char::from(table.delimiter));
            return Err(format!("either `{a}` or `{b}` may part its cells; set `delimiter`"));
        }
        [first, ..] => first,
        [] => best,
    };
    let header = best.header.map(|at| &best.rows[at]);
    if let Some(header) = header {
        check(header, best.body(), sample, settings, encoding)?;
    }
    let usual =
        best.body().iter().filter(|row| row.fit(best.names) == 2).map(|row| row.cells.len());
    let is_usual =
        |len: &usize| 2 * usual.clone().filter(|other| other == len).count() > best.body().len();
    let above = &best.rows[..best.header.unwrap_or(0)];
    Ok(Some(Layout {
        dialect: Dialect::new(best.delimiter, settings),
        names: best.names.to_vec(),
        header_line: header.map_or(0, |header| header.start.line),
        body: header.map_or(Start { line: sample.line, offset: 0 }, |header| header.next),
        padded: usual.clone().find(is_usual),
        has_figures: best.body().first().is_some_and(Row::has_figure),
        skips_title: is_guessed(settings) && above.iter().any(|row| !row.is_comment),
        totals: Totals::new(best.body()),
    }))
}

fn is_guessed(settings: &Reading) -> bool {
    settings.header.is_none() && settings.columns.is_none()
}

/// Refuses a header that may be none, since its row would be lost and every name wrong.
fn check(
    header: &Row,
    body: &[Row],
    sample: Sample<'_>,
    settings: &Reading,
    encoding: &str,
) -> Result<(), String> {
    let line = header.start.line;
    let missing = settings.columns.iter().flatten().find(|name| !header.has(name));
    let why = if str::from_utf8(&sample.text[header.start.offset..header.end]).is_err() {
        misencoded(encoding)
    } else if header.misquoted {
        "has a misplaced quote; check `quote` and `escape`, or set `header` to the header's line"
            .into()
    } else if let Some(name) = missing {
        format!("lacks `{name}` of `columns`; check `header` and `delimiter`")
    } else if is_guessed(settings) && header.has_figure() {
        format!(
            "has a number or a date for a column's name; set `header = {line}` if it is the header, or else `header = 0` and `columns`"
        )
    } else if is_guessed(settings) && title::is_in_doubt(header, body) {
        format!(
            "may be the header or a title; set `header` to the header's line, as in `header = {line}`"
        )
    } else {
        return Ok(());
    };
    Err(format!("line {line} {why}"))
}

/// The delimiter and the names in the first row of a UTF-8 file that begins with `head`, unless
/// that is blank.
pub fn first_row(
    head: &[u8],
    is_all: bool,
    delimiter: Option<char>,
) -> Result<Option<(u8, Vec<String>)>, String> {
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).to_vec();
    let mut window = Window { text, at: 0, dropped: 0, line: 1, ended: is_all };
    let settings = Reading { delimiter, header: Some(1), ..Reading::default() };
    let mut preamble = Preamble::default();
    preamble.skip(&mut window, &settings);
    let (text, line) = (window.rest(), window.line);
    let sample =
        Sample { text, line, is_whole: true, is_all, is_paused: false, is_followed: false };
    let layout = layout(sample, &preamble, &settings, "UTF-8")?;
    Ok(layout.map(|layout| (layout.dialect.delimiter, layout.names)))
}

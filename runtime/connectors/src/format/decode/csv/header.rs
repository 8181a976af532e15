//! Works out a file's delimiter and header from its first rows. What it cannot tell, it refuses.

use super::super::rows::misencoded;
use super::super::{BYTE_ORDER_MARK, Sample};
use super::sample::{self, ROWS, Row, Start, is_figure, width};
use super::title::is_under_title;
use crate::format::settings::{Reading, can_delimit};

/// Of several that do equally well for one column, the first is taken.
const DELIMITERS: [u8; 4] = *b",;\t|";
/// A stream that has sent this many rows is not waited for, even if none fits its header.
const PATIENCE: usize = 4;

/// How a file is laid out.
pub struct Layout {
    pub delimiter: u8,
    /// The header's cells, and its line, which is 0 if there is none.
    pub names: Vec<String>,
    pub header_line: u64,
    /// Where the records start.
    pub body: Start,
    /// How many cells most rows have, if the ones beyond the header's are empty.
    pub padded: Option<usize>,
    /// Whether lines end in CR or CRLF.
    pub has_cr: bool,
    /// Whether rows above the header are left out on a guess.
    pub skips_title: bool,
    /// The number of a column that has a cell and no name, under a header that is a guess.
    pub nameless: Option<usize>,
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
            (None, None) => (1..rows.len()).find(|at| is_under_title(rows, *at)).unwrap_or(0),
            (Some(_), _) => 0,
        };
        Some(Table { delimiter, rows, header: Some(header), names: &rows.get(header)?.cells })
    }

    fn body(&self) -> &'a [Row] {
        &self.rows[self.header.map_or(0, |at| at + 1)..]
    }

    fn fitting(&self) -> usize {
        self.body().iter().filter(|row| row.fits(self.names)).count()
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
        let (fitting, all) = (self.fitting() as isize, self.body().len() as isize);
        // A delimiter in every row but the first is no chance. The rows will fail, and say why.
        (is_parted, if is_parted { 2 * fitting - all } else { isize::from(fitting == 0) })
    }
}

/// The delimiter in a first line like `sep=;`, and where the next line starts.
pub fn declared_delimiter(text: &[u8]) -> Option<(u8, Start)> {
    let end = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let line = text[..end].strip_prefix(b"\"").unwrap_or(&text[..end]);
    let (word, [delimiter, rest @ ..]) = line.split_at_checked(4)? else { return None };
    let is_padding = |byte: &u8| byte == delimiter || b"\" ".contains(byte);
    let offset = text.len().min(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 });
    (word.eq_ignore_ascii_case(b"sep=")
        && can_delimit(char::from(*delimiter))
        && rest.iter().all(is_padding))
    .then_some((*delimiter, Start { line: 2, offset }))
}

/// The layout of input that begins with `sample`, or `None` if it has no row, or too few so far.
pub fn layout(
    sample: Sample<'_>,
    settings: &Reading,
    encoding: &str,
) -> Result<Option<Layout>, String> {
    let declared = declared_delimiter(sample.text);
    let top = declared.map_or(Start { line: 1, offset: 0 }, |(_, start)| start);
    let known = settings.delimiter.map(|c| c as u8).or(declared.map(|(delimiter, _)| delimiter));
    let cut = |delimiter: &u8| {
        (*delimiter, sample::rows(sample, top, settings.header.unwrap_or(0), *delimiter))
    };
    let cuts: Vec<_> =
        known.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref).iter().map(cut).collect();
    let seen = cuts.iter().map(|(_, rows)| rows.len()).min().unwrap_or(0);
    let mut tables: Vec<_> = cuts
        .iter()
        .filter_map(|(delimiter, rows)| Table::new(*delimiter, rows, settings))
        .collect();
    tables.sort_by_key(|table| std::cmp::Reverse(table.score()));

    let Some(best) = tables.first() else {
        let is_blank = sample.text[top.offset..].trim_ascii().is_empty()
            || seen == 0 && settings.header.is_none();
        return match settings.header {
            _ if sample.is_all && is_blank || !sample.is_whole && seen < ROWS => Ok(None),
            Some(line) => Err(format!("it has no header on line {line}; check `header`")),
            None if seen == 0 => Err("its first 256KiB hold no whole row".into()),
            None => Err("none of its first rows has all the names in `columns`; if it has no header, set `header = 0`".into()),
        };
    };
    if !sample.is_whole && seen < PATIENCE && best.fitting() == 0 {
        return Ok(None);
    }
    let mut rivals: Vec<_> =
        tables.iter().filter(|table| table.score() == best.score() && best.score().0).collect();
    rivals.sort_by_key(|table| std::cmp::Reverse(table.merit(sample.text)));
    let best = match rivals[..] {
        [a, b, ..]
            if a.merit(sample.text) == b.merit(sample.text)
                && a.fitting() > 0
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
    let usual = best.body().iter().filter(|row| row.fits(best.names)).map(|row| row.cells.len());
    let is_usual =
        |len: &usize| 2 * usual.clone().filter(|other| other == len).count() > best.body().len();
    let first =
        best.body().first().filter(|_| settings.header.is_none() && settings.columns.is_none());
    let mut columns = best.names.iter().zip(first.iter().flat_map(|row| &row.cells)).skip(1);
    Ok(Some(Layout {
        nameless: columns
            .position(|(name, cell)| name.is_empty() && !cell.is_empty())
            .map(|at| at + 2),
        delimiter: best.delimiter,
        names: best.names.to_vec(),
        header_line: header.map_or(0, |header| header.start.line),
        body: header.map_or(top, |header| header.next),
        padded: usual.clone().find(is_usual),
        has_cr: header
            .or(best.rows.first())
            .is_some_and(|row| sample.text.get(row.end) == Some(&b'\r')),
        skips_title: best.header > Some(0) && settings.columns.is_none(),
    }))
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
    let is_guess = settings.header.is_none() && settings.columns.is_none();
    let why = if str::from_utf8(&sample.text[header.start.offset..header.end]).is_err() {
        misencoded(encoding)
    } else if header.misquoted {
        "has a misplaced quote; if it is not the header, set `header` to the header's line".into()
    } else if let Some(name) = missing {
        format!("lacks `{name}` of `columns`; check `header` and `delimiter`")
    } else if is_guess && header.cells.iter().any(|cell| is_figure(cell)) {
        format!(
            "has a number or a date for a column's name; set `header = {line}` if it is the header, or else `header = 0` and `columns`"
        )
    } else if is_guess
        && body.first().is_some_and(|row| row.fits(&header.cells) && header.is_sparse_beside(row))
    {
        "names few of the columns; set `header` to the header's line".into()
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
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    let sample = Sample { text, is_whole: true, is_all, is_paused: false, is_followed: false };
    let settings = Reading { delimiter, header: Some(1), ..Reading::default() };
    let layout = layout(sample, &settings, "UTF-8")?;
    Ok(layout.map(|layout| (layout.delimiter, layout.names)))
}

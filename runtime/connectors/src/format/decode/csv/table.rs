//! Decides what each row under the header is: a record, a row to skip, or a failure.

use wasmill_engine::Result;

use super::super::rows::{Output, Rows};
use super::columns::Columns;
use super::header::Layout;
use super::preamble::{declared_delimiter, is_comment, may_be_no_row};
use super::quick::Quick;
use super::sample::Start;
use super::scan::Scanner;
use super::style::Style;
use super::suspect;
use crate::format::settings::Reading;

/// How much of the next line is awaited, to tell whether a row is the table's last.
const LOOKAHEAD: usize = 1024;
/// How much room for a record is kept while the input is quiet.
const KEPT_ROOM: usize = 16 << 10;

const NOTE: &str = "the row may be a note or a record with missing values; \
    set `skip_notes = true` if it is a note, or else `skip_notes = false`";
const TOTALS: &str = "the row looks like one of totals, which would be counted twice; \
    set `skip_totals = true` if it is, or `skip_totals = false` if it is a record";

/// The text after a row, from its line end on.
#[derive(Clone, Copy)]
pub struct After<'a> {
    pub text: &'a [u8],
    /// Whether no more is to be waited for.
    pub is_all: bool,
    /// Whether that is because a stream has fallen quiet.
    pub is_paused: bool,
}

impl After<'_> {
    /// Whether the next line is no row of several cells with a number, if that is known yet. A pause
    /// counts as the end only for a row that `is_labelled`, or else ordinary rows would fail by chance.
    fn ends_table(self, delimiter: u8, is_labelled: bool) -> Option<bool> {
        let text = self.text.strip_prefix(b"\r\n").or(self.text.get(1..)).unwrap_or_default();
        let text = &text[..text.len().min(LOOKAHEAD)];
        let end = memchr::memchr2(b'\n', b'\r', text);
        if end.is_none() && self.is_paused && !is_labelled {
            return Some(false);
        }
        let line = &text[..end.unwrap_or(text.len())];
        let filled = line.split(|byte| *byte == delimiter).filter(|cell| !cell.is_empty());
        (end.is_some() || self.is_all || text.len() == LOOKAHEAD)
            .then(|| filled.count() < 2 || is_comment(line) || !line.iter().any(u8::is_ascii_digit))
    }
}

enum Verdict {
    Record,
    Skip,
    Fail(String),
    /// It depends on the next line, which has not come.
    Wait,
}

impl Verdict {
    /// For a row that may be no record, where the job's key `skips` such rows or does not say.
    fn by(skips: Option<bool>, why: &str) -> Self {
        if skips == Some(true) { Verdict::Skip } else { Verdict::Fail(why.into()) }
    }
}

pub struct Table {
    pub settings: Reading,
    layout: Layout,
    columns: Columns,
    quick: Option<Quick>,
    /// The line of the last blank row.
    blank_line: Option<u64>,
    /// Whether a record has had fewer cells than the header.
    has_short_rows: bool,
    /// The last record and its decimal marks, each after one spare byte.
    json: Vec<u8>,
    marks: Vec<u8>,
}

impl Table {
    pub fn new(layout: Layout, settings: &Reading, styles: Vec<Style>) -> Result<Self, String> {
        let columns = Columns::new(&layout, settings, styles);
        if let Some(name) = settings.numbers.iter().flatten().find(|name| !columns.has(name)) {
            return Err(format!("it has no column `{name}` of `numbers`"));
        }
        Ok(Table {
            settings: settings.clone(),
            quick: columns.quick(layout.dialect),
            columns,
            layout,
            blank_line: None,
            has_short_rows: false,
            json: Vec::new(),
            marks: Vec::new(),
        })
    }

    /// Tells what was made of the header, and returns where the rows start.
    pub fn start(&self, out: &mut impl Output) -> Start {
        let line = self.layout.header_line;
        if self.layout.skips_title {
            out.warn(format!("line {line} is taken for the header, and those above it are skipped; `header = {line}` confirms that"));
        }
        if let Some((name, second)) = &self.columns.renamed {
            out.warn(format!(
                "two columns are called {name:?}, so the second is read as {second:?}"
            ));
        }
        self.layout.body
    }

    pub fn trim(&mut self) {
        self.json.clear();
        self.json.shrink_to(KEPT_ROOM);
    }

    /// The length and the record of the row at the start of `text`, if it is an ordinary one.
    #[inline]
    pub fn quick_row(&mut self, line: u64, text: &[u8]) -> Option<(usize, &[u8])> {
        if may_be_no_row(text) || self.layout.totals.sum_line == Some(line) {
            return None;
        }
        self.quick.as_mut()?.row(text, &self.columns.styles)
    }

    /// Deals with the row that `scanner` has found. Returns `false` if it needs more text `after` it.
    pub fn take(
        &mut self,
        line: u64,
        row: &[u8],
        scanner: &Scanner,
        after: After<'_>,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result<bool> {
        let cells = &scanner.cells;
        // With one column, `""` is how an empty cell is told from a blank line.
        let is_blank = cells.iter().all(|cell| cell.start == cell.end)
            && !(self.columns.width() == 1 && cells[0].quoted);
        if is_blank && cells.len() == scanner.count {
            self.blank_line = Some(line);
            return Ok(true);
        } else if declared_delimiter(row) == Some(scanner.dialect.delimiter) {
            return Ok(true);
        }
        let Some(text) = rows.text(line, row)? else { return Ok(true) };
        if self.settings.skip_notes != Some(false)
            && let Some(names) = self.columns.as_header(row, cells)
        {
            return self.follow_header(line, names, rows.out).map(|()| true);
        }
        match self.judge(line, text, scanner, after, rows.last.0 == 0) {
            Verdict::Record => self.emit(line, row, scanner, rows)?,
            Verdict::Skip => {}
            Verdict::Fail(why) => rows.fail(line, row, why)?,
            Verdict::Wait => return Ok(false),
        }
        Ok(true)
    }

    /// Goes on under a header that has come again, as in files that were joined.
    fn follow_header(&mut self, line: u64, names: Vec<String>, out: &impl Output) -> Result {
        if names == self.layout.names {
            return Ok(());
        } else if !self.layout.has_figures && self.settings.skip_notes.is_none() {
            return Err(out.refuse(format!(
                "line {line} may be a record, or the header in another order; \
                 set `skip_notes = false` if it is a record, or else `skip_notes = true`"
            )));
        }
        let styles = self.columns.styles_of(&names);
        self.layout.names = names;
        self.columns = Columns::new(&self.layout, &self.settings, styles);
        self.quick = self.columns.quick(self.layout.dialect);
        Ok(())
    }

    fn judge(
        &self,
        line: u64,
        text: &str,
        scanner: &Scanner,
        after: After<'_>,
        is_first: bool,
    ) -> Verdict {
        let width = self.columns.width();
        let is_short = scanner.count < width;
        let cells = scanner.cells.iter().map(|cell| text.get(cell.start..cell.end).unwrap_or(""));
        let has_notes = width > 1 && self.settings.skip_notes != Some(false);
        if self.settings.quote.is_none()
            && (is_short || scanner.breaks > 0)
            && suspect::has_stray_quotes(text.as_bytes(), scanner, width)
        {
            Verdict::Fail(format!(
                "its quotes may be text, or may enclose one cell that ends on line {}; \
                 set `quote = false` if they are text, or else `quote = '\"'`",
                line + scanner.breaks
            ))
        } else if has_notes && let Some(verdict) = self.as_note(line, text, cells.clone(), after) {
            verdict
        } else if !self.columns.fit(scanner) {
            Verdict::Fail(self.misfit(scanner.count))
        } else if has_notes && is_short && after.text.is_empty() && !self.has_short_rows {
            Verdict::Fail(format!(
                "the last row has {} of {width} cells and no line end, so the input may be cut off; \
                 if it is whole, set `skip_notes = false`",
                scanner.count
            ))
        } else {
            self.as_totals(line, cells, after, is_first).unwrap_or(Verdict::Record)
        }
    }

    /// The verdict on a row that looks like a comment or a note.
    fn as_note<'a>(
        &self,
        line: u64,
        text: &str,
        mut cells: impl ExactSizeIterator<Item = &'a str>,
        after: After<'_>,
    ) -> Option<Verdict> {
        let (count, width, first) = (cells.len(), self.columns.width(), cells.next()?);
        let is_alone = cells.all(str::is_empty);
        let verdict = || Verdict::by(self.settings.skip_notes, NOTE);
        if text.trim_start_matches('#').is_empty()
            || may_be_no_row(text.as_bytes()) && is_comment(text.as_bytes())
        {
            return if is_alone { Some(Verdict::Skip) } else { text.contains(", ").then(verdict) };
        }
        let is_set_off = self.blank_line == Some(line - 1)
            && (is_alone || count < width && !self.has_short_rows);
        if !(is_set_off || is_alone && suspect::is_note(first, count > 1)) {
            None
        } else if count > 1 {
            // It has the form of a record with missing values, so only a footer is suspect.
            let is_last = after.ends_table(self.layout.dialect.delimiter, false);
            is_last.map_or(Some(Verdict::Wait), |is_last| is_last.then(verdict))
        } else if let Some(delimiter) = suspect::hidden_delimiter(first, width) {
            Some(Verdict::Fail(format!(
                "the row is one cell, which {delimiter:?} would part into {width}; \
                 check `delimiter` and `quote`, or set `skip_notes = false`"
            )))
        } else {
            Some(verdict())
        }
    }

    /// The verdict on a row that looks like one of totals.
    fn as_totals<'a>(
        &self,
        line: u64,
        cells: impl Iterator<Item = &'a str> + Clone,
        after: After<'_>,
        is_first: bool,
    ) -> Option<Verdict> {
        let (skips, totals) = (self.settings.skip_totals, &self.layout.totals);
        let (at, label) = cells.clone().enumerate().find(|(_, cell)| !cell.is_empty())?;
        let has_label = suspect::may_label_totals(label.as_bytes());
        let has_sum = totals.sum_line == Some(line);
        if skips == Some(false) || !(has_label || has_sum || at > 0) {
            return None;
        }
        // Where the job says that there are such rows, one with a label goes wherever it is.
        let is_last = match after.ends_table(self.layout.dialect.delimiter, has_label || has_sum) {
            _ if has_label && skips == Some(true) => true,
            Some(false) if !has_label => return None,
            Some(is_last) => is_last,
            None => return Some(Verdict::Wait),
        };
        let cells: Vec<_> = cells.collect();
        totals.has(line, &cells, is_first, is_last).then(|| Verdict::by(skips, TOTALS))
    }

    fn emit(
        &mut self,
        line: u64,
        row: &[u8],
        scanner: &Scanner,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result {
        self.has_short_rows |= scanner.count < self.columns.width();
        self.columns.write(row, scanner, &mut self.json, &mut self.marks);
        if self.json.len() - 1 > rows.max_record {
            return rows.overlong(line, "row, with its columns' names,", row);
        }
        rows.record(line, &self.json[1..], self.marks.get(1..).unwrap_or_default());
        Ok(())
    }

    #[cold]
    fn misfit(&self, found: usize) -> String {
        let (due, delimiter) = (self.columns.width(), char::from(self.layout.dialect.delimiter));
        let (names, setting) = match self.layout.header_line {
            0 => ("`columns`".into(), "`columns`"),
            line => (format!("the header on line {line}"), "`header`"),
        };
        format!(
            "the row has {found} cells, and {names} has {due}; quote any cell that has a \
             {delimiter:?}, or check {setting}, `delimiter`, `quote` and `escape`"
        )
    }
}

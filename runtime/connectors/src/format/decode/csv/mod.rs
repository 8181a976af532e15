//! CSV: a JSON object of strings for each row.

mod columns;
mod header;
mod quick;
mod sample;
mod scan;
mod style;
mod title;

use columns::Columns;
use header::Layout;
pub use header::first_row;
use quick::Quick;
use scan::{Quoting, Scanner};
use wasmill_engine::Result;

use super::rows::{Output, Rows, Window};
use super::{BYTE_ORDER_MARK, Sample};
use crate::format::settings::Reading;

/// What a spreadsheet calls a last row of sums, in small letters.
const TOTALS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "итого"];

/// Ctrl-Z, with which DOS programs end a file.
const END_MARK: &[u8] = b"\x1a";
const LONGEST_TOTALS: usize = 16 << 10;

pub struct Csv {
    settings: Reading,
    layout: Layout,
    columns: Columns,
    quick: Option<Quick>,
    scanner: Scanner,
    started: bool,
    after_cr: bool,
    has_warned_of_quotes: bool,
    /// Whether the row in hand is overlong, and is dropped as it comes.
    skipping: bool,
    /// Lines before this one were swallowed by an unclosed quote, and are being read again, singly.
    singly_until: u64,
    /// The last record after one spare byte, if it went through the scanner.
    json: Vec<u8>,
}

impl Csv {
    /// For input that begins with `sample`, if that shows its layout.
    pub(super) fn sniff(
        sample: Sample<'_>,
        settings: &Reading,
        encoding: &str,
    ) -> Result<Option<Self>, String> {
        if !sample.is_whole && !sample.is_paused {
            return Ok(None);
        }
        let text = sample.text.strip_suffix(END_MARK).filter(|_| sample.is_all);
        let sample = Sample { text: text.unwrap_or(sample.text), ..sample };
        Ok(header::layout(sample, settings, encoding)?.map(|layout| Csv {
            settings: settings.clone(),
            columns: Columns::new(&layout, settings, style::survey(sample, &layout)),
            quick: None,
            scanner: Scanner::new(layout.delimiter),
            layout,
            started: false,
            after_cr: false,
            has_warned_of_quotes: false,
            skipping: false,
            singly_until: 0,
            json: Vec::new(),
        }))
    }

    pub(super) fn parse(
        &mut self,
        window: &mut Window,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result {
        if !std::mem::replace(&mut self.started, true) {
            self.skip_header(window, rows.out);
            self.quick = self.columns.quick(self.layout.delimiter);
        }
        while window.ended && !self.skipping && window.rest().ends_with(END_MARK) {
            window.text.pop();
            self.start_row(window.line);
        }
        while rows.out.has_room() {
            let text = window.rest();
            if text.is_empty() && !(window.ended && self.skipping) {
                if window.ended {
                    self.warn_of_totals(rows.last.0, rows.out);
                }
                break;
            } else if std::mem::take(&mut self.after_cr) && text[0] == b'\n' {
                window.at += 1;
            } else if !self.skipping
                && let Some(mark) =
                    [BYTE_ORDER_MARK, END_MARK].iter().find(|mark| text.starts_with(mark))
            {
                window.at += mark.len();
                self.start_row(window.line);
            } else if self.scanner.is_at_start()
                && !self.skipping
                && text.get(3) != Some(&b'=') // As in `sep=;`.
                && let Some((len, json)) = self.quick.as_mut().and_then(|quick| quick.row(text, &self.columns.styles))
                && len.max(json.len()) <= rows.max_record
            {
                rows.record(window.line, json, false);
                self.json.clear();
                self.end_line(window, len, 0);
            } else if let Some(len) = self.scanner.scan(text, window.ended) {
                let (len, breaks) = self.end_row(window.line, &text[..len], rows)?;
                self.end_line(window, len, breaks);
            } else {
                if text.len() > rows.max_record.max(BYTE_ORDER_MARK.len()) || self.skipping {
                    if !std::mem::replace(&mut self.skipping, true) {
                        rows.overlong(window.line, "row", text)?;
                    }
                    self.scanner.forget(text);
                    window.at += text.len();
                }
                break;
            }
        }
        Ok(())
    }

    /// Lets go of a long last record, which is no row of totals.
    pub(super) fn trim(&mut self) {
        if self.json.capacity() > LONGEST_TOTALS {
            self.json = Vec::new();
        }
    }

    fn skip_header(&mut self, window: &mut Window, out: &mut impl Output) {
        let Layout { body, header_line: line, skips_title, .. } = self.layout;
        (window.at, window.line) = (body.offset, body.line);
        self.after_cr = window.text[..body.offset].ends_with(b"\r");
        if skips_title {
            out.warn(format!("line {line} is taken for the header, and those above it are skipped; `header = {line}` confirms that"));
        }
        if let Some(column) = self.layout.nameless {
            out.warn(format!(
                "column {column} has no name; if line {line} is not the header, set `header`"
            ));
        }
        if let Some((name, second)) = &self.columns.renamed {
            out.warn(format!(
                "two columns are called {name:?}, so the second is read as {second:?}"
            ));
        }
    }

    /// Moves past a row of `len` bytes, in which `breaks` lines end, and past its own line end.
    #[inline]
    fn end_line(&mut self, window: &mut Window, len: usize, breaks: u64) {
        self.after_cr = window.rest().get(len) == Some(&b'\r');
        window.at += window.rest().len().min(len + 1);
        window.line += breaks + 1;
        self.start_row(window.line);
    }

    #[inline]
    fn start_row(&mut self, line: u64) {
        self.scanner.start_row(if line < self.singly_until {
            Quoting::OneLine
        } else {
            Quoting::Lines
        });
    }

    /// Deals with the row that the scanner has found. Returns how much of it is taken, and how many
    /// lines end in that.
    #[inline]
    fn end_row(
        &mut self,
        line: u64,
        row: &[u8],
        rows: &mut Rows<'_, impl Output>,
    ) -> Result<(usize, u64)> {
        let breaks = self.scanner.breaks;
        if self.skipping || row.len() > rows.max_record {
            if !std::mem::take(&mut self.skipping) {
                rows.overlong(line, "row", row)?;
            }
            if self.scanner.misquoted && breaks > 0 {
                let why = format!(
                    "a quote on line {line} is not closed, and hides the rows up to line {}",
                    line + breaks
                );
                return Err(rows.out.refuse(why));
            }
        } else if self.scanner.misquoted {
            self.singly_until = self.singly_until.max(line + breaks);
            let first_line = &row[..memchr::memchr2(b'\n', b'\r', row).unwrap_or(row.len())];
            return self.misquoted(line, first_line, rows).map(|()| (first_line.len(), 0));
        } else {
            self.emit(line, row, rows)?;
        }
        Ok((row.len(), breaks))
    }

    #[cold]
    fn misquoted(&mut self, line: u64, row: &[u8], rows: &mut Rows<'_, impl Output>) -> Result {
        // Between tabs, many programs quote nothing.
        if self.scanner.delimiter == b'\t' {
            self.scanner.start_row(Quoting::Nothing);
            self.scanner.scan(row, true);
            return self.emit(line, row, rows);
        }
        let why = "the row has a quote that is not closed, or text after a closing quote";
        rows.fail(line, row, format!("{why}; inside quotes, a quote is written twice"))
    }

    #[inline]
    fn emit(&mut self, line: u64, row: &[u8], rows: &mut Rows<'_, impl Output>) -> Result {
        let cells = &self.scanner.cells;
        // With one column, `""` is how an empty cell is told from a blank line.
        let is_blank = cells.iter().all(|cell| cell.start == cell.end)
            && !(self.columns.width() == 1 && cells[0].quoted);
        let is_sep = row.iter().take(5).any(|byte| *byte == b'=')
            && header::declared_delimiter(row)
                .is_some_and(|(sep, _)| sep == self.scanner.delimiter);
        if is_sep
            || is_blank && cells.len() == self.scanner.count
            || rows.text(line, row)?.is_none()
        {
            return Ok(());
        } else if let Some(names) = self.columns.as_header(row, cells) {
            if names != self.layout.names {
                rows.out.warn(format!("line {line} is taken for the header in another order, which the rows after it follow"));
                let styles = self.columns.styles_of(&names);
                self.layout.names = names;
                self.columns = Columns::new(&self.layout, &self.settings, styles);
                self.quick = self.columns.quick(self.layout.delimiter);
            }
            return Ok(());
        } else if !self.columns.fit(&self.scanner) {
            return rows.fail(line, row, self.misfit());
        }
        if self.scanner.breaks > 0 && !self.has_warned_of_quotes {
            self.warn_of_swallowed_rows(line, row, rows.out);
        }
        let warn = |what| rows.out.warn(format!("on line {line}, {what}"));
        let doubtful_point = self.columns.write(row, &self.scanner, &mut self.json, warn);
        if self.json.len() - 1 > rows.max_record {
            return rows.overlong(line, "row, with its columns' names,", row);
        }
        rows.record(line, &self.json[1..], doubtful_point);
        Ok(())
    }

    /// Two lone quotes, such as ditto marks, make one cell of all that is between them.
    fn warn_of_swallowed_rows(&mut self, line: u64, row: &[u8], out: &mut impl Output) {
        let Scanner { delimiter, count, breaks, .. } = self.scanner;
        let is_row = |text: &[u8]| memchr::memchr_iter(delimiter, text).count() + 1 == count;
        let mut lines = row.split(|byte| matches!(byte, b'\n' | b'\r'));
        if count > 1 && lines.all(|text| text.is_empty() || is_row(text)) {
            self.has_warned_of_quotes = true;
            out.warn(format!(
                "quotes make one row of lines {line} to {}, though each looks like a row; \
                 a cell that is one quote is written \"\"\"\"",
                line + breaks
            ));
        }
    }

    #[cold]
    fn misfit(&self) -> String {
        let (found, due) = (self.scanner.count, self.columns.width());
        let delimiter = char::from(self.scanner.delimiter);
        let (names, settings) = match self.layout.header_line {
            0 => ("`columns`".into(), "`columns`"),
            line => (format!("the header on line {line}"), "`header`"),
        };
        let hint = if found > due {
            format!("quote any cell that has a {delimiter:?}, or ")
        } else {
            String::new()
        };
        let cells = if found == 1 { "cell" } else { "cells" };
        format!(
            "the row has {found} {cells}, and {names} has {due}; {hint}check {settings} and `delimiter`"
        )
    }

    /// A row of sums doubles every sum. It is still a record, since Total is also a company.
    fn warn_of_totals(&mut self, line: u64, out: &mut impl Output) {
        let json = std::mem::take(&mut self.json);
        let values = wasmill_engine::value::members(json.get(1..).unwrap_or_default())
            .map(|(_, value)| value);
        let cells = values.filter_map(|value| serde_json::from_slice::<String>(value).ok());
        let words: Vec<_> =
            cells.filter(|cell| !cell.is_empty() && !sample::is_figure(cell)).collect();
        if matches!(&words[..], [word] if TOTALS.contains(&word.to_lowercase().trim_end_matches(':')))
        {
            out.warn(format!("line {line} looks like a row of totals, and is read as a record"));
        }
    }
}

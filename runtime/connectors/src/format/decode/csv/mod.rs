//! CSV: a JSON object of strings for each row.

mod columns;
mod header;
mod preamble;
mod quick;
mod sample;
mod scan;
mod style;
mod suspect;
mod table;
mod title;

pub use header::first_row;
pub use preamble::Preamble;
use scan::{Quoting, Scanner};
use table::{After, Table};
use wasmill_engine::Result;

use super::rows::{Output, Rows, Window};
use super::{BYTE_ORDER_MARK, Sample};
use crate::format::settings::Reading;

/// Ctrl-Z, with which DOS programs end a file.
const END_MARK: &[u8] = b"\x1a";
/// What a crash, or room that was set aside, leaves between rows.
const PADDING: &[u8] = b"\0";

/// Cuts text into rows, for its [`Table`] to make records of.
pub struct Csv {
    table: Table,
    scanner: Scanner,
    started: bool,
    after_cr: bool,
    /// Whether the row in hand is overlong, and is dropped as it comes.
    skipping: bool,
    /// Lines before this one were swallowed by an unclosed quote, and are being read again, singly.
    singly_until: u64,
}

impl Csv {
    /// For input that goes on with `sample` after its preamble, if that shows its layout. An earlier
    /// run, which may have seen less of it, has read up to the line `replayed`.
    pub(super) fn sniff(
        sample: Sample<'_>,
        preamble: &Preamble,
        settings: &Reading,
        encoding: &str,
        replayed: u64,
    ) -> Result<Option<Self>, String> {
        if !sample.is_whole && !sample.is_paused {
            return Ok(None);
        }
        let text = sample.text.strip_suffix(END_MARK).filter(|_| sample.is_all);
        let sample = Sample { text: text.unwrap_or(sample.text), ..sample };
        let Some(layout) = header::layout(sample, preamble, settings, encoding)? else {
            return Ok(None);
        };
        let styles = style::scan(sample, &layout, replayed);
        Ok(Some(Csv {
            scanner: Scanner::new(layout.dialect),
            table: Table::new(layout, settings, styles)?,
            started: false,
            after_cr: false,
            skipping: false,
            singly_until: 0,
        }))
    }

    /// `is_paused` says that there is no telling when more text comes.
    pub(super) fn parse(
        &mut self,
        window: &mut Window,
        is_paused: bool,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result {
        if !std::mem::replace(&mut self.started, true) {
            let body = self.table.start(rows.out);
            self.after_cr = window.rest()[..body.offset].ends_with(b"\r");
            window.at += body.offset;
            window.line = body.line;
        }
        while window.ended && !self.skipping && window.rest().ends_with(END_MARK) {
            window.text.pop();
            self.start_row(window.line);
        }
        while rows.out.has_room() {
            let text = window.rest();
            if text.is_empty() && !(window.ended && self.skipping) {
                break;
            } else if std::mem::take(&mut self.after_cr) && text[0] == b'\n' {
                window.at += 1;
            } else if !self.skipping
                && let Some(mark) =
                    [BYTE_ORDER_MARK, END_MARK, PADDING].iter().find(|mark| text.starts_with(mark))
            {
                window.at += mark.len();
                self.start_row(window.line);
            } else if self.scanner.is_at_start()
                && !self.skipping
                && let Some((len, json)) = self.table.quick_row(window.line, text)
                && len.max(json.len()) <= rows.max_record
            {
                rows.record(window.line, json, &[]);
                self.end_line(window, len, 0);
            } else if let Some(len) = self.scanner.scan(text, window.ended) {
                let (is_all, is_paused) = (window.ended || is_paused, is_paused && !window.ended);
                let after = After { text: &text[len..], is_all, is_paused };
                match self.end_row(window.line, &text[..len], after, rows)? {
                    Some((len, breaks)) => self.end_line(window, len, breaks),
                    None => {
                        self.start_row(window.line);
                        break;
                    }
                }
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

    pub(super) fn trim(&mut self) {
        self.table.trim();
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
    /// lines end in that, or `None` if it has to wait for the line after it.
    #[inline]
    fn end_row(
        &mut self,
        line: u64,
        row: &[u8],
        after: After<'_>,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result<Option<(usize, u64)>> {
        let breaks = self.scanner.breaks;
        if self.skipping || row.len() > rows.max_record {
            if !std::mem::take(&mut self.skipping) {
                rows.overlong(line, "row", row)?;
            }
            if self.scanner.misquoted && breaks > 0 {
                let why = format!(
                    "a quote on line {line} is not closed, and hides the rows up to line {}; \
                     if quotes are text, set `quote = false`",
                    line + breaks
                );
                return Err(rows.out.refuse(why));
            }
        } else if self.scanner.misquoted {
            self.singly_until = self.singly_until.max(line + breaks);
            let first_line = &row[..memchr::memchr2(b'\n', b'\r', row).unwrap_or(row.len())];
            let after = After {
                text: if breaks > 0 { &row[first_line.len()..] } else { after.text },
                is_all: breaks > 0 || after.is_all,
                ..after
            };
            let is_taken = self.misquoted(line, first_line, after, rows)?;
            return Ok(is_taken.then_some((first_line.len(), 0)));
        } else if !self.table.take(line, row, &self.scanner, after, rows)? {
            return Ok(None);
        }
        Ok(Some((row.len(), breaks)))
    }

    #[cold]
    fn misquoted(
        &mut self,
        line: u64,
        row: &[u8],
        after: After<'_>,
        rows: &mut Rows<'_, impl Output>,
    ) -> Result<bool> {
        // Between tabs, many programs quote nothing.
        if self.scanner.dialect.delimiter == b'\t' && self.table.settings.quote.is_none() {
            self.scanner.start_row(Quoting::Nothing);
            self.scanner.scan(row, true);
            return self.table.take(line, row, &self.scanner, after, rows);
        }
        let hint = if row.contains(&b'\\') && !self.scanner.dialect.has_escapes {
            "if a backslash escapes a quote, set `escape = '\\'`"
        } else {
            "inside quotes, a quote is written twice; if quotes are text, set `quote = false`"
        };
        let why = "the row has a quote that is not closed, or text after a closing quote";
        rows.fail(line, row, format!("{why}; {hint}")).map(|()| true)
    }
}

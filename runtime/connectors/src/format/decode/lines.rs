//! Text and JSON Lines: a record for each line.

use wasmill_engine::Result;

use super::rows::{Output, Rows, Window};
use super::{BYTE_ORDER_MARK, Sample, json};

pub struct Lines {
    is_json: bool,
    /// Whether a lone CR ends a line too. Otherwise it is text, as in a log with a progress bar.
    cr_ends: bool,
    after_cr: bool,
    /// How much of the line in hand is known to have no end.
    searched: usize,
    /// Where the line in hand began, if it is overlong or another split's, and is dropped as it comes.
    skipping: Option<u64>,
}

impl Lines {
    /// For input that begins at the last byte of a line, or further inside one.
    pub fn amid(is_json: bool) -> Self {
        Lines { is_json, cr_ends: false, after_cr: false, searched: 0, skipping: Some(0) }
    }

    /// For input that begins with `sample`, if that shows how lines end.
    pub fn sniff(is_json: bool, sample: Sample<'_>, max_record: usize) -> Option<Self> {
        let lf = memchr::memchr(b'\n', sample.text);
        let first = &sample.text[..lf.unwrap_or(sample.text.len())];
        let lone_cr = first.split_last().is_some_and(|(_, before)| before.contains(&b'\r'));
        // A log may begin with a progress bar, and get its first LF much later.
        let is_due =
            if lone_cr { is_json || !sample.is_followed } else { first.len() > max_record };
        let is_known = lf.is_some() || sample.is_whole || sample.is_paused && is_due;
        let cr_ends = lone_cr && (lf.is_none() || is_json);
        is_known.then_some(Lines { cr_ends, skipping: None, ..Lines::amid(is_json) })
    }

    /// An offset such that the lines which begin there or later are the unread ones, if
    /// [`Lines::amid`] can go on from there.
    pub fn resume_at(&self, window: &Window) -> Option<u64> {
        (!self.cr_ends).then(|| self.skipping.map_or(window.offset(), |start| start + 1))
    }

    /// How many lines end before the byte that comes before [`Lines::resume_at`].
    pub fn before_resume(&self, window: &Window) -> u64 {
        window.line.saturating_sub(if self.skipping.is_some() { 1 } else { 2 })
    }

    pub fn parse(&mut self, window: &mut Window, rows: &mut Rows<'_, impl Output>) -> Result {
        while rows.out.has_room() && !window.rest().is_empty() {
            let rest = window.rest();
            if std::mem::take(&mut self.after_cr) && rest[0] == b'\n' {
                window.at += 1;
                continue;
            }
            let found = match self.cr_ends {
                true => memchr::memchr2(b'\n', b'\r', &rest[self.searched..]),
                false => memchr::memchr(b'\n', &rest[self.searched..]),
            };
            let Some(end) =
                found.map(|at| self.searched + at).or(window.ended.then_some(rest.len()))
            else {
                return self.await_end(window, rows);
            };
            if self.skipping.take().is_none() {
                self.emit(window.line, &rest[..end], rows)?;
            }
            (self.searched, self.after_cr) = (0, rest.get(end) == Some(&b'\r'));
            window.at += rest.len().min(end + 1);
            window.line += 1;
        }
        Ok(())
    }

    /// Keeps the start of a line for when its end comes, unless it is too long already.
    fn await_end(&mut self, window: &mut Window, rows: &mut Rows<'_, impl Output>) -> Result {
        self.searched = window.rest().len();
        if self.skipping.is_none() && self.searched > rows.max_record + BYTE_ORDER_MARK.len() + 1 {
            self.emit(window.line, window.rest(), rows)?;
            self.skipping = Some(window.offset());
        }
        if self.skipping.is_some() {
            window.at += std::mem::take(&mut self.searched);
        }
        Ok(())
    }

    #[inline]
    fn emit(&self, number: u64, mut line: &[u8], rows: &mut Rows<'_, impl Output>) -> Result {
        // Files that were joined have marks further on too, which JSON has no use for.
        if self.is_json {
            line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        }
        line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() > rows.max_record && self.is_json {
            return json::overlong(number, "line", line, rows);
        } else if line.len() > rows.max_record {
            return rows.overlong(number, "line", line);
        }
        // Zeros stand where a crash has lost a log's last block, or where room was set aside.
        if line.starts_with(&[0; 3]) {
            let Some(start) = line.iter().position(|byte| *byte != 0) else { return Ok(()) };
            line = &line[start..];
        }
        if self.is_json {
            json::emit(number, "line", line, rows)
        } else {
            rows.text(number, line).map(|text| text.map_or((), |_| rows.record(number, line, &[])))
        }
    }
}

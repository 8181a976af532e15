//! Drives a decoder as a source does. The fuzz target shares this file.

use wasmill_engine::{Error, Result};

use crate::format::decode::{Bookmark, DecodeStatus, Decoder, Input, Output};
use crate::format::settings::{Format, Reading};

/// A row's line, and its value or why it has none.
pub type Row = (u64, Result<String, String>);

/// Rows, and why the input was refused, if it was.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub rows: Vec<Row>,
    pub refusal: Option<String>,
}

struct Collector {
    rows: Vec<Row>,
    room: usize,
}

impl Output for Collector {
    fn has_room(&self) -> bool {
        self.rows.len() < self.room
    }

    fn record(&mut self, line: u64, value: &[u8], _: &[u8]) {
        self.rows.push((line, Ok(String::from_utf8(value.to_vec()).expect("a record is UTF-8"))));
    }

    fn fail(&mut self, line: u64, _: &[u8], why: String) -> Result {
        self.rows.push((line, Err(why)));
        Ok(())
    }

    fn refuse(&self, why: String) -> Error {
        Error::Refused(why)
    }

    fn warn(&mut self, _: String) {}
}

#[derive(Debug)]
pub struct Case {
    pub format: Format,
    pub settings: Reading,
    pub max_record: usize,
    pub bytes: Vec<u8>,
    /// After how many bytes the input pauses. From there on, CSV is parsed as the chunks come.
    pub pause: usize,
}

impl Case {
    /// Reads from `from` in chunks of the lengths that `chunk` gives, and stops at `most` rows.
    pub fn read(
        &self,
        from: Bookmark,
        most: usize,
        mut chunk: impl FnMut() -> usize,
    ) -> (Outcome, Bookmark) {
        let (before, mut rest) =
            self.bytes.split_at(self.bytes.len().min(from.start.saturating_sub(1) as usize));
        let mut decoder = Decoder::new(self.format, &self.settings, self.max_record, from);
        let mut out = Collector { rows: Vec::new(), room: 0 };
        let refusal = loop {
            // Room for one row at a time, so that the decoder is stopped at every place.
            out.room = most.min(out.rows.len() + 1);
            match decoder.run(&mut out) {
                Err(error) => break Some(error.to_string()),
                Ok(DecodeStatus::Hungry) => {
                    let due = self
                        .pause
                        .checked_sub(self.bytes.len() - rest.len())
                        .filter(|due| *due > 0);
                    let len = chunk().max(1).min(rest.len()).min(due.unwrap_or(usize::MAX));
                    let then = match len {
                        0 => Input::Ended,
                        _ if due == Some(len) => Input::Paused,
                        _ => Input::Open,
                    };
                    decoder.push(rest.split_off(..len).unwrap_or_default().to_vec(), then);
                }
                Ok(DecodeStatus::Busy) if out.rows.len() < most => {}
                Ok(_) => break None,
            }
        };
        let lines_before = before.iter().filter(|byte| **byte == b'\n').count() as u64;
        out.rows.iter_mut().for_each(|(line, _)| *line += lines_before);
        (Outcome { rows: out.rows, refusal }, decoder.bookmark())
    }

    pub fn read_whole(&self) -> Outcome {
        self.read(Bookmark::default(), usize::MAX, || usize::MAX).0
    }

    /// Asserts that records are sound, and the same in any chunks and across a resume after
    /// `stop` rows. Returns them.
    pub fn check(&self, stop: usize, mut chunk: impl FnMut() -> usize) -> Outcome {
        let whole = self.read_whole();
        for value in whole.rows.iter().filter_map(|(_, row)| row.as_ref().ok()) {
            assert!(value.len() <= self.max_record && !value.contains('\n'), "{value:?}");
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(value).is_ok();
            assert!(is_json || self.format == Format::Text, "{value:?}");
        }
        // How much comes out of damaged gzip before the damage shows is the library's affair.
        if whole.refusal.is_some() && self.bytes.starts_with(&[0x1f, 0x8b]) {
            return whole;
        }
        let (mut first, bookmark) = self.read(Bookmark::default(), stop, &mut chunk);
        if first.refusal.is_none() {
            let rest = self.read(bookmark, usize::MAX, &mut chunk).0;
            first = Outcome { rows: [first.rows, rest.rows].concat(), ..rest };
        }
        let shown = self.bytes[..self.bytes.len().min(2000)].escape_ascii();
        assert!(first == whole, "{shown}\n{bookmark:?} after {stop}\n{first:?}\n{whole:?}");
        whole
    }
}

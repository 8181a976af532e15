//! Gives the last line of a followed file without its line end, and goes on if the file grows.

use serde::de::IgnoredAny;

use super::{Decoder, Format, Input, Parser};

impl Decoder {
    /// The number of the line that it is inside.
    pub fn line(&self) -> u64 {
        let pending = if self.parser.is_none() { self.window.rest() } else { &[] };
        self.window.line + memchr::memchr_iter(b'\n', pending).count() as u64
    }

    /// Has a hungry decoder act as if a line end came next. It then skips its input up to the real
    /// one, as a decoder that is made from its bookmark does. Returns false, and does nothing, if
    /// the line is plainly not whole.
    pub fn end_line(&mut self) -> bool {
        let rest = self.window.rest();
        let is_cut_json = || serde_json::from_slice::<IgnoredAny>(rest).is_err_and(|e| e.is_eof());
        if matches!(self.parser, Some(Parser::Values(_)))
            || self.format == Format::Jsonl && !rest.is_empty() && is_cut_json()
            || self.decompressor.is_compressed()
        {
            return false;
        }
        // Text that has had no LF by now ends its lines in CR.
        let cr_ends = self.parser.is_none() && !rest.contains(&b'\n') && rest.contains(&b'\r');
        let has_end = cr_ends && rest.ends_with(b"\r");
        if rest.is_empty() {
            self.decompressor.push(b"\n".to_vec());
        } else if !has_end {
            self.window.text.push(if cr_ends { b'\r' } else { b'\n' });
        }
        self.is_followed &= !cr_ends;
        (self.input, self.paused, self.has_false_end) = (Input::Paused, false, !has_end);
        !has_end
    }

    /// Takes the real end of such a line, and all before it, out of the text that begins at `new`.
    pub(super) fn skip_to_line_end(&mut self, new: usize) {
        let text = &mut self.window.text;
        let Some(at) = memchr::memchr2(b'\n', b'\r', &text[new..]) else {
            self.window.dropped += text.drain(new..).len() as u64;
            return;
        };
        let len = at + if text[new + at..].starts_with(b"\r\n") { 2 } else { 1 };
        text.drain(new..new + len);
        // The false line end has been counted.
        self.window.dropped += len as u64 - 1;
        self.skips_line = false;
    }
}

//! Skips the lines that are above the header whatever the delimiter is, however many they are.

use super::super::SAMPLE;
use super::super::rows::Window;
use super::sample::DELIMITERS;
use crate::format::settings::{Reading, can_delimit};

const COMMENT_MARKS: [&[u8]; 5] = [b"#", b"%", b"//", b"--", b"; "];

/// Whether `line` is a comment like `# Source` or `#Made on: Monday, 4 May`. One that begins like
/// `#id,` or `#ff0000,` is a row.
pub fn is_comment(line: &[u8]) -> bool {
    COMMENT_MARKS.iter().any(|mark| {
        let Some(rest) = line.strip_prefix(*mark) else { return false };
        let end = rest.iter().find(|byte| b" :=".contains(byte) || DELIMITERS.contains(byte));
        rest.starts_with(mark) || !end.is_some_and(|byte| DELIMITERS.contains(byte))
    })
}

/// Whether the line at the start of `text` may be a comment or like `sep=;`. It is quick to ask.
#[inline]
pub fn may_be_no_row(text: &[u8]) -> bool {
    matches!(text, [b'#' | b'%', b' ', ..] | [b'/', b'/', b' ', ..] | [_, _, _, b'=', ..])
}

/// The delimiter in a line like `sep=;`.
pub fn declared_delimiter(line: &[u8]) -> Option<u8> {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let (word, [delimiter, rest @ ..]) = line.split_at_checked(4)? else { return None };
    let is_padding = |byte: &u8| byte == delimiter || b"\" ".contains(byte);
    (word.eq_ignore_ascii_case(b"sep=")
        && can_delimit(char::from(*delimiter))
        && rest.iter().all(is_padding))
    .then_some(*delimiter)
}

/// The first line of `text` and what follows its line end, if that is known yet.
fn split_line(text: &[u8], is_all: bool) -> Option<(&[u8], &[u8])> {
    let (line, rest) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    match rest {
        [] | [b'\r'] if !is_all || text.is_empty() => None,
        [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest => Some((line, rest)),
    }
}

/// What the skipped lines have told.
#[derive(Default)]
pub struct Preamble {
    pub delimiter: Option<u8>,
    pub has_comments: bool,
}

impl Preamble {
    /// Takes `sep=;`, the lines above the job's `header`, and else blank lines and comments. The last
    /// comment stays, since it may be the header.
    pub fn skip(&mut self, window: &mut Window, settings: &Reading) {
        loop {
            let text = &window.rest()[..window.rest().len().min(SAMPLE)];
            let is_all = window.ended && text.len() < SAMPLE;
            let Some((line, rest)) = split_line(text, is_all) else { return };
            let is_blank = |line: &[u8]| line.trim_ascii().is_empty();
            if window.line == 1 && declared_delimiter(line).is_some() {
                self.delimiter = declared_delimiter(line);
            } else if let Some(header) = settings.header {
                if window.line >= header {
                    return;
                }
            } else if is_comment(line)
                && split_line(rest, is_all)
                    .is_some_and(|(next, _)| is_comment(next) || is_blank(next))
            {
                self.has_comments = true;
            } else if !is_blank(line) {
                return;
            }
            window.at += text.len() - rest.len();
            window.line += 1;
        }
    }
}

//! Finds a row's end and its cells. It can stop at any byte, and go on when more have come.
//!
//! The CSV libraries hide which cells were quoted and accept any misplaced quote, so an unclosed
//! one would silently swallow rows.

use wasmill_engine::value::words::{marks, word_at};

use crate::format::settings::Reading;

/// No row has more cells than this. Further ones are only counted.
pub const MAX_CELLS: usize = 1 << 16;
const NOWHERE: usize = usize::MAX;

/// How cells are parted and enclosed.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Whether a backslash escapes the byte after it.
    pub has_escapes: bool,
}

/// Where a cell's text is in its row: inside any quotes, and else without the spaces around it.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub start: usize,
    pub end: usize,
    pub quoted: bool,
}

/// What a quote at the start of a cell may enclose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Lines,
    OneLine,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// In a cell that has had only spaces before `from`, so that a quote may still open.
    Fresh,
    Unquoted,
    Quoted,
    /// After a closing quote, which is just before `from`.
    Closed,
}

pub struct Scanner {
    pub dialect: Dialect,
    quoting: Quoting,
    /// How much of the row has been seen.
    at: usize,
    state: State,
    from: usize,
    /// Where the text of the quoted cell in hand begins.
    opened: usize,
    /// Where a quote would double the last one, and where an LF would be part of a CRLF.
    after_quote: usize,
    after_cr: usize,
    /// Where a byte would be escaped.
    escaped: usize,
    pub cells: Vec<Cell>,
    pub count: usize,
    /// How many lines end inside quotes.
    pub breaks: u64,
    /// Whether some cell has a byte that JSON must escape.
    pub needs_escapes: bool,
    /// Whether a quote is unclosed, or text follows a closing one.
    pub misquoted: bool,
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

impl Scanner {
    pub fn new(dialect: Dialect) -> Self {
        Scanner {
            dialect,
            quoting: Quoting::Lines,
            at: 0,
            state: State::Fresh,
            from: 0,
            opened: 0,
            after_quote: NOWHERE,
            after_cr: NOWHERE,
            escaped: NOWHERE,
            cells: Vec::new(),
            count: 0,
            breaks: 0,
            needs_escapes: false,
            misquoted: false,
        }
    }

    /// Whether it has seen nothing of its row yet.
    pub fn is_at_start(&self) -> bool {
        self.at == 0
    }

    #[inline]
    pub fn start_row(&mut self, quoting: Quoting) {
        (self.quoting, self.state, self.after_cr) = (quoting, State::Fresh, NOWHERE);
        (self.at, self.from, self.count, self.breaks) = (0, 0, 0, 0);
        (self.needs_escapes, self.misquoted) = (false, false);
        self.escaped = NOWHERE;
        self.cells.clear();
    }

    /// The length of the row at the start of `text`, without its line end, if it ends there.
    /// Until it does, each call's `text` must begin with the last one's.
    #[inline]
    pub fn scan(&mut self, text: &[u8], ended: bool) -> Option<usize> {
        let mut at = self.at;
        while at < text.len() {
            let word = word_at(text, at);
            let mut marks = marks(word, self.dialect.delimiter)
                | marks(word, self.dialect.quote.unwrap_or(b'"'));
            while marks != 0 {
                let mark = at + marks.trailing_zeros() as usize / 8;
                if self.ends_row(text, mark) {
                    return Some(mark);
                }
                marks &= marks - 1;
            }
            at += 8;
        }
        self.at = text.len();
        ended.then(|| {
            self.end_cell(text, text.len());
            text.len()
        })
    }

    /// Lets go of `text`, the start of a row of which only the end is still wanted.
    pub fn forget(&mut self, text: &[u8]) {
        let rest = &text[self.from.min(text.len())..];
        match self.state {
            State::Fresh if !rest.iter().all(is_space) => self.state = State::Unquoted,
            State::Closed => self.misquoted |= !rest.iter().all(is_space),
            _ => {}
        }
        for place in [&mut self.after_quote, &mut self.after_cr, &mut self.escaped] {
            *place = if *place == text.len() { 0 } else { NOWHERE };
        }
        (self.at, self.from) = (0, 0);
    }

    #[inline(always)]
    fn ends_row(&mut self, text: &[u8], at: usize) -> bool {
        let byte = text[at];
        let is_break = matches!(byte, b'\n' | b'\r');
        // Outside quotes, only an escaped CR gets into a cell, and its LF goes with it.
        if at == self.escaped || byte == b'\n' && at == self.after_cr {
            self.keep(byte, at);
        } else if self.state != State::Quoted && (is_break || byte == self.dialect.delimiter) {
            self.end_cell(text, at);
            return is_break;
        } else if Some(byte) == self.dialect.quote {
            self.quote(text, at);
        } else if is_break && (self.quoting != Quoting::Lines || self.misquoted) {
            self.end_cell(text, at);
            return true;
        } else if byte < b' ' || byte == b'\\' || byte == b'"' {
            self.keep(byte, at);
            if byte == b'\\' && self.dialect.has_escapes {
                self.escaped = at + 1;
            }
        }
        false
    }

    /// Notes a byte that is part of a cell, and may need an escape in JSON.
    #[inline(always)]
    fn keep(&mut self, byte: u8, at: usize) {
        self.needs_escapes = true;
        self.breaks += u64::from(byte == b'\r' || byte == b'\n' && at != self.after_cr);
        self.after_cr = if byte == b'\r' { at + 1 } else { NOWHERE };
    }

    #[inline]
    fn quote(&mut self, text: &[u8], at: usize) {
        match self.state {
            State::Quoted => {
                (self.state, self.from, self.after_quote) = (State::Closed, at + 1, at + 1)
            }
            State::Closed if self.after_quote == at => {
                (self.state, self.needs_escapes) = (State::Quoted, true)
            }
            State::Closed => (self.state, self.misquoted) = (State::Unquoted, true),
            State::Fresh
                if self.quoting != Quoting::Nothing && text[self.from..at].iter().all(is_space) =>
            {
                (self.state, self.opened) = (State::Quoted, at + 1);
            }
            // As in `5" nails`.
            State::Fresh | State::Unquoted => {
                (self.state, self.needs_escapes) = (State::Unquoted, true)
            }
        }
    }

    #[inline(always)]
    fn end_cell(&mut self, text: &[u8], at: usize) {
        let mut cell = Cell { start: self.from, end: at, quoted: false };
        while cell.start < cell.end && is_space(&text[cell.start]) {
            cell.start += 1;
        }
        while cell.start < cell.end && is_space(&text[cell.end - 1]) {
            cell.end -= 1;
        }
        if matches!(self.state, State::Quoted | State::Closed) {
            self.misquoted |= self.state == State::Quoted || cell.start < cell.end;
            let end = self.from.saturating_sub(1).max(self.opened);
            cell = Cell { start: self.opened, end, quoted: true };
        }
        if self.count < MAX_CELLS {
            self.cells.push(cell);
        }
        (self.count, self.state, self.from) = (self.count + 1, State::Fresh, at + 1);
    }
}

impl Cell {
    #[inline(always)]
    pub fn of(self, row: &[u8]) -> &[u8] {
        &row[self.start..self.end]
    }
}

impl Dialect {
    pub fn new(delimiter: u8, settings: &Reading) -> Self {
        let quote = settings.quote.unwrap_or(Some('"')).map(|quote| quote as u8);
        Dialect { delimiter, quote, has_escapes: settings.escape.is_some() }
    }

    /// Gives `put` each byte of a cell's text, without the doubling of quotes and the escapes.
    #[inline]
    pub fn unescape(self, cell: Cell, row: &[u8], mut put: impl FnMut(u8)) {
        let mut rest = cell.of(row);
        // Databases write it for NULL.
        if self.has_escapes && rest == b"\\N" {
            return;
        }
        while let [first, after @ ..] = rest {
            let pair = match (*first, after.first().copied()) {
                (b'\\', Some(next)) if self.has_escapes => match next {
                    b'n' => Some(b'\n'),
                    b'r' => Some(b'\r'),
                    b't' => Some(b'\t'),
                    _ => (next.is_ascii() && !next.is_ascii_alphanumeric()).then_some(next),
                },
                (quote, next) if cell.quoted && Some(quote) == self.quote => {
                    next.filter(|next| *next == quote)
                }
                _ => None,
            };
            put(pair.unwrap_or(*first));
            rest = &after[usize::from(pair.is_some())..];
        }
    }

    pub fn text(self, cell: Cell, row: &[u8]) -> String {
        let mut text = Vec::new();
        self.unescape(cell, row, |byte| text.push(byte));
        String::from_utf8_lossy(&text).into_owned()
    }
}

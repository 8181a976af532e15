//! Makes a row's cells into a JSON object.

use std::collections::HashSet;

use wasmill_abi::append;
use wasmill_engine::value::is_same_name;

use super::header::Layout;
use super::quick::{Quick, lengths};
use super::sample::width;
use super::scan::{Cell, Scanner};
use super::style::{Style, Verdict};
use crate::format::settings::Reading;

struct Column {
    /// What comes before its text: the end of the last member, and its own name.
    lead: Vec<u8>,
    is_named: bool,
}

pub struct Columns {
    columns: Vec<Column>,
    pub styles: Vec<Style>,
    /// The header's cells, and their [`lengths`].
    header: Vec<String>,
    lengths: u64,
    /// How many cells a row may have: one for each name, the header's number, or that of most rows.
    counts: [usize; 3],
    decimal: Option<char>,
    has_cr: bool,
    /// A name that the header has twice, and what the second is called.
    pub renamed: Option<(String, String)>,
}

impl Columns {
    pub fn new(layout: &Layout, settings: &Reading, styles: Vec<Style>) -> Self {
        let header = &layout.names;
        let respelled = |name: &String| {
            let wanted = settings.columns.iter().flatten();
            let mut wanted = wanted.filter(|wanted| !header.contains(wanted));
            wanted
                .find(|wanted| is_same_name(wanted.as_bytes(), name.as_bytes()))
                .unwrap_or(name)
                .clone()
        };
        let names: Vec<_> = header.iter().map(respelled).collect();
        let (mut taken, mut renamed): (HashSet<_>, _) = (names.iter().cloned().collect(), None);
        let mut seen = HashSet::new();
        let column = |(index, name): (usize, &String)| {
            let mut unique = name.clone();
            if name.is_empty() || !seen.insert(name.clone()) {
                unique = format!("{}_{}", if name.is_empty() { "column" } else { name }, index + 1);
                while !taken.insert(unique.clone()) {
                    unique.push('_');
                }
                renamed =
                    renamed.take().or((!name.is_empty()).then(|| (name.clone(), unique.clone())));
            }
            let lead = format!("\",{}:\"", serde_json::Value::from(unique)).into_bytes();
            Column { lead, is_named: !name.is_empty() }
        };
        Columns {
            columns: names.iter().enumerate().map(column).collect(),
            styles,
            header: header.clone(),
            lengths: header.iter().map(String::len).fold(1, lengths),
            counts: [width(header), header.len(), layout.padded.unwrap_or(header.len())],
            decimal: settings.decimal,
            has_cr: layout.has_cr,
            renamed,
        }
    }

    /// The shortcut for ordinary rows, unless every row needs more than it does.
    pub fn quick(&self, delimiter: u8) -> Option<Quick> {
        let is_plain = self.decimal.is_none() && self.columns.iter().all(|column| column.is_named);
        is_plain.then(|| {
            Quick::new(self.columns.iter().map(|column| &*column.lead), delimiter, self.lengths)
        })
    }

    /// The columns' styles in the order of `names`.
    pub fn styles_of(&self, names: &[String]) -> Vec<Style> {
        let place = |name| self.header.iter().position(|old| old == name);
        names.iter().map(|name| place(name).map(|at| self.styles[at]).unwrap_or_default()).collect()
    }

    /// How many columns have a name.
    pub fn width(&self) -> usize {
        self.counts[0]
    }

    /// Whether the cells line up with the columns. A stray empty one at the end may come of an
    /// unquoted `12,50` that has pushed the others along, so it is allowed only where it is usual.
    #[inline]
    pub fn fit(&self, scanner: &Scanner) -> bool {
        let mut surplus = scanner.cells.iter().skip(self.columns.len());
        self.counts.contains(&scanner.count) && surplus.all(|cell| cell.start == cell.end)
    }

    /// The row's cells if they are the header's again, in any order, as in files that were joined.
    #[inline]
    pub fn as_header(&self, row: &[u8], cells: &[Cell]) -> Option<Vec<String>> {
        if cells.iter().map(|cell| cell.end - cell.start).fold(1, lengths) != self.lengths
            || self.width() < 2
        {
            return None;
        }
        let is_name = |cell: &Cell| {
            self.header.iter().any(|name| is_same_name(name.as_bytes(), cell.of(row)))
        };
        if !cells.iter().all(|cell| cell.start == cell.end || is_name(cell)) {
            return None;
        }
        let mut unmet: Vec<_> = self.header.iter().filter(|name| !name.is_empty()).collect();
        let spell = |cell: &Cell| match unmet
            .iter()
            .position(|name| is_same_name(name.as_bytes(), cell.of(row)))
        {
            Some(at) => Some(unmet.remove(at).clone()),
            None => (cell.start == cell.end).then(String::new),
        };
        let names = cells.iter().map(spell).collect::<Option<_>>()?;
        unmet.is_empty().then_some(names)
    }

    /// Writes the row's object, after one byte that is no part of it. Returns whether it has a
    /// `1.234` that may mean 1234.
    #[inline]
    pub fn write(
        &mut self,
        row: &[u8],
        scanner: &Scanner,
        json: &mut Vec<u8>,
        mut warn: impl FnMut(String),
    ) -> bool {
        let mut doubtful_point = false;
        json.clear();
        for (index, (column, cell)) in self.columns.iter().zip(&scanner.cells).enumerate() {
            let text = cell.of(row);
            if text.is_empty() && !column.is_named {
                continue;
            }
            append(json, &column.lead);
            let style = &mut self.styles[index];
            let warn =
                |what| warn(format!("column {} ({:?}) {what}", index + 1, self.header[index]));
            let verdict = match self.decimal {
                Some(decimal) => style.obey(text, decimal, warn),
                None if style.minds(text) => style.judge(text, scanner.delimiter, warn),
                None => Verdict::AsWritten,
            };
            doubtful_point |= matches!(verdict, Verdict::Doubtful);
            if let Verdict::Respelled(number) = verdict {
                append(json, number.as_bytes());
            } else if scanner.needs_escapes {
                escape(text, cell.quoted, self.has_cr, json);
            } else {
                append(json, text);
            }
        }
        json.extend_from_slice(b"\"}");
        json[1] = b'{';
        doubtful_point
    }
}

/// Appends a cell as the inside of a JSON string. If the file's lines end in CR or CRLF, so do
/// those in a cell, and they become LF.
fn escape(cell: &[u8], quoted: bool, has_cr: bool, json: &mut Vec<u8>) {
    let mut bytes = cell.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                bytes.next_if(|_| quoted);
                json.extend_from_slice(b"\\\"");
            }
            b'\r' if has_cr => {
                bytes.next_if_eq(&b'\n');
                json.extend_from_slice(b"\\n");
            }
            b'\\' | b'\n' | b'\r' | b'\t' => json.extend(byte.escape_ascii()),
            ..b' ' => json.extend(format!("\\u{byte:04x}").bytes()),
            _ => json.push(byte),
        }
    }
}

//! Makes a row's cells into a JSON object.

use std::collections::HashSet;

use wasmill_abi::append;
use wasmill_engine::value::{UNGROUPED, is_ambiguous, is_same_name, plain_number};

use super::header::Layout;
use super::quick::{Quick, lengths};
use super::sample::width;
use super::scan::{Cell, Dialect, Scanner};
use super::style::Style;
use crate::format::settings::Reading;

struct Column {
    /// What comes before its text: the end of the last member, and its own name.
    lead: Vec<u8>,
    is_named: bool,
    /// The job's `decimal`, if it applies here.
    decimal: Option<char>,
    /// Whether `decimal` applies only because it does to all columns, so that they may be ids.
    may_be_ids: bool,
}

pub struct Columns {
    columns: Vec<Column>,
    pub styles: Vec<Style>,
    /// The header's cells, and their [`lengths`].
    header: Vec<String>,
    lengths: u64,
    /// How many columns there are up to the last with a name, and how many cells most rows have.
    width: usize,
    padded: Option<usize>,
    /// A name that the header has twice, and what the second is called.
    pub renamed: Option<(String, String)>,
}

impl Columns {
    pub fn new(layout: &Layout, settings: &Reading, mut styles: Vec<Style>) -> Self {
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
        let column = |(index, (name, style)): (usize, (&String, &mut Style))| {
            let mut unique = name.clone();
            if name.is_empty() || !seen.insert(name.clone()) {
                unique = format!("{}_{}", if name.is_empty() { "column" } else { name }, index + 1);
                while !taken.insert(unique.clone()) {
                    unique.push('_');
                }
                renamed =
                    renamed.take().or((!name.is_empty()).then(|| (name.clone(), unique.clone())));
            }
            let is_listed = |names: &Vec<String>| {
                names.iter().any(|listed| is_same_name(listed.as_bytes(), unique.as_bytes()))
            };
            let may_be_ids = settings.numbers.is_none()
                && settings.decimal.is_some_and(|decimal| !style.has(decimal as u8));
            let decimal = settings.decimal.filter(|decimal| match &settings.numbers {
                Some(numbers) => is_listed(numbers),
                None => style.admits(*decimal as u8),
            });
            let lead = format!("\",{}:\"", serde_json::Value::from(unique)).into_bytes();
            Column { lead, is_named: !name.is_empty(), decimal, may_be_ids }
        };
        Columns {
            columns: names.iter().zip(&mut styles).enumerate().map(column).collect(),
            styles,
            header: header.clone(),
            lengths: header.iter().map(String::len).fold(1, lengths),
            width: width(header),
            padded: layout.padded,
            renamed,
        }
    }

    /// The shortcut for ordinary rows, unless every row needs more than it does.
    pub fn quick(&self, dialect: Dialect) -> Option<Quick> {
        let is_plain = matches!(dialect.quote, None | Some(b'"'))
            && self.columns.iter().all(|column| column.is_named && column.decimal.is_none());
        let leads = self.columns.iter().map(|column| &*column.lead);
        is_plain.then(|| Quick::new(leads, dialect, self.lengths))
    }

    pub fn has(&self, name: &str) -> bool {
        self.header.iter().any(|own| is_same_name(own.as_bytes(), name.as_bytes()))
    }

    /// The columns' styles in the order of `names`.
    pub fn styles_of(&self, names: &[String]) -> Vec<Style> {
        let place = |name| self.header.iter().position(|old| old == name);
        names.iter().map(|name| place(name).map(|at| self.styles[at]).unwrap_or_default()).collect()
    }

    /// How many columns have a name.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether each cell has a column. A stray empty one at the end may come of an
    /// unquoted `12,50` that has pushed the others along, so it is allowed only where it is usual.
    #[inline]
    pub fn fit(&self, scanner: &Scanner) -> bool {
        let mut surplus = scanner.cells.iter().skip(self.columns.len());
        scanner.count <= self.columns.len()
            || self.padded == Some(scanner.count) && surplus.all(|cell| cell.start == cell.end)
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

    /// Writes the row's object, and its `DECIMAL_MARKS` if it needs any. Each comes after one byte
    /// that is no part of it. The cells that a short row lacks are empty.
    #[inline]
    pub fn write(
        &mut self,
        row: &[u8],
        scanner: &Scanner,
        json: &mut Vec<u8>,
        marks: &mut Vec<u8>,
    ) {
        json.clear();
        marks.clear();
        for (index, (column, style)) in self.columns.iter().zip(&mut self.styles).enumerate() {
            let cell = scanner.cells.get(index).copied().unwrap_or_default();
            let text = cell.of(row);
            if text.is_empty() && !column.is_named {
                continue;
            }
            append(json, &column.lead);
            let mark = match column.decimal {
                Some(decimal) => [b'.', b',']
                    .iter()
                    .any(|mark| is_ambiguous(text, *mark))
                    .then_some(decimal as u8),
                None if style.minds(text) => style.judge(text, scanner.dialect.delimiter),
                None => None,
            };
            if let Some(plain) = column.decimal.and_then(|decimal| respelled(text, decimal)) {
                append(json, plain.as_bytes());
                if is_ambiguous(plain.as_bytes(), b'.') {
                    append(marks, &column.lead);
                    marks.push(b'.');
                } else if column.may_be_ids && !plain.contains('.') {
                    append(marks, &column.lead);
                    marks.push(UNGROUPED);
                }
                continue;
            } else if scanner.needs_escapes {
                scanner.dialect.unescape(cell, row, |byte| push_escaped(byte, json));
            } else {
                append(json, text);
            }
            if let Some(mark) = mark {
                append(marks, &column.lead);
                marks.push(mark);
            }
        }
        for object in [json, marks].into_iter().filter(|object| !object.is_empty()) {
            object.extend_from_slice(b"\"}");
            object[1] = b'{';
        }
    }
}

/// The plain spelling of a cell that is a number with a point or a comma. An amount with a currency
/// has none, since that would be lost.
fn respelled(cell: &[u8], decimal: char) -> Option<String> {
    let may_be = cell.last().is_some_and(u8::is_ascii_digit)
        && cell.iter().any(|byte| matches!(byte, b'.' | b','));
    let text = str::from_utf8(may_be.then_some(cell)?).ok()?;
    let is_bare =
        text.trim_start_matches(['-', '−', '+']).starts_with(|c: char| c.is_ascii_digit());
    let is_address = text.parse::<std::net::Ipv4Addr>().is_ok();
    plain_number(text, decimal).filter(|_| is_bare && !is_address)
}

/// Appends a byte to the inside of a JSON string.
#[inline]
fn push_escaped(byte: u8, json: &mut Vec<u8>) {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => json.extend(byte.escape_ascii()),
        ..b' ' => json.extend(format!("\\u{byte:04x}").bytes()),
        _ => json.push(byte),
    }
}

//! Records as rows of the table: a cell for each of its columns.

use wasmill_engine::value::{DECIMAL_MARKS, members, plain_number, unquote};

use super::cell::{self, Kind};
use super::record::{Body, ENVELOPE, Record, Request, VALUE, Value};
use super::settings::Target;
use super::table::Table;
use super::transaction::Refusals;

const RECORDS_PER_TURN: usize = 128;

/// A part of [`Rows::text`].
#[derive(Clone, Copy, Default)]
pub struct Span(usize, usize);

#[derive(Clone, Copy)]
pub enum Cell {
    /// The record does not mention the column.
    Absent,
    Null,
    Text(Span),
}

#[derive(Clone, Copy, Default)]
pub struct Row {
    first_cell: usize,
    /// The cells of the columns of `upsert`, as one text.
    pub key: Span,
}

#[derive(Clone, Copy)]
pub enum Action {
    Write(Row),
    /// Gives the first row the second one's key, and then writes the second.
    Move(Row, Row),
    Delete(Row),
    Truncate,
}

pub struct Change {
    /// The index of its record.
    pub record: usize,
    pub action: Action,
}

/// What a member of the records is for.
#[derive(Clone, Copy)]
enum Destination {
    Column(usize),
    /// The member of `delete`, or that of a generated column.
    Ignored,
    Unknown,
}

pub struct Rows<'a> {
    pub table: &'a Table,
    pub changes: Vec<Change>,
    /// For each column, whether any record mentions it.
    pub is_used: Vec<bool>,
    /// Whether a record has failed on a member that has no column.
    pub lacks_columns: bool,
    target: &'a Target,
    cells: Vec<Cell>,
    text: String,
    envelope: [Destination; 3],
    value: Destination,
    /// The last record's members, with their names as JSON. Most records have the same.
    recent: Vec<(&'a [u8], Destination)>,
}

impl<'a> Rows<'a> {
    /// Also gives the records that can be no row. It yields often, so that it can run beside a write.
    pub async fn encode<'r: 'a>(
        table: &'a Table,
        target: &'a Target,
        records: &[Record<'r>],
    ) -> (Self, Refusals<'r>) {
        let mut refusals = Vec::new();
        let mut rows = Rows {
            table,
            changes: Vec::with_capacity(records.len()),
            is_used: vec![false; table.columns.len()],
            lacks_columns: false,
            target,
            cells: Vec::with_capacity(records.len() * table.columns.len()),
            text: String::new(),
            envelope: ENVELOPE.map(|name| destination(table, target, name.as_bytes())),
            value: destination(table, target, VALUE.as_bytes()),
            recent: Vec::new(),
        };
        for (index, record) in records.iter().enumerate() {
            match rows.action(record) {
                Ok(action) => rows.changes.push(Change { record: index, action }),
                Err(why) => refusals.push((*record, why)),
            }
            if index % RECORDS_PER_TURN == RECORDS_PER_TURN - 1 {
                tokio::task::yield_now().await;
            }
        }
        (rows, refusals)
    }

    pub fn cells(&self, row: Row) -> &[Cell] {
        &self.cells[row.first_cell..][..self.table.columns.len()]
    }

    pub fn text(&self, Span(start, end): Span) -> &str {
        &self.text[start..end]
    }

    fn action(&mut self, record: &Record<'a>) -> Result<Action, String> {
        Ok(match record.request(self.target, self.table.parses_text)? {
            Request::Write(body) => Action::Write(self.row(record, body, false)?),
            Request::Delete(body) => Action::Delete(self.row(record, body, true)?),
            Request::Truncate => Action::Truncate,
            Request::Update { before, after } => {
                let new = self.row(record, after, false)?;
                match self.row(record, before, true) {
                    Ok(old) if self.text(old.key) != self.text(new.key) => Action::Move(old, new),
                    _ => Action::Write(new),
                }
            }
        })
    }

    fn row(&mut self, record: &Record<'a>, body: Body<'a>, only_key: bool) -> Result<Row, String> {
        let (table, first_cell) = (self.table, self.cells.len());
        self.cells.resize(first_cell + table.columns.len(), Cell::Absent);
        let is_wanted = |to| match to {
            Destination::Column(at) if only_key => table.key.contains(&at),
            Destination::Column(_) | Destination::Unknown => !only_key,
            Destination::Ignored => false,
        };
        match (body, self.value) {
            (Body::Single(value), Destination::Column(at)) => self.set(first_cell, at, value)?,
            (Body::Single(_), _) => {
                return Err("its value is no object, and the table has no column `value`".into());
            }
            (Body::Object(json), _) => {
                let marks = record.attrs().get(DECIMAL_MARKS);
                for (index, (name, value)) in members(json).enumerate() {
                    let to = self.destination(index, name)?;
                    if is_wanted(to) {
                        self.set_member(first_cell, to, name, value, marks)?;
                    }
                }
            }
        }
        for (to, value) in self.envelope.into_iter().zip(record.envelope()) {
            if let (Destination::Column(at), Some(value)) = (to, value)
                && matches!(self.cells[first_cell + at], Cell::Absent)
                && !self.target.changes
            {
                self.set(first_cell, at, value)?;
            }
        }
        Ok(Row { first_cell, key: self.key(first_cell)? })
    }

    fn destination(&mut self, index: usize, name: &'a [u8]) -> Result<Destination, String> {
        if let Some((_, to)) = self.recent.get(index).filter(|(recent, _)| *recent == name) {
            return Ok(*to);
        }
        let to = destination(self.table, self.target, &unquote(name)?);
        match self.recent.get_mut(index) {
            Some(recent) => *recent = (name, to),
            None => self.recent.push((name, to)),
        }
        Ok(to)
    }

    fn set_member(
        &mut self,
        first_cell: usize,
        to: Destination,
        name: &[u8],
        json: &[u8],
        marks: Option<&[u8]>,
    ) -> Result<(), String> {
        let shown = || String::from_utf8_lossy(name);
        let Destination::Column(at) = to else {
            self.lacks_columns = true;
            return Err(format!("the table has no column for the member {:.80}", shown()));
        };
        if !matches!(self.cells[first_cell + at], Cell::Absent) {
            return Err(format!("the member {:.80} is for the same column as another", shown()));
        }
        // A source of CSV says how to read a cell such as `1.234`.
        let is_number = matches!(self.table.columns[at].of.kind, Kind::Integer | Kind::Number);
        let marks = marks.filter(|_| is_number);
        let number = match marks.and_then(|marks| members(marks).find(|it| it.0 == name)) {
            Some((_, [_, mark @ (b',' | b'.'), _])) => {
                plain_number(&String::from_utf8_lossy(&unquote(json)?), char::from(*mark))
            }
            Some((_, b"\"?\"")) => {
                let name = shown();
                return Err(format!(
                    "the decimal mark of {name} is in doubt; set the source's `decimal`"
                ));
            }
            _ => None,
        };
        self.set(first_cell, at, Value::Json(number.as_ref().map_or(json, String::as_bytes)))
    }

    #[inline]
    fn set(&mut self, first_cell: usize, at: usize, value: Value<'_>) -> Result<(), String> {
        let (column, start) = (&self.table.columns[at], self.text.len());
        let has_text = cell::write(value, column.of, &mut self.text)
            .map_err(|why| format!("the value for the column {}: {why}", column.quoted))?;
        self.cells[first_cell + at] =
            if has_text { Cell::Text(Span(start, self.text.len())) } else { Cell::Null };
        self.is_used[at] = true;
        Ok(())
    }

    fn key(&mut self, first_cell: usize) -> Result<Span, String> {
        let start = self.text.len();
        for &at in &self.table.key {
            // Nulls are never equal, so such a row could only be added again and again.
            let Cell::Text(Span(from, to)) = self.cells[first_cell + at] else {
                let name = &self.table.columns[at].quoted;
                return Err(format!("it has no value for {name}, which `upsert` names"));
            };
            self.text.extend_from_within(from..to);
            self.text.push('\0');
        }
        Ok(Span(start, self.text.len()))
    }
}

fn destination(table: &Table, target: &Target, name: &[u8]) -> Destination {
    match table.find(name) {
        Some(at) if table.columns[at].is_generated => Destination::Ignored,
        Some(at) => Destination::Column(at),
        None if target.delete.as_ref().is_some_and(|it| it.as_bytes() == name) => {
            Destination::Ignored
        }
        None => Destination::Unknown,
    }
}

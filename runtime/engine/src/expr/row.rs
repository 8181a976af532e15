//! Finds the columns that expressions name, in one pass over a record.

use std::ops::Range;

use wasmill_abi::attr::Attrs;
use wasmill_abi::{Parts, ValueType};

use super::{Result, Value};
use crate::time::TimeZone;
use crate::value::walk::{Visitor, walk};
use crate::value::words::word_at;
use crate::value::{Field, as_json, members, unquote};

/// The host's own attribute with the result of a module call: its number, and then JSON. It lasts
/// from the operator that made the call to the one that evaluates the expression.
pub const CALL_RESULT: u8 = 132;

/// What expressions need to know of the stream that they read.
#[derive(Clone)]
pub struct Scope {
    pub input: ValueType,
    pub zone: TimeZone,
    /// The most bytes in a text or a record that they make.
    pub max_len: usize,
    /// Whether the timestamps mean anything.
    pub has_event_time: bool,
    /// Where an empty string may be an empty cell of CSV: under each of these members, or with the
    /// empty name anywhere.
    pub csv: Vec<String>,
}

impl Scope {
    pub fn is_csv(&self, path: &[String]) -> bool {
        self.csv.iter().any(|name| name.is_empty() || path.first() == Some(name))
    }
}

/// A member that is wanted, or that leads to one. The first stands for the whole value.
#[derive(Clone, Default)]
struct Member {
    name: String,
    /// The [`signature`] and the number of each member below it.
    below: Vec<(u64, usize)>,
    /// Where it is in the record at hand. An empty range is one that was not found.
    at: Range<usize>,
    /// For a `*`, where the names of all its own members are.
    names: Option<Vec<Range<usize>>>,
}

#[derive(Clone)]
struct Column {
    field: Field,
    member: usize,
    is_csv: bool,
    /// How often it is named, other than as all that a sum, a mean or a count takes.
    uses: usize,
}

#[derive(Clone)]
pub struct Reader {
    pub scope: Scope,
    /// Whether an expression takes more of a value than its columns.
    pub reads_all: bool,
    columns: Vec<Column>,
    members: Vec<Member>,
    /// The members that have `names`.
    listed: Vec<usize>,
    /// Whether [`walk`] has taken the record at hand, which then has no escapes.
    is_plain: bool,
}

/// Up to seven bytes of the name at `at`, and its length. That tells short names apart by itself.
#[inline(always)]
pub(super) fn signature(json: &[u8], at: Range<usize>) -> u64 {
    let head = word_at(json, at.start) & ((1 << (8 * at.len().min(7))) - 1);
    head | (at.len().min(255) as u64) << 56
}

/// Fills in the places of the members.
struct Finder<'a> {
    json: &'a [u8],
    members: &'a mut [Member],
}

impl Visitor for Finder<'_> {
    #[inline(always)]
    fn member(&mut self, parent: usize, name: Range<usize>) -> Option<usize> {
        if let Some(names) = &mut self.members[parent].names {
            names.push(name.clone());
        }
        let own = signature(self.json, name.clone());
        let is_wanted = |(other, member): &&(u64, usize)| {
            *other == own
                && (name.len() < 8
                    || *self.members[*member].name.as_bytes() == self.json[name.clone()])
        };
        let (_, member) = *self.members[parent].below.iter().find(is_wanted)?;
        if !self.members[member].at.is_empty() {
            self.forget(member);
        }
        Some(member)
    }

    #[inline(always)]
    fn value(&mut self, member: usize, value: Range<usize>) {
        self.members[member].at = value;
    }
}

impl Finder<'_> {
    /// Of two members with one name the last counts, with all that is below it.
    #[cold]
    fn forget(&mut self, member: usize) {
        self.members[member].at = 0..0;
        self.members[member].names.iter_mut().for_each(Vec::clear);
        for index in 0..self.members[member].below.len() {
            self.forget(self.members[member].below[index].1);
        }
    }

    /// For JSON that [`walk`] gives up on.
    fn scan(&mut self, parent: usize, object: &[u8]) {
        for (name, value) in members(object) {
            let [name_at, value_at] =
                [name, value].map(|it| it.as_ptr().addr() - self.json.as_ptr().addr());
            let member = match name.contains(&b'\\') {
                false => self.member(parent, name_at + 1..name_at + name.len() - 1),
                true => {
                    let (name, below) =
                        (unquote(name).unwrap_or_default(), &self.members[parent].below);
                    let member = below
                        .iter()
                        .map(|it| it.1)
                        .find(|it| *self.members[*it].name.as_bytes() == *name);
                    member.inspect(|member| self.forget(*member))
                }
            };
            if let Some(member) = member {
                self.value(member, value_at..value_at + value.len());
                if !self.members[member].below.is_empty() {
                    self.scan(member, value);
                }
            }
        }
    }
}

/// The members of a JSON object.
pub(super) struct Object<'a, 's> {
    /// The record, up to the object's closing brace.
    pub json: &'a [u8],
    /// Where each name is in that, without its quotes.
    pub names: &'s [Range<usize>],
}

/// A record, with its columns found.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub record: Parts<'a>,
    /// Processing time.
    pub now: i64,
    /// For an expression over aggregate functions, where the JSON of each one's result is in the
    /// record's value.
    pub aggregates: &'a [Range<usize>],
    json: &'a [u8],
    reader: &'a Reader,
}

impl Reader {
    pub fn new(scope: Scope) -> Self {
        let (reads_all, columns, listed, is_plain) = Default::default();
        Reader { scope, reads_all, columns, members: vec![Member::default()], listed, is_plain }
    }

    /// Has the names noted that a column has, or with `None` the whole value.
    pub(super) fn list(&mut self, column: Option<usize>) {
        let member = column.map_or(0, |column| self.columns[column].member);
        self.members[member].names = Some(Vec::new());
        self.listed.push(member);
        self.reads_all |= column.is_none();
    }

    /// The number of the column for `field`, which is added if it is new.
    pub fn column(&mut self, field: Field) -> usize {
        if let Some(known) = self.columns.iter().position(|column| column.field == field) {
            self.columns[known].uses += 1;
            return known;
        }
        let mut member = 0;
        for name in field.path() {
            let (next, below) = (self.members.len(), &self.members[member].below);
            let known = below.iter().map(|it| it.1).find(|it| self.members[*it].name == *name);
            if known.is_none() {
                self.members[member].below.push((signature(name.as_bytes(), 0..name.len()), next));
                self.members.push(Member { name: name.clone(), ..Member::default() });
            }
            member = known.unwrap_or(next);
        }
        self.columns.push(Column {
            is_csv: self.scope.is_csv(field.path()),
            field,
            member,
            uses: 1,
        });
        self.columns.len() - 1
    }

    /// Notes that the last use of a column is as all that a sum, a mean or a count takes.
    pub(super) fn mark_added(&mut self, column: usize) {
        self.columns[column].uses -= 1;
    }

    pub fn is_only_added(&self, column: usize) -> bool {
        self.columns[column].uses == 0
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.columns.iter().map(|column| &column.field)
    }

    pub fn field(&self, column: usize) -> &Field {
        &self.columns[column].field
    }

    #[inline]
    pub fn read<'a>(&'a mut self, record: Parts<'a>, now: i64) -> Result<Row<'a>> {
        let mut json = &[][..];
        if !(self.columns.is_empty() && self.listed.is_empty()) {
            json = record.value.unwrap_or(b"null");
            self.members.iter_mut().for_each(|member| member.at = 0..0);
            for member in &self.listed {
                self.members[*member].names.iter_mut().for_each(Vec::clear);
            }
            let mut finder = Finder { json, members: &mut self.members };
            self.is_plain = walk(json, &mut finder);
            if !self.is_plain {
                finder.scan(0, as_json(self.scope.input, Some(json))?);
            }
        }
        Ok(Row { record, now, aggregates: &[], json, reader: self })
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn scope(&self) -> &'a Scope {
        &self.reader.scope
    }

    /// A column's JSON text, which is `null` for any missing value.
    #[inline]
    pub fn column(&self, column: usize) -> Result<&'a [u8]> {
        let Column { field, member, is_csv, .. } = &self.reader.columns[column];
        let json = match &self.json[self.reader.members[*member].at.clone()] {
            [] => field.lookup(self.json)?.unwrap_or(b"null"),
            found => found,
        };
        Ok(if *is_csv && json == b"\"\"" { b"null" } else { json })
    }

    #[inline]
    pub fn column_value(&self, column: usize) -> Result<Value<'a>> {
        match self.column(column)? {
            [b'"', text @ .., b'"'] if self.reader.is_plain => Value::from_bytes(text),
            json => Value::from_json(json),
        }
    }

    /// The object in a [listed](Reader::list) column, or with `None` the whole value. Its names are
    /// put in `spare` unless they are known already.
    #[inline]
    pub(super) fn object<'s>(
        &self,
        column: Option<usize>,
        spare: &'s mut Vec<Range<usize>>,
    ) -> Result<Object<'a, 's>>
    where
        'a: 's,
    {
        let member = &self.reader.members[column.map_or(0, |it| self.reader.columns[it].member)];
        let object = column.map_or(Ok(self.json), |column| self.column(column))?.trim_ascii();
        if !object.starts_with(b"{") && object != b"null" {
            return Err("`*` needs a JSON object".into());
        }
        let start = |part: &[u8]| part.as_ptr().addr() - self.json.as_ptr().addr();
        let names = match &member.names {
            _ if object == b"null" => return Ok(Object { json: object, names: &[] }),
            Some(names) if self.reader.is_plain && (column.is_none() || !member.at.is_empty()) => {
                names
            }
            _ => {
                spare
                    .extend(members(object).map(|(it, _)| start(it) + 1..start(it) + it.len() - 1));
                spare
            }
        };
        Ok(Object { json: &self.json[..start(object) + object.len() - 1], names })
    }

    #[inline]
    pub fn aggregate(&self, index: usize) -> &'a [u8] {
        &self.record.value.unwrap_or_default()[self.aggregates[index].clone()]
    }

    /// The result of a module call, if it has been made.
    pub fn call_result(&self, call: usize) -> Option<&'a [u8]> {
        let mut results = Attrs::new(self.record.attrs).filter(|(tag, _)| *tag == CALL_RESULT);
        results.find_map(|(_, body)| body.strip_prefix(&[call as u8]))
    }
}

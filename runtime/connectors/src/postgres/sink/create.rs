//! Creates a missing table from the first batch, and adds columns to it for later ones. The types are
//! wide, since later records may differ.

use std::borrow::Cow;
use std::collections::HashMap;

use tokio_postgres::error::SqlState;
use wasmill_engine::value::{is_same_name, members, unquote};
use wasmill_sandbox::as_utf8;

use super::record::{Body, ENVELOPE, Record, Request, VALUE, Value, is_for_a_member};
use super::session::Session;
use super::settings::Target;
use super::table::{GROWS, Table};
use super::transaction::Refusals;
use crate::postgres::name::MAX_NAME_LEN;
use crate::postgres::{PgError, quote_identifier};

/// PostgreSQL's own limit.
const MAX_COLUMNS: usize = 1600;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

type Field<'a> = (Cow<'a, [u8]>, Value<'a>);

/// Creates the table in the open transaction. If no record makes a row, it gives those that failed.
pub async fn from_records<'a>(
    session: &Session,
    target: &Target,
    records: &[Record<'a>],
) -> Result<Result<(), Refusals<'a>>, PgError> {
    // Lines of text have no column but `value`, so an `upsert` on another means that they are JSON.
    let parses_text = target.key.iter().any(|name| is_for_a_member(name));
    let (mut columns, mut refusals) = (None, Vec::new());
    for record in records {
        match fields(record, target, parses_text) {
            Ok(Some(fields)) => columns.get_or_insert_with(Columns::default).add(fields),
            Ok(None) => {}
            Err(why) => refusals.push((*record, why)),
        }
    }
    let Some(columns) = columns else { return Ok(Err(refusals)) };
    let parts: Vec<_> = columns.definitions().chain(columns.primary_key(&target.key)).collect();
    let (name, parts) = (&target.table, parts.join(", "));
    let sql = format!("CREATE TABLE {name} ({parts}); COMMENT ON TABLE {name} IS '{GROWS}'");
    match session.client.batch_execute(&sql).await.map_err(PgError::from) {
        Ok(()) => Ok(Ok(())),
        // A type of that name would say the same for ever.
        Err(error) if is_duplicate(&error) && error.code() != Some(&SqlState::DUPLICATE_OBJECT) => {
            Err(PgError::transient("another session has just created it"))
        }
        Err(error) => Err(error.context("it does not exist, and cannot be created")),
    }
}

/// Adds a column for each member of `records` that `table` lacks.
pub async fn add_columns(
    session: &Session,
    target: &Target,
    table: &Table,
    records: &[Record<'_>],
) -> Result<(), PgError> {
    let mut columns = Columns::default();
    for record in records {
        if let Ok(Some(mut fields)) = fields(record, target, table.parses_text) {
            fields.retain(|(name, _)| table.find(name).is_none());
            columns.add(fields);
        }
    }
    let room = MAX_COLUMNS.saturating_sub(table.columns.len());
    let add = |column| format!("ADD COLUMN IF NOT EXISTS {column}");
    let parts: Vec<_> = columns.definitions().take(room).map(add).collect();
    if !parts.is_empty() {
        let sql = format!("ALTER TABLE {} {}", table.name, parts.join(", "));
        session.client.batch_execute(&sql).await?;
    }
    Ok(())
}

/// Whether `CREATE TABLE` has lost a race.
pub fn is_duplicate(error: &PgError) -> bool {
    let codes = [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
    error.code().is_some_and(|code| codes.contains(code))
}

/// The names and values of the row that `record` writes, if it writes one.
fn fields<'a>(
    record: &Record<'a>,
    target: &Target,
    parses_text: bool,
) -> Result<Option<Vec<Field<'a>>>, String> {
    let mut fields: Vec<Field<'_>> = match record.request(target, parses_text)? {
        Request::Delete(_) | Request::Truncate => return Ok(None),
        Request::Write(body) | Request::Update { after: body, .. } => match body {
            Body::Single(value) => vec![(VALUE.as_bytes().into(), value)],
            Body::Object(json) => members(json)
                .map(|(name, value)| Ok((unquote(name)?, Value::Json(value))))
                .collect::<Result<_, String>>()?,
        },
    };
    fields.retain(|(name, _)| target.delete.as_ref().is_none_or(|flag| **name != *flag.as_bytes()));
    for (name, value) in ENVELOPE.iter().zip(record.envelope()).rev() {
        let is_taken = fields.iter().any(|(own, _)| is_same_name(own, name.as_bytes()));
        if let Some(value) = value.filter(|_| !is_taken && !target.changes) {
            fields.insert(0, (name.as_bytes().into(), value));
        }
    }
    let has = |key: &str| fields.iter().any(|(name, _)| is_same_name(name, key.as_bytes()));
    match target.key.iter().find(|key| !has(key)) {
        Some(key) => Err(format!("it has no `{}`, which `upsert` names", key.escape_debug())),
        None => Ok(Some(fields)),
    }
}

/// Names in the order in which they were met, each with a type once it has had a value.
#[derive(Default)]
struct Columns {
    types: Vec<(String, Option<&'static str>)>,
    positions: HashMap<String, usize>,
}

impl Columns {
    /// A member that can be no column is left out, and so fails its record.
    fn add(&mut self, fields: Vec<Field<'_>>) {
        for (name, value) in fields {
            let Some(name) = as_utf8(&name).filter(|name| can_name_a_column(name)) else {
                continue;
            };
            if !self.positions.contains_key(name) && self.types.len() < MAX_COLUMNS {
                self.positions.insert(name.to_owned(), self.types.len());
                self.types.push((name.to_owned(), None));
            }
            if let Some((at, new)) = self.positions.get(name).zip(type_of(value)) {
                let known = &mut self.types[*at].1;
                *known = Some(known.map_or(new, |known| common_type(known, new)));
            }
        }
    }

    fn definitions(&self) -> impl Iterator<Item = String> {
        let define = |(name, of): &(String, Option<&str>)| {
            format!("{} {}", quote_identifier(name), of.unwrap_or("text"))
        };
        self.types.iter().map(define)
    }

    /// It spells the names of `key` as the records do.
    fn primary_key(&self, key: &[String]) -> Option<String> {
        let spell = |key: &String| {
            let mut names = self.types.iter().map(|(name, _)| name);
            let similar = names.find(|name| is_same_name(name.as_bytes(), key.as_bytes()));
            quote_identifier(similar.filter(|_| !self.positions.contains_key(key)).unwrap_or(key))
        };
        let names: Vec<_> = key.iter().map(spell).collect();
        (!key.is_empty()).then(|| format!("PRIMARY KEY ({})", names.join(", ")))
    }
}

fn can_name_a_column(name: &str) -> bool {
    (1..=MAX_NAME_LEN).contains(&name.len())
        && !name.contains('\0')
        && !SYSTEM_COLUMNS.contains(&name)
}

/// Null says nothing of the type, and neither does an empty cell of CSV.
fn type_of(value: Value<'_>) -> Option<&'static str> {
    Some(match value {
        Value::Json(b"null" | b"\"\"") => return None,
        Value::Json(b"true" | b"false") => "boolean",
        Value::Json([b'{' | b'[', ..]) => "jsonb",
        Value::Bytes(bytes) if as_utf8(bytes).is_none() || bytes.contains(&0) => "bytea",
        Value::Json([b'"', ..]) | Value::Text(_) | Value::Bytes(_) => "text",
        Value::Json(_) => "numeric",
        Value::Integer(_) => "bigint",
        Value::Float(_) => "double precision",
        Value::Time(_) => "timestamptz",
    })
}

/// A type that takes the values of both.
fn common_type(a: &'static str, b: &'static str) -> &'static str {
    match (a, b) {
        _ if a == b => a,
        ("bytea", _) | (_, "bytea") => "bytea",
        ("jsonb", _) | (_, "jsonb") => "jsonb",
        _ => "text",
    }
}

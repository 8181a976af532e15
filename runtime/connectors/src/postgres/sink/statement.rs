//! The SQL for each step. Values travel as `COPY` data or as parameters, and names are quoted.

use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::types::ToSql;

use super::rows::{Cell, Rows};
use super::session::Session;
use super::step::{Cells, Step};
use super::table::Table;
use crate::postgres::PgError;

/// The server reads one message of this size while the next is made.
const COPY_MESSAGE_BYTES: usize = 64 << 10;

/// Unless it `may_update`, a write only adds rows.
pub async fn run(
    session: &mut Session,
    rows: &Rows<'_>,
    step: &Step<'_>,
    may_update: bool,
) -> Result<(), PgError> {
    let Table { name, key, takes_copy, .. } = rows.table;
    let arrays = |columns: &[usize], cells: &[Cells<'_>]| arrays(rows, columns, cells);
    let (sql, arrays) = match step {
        Step::Write(columns, cells) if columns.is_empty() => {
            let sql = format!("INSERT INTO {name} SELECT FROM generate_series(1, {})", cells.len());
            return Ok(session.client.batch_execute(&sql).await?);
        }
        Step::Write(columns, cells) if *takes_copy && !may_update => {
            return copy(session, rows, columns, cells).await;
        }
        Step::Write(columns, cells) if may_update => {
            (upsert(rows.table, columns), arrays(columns, cells))
        }
        Step::Write(columns, cells) => {
            (insert(rows.table, columns, &input(rows.table, columns, 1)), arrays(columns, cells))
        }
        Step::Delete(cells) => {
            let (input, matches) = (input(rows.table, key, 1), same_key(rows.table, "input"));
            let sql =
                format!("DELETE FROM {name} AS target USING ({input}) AS input WHERE {matches}");
            (sql, arrays(key, cells))
        }
        Step::Move(cells) => {
            let [old, new] = [1, 1 + key.len()].map(|first| input(rows.table, key, first));
            let (set, matches) = (assign(rows.table, key, "moved"), same_key(rows.table, "input"));
            let sql = format!(
                "UPDATE {name} AS target SET {set} FROM ({old}) AS input, ({new}) AS moved WHERE {matches}"
            );
            (sql, [arrays(key, &cells[..1]), arrays(key, &cells[1..])].concat())
        }
        // `TRUNCATE` would lock readers out until the checkpoint.
        Step::Truncate => (format!("DELETE FROM {name}"), Vec::new()),
    };
    session.query(&sql, &parameters(&arrays)).await.map(drop)
}

/// Whether the server takes the keys of any two of these rows for the same.
pub async fn has_equal_keys(
    session: &mut Session,
    rows: &Rows<'_>,
    cells: &[Cells<'_>],
) -> Result<bool, PgError> {
    let (table, key) = (rows.table, &rows.table.key);
    let (input, columns) = (input(table, key, 1), table.list(key));
    let sql =
        format!("SELECT FROM ({input}) AS input GROUP BY {columns} HAVING count(*) > 1 LIMIT 1");
    Ok(!session.query(&sql, &parameters(&arrays(rows, key, cells))).await?.is_empty())
}

/// Whether `columns` are all that a new row needs.
pub fn can_insert(table: &Table, columns: &[usize]) -> bool {
    let is_required = |at: usize| table.columns[at].is_not_null && !table.columns[at].has_default;
    (0..table.columns.len()).all(|at| !is_required(at) || columns.contains(&at))
}

/// One for each of `columns`.
fn arrays<'a>(
    rows: &'a Rows<'_>,
    columns: &[usize],
    cells: &[Cells<'_>],
) -> Vec<Vec<Option<&'a str>>> {
    let array = |at: &usize| cells.iter().map(|row| text(rows, row[*at])).collect();
    columns.iter().map(array).collect()
}

fn parameters<'a>(arrays: &'a [Vec<Option<&str>>]) -> Vec<&'a (dyn ToSql + Sync)> {
    arrays.iter().map(|array| array as &(dyn ToSql + Sync)).collect()
}

fn text<'a>(rows: &'a Rows<'_>, cell: Cell) -> Option<&'a str> {
    if let Cell::Text(span) = cell { Some(rows.text(span)) } else { None }
}

/// A query for the rows in one array of text for each column, from parameter `first` on.
fn input(table: &Table, columns: &[usize], first: usize) -> String {
    let column = |(at, parameter): (&usize, usize)| {
        let column = &table.columns[*at];
        format!("unnest(${parameter}::text[])::{} AS {}", column.cast, column.quoted)
    };
    format!("SELECT {}", columns.iter().zip(first..).map(column).collect::<Vec<_>>().join(", "))
}

fn insert(table: &Table, columns: &[usize], query: &str) -> String {
    let (name, columns) = (&table.name, table.list(columns));
    format!("INSERT INTO {name} AS target ({columns}) OVERRIDING SYSTEM VALUE {query}")
}

fn upsert(table: &Table, columns: &[usize]) -> String {
    let (input, key) = (input(table, columns, 1), table.list(&table.key));
    let can_be_set = |at: &usize| !table.key.contains(at) && !table.columns[*at].is_identity;
    let updated: Vec<_> = columns.iter().copied().filter(can_be_set).collect();
    if !can_insert(table, columns) {
        return update_or_refuse(table, columns, &updated);
    }
    let action = match &updated[..] {
        [] => "NOTHING".to_owned(),
        updated => format!("UPDATE SET {}", assign(table, updated, "excluded")),
    };
    format!("{} ON CONFLICT ({key}) DO {action}", insert(table, columns, &input))
}

/// For rows that lack a `NOT NULL` column. `ON CONFLICT` would refuse even those that exist.
fn update_or_refuse(table: &Table, columns: &[usize], updated: &[usize]) -> String {
    let (name, matches) = (&table.name, same_key(table, "input"));
    let mut sql = format!("WITH input AS ({})", input(table, columns, 1));
    if !updated.is_empty() {
        let set = assign(table, updated, "input");
        sql +=
            &format!(", updated AS (UPDATE {name} AS target SET {set} FROM input WHERE {matches})");
    }
    let new = format!(
        "SELECT * FROM input WHERE NOT EXISTS (SELECT FROM {name} AS target WHERE {matches})"
    );
    format!("{sql} {}", insert(table, columns, &new))
}

fn assign(table: &Table, columns: &[usize], from: &str) -> String {
    let assignment = |at: &usize| format!("{0} = {from}.{0}", table.columns[*at].quoted);
    columns.iter().map(assignment).collect::<Vec<_>>().join(", ")
}

fn same_key(table: &Table, other: &str) -> String {
    let equality = |at: &usize| format!("target.{0} = {other}.{0}", table.columns[*at].quoted);
    table.key.iter().map(equality).collect::<Vec<_>>().join(" AND ")
}

async fn copy(
    session: &mut Session,
    rows: &Rows<'_>,
    columns: &[usize],
    cells: &[Cells<'_>],
) -> Result<(), PgError> {
    let sql = format!("COPY {} ({}) FROM STDIN", rows.table.name, rows.table.list(columns));
    let statement = session.prepare(&sql).await?;
    let mut copy = pin!(session.client.copy_in(&statement).await?);
    let mut message = Vec::new();
    for row in cells {
        for (index, at) in columns.iter().enumerate() {
            match text(rows, row[*at]) {
                Some(text) => escape(text.as_bytes(), &mut message),
                None => message.extend_from_slice(b"\\N"),
            }
            message.push(if index + 1 < columns.len() { b'\t' } else { b'\n' });
        }
        if message.len() >= COPY_MESSAGE_BYTES {
            let next = Vec::with_capacity(2 * COPY_MESSAGE_BYTES);
            copy.feed(Bytes::from(std::mem::replace(&mut message, next))).await?;
        }
    }
    copy.feed(Bytes::from(message)).await?;
    copy.finish().await?;
    Ok(())
}

#[inline]
fn escape(text: &[u8], out: &mut Vec<u8>) {
    // With no branch for each byte, this compiles to vector instructions.
    if !text.iter().fold(false, |found, &byte| found | (byte <= b'\r') | (byte == b'\\')) {
        return out.extend_from_slice(text);
    }
    for &byte in text {
        match byte {
            b'\\' | b'\t' | b'\n' | b'\r' => out.extend(byte.escape_ascii()),
            _ => out.push(byte),
        }
    }
}

//! Keys that differ as text and are equal to the server, such as `1.0` and `1`, or a UUID in both
//! letter cases. A [plan](super::step::plan) tells keys apart by their text, and would reorder these.

use std::collections::HashSet;

use tokio_postgres::error::SqlState;

use super::cell::Kind;
use super::rows::{Action, Cell, Change, Row, Rows};
use super::session::Session;
use super::statement;
use super::step::{Cells, Step};
use crate::postgres::PgError;

/// Fails if the order of `steps` could differ from that of `changes`, so that fewer are tried at once.
pub async fn refuse(
    session: &mut Session,
    rows: &Rows<'_>,
    changes: &[Change],
    steps: &[Step<'_>],
) -> Result<(), PgError> {
    // `ON CONFLICT` fails by itself if it meets a row twice.
    let is_checked =
        matches!(steps, [Step::Write(columns, _)] if statement::can_insert(rows.table, columns));
    if is_checked || changes.len() == 1 || keyed(changes).all(|row| has_one_spelling(rows, row)) {
        return Ok(());
    }
    let mut seen = HashSet::new();
    let distinct = keyed(changes).filter(|row| seen.insert(rows.text(row.key)));
    let distinct: Vec<Cells<'_>> = distinct.map(|row| rows.cells(row).into()).collect();
    match statement::has_equal_keys(session, rows, &distinct).await? {
        true => Err(PgError::from_server(SqlState::CARDINALITY_VIOLATION, "two keys are equal")),
        false => Ok(()),
    }
}

fn keyed(changes: &[Change]) -> impl Iterator<Item = Row> {
    let rows = |change: &Change| match change.action {
        Action::Write(row) | Action::Delete(row) => [Some(row), None],
        Action::Move(old, new) => [Some(old), Some(new)],
        Action::Truncate => [None, None],
    };
    changes.iter().flat_map(rows).flatten()
}

/// Whether its key is text, or integers in their usual form. Those need no question to the server.
fn has_one_spelling(rows: &Rows<'_>, row: Row) -> bool {
    rows.table.key.iter().all(|&at| {
        let column = &rows.table.columns[at];
        match rows.cells(row)[at] {
            Cell::Text(span) if column.of.kind == Kind::Integer => {
                let text = rows.text(span);
                text.parse::<i64>().is_ok_and(|number| itoa::Buffer::new().format(number) == text)
            }
            _ => ["text", "character varying"].contains(&&*column.cast),
        }
    })
}

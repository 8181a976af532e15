//! Writes batches in an open transaction, and finds the records that the table refuses.

use tokio_postgres::error::SqlState;

use super::record::Record;
use super::rows::{Change, Rows};
use super::session::{BEGIN, Session};
use super::settings::Target;
use super::step::{self, Step};
use super::table::Table;
use super::{aliases, create, statement};
use crate::postgres::PgError;

/// How much one statement writes, unless that is under [`MIN_ROWS`].
const CELLS: usize = 32 << 10;
const MIN_ROWS: usize = 256;

const ROLL_BACK: &str = "ROLLBACK TO wasmill";

/// Records that failed, each with why.
pub type Refusals<'a> = Vec<(Record<'a>, String)>;

pub struct Transaction {
    /// How many batches it has.
    pub batches: usize,
    /// Each transaction reads it anew, and so follows `ALTER TABLE`.
    table: Option<Table>,
}

impl Transaction {
    pub async fn begin(session: &Session) -> Result<Self, PgError> {
        session.client.batch_execute(BEGIN).await?;
        Ok(Transaction { batches: 0, table: None })
    }

    /// Writes one batch. After an error the transaction is of no more use.
    pub async fn write<'a>(
        &mut self,
        session: &mut Session,
        target: &Target,
        records: &[Record<'a>],
    ) -> Result<Refusals<'a>, PgError> {
        let refusals = self.write_records(session, target, records).await;
        self.batches += 1;
        refusals.map_err(|error| error.context(format_args!("cannot write {}", target.table)))
    }

    async fn write_records<'a>(
        &mut self,
        session: &mut Session,
        target: &Target,
        records: &[Record<'a>],
    ) -> Result<Refusals<'a>, PgError> {
        if self.table.is_none() {
            self.table = Table::describe(session, target).await?;
        }
        if self.table.is_none() {
            if let Err(refusals) = create::from_records(session, target, records).await? {
                return Ok(refusals);
            }
            self.table = Table::describe(session, target).await?;
        }
        let (table, mut refusals) = (self.table()?, Vec::new());
        let rest =
            write_rows(session, table, target, records, table.may_grow, &mut refusals).await?;
        if !rest.is_empty() {
            create::add_columns(session, target, table, rest).await?;
            self.table = Table::describe(session, target).await?;
            write_rows(session, self.table()?, target, rest, false, &mut refusals).await?;
        }
        refusals.sort_by_key(|(record, _)| record.position);
        Ok(refusals)
    }

    fn table(&self) -> Result<&Table, PgError> {
        self.table.as_ref().ok_or_else(|| PgError::transient("it has been dropped"))
    }
}

/// Writes a slice of the records at a time, and encodes the next while the server works. If the table
/// `may_grow`, it stops at a slice that needs more columns, and returns the records from there on.
async fn write_rows<'a, 'r>(
    session: &mut Session,
    table: &Table,
    target: &Target,
    mut records: &'a [Record<'r>],
    may_grow: bool,
    refusals: &mut Refusals<'r>,
) -> Result<&'a [Record<'r>], PgError> {
    let len = MIN_ROWS.max(CELLS / table.columns.len().max(1));
    let encode = |rest: &'a [Record<'r>]| Rows::encode(table, target, &rest[..len.min(rest.len())]);
    let (mut rows, mut unfit) = encode(records).await;
    session.client.batch_execute("SAVEPOINT wasmill").await?;
    while !(records.is_empty() || may_grow && rows.lacks_columns) {
        refusals.append(&mut unfit);
        let rest = records.get(len..).unwrap_or_default();
        let refuse = |change: &Change, why| refusals.push((records[change.record], why));
        let (written, next) = tokio::join!(bisect(session, &rows, refuse), encode(rest));
        written?;
        (rows, unfit) = next;
        records = rest;
    }
    session.client.batch_execute("RELEASE wasmill").await?;
    Ok(records)
}

/// Applies all changes at once. If that fails, it searches for the first one that fails alone, applies
/// those before it, and goes on after it.
async fn bisect(
    session: &mut Session,
    rows: &Rows<'_>,
    mut refuse: impl FnMut(&Change, String),
) -> Result<(), PgError> {
    let mut rest = &rows.changes[..];
    let mut len = rest.len();
    // How many of the next changes have a failure among them, and how many have passed since the last.
    let (mut suspects, mut passed) = (0_usize, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(len.min(rest.len()));
        let error = match apply(session, rows, piece).await {
            Ok(()) => {
                session.client.batch_execute("RELEASE wasmill; SAVEPOINT wasmill").await?;
                suspects = suspects.saturating_sub(piece.len());
                passed += piece.len();
                len = if suspects > 0 { suspects.div_ceil(2) } else { 2 * piece.len() };
                rest = after;
                continue;
            }
            Err(error) => error,
        };
        // Fewer rows may get through within a `statement_timeout`.
        let is_too_slow = piece.len() > 1 && error.code() == Some(&SqlState::QUERY_CANCELED);
        if !is_too_slow && !is_about_a_row(&error, rows.table) {
            return Err(error);
        }
        session.client.batch_execute(ROLL_BACK).await?;
        if let [change] = piece {
            refuse(change, format!("the table refuses it: {error}"));
            // The next failure is likely about as far away as this one was.
            len = 2 * std::mem::take(&mut passed) + 1;
            suspects = 0;
            rest = after;
        } else {
            let line = error.copy_line().filter(|line| (1..=piece.len()).contains(line));
            suspects = line.unwrap_or(piece.len());
            len = line.map_or(suspects / 2, |line| line - 1).max(1);
        }
    }
    Ok(())
}

async fn apply(session: &mut Session, rows: &Rows<'_>, changes: &[Change]) -> Result<(), PgError> {
    let steps = step::plan(rows, changes);
    aliases::refuse(session, rows, changes, &steps).await?;
    // A first load has only new keys, and `COPY` takes those several times as fast.
    if let [step @ Step::Write(..)] = &steps[..]
        && !rows.table.key.is_empty()
        && !session.has_met_conflict
        && changes.len() >= MIN_ROWS
    {
        match statement::run(session, rows, step, false).await {
            Err(error) if is_about_a_row(&error, rows.table) => {
                session.has_met_conflict = true;
                session.client.batch_execute(ROLL_BACK).await?;
            }
            outcome => return outcome,
        }
    }
    for step in &steps {
        statement::run(session, rows, step, !rows.table.key.is_empty()).await?;
    }
    Ok(())
}

/// Whether other rows could succeed. A type or a function may fail with almost any code, so this
/// lists those that are about the statement, the transaction or the server.
fn is_about_a_row(error: &PgError, table: &Table) -> bool {
    const OTHERS: &[&str] = &["0A", "25", "26", "3F", "42", "55", "57", "58", "XX001", "XX002"];
    match error.code() {
        _ if error.is_raised() => !error.is_transient(),
        // Some types, such as `tsvector`, say the first of a value. The second is of a changed key.
        Some(&SqlState::SYNTAX_ERROR | &SqlState::GENERATED_ALWAYS) => true,
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => table.has_row_security,
        Some(code) => !error.is_transient() && !OTHERS.iter().any(|it| code.code().starts_with(it)),
        None => false,
    }
}

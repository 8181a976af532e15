//! Turns the messages of one replication stream into records, and keeps count of the position.

use std::collections::{HashMap, VecDeque};

use tokio_postgres::Client;
use wasmill_abi::append;

use super::catalog::{self, Table};
use super::pgoutput::{Cell, ColumnInfo, Message, Op, Tuple};
use super::publication;
use super::relation::{INSERT, OldColumn, Relation};
use super::state::{Position, State};
use super::toast::ToastReader;
use super::wire::unexpected;
use crate::postgres::PgError;

/// Records, as lines of JSON.
#[derive(Default)]
pub struct Batch {
    pub lines: Vec<u8>,
    /// One for each line that is a change.
    pub marks: VecDeque<Mark>,
    /// The position after all of it, which may be further than its last record.
    pub end: Option<Position>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    /// The position after the record.
    pub position: Position,
    /// The table or partition that has changed.
    pub oid: u32,
    /// Whether it is a delete whose `before` lacks columns.
    pub is_partial: bool,
}

struct Transaction {
    xid: u32,
    /// How many of its changes have come on this stream, which gives it from its start.
    changes: u64,
}

pub struct Decoder<'a> {
    client: &'a Client,
    table: &'a Table,
    old_columns: &'a [OldColumn],
    /// That of the records so far.
    state: State,
    position: Position,
    /// `None` for the publication's other tables.
    relations: HashMap<u32, Option<Relation>>,
    transaction: Option<Transaction>,
    toast: ToastReader<'a>,
    batch: Batch,
}

impl<'a> Decoder<'a> {
    pub fn new(
        client: &'a Client,
        table: &'a Table,
        old_columns: &'a [OldColumn],
        state: State,
    ) -> Self {
        Decoder {
            client,
            table,
            old_columns,
            position: state.position.unwrap_or_default(),
            state,
            relations: HashMap::new(),
            transaction: None,
            toast: ToastReader::new(client, &table.name),
            batch: Batch::default(),
        }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// How many bytes of records it holds.
    pub fn size(&self) -> usize {
        self.batch.lines.len()
    }

    pub fn take_batch(&mut self) -> Batch {
        Batch { end: Some(self.position), ..std::mem::take(&mut self.batch) }
    }

    pub async fn decode(&mut self, message: Message<'_>) -> Result<(), PgError> {
        let passed = match message {
            Message::Keepalive(lsn) if self.transaction.is_none() => lsn,
            Message::Begin { commit, xid } => {
                self.transaction = Some(Transaction { xid, changes: 0 });
                commit
            }
            Message::Commit { end } => {
                self.transaction.take().map(|_| end).ok_or_else(unexpected)?
            }
            Message::Relation { oid, columns } => return self.describe(oid, columns).await,
            Message::Row { op, oid, old, new } => return self.row(op, oid, old, new).await,
            Message::Truncate(oids) => return self.truncate(&oids).await,
            Message::Keepalive(_) | Message::Other => return Ok(()),
        };
        if passed > self.position.lsn {
            self.position = Position::at(passed);
        }
        Ok(())
    }

    /// Counts a change. Returns its transaction, unless an earlier stream has given the change.
    fn count(&mut self) -> Result<Option<u32>, PgError> {
        let transaction = self.transaction.as_mut().ok_or_else(unexpected)?;
        transaction.changes += 1;
        let is_new = transaction.changes > self.position.changes;
        self.position.changes += u64::from(is_new);
        Ok(is_new.then_some(transaction.xid))
    }

    async fn describe(&mut self, oid: u32, columns: Vec<ColumnInfo>) -> Result<(), PgError> {
        // A partition may have been added since the stream began, and even dropped again.
        let is_ours = self.state.partitions.contains(&oid)
            || self.state.publication == publication::default_name(self.table)
            || self.table.is_partitioned
                && catalog::leaves(self.client, self.table.oid)
                    .await?
                    .iter()
                    .any(|it| it.oid == oid);
        let relation = match is_ours {
            true => Some(Relation::new(self.client, columns).await?),
            false => None,
        };
        self.relations.insert(oid, relation);
        Ok(())
    }

    async fn row(
        &mut self,
        op: Op,
        oid: u32,
        old: Option<Tuple<'_>>,
        new: Option<Tuple<'_>>,
    ) -> Result<(), PgError> {
        let Some(xid) = self.count()? else { return Ok(()) };
        let Some(relation) = self.relations.get(&oid).ok_or_else(unexpected)? else {
            return Ok(());
        };
        if old.into_iter().chain(new).any(|tuple| tuple.len != relation.columns.len()) {
            return Err(unexpected());
        }
        if op != Op::Insert
            && !relation.is_full
            && let Some(column) = relation.lacks(self.old_columns)
        {
            let name = self.client.query_one("SELECT $1::oid::regclass::text", &[&oid]).await?;
            let why = column.missing_from(name.try_get(0)?);
            return Err(PgError::permanent(why + ", and start again with `--fresh`"));
        }
        let out = &mut self.batch.lines;
        match (op, old, new) {
            (Op::Insert, _, Some(new)) => {
                append(out, INSERT);
                relation.write_row(new, out);
            }
            (Op::Update, _, Some(new)) => {
                append(out, br#"{"op":"update","before":"#);
                // The server sends no old row if the key is the same.
                relation.write_old_row(old.unwrap_or(new), out);
                append(out, br#","after":"#);
                match new.into_iter().any(|cell| cell == Cell::Unchanged) {
                    false => relation.write_row(new, out),
                    true => write_toasted(&mut self.toast, relation, old, new, xid, out).await?,
                }
            }
            _ => {
                append(out, br#"{"op":"delete","before":"#);
                relation.write_old_row(old.into_iter().flatten(), out);
                append(out, br#","after":null"#);
            }
        }
        self.end_record(oid, op == Op::Delete && !relation.is_full);
        Ok(())
    }

    async fn truncate(&mut self, oids: &[u32]) -> Result<(), PgError> {
        let is_new = self.count()?.is_some();
        let filled = &self.state.partitions;
        let Some(&oid) = oids.iter().find(|oid| is_new && filled.contains(oid)) else {
            return Ok(());
        };
        let leaves = catalog::leaves(self.client, self.table.oid).await?;
        if let Some(spared) =
            leaves.iter().find(|it| filled.contains(&it.oid) && !oids.contains(&it.oid))
        {
            return Err(PgError::permanent(format!(
                "partitions of {} were truncated, but not {}, and the log does not say which rows \
                 went\nhelp: `--fresh` reads the table anew",
                self.table.name, spared.name
            )));
        }
        append(&mut self.batch.lines, br#"{"op":"truncate","before":null,"after":null"#);
        self.end_record(oid, false);
        Ok(())
    }

    fn end_record(&mut self, oid: u32, is_partial: bool) {
        append(&mut self.batch.lines, b"}\n");
        self.batch.marks.push_back(Mark { position: self.position, oid, is_partial });
        self.state.partitions.insert(oid);
    }
}

/// Writes `after` for an update that has left large values as they were. They come from the old row if
/// it has them, and else from the table.
async fn write_toasted(
    toast: &mut ToastReader<'_>,
    relation: &Relation,
    old: Option<Tuple<'_>>,
    new: Tuple<'_>,
    xid: u32,
    out: &mut Vec<u8>,
) -> Result<(), PgError> {
    let mut cells: Vec<_> = new.collect();
    for (cell, old) in cells.iter_mut().zip(old.into_iter().flatten()) {
        if let (Cell::Unchanged, Cell::Text(_)) = (*cell, old) {
            *cell = old;
        }
    }
    let missing = relation.columns.iter().zip(&cells).filter(|it| *it.1 == Cell::Unchanged);
    let missing: Vec<_> = missing.map(|(column, _)| &column.name).collect();
    if missing.is_empty() {
        relation.write_row(cells.into_iter(), out);
        return Ok(());
    }
    let reread = toast.read(relation, &cells, xid).await?;
    reread.fill(&mut cells);
    relation.write_row(cells.into_iter(), out);
    if !reread.is_current {
        append(out, br#","reread":"#);
        serde_json::to_writer(out, &missing).expect("a vector takes all bytes");
    }
    Ok(())
}

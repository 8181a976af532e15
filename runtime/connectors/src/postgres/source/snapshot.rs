//! Makes the slot, and copies the table as it is at the place where the slot's changes begin.

use std::time::Duration;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use wasmill_abi::append;

use super::catalog::{self, Table};
use super::pgoutput::Parser;
use super::relation::{INSERT, Relation};
use super::session::{BATCH_SIZE, Event, Session};
use super::state::{Lsn, Position, SlotKind};
use super::wire::{Wire, unexpected};
use super::{publication, slot};
use crate::postgres::{PgError, quote_identifier};

const SLOW_SLOT_WARNING: Duration = Duration::from_secs(5);

impl Session {
    pub async fn copy_table(
        &mut self,
        wire: &mut Wire,
        client: &Client,
        table: &Table,
    ) -> Result<(), PgError> {
        // The server reads the publication as it was at each change, so it must be older than the slot.
        self.state.membership = publication::ensure(client, &self.state.publication, table).await?;
        let name = self.state.slot.clone();
        // A slot that is already there has no snapshot to give, but can start at a later one's.
        let (source, is_temporary) = match self.state.slot_kind {
            SlotKind::Named if slot::exists(client, &name).await? => {
                (slot::temporary_name(&self.step), true)
            }
            SlotKind::Named => (name.clone(), false),
            SlotKind::Own => slot::remove(client, &name).await.map(|()| (name.clone(), false))?,
            SlotKind::Temporary => (name.clone(), true),
        };
        wire.query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").await?;
        let lsn = self.create_slot(wire, &source, is_temporary).await?;
        self.announce_slot();
        lock(wire, table).await?;
        self.send_rows(wire, client, table).await?;
        wire.query("COMMIT").await?;
        if source != name {
            wire.query(&format!("DROP_REPLICATION_SLOT {source}")).await?;
        }
        self.state.position = Some(Position::at(lsn));
        self.state.table = table.oid;
        self.state.partitions = table.leaves.iter().map(|leaf| leaf.oid).collect();
        self.send(Event::Copied(self.state.clone())).await;
        Ok(())
    }

    async fn create_slot(
        &self,
        wire: &mut Wire,
        name: &str,
        is_temporary: bool,
    ) -> Result<Lsn, PgError> {
        let (name, kind) = (quote_identifier(name), if is_temporary { "TEMPORARY" } else { "" });
        let command =
            format!("CREATE_REPLICATION_SLOT {name} {kind} LOGICAL pgoutput USE_SNAPSHOT");
        let mut creation = std::pin::pin!(wire.query(&command));
        let created = match tokio::time::timeout(SLOW_SLOT_WARNING, &mut creation).await {
            Ok(created) => created,
            Err(_) => {
                tracing::warn!(
                    "step `{}`: the server makes the slot only once its open transactions have ended",
                    self.step
                );
                creation.await
            }
        };
        let row = created.map_err(|error| match error.code() {
            Some(&SqlState::CONFIGURATION_LIMIT_EXCEEDED) => PgError::permanent(format!(
                "{error}\nhelp: raise `max_replication_slots`, or drop one of `pg_replication_slots`"
            )),
            _ => error,
        })?;
        row.get(1).ok_or_else(unexpected)?.parse()
    }

    async fn send_rows(
        &mut self,
        wire: &mut Wire,
        client: &Client,
        table: &Table,
    ) -> Result<(), PgError> {
        let columns = catalog::columns(client, table.oid, &self.state.publication).await?;
        let names: Vec<_> = columns.iter().map(|column| quote_identifier(&column.name)).collect();
        let relation = Relation::new(client, columns).await?;
        wire.send_query(&format!("SELECT {} FROM {}", names.join(", "), table.name)).await?;
        let mut lines = Vec::new();
        while let Some(row) = wire.input.next_row().await? {
            append(&mut lines, INSERT);
            relation.write_row(Parser(&row).data_row().ok_or_else(unexpected)?, &mut lines);
            append(&mut lines, b"}\n");
            if lines.len() >= BATCH_SIZE {
                self.has_sent_rows = true;
                let next = Vec::with_capacity(2 * BATCH_SIZE);
                self.send(Event::Rows(std::mem::replace(&mut lines, next))).await;
            }
        }
        self.has_sent_rows = true;
        self.send(Event::Rows(lines)).await;
        Ok(())
    }
}

/// Keeps the table from being rewritten. If that has happened since the snapshot was taken, the table
/// would look empty.
async fn lock(wire: &mut Wire, table: &Table) -> Result<(), PgError> {
    let leaves: Vec<_> = table.leaves.iter().map(|leaf| leaf.oid.to_string()).collect();
    let sql = format!(
        "LOCK TABLE {} IN ACCESS SHARE MODE; SELECT count(*) FROM pg_class
        WHERE oid = ANY ('{{{}}}') AND relfilenode = pg_relation_filenode(oid)",
        table.name,
        leaves.join(",")
    );
    match wire.query(&sql).await? == [leaves.len().to_string()] {
        true => Ok(()),
        false => Err(PgError::transient("the table was rewritten as its copy began")),
    }
}

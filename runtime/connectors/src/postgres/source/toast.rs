//! Reads the large values that an update has not changed, and that the log therefore lacks.

use std::time::Duration;

use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow};

use super::pgoutput::Cell;
use super::relation::Relation;
use crate::postgres::{PgError, quote_identifier, quote_literal};

const VISIBILITY_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct ToastReader<'a> {
    client: &'a Client,
    /// As SQL.
    table: &'a str,
    /// The last transaction that queries are known to see.
    visible: Option<u32>,
}

/// What the table has now for the unchanged cells of a row.
pub struct Reread {
    row: Option<SimpleQueryRow>,
    /// Whether no later transaction can have written the row.
    pub is_current: bool,
}

impl Reread {
    /// Fills in `cells`, unless the row is gone.
    pub fn fill<'a>(&'a self, cells: &mut [Cell<'a>]) {
        let Some(row) = &self.row else { return };
        for (index, cell) in cells.iter_mut().filter(|cell| **cell == Cell::Unchanged).enumerate() {
            if let Ok(Some(text)) = row.try_get(index + 1) {
                *cell = Cell::Text(text.as_bytes());
            }
        }
    }
}

impl<'a> ToastReader<'a> {
    pub fn new(client: &'a Client, table: &'a str) -> Self {
        ToastReader { client, table, visible: None }
    }

    /// `cells` are a row as the transaction `xid` has left it.
    pub async fn read(
        &mut self,
        relation: &Relation,
        cells: &[Cell<'_>],
        xid: u32,
    ) -> Result<Reread, PgError> {
        let (mut wanted, mut key) = (vec!["xmin".to_owned()], Vec::new());
        for (column, cell) in relation.columns.iter().zip(cells) {
            let name = quote_identifier(&column.name);
            match cell {
                Cell::Unchanged => wanted.push(name),
                Cell::Text(text) if column.is_identity => {
                    key.push(format!("{name} = {}", quote_literal(&String::from_utf8_lossy(text))))
                }
                _ => {}
            }
        }
        let (wanted, key) = (wanted.join(", "), key.join(" AND "));
        let sql = format!("SELECT {wanted} FROM {} WHERE {key} LIMIT 2", self.table);
        loop {
            let row = self.only_row(&sql).await?;
            let writer = row.as_ref().and_then(|row| row.try_get(0).ok()??.parse().ok());
            if writer == Some(xid) || self.visible == Some(xid) {
                return Ok(Reread { row, is_current: writer == Some(xid) });
            }
            self.wait_until_visible(xid).await?;
        }
    }

    async fn only_row(&self, sql: &str) -> Result<Option<SimpleQueryRow>, PgError> {
        let messages = match self.client.simple_query(sql).await.map_err(PgError::from) {
            // The columns have been dropped or given other types since.
            Err(error) if error.code().is_some_and(|it| is_schema_change(it.code())) => Vec::new(),
            answer => answer?,
        };
        let mut rows = messages.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        Ok(rows.next().filter(|_| rows.next().is_none()))
    }

    /// A commit is in the log before queries see it, and with a synchronous standby long before.
    async fn wait_until_visible(&mut self, xid: u32) -> Result<(), PgError> {
        let sql = "SELECT FROM pg_locks WHERE transactionid::text = $1 AND mode = 'ExclusiveLock'";
        while self.client.execute(sql, &[&xid.to_string()]).await? > 0 {
            tokio::time::sleep(VISIBILITY_POLL_INTERVAL).await;
        }
        self.visible = Some(xid);
        Ok(())
    }
}

/// A value that does not fit its type, an unknown column, or an unknown operator.
fn is_schema_change(code: &str) -> bool {
    code.starts_with("22") || ["42703", "42883"].contains(&code)
}

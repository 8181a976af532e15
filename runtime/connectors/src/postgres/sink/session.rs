//! A connection, with its prepared statements.

use std::collections::HashMap;

use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use crate::postgres::{Database, PgError};

/// Deferred constraints are checked at once, since a failed commit would not name its row. And a
/// commit must be on disk before the checkpoint that holds its records is replaced.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; \
    SELECT set_config('synchronous_commit', 'on', true) \
    WHERE current_setting('synchronous_commit') = 'off'";

/// Each set of members has statements of its own, and there may be any number of such sets.
const MAX_STATEMENTS: usize = 256;

pub struct Session {
    pub client: Client,
    statements: HashMap<String, Statement>,
    /// Whether an upsert has met an existing row. Until then `COPY` is worth a try.
    pub has_met_conflict: bool,
}

impl Session {
    pub async fn connect(database: &Database) -> Result<Self, PgError> {
        let client = database.connect().await?;
        Ok(Session { client, statements: HashMap::new(), has_met_conflict: false })
    }

    pub async fn prepare(&mut self, sql: &str) -> Result<Statement, PgError> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() == MAX_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    pub async fn query(
        &mut self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, PgError> {
        let statement = self.prepare(sql).await?;
        Ok(self.client.query(&statement, parameters).await?)
    }

    /// Whether another session waits for one of its locks.
    pub async fn blocks_others(&mut self) -> Result<bool, PgError> {
        let sql = "SELECT FROM pg_locks \
                   WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        Ok(!self.query(sql, &[]).await?.is_empty())
    }
}

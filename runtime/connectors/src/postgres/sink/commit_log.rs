//! The table `wasmill_commits`, where each sink has a row with the mark of its last commit.
//!
//! A transaction locks that row first. So whoever has the lock knows how all earlier transactions
//! ended, even one whose connection broke during its commit.

use tokio_postgres::error::SqlState;
use xxhash_rust::xxh3::xxh3_64;

use super::create::is_duplicate;
use super::session::{BEGIN, Session};
use crate::postgres::{PgError, TableName};

const COLUMNS: &str = "sink text PRIMARY KEY, target text NOT NULL, run text NOT NULL, \
                       mark text NOT NULL, committed_at timestamptz";

pub struct CommitLog {
    pub schema: String,
    /// Made at a fresh start, and kept in checkpoints.
    pub sink: String,
    /// Made at each start. Only the run that last claimed the row can commit.
    pub run: String,
    table: TableName,
}

impl CommitLog {
    pub fn new(schema: String, sink: Option<&str>) -> Result<Self, PgError> {
        let table = TableName { schema: Some(schema.clone()), name: "wasmill_commits".into() };
        let sink = sink.map_or_else(random_token, |sink| Ok(sink.to_owned()))?;
        Ok(CommitLog { schema, sink, run: random_token()?, table })
    }

    /// The mark, if the sink has a row. A commit may be under way.
    pub async fn read(&self, session: &Session) -> Result<Option<String>, PgError> {
        if !self.exists(session).await? {
            return Ok(None);
        }
        let sql = format!("SELECT mark FROM {} WHERE sink = $1", self.table);
        let row = session.client.query_opt(&sql, &[&self.sink]).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?)
    }

    async fn exists(&self, session: &Session) -> Result<bool, PgError> {
        let (sql, name) = ("SELECT to_regclass($1) IS NOT NULL", self.table.to_string());
        Ok(session.client.query_one(sql, &[&name]).await?.try_get(0)?)
    }

    /// Shuts all earlier runs out, and returns the mark that they have left.
    pub async fn claim(&self, session: &Session, target: &TableName) -> Result<String, PgError> {
        let (table, client) = (&self.table, &session.client);
        let claim = async {
            if !self.exists(session).await? {
                let create = format!("CREATE TABLE IF NOT EXISTS {table} ({COLUMNS})");
                let created = client.batch_execute(&create).await.map_err(PgError::from);
                created.or_else(|error| if is_duplicate(&error) { Ok(()) } else { Err(error) })?;
            }
            self.end_open_transactions(session).await;
            let sql = format!(
                "INSERT INTO {table} (sink, target, run, mark) VALUES ($1, $2, $3, '') \
                 ON CONFLICT (sink) DO UPDATE SET target = $2, run = $3 RETURNING mark"
            );
            client.batch_execute(BEGIN).await?;
            let row = client.query_one(&sql, &[&self.sink, &target.to_string(), &self.run]).await?;
            client.batch_execute("COMMIT").await?;
            Ok(row.try_get(0)?)
        };
        claim.await.map_err(|error: PgError| {
            if error.code() != Some(&SqlState::INSUFFICIENT_PRIVILEGE) {
                return error;
            }
            error.with_message(format!(
                "cannot record its commits in {table}: {error}\nhelp: run `CREATE TABLE IF NOT \
                 EXISTS {table} ({COLUMNS})`, and grant the job's role all rights on that"
            ))
        })
    }

    /// After a connection has broken, ends the transaction that the server may still hold for it.
    pub async fn reclaim(&self, session: &Session) -> Result<(), PgError> {
        let sql = format!("SELECT FROM {} WHERE sink = $1 AND run = $2", self.table);
        if self.exists(session).await?
            && session.client.query_opt(&sql, &[&self.sink, &self.run]).await?.is_some()
        {
            self.end_open_transactions(session).await;
        }
        Ok(())
    }

    /// A server can take hours to notice that a client has gone. Without the right to do this, the
    /// sink waits for that.
    async fn end_open_transactions(&self, session: &Session) {
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks \
             WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ({}, 2) \
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            self.tag()
        );
        let _ = session.client.batch_execute(&sql).await;
    }

    /// The two keys of an advisory lock, which shows whose transaction it is.
    fn tag(&self) -> String {
        let hash = xxh3_64(self.sink.as_bytes());
        format!("{}, {}", hash >> 33, hash as u32 >> 1)
    }

    /// Locks the sink's row for the open transaction, and returns its mark.
    pub async fn lock(&self, session: &mut Session) -> Result<String, PgError> {
        let sql = format!(
            "SELECT mark, run, pg_advisory_xact_lock_shared({})::text FROM {} \
             WHERE sink = $1 FOR UPDATE",
            self.tag(),
            self.table
        );
        match session.query(&sql, &[&self.sink]).await?.first() {
            Some(row) if row.try_get::<_, &str>(1)? == self.run => Ok(row.try_get(0)?),
            Some(_) => {
                Err(PgError::permanent("another run has taken over from this job's checkpoint"))
            }
            None => Err(PgError::permanent(format!("its row in {} has been deleted", self.table))),
        }
    }

    pub async fn set(&self, session: &mut Session, mark: &str) -> Result<(), PgError> {
        let sql = format!(
            "UPDATE {} SET mark = $2, committed_at = clock_timestamp() WHERE sink = $1",
            self.table
        );
        session.query(&sql, &[&self.sink, &mark]).await.map(drop)
    }

    pub async fn remove(&self, session: &mut Session) -> Result<(), PgError> {
        let sql = format!("DELETE FROM {} WHERE sink = $1", self.table);
        session.query(&sql, &[&self.sink]).await.map(drop)
    }
}

fn random_token() -> Result<String, PgError> {
    let mut bytes = [0; 16];
    openssl::rand::rand_bytes(&mut bytes).map_err(|error| PgError::permanent(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

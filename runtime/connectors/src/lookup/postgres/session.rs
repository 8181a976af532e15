//! One read-only connection, with the step's query prepared.

use std::time::{Duration, Instant};

use tokio::task::AbortHandle;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};

use super::parameter::Parameter;
use crate::lookup::{Failure, RequestLimits, json};
use crate::postgres::{Attempt, Database, PgError};

/// The server ends a statement at the timeout. If it has not said so this much later, it is gone.
const SILENCE: Duration = Duration::from_secs(2);

/// How many more connections would leave a quarter of the server's to others.
const ROOM: &str = "SELECT current_setting('max_connections')::int * 3 / 4 - sum(numbackends) \
                    FROM pg_catalog.pg_stat_database";

pub struct Settings {
    pub database: Database,
    /// As [`Query::to_sql`](super::Query::to_sql) gives it.
    pub sql: String,
    pub many: bool,
    pub limits: RequestLimits,
}

pub struct Connection {
    client: Client,
    driver: AbortHandle,
    /// How long any reply may take.
    pub patience: Duration,
}

/// Left alone, it would stay open until the server had run every query that was sent.
impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Connection {
    pub async fn open(database: &Database, limits: RequestLimits) -> Result<Self, PgError> {
        let millis = limits.timeout.as_millis().clamp(1, i32::MAX as u128);
        let connect = |Attempt { mut config, tls, .. }| async move {
            // `target_session_attrs` must see the server as it is, and not this session's setting.
            let picks_server = config.get_target_session_attrs() != TargetSessionAttrs::Any;
            let options = format!(
                "{} -c statement_timeout={millis} {}",
                config.get_options().unwrap_or_default(),
                if picks_server { "" } else { "-c default_transaction_read_only=on" },
            );
            let (client, connection) = config.options(options).connect(tls).await?;
            let driver = tokio::spawn(connection).abort_handle();
            let open =
                Connection { client, driver, patience: limits.timeout.saturating_add(SILENCE) };
            if picks_server {
                open.client.batch_execute("SET default_transaction_read_only = on").await?;
            }
            Ok(open)
        };
        database.connect_with(connect).await
    }

    async fn in_time<T>(
        &self,
        reply: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, PgError> {
        let reply = tokio::time::timeout(self.patience, reply).await;
        Ok(reply.map_err(|_| PgError::transient("no answer within `timeout`"))??)
    }

    pub async fn prepare(&self, sql: &str) -> Result<Statement, PgError> {
        self.in_time(self.client.prepare(sql)).await
    }

    pub async fn into_session(self, settings: &Settings) -> Result<Session, PgError> {
        let statement = self.prepare(&settings.sql).await?;
        // A server that does not tell will refuse a connection when it has to.
        let rows = self.in_time(self.client.query_typed(ROOM, &[])).await;
        let room = rows.ok().and_then(|rows| rows.first()?.try_get(0).ok());
        let start = Instant::now();
        self.in_time(self.client.batch_execute("")).await?;
        let round_trip = start.elapsed();
        Ok(Session { connection: self, statement, room: room.unwrap_or(i64::MAX), round_trip })
    }
}

pub struct Session {
    pub connection: Connection,
    statement: Statement,
    /// How many more connections the server could spare when this one was made.
    pub room: i64,
    pub round_trip: Duration,
}

impl Session {
    pub fn is_closed(&self) -> bool {
        self.connection.client.is_closed()
    }

    /// Runs the query. Calls that overlap share a round trip, and fail by themselves.
    pub async fn ask(&self, args: &[Parameter], settings: &Settings) -> Result<Vec<u8>, Failure> {
        let args: Vec<_> = args.iter().map(|arg| arg as &(dyn ToSql + Sync)).collect();
        let failure = |error: tokio_postgres::Error| settings.failure(error.into());
        let row =
            self.connection.client.query_one(&self.statement, &args).await.map_err(failure)?;
        let count: i64 = row.try_get(0).map_err(failure)?;
        let objects: Option<&str> = row.try_get(1).map_err(failure)?;
        let mut answer = match (count, objects, settings.many) {
            (0, _, false) => b"null".to_vec(),
            (0, _, true) => b"[]".to_vec(),
            (2.., _, false) => {
                let help = "add `LIMIT 1` to it, or set `many = true` to get an array";
                return Err(Failure::Permanent(format!("the query gives several rows; {help}")));
            }
            (_, None, _) => return Err(settings.limits.too_large()),
            (_, Some(object), false) => object.into(),
            (_, Some(objects), true) => format!("[{objects}]").into(),
        };
        // A column of the type `json` keeps its line breaks.
        json::compact(&mut answer);
        Ok(answer)
    }
}

impl Settings {
    /// What a query's error means for its request.
    fn failure(&self, error: PgError) -> Failure {
        let is_lost = |code: &SqlState| ["08", "57P"].iter().any(|it| code.code().starts_with(it));
        match error.code() {
            Some(&SqlState::QUERY_CANCELED) => self.limits.timed_out(),
            _ if !error.is_transient() => Failure::Permanent(error.to_string()),
            Some(code) if !is_lost(code) => Failure::Transient(error.to_string()),
            _ => Failure::Unavailable(format!("lost {}: {error}", self.database), None),
        }
    }

    pub async fn connect(&self) -> Result<Session, Failure> {
        let open =
            async { Connection::open(&self.database, self.limits).await?.into_session(self).await };
        open.await.map_err(|error| match error.code() {
            Some(&SqlState::QUERY_CANCELED) => self.limits.timed_out(),
            _ if error.is_transient() => Failure::Unavailable(error.to_string(), None),
            _ => Failure::Fatal(error.to_string()),
        })
    }
}

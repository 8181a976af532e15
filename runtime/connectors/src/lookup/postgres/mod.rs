//! Lookups by a query to PostgreSQL.

mod parameter;
mod pool;
mod query;
mod session;

use pool::Pool;
use query::Query;
use session::{Connection, Settings};

use super::{Mistake, RequestLimits, Server};
use crate::Secret;
use crate::postgres::Database;

/// A database, and what to ask it.
pub struct PostgresServer {
    database: Database,
    query: Query,
    connections: usize,
}

impl PostgresServer {
    /// The most connections that a step opens, unless it says otherwise.
    pub const CONNECTIONS: usize = 80;

    /// `query` has as many parameters as there are `args`. With `many`, the answer is an array of
    /// its rows.
    pub fn new(
        url: &Secret,
        query: &str,
        args: usize,
        many: bool,
        connections: usize,
    ) -> Result<Self, Mistake> {
        if connections == 0 {
            return Err(("connections", "`connections` must be at least 1".into()));
        }
        let database = Database::new(url).map_err(|why| ("url", why))?;
        let query = Query { text: query.to_owned(), args, many };
        Ok(PostgresServer { database, query, connections })
    }
}

impl Server for PostgresServer {
    type Client = Pool;

    fn target(&self) -> String {
        self.database.to_string()
    }

    async fn connect(&self, limits: RequestLimits) -> Result<Pool, String> {
        let connection = Connection::open(&self.database, limits).await;
        let connection = connection.map_err(|error| error.to_string())?;
        let sql = self.query.to_sql(&connection, limits.max_answer).await?;
        let settings =
            Settings { database: self.database.clone(), sql, many: self.query.many, limits };
        let first = connection.into_session(&settings).await.map_err(|error| error.to_string())?;
        Ok(Pool::new(settings, first, self.connections))
    }
}

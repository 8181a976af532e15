//! PostgreSQL: connections as libpq makes them, and the connectors that use them.

mod backoff;
mod connection;
mod error;
mod name;
mod sink;
mod source;

pub use backoff::Backoff;
pub use connection::{Attempt, Database, Endpoint, Tls};
pub use error::PgError;
pub use name::{TableName, quote_identifier, quote_literal};
pub use sink::PostgresSink;
pub use source::PostgresSource;

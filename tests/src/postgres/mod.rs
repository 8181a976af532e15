//! A real PostgreSQL server on loopback, for the tests and the benchmarks.
//!
//! Most tests take a database on the shared server, with `let Some(db) = postgres::database()`.
//! One that stops or configures the server takes a [`server`] of its own.

mod database;
mod folder;
mod server;

use std::sync::OnceLock;

pub use database::Database;
pub use server::Server;

/// A new, empty database on the server that all tests share. Without PostgreSQL the test is skipped.
#[track_caller]
pub fn database() -> Option<Database> {
    static SHARED: OnceLock<Result<Server, String>> = OnceLock::new();
    SHARED
        .get_or_init(|| Server::start(""))
        .as_ref()
        .map(Server::database)
        .map_err(crate::skip)
        .ok()
}

/// A server for one test, with further lines of `postgresql.conf`. Without PostgreSQL the test is
/// skipped.
#[track_caller]
pub fn server(settings: &str) -> Option<Server> {
    Server::start(settings).map_err(crate::skip).ok()
}

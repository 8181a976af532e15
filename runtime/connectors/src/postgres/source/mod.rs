//! The source: a table's rows, and then its changes by logical replication.
//!
//! A `Session` on the shared runtime talks to the server, and makes the JSON. The `Reader` emits
//! that on the task's thread, and says what may be confirmed.
//!
//! The server's snapshot ends with its connection, so no later run could read on in it. A job with
//! checkpoints therefore copies all rows to a `Spool` in its checkpoint folder, and emits them
//! from there.

mod catalog;
mod decoder;
mod json;
mod login;
mod open;
mod pgoutput;
mod publication;
mod reader;
mod relation;
mod session;
mod slot;
mod snapshot;
mod spool;
mod state;
mod toast;
mod wire;

use std::path::PathBuf;

use wasmill_abi::ValueType;
use wasmill_engine::connector::{Check, OpenContext, Source, SourceReader, SourceSpec};
use wasmill_engine::{Error, Result};

use super::name::MAX_NAME_LEN;
use super::{Database, TableName};
use crate::Secret;

/// A PostgreSQL table, to be read with its changes.
#[derive(Clone, Debug)]
pub struct PostgresSource {
    url: Secret,
    table: String,
    slot: Option<String>,
    publication: Option<String>,
}

impl PostgresSource {
    /// `url` is a connection string as libpq takes it. `table` may have a schema before it.
    pub fn new(url: &str, table: &str) -> Self {
        PostgresSource { url: Secret::new(url), table: table.into(), slot: None, publication: None }
    }

    /// Uses this replication slot, and never drops it. By default the job makes its own.
    pub fn slot(self, name: &str) -> Self {
        PostgresSource { slot: Some(name.into()), ..self }
    }

    /// Uses this existing publication. By default the job makes one for the table.
    pub fn publication(self, name: &str) -> Self {
        PostgresSource { publication: Some(name.into()), ..self }
    }

    fn target(&self) -> Result<(Database, TableName), (&'static str, String)> {
        let database = Database::new(&self.url).map_err(|why| ("url", why))?;
        Ok((database, self.table.parse().map_err(|why| ("table", why))?))
    }
}

impl Source for PostgresSource {
    fn spec(&self) -> SourceSpec {
        SourceSpec {
            single: true,
            replays_with_checkpoints: true,
            changes: true,
            acknowledges: true,
            catches_up: true,
            ..SourceSpec::new("postgres", &self.table, ValueType::Json)
        }
    }

    fn check(&self, _: &[PathBuf]) -> Check {
        let fits = |name: &str| (1..=MAX_NAME_LEN).contains(&name.len()) && !name.contains('\0');
        if self.slot.as_deref().is_some_and(|it| !fits(it) || !it.chars().all(slot::is_in_name)) {
            let why = "a slot's name has 1 to 63 small letters, digits and underscores";
            return Err(("slot", why.into()));
        }
        if self.publication.as_deref().is_some_and(|name| !fits(name)) {
            return Err(("publication", "a publication's name has 1 to 63 bytes".into()));
        }
        self.target().map(drop)
    }

    fn check_replay(&self, step: &str, _: &[&[u8]], _: &[&[u8]]) -> Result {
        Err(Error::Refused(format!(
            "the source `{step}` (postgres) cannot replay its input from before the swap, since its \
             slot keeps only what the latest checkpoints need\n\
             help: without `--rewind`, a rollback keeps the state and the output"
        )))
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        Ok(vec![Box::new(open::open(self, cx)?)])
    }
}

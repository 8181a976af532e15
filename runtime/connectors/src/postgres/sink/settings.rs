//! What a job says of the table that it writes.

use crate::Secret;
use crate::postgres::{Database, TableName};

/// A PostgreSQL table, and how to write it.
#[derive(Clone, Debug)]
pub struct PostgresSink {
    url: Secret,
    table: String,
    upsert: Option<Vec<String>>,
    delete: Option<String>,
    changes: bool,
}

/// The settings of a sink, read and checked.
pub struct Target {
    pub database: Database,
    pub table: TableName,
    /// The columns of `upsert`. A sink that appends has none.
    pub key: Vec<String>,
    pub delete: Option<String>,
    pub changes: bool,
}

impl PostgresSink {
    /// Appends to `table`, which may be `schema.table`. `url` is a connection string of libpq's.
    pub fn new(url: &str, table: &str) -> Self {
        let (url, table) = (Secret::new(url), table.to_owned());
        PostgresSink { url, table, upsert: None, delete: None, changes: false }
    }

    /// Has a record update the row that has its values in these columns, if there is one.
    pub fn upsert(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        PostgresSink { upsert: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Has a record in which this member is `true` delete its row. It needs [`upsert`](Self::upsert).
    pub fn delete(self, member: &str) -> Self {
        PostgresSink { delete: Some(member.to_owned()), ..self }
    }

    /// Says that records are changes with `op`, `before` and `after`, to be applied to the table. It
    /// needs [`upsert`](Self::upsert).
    pub fn changes(self, changes: bool) -> Self {
        PostgresSink { changes, ..self }
    }

    pub(super) fn table(&self) -> &str {
        &self.table
    }

    pub(super) fn is_upsert(&self) -> bool {
        self.upsert.is_some()
    }

    /// An error is a job file's key and what is wrong with it.
    pub(super) fn resolve(&self) -> Result<Target, (&'static str, String)> {
        let database = Database::new(&self.url).map_err(|why| ("url", why))?;
        let table = self.table.parse().map_err(|why| ("table", why))?;
        let key = self.upsert.clone().unwrap_or_default();
        if self.is_upsert() && key.is_empty() {
            return Err(("upsert", "`upsert` names no column".into()));
        }
        if let Some((_, name)) = key.iter().enumerate().find(|(at, it)| key[..*at].contains(it)) {
            return Err(("upsert", format!("`upsert` names `{}` twice", name.escape_debug())));
        }
        let deletes = match (&self.delete, self.changes) {
            (Some(_), true) => {
                return Err(("delete", "with `changes`, each record's `op` says that".into()));
            }
            (Some(_), false) => Some("delete"),
            (None, changes) => changes.then_some("changes"),
        };
        if let Some(name) = deletes.filter(|_| key.is_empty()) {
            return Err((
                name,
                format!("`{name}` needs `upsert`, the columns that identify a row"),
            ));
        }
        Ok(Target { database, table, key, delete: self.delete.clone(), changes: self.changes })
    }
}

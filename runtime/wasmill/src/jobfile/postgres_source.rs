//! The keys of a PostgreSQL source.

use super::{Parsed, Table, Value};
use crate::{PostgresSource, Source};

pub const KEYS: &[&str] = &["url", "table", "slot", "publication"];

pub fn source(table: &Table<'_>) -> Parsed<Source> {
    let url = table.require("url", "\"postgres://user@localhost/shop\"")?.string()?;
    let mut source = PostgresSource::new(&url, &table.require("table", "\"orders\"")?.string()?);
    if let Some(name) = table.read("slot", Value::string)? {
        source = source.slot(&name);
    }
    if let Some(name) = table.read("publication", Value::string)? {
        source = source.publication(&name);
    }
    Ok(Source::postgres(source))
}

//! The keys of a PostgreSQL sink.

use super::{Parsed, Table, Value};
use crate::{PostgresSink, Sink};

pub const KEYS: &[&str] = &["url", "table", "upsert", "changes", "delete"];

pub fn sink(table: &Table<'_>) -> Parsed<Sink> {
    let url = table.require("url", "\"postgres://user@localhost/shop\"")?.string()?;
    let sink = PostgresSink::new(&url, &table.require("table", "\"totals\"")?.string()?);
    let sink = table.entries().try_fold(sink, |sink, entry| -> Parsed<_> {
        Ok(match entry.key {
            "upsert" => {
                let columns = entry.one_or_many().into_iter().map(Value::string);
                sink.upsert(columns.collect::<Parsed<Vec<_>>>()?)
            }
            "changes" => sink.changes(entry.bool()?),
            "delete" => sink.delete(&entry.string()?),
            _ => sink,
        })
    });
    sink.map(Sink::postgres)
}

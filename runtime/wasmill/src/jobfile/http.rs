//! The keys of an HTTP source.

use super::connectors::listen_address;
use super::{Parsed, Table};
use crate::{Http, Source};

pub const SOURCE: &[&str] = &["listen", "token", "max_body", "max_backlog", "timeout"];

pub fn source(table: &Table<'_>) -> Parsed<Source> {
    let http = Http::listen(&listen_address(table.require("listen", "8080")?)?);
    let http = table.entries().try_fold(http, |http, entry| -> Parsed<_> {
        Ok(match entry.key {
            "token" => http.token(&entry.string()?),
            "max_body" => http.max_body(entry.size(1 << 30)?),
            "max_backlog" => http.max_backlog(entry.size(16 << 30)?),
            "timeout" => http.timeout(entry.interval()?),
            _ => http,
        })
    })?;
    Ok(Source::http(http))
}

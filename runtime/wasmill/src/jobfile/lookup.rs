//! The keys of a lookup.

use wasmill_engine::plan::Plan;

use super::step::COMMON;
use super::{Parsed, Purpose, Table, Value};
use crate::Lookup;

/// The keys that any lookup may have.
pub const KEYS: &[&str] = &[
    "url",
    "args",
    "as",
    "cache",
    "cache_size",
    "concurrency",
    "timeout",
    "retries",
    "max_answer",
];
pub const POSTGRES: &[&str] = &["query", "many", "connections"];
pub const HTTP: &[&str] = &["headers"];

pub fn read(table: &Table<'_>, kind: Value<'_>, purpose: Purpose) -> Parsed<Lookup> {
    let is_http = kind.choice(&[("postgres", false), ("http", true)])?;
    let (own, owner) =
        if is_http { (HTTP, "an http lookup") } else { (POSTGRES, "a postgres lookup") };
    table.allow(&[&[kind.key], KEYS, own, COMMON].concat(), owner)?;
    // A test asks no server, so the variables with its secrets need not be set.
    let is_test = purpose == Purpose::Test;
    let required = |key, example| {
        if is_test { Ok(String::new()) } else { table.require(key, example)?.string() }
    };
    let lookup = match is_http {
        true => Lookup::http(&required("url", "\"http://localhost:8080/users/{}\"")?),
        false => Lookup::postgres(
            &required("url", "\"postgres://localhost/shop\"")?,
            &required("query", "\"SELECT name FROM users WHERE id = $1\"")?,
        ),
    };
    table.entries().try_fold(lookup, |lookup, entry| {
        Ok(match entry.key {
            "args" => args(lookup, entry, is_http)?,
            "as" => lookup.member(&entry.string()?),
            "cache" => lookup.cache(entry.duration()?),
            "cache_size" if table.get("cache").is_none() => {
                return Err(entry.error("`cache_size` needs `cache`").help("add `cache = \"1m\"`"));
            }
            "cache_size" => lookup.cache_size(entry.size(1 << 50)?),
            "concurrency" => lookup.concurrency(entry.count()?),
            "timeout" => lookup.timeout(entry.interval()?),
            "retries" => lookup.retries(entry.count()?),
            "max_answer" => lookup.max_answer(entry.size(Plan::LARGEST_RECORD)?),
            "many" => lookup.many(entry.bool()?),
            "connections" => lookup.connections(entry.count()?),
            "headers" if !is_test => {
                entry.table()?.entries().try_fold(lookup, |lookup, header| {
                    Parsed::Ok(lookup.header(header.key, &header.string()?))
                })?
            }
            _ => lookup,
        })
    })
}

fn args(lookup: Lookup, args: Value<'_>, is_http: bool) -> Parsed<Lookup> {
    match args.table() {
        Ok(named) if is_http => named
            .entries()
            .try_fold(lookup, |lookup, arg| Ok(lookup.named_arg(arg.key, &arg.string()?))),
        Ok(_) => Err(args
            .error("a query's parameters have numbers, so `args` must be a list")
            .help("write `args = [\"user_id\"]` for `$1`")),
        Err(_) => {
            let mut list = args.one_or_many().into_iter();
            list.try_fold(lookup, |lookup, arg| Ok(lookup.arg(&arg.string()?)))
        }
    }
}

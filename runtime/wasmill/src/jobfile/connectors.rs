//! The keys of sources and sinks.

use super::step::COMMON;
use super::{Parsed, Table, Value};
use crate::{FileMode, Format, Sink, Source};

/// Every key that some source or sink has.
pub const KEYS: &[&str] = &["address", "path", "format", "rate", "mode", "envelope"];

const FORMATS: [(&str, Format); 2] = [("text", Format::Text), ("jsonl", Format::Jsonl)];
const MODES: [(&str, FileMode); 3] = [
    ("create", FileMode::Create),
    ("overwrite", FileMode::Overwrite),
    ("append", FileMode::Append),
];

/// Checks that `kind` names one of `kinds`, and that the step has only that one's keys and `shared`.
fn kind_of(
    table: &Table<'_>,
    kind: Value<'_>,
    kinds: &[(&'static str, &[&str])],
    shared: &[&str],
) -> Parsed<&'static str> {
    let (name, own) =
        kind.choice(&kinds.iter().map(|entry| (entry.0, *entry)).collect::<Vec<_>>())?;
    table.allow(&[&[kind.key], own, shared, COMMON].concat(), &format!("a {name} {}", kind.key))?;
    Ok(name)
}

pub fn source(table: &Table<'_>, kind: Value<'_>) -> Parsed<Source> {
    let kinds: [(_, &[_]); 3] = [("socket", &["address"]), ("stdin", &[]), ("file", &["path"])];
    let source = match kind_of(table, kind, &kinds, &["format", "rate"])? {
        "socket" => Source::socket(&table.require("address", "\"127.0.0.1:5555\"")?.string()?),
        "file" => Source::file(&table.require("path", "\"input.txt\"")?.string()?),
        _ => Source::stdin(),
    };
    table.entries().try_fold(source, |source, entry| {
        Ok(match entry.key {
            "format" => source.format(entry.choice(&FORMATS)?),
            "rate" => source.rate(entry.number()?),
            _ => source,
        })
    })
}

pub fn sink(table: &Table<'_>, kind: Value<'_>) -> Parsed<Sink> {
    let kinds: [(_, &[_]); 3] = [("stdout", &[]), ("file", &["path", "mode"]), ("discard", &[])];
    let sink = match kind_of(table, kind, &kinds, &["format", "envelope"])? {
        "stdout" => Sink::stdout(),
        "file" => {
            let mode = table.read("mode", |mode| mode.choice(&MODES))?.unwrap_or_default();
            Sink::file(&table.require("path", "\"output.txt\"")?.string()?, mode)
        }
        _ => Sink::discard(),
    };
    table.entries().try_fold(sink, |sink, entry| {
        Ok(match entry.key {
            "format" => sink.format(entry.choice(&FORMATS)?),
            "envelope" => sink.envelope(entry.bool()?),
            _ => sink,
        })
    })
}

//! The keys of sources and sinks.

use std::path::Path;

use super::step::COMMON;
use super::{Parsed, Table, Value, http, kafka, postgres_sink, postgres_source};
use crate::{FileMode, Format, Sink, Source};

/// Every key that some source or sink has.
pub const KEYS: &[&str] = &[
    "address",
    "listen",
    "reconnect",
    "path",
    "follow",
    "allow_loss",
    "format",
    "rate",
    "mode",
    "roll",
    "envelope",
    "encoding",
    "delimiter",
    "decimal",
    "header",
    "columns",
    "zone",
    "bom",
    "numbers",
    "quote",
    "escape",
    "skip_totals",
    "skip_notes",
    "records",
    "optional",
    "schema",
    "types",
    "spreadsheet",
];

/// The keys that say how bytes are read, and how they are written.
const READING: &[&str] = &[
    "format",
    "encoding",
    "delimiter",
    "decimal",
    "header",
    "columns",
    "numbers",
    "quote",
    "escape",
    "skip_totals",
    "skip_notes",
    "records",
];
const WRITING: &[&str] = &[
    "format",
    "envelope",
    "delimiter",
    "decimal",
    "columns",
    "optional",
    "zone",
    "bom",
    "spreadsheet",
];

pub const FORMATS: [(&str, Format); 4] = [
    ("text", Format::Text),
    ("jsonl", Format::Jsonl),
    ("csv", Format::Csv),
    ("parquet", Format::Parquet),
];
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

/// Those of a format's `keys` that a step of this kind takes. Kafka's values are not lines or rows.
fn settings<'a>(kind: Value<'_>, keys: &'a [&'a str]) -> &'a [&'a str] {
    let shared = keys.iter().take_while(|key| ["format", "envelope"].contains(key)).count();
    match kind.string().unwrap_or_default().as_str() {
        "kafka" => &keys[..shared],
        "postgres" => &[],
        _ => keys,
    }
}

fn character(value: Value<'_>) -> Parsed<char> {
    // In single quotes, TOML leaves `\t` as two characters.
    value.string()?.replace("\\t", "\t").parse().map_err(|_| {
        value.error(format!("`{}` must be one character", value.key)).help("a tab is \"\\t\"")
    })
}

/// A quote, or `false` for none.
fn quote(value: Value<'_>) -> Parsed<Option<char>> {
    match value.bool() {
        Ok(is_on) => Ok(is_on.then_some('"')),
        Err(_) => character(value).map(Some),
    }
}

fn names(value: Value<'_>) -> Parsed<Vec<String>> {
    value.one_or_many().into_iter().map(Value::string).collect()
}

fn column_types(value: Value<'_>) -> Parsed<Vec<(String, String)>> {
    value.table()?.entries().map(|column| Ok((column.key.to_owned(), column.string()?))).collect()
}

fn socket(table: &Table<'_>) -> Parsed<Source> {
    let Some(listen) = table.get("listen") else {
        let reconnects = table.read("reconnect", Value::bool)?.unwrap_or_default();
        let address = table.require("address", "\"127.0.0.1:5555\"")?.string()?;
        return Ok(if reconnects {
            Source::reconnecting(&address)
        } else {
            Source::socket(&address)
        });
    };
    if let Some(other) = table.get("address").or(table.get("reconnect")) {
        let why =
            format!("`{}` is for a socket that connects, and this one has `listen`", other.key);
        return Err(other.error(why));
    }
    Ok(Source::listen(&listen_address(listen)?))
}

/// A port, or `"HOST:PORT"`.
pub fn listen_address(listen: Value<'_>) -> Parsed<String> {
    listen.count::<u64>().map(|port| port.to_string()).or_else(|_| listen.string())
}

pub fn source(table: &Table<'_>, kind: Value<'_>) -> Parsed<Source> {
    let kinds: [(_, &[_]); _] = [
        ("socket", &["address", "listen", "reconnect"]),
        ("http", http::SOURCE),
        ("stdin", &[]),
        ("file", &["path", "follow", "allow_loss"]),
        ("kafka", &[kafka::SOURCE, kafka::SCHEMAS].concat()),
        ("postgres", postgres_source::KEYS),
    ];
    let source = match kind_of(table, kind, &kinds, &[settings(kind, READING), &["rate"]].concat())?
    {
        "socket" => socket(table)?,
        "http" => http::source(table)?,
        "file" => {
            let follows = table.read("follow", Value::bool)?.unwrap_or_default();
            let path = table.require("path", "\"input.txt\"")?.string()?;
            match table.get("allow_loss") {
                Some(allow) if follows => Source::follow(&path).allow_loss(allow.bool()?),
                Some(allow) => return Err(allow.error("`allow_loss` needs `follow = true`")),
                None if follows => Source::follow(&path),
                None => Source::file(&path),
            }
        }
        "kafka" => return kafka::source(table),
        "postgres" => postgres_source::source(table)?,
        _ => Source::stdin(),
    };
    table.entries().try_fold(source, |source, entry| {
        Ok(match entry.key {
            "format" => source.format(entry.choice(&FORMATS)?),
            "encoding" => source.encoding(&entry.string()?),
            "delimiter" => source.delimiter(character(entry)?),
            "decimal" => source.decimal(character(entry)?),
            "header" => source.header(entry.bool().map(u64::from).or_else(|_| entry.count())?),
            "columns" => source.columns(names(entry)?),
            "numbers" => source.numbers(names(entry)?),
            "quote" => source.quote(quote(entry)?),
            "escape" => source.escape(character(entry)?),
            "skip_totals" => source.skip_totals(entry.bool()?),
            "skip_notes" => source.skip_notes(entry.bool()?),
            "records" => source.records(&entry.string()?),
            "rate" => source.rate(entry.number()?),
            _ => source,
        })
    })
}

fn roll(mut sink: Sink, value: Value<'_>) -> Parsed<Sink> {
    let table = value.table()?;
    table.allow(&["every", "size"], "`roll`")?;
    if table.entries().next().is_none() {
        return Err(value.error("`roll` needs `every` or `size`"));
    }
    if let Some(every) = table.read("every", Value::interval)? {
        sink = sink.roll_every(every);
    }
    if let Some(size) = table.read("size", |size| size.size(64 << 30))? {
        sink = sink.roll_size(size as u64);
    }
    Ok(sink)
}

pub fn sink(table: &Table<'_>, kind: Value<'_>) -> Parsed<Sink> {
    let kinds: [(_, &[_]); 5] = [
        ("stdout", &[]),
        ("file", &["path", "mode", "roll", "schema", "types"]),
        ("kafka", &[kafka::SINK, kafka::SCHEMAS].concat()),
        ("postgres", postgres_sink::KEYS),
        ("discard", &[]),
    ];
    let sink = match kind_of(table, kind, &kinds, settings(kind, WRITING))? {
        "stdout" => Sink::stdout(),
        "file" => {
            let mode = table.read("mode", |mode| mode.choice(&MODES))?.unwrap_or_default();
            Sink::file(&table.require("path", "\"output.txt\"")?.string()?, mode)
        }
        "kafka" => return kafka::sink(table),
        "postgres" => return postgres_sink::sink(table),
        _ => Sink::discard(),
    };
    table.entries().try_fold(sink, |sink, entry| {
        Ok(match entry.key {
            "format" => sink.format(entry.choice(&FORMATS)?),
            "envelope" => sink.envelope(entry.bool()?),
            "delimiter" => sink.delimiter(character(entry)?),
            "decimal" => sink.decimal(character(entry)?),
            "columns" => sink.columns(names(entry)?),
            "schema" => sink.schema(column_types(entry)?),
            "types" => sink.types(column_types(entry)?),
            "optional" => sink.optional(names(entry)?),
            "spreadsheet" => sink.spreadsheet(entry.bool()?),
            "zone" => sink.zone(&entry.string()?),
            "bom" => sink.bom(entry.bool()?),
            "roll" => roll(sink, entry)?,
            _ => sink,
        })
    })
}

/// Refuses a sink that would write the job file at `job`, a module, or one of a module's `files`.
pub fn spare_own_files(job: &Path, root: &Table<'_>, steps: &[Table<'_>]) -> Parsed {
    use std::os::unix::fs::MetadataExt;
    // By identity, since links give one file several names.
    let identity = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    let named = |path: Value<'_>| identity(&job.with_file_name(path.string().ok()?));
    let mut own = vec![(identity(job), "the job file".to_owned())];
    for module in root.read("modules", Value::table)?.iter().flat_map(Table::entries) {
        let table = module.table()?;
        let files = table.read("files", Value::table)?;
        for path in table.get("path").into_iter().chain(files.iter().flat_map(Table::entries)) {
            own.push((named(path), format!("a file of the module `{}`", module.key)));
        }
    }
    let sinks = steps.iter().filter(|step| step.get("sink").is_some());
    for (path, written) in sinks.filter_map(|step| step.get("path")).map(|path| (path, named(path)))
    {
        if let Some((_, what)) = own.iter().find(|(file, _)| written.is_some() && *file == written)
        {
            return Err(path.error(format!("the sink would write {what}")));
        }
    }
    Ok(())
}

//! The keys of Kafka sources and sinks.

use std::path::Path;

use wasmill_connectors::kafka::{Role, check_property, is_known, is_secret};
use wasmill_connectors::schema::hash_of_file;
use wasmill_engine::time::TimeFormat;

use super::{Parsed, Table, Value};
use crate::{Delivery, Format, Kafka, KafkaOffset, Sink, Source};

pub const KEYS: &[&str] =
    &["brokers", "topic", "properties", "group", "start", "until", "delivery", "set_aside"];
pub const SOURCE: &[&str] =
    &["brokers", "topic", "properties", "group", "start", "until", "delivery"];
pub const SINK: &[&str] = &["brokers", "topic", "properties", "delivery", "set_aside"];
/// What both have besides, for Avro and Protobuf.
pub const SCHEMAS: &[&str] = &[
    "registry",
    "registry_user",
    "registry_password",
    "registry_ca",
    "schema",
    "message",
    "subject",
    "bare",
];

const FORMATS: [(&str, Format); 5] = [
    ("text", Format::Text),
    ("jsonl", Format::Jsonl),
    ("bytes", Format::Bytes),
    ("avro", Format::Avro),
    ("protobuf", Format::Protobuf),
];
pub const DELIVERIES: [(&str, Delivery); 4] = [
    ("exactly_once", Delivery::ExactlyOnce),
    ("at_least_once", Delivery::AtLeastOnce),
    ("exactly-once", Delivery::ExactlyOnce),
    ("at-least-once", Delivery::AtLeastOnce),
];
pub const STARTS: [(&str, KafkaOffset); 6] = [
    ("earliest", KafkaOffset::Earliest),
    ("latest", KafkaOffset::Latest),
    ("committed", KafkaOffset::Committed),
    ("beginning", KafkaOffset::Earliest),
    ("end", KafkaOffset::Latest),
    ("group", KafkaOffset::Committed),
];
pub const ENDS: [(&str, KafkaOffset); 2] =
    [("latest", KafkaOffset::Latest), ("end", KafkaOffset::Latest)];
/// Epoch milliseconds from 1973 to 9999. A smaller number is more likely an offset, or seconds.
const MILLIS: std::ops::Range<i64> = 100_000_000_000..253_402_300_800_000;

pub fn source(table: &Table<'_>) -> Parsed<Source> {
    let source = Source::kafka(topic(table, Role::Source)?).format(format(table)?);
    Ok(table.read("rate", Value::number)?.into_iter().fold(source, Source::rate))
}

pub fn sink(table: &Table<'_>) -> Parsed<Sink> {
    if let Some(envelope) = table.get("envelope")
        && envelope.bool()?
    {
        return Err(envelope.error("a Kafka record has its own key and time, and no envelope"));
    }
    Ok(Sink::kafka(topic(table, Role::Sink)?).format(format(table)?))
}

pub fn format(table: &Table<'_>) -> Parsed<Format> {
    Ok(table.read("format", |format| format.choice(&FORMATS))?.unwrap_or_default())
}

/// A hash of what is in the step's `schema` file, if it has one.
pub fn schema_hash(table: &Table<'_>, base: &Path) -> Option<u64> {
    let format = format(table).ok().filter(|it| matches!(it, Format::Avro | Format::Protobuf))?;
    hash_of_file(format, &base.join(table.get("schema")?.string().ok()?))
}

/// With commas between them.
pub fn brokers(table: &Table<'_>) -> Parsed<String> {
    let brokers = table.require("brokers", "\"127.0.0.1:9092\"")?.one_or_many();
    Ok(brokers.into_iter().map(Value::string).collect::<Parsed<Vec<_>>>()?.join(","))
}

fn topic(table: &Table<'_>, role: Role) -> Parsed<Kafka> {
    let topic = Kafka::new(&brokers(table)?, &table.require("topic", "\"events\"")?.string()?);
    table.entries().try_fold(topic, |topic, entry| {
        Ok(match entry.key {
            "group" => topic.group(&entry.string()?),
            "start" => topic.start(offset(entry, &STARTS)?),
            "until" => topic.until(offset(entry, &ENDS)?),
            "delivery" => topic.delivery(entry.choice(&DELIVERIES)?),
            "set_aside" => topic.set_aside(entry.string()?),
            "registry" => topic.registry(&entry.string()?),
            "registry_user" => topic.registry_user(&entry.string()?),
            "registry_password" => topic.registry_password(&entry.string()?),
            "registry_ca" => topic.registry_ca(entry.string()?),
            "schema" => topic.schema(entry.string()?),
            "message" => topic.message(&entry.string()?),
            "subject" => topic.subject(&entry.string()?),
            "bare" => topic.bare(entry.bool()?),
            "properties" => {
                let mut topic = topic;
                for Property { name, value, place } in properties("", &entry.table()?)? {
                    check_property(role, &name, &value).map_err(|why| place.error(why))?;
                    topic = topic.property(&name, &value);
                }
                topic
            }
            _ => topic,
        })
    })
}

/// One of `names`, a date, or epoch milliseconds.
pub fn offset(value: Value<'_>, names: &[(&str, KafkaOffset)]) -> Parsed<KafkaOffset> {
    let json = value.json()?;
    if let Some(time) = value.count().ok().filter(|time| MILLIS.contains(time)) {
        return Ok(KafkaOffset::Time(time));
    }
    let date = json.as_str().filter(|text| text.get(4..5) == Some("-"));
    if let Some(time) = date.and_then(|date| TimeFormat::default().parse(date.as_bytes()).ok()) {
        return Ok(KafkaOffset::Time(time));
    }
    let choices: String = names.iter().map(|(name, _)| format!("\"{name}\", ")).collect();
    let help =
        format!("write {choices}epoch milliseconds, or a time such as \"2026-03-04T10:00:00Z\"");
    value.choice(names).map_err(|mistake| mistake.help(help))
}

/// One of the client's properties.
pub struct Property<'a> {
    pub name: String,
    pub value: String,
    pub place: Value<'a>,
}

/// TOML reads a name with dots and no quotes as tables inside each other, which `prefix` undoes.
pub fn properties<'a>(prefix: &str, table: &Table<'a>) -> Parsed<Vec<Property<'a>>> {
    let mut all = Vec::new();
    for entry in table.entries() {
        let name = format!("{prefix}{}", entry.key);
        if let Ok(inner) = entry.table() {
            all.extend(properties(&format!("{name}."), &inner)?);
            continue;
        }
        let value = match entry.json() {
            Ok(serde_json::Value::String(text)) => text,
            Ok(other) if !other.is_array() => other.to_string(),
            Ok(_) => return Err(entry.error("a property takes one value, and not a list")),
            // What looks like a variable's name may be a piece of the secret.
            Err(_) if is_secret(&name) || !is_known(&name) => {
                let message = format!("`{name}` names an environment variable that is not set");
                return Err(entry.error(message).help("write `$${` for a literal `${`"));
            }
            Err(mistake) => return Err(mistake),
        };
        all.push(Property { name, value, place: entry });
    }
    Ok(all)
}

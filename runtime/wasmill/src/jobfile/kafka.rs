//! The keys of Kafka sources and sinks.

use wasmill_connectors::kafka::{Role, check_property, is_known, is_secret};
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

/// A job file with stars for the values of passwords and unknown properties, each byte in its place.
///
/// It works on the text, since a mistake is shown with its line even if the file is not TOML.
pub fn hide_secrets(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut place = Place::default();
    while let Some(at) = text[shown.len()..].find(['=', ':']) {
        let name = text[shown.len()..][..at].trim_end_matches([' ', '\t', '"', '\'']);
        let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let name = &name[name.trim_end_matches(in_name).len()..];
        let rest = text[shown.len() + at + 1..].trim_start_matches([' ', '\t']);
        let passed = &text[shown.len()..text.len() - rest.len()];
        shown += passed;
        place.pass(passed);
        let property = name.split_once("properties.").map(|(_, property)| property);
        let property = property.or(place.is_in_properties().then_some(name));
        let opens_table = rest.starts_with('{');
        place.opens |= opens_table && (property.is_some() || name.starts_with("prop"));
        let is_unknown = !opens_table && property.is_some_and(|name| !is_known(name));
        // The mistake may be that the password's name is misspelled.
        let is_login = name.starts_with("sasl.") && !name.contains("mechanism");
        if is_secret(name) || is_unknown || is_login || name.starts_with("ssl.key") {
            let value = &rest[..value_len(rest)];
            if !value.starts_with(['"', '\'']) {
                place.pass(value);
            }
            match names_a_variable(value) {
                true => shown += value,
                false => shown.extend(value.bytes().map(|b| if b == b'\n' { '\n' } else { '*' })),
            }
        }
    }
    shown.clone() + &text[shown.len()..]
}

/// Where in a job file's text [`hide_secrets`] is.
#[derive(Default)]
struct Place {
    /// Whether the last heading is like `[step.properties]`.
    under_heading: bool,
    /// Whether the next brace opens properties, and how many such are open.
    opens: bool,
    depth: usize,
}

impl Place {
    fn is_in_properties(&self) -> bool {
        self.under_heading || self.depth > 0
    }

    fn pass(&mut self, text: &str) {
        for line in text.lines().skip(1).filter(|line| line.trim_start().starts_with('[')) {
            self.under_heading = line.contains(".prop");
        }
        for byte in text.bytes() {
            match byte {
                b'{' if std::mem::take(&mut self.opens) || self.depth > 0 => self.depth += 1,
                b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }
}

/// The length of the string that `text` starts with. If it is amiss, the line's end is its end.
fn value_len(text: &str) -> usize {
    let line = text.find('\n').unwrap_or(text.len());
    let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|q| text.starts_with(q)) else {
        return line;
    };
    let (within, escapes) = (if quote.len() == 3 { text } else { &text[..line] }, quote != "'");
    let closes = |end: &usize| {
        let after = within[end + quote.len()..].trim_start_matches([' ', '\t']);
        let escaped = escapes && within[..*end].ends_with('\\');
        *end >= quote.len()
            && !escaped
            && after.chars().next().is_none_or(|c| ",}#\r\n".contains(c))
    };
    let end = within.match_indices(quote).map(|(end, _)| end).find(closes);
    end.map_or(within.len(), |end| end + quote.len())
}

fn names_a_variable(value: &str) -> bool {
    let name = value.trim_matches(['"', '\'']).strip_prefix("${").and_then(|v| v.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

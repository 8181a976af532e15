//! Records, states and timers as the tables of a test file. Their keys are those of `jsonl` output.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value as Json, json};
use wasmill_sandbox::Variables;

use crate::{Record, Timer, Value};

pub type Row = Map<String, Json>;

pub const RECORD: &[&str] = &[
    "key",
    "key_base64",
    "value",
    "value_base64",
    "null",
    "time",
    "window_start",
    "window_end",
    "firing",
    "headers",
];
pub const STATE: &[&str] = &[
    "key",
    "key_base64",
    "state",
    "value",
    "value_base64",
    "null",
    "time",
    "window_start",
    "window_end",
    "firing",
    "headers",
];
pub const TIMER: &[&str] = &["key", "key_base64", "time", "clock", "tag", "tag_base64"];
pub const ERROR: &[&str] = &["step", "error", "key", "input", "input_base64", "backtrace"];

/// Puts text under `name`, and other bytes under `NAME_base64`.
fn put_bytes(row: &mut Row, name: &str, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => row.insert(name.into(), text.into()),
        Err(_) => row.insert(format!("{name}_base64"), BASE64_STANDARD.encode(bytes).into()),
    };
}

fn get_bytes(row: &Row, name: &str) -> Result<Option<Vec<u8>>, String> {
    if let Some(encoded) = row.get(&format!("{name}_base64")) {
        let bytes = encoded.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        return bytes.map(Some).ok_or_else(|| format!("`{name}_base64` is not base64"));
    }
    match row.get(name) {
        None | Some(Json::Bool(false) | Json::Null) => Ok(None),
        Some(Json::String(text)) => Ok(Some(text.clone().into())),
        Some(Json::Number(number)) => Ok(Some(number.to_string().into())),
        Some(_) => Err(format!("`{name}` must be a string")),
    }
}

fn get_time(row: &Row, name: &str) -> Result<Option<i64>, String> {
    let given = row.get(name).filter(|time| **time != false);
    given
        .map(|time| time.as_i64().ok_or_else(|| format!("`{name}` must be epoch milliseconds")))
        .transpose()
}

pub fn of_record(record: &Record) -> Row {
    let mut row = Row::new();
    record.key.iter().for_each(|key| put_bytes(&mut row, "key", key));
    let mut put = |name: &str, value: Json| drop(row.insert(name.into(), value));
    record.time.into_iter().for_each(|time| put("time", time.into()));
    if let Some(window) = &record.window {
        put("window_start", window.start.into());
        put("window_end", window.end.into());
        put("firing", record.firing.into());
    }
    let header = |(name, value): &(Vec<u8>, Option<Vec<u8>>)| -> Json {
        std::iter::once(name).chain(value).map(|bytes| String::from_utf8_lossy(bytes)).collect()
    };
    put("headers", record.headers.iter().map(header).collect());
    match &record.value {
        Value::Null => put("null", true.into()),
        Value::Text(text) => put("value", text.clone().into()),
        Value::Json(json) => put("value", json.clone()),
        Value::I64(number) => put("value", (*number).into()),
        Value::F64(number) => put("value", float(*number)),
        Value::Bytes(bytes) => put_bytes(&mut row, "value", bytes),
    }
    row
}

/// JSON has no infinity and no NaN, so those are text.
pub fn float(number: f64) -> Json {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}

/// JSON as a number, if it is one.
pub fn typed(json: &Json) -> Value {
    let float = || json.as_f64().filter(|_| json.is_f64()).map(Value::F64);
    json.as_i64().map(Value::I64).or_else(float).unwrap_or_else(|| Value::Json(json.clone()))
}

/// A state, with its name if it is a named one.
pub fn to_state(row: &Row) -> Result<(Option<String>, Record), String> {
    let mut row = row.clone();
    let name = row
        .remove("state")
        .map(|name| name.as_str().map(str::to_owned).ok_or("`state` must be a name"));
    Ok((name.transpose()?, to_record(&row)?))
}

pub fn to_record(row: &Row) -> Result<Record, String> {
    if let Some(name) = row.keys().find(|name| !RECORD.contains(&name.as_str())) {
        return Err(format!("a record has no `{}`", name.escape_debug()));
    }
    let value = match row.get("value") {
        _ if row.get("null") == Some(&json!(true)) => Value::Null,
        None => get_bytes(row, "value")?.map(Value::Bytes).ok_or("`value` is missing")?,
        Some(Json::Null) => Value::Null,
        Some(Json::String(text)) => Value::Text(text.clone()),
        Some(json) => typed(json),
    };
    let headers: Vec<Vec<String>> =
        serde_json::from_value(row.get("headers").cloned().unwrap_or(json!([])))
            .ok()
            .filter(|headers: &Vec<Vec<_>>| {
                headers.iter().all(|header| matches!(header.len(), 1 | 2))
            })
            .ok_or("`headers` must be a list such as `[[\"name\", \"value\"], [\"null one\"]]`")?;
    let header = |h: Vec<String>| (h[0].clone().into(), h.get(1).cloned().map(Vec::from));
    let window = match (get_time(row, "window_start")?, get_time(row, "window_end")?) {
        (Some(start), Some(end)) => Some(start..end),
        (None, None) => None,
        _ => return Err("a window needs both `window_start` and `window_end`".into()),
    };
    Ok(Record {
        key: get_bytes(row, "key")?,
        value,
        time: get_time(row, "time")?,
        window,
        firing: row.get("firing").and_then(|n| n.as_u64()?.try_into().ok()).unwrap_or(0),
        headers: headers.into_iter().map(header).collect(),
    })
}

pub fn of_timer(timer: &Timer) -> Row {
    let clock = if timer.in_event_time { "event" } else { "processing" };
    let mut row =
        Row::from_iter([("time".into(), timer.time.into()), ("clock".into(), clock.into())]);
    put_bytes(&mut row, "key", &timer.key);
    put_bytes(&mut row, "tag", &timer.tag);
    row
}

pub fn to_timer(row: &Row) -> Result<Timer, String> {
    Ok(Timer {
        key: get_bytes(row, "key")?.ok_or("a timer needs a `key`")?,
        time: get_time(row, "time")?.ok_or("a timer needs a `time`")?,
        in_event_time: match row.get("clock").map_or(Some("event"), Json::as_str) {
            Some("event") => true,
            Some("processing") => false,
            _ => return Err("`clock` is \"event\" or \"processing\"".into()),
        },
        tag: get_bytes(row, "tag")?.unwrap_or_default(),
    })
}

/// The row as an inline table, with those of `names` that it has, in that order.
pub fn show(row: &Row, names: &[&str]) -> String {
    show_with(row, names, &Variables::default())
}

/// The same, with `${NAME}` in place of the value of each of `variables`.
pub fn show_with(row: &Row, names: &[&str], variables: &Variables) -> String {
    let spell = |value| toml_with(value, &|text| variables.template(text));
    let entry = |name: &&str| Some(format!("{name} = {}", spell(row.get(*name)?)));
    format!("{{ {} }}", names.iter().filter_map(entry).collect::<Vec<_>>().join(", "))
}

/// A value as a test file would spell it. Its strings read the environment, which a record's text
/// must not.
pub fn toml(value: &Json) -> String {
    toml_with(value, &|text| Variables::default().template(text))
}

/// `template` says how a string is written. What TOML cannot say becomes a string of JSON.
pub fn toml_with(value: &Json, template: &dyn Fn(&str) -> String) -> String {
    inline(value, template).unwrap_or_else(|| quote(&template(&value.to_string())))
}

fn inline(value: &Json, template: &dyn Fn(&str) -> String) -> Option<String> {
    let nested = |value| inline(value, template);
    Some(match value {
        Json::Null => return None,
        Json::Number(number) if number.is_u64() && !number.is_i64() => return None,
        Json::Bool(_) | Json::Number(_) => value.to_string(),
        Json::String(text) => quote(&template(text)),
        Json::Array(values) => {
            format!("[{}]", values.iter().map(nested).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Json::Object(members) => {
            let members = members
                .iter()
                .map(|(name, value)| Some(format!("{} = {}", key(name), nested(value)?)));
            format!("{{ {} }}", members.collect::<Option<Vec<_>>>()?.join(", "))
        }
    })
}

pub fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare && !name.is_empty() { name.into() } else { quote(name) }
}

fn quote(text: &str) -> String {
    let is_hidden = |c: char| {
        wasmill_sandbox::escape_controls(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8()
    };
    if text.contains(['"', '\\']) && !text.contains(|c| c == '\'' || is_hidden(c)) {
        return format!("'{text}'");
    }
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        c if is_hidden(c) => format!("\\u{:04X}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

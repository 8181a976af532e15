//! Named states as the tables of a test file: a list is an array, and a map is a table.

use serde_json::Value as Json;
use wasmill_abi::{StateKind, ValueType};

use super::row::{self, Row};
use crate::{Contents, NamedState, Record, Value};

fn json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Text(text) => text.clone().into(),
        Value::Json(json) => json.clone(),
        Value::I64(number) => (*number).into(),
        Value::F64(number) => row::float(*number),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

pub fn to_row(state: &NamedState) -> Row {
    let text = |key| match json(key) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    let value = match &state.contents {
        Contents::Value(value) => value.clone(),
        Contents::List(items) => Value::Json(items.iter().map(json).collect()),
        Contents::Map(entries) => {
            Value::Json(entries.iter().map(|(key, value)| (text(key), json(value))).collect())
        }
    };
    let record = Record { window: state.window.clone(), ..Record::keyed(state.key.clone(), value) };
    let mut row = row::of_record(&record);
    row.retain(|name, _| !["headers", "firing"].contains(&name.as_str()));
    row.insert("state".into(), state.name.clone().into());
    row
}

/// Whether a row can hold it. The items of a list or a map have no base64 form.
pub fn fits_a_row(state: &NamedState) -> bool {
    let is_text =
        |value: &Value| !matches!(value, Value::Bytes(bytes) if str::from_utf8(bytes).is_err());
    match &state.contents {
        Contents::Value(_) => true,
        Contents::List(items) => items.iter().all(is_text),
        Contents::Map(entries) => entries.iter().all(|(key, value)| is_text(key) && is_text(value)),
    }
}

/// Appends the entries of the state `name` that `record` gives. One that `is_older` may have other types.
pub fn encode(
    record: &Record,
    name: &str,
    declared: &[wasmill_abi::NamedState],
    is_older: bool,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    let Some(state) = declared.iter().find(|state| state.name == name) else {
        let known = wasmill_engine::nearest(name, declared.iter().map(|state| &*state.name));
        let hint = known.map(|known| format!("; did you mean `{known}`?")).unwrap_or_default();
        return Err(format!("the step has no state `{}`{hint}", name.escape_debug()));
    };
    let value_type = Some(state.value_type).filter(|_| !(is_older && state.migrates));
    let item = |json: Json| match json {
        _ if value_type == Some(ValueType::Json) => Value::Json(json),
        Json::String(text) => Value::Text(text),
        json => row::typed(&json),
    };
    let whole = match &record.value {
        Value::Text(text) => serde_json::from_str(text).unwrap_or_default(),
        other => json(other),
    };
    let contents = match (state.kind, whole) {
        (StateKind::Value, _) => Contents::Value(record.value.clone()),
        (StateKind::List, Json::Array(items)) => {
            Contents::List(items.into_iter().map(item).collect())
        }
        (StateKind::Map, Json::Object(entries)) => Contents::Map(
            entries.into_iter().map(|(key, value)| (Value::Text(key), item(value))).collect(),
        ),
        (StateKind::List, _) => {
            return Err(format!("`{name}` is a list, so its `value` is an array"));
        }
        (StateKind::Map, _) => return Err(format!("`{name}` is a map, so its `value` is a table")),
    };
    let (key, window) = (record.key.clone().unwrap_or_default(), record.window.clone());
    let encoded = NamedState { key, window, name: name.to_owned(), contents }.encode(
        state.key,
        value_type,
        record.time,
        out,
    );
    encoded.map_err(|why| format!("`{name}` is a {state}, and {why}"))
}

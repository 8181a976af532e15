//! A step's config as plain data. As JSON text, a float could come back off in its last digit.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Serialize, Deserialize)]
pub enum Json {
    Float(f64),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
    /// Any other value, as its text.
    Exact(String),
}

pub fn members(object: Map<String, Value>) -> Vec<(String, Json)> {
    object.into_iter().map(|(name, value)| (name, plain(value))).collect()
}

pub fn object(members: Vec<(String, Json)>) -> Map<String, Value> {
    members.into_iter().map(|(name, json)| (name, value(json))).collect()
}

fn plain(value: Value) -> Json {
    match value {
        Value::Array(items) => Json::Array(items.into_iter().map(plain).collect()),
        Value::Object(object) => Json::Object(members(object)),
        other => match other.as_f64().filter(|_| other.is_f64()) {
            Some(float) => Json::Float(float),
            None => Json::Exact(other.to_string()),
        },
    }
}

fn value(json: Json) -> Value {
    match json {
        Json::Float(float) => float.into(),
        Json::Array(items) => items.into_iter().map(value).collect(),
        Json::Object(members) => object(members).into(),
        Json::Exact(text) => text.parse().unwrap_or_default(),
    }
}

//! What a case gives a lookup in place of a server.

use serde_json::Value as Json;

use crate::jobfile::{Parsed, Value};

/// The answer to one set of arguments.
pub struct Answer {
    pub args: Vec<Json>,
    pub outcome: Result<Json, String>,
}

pub fn read(entry: Value<'_>) -> Parsed<Answer> {
    let help = "an answer is a table, as in `{ args = [7], value = { name = \"Ann\" } }`";
    let table = entry.table().map_err(|mistake| mistake.help(help))?;
    table.allow(&["args", "value", "error"], "an answer")?;
    let args = table.get("args").map(Value::one_or_many).unwrap_or_default();
    // TOML has no null.
    let null_or = |json: Json| if json == serde_json::json!({}) { Json::Null } else { json };
    let args = args.into_iter().map(|arg| arg.json().map(null_or)).collect::<Parsed<_>>()?;
    let outcome = match (table.read("value", Value::json)?, table.get("error")) {
        (Some(_), Some(error)) => return Err(error.error("an answer has a `value` or an `error`")),
        (None, Some(error)) => Err(error.string()?),
        (Some(Json::String(text)), None) => Ok(serde_json::from_str(&text).unwrap_or(text.into())),
        (value, None) => Ok(value.unwrap_or_default()),
    };
    Ok(Answer { args, outcome })
}

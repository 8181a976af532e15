//! One function for each stateless shape and value type that the Rust SDK offers.

use serde::{Deserialize, Serialize};
use wasmill_udf::{Collector, Context, Json, Result, filter, flat_map, info, key, map, reduce};

#[map]
fn upper(line: &str) -> String {
    line.to_uppercase()
}

#[map]
fn trim(line: &str) -> &str {
    line.trim()
}

#[map]
fn to_float(line: &str) -> Result<f64, std::num::ParseFloatError> {
    line.parse()
}

#[map]
fn length(bytes: &[u8]) -> i64 {
    bytes.len() as i64
}

#[map]
fn null_if_empty(line: &str) -> Option<&str> {
    Some(line).filter(|line| !line.is_empty())
}

#[map]
fn unescape(line: &str) -> Vec<u8> {
    line.replace("\\n", "\n").bytes().map(|byte| if byte == b'?' { 0xff } else { byte }).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Longer {
    than: usize,
}

#[filter]
fn longer(line: &str, config: &Longer) -> bool {
    line.len() > config.than
}

#[key]
fn initial(line: &str) -> Option<&str> {
    line.get(..1)
}

#[derive(Deserialize, Serialize)]
struct Basket {
    items: Vec<String>,
}

#[flat_map]
fn basket(line: &str, out: &mut Collector<Json<Basket>>) -> Result {
    let (owner, item) = line.split_once(' ').ok_or("expected OWNER ITEM")?;
    info!("{owner} takes {item}");
    out.emit_keyed(owner, Basket { items: vec![item.to_owned()] });
    Ok(())
}

/// It changes its first argument before it fails, which the SDK has to undo.
#[reduce]
fn join(mut all: Json<Basket>, next: Json<Basket>) -> Result<Json<Basket>> {
    all.items.extend(next.0.items);
    if all.items.iter().any(|item| item == "nothing") {
        Err("no such item".into())
    } else {
        Ok(all)
    }
}

#[map]
fn describe(line: &str, context: &Context) -> String {
    format!("{line} by input {}", context.input_index())
}

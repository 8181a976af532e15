//! The three functions for arrow-udf. None of them allocates for a record.

#[path = "../../../src/calls/event.rs"]
mod event;

use std::borrow::Cow;

use arrow_udf::function;
use arrow_udf::types::StructType;
use event::Event;

#[function("identity(binary) -> binary")]
fn identity(value: &[u8]) -> &[u8] {
    value
}

/// A query would add the count of 1 outside the function, so this guest is spared writing it.
#[function("split(string) -> setof string")]
fn split(line: &str) -> impl Iterator<Item = &str> {
    line.split_ascii_whitespace()
}

#[derive(StructType)]
struct Parsed<'a> {
    user: &'a str,
    amount: i64,
    ts: i64,
}

#[function("parse(string) -> struct Parsed")]
fn parse(line: &str) -> Result<Parsed<'_>, serde_json::Error> {
    let Event { user, amount, ts } = serde_json::from_str(line)?;
    // A field cannot be a `Cow`, and a `String` would cost an allocation that the others avoid.
    let Cow::Borrowed(user) = user else {
        return Err(serde::de::Error::custom("the user's name has an escape"));
    };
    Ok(Parsed { user, amount, ts })
}

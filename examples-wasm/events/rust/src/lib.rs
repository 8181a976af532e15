//! Reads JSON events such as `{"user":"u1","amount":250,"ts":1700000000000}`.

use std::borrow::Cow;

use serde::Deserialize;
use wasmill_udf::{Collector, Json, Result, flat_map, reduce};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    user: Cow<'a, str>,
    amount: i64,
    ts: i64,
}

#[flat_map]
fn parse(Json(event): Json<Event<'_>>, out: &mut Collector<i64>) {
    out.record().key(event.user.as_ref()).time(event.ts).emit(event.amount);
}

#[reduce(associative)]
fn add(total: i64, next: i64) -> Result<i64> {
    total.checked_add(next).ok_or_else(|| "the sum does not fit in an i64".into())
}

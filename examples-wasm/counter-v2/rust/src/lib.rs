//! Counts each key's records, and takes over the state of `counter-v1`.

use serde::{Deserialize, Serialize};
use wasmill_udf::{Collector, Json, OldState, Result, State, process};

#[derive(Default, Deserialize, Serialize)]
struct Seen {
    count: i64,
}

#[process(state_version = 2, migrates_from = [1], migrate = from_v1)]
fn count(_value: Option<&[u8]>, seen: &mut State<Json<Seen>>, out: &mut Collector<String>) {
    let seen = seen.or_default();
    seen.count += 1;
    out.emit(format!("v2:{}", seen.count));
}

fn from_v1(old: OldState<'_>) -> Result<Json<Seen>> {
    Ok(Json(Seen { count: old.read()? }))
}

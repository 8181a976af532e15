//! The other version of `tally-a`. It fails on some records, and cannot migrate some totals.

#[path = "../../tally-a/src/shared.rs"]
mod shared;

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Collector, Context, Json, OldState, Result, State, Timer, Timers, aggregate, process, reduce,
};

const VERSION: &str = "b";

#[process(on_timer = due, state_version = 2, migrates_from = [1], migrate = from_number)]
fn count(
    _value: Option<&[u8]>,
    context: &Context,
    text: &mut State<String>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) {
    let seen = text.get().map_or(1, |text| text.parse::<i64>().unwrap() + 1);
    text.set(seen.to_string());
    shared::report(seen, context, timers, out);
}

fn due(
    _: Timer<'_>,
    _: &Context,
    text: &mut State<String>,
    _: &mut Timers,
    out: &mut Collector<String>,
) {
    out.emit(format!("b:due:{}", text.or_default()));
}

fn from_number(old: OldState<'_>) -> Result<String> {
    Ok(old.read::<i64>()?.to_string())
}

/// Keeps its total in hundredths.
#[reduce(state_version = 2, migrates_from = [1], migrate = to_hundredths)]
fn add(total: i64, next: i64) -> i64 {
    total + next * 100
}

fn to_hundredths(old: OldState<'_>) -> Result<i64> {
    let total: i64 = old.read()?;
    vet(match total {
        -1 => "error",
        -2 => "panic",
        -3 => "spin",
        _ => "",
    })?;
    Ok(total * 100)
}

#[derive(Default, Deserialize, Serialize)]
struct Sum {
    parts: Vec<i64>,
}

#[aggregate(state_version = 2, migrates_from = [1], migrate = from_total)]
impl Sum {
    fn add(&mut self, value: i64) {
        self.parts.push(value);
    }

    fn result(self, out: &mut Collector<String>) {
        out.emit(format!("b:{:?}", self.parts));
    }
}

fn from_total(old: OldState<'_>) -> Result<Sum> {
    Ok(Sum { parts: vec![old.read::<Json<i64>>()?.0] })
}

fn vet(line: &str) -> Result {
    assert!(line != "panic", "b panics");
    while std::hint::black_box(line) == "spin" {}
    if line == "error" { Err("b objects".into()) } else { Ok(()) }
}

//! What both modules have in common.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Clock, Collector, Context, Json, Result, State, Timer, Timers, flat_map, key, reduce,
};

use crate::SCALE;

#[derive(Deserialize, Serialize)]
pub struct Event {
    user: String,
    pub amount: i64,
    ts: i64,
}

/// Sums of amounts, by the last millisecond of their second.
#[derive(Default, Deserialize, Serialize)]
pub struct Buckets(pub BTreeMap<i64, i64>);

impl Buckets {
    pub fn add(&mut self, event: &Event, context: &Context, timers: &mut Timers) -> Result {
        *self.0.entry(open_bucket(context, timers)?).or_default() += event.amount * SCALE;
        Ok(())
    }

    fn take(&mut self, end: i64) -> i64 {
        self.0.remove(&end).map_or(-1, |sum| sum / SCALE)
    }
}

/// Sets a timer for the last millisecond of the record's second, and returns that time.
pub fn open_bucket(context: &Context, timers: &mut Timers) -> Result<i64> {
    let end = context.time().ok_or("it has no timestamp")? / 1000 * 1000 + 999;
    timers.set(Clock::Event, end, "");
    Ok(end)
}

pub fn emit_bucket(
    timer: Timer<'_>,
    _: &Context,
    state: &mut State<Json<Buckets>>,
    _: &mut Timers,
    out: &mut Collector<i64>,
) {
    out.emit(state.or_default().0.take(timer.time));
}

/// Emits an event up to twice, or fails on it.
#[flat_map]
fn repeat(Json(event): Json<Event>, out: &mut Collector<Json<Event>>) -> Result {
    if event.amount % 50 == 0 {
        return Err("a round amount".into());
    }
    for copy in 0..event.amount % 3 {
        out.emit(Event { user: event.user.clone(), amount: event.amount + copy, ts: event.ts });
    }
    Ok(())
}

#[key]
fn user(Json(event): Json<Event>) -> String {
    event.user
}

#[reduce(associative)]
fn add(total: i64, next: i64) -> i64 {
    total + next
}

//! One function of each kind for records that say how they are to fail. Each does its work first
//! and fails afterwards, and its results depend on every earlier record and on their order.

use serde::{Deserialize, Deserializer, Serialize};
use wasmill_udf::{Clock, Collector, Context, Json, Result, State, Timer, Timers};
use wasmill_udf::{aggregate, flat_map, process, reduce};

#[derive(Deserialize)]
struct Event {
    id: i64,
    fate: String,
}

fn meet(fate: &str) -> Result {
    match fate {
        "error" => Err("fated to fail".into()),
        "trap" => panic!("fated to trap"),
        _ => Ok(()),
    }
}

fn mix(digest: i64, id: i64) -> i64 {
    (digest * 31 + id + 1) % 1_000_000_007
}

#[flat_map]
fn repeat(event: Json<Event>, out: &mut Collector<i64>) -> Result {
    (0..event.id % 4).for_each(|copy| out.emit(event.id * 10 + copy));
    meet(&event.fate)
}

/// A reduce is not called for a key's first record, so this one fails as it is read.
#[derive(Deserialize, Serialize)]
struct Link {
    id: i64,
    #[serde(deserialize_with = "meet_on_reading")]
    fate: (),
}

fn meet_on_reading<'de, D: Deserializer<'de>>(from: D) -> Result<(), D::Error> {
    let fate = Option::<String>::deserialize(from)?;
    meet(&fate.unwrap_or_default()).map_err(serde::de::Error::custom)
}

#[reduce]
fn chain(total: Json<Link>, next: Json<Link>) -> Json<Link> {
    Json(Link { id: mix(total.id, next.id), fate: () })
}

#[derive(Default, Deserialize, Serialize)]
struct Digest(i64);

#[aggregate]
impl Digest {
    fn add(&mut self, event: Json<Event>) -> Result {
        self.0 = mix(self.0, event.id);
        meet(&event.fate)
    }

    fn merge(&mut self, other: Self) {
        self.0 = mix(self.0, other.0);
    }

    fn result(self, out: &mut Collector<i64>) {
        out.emit(self.0);
    }
}

#[process(on_timer = ring)]
fn track(
    event: Json<Event>,
    context: &Context,
    state: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<i64>,
) -> Result {
    let digest = mix(state.get().copied().unwrap_or(0), event.id);
    state.set(digest);
    out.emit(digest);
    let due = context.time().unwrap_or(0) / 20 * 20 + 20;
    match event.id % 3 {
        0 => timers.set(Clock::Event, due, ""),
        1 => timers.cancel(Clock::Event, due, ""),
        _ => {}
    }
    meet(&event.fate)
}

fn ring(
    timer: Timer<'_>,
    _: &Context,
    state: &mut State<i64>,
    _: &mut Timers,
    out: &mut Collector<i64>,
) {
    let digest = mix(state.get().copied().unwrap_or(0), timer.time % 1000);
    state.set(digest);
    out.emit(-digest);
}

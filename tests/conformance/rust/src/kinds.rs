//! The further functions of an SDK with every kind and hook. `../../kinds.test.toml` tests them.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmill_udf::{
    Clock, Collector, Context, Files, Json, OldState, Result, State, Timer, Timers, aggregate,
    filter, flat_map, key, map, process,
};

#[map]
fn echo_json(value: Json<Value>) -> Json<Value> {
    value
}

#[key]
fn initial(word: &str) -> String {
    word.chars().take(1).collect()
}

#[flat_map]
fn route(number: i64, out: &mut Collector<i64>, negative: &mut Collector<String>) {
    if number < 0 { negative.emit(number.to_string()) } else { out.emit(number) }
}

#[flat_map]
fn forward(value: Option<&[u8]>, context: &Context, out: &mut Collector<Option<Vec<u8>>>) {
    out.record().headers(context.headers()).emit(value.map(Vec::from));
}

#[flat_map]
fn strip(value: &str, out: &mut Collector<String>) {
    out.record().no_key().no_time().emit(value);
}

fn load(_config: Value, files: &Files) -> Result<HashSet<String>> {
    Ok(files.text("stop")?.lines().map(String::from).collect())
}

#[filter(open = load)]
fn is_rare(word: &str, stop: &HashSet<String>) -> bool {
    !stop.contains(word)
}

/// The language's own clock, in epoch milliseconds.
#[map]
fn now(_value: &str) -> Result<i64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64)
}

#[derive(Default, Deserialize, Serialize)]
struct Stats {
    sum: i64,
    count: i64,
}

#[aggregate]
impl Stats {
    /// Changes the accumulator before it fails, so that the SDK has something to take back.
    fn add(&mut self, value: i64) -> Result {
        (self.sum, self.count) = (self.sum + value, self.count + 1);
        if value < 0 { Err("asked to fail".into()) } else { Ok(()) }
    }

    fn merge(&mut self, other: Self) {
        (self.sum, self.count) = (self.sum + other.sum, self.count + other.count);
    }

    fn result(self, context: &Context, out: &mut Collector<Json<Value>>) {
        let window = context.window().map(|w| [w.start, w.end, i64::from(w.firing)]);
        let Stats { sum, count } = self;
        out.emit(Json(json!({"key": context.key(), "sum": sum, "count": count, "window": window})));
    }
}

#[derive(Default, Deserialize, Serialize)]
struct Seen {
    count: i64,
}

/// Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
/// `clear`, and `bad`, which fails after a change of each sort.
#[process(on_timer = ring, state_version = 2, migrates_from = [1], migrate = from_number)]
fn alarm(
    order: &str,
    context: &Context,
    state: &mut State<Json<Seen>>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) -> Result {
    let Json(seen) = state.or_default();
    seen.count += 1;
    out.emit(format!("{} {}", context.key(), seen.count));
    match order.split_once(' ').unwrap_or((order, "")) {
        ("event", time) => timers.set(Clock::Event, time.parse()?, "wake"),
        ("processing", time) => timers.set(Clock::Processing, time.parse()?, "wake"),
        ("cancel", time) => timers.cancel(Clock::Event, time.parse()?, "wake"),
        ("clear", _) => drop(state.take()),
        ("watermark", _) => out.emit(context.watermark().to_string()),
        ("bad", _) => {
            timers.set(Clock::Event, 1, "never");
            return Err("asked to fail".into());
        }
        _ => {}
    }
    Ok(())
}

fn ring(
    timer: Timer<'_>,
    _context: &Context,
    state: &mut State<Json<Seen>>,
    _timers: &mut Timers,
    out: &mut Collector<String>,
) {
    let clock = if timer.clock == Clock::Event { "event" } else { "processing" };
    let (tag, count) = (String::from_utf8_lossy(timer.tag), state.get().map_or(0, |s| s.0.count));
    out.emit(format!("{tag} {clock} {} {count}", timer.time));
}

/// State version 1 was an i64.
fn from_number(old: OldState<'_>) -> Result<Json<Seen>> {
    Ok(Json(Seen { count: old.read::<i64>()? }))
}

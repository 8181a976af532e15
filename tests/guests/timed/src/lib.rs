//! Functions with state, timers and windows.

mod script;

use std::hint::black_box;

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Clock, Collector, Context, Json, Result, State, Timer, Timers, aggregate, filter, flat_map,
    key, process, reduce,
};

#[derive(Deserialize)]
struct Event {
    amount: i64,
}

/// Lists a window's amounts in the order that they came.
#[derive(Default, Deserialize, Serialize)]
struct Amounts(Vec<i64>);

#[aggregate]
impl Amounts {
    /// Fails after it has changed the accumulator, which must leave no trace.
    fn add(&mut self, Json(event): Json<Event>) -> Result {
        self.0.push(event.amount);
        assert_ne!(event.amount, 666, "asked to panic");
        if event.amount == 13 { Err("asked to fail".into()) } else { Ok(()) }
    }

    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    fn result(self, out: &mut Collector<Json<Vec<i64>>>) {
        out.emit(self.0);
    }
}

/// Counts records. It has no `merge`.
#[derive(Default, Deserialize, Serialize)]
struct Describe(i64);

#[aggregate]
impl Describe {
    fn add(&mut self, _value: &[u8]) {
        self.0 += 1;
    }

    fn result(self, context: &Context, out: &mut Collector<String>, repeats: &mut Collector<i64>) {
        let window = context.window().unwrap();
        let (key, count) = (context.key(), self.0);
        out.emit(format!("{key} {}..{} #{} {count}", window.start, window.end, window.firing));
        if window.firing > 0 {
            repeats.emit(count);
        }
    }
}

/// Any change of order changes its result.
#[reduce]
fn mix(total: i64, next: i64) -> i64 {
    (total * 31 + next) % 1_000_003
}

#[key]
fn initial(word: &str) -> Result<String> {
    Ok(word.chars().find(char::is_ascii_alphabetic).ok_or("it has no letter")?.to_string())
}

#[flat_map]
fn by_sign(
    text: &str,
    out: &mut Collector<i64>,
    negative: &mut Collector<i64>,
    words: &mut Collector<String>,
) {
    match text.parse::<i64>() {
        Ok(number @ 0..) => out.emit(number),
        Ok(number) => negative.emit(number),
        Err(_) => words.emit(text),
    }
}

#[flat_map]
fn floats(text: &str, out: &mut Collector<f64>) -> Result {
    out.emit(text.parse::<f64>()?);
    Ok(())
}

/// Tells where a record came from.
#[process]
fn origin(value: &str, context: &Context, out: &mut Collector<String>) {
    let previous = String::from_utf8_lossy(context.previous_key().unwrap_or(b"none"));
    out.emit(format!("{value} by input {}, was {previous}", context.input_index()));
}

#[derive(Deserialize)]
struct Work {
    #[serde(default)]
    spin: u64,
}

#[filter]
fn stall(Json(work): Json<Work>) -> bool {
    for turn in 0..work.spin {
        black_box(turn);
    }
    true
}

#[derive(Deserialize)]
struct Ticks {
    processing: bool,
    every: i64,
}

impl Ticks {
    fn set_next(&self, context: &Context, timers: &mut Timers) {
        let (clock, now) = match self.processing {
            true => (Clock::Processing, context.processing_time()),
            false => (Clock::Event, context.time()),
        };
        timers.set(clock, now.unwrap() + self.every, "");
    }
}

/// A key's first record starts a timer that sets itself again for ever.
#[process(on_timer = tick)]
fn ticker(
    _value: &[u8],
    context: &Context,
    config: &Ticks,
    ticks: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) {
    if ticks.get().is_none() {
        ticks.set(0);
        config.set_next(context, timers);
    }
    out.emit("record");
}

fn tick(
    timer: Timer<'_>,
    context: &Context,
    config: &Ticks,
    ticks: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) {
    let ticks = ticks.or_default();
    *ticks += 1;
    let early = config.processing && context.processing_time() < Some(timer.time);
    out.emit(format!("tick {ticks}{}", if early { " early" } else { "" }));
    config.set_next(context, timers);
}

//! A `process` function that does what each record tells it, and reports all that it sees.

use serde::Deserialize;
use wasmill_udf::{Clock, Collector, Context, Json, Result, State, Timer, Timers, process};

/// A timer's time, `repeats` and `step`. The last two make its tag. When it fires, it sets another
/// `step` later if `repeats` is positive, and cancels the plain timer there if it is negative.
type Plan = (i64, i64, i64);

#[derive(Deserialize)]
struct Orders {
    amount: i64,
    set: Vec<Plan>,
    cancel: Vec<Plan>,
}

#[process(on_timer = fired)]
fn script(
    Json(orders): Json<Orders>,
    context: &Context,
    events: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) -> Result {
    let count = events.or_default();
    *count += 1;
    out.emit(format!("record {} is event {count} at {}", orders.amount, context.watermark()));
    for (time, repeats, step) in orders.cancel {
        timers.cancel(Clock::Event, time, format!("{repeats} {step}"));
    }
    for (time, repeats, step) in orders.set {
        timers.set(Clock::Event, time, format!("{repeats} {step}"));
    }
    match orders.amount {
        0 => drop(events.take()),
        13 => return Err("asked to fail".into()),
        666 => panic!("asked to panic"),
        _ => {}
    }
    Ok(())
}

fn fired(
    timer: Timer<'_>,
    context: &Context,
    events: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) -> Result {
    let tag = str::from_utf8(timer.tag)?;
    let count = events.or_default();
    *count += 1;
    out.emit(format!("timer {tag} is event {count} at {}", context.watermark()));
    let (repeats, step) = tag.split_once(' ').ok_or("the tag has one part")?;
    let (repeats, step): (i64, i64) = (repeats.parse()?, step.parse()?);
    match repeats {
        1.. => timers.set(Clock::Event, timer.time + step, format!("{} {step}", repeats - 1)),
        0 => {}
        -1 => timers.cancel(Clock::Event, timer.time + step, "0 0"),
        _ => return Err("asked to fail".into()),
    }
    Ok(())
}

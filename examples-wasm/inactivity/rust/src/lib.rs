//! Reports each key that has fallen quiet, with how many records it had had.

use serde::Deserialize;
use wasmill_udf::{Clock, Collector, Context, Json, Result, State, Timer, Timers, process};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    quiet_ms: i64,
}

/// When the key's timer is due, and its records so far.
type Activity = Json<(i64, i64)>;

#[process(on_timer = report)]
fn watch(
    _value: Option<&[u8]>,
    context: &Context,
    config: &Config,
    state: &mut State<Activity>,
    timers: &mut Timers,
    _out: &mut Collector<i64>,
) -> Result {
    let mut due = context.time().ok_or("the record has no timestamp")? + config.quiet_ms;
    let mut records = 1;
    if let Some(&Json((earlier_due, earlier_records))) = state.get() {
        timers.cancel(Clock::Event, earlier_due, "");
        due = due.max(earlier_due);
        records += earlier_records;
    }
    timers.set(Clock::Event, due, "");
    state.set(Json((due, records)));
    Ok(())
}

fn report(
    _timer: Timer<'_>,
    _context: &Context,
    _config: &Config,
    state: &mut State<Activity>,
    _timers: &mut Timers,
    out: &mut Collector<i64>,
) {
    if let Some(Json((_, records))) = state.take() {
        out.emit(records);
    }
}

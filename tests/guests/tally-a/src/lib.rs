//! One of two versions to swap between. Its state is a number, and that of `tally-b` is text.

mod shared;

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Collector, Context, OldState, Result, State, Timer, Timers, aggregate, process, reduce,
};

const VERSION: &str = "a";

#[process(on_timer = due, migrates_from = [2], migrate = from_text)]
fn count(
    _value: Option<&[u8]>,
    context: &Context,
    seen: &mut State<i64>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) {
    *seen.or_default() += 1;
    shared::report(*seen.or_default(), context, timers, out);
}

fn due(
    _: Timer<'_>,
    _: &Context,
    seen: &mut State<i64>,
    _: &mut Timers,
    out: &mut Collector<String>,
) {
    out.emit(format!("a:due:{}", seen.or_default()));
}

fn from_text(old: OldState<'_>) -> Result<i64> {
    Ok(old.read::<String>()?.parse()?)
}

#[reduce]
fn add(total: i64, next: i64) -> i64 {
    total + next
}

#[derive(Default, Deserialize, Serialize)]
struct Sum(i64);

#[aggregate]
impl Sum {
    fn add(&mut self, value: i64) {
        self.0 += value;
    }

    fn result(self, out: &mut Collector<String>) {
        out.emit(format!("a:{}", self.0));
    }
}

/// Everything passes, which `tally-b` cannot say.
fn vet(_line: &str) -> Result {
    Ok(())
}

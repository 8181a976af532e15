//! The simulation swaps between this module and `equal-b`. Both give the same output from different
//! state, so a state that is migrated twice, or not at all, changes a result.

mod named;
mod shared;

use wasmill_udf::{Collector, Context, Json, OldState, Result, State, Timers, aggregate, process};

use shared::{Buckets, Event, emit_bucket};

/// What the numbers in its state are multiplied by.
const SCALE: i64 = 1;
const OTHER_SCALE: i64 = 100;
const VERSION: u32 = 1;
const OTHER_VERSION: u32 = 2;

#[process(on_timer = emit_bucket, migrates_from = [2], migrate = migrate_buckets)]
fn buckets(
    Json(event): Json<Event>,
    context: &Context,
    state: &mut State<Json<Buckets>>,
    timers: &mut Timers,
    _out: &mut Collector<i64>,
) -> Result {
    state.or_default().0.add(&event, context, timers)
}

fn migrate_buckets(old: OldState<'_>) -> Result<Json<Buckets>> {
    let Json(Buckets(sums)) = old.read()?;
    Ok(Json(Buckets(sums.into_iter().map(|(end, sum)| (end, sum / 100)).collect())))
}

#[derive(Default, serde::Deserialize, serde::Serialize)]
struct Total(i64);

#[aggregate(associative, migrates_from = [2], migrate = migrate_total)]
impl Total {
    fn add(&mut self, Json(event): Json<Event>) {
        self.0 += event.amount;
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }

    fn result(self, out: &mut Collector<i64>) {
        out.emit(self.0);
    }
}

fn migrate_total(old: OldState<'_>) -> Result<Total> {
    Ok(Total(old.read::<Json<i64>>()?.0 / 100))
}

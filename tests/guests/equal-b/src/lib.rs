//! The other version of `equal-a`. It keeps its sums in hundredths, and cannot migrate a few.

#[path = "../../equal-a/src/named.rs"]
mod named;
#[path = "../../equal-a/src/shared.rs"]
mod shared;

use wasmill_udf::{Collector, Context, Json, OldState, Result, State, Timers, aggregate, process};

use shared::{Buckets, Event, emit_bucket};

/// What the numbers in its state are multiplied by.
const SCALE: i64 = 100;
const OTHER_SCALE: i64 = 1;
const VERSION: u32 = 2;
const OTHER_VERSION: u32 = 1;

#[process(on_timer = emit_bucket, state_version = 2, migrates_from = [1], migrate = migrate_buckets)]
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
    Ok(Json(Buckets(sums.into_iter().map(|(end, sum)| (end, sum * SCALE)).collect())))
}

#[derive(Default, serde::Deserialize, serde::Serialize)]
struct Total(i64);

#[aggregate(associative, state_version = 2, migrates_from = [1], migrate = migrate_total)]
impl Total {
    fn add(&mut self, Json(event): Json<Event>) {
        self.0 += event.amount * SCALE;
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }

    fn result(self, out: &mut Collector<i64>) {
        out.emit(self.0 / SCALE);
    }
}

fn migrate_total(old: OldState<'_>) -> Result<Total> {
    let Json(total) = old.read::<Json<i64>>()?;
    if total % 20 == 0 { Err("a round total".into()) } else { Ok(Total(total * SCALE)) }
}

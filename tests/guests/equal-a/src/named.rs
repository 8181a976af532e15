//! The functions with named states, which both modules have. They give what `buckets` and `total` do.

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Collector, Context, Json, ListState, MapState, OldState, Result, Timer, Timers, ValueState,
    aggregate, process,
};

use crate::shared::{Event, open_bucket};
use crate::{OTHER_SCALE, OTHER_VERSION, SCALE, VERSION};

/// What `ledger` emits if its three states disagree.
const INCONSISTENT: i64 = i64::MIN;

#[derive(Deserialize, Serialize)]
struct Entry {
    end: i64,
    amount: i64,
}

/// Keeps the amounts of the open buckets three times: summed by bucket, one by one, and in total.
#[process(
    on_timer = settle,
    state_version = VERSION,
    migrates_from = [OTHER_VERSION],
    migrate(sums = migrate_sum, entries = migrate_entry, balance = migrate_sum)
)]
fn ledger(
    Json(event): Json<Event>,
    context: &Context,
    sums: &mut MapState<i64, i64>,
    entries: &mut ListState<Json<Entry>>,
    balance: &mut ValueState<i64>,
    timers: &mut Timers,
    _out: &mut Collector<i64>,
) -> Result {
    let (end, amount) = (open_bucket(context, timers)?, event.amount * SCALE);
    add_to(sums, end, amount);
    entries.push(Entry { end, amount });
    balance.set(balance.get().unwrap_or(0) + amount);
    Ok(())
}

fn settle(
    timer: Timer<'_>,
    _: &Context,
    sums: &mut MapState<i64, i64>,
    entries: &mut ListState<Json<Entry>>,
    balance: &mut ValueState<i64>,
    _: &mut Timers,
    out: &mut Collector<i64>,
) {
    let Some(sum) = sums.get(timer.time) else { return out.emit(-1) };
    sums.remove(timer.time);
    let rest = total_of(sums);

    let old_len = entries.len();
    let open: Vec<_> = entries.iter().filter(|entry| entry.end != timer.time).collect();
    let listed: i64 = open.iter().map(|entry| entry.amount).sum();
    entries.extend(open);
    entries.trim(old_len..);

    let is_consistent = listed == rest && balance.get() == Some(sum + rest);
    if sums.is_empty() {
        balance.clear();
    } else {
        balance.set(rest);
    }
    out.emit(if is_consistent { sum / SCALE } else { INCONSISTENT });
}

/// Its map has each amount that came, with the sum of all that were equal to it.
#[derive(Default, Deserialize, Serialize)]
struct Tally;

#[aggregate(
    associative,
    state_version = VERSION,
    migrates_from = [OTHER_VERSION],
    migrate(amounts = migrate_sum)
)]
impl Tally {
    fn add(&mut self, Json(event): Json<Event>, amounts: &mut MapState<i64, i64>) {
        add_to(amounts, event.amount, event.amount * SCALE);
    }

    fn merge(
        &mut self,
        _: Self,
        amounts: &mut MapState<i64, i64>,
        other_amounts: &MapState<i64, i64>,
    ) {
        for (amount, sum) in other_amounts {
            add_to(amounts, amount, sum);
        }
    }

    fn result(self, amounts: &MapState<i64, i64>, out: &mut Collector<i64>) {
        out.emit(total_of(amounts) / SCALE);
    }
}

fn add_to(sums: &mut MapState<i64, i64>, key: i64, amount: i64) {
    sums.insert(key, sums.get(key).unwrap_or(0) + amount);
}

fn total_of(sums: &MapState<i64, i64>) -> i64 {
    sums.iter().map(|(_, sum)| sum).sum()
}

fn rescale(number: i64) -> i64 {
    number / OTHER_SCALE * SCALE
}

fn migrate_sum(old: OldState<'_>) -> Result<i64> {
    old.read().map(rescale)
}

fn migrate_entry(old: OldState<'_>) -> Result<Json<Entry>> {
    let Json(Entry { end, amount }) = old.read()?;
    Ok(Json(Entry { end, amount: rescale(amount) }))
}

//! The functions of an SDK with named states. `../../states.test.toml` tests them.

use serde::{Deserialize, Serialize};
use wasmill_udf::{
    Clock, Collector, Json, ListState, MapState, OldState, Result, State, Timer, Timers,
    ValueState, aggregate, process,
};

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

fn entry((key, value): (impl ToString, impl ToString)) -> String {
    format!("{}={}", key.to_string(), value.to_string())
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".into(), |value| value.to_string())
}

/// Carries out a command on its states. `spoil` and `crash` write first, and then fail.
#[process(on_timer = flush)]
fn store(
    command: &str,
    last: &mut ValueState<String>,
    items: &mut ListState<i64>,
    index: &mut MapState<String, i64>,
    ranks: &mut MapState<i64, String>,
    timers: &mut Timers,
    out: &mut Collector<String>,
) -> Result {
    match *command.split(' ').collect::<Vec<_>>() {
        ["set", value] => last.set(value),
        ["unset"] => last.clear(),
        ["get"] => out.emit(or_none(last.get())),
        ["push", item] => items.push(item.parse::<i64>()?),
        ["fill", count] => items.extend(0..count.parse::<i64>()?),
        ["len"] => out.emit(items.len().to_string()),
        ["range", start, end] => {
            out.emit(joined(items.range(start.parse::<usize>()?..end.parse()?)))
        }
        ["trim", start, end] => items.trim(start.parse::<usize>()?..end.parse()?),
        ["sum"] => out.emit(items.iter().sum::<i64>().to_string()),
        ["clear"] => items.clear(),
        ["put", key, value] => index.insert(key, value.parse::<i64>()?),
        ["at", key] => out.emit(or_none(index.get(key))),
        ["del", key] => out.emit(index.remove(key).to_string()),
        ["size"] => out.emit(index.len().to_string()),
        ["entries"] => out.emit(joined(index.iter().map(entry))),
        ["rank", rank, name] => ranks.insert(rank.parse()?, name),
        ["ranks", first] => out.emit(joined(ranks.iter_from(first.parse()?).map(entry))),
        ["flush", time] => timers.set(Clock::Event, time.parse()?, ""),
        ["spoil" | "crash"] => {
            last.set("spoilt");
            items.push(-1);
            index.insert("spoilt", -1);
            assert!(command != "crash", "asked to crash");
            return Err("asked to fail".into());
        }
        _ => return Err("no such command".into()),
    }
    Ok(())
}

fn flush(
    _timer: Timer<'_>,
    _last: &mut ValueState<String>,
    items: &mut ListState<i64>,
    _index: &mut MapState<String, i64>,
    _ranks: &mut MapState<i64, String>,
    _timers: &mut Timers,
    out: &mut Collector<String>,
) {
    out.emit(joined(items.iter()));
    items.clear();
}

#[process(state_version = 2, migrates_from = [1], migrate(labels = mark_as_old))]
fn relabel(
    label: &str,
    labels: &mut ListState<String>,
    kept: &ValueState<i64>,
    out: &mut Collector<String>,
) {
    labels.push(label);
    out.emit(format!("{} {}", or_none(kept.get()), joined(labels.iter())));
}

fn mark_as_old(old: OldState<'_>) -> Result<String> {
    Ok(format!("v1:{}", old.read::<&str>()?))
}

#[derive(Default, Deserialize, Serialize)]
struct Visitors(i64);

#[aggregate]
impl Visitors {
    fn add(&mut self, name: &str, seen: &mut MapState<String, i64>) -> Result {
        self.0 += 1;
        seen.insert(name, seen.get(name).unwrap_or(0) + 1);
        if name == "fail" { Err("asked to fail".into()) } else { Ok(()) }
    }

    fn merge(
        &mut self,
        other: Self,
        seen: &mut MapState<String, i64>,
        other_seen: &MapState<String, i64>,
    ) {
        self.0 += other.0;
        for (name, count) in other_seen {
            seen.insert(&name, seen.get(&name).unwrap_or(0) + count);
        }
    }

    fn result(self, seen: &MapState<String, i64>, out: &mut Collector<String>) {
        out.emit(joined([self.0.to_string()].into_iter().chain(seen.iter().map(entry))));
    }
}

/// Appends so many numbers to its plain state. For a negative count it appends one, and then fails.
#[process]
fn bulky(count: &str, state: &mut State<Json<Vec<i64>>>, out: &mut Collector<i64>) -> Result {
    let (count, Json(numbers)) = (count.parse::<i64>()?, state.or_default());
    if count < 0 {
        numbers.push(count);
        return Err("asked to fail".into());
    }
    numbers.extend(0..count);
    out.emit(numbers.len() as i64);
    Ok(())
}

#[process]
fn is_new(_value: &str, state: &mut State<i64>, out: &mut Collector<i64>) {
    out.emit(i64::from(state.get().is_none()));
    state.set(1);
}

//! Named aggregates in each shape of window.

use fastrand::Rng;

use super::comparison::{Case, Comparison};
use super::events::{Events, Key, Time};
use super::windows::Window;
use super::{duckdb, pick, quoted, seeded};

/// Each with DuckDB's spelling, if it has another. `#` is the place of a `FILTER`.
const COMBINABLE: [(&str, &str); 19] = [
    ("count(*)#", ""),
    ("count(s)#", ""),
    ("sum(n)#", ""),
    ("sum(x)#", ""),
    ("sum(x * n - 0.005)#", ""),
    ("avg(n)#", ""),
    ("avg(x)#", ""),
    ("min(x)#", ""),
    ("max(n)#", ""),
    ("min(s)#", ""),
    ("max(s || k)#", ""),
    ("max(n > 15)#", ""),
    // These skip missing values, as `arg_min` and `arg_max` do.
    ("first(s)#", "arg_min(s, ts)#"),
    ("first(x)#", "arg_min(x, ts)#"),
    ("last(n)#", "arg_max(n, ts)#"),
    // It is exact for so few.
    ("approx_distinct(n)#", "count(DISTINCT n)#"),
    ("max(x)# - min(x)", ""),
    ("coalesce(sum(n)#, 0) * 2 + count(*)", ""),
    ("CASE WHEN count(*)# > 2 THEN upper(min(s)) END", ""),
];
/// These keep each value. DuckDB would round the percentile of decimals to their places, and its
/// floats lose digits between values of opposite signs.
const HOLISTIC: [(&str, &str); 7] = [
    ("count(DISTINCT s)#", ""),
    ("count(DISTINCT x)#", ""),
    ("median(n)#", ""),
    ("median(x)#", "median(x::DECIMAL(18, 6))#"),
    ("percentile(x, 0.95)#", "round(quantile_cont(x::DECIMAL(18, 8), 0.95)#, 4)"),
    ("percentile(n, 0)#", "min(n)#"),
    ("percentile(n, 1)#", "max(n)#"),
];
const FILTERS: [&str; 6] =
    ["n > 0", "s LIKE '%e'", "x < 0 OR g = 1", "s IS NULL", "n = 7", "FALSE"];

/// `functions` are those to choose from.
fn case(rng: &mut Rng, window: Window, time: Time, functions: &[(&str, &str)]) -> Case {
    let key = pick(rng, &Key::ALL);
    let mut columns = Vec::from_iter(
        key.parts.iter().map(|(name, sql)| format!("any_value({sql}) AS \"value.{name}\"")),
    );
    // It tells apart the windows that have no bounds.
    let mut members = vec!["newest = 'max(id)'".to_owned()];
    if window.has_bounds() {
        columns.push("w_start AS window_start, w_end AS window_end, w_end - 1 AS time".into());
        members.push("length = 'window_end() - window_start()'".into());
        columns.push(r#"w_end - w_start AS "value.length""#.into());
    }
    columns.push(r#"max(id) AS "value.newest""#.into());
    for index in 0..rng.usize(1..=6) {
        let (ours, duckdb) = pick(rng, functions);
        let duckdb = if duckdb.is_empty() { ours } else { duckdb };
        let duckdb =
            if time == Time::Processing { duckdb.replace(", ts)", ", id)") } else { duckdb.into() };
        let filter = rng.bool().then(|| format!(" FILTER (WHERE {})", pick(rng, &FILTERS)));
        let filter = filter.unwrap_or_default();
        members.push(format!("a{index} = {}", quoted(&ours.replace('#', &filter))));
        columns.push(format!("{} AS \"value.a{index}\"", duckdb.replace('#', &filter)));
    }
    let (key_by, members, columns) = (key.key_by, members.join(", "), columns.join(", "));
    let (setting, rows) = (window.setting(), window.assign(&key.of("events")));
    Case {
        // Each key's results come in order, so that the last is the one that counts.
        ordered_within: key.parts.len(),
        ..Case::new(
            format!("input = 'events', key_by = {key_by}{setting}, aggregate = {{ {members} }}"),
            format!("SELECT {columns} FROM {rows} GROUP BY part, w_start, w_end ORDER BY w_end"),
        )
    }
}

/// Runs `count` cases on each of the `streams`. Those that keep all state have little memory.
fn compare(name: &str, streams: &[Events], count: usize, window: fn(&mut Rng) -> Window) {
    if !duckdb::is_installed() {
        return;
    }
    let (rng, all) = (&mut seeded(name), [&COMBINABLE[..], &HOLISTIC].concat());
    for events in streams {
        let mut job = Comparison::new(rng);
        events.add_to(&mut job, rng, "events");
        if events.time == Time::AtEnd {
            job.limit_memory();
        }
        // Each move to the disk waits for it, so those jobs have fewer cases.
        for index in 0..if events.time == Time::AtEnd { count / 3 } else { count } {
            // One holistic function changes how the whole step keeps its state.
            let (window, functions) =
                (window(rng), if index % 2 == 0 { &all[..] } else { &COMBINABLE });
            job.cases.push(case(rng, window, events.time, functions));
        }
        job.assert_same();
    }
}

/// A stream whose windows fire as it goes, and one with many keys whose windows all stay open.
fn streams(count: usize) -> [Events; 2] {
    let events = Events { count, ..Events::default() };
    [events, Events { keys: 30, time: Time::AtEnd, ..events }]
}

#[test]
fn running_results() {
    let [bounded, at_end] = streams(200);
    let by_clock = Events { time: Time::Processing, ..bounded };
    compare("running", &[bounded, at_end, by_clock], 10, |_| Window::Running);
}

#[test]
fn tumbling_windows() {
    compare("tumbling", &streams(600), 16, Window::tumbling);
}

#[test]
fn sliding_windows() {
    compare("sliding", &streams(400), 16, Window::sliding);
}

#[test]
fn hundreds_of_sliding_windows_a_record() {
    let [bounded, at_end] = streams(100);
    compare(
        "slices",
        &[bounded, Events { count: 10, keys: 2, ..at_end }],
        6,
        Window::finely_sliding,
    );
}

#[test]
fn session_windows() {
    let streams = streams(600).map(|events| Events { has_sessions: true, ..events });
    compare("sessions", &streams, 16, Window::session);
}

#[test]
fn count_windows() {
    let [bounded, at_end] = streams(400);
    let by_clock = Events { time: Time::Processing, ..bounded };
    compare("counts", &[bounded, at_end, by_clock], 10, |rng| Window::Count(rng.u32(1..30)));
}

#[test]
fn calendar_windows() {
    // They span a year.
    let streams = streams(800).map(|events| Events { tick: 4 * 3_600_000, keys: 2, ..events });
    compare("calendar", &streams, 12, Window::calendar);
}

#[test]
fn combined_windows() {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("combined");
    for time in [Time::Bounded, Time::AtEnd] {
        let mut job = Comparison::new(rng);
        // A combiner leaves its first 10,000 records alone.
        Events { count: 40_000, files: 2, tick: 4, time, ..Events::default() }
            .add_to(&mut job, rng, "events");
        for _ in 0..3 {
            let tumbling = Window::Tumbling { size: 20_000, offset: pick(rng, &[0, 300]) };
            let sliding =
                Window::Sliding { size: pick(rng, &[30_000, 45_000, 150_000]), every: 10_000 };
            job.cases.extend([tumbling, sliding].map(|it| case(rng, it, time, &COMBINABLE)));
        }
        job.assert_same();
        let plan = job.scratch.wasmill(&["plan", "job.toml"]).ok().stdout;
        assert!(plan.matches("Combiner").count() >= job.cases.len(), "{plan}");
    }
}

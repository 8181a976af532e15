//! Each kind of join, as an inner, a left, a right and a full one.

use fastrand::Rng;

use super::comparison::{Case, Comparison};
use super::events::{Events, Time};
use super::windows::Window;
use super::{duckdb, pick, seeded};

const SIDES: [&str; 4] = ["inner", "left", "right", "full"];

/// A `key_by`, and each input's key for DuckDB, which is null if a part of it is.
const KEYS: [(&str, &str, &str); 5] = [
    ("{ field = 'k' }", "k", "k"),
    ("{ fields = ['k', 'g'] }", "k || '/' || g", "k || '/' || g"),
    ("[{ field = 'n' }, { field = 'g' }]", "n", "g"),
    (
        "[{ expr = 'lower(s), abs(n) % 3' }, { fields = ['s', 'g'] }]",
        "lower(s) || abs(n) % 3",
        "s || g",
    ),
    // An empty key matches nothing.
    (
        "{ expr = \"replace(k, 'k1', '')\" }",
        "nullif(replace(k, 'k1', ''), '')",
        "nullif(replace(k, 'k1', ''), '')",
    ),
];

/// Which records match. Lengths are in milliseconds.
#[derive(Clone, Copy)]
enum Kind {
    Between(i64, i64),
    Ttl(i64),
    Unbounded,
    Window(Window),
    AsOf { ttl: Option<i64> },
}

impl Kind {
    fn setting(self) -> String {
        match self {
            Kind::Between(low, high) => format!(", between = ['{low}ms', '{high}ms']"),
            Kind::Ttl(ttl) => format!(", ttl = '{ttl}ms'"),
            Kind::Unbounded => String::new(),
            Kind::Window(window) => window.setting(),
            Kind::AsOf { ttl: None } => ", as_of = true".into(),
            Kind::AsOf { ttl: Some(ttl) } => format!(", as_of = true, ttl = '{ttl}ms'"),
        }
    }

    /// What a pair `l` and `r` must have besides one key.
    fn condition(self, time: Time) -> String {
        match self {
            Kind::Between(low, high) => format!("r.ts - l.ts BETWEEN {low} AND {high}"),
            Kind::Ttl(ttl) => format!("abs(r.ts - l.ts) < {ttl}"),
            Kind::Unbounded => "TRUE".into(),
            Kind::Window(_) => "l.w_start = r.w_start".into(),
            Kind::AsOf { .. } if time == Time::Processing => "r.is_newest".into(),
            Kind::AsOf { ttl } => {
                let ttl = ttl.unwrap_or(i64::MAX);
                format!("l.ts >= r.ts AND (l.ts >= r.replaced) IS NOT TRUE AND l.ts - r.ts < {ttl}")
            }
        }
    }

    /// The columns that the result's envelope must have.
    fn envelope(self, side: &str, time: Time) -> &'static str {
        match self {
            _ if time == Time::Processing => "",
            Kind::Window(_) => {
                ", coalesce(l.w_start, r.w_start) AS window_start,
                   coalesce(l.w_end, r.w_end) AS window_end, window_end - 1 AS time"
            }
            // A version with no match is dated when it is dropped, which depends on the inputs' pace.
            Kind::AsOf { .. } if matches!(side, "right" | "full") => "",
            Kind::AsOf { .. } => ", l.ts AS time",
            _ => ", greatest(l.ts, r.ts) AS time",
        }
    }
}

fn case(rng: &mut Rng, kind: Kind, side: &str, time: Time) -> Case {
    let (key_by, left_key, right_key) = pick(rng, &KEYS);
    // A session is made of both inputs' records. One with no key is a group of its own.
    let mut rows = format!(
        "(SELECT *, coalesce(key, input || id) AS part FROM (
           SELECT 'l' AS input, id, ts, ({left_key})::VARCHAR AS key FROM lefts UNION ALL
           SELECT 'r', id, ts, ({right_key})::VARCHAR FROM rights))"
    );
    if let Kind::Window(window) = kind {
        rows = window.assign(&rows);
    }
    let (condition, envelope) = (kind.condition(time), kind.envelope(side, time));
    let sql = format!(
        r#"WITH records AS {rows},
           l AS (FROM records WHERE input = 'l'),
           r AS (SELECT *, lead(ts) OVER (PARTITION BY key ORDER BY ts) AS replaced,
             id = max(id) OVER (PARTITION BY key) AS is_newest FROM records WHERE input = 'r')
           SELECT l.id AS "value.lefts.id", r.id AS "value.rights.id"{envelope}
           FROM l {side} JOIN r ON l.key = r.key AND {condition}"#
    );
    let setting = kind.setting();
    Case::new(
        format!("input = ['lefts', 'rights'], join = '{side}', key_by = {key_by}{setting}"),
        sql,
    )
}

/// Joins two streams like `events` once in each of the `times`.
fn compare(name: &str, events: Events, times: &[Time], kind: fn(&mut Rng) -> Kind) {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded(name);
    for &time in times {
        let mut job = Comparison::new(rng);
        Events { time, ..events }.add_to(&mut job, rng, "lefts");
        // One input ends first. The text `"1"` is the same key as the number.
        let count = events.count * pick(rng, &[3, 5]) / 4;
        Events { time, count, quotes_g: true, ..events }.add_to(&mut job, rng, "rights");
        if time == Time::AtEnd {
            job.limit_memory();
        }
        for side in SIDES.repeat(if time == Time::Bounded { 3 } else { 1 }) {
            let kind = kind(rng);
            job.cases.push(case(rng, kind, side, time));
        }
        job.assert_same();
    }
}

const EVENT_TIMES: [Time; 2] = [Time::Bounded, Time::AtEnd];
const ALL_TIMES: [Time; 3] = [Time::Bounded, Time::AtEnd, Time::Processing];

fn with_ties() -> Events {
    Events { has_ties: true, ..Events::default() }
}

#[test]
fn interval_joins() {
    compare("between", with_ties(), &EVENT_TIMES, |rng| {
        let low = pick(rng, &[-3000, -500, 0, 0, 400]);
        Kind::Between(low, low + pick(rng, &[0, 300, 1000, 4000]))
    });
}

#[test]
fn joins_with_a_ttl() {
    compare("ttl", with_ties(), &EVENT_TIMES, |rng| Kind::Ttl(pick(rng, &[1, 500, 2000])));
}

#[test]
fn unbounded_joins() {
    let events = Events { count: 200, keys: 100, ..with_ties() };
    compare("unbounded", events, &ALL_TIMES, |_| Kind::Unbounded);
}

#[test]
fn tumbling_window_joins() {
    let events = Events { count: 300, keys: 12, ..with_ties() };
    compare("tumbling", events, &EVENT_TIMES, |rng| Kind::Window(Window::tumbling(rng)));
}

#[test]
fn sliding_window_joins() {
    let events = Events { count: 150, keys: 12, ..with_ties() };
    compare("sliding", events, &EVENT_TIMES, |rng| Kind::Window(Window::sliding(rng)));
}

#[test]
fn session_window_joins() {
    let events = Events { count: 300, keys: 12, has_sessions: true, ..with_ties() };
    compare("session", events, &EVENT_TIMES, |rng| Kind::Window(Window::session(rng)));
}

#[test]
fn calendar_window_joins() {
    let events = Events { count: 150, tick: 4 * 3_600_000, keys: 12, ..with_ties() };
    compare("calendar", events, &[Time::Bounded], |rng| Kind::Window(Window::calendar(rng)));
}

#[test]
fn as_of_joins() {
    // No two versions have one time.
    compare("as of", Events::default(), &ALL_TIMES, |_| Kind::AsOf { ttl: None });
}

#[test]
fn as_of_joins_with_a_ttl() {
    let kind = |rng: &mut Rng| Kind::AsOf { ttl: Some(pick(rng, &[300, 2000])) };
    compare("as of, ttl", Events::default(), &EVENT_TIMES, kind);
}

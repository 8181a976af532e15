//! `top`, against `row_number`.

use fastrand::Rng;

use super::comparison::{Case, Comparison};
use super::events::{Events, Key, Time};
use super::windows::Window;
use super::{duckdb, pick, seeded};

/// Both engines put nulls last by default.
const ORDERS: [&str; 8] = [
    "n",
    "x DESC",
    "s, n DESC",
    "s DESC NULLS FIRST, x",
    "g NULLS FIRST",
    "abs(n) // 5 DESC, s",
    "n > 0, x * n",
    "ts DESC",
];

fn case(rng: &mut Rng, window: Window) -> Case {
    let (key, order, top) = (pick(rng, &Key::ALL), pick(rng, &ORDERS), pick(rng, &[1, 3, 10, 500]));
    // A value's text begins with its id.
    let ranked = format!(
        "(SELECT *, row_number() OVER (PARTITION BY part, w_start ORDER BY {order}, ts, id) AS place
         FROM {})",
        window.assign(&key.of("events"))
    );
    let (key_by, setting) = (key.key_by, window.setting());
    let step =
        format!("input = 'events', key_by = {key_by}{setting}, top = {top}, order_by = '{order}'");
    let columns = r#"id AS "value.id", place AS "value.rank", ts AS "value.ts""#;
    let sql = match window {
        // A record gives itself, and those below it.
        Window::Running => format!(
            "SELECT {columns} FROM {ranked} QUALIFY place <= {top} AND
               place >= min(place) FILTER (id = w_start) OVER (PARTITION BY w_start)"
        ),
        Window::Count(_) => format!("SELECT {columns} FROM {ranked} WHERE place <= {top}"),
        _ => format!(
            "SELECT w_start AS window_start, w_end AS window_end, {columns}
             FROM {ranked} WHERE place <= {top}"
        ),
    };
    Case::new(step, sql)
}

fn compare(name: &str, count: usize, windows: &[fn(&mut Rng) -> Window]) {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded(name);
    for time in [Time::Bounded, Time::AtEnd] {
        let mut job = Comparison::new(rng);
        Events { count, time, has_ties: true, has_sessions: true, ..Events::default() }
            .add_to(&mut job, rng, "events");
        if time == Time::AtEnd {
            job.limit_memory();
        }
        for window in windows.iter().cycle().take(if time == Time::AtEnd { 4 } else { 12 }) {
            let window = window(rng);
            job.cases.push(case(rng, window));
        }
        job.assert_same();
    }
}

#[test]
fn in_windows() {
    let count = |rng: &mut Rng| Window::Count(rng.u32(1..30));
    compare("top", 500, &[Window::tumbling, Window::sliding, Window::session, count]);
}

#[test]
fn without_a_window() {
    compare("running top", 150, &[|_| Window::Running]);
}

#[test]
fn a_key_s_results_come_in_order() {
    if !duckdb::is_installed() {
        return;
    }
    let rng = &mut seeded("ordered top");
    let mut job = Comparison::new(rng);
    Events::default().add_to(&mut job, rng, "events");
    let window = Window::Tumbling { size: 10_000, offset: 0 };
    let step = "input = 'events', key_by = { field = 'k' }, top = 5, order_by = 'x DESC'";
    let sql = format!(
        r#"SELECT coalesce(k, '') AS key, id AS "value.id" FROM {}
           QUALIFY row_number() OVER (PARTITION BY k, w_start ORDER BY x DESC, ts) <= 5
           ORDER BY w_start, x DESC, ts"#,
        window.assign("events")
    );
    job.cases
        .push(Case { ordered_within: 1, ..Case::new(step.to_owned() + &window.setting(), sql) });
    job.assert_same();
}

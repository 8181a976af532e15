//! The shapes of windows, each with the SQL that puts rows into them.

use fastrand::Rng;

use super::pick;

/// Lengths are in milliseconds.
#[derive(Clone, Copy)]
pub enum Window {
    /// No window: a result for each record, over those up to it.
    Running,
    Tumbling {
        size: i64,
        offset: i64,
    },
    Sliding {
        size: i64,
        every: i64,
    },
    Session {
        gap: i64,
    },
    Count(u32),
    /// A size for the job file, the same as DuckDB's unit, and a zone.
    Calendar(&'static str, &'static str, &'static str),
}

impl Window {
    pub fn tumbling(rng: &mut Rng) -> Self {
        let (size, offset) = (pick(rng, &[700, 2000, 30_000]), pick(rng, &[0, 0, 300, -100]));
        Window::Tumbling { size, offset }
    }

    /// A record is in a few of these. Half of the sizes are no multiple of `every`.
    pub fn sliding(rng: &mut Rng) -> Self {
        let every = pick(rng, &[1000, 3000]);
        Window::Sliding { size: every * rng.i64(1..=4) + pick(rng, &[0, 0, 100, 700]), every }
    }

    /// A record is in hundreds of these.
    pub fn finely_sliding(rng: &mut Rng) -> Self {
        Window::Sliding { size: 200 * rng.i64(200..=300) + pick(rng, &[0, 70]), every: 200 }
    }

    pub fn session(rng: &mut Rng) -> Self {
        Window::Session { gap: pick(rng, &[300, 1000, 2500]) }
    }

    pub fn calendar(rng: &mut Rng) -> Self {
        let (size, unit) = pick(rng, &[("1mo", "month"), ("1w", "week"), ("1d", "day")]);
        let zones = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"];
        Window::Calendar(size, unit, pick(rng, &zones))
    }

    /// What to add to a step's keys.
    pub fn setting(self) -> String {
        let keys = match self {
            Window::Running => return String::new(),
            Window::Tumbling { size, offset } => {
                format!("tumbling = '{size}ms', offset = '{offset}ms'")
            }
            Window::Sliding { size, every } => format!("sliding = '{size}ms', every = '{every}ms'"),
            Window::Session { gap } => format!("session = '{gap}ms'"),
            Window::Count(count) => format!("count = {count}"),
            Window::Calendar(size, _, zone) => format!("tumbling = '{size}', zone = '{zone}'"),
        };
        format!(", window = {{ {keys} }}")
    }

    /// Whether its results have a `window_start` and a `window_end`.
    pub fn has_bounds(self) -> bool {
        !matches!(self, Window::Running | Window::Count(_))
    }

    /// Each of the `rows` once for each of its windows, with the bounds in `w_start` and `w_end`.
    /// Without bounds, those only number a key's windows. The key is in the column `part`.
    pub fn assign(self, rows: &str) -> String {
        let aligned = |size: i64, every: i64, offset: i64| {
            format!(
                "(SELECT *, w_start + {size} AS w_end FROM (SELECT *,
                   unnest(range(ts - (ts - ({offset})) % {every}, ts - {size}, -{every})) AS w_start
                 FROM {rows}))"
            )
        };
        match self {
            Window::Running => format!(
                "(SELECT a.*, b.id AS w_start, b.id AS w_end
                 FROM {rows} a JOIN {rows} b ON a.part = b.part AND a.id <= b.id)"
            ),
            Window::Tumbling { size, offset } => aligned(size, size, offset),
            Window::Sliding { size, every } => aligned(size, every, 0),
            Window::Session { gap } => format!(
                "(SELECT *, min(ts) OVER w AS w_start, max(ts) OVER w + {gap} AS w_end FROM (
                   SELECT *, count_if(begins) OVER (PARTITION BY part ORDER BY ts) AS nth FROM (
                     SELECT *, (ts - lag(ts) OVER (PARTITION BY part ORDER BY ts) > {gap}) IS TRUE AS begins
                     FROM {rows}))
                 WINDOW w AS (PARTITION BY part, nth))"
            ),
            Window::Count(count) => format!(
                "(SELECT *, (row_number() OVER (PARTITION BY part ORDER BY id) - 1) // {count} AS w_start,
                   w_start AS w_end FROM {rows})"
            ),
            Window::Calendar(_, unit, zone) => format!(
                "(SELECT *, epoch_ms(timezone('{zone}', first_day)) AS w_start,
                   epoch_ms(timezone('{zone}', first_day + INTERVAL 1 {unit})) AS w_end FROM (
                   SELECT *, date_trunc('{unit}', timezone('{zone}', timezone('UTC', epoch_ms(ts))))::TIMESTAMP
                     AS first_day FROM {rows}))"
            ),
        }
    }
}

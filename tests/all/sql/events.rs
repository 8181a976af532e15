//! Streams of keyed events, out of order within a bound.

use fastrand::Rng;

use super::comparison::Comparison;
use super::{decimal, json_line, pick, quoted};

/// 2024-03-01, so that a stream of some weeks crosses a change of the clocks.
const START: i64 = 1_709_251_200_000;
/// Ids count the lines from here, so that they sort alike as numbers and as text.
const FIRST_ID: usize = 100_000;
const WORDS: [&str; 8] = ["apple", "Apple", "pear", "école", "zèbre", "日本", "a b", "fig"];
const TYPES: &str = "id: 'BIGINT', ts: 'BIGINT', k: 'VARCHAR', g: 'BIGINT', n: 'BIGINT', \
                     x: 'DECIMAL(18, 2)', s: 'VARCHAR'";

/// Events have an `id`, a time `ts`, the keys `k` and `g`, and the values `n`, `x` and `s`.
#[derive(Clone, Copy)]
pub struct Events {
    pub count: usize,
    /// How many values `k` has. `g` has three.
    pub keys: u32,
    /// Times are multiples of this, or 1 ms off, so that many are at the edge of a window.
    pub tick: i64,
    /// Whether two events may have one time.
    pub has_ties: bool,
    pub time: Time,
    /// As in Flink, a session that has fired is not merged with a record that only touches it.
    /// So for sessions, `out_of_order` is 1 ms more than the disorder.
    pub has_sessions: bool,
    pub files: usize,
    /// Whether `g` is written as a string.
    pub quotes_g: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Time {
    /// Event time, with watermarks that just cover the disorder.
    Bounded,
    /// Event time, whose watermark waits for the end. All state stays until then.
    AtEnd,
    Processing,
}

impl Default for Events {
    fn default() -> Self {
        let time = Time::Bounded;
        Events {
            count: 400,
            keys: 4,
            tick: 100,
            has_ties: false,
            time,
            has_sessions: false,
            files: 1,
            quotes_g: false,
        }
    }
}

impl Events {
    /// Adds a source and a table, both called `name`.
    pub fn add_to(self, job: &mut Comparison, rng: &mut Rng, name: &str) {
        let disorder = self.tick * pick(rng, &[3, 10, 40]);
        let mut files = vec![String::new(); self.files];
        for (line, time) in self.times(rng, disorder).into_iter().enumerate() {
            files[line % self.files] += &self.event(rng, FIRST_ID + line, time);
        }
        for (index, text) in files.iter().enumerate() {
            job.scratch.write(&format!("{name}/{index}.jsonl"), text);
        }
        let bound = disorder + i64::from(self.has_sessions);
        let time = match self.time {
            Time::Bounded => {
                format!(", event_time = {{ field = 'ts', out_of_order = '{bound}ms' }}")
            }
            Time::AtEnd => ", event_time = { expr = 'to_timestamp(ts / 1000)' }".into(),
            Time::Processing => String::new(),
        };
        let sql =
            format!("CREATE TABLE {name} AS FROM read_json('{name}/*', columns = {{{TYPES}}})");
        job.source(name, &format!("path = '{name}'{time}"), &sql);
    }

    /// In the order of arrival.
    fn times(self, rng: &mut Rng, disorder: i64) -> Vec<i64> {
        let (mut ticks, mut times) = (0, Vec::new());
        for _ in 0..self.count {
            let is_tie = self.has_ties && rng.bool();
            ticks += if is_tie { 0 } else { pick(rng, &[1, 1, 1, 1, 2, 2, 3, 12]) };
            let time = START + ticks * self.tick + pick(rng, &[0, 0, 0, 0, -1, 1]);
            times.push((time + pick(rng, &[0, 0, disorder / 2, disorder]), time));
        }
        // Of two that arrive at once the later comes first, so that the whole bound is used.
        times.sort_by_key(|(arrival, time)| (*arrival, -time));
        times.into_iter().map(|(_, time)| time).collect()
    }

    fn event(self, rng: &mut Rng, id: usize, time: i64) -> String {
        let g = rng.u8(..3).to_string();
        let optional = [
            ("k", format!("\"k{}\"", rng.u32(..self.keys))),
            ("g", if self.quotes_g { quoted(&g) } else { g }),
            ("n", rng.i32(-20..=20).to_string()),
            ("x", decimal(rng.i64(-9_999..=99_999), 2)),
            ("s", format!("\"{}\"", pick(rng, &WORDS))),
        ];
        let optional = optional.map(|(name, json)| (name, (rng.u8(..10) > 0).then_some(json)));
        let required = [("id", Some(id.to_string())), ("ts", Some(time.to_string()))];
        json_line(rng, required.into_iter().chain(optional))
    }
}

/// A way to group events.
#[derive(Clone, Copy)]
pub struct Key {
    /// The value of `key_by`.
    pub key_by: &'static str,
    /// The names of its parts, with DuckDB's expressions for them.
    pub parts: &'static [(&'static str, &'static str)],
}

impl Key {
    pub const ALL: [Key; 6] = [
        Key { key_by: "{ field = 'k' }", parts: &[("k", "k")] },
        Key { key_by: "{ field = 'g' }", parts: &[("g", "g")] },
        Key { key_by: "{ fields = ['k', 'g'] }", parts: &[("k", "k"), ("g", "g")] },
        Key { key_by: "{ expr = 'upper(k) AS u' }", parts: &[("u", "upper(k)")] },
        Key { key_by: "{ expr = 'g, n > 0 AS up' }", parts: &[("g", "g"), ("up", "n > 0")] },
        Key { key_by: "{ constant = 'all' }", parts: &[] },
    ];

    /// The rows of `table`, with the whole key in a column `part`.
    pub fn of(self, table: &str) -> String {
        let parts = String::from_iter(self.parts.iter().map(|(_, sql)| format!(", {sql}")));
        format!("(SELECT *, json_array(0{parts})::VARCHAR AS part FROM {table})")
    }
}

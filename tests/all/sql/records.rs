//! The records that `grammar.txt` names the members of, as JSON Lines or as CSV.

use fastrand::Rng;

use super::comparison::Comparison;
use super::{decimal, json_line, pick, quoted};

const COUNT: usize = 100;

/// The members, with DuckDB's types.
const COLUMNS: [(&str, &str); 15] = [
    ("id", "BIGINT"),
    ("ts", "BIGINT"),
    ("i", "BIGINT"),
    ("j", "BIGINT"),
    ("Unit Count", "BIGINT"),
    ("n", "BIGINT"),
    ("x", "DECIMAL(20, 2)"),
    ("y", "DECIMAL(20, 3)"),
    ("p", "BOOLEAN"),
    ("q", "BOOLEAN"),
    ("millis", "BIGINT"),
    ("stamp", "VARCHAR"),
    ("s", "VARCHAR"),
    ("t", "VARCHAR"),
    ("numeral", "VARCHAR"),
];

/// With no `ß`, final `ς`, combining accent or tab, on which `upper`, `lower`, `reverse` and `trim`
/// differ from DuckDB's on purpose.
const PIECES: [&str; 20] = [
    "a", "b", "ab", "a", "B", "A", " ", ",", ".", "é", "É", "日本", "🙂", "ж", "7", "42", "%", "_",
    "\"", "\\",
];
const NUMERALS: [&str; 9] = ["0", "17", "-3", "007", "2.5", "-0.125", "1e2", "n/a", "3000000000"];

/// The turn of a year, a leap day, and the hours in which clocks change in New York and Berlin.
const MILLIS: [i64; 6] = [
    1_609_459_200_000,
    1_709_164_800_000,
    1_710_054_000_000,
    1_711_846_800_000,
    1_729_990_800_000,
    1_730_613_600_000,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
}

/// Adds the source and the table `records`, whose times are in `zone`.
pub fn add_source(job: &mut Comparison, rng: &mut Rng, format: Format, zone: &str) {
    let records = Vec::from_iter((0..COUNT).map(|id| record(rng, id, format)));
    let types = COLUMNS.map(|(name, kind)| format!("'{name}': '{kind}'")).join(", ");
    let (path, text, reader) = match format {
        Format::Json => {
            let text = records.into_iter().map(|record| as_json(rng, record)).collect();
            ("records.jsonl", text, "read_json('records.jsonl'")
        }
        Format::Csv => {
            let header = COLUMNS.map(|(name, _)| name).join(",") + "\n";
            let text = header + &String::from_iter(records.into_iter().map(as_csv));
            ("records.csv", text, "read_csv('records.csv', header = true, escape = '\"'")
        }
    };
    job.scratch.write(path, text);
    job.source(
        "records",
        &format!("path = '{path}', event_time = {{ field = 'ts', zone = '{zone}' }}"),
        &format!(
            "SET TimeZone = '{zone}';
             CREATE MACRO instant(ms) AS epoch_ms(ms) AT TIME ZONE 'UTC';
             CREATE MACRO cut(unit, t) AS t - (t::TIMESTAMP - date_trunc(unit, t::TIMESTAMP));
             CREATE MACRO first_pass(t) AS
               if((t - INTERVAL 1 HOUR)::TIMESTAMP = t::TIMESTAMP, t - INTERVAL 1 HOUR, t);
             CREATE TABLE records AS SELECT * REPLACE (
               instant(ts) AS ts, instant(millis) AS millis, stamp::TIMESTAMPTZ AS stamp
             ) FROM {reader}, columns = {{{types}}})"
        ),
    );
}

/// A value for each of the columns. Only the first two are never missing.
fn record(rng: &mut Rng, id: usize, format: Format) -> Vec<Option<String>> {
    let mut values = vec![id.to_string(), millis(rng).to_string()];
    values.extend([1000, 10, 100, 6].map(|most| rng.i64(-most..=most).to_string()));
    for places in [2, 3] {
        let number = decimal(rng.i64(-200..=200) * pick(rng, &[1, 5, 50, 250]), places);
        // Cells are texts, and two of those are equal only if they are spelled alike.
        let shortest = number.trim_end_matches('0').trim_end_matches('.');
        values.push(if format == Format::Csv { shortest.to_owned() } else { number });
    }
    values.extend([rng.bool().to_string(), rng.bool().to_string(), millis(rng).to_string()]);
    values.extend([stamp(rng), text(rng, 7), text(rng, 2), pick(rng, &NUMERALS).into()]);
    let keep = |(column, value)| (column < 2 || rng.u8(..12) > 0).then_some(value);
    values.into_iter().enumerate().map(keep).collect()
}

fn millis(rng: &mut Rng) -> i64 {
    pick(rng, &MILLIS) + rng.i64(-50..=50) * pick(rng, &[0, 1, 250_001, 1_800_000, 86_400_000])
}

fn stamp(rng: &mut Rng) -> String {
    let date = pick(rng, &["2024-01-31", "2023-12-31", "2024-02-29", "2025-06-15", "1969-07-20"]);
    let (hour, minute, second) = (rng.u8(..24), rng.u8(..60), rng.u8(..60));
    let end = pick(rng, &["", "Z", ".25Z", "+05:30", ".007-08:00"]);
    format!("{date}T{hour:02}:{minute:02}:{second:02}{end}")
}

fn text(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, &PIECES)).collect()
}

fn as_json(rng: &mut Rng, record: Vec<Option<String>>) -> String {
    let members = COLUMNS.iter().zip(record).map(|((name, kind), value)| {
        (*name, value.map(|value| if *kind == "VARCHAR" { quoted(&value) } else { value }))
    });
    json_line(rng, members)
}

fn as_csv(record: Vec<Option<String>>) -> String {
    let cell = |value: String| match value.contains([' ', ',', '"']) {
        true => format!("\"{}\"", value.replace('"', "\"\"")),
        false => value,
    };
    Vec::from_iter(record.into_iter().map(|value| value.map(cell).unwrap_or_default())).join(",")
        + "\n"
}

//! Random expressions, aggregates and joins, compared with DuckDB. `WASMILL_SEED` gives others.

mod aggregates;
mod approximate;
mod cell;
mod comparison;
mod dedupe;
pub mod duckdb;
mod events;
mod expressions;
mod failures;
mod grammar;
mod hostile;
mod joins;
mod records;
mod top;
mod windows;

use fastrand::Rng;

/// The random numbers of the test with this `name`.
fn seeded(name: &str) -> Rng {
    let seed = std::env::var("WASMILL_SEED").map_or(1, |seed| seed.parse().unwrap());
    Rng::with_seed(name.bytes().fold(seed, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte)))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A string of JSON, which is also one of TOML.
fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

/// A line of JSON Lines, from names and their JSON. A missing value is either null or left out.
fn json_line<'a>(
    rng: &mut Rng,
    members: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> String {
    let member = |(name, json): (&str, Option<String>)| {
        let json = json.or_else(|| rng.bool().then(|| "null".into()))?;
        Some(format!("\"{name}\":{json}"))
    };
    format!("{{{}}}\n", Vec::from_iter(members.into_iter().filter_map(member)).join(","))
}

/// `units` of the last of so many decimal `places`: 150 with two is `1.50`.
fn decimal(units: i64, places: u32) -> String {
    let (sign, one, width) =
        (if units < 0 { "-" } else { "" }, 10_i64.pow(places), places as usize);
    format!("{sign}{}.{:0width$}", units.abs() / one, units.abs() % one)
}

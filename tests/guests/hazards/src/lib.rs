//! Functions that go wrong, or lean on a limit.

mod fated;

use std::collections::HashMap;
use std::hint::black_box;

use serde::de::IgnoredAny;
use wasmill_udf::{Collector, Files, Result, debug, flat_map, info, map, warn};

#[map]
fn give_up(line: &str) -> &str {
    if line.starts_with("resign") {
        resign();
    }
    line
}

#[inline(never)]
fn resign() {
    panic!("gg");
}

/// Its error quotes the record, as errors tend to.
#[map]
fn amount(line: &str) -> Result<i64> {
    line.parse().map_err(|_| format!("{line:?} is no amount").into())
}

/// Leaks 1 KiB, and turns a refusal of memory into an error.
#[map]
fn leak(line: &str) -> Result<&str> {
    let mut lost = Vec::<u8>::new();
    lost.try_reserve(1024)?;
    std::mem::forget(black_box(lost));
    Ok(line)
}

/// Gives each of its outputs as many records as the line says.
#[flat_map]
fn fan(line: &str, out: &mut Collector<i64>, side: &mut Collector<i64>) -> Result {
    for n in 0..line.parse::<i64>()? {
        out.emit(n);
        side.emit(-n);
    }
    Ok(())
}

#[map]
fn chatter(line: &str) -> &str {
    debug!("thinking of {line}");
    info!("saw {line}");
    warn!("beware of {line}");
    line
}

type Table = HashMap<String, String>;

fn read_table(_: IgnoredAny, files: &Files) -> Result<Table> {
    let rows = files.text("cities")?.lines().filter_map(|row| row.split_once('='));
    Ok(rows.map(|(code, city)| (code.to_owned(), city.to_owned())).collect())
}

/// Panics on a code that the table lacks.
#[map(open = read_table)]
fn look_up(code: &str, table: &Table) -> String {
    table[code].clone()
}

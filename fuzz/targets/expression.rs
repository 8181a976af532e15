//! Any text as an expression, on any record. The input is the record, a newline and the text.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the target uses only a part of these files")]

// This crate stands in for the sandbox, which would build wasmtime.
extern crate self as wasmill_sandbox;

#[path = "../../runtime/engine/src/expr/mod.rs"]
mod expr;
#[path = "../../runtime/engine/src/time/parse/mod.rs"]
mod parse;
#[path = "../../runtime/engine/src/suggest.rs"]
mod suggest;
#[path = "../../runtime/engine/src/value/mod.rs"]
mod value;

mod time {
    pub use jiff::tz::TimeZone;

    pub(crate) use crate::parse::{EPOCH_SECONDS, Lookalike, TimeFormat, parse_rfc3339};
}

use expr::{Compiler, Mistake, Row, Scope};
use serde::de::IgnoredAny;
use suggest::nearest;
use wasmill_abi::{Parts, ValueType};
use wasmill_fuzz::as_utf8;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((record, text)) = input.split_once('\n') else { return };
    run(record, text, Compiler::projection, |projection, row| {
        let mut json = Vec::new();
        if projection.write(row, &mut json).is_ok() {
            serde_json::from_slice::<IgnoredAny>(&json).unwrap();
        }
    });
    run(record, text, Compiler::condition, |condition, row| drop(condition.holds(row)));
    run(record, text, Compiler::order, |keys, row| {
        keys.iter().for_each(|key| drop(key.write(row, &mut Vec::new())));
    });
    // Only an operator has the results that this would be evaluated on.
    run(record, text, Compiler::over_aggregates, |_, _| {});
});

fn run<T>(
    record: &str,
    text: &str,
    compile: impl Fn(&mut Compiler, &str) -> Result<T, Box<Mistake>>,
    evaluate: impl for<'a> Fn(&'a T, &Row<'a>),
) {
    let mut compiler = Compiler::new(Scope {
        input: ValueType::Text,
        zone: time::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(),
        max_len: 1 << 16,
        has_event_time: true,
        csv: vec!["csv".into()],
    });
    match compile(&mut compiler, text) {
        Err(mistake) => assert!(text.get(mistake.at.clone()).is_some(), "{mistake:?}"),
        Ok(compiled) => {
            let record = Parts::record(record.as_bytes()).with_key(b"key").with_time(0);
            if let Ok(row) = compiler.reader.read(record, 0) {
                evaluate(&compiled, &row);
            }
        }
    }
}

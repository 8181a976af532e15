//! Limits, lies and fault isolation.

mod cache;
mod commands;
mod errors;
mod faulty;
mod floats;
pub mod guest;
mod isolation;
mod lies;
mod limits;
mod loading;
mod logs;
mod proposals;
mod recovery;
mod released;
mod wasi;

use serde_json::Value;
use wasmill_tests::{Scratch, wasm};

/// A job of standard input, the step `f` and standard output, with the module `m` in `m.wasm`.
fn job(limits: &str, step: &str) -> String {
    format!(
        "[modules.m]\npath = 'm.wasm'\n{limits}\n\
         [[step]]\nid = 'lines'\nsource = 'stdin'\n\
         [[step]]\nid = 'f'\n{step}\n\
         [[step]]\nsink = 'stdout'\n"
    )
}

/// A step that writes the errors of step `id` to where [`errors`] reads them.
fn divert(id: &str) -> String {
    format!(
        "[[step]]\ninput = '{id}.errors'\nsink = 'file'\npath = 'errors.jsonl'\n\
         envelope = false\nmode = 'overwrite'\n"
    )
}

/// A folder with `job`, in which `m.wasm` is a built module.
fn with_module(name: &str, job: &str) -> Scratch {
    let scratch = Scratch::with_job(&[], job);
    scratch.write("m.wasm", std::fs::read(wasm(name)).unwrap());
    scratch
}

fn errors(scratch: &Scratch) -> Vec<Value> {
    let text = scratch.read("errors.jsonl");
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn numbers(range: std::ops::Range<usize>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

/// Asserts that `poison`, deep in a batch, fails for the reason `why` and that the records
/// around it are echoed.
#[track_caller]
fn assert_costs_one_record(scratch: &Scratch, poison: &str, why: &str) {
    let done = scratch.run(format!("{}{poison}\n{}", numbers(0..150), numbers(150..200))).ok();
    let errors = errors(scratch);
    assert_eq!(errors.len(), 1, "expected one error with {why:?}: {errors:?}");
    assert_eq!(errors[0]["input"], poison);
    assert!(errors[0]["error"].as_str().unwrap().contains(why), "no {why:?} in {}", errors[0]);
    let values = done.stdout.lines().map(|line| line.rsplit('\t').next().unwrap());
    assert!(values.eq(numbers(0..200).lines()), "{:.2000}", done.stdout);
}

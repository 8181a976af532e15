//! How an aggregate gives its accumulator, and undoes a failure.

use wasmill_abi::{Frame, Op};
use wasmill_udf::rt::{self, Fold, Reply};
use wasmill_udf::{Context, Json};

use crate::calls::{CODINGS, Log, answers, run};

/// Logs the record. `!` then fails.
fn add(acc: &mut Option<Json<Log>>, frame: Frame<'_>, _: &Context<'_>) -> Result<(), Fold> {
    let letter = char::from(frame.value().unwrap()[0]);
    acc.get_or_insert_default().0.0.push(letter);
    if letter == '!' { Err(Fold::Failed("asked to fail".into())) } else { Ok(()) }
}

/// The answers of an aggregate with named states, and how many inputs it ran.
fn with_named_states(op: Op, input: &[u8]) -> (Vec<String>, usize) {
    let (mut reply, mut steps) = (Reply::new(0), 0);
    rt::fold_once(op, input, &mut reply, |acc, frame, context| {
        steps += 1;
        add(acc, frame, context)
    });
    (answers(&reply), steps)
}

#[test]
fn an_accumulator_is_decoded_and_encoded_once_for_a_run() {
    let (input, mut reply) = ([run(256, "abc"), run(256, "de")].concat(), Reply::new(0));
    rt::fold(Op::Apply, &input, &mut reply, add);
    assert_eq!(answers(&reply), ["3 abc", "6 de"]);
    assert_eq!(CODINGS.take(), (2, 2));

    assert_eq!(with_named_states(Op::Apply, &input).0, ["3 abc", "6 de"]);
    assert_eq!(CODINGS.take(), (2, 2));
}

#[test]
fn with_named_states_a_failure_is_undone_without_running_an_input_twice() {
    let (answers, steps) = with_named_states(Op::Apply, &run(2, "ab!!c"));
    assert_eq!(answers, ["2 ab", "3 ERROR", "4 ERROR", "5 abc"]);
    assert_eq!(steps, 5);
}

#[test]
fn a_large_accumulator_is_restored_if_its_encoding_is_current() {
    assert_eq!(with_named_states(Op::Apply, &run(256, "!a")).0, ["1 ERROR", "2 a"]);
    assert_eq!(with_named_states(Op::Scan, &run(256, "a!b")).0, ["1 a", "2 ERROR", "3 ab"]);
}

#[test]
#[should_panic = "asked to fail"]
fn a_failure_traps_if_it_spoils_a_large_accumulator() {
    with_named_states(Op::Apply, &run(256, "a!"));
}

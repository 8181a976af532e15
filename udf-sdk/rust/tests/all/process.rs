//! When a `process` function gives its plain state.

use wasmill_abi::Tag;
use wasmill_udf::rt::{self, Event, Reply};
use wasmill_udf::{Clock, Json};

use crate::calls::{CODINGS, Log, answers, frame, records, run};

/// Logs each record, and a timer as `t`. `!` then fails, `@` sets a timer at 10, and `?` does nothing.
fn call(clock: &[u8], runs: &[Vec<u8>]) -> Vec<String> {
    let input = [frame(Tag::CLOCK, clock, Some(0)), runs.concat()].concat();
    let mut reply = Reply::new(0);
    rt::process::<Json<Log>>(&input, &mut reply, |event, _, state, timers, _| {
        let letter = if let Event::Record(Some(&[letter])) = event { letter.into() } else { 't' };
        if letter != '?' {
            state.or_default().0.0.push(letter);
        }
        if letter == '@' {
            timers.set(Clock::Event, 10, "");
        }
        if letter == '!' { Err("asked to fail".into()) } else { Ok(()) }
    });
    answers(&reply)
}

const ALLOWS_UNSAVED: &[u8] = &[1];

#[test]
fn a_large_state_is_decoded_and_encoded_once_for_a_run() {
    let answers = call(ALLOWS_UNSAVED, &[run(256, "abc"), run(256, "d")]);
    assert_eq!(answers, ["2 UNSAVED", "3 UNSAVED", "4 abc", "6 d"]);
    assert_eq!(CODINGS.get(), (2, 2));
}

#[test]
fn a_state_is_given_with_each_record_until_it_is_large() {
    assert_eq!(call(ALLOWS_UNSAVED, &[run(254, "abcd")]), ["2 a", "3 ab", "4 UNSAVED", "5 abcd"]);
}

#[test]
fn a_state_is_given_with_each_record_unless_the_host_allows_otherwise() {
    assert_eq!(call(&[], &[run(256, "ab")]), ["2 a", "3 ab"]);
    assert_eq!(CODINGS.get(), (1, 2));
}

#[test]
fn a_record_that_only_reads_answers_only_after_unsaved() {
    assert_eq!(call(ALLOWS_UNSAVED, &[run(256, "?a?")]), ["3 UNSAVED", "4 a"]);
}

#[test]
fn the_state_is_given_before_and_with_a_timer() {
    let timer = frame(Tag::TIMER, &[0], Some(0));
    assert_eq!(
        call(ALLOWS_UNSAVED, &[run(256, "a"), timer, records("b")]),
        ["2 a", "3 at", "4 atb"]
    );
}

#[test]
fn the_state_is_given_before_a_deferred_record() {
    let watermark = |time| frame(Tag::WATERMARK, &[], Some(time));
    let frames = [run(256, "@"), watermark(9), records("a"), watermark(10), records("bc")];
    assert_eq!(call(ALLOWS_UNSAVED, &frames), ["2 UNSAVED", "2 TIMER", "4 @a", "6 DEFER"]);
}

#[test]
fn an_error_after_unsaved_ends_that_run_alone() {
    let answers = call(ALLOWS_UNSAVED, &[run(256, "a!b"), run(256, "!c")]);
    assert_eq!(answers, ["2 UNSAVED", "3 ERROR", "6 ERROR", "7 c"]);
}

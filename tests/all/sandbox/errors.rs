//! The `errors` output, and the report where nothing reads it.

use serde_json::json;
use wasmill_abi::{Tag, flag};
use wasmill_tests::Scratch;

use super::guest::{Guest, frame, guest};
use super::{assert_costs_one_record, divert, errors, job, with_module};

const SOURCE: &str = "[[step]]\nid = 'lines'\nsource = 'stdin'\nformat = 'jsonl'\n";
const STDOUT: &str = "[[step]]\nsink = 'stdout'\n";

#[test]
fn a_panic_fails_the_job_with_a_report() {
    let job = job("", "flat_map = 'm.give_up'").replace("'stdin'", "'file'\npath = 'moves.txt'");
    let scratch = with_module("hazards", &job);
    scratch.write("moves.txt", "e4\ne5\nresign now\nd4\n");
    let done = scratch.run("").fails(1, &["step `f`", "m.give_up", "moves.txt:3", "resign now"]);
    let done = done.says(&["help:", "input = \"f.errors\""]);

    let source = include_str!("../../guests/hazards/src/lib.rs");
    let line = 1 + source.lines().position(|line| line.contains("\"gg\"")).unwrap();
    let place = format!("hazards/src/lib.rs:{line}");
    let has = |a: &str, b: &str| done.stderr.lines().any(|l| l.contains(a) && l.contains(b));
    assert!(has(": gg", &place), "{}", done.stderr);
    assert!(has("hazards::resign at ", &place), "{}", done.stderr);
    assert!(!done.stderr.contains("_ZN") && !done.stdout.contains("d4"), "{done:?}");
}

#[test]
fn errors_of_a_flat_map() {
    let scratch = with_module("hazards", &(job("", "flat_map = 'm.amount'") + &divert("f")));
    assert_eq!(scratch.run("1\nten\n3\n").ok().lines(), ["1", "3"]);
    let expected = json!({
        "step": "f",
        "error": "\"ten\" is no amount",
        "input": "ten",
        "position": { "source": "stdin", "line": 2 },
        "module": "m",
        "function": "amount",
        "replay": scratch.path("home/replays/job/f.1.replay"),
    });
    assert_eq!(errors(&scratch), [expected]);
}

#[test]
fn errors_of_a_source() {
    let job = format!("max_record = 64\n{SOURCE}{STDOUT}");
    let scratch = Scratch::with_job(&[], &job);
    scratch.run("1\n{oops\n").fails(1, &["stdin:2", "{oops", "input = \"lines.errors\""]);

    scratch.job(&[], &(job + &divert("lines")));
    let input = [b"1\n{oops\n\"caf\xe9\"\n", &[b'7'; 65][..], b"\n2\n"].concat();
    assert_eq!(scratch.run(input).ok().lines(), ["1", "2"]);
    let [syntax, encoding, length] = &errors(&scratch)[..] else { panic!("expected three errors") };
    assert_eq!((&syntax["step"], &syntax["input"]), (&json!("lines"), &json!("{oops")));
    assert_eq!((encoding.get("input"), &encoding["input_base64"]), (None, &json!("ImNhZuki")));
    assert!(length["error"].as_str().unwrap().contains("`max_record`"), "{length}");
    assert_eq!(length["position"]["line"], 4);
}

#[test]
fn errors_of_keyed_steps() {
    let input = r#"{"k":"a","id":1,"fate":""}
                   {"k":"a","id":"one","fate":""}
                   {"id":2,"fate":""}"#;
    let steps = [
        "reduce = 'm.chain'",
        "reduce = 'sum'\nfield = 'id'",
        "aggregate = 'm.digest'\nwindow = { count = 9 }",
        "process = 'm.track'",
    ];
    for step in steps {
        let job = job("", &format!("{step}\nkey_by = {{ field = 'k' }}")) + &divert("f");
        let scratch = with_module("hazards", &job);
        // A record with no `k` has the empty key.
        assert_eq!(scratch.run(input).ok().lines().len(), 2, "{step}");
        let errors = errors(&scratch);
        let [unread] = &errors[..] else { panic!("{step}: {errors:?}") };
        assert_eq!((&unread["key"], &unread["position"]["line"]), (&json!("a"), &json!(2)));
        assert_eq!(unread["step"], "f");
    }
}

#[test]
fn a_timer_that_traps_costs_that_timer() {
    let set = &frame(Tag::TIMER, flag::TIME, 1);
    let scratch =
        Guest { kind: "process", text: &[1], on_timer: "unreachable", ..guest(set) }.scratch();
    assert_eq!(scratch.run("a\n!\nb\n").ok().lines(), ["k\ta", "k\tb"]);
    let [error] = &errors(&scratch)[..] else { panic!("expected one error") };
    assert!(error["error"].as_str().unwrap().starts_with("on the timer for 0"), "{error}");
    assert_eq!((&error["key"], error.get("input")), (&json!("k"), None));
}

#[test]
fn a_result_that_traps_costs_that_result() {
    // Adding makes each record the accumulator, and `result` echoes that unless it starts with `!`.
    let add = "(if (i32.eq (local.get $op) (i32.const 3)) (then unreachable))
               (call $frame (i32.const 80) (i32.const 0) (local.get $value) (local.get $len))";
    let step = "aggregate = 'm.f'\nkey_by = { constant = 'k' }\nwindow = { count = 1 }";
    let scratch =
        Guest { kind: "aggregate", ..guest(add) }.scratch_with(&(job("", step) + &divert("f")));
    assert_costs_one_record(&scratch, "!", "unreachable");
}

/// Asserts that no part of `secrets` comes out, whether the errors are read or not.
#[track_caller]
fn assert_kept_out(job: &str, id: &str, input: &[u8], secrets: &[&str]) {
    let report = with_module("hazards", job).run(input).fails(1, &["stdin:1"]).stderr;
    let scratch = with_module("hazards", &(job.to_owned() + &divert(id)));
    let log = scratch.run(input).ok().stderr;
    let error = errors(&scratch).remove(0);
    assert!(
        ["input", "input_base64", "key"].iter().all(|name| error.get(name).is_none()),
        "{error}"
    );
    let all = format!("{report}{log}{error}");
    assert!(!secrets.iter().any(|secret| all.contains(secret)), "{all}");
}

#[test]
fn error_input_false_keeps_records_and_keys_out() {
    let hidden = |step: &str| job("", &format!("{step}\nerror_input = false"));
    assert_kept_out(&hidden("flat_map = 'm.amount'"), "f", b"Ann 4111-1111\n", &["Ann", "4111"]);
    assert_kept_out(&hidden("flat_map = 'm.give_up'"), "f", b"resign Ann\n", &["Ann"]);

    let record = br#"{"k":"Ann","id":"4111-1111","fate":""}"#;
    for step in ["process = 'm.track'", "reduce = 'm.chain'", "reduce = 'sum'\nfield = 'id'"] {
        let job = hidden(&format!("{step}\nkey_by = {{ field = 'k' }}"));
        assert_kept_out(&job, "f", record, &["Ann", "4111"]);
    }
    let source = format!("{SOURCE}error_input = false\n{STDOUT}");
    assert_kept_out(&source, "lines", b"{Ann\n", &["Ann"]);
    assert_kept_out(&source, "lines", b"Ann\xff\n", &["Ann", "QW5u"]);
}

#[test]
fn error_input_false_hides_a_record_that_an_error_quotes_with_escapes() {
    let job = job("", "flat_map = 'm.amount'\nerror_input = false");
    assert_kept_out(&job, "f", b"Ann Lee\tHIV pos\n", &["Ann", "HIV"]);
}

#[test]
fn error_input_false_hides_a_short_key_without_quotes() {
    let text = b"no such user alice";
    let step = "process = 'm.f'\nkey_by = { constant = 'alice' }\nerror_input = false";
    let refuse = frame(Tag::ERROR, 0, text.len());
    let scratch = Guest { kind: "process", text, ..guest(&refuse) }.scratch_with(&job("", step));
    scratch.run("!\n").fails(1, &["no such user [hidden]"]);
}

#[test]
fn error_input_false_hides_state_and_decoded_or_capitalized_words() {
    let text = "cannot add RENÉ to alice".as_bytes();
    let step = "reduce = 'm.f'\nkey_by = { constant = 'k' }\nerror_input = false";
    let refuse = frame(Tag::ERROR, 0, text.len());
    let scratch = Guest { kind: "reduce", text, ..guest(&refuse) }.scratch_with(&job("", step));
    scratch.run("\"Ren\\u00e9\"\n! alice\n").fails(1, &["cannot add [hidden] to [hidden]"]);
}

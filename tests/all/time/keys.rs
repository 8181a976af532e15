//! Every form of `key_by`.

use wasmill_tests::{Finished, Scratch};

use super::{PRINT, lines, steps};

/// The running count of each record's key.
fn count(key_by: &str, records: &[&str]) -> Finished {
    let count = format!("id = 'n', parallelism = 3, key_by = {{ {key_by} }}, reduce = 'count'");
    Scratch::with_job(&["timed"], &steps(&["source = 'stdin'", &count, PRINT])).run(lines(records))
}

#[test]
fn a_scalars_key_is_its_unquoted_text() {
    let records = [
        r#"{"k":7}"#,
        r#"{"k":"7"}"#,
        r#"{"k":"\u00e9"}"#,
        r#"{ "k" : "é" }"#,
        r#"{"k":true}"#,
        r#"{"k":"007"}"#,
    ];
    let job = count("field = 'k'", &records).ok();
    assert_eq!(job.sorted(), ["007\t1", "7\t1", "7\t2", "true\t1", "é\t1", "é\t2"]);
}

#[test]
fn a_pointer_reaches_into_the_value() {
    let record = r#"{"a":{"b":["x","y"]},"a.b":"z"}"#;
    assert_eq!(count("field = '/a/b/1'", &[record]).ok().lines(), ["y\t1"]);
    assert_eq!(count("field = 'a.b'", &[record]).ok().lines(), ["z\t1"]);
}

#[test]
fn several_fields_make_a_compact_array() {
    let records = [r#"{"a":"x","b":[1, 2]}"#, r#"{"b": [1,2], "a": "\u0078"}"#];
    let job = count("fields = ['a', 'b']", &records).ok();
    assert_eq!(job.lines(), ["[\"x\",[1,2]]\t1", "[\"x\",[1,2]]\t2"]);
}

#[test]
fn a_function_or_a_constant_gives_the_key() {
    let words = ["ant", "bee", "asp"];
    assert_eq!(count("function = 'timed.initial'", &words).ok().sorted(), ["a\t1", "a\t2", "b\t1"]);
    assert_eq!(count("constant = 'all'", &words).ok().lines(), ["all\t1", "all\t2", "all\t3"]);
}

#[test]
fn a_record_without_a_key_is_at_fault() {
    count("field = 'k'", &[r#"{"k":null}"#]).fails(1, &["`k` is null"]);
    count("fields = ['a', 'b']", &[r#"{"a":1}"#]).fails(1, &["`b` is missing"]);
    count("field = 'k'", &["plain"]).fails(1, &["not JSON", "plain"]);
    count("function = 'timed.initial'", &["123"]).fails(1, &["it has no letter", "123"]);
    for step in ["id = 'n', reduce = 'count'", "id = 'n', process = 'timed.origin'"] {
        let scratch = Scratch::with_job(&["timed"], &steps(&["source = 'stdin'", step, PRINT]));
        scratch.run("plain").fails(1, &["no key", "key_by"]);
    }
}

#[test]
fn a_missing_key_goes_to_the_keyed_steps_errors() {
    let job = steps(&[
        "source = 'stdin'",
        "id = 'n', key_by = { field = 'k' }, reduce = 'count'",
        PRINT,
        "input = 'n.errors', sink = 'file', path = 'errors.jsonl', envelope = false",
    ]);
    let scratch = Scratch::with_job(&[], &job);
    assert_eq!(scratch.run("{\"k\":1}\n{}\n{\"k\":1}\n").ok().lines(), ["1\t1", "1\t2"]);
    let errors = super::json_lines(&scratch.read("errors.jsonl"));
    assert_eq!(errors.len(), 1);
    assert_eq!([&errors[0]["step"], &errors[0]["input"]], ["n", "{}"]);
}

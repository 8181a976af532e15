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
fn a_number_has_one_key_however_it_is_written() {
    let keys = |key_by: &str, values: &[&str]| {
        let records: Vec<_> = values.iter().map(|value| format!("{{\"k\":{value}}}")).collect();
        let job = count(key_by, &records.iter().map(String::as_str).collect::<Vec<_>>()).ok();
        job.sorted().join(" ").replace('\t', "=")
    };
    let field = "field = 'k'";
    assert_eq!(keys(field, &["7", "7.0", "7e0", "70e-1", "0.07E+2"]), "7=1 7=2 7=3 7=4 7=5");
    assert_eq!(keys(field, &["-0", "0.0", "0e999", "-1.50", "1e-3"]), "-1.5=1 0=1 0=2 0=3 0.001=1");
    assert_eq!(keys(field, &["\"1.10\"", "\"1.1\"", "1.10"]), "1.1=1 1.1=2 1.10=1");
    let googol = format!("1{}", "0".repeat(100));
    assert_eq!(keys(field, &[&googol, "10e99", "1e999999999"]), "1e100=1 1e100=2 1e999999999=1");
    assert_eq!(
        keys(field, &["[18446744073709551616]", "[18446744073709551617]"]),
        "[18446744073709551616]=1 [18446744073709551617]=1"
    );
    assert_eq!(
        keys("fields = ['k']", &[r#"{"b":[1.0],"a":"1.0"}"#, r#"{"a":"1.0", "b":[1]}"#, "2.0"]),
        r#"[2]=1 [{"a":"1.0","b":[1]}]=1 [{"a":"1.0","b":[1]}]=2"#
    );
}

#[test]
fn a_key_functions_floats_have_one_zero_and_one_nan() {
    let job = count("function = 'timed.floats'", &["7.0", "7", "0", "-0", "NaN", "-NaN"]).ok();
    assert_eq!(job.sorted(), ["0\t1", "0\t2", "7\t1", "7\t2", "NaN\t1", "NaN\t2"]);
}

#[test]
fn of_two_members_with_one_name_the_last_counts() {
    let records =
        [r#"{"k":"a","k":"b"}"#, r#"{"k":"a","x":1,"\u006b":"b"}"#, r#"{"K":"a","K":"b"}"#];
    assert_eq!(count("field = 'k'", &records).ok().lines(), ["b\t1", "b\t2", "b\t3"]);
    count("field = 'id'", &[r#"{"ID":1,"Id":2}"#]).fails(1, &["`ID` or `Id`"]);
}

#[test]
fn missing_values_are_a_group_of_their_own() {
    let records = ["{}", r#"{"k":null}"#, r#"{"a":1,"k":null}"#, r#"{"a":1}"#];
    assert_eq!(count("field = 'k'", &records[..2]).ok().lines(), ["\t1", "\t2"]);
    let job = count("fields = ['a', 'k']", &records[2..]).ok();
    assert_eq!(job.lines(), ["[1,null]\t1", "[1,null]\t2"]);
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
    count("fields = ['a', 'b']", &[r#"{"a":1}"#]).fails(1, &["`b` is missing"]);
    count("field = 'k'", &["plain"]).fails(1, &["not JSON", "plain"]);
    count("function = 'timed.initial'", &["123"]).fails(1, &["it has no letter", "123"]);
    for step in ["id = 'n', reduce = 'count'", "id = 'n', process = 'timed.origin'"] {
        let scratch = Scratch::with_job(&["timed"], &steps(&["source = 'stdin'", step, PRINT]));
        scratch.run("plain").fails(1, &["no key", "key_by"]);
    }
}

#[test]
fn an_unreadable_key_goes_to_the_keyed_steps_errors() {
    let job = steps(&[
        "source = 'stdin'",
        "id = 'n', key_by = { field = 'k' }, reduce = 'count'",
        PRINT,
        "input = 'n.errors', sink = 'file', path = 'errors.jsonl', envelope = false",
    ]);
    let scratch = Scratch::with_job(&[], &job);
    assert_eq!(scratch.run("{\"k\":1}\nplain\n{\"k\":1}\n").ok().lines(), ["1\t1", "1\t2"]);
    let errors = super::json_lines(&scratch.read("errors.jsonl"));
    assert_eq!(errors.len(), 1);
    assert_eq!([&errors[0]["step"], &errors[0]["input"]], ["n", "plain"]);
}

//! JSON Lines, and JSON that is not in lines.

use super::*;

#[test]
fn json_in_other_layouts_gives_the_same_records() {
    let records = [r#"{"a":"x ],y","b":[1.50,{}]}"#, r#"{"a":"\"\\"}"#];
    let [first, second] = records;
    let pretty = "{\n  \"a\": \"x ],y\",\n  \"b\": [\n    1.50,\n    {}\n  ]\n}";
    for text in [
        format!("\n  {first} \n \n\t{second}\n\n"),
        format!("[{first},{second}]"),
        format!("[ {first},\r\n{second} ]\r\n"),
        format!("[\n{pretty},\n{second},\n]\n"),
        format!("[\n{first}\n]\n\u{feff}[\n{second}\n]\n"),
        format!("{pretty}\n{second}\n"),
    ] {
        assert_eq!(read("in.json", "", &text).ok().lines(), records, "{text}");
    }
    assert_eq!(read("in.json", "", "[]\n").ok().stdout, "");
    assert_eq!(
        read("in.json", "", "[\n 1,\n \"b\",\n null\n]").ok().lines(),
        ["1", "\"b\"", "null"]
    );
}

#[test]
fn lines_that_are_arrays_stay_whole() {
    for text in ["[1,2]\n", "[{\"a\":1},{}]\n[{\"a\":2}]\n", "[]\n[1]\n"] {
        assert_eq!(read("in.jsonl", "", text).ok().stdout, text);
    }
}

#[test]
fn a_bad_element_fails_alone_with_its_line() {
    let (records, failures) =
        sift("in.json", "", "[\n{\"a\":1},\n{\"a\":\n1 2},\n{\"a\":NaN},\n{\"a\":3}\n]");
    assert_eq!(records, [r#"{"a":1}"#, r#"{"a":3}"#]);
    assert_failures(&failures, &[(3, "not JSON"), (5, "not JSON")]);
}

#[test]
fn an_array_that_is_cut_short_or_torn_is_a_failure() {
    for (text, line, why) in
        [("[\n1,\n23", 3, "before this JSON value"), ("[\n1,\n", 3, "before the array's `]`")]
    {
        let (records, failures) = sift("in.json", "", text);
        assert_eq!(records, ["1"]);
        assert_failures(&failures, &[(line, why)]);
    }
    read("in.json", "", "[\n{\"a\":1}},\n{}]").fails(1, &["in.json", "line 2 lacks `,` or `]`"]);
}

#[test]
fn records_names_the_array_inside_a_wrapper() {
    let records = [r#"{"a":"]\""}"#, r#"{"rows":[2]}"#];
    let [first, second] = records;
    for (member, text) in [
        ("/rows", format!(r#"{{"count":2,"rows":[{first},{second}]}}"#)),
        ("rows", format!("{{\n \"rows\" : [\n {first},\n {second}\n ],\n \"next\": [{{}}]\n}}\n")),
        (
            "/rows",
            format!(r#"{{"x":{{"rows":[1]}},"y":"\"rows\":[","r\u006fws":[{first},{second}]}}"#),
        ),
        (
            "/rows",
            format!(
                "{{\"rows\":[{first}]}}\n{{\"rows\":null}}\n{{\"rows\":[]}}\n{{\"rows\":[{second}]}}"
            ),
        ),
        ("/a~1b/1/rows", format!(r#"{{"a/b":[{{"rows":[0]}},{{"rows":[{first},{second}]}}]}}"#)),
    ] {
        let run = read("in.json", &format!("records = '{member}'"), &text).ok();
        assert_eq!(run.lines(), records, "{text}");
    }
}

#[test]
fn a_wrapper_may_be_longer_than_max_record() {
    let text = format!(r#"{{"note":"{}","rows":[{}1]}}"#, "x".repeat(999), "1,".repeat(999));
    let (records, failures) = sift("in.json", "records = '/rows'", text);
    assert_eq!((records, failures), (vec!["1".to_owned(); 1000], vec![]));
}

#[test]
fn a_wrapper_without_its_records_is_a_failure() {
    for (text, why) in [
        (r#"{"row":[1]}"#, "`/rows` of `records` is not in"),
        (r#"[{"a":1}]"#, "`/rows` of `records` is not in"),
        (r#"{"rows":{"a":1}}"#, "is no array"),
        (r#"{"rows":[],"next":"#, "the input ends before"),
    ] {
        read("in.json", "records = '/rows'", text).fails(1, &["in.json:1", why]);
    }
    read("in.csv", "records = '/rows'", "a\n").fails(2, &["`records` is for JSON"]);
}

#[test]
fn a_wrapper_that_fails_suggests_records() {
    let hint = "`records = \"/data/rows\"`";
    read("in.json", "", "{\"n\":[1],\"data\":{\"rows\":[{\"a\":1},\n{\"a\":2}]}}")
        .fails(1, &[hint]);
    read("in.json", "", "{\"n\":2,\n\"rows\":[]}").fails(1, &["`records`"]);
    let rows = "{\"a\":1},".repeat(50);
    for start in ["{", "{\n"] {
        let text = format!("{start}\"data\":{{\"rows\":[{rows}{{}}]}}}}\n");
        assert_failures(&sift("in.json", "", text).1, &[(1, hint)]);
    }
}

#[test]
fn a_step_that_misses_its_field_in_a_wrapper_suggests_records() {
    let keyed = "{ source = 'stdin', format = 'jsonl' }, { id = 'n', key_by = { field = 'a' }, reduce = 'count' }";
    let timed = "{ source = 'stdin', format = 'jsonl', event_time = { field = 'a' } }";
    for steps in [keyed, timed] {
        wasmill_tests::Scratch::with_job(&[], &format!("step = [{steps}, {{ sink = 'stdout' }}]"))
            .run(r#"{"links":[{"b":1}],"data":{"rows":[{"a":1}]}}"#)
            .fails(1, &["`records = \"/data/rows\"`"]);
    }
}

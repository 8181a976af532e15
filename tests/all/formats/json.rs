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

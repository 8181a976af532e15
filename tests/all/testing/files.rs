//! Input and expected output in files.

use super::{case, folder};

const SPLIT: &str = "flat_map = 'm.split'";

#[test]
fn update_writes_the_file_and_a_change_then_fails() {
    let dir =
        folder(&case("wordcount", SPLIT, &["send_file = 'in.txt'", "expect_file = 'out.txt'"]));
    dir.wasmill(&["test"]).fails(2, &["in.txt", ":7:"]);
    dir.write("in.txt", "to be\nor\n");
    dir.wasmill(&["test"]).fails(1, &["no such file", "--update"]);
    dir.wasmill(&["test", "--update"]).ok().says(&["updated out.txt"]);
    assert_eq!(dir.read("out.txt"), "to\t1\nbe\t1\nor\t1\n");
    dir.wasmill(&["test"]).ok();
    dir.write("in.txt", "to see\nor\n");
    dir.wasmill(&["test"]).fails(1, &["  to\t1\n- be\t1\n+ see\t1\n  or\t1"]);
}

#[test]
fn files_may_be_saved_as_windows_saves_them() {
    let windows = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let script = ["send_file = 'in [1].txt'", "expect_file = 'out.jsonl'"];
    let dir = folder(&windows(&case("wordcount", SPLIT, &script)));
    dir.write("in [1].txt", windows("to\nbe\n"));
    dir.write(
        "out.jsonl",
        windows("{\"value\": 1, \"key\": \"to\"}\n\n{\"key\":\"be\",\"value\":1.0}"),
    );
    dir.wasmill(&["test"]).ok();
}

#[test]
fn a_jsonl_sinks_output_can_be_sent_with_its_keys_and_times() {
    let step = "reduce = 'm.add', window = { tumbling = '1s' }";
    let script = ["send_file = 'in.jsonl', envelope = true", "end = true", "expect = [3, 4]"];
    let dir = folder(&case("wordcount", step, &script));
    let line = |value, time| format!("{{\"key\":\"a\",\"value\":{value},\"time\":{time}}}\n");
    dir.write("in.jsonl", line(1, 0) + &line(2, 999) + &line(4, 1000));
    dir.wasmill(&["test"]).ok();
    dir.write("in.jsonl", line(1, 0) + "{\"key\":\"a\"}\n");
    dir.wasmill(&["test"]).fails(2, &["in.jsonl, record 2", "`value` is missing"]);
}

#[test]
fn a_failed_record_names_its_file_and_line() {
    let dir = folder(&case(
        "faulty",
        "flat_map = 'm.misbehave'",
        &["send_file = 'in.txt'", "expect = 'a'"],
    ));
    dir.write("in.txt", "a\nerror\n");
    dir.wasmill(&["test"]).fails(1, &["asked to fail", "in.txt:2"]);
    dir.write(
        "a.test.toml",
        dir.read("a.test.toml").replace("expect = 'a'", "expect_file = 'out.txt'"),
    );
    dir.wasmill(&["test", "--update"]).fails(1, &["asked to fail"]);
    assert!(!dir.path("out.txt").exists());
}

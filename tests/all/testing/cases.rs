//! What a case can say, and how it fails.

use wasmill_tests::{Scratch, repo};

use super::{case, folder, path, test};

const SPLIT: &str = "flat_map = 'm.split'";

#[test]
fn every_example_has_cases_and_passes_them() {
    let folders = repo("examples-wasm").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for example in folders.filter(|folder| folder.join("job.toml").exists()) {
        let done = Scratch::default().wasmill(&["test", example.to_str().unwrap()]).ok();
        assert!(done.stdout.contains(" passed, 0 failed"), "{}", done.stdout);
    }
}

#[test]
fn a_wrong_value_shows_the_line_a_diff_and_the_log() {
    test("wrong", "flat_map = 'm.double'", &["send = [2, 5]", "expect = [4, 10]"]).fails(
        1,
        &[
            "a.test.toml:8:3",
            "  { value = 4 }\n- { value = 10 }\n+ { value = 7 }",
            "warn: doubling 5",
        ],
    );
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let step = "process = 'm.alarm'";
    let send = "send = [{ key = 'a', value = 'event 5', time = 1 }, { key = 'b', value = '' }]";
    for (expectation, words) in [
        ("expect = []", "+ { key = \"a\", value = \"a 1\", time = 1 }"),
        ("expect = ['a 1']", "+ { key = \"b\""),
        ("expect = ['b 1', 'a 1']", "the output of `alarm` is not"),
        ("expect = ['a 1', 'a 1'], any_order = true", "- { value = \"a 1\" }"),
        ("expect = [{ time = 2 }, {}]", "- { time = 2 }"),
        ("expect = [{ key = false }, {}]", "- { key = false }"),
        ("expect = [{ null = true }, {}]", "- { null = true }"),
        ("expect_state = [{ key = 'a' }]", "the state is not"),
        ("expect_state = [{ value = { count = 2 } }, {}]", "value = { count = 1 }"),
        ("expect_timers = []", "tag = \"wake\""),
        ("expect_error = 'gg'", "- { error = \"gg\" }"),
        ("expect_log = 'hello'", "no new log line has `hello`"),
    ] {
        test("conform-rust", step, &[send, expectation]).fails(1, &[":8:3", words]);
    }
    test("conform-rust", step, &[send, "expect = [{}, 'a 1'], any_order = true"]).ok();
}

#[test]
fn a_failed_record_that_nothing_expects_fails_the_case() {
    test("faulty", "flat_map = 'm.misbehave'", &["send = ['a', 'panic']", "expect = 'a'"])
        .fails(1, &[":7:3", "no `expect_error`", "asked to panic", "lib.rs"]);
}

#[test]
fn a_sleep_in_a_test_takes_no_time_and_still_meets_its_limit() {
    let script = ["send = 'sleep'", "expect_error = '`timeout` limit'"];
    test("faulty", "flat_map = 'm.misbehave'", &script).ok();
}

#[test]
fn a_mistake_in_a_case_is_shown_in_its_place() {
    for (step, script, words) in [
        (SPLIT, &["send = 'a'"][..], &["expects nothing", ":4:"][..]),
        (SPLIT, &["expect = []", "send = 'a'"], &["expects nothing"]),
        (SPLIT, &["clock = 9223372036854775807", "send = 'a'", "expect = []"], &["year 9999"]),
        (SPLIT, &["sned = 'a'", "expect = []"], &["did you mean `send`", ":7:"]),
        (SPLIT, &["send = { user = 'a' }", "expect = []"], &["goes under `value`"]),
        (SPLIT, &["send = 'a'", "expect = [], output = 'lat'"], &["no output", "`lat`", ":8:"]),
        (SPLIT, &["send = 'a'", "expect_state = []"], &["no tested step has state"]),
        (SPLIT, &["end = true", "send = 'a'", "expect = []"], &["has ended"]),
        (
            SPLIT,
            &["clock = 5", "clock = 4", "send = 'a'", "expect = []"],
            &["cannot go back", ":8:"],
        ),
        (SPLIT, &["watermark = 'soon'", "expect = []"], &["must be a time"]),
        ("flat_map = 'm.splitt'", &["expect = []"], &["did you mean `split`", ":5:"]),
        ("reduce = 'm.add'", &["send = 'one'", "expect = []"], &["reads i64", "`one`"]),
        ("source = 'stdin'", &["expect = []"], &["runs no source"]),
    ] {
        test("wordcount", step, script).fails(2, words);
    }
}

#[test]
fn a_run_that_finds_no_case_is_an_error() {
    Scratch::default().wasmill(&["test"]).fails(2, &["no `*.test.toml`"]);
    Scratch::default().wasmill(&["test", "nowhere"]).fails(2, &["nowhere"]);
    folder("").wasmill(&["test"]).fails(2, &["it has no case"]);
    let dir = folder(&case("wordcount", SPLIT, &["send = ''", "expect = []"]));
    dir.wasmill(&["test", "--filter", "nothing"]).fails(2, &["no case has `nothing`"]);
    dir.wasmill(&["test", "--module", &format!("n={}", path("events"))]).fails(2, &["`n`"]);
}

#[test]
fn a_filter_picks_cases_and_junit_reports_them() {
    let passing = case("wordcount", SPLIT, &["send = 'a'", "expect = 1"]);
    let failing = "[[case]]\nname = '<b> & \"c\"'\nstep = { flat_map = 'm.split' }\n\
        script = [{ send = \"\\u001b]]>\" }, { expect = [] }]\n";
    let dir = folder(&(passing + failing));
    assert!(dir.wasmill(&["test", "--filter", "works"]).ok().stdout.contains("1 passed, 0 failed"));
    let done = dir.wasmill(&["test", "--junit", "out.xml"]).fails(1, &[]);
    assert!(!(done.stdout + &done.stderr).contains('\u{1b}'));
    let read = "import xml.etree.ElementTree as x; r = x.parse('out.xml').getroot()\n\
        print(r.get('tests'), r.get('failures'), [c.get('name') for c in r.iter('testcase') if len(c)])";
    let mut python = std::process::Command::new("python3");
    let output = python.args(["-c", read]).current_dir(dir.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "2 1 ['<b> & \"c\"']\n");
}

#[test]
fn a_broken_file_does_not_hide_the_others() {
    let dir = folder("[[case]\n");
    dir.write("sub folder/b.TEST.toml", case("wordcount", SPLIT, &["send = ''", "expect = []"]));
    dir.write("target/c.test.toml", "not looked at");
    assert!(
        dir.wasmill(&["test"]).fails(2, &["a.test.toml:1"]).stdout.contains("1 passed, 1 failed")
    );
}

#[test]
fn a_case_follows_the_job_file_and_needs_none_of_its_connectors() {
    let job = |config: &str| {
        format!(
            "step = [{{ source = 'socket', address = '${{NOT_SET}}' }},
            {{ id = 'split', flat_map = 'wordcount.split', config = {{ {config} }} }},
            {{ id = 'count', reduce = 'sum' }}, {{ sink = 'file', path = 'out.txt' }}]"
        )
    };
    let dir = folder(
        "job = 'job.toml'\n[[case]]\nname = 'n'\nsteps = ['split', 'count']\n\
         script = [{ send = 'a A' }, { expect = [1, 2] }, { expect = [1, 1], output = 'split' }]",
    );
    dir.job(&["wordcount"], &job("lowercase = true"));
    dir.wasmill(&["test"]).ok();
    dir.job(&["wordcount"], &job(""));
    dir.wasmill(&["test"]).fails(1, &["- { value = 2 }"]);
    assert!(!dir.path("out.txt").exists());
    dir.job(&[], &job(""));
    dir.wasmill(&["test"]).fails(2, &["job.toml:2", "no module `wordcount`"]);
}

#[test]
fn a_union_is_fed_by_the_names_of_its_inputs() {
    let step = "input = ['left', 'right'], reduce = 'sum', window = { tumbling = '1s' }";
    let script = [
        "send = { key = 'a', value = 1, time = 0 }, input = 'left'",
        "send = { key = 'a', value = 2.5, time = 0 }, input = 'right'",
        "watermark = 999",
        "expect = 3.5",
    ];
    test("wordcount", step, &script).ok();
}

#[test]
fn a_swap_may_bring_config() {
    let swap =
        format!("swap = {:?}, config = {{ split = {{ lowercase = true }} }}", path("wordcount"));
    test(
        "wordcount",
        SPLIT,
        &["send = 'A'", &swap, "send = 'A'", "expect = [{ key = 'A' }, { key = 'a' }]"],
    )
    .ok();
}

#[test]
fn a_watermark_also_moves_a_step_that_makes_its_own() {
    let step = "flat_map = 'm.parse', event_time = { out_of_order = '1h' } }, { reduce = 'm.add', window = { tumbling = '5s' }";
    let run = |script: &[&str]| {
        let text = case("events", step, script).replace("step = {", "step = [{");
        folder(&text.replace("}\nscript", "}]\nscript")).wasmill(&["test"])
    };
    let send = r#"send = '{"user":"a","amount":1,"ts":1000}'"#;
    run(&[send, "watermark = 4999", "expect = 1"]).ok();
    run(&[send, "watermark = 4998", "expect = 1"])
        .fails(1, &["the watermark is at 4998, open windows: 1"]);
}

#[test]
fn exact_sums_are_compared_to_their_last_digit() {
    let step = "reduce = 'sum', key_by = { constant = 'k' }";
    for (sent, other) in [
        ("1234567890123.45", "1234567890123.46"),
        ("12345678901234567890123", "12345678901234567890999"),
    ] {
        let send = format!("send = '{sent}'");
        test("wordcount", step, &[&send, &format!("expect = '{sent}'")]).ok();
        test("wordcount", step, &[&send, &format!("expect = '{other}'")]).fails(1, &[sent]);
    }
}

#[test]
fn a_state_that_is_set_replaces_the_one_that_is_there() {
    let set = "set_state = { key = 'a', value = 2, window_start = 0, window_end = 5000 }";
    let script = ["send = { key = 'a', value = 1, time = 0 }", set, "end = true", "expect = 2"];
    test("wordcount", "reduce = 'sum', window = { session = '5s' }", &script).ok();
}

#[test]
fn no_log_line_and_no_timer_is_skipped() {
    let send = format!("send = {:?}", (0..150).collect::<Vec<_>>());
    test("wrong", "flat_map = 'm.double'", &[&send, "expect_log = 'doubling 149'"]).ok();
    let step = "process = 'm.ticker', config = { processing = true, every = 1000 }";
    test(
        "timed",
        step,
        &["send = { key = 'a', value = '' }", "clock = '3h'", "expect_state = 10800"],
    )
    .ok();
}

#[test]
fn a_count_window_keeps_the_latest_timestamp_over_a_restart_with_no_window_open() {
    let step = "window = { count = 2 }, key_by = { constant = 'k' }, reduce = 'count'";
    let send = |time: u32| format!("send = {{ value = 'x', time = {time} }}");
    let (restart, end) = ("restart = true", "end = true");
    let expect = "expect = [{ time = 5000 }, { time = 9000 }]";
    let open = "expect_state = [{ key = 'k' }]";
    let script = [&send(9000), &send(5000), restart, &send(1000), open, end, expect];
    test("wordcount", step, &script).ok();
}

#[test]
fn a_long_key_is_in_the_state_of_each_of_its_windows() {
    let step = "window = { sliding = '2s', every = '1s', time = 'event' }, reduce = 'm.add'";
    let key = format!("key = '{}'", "k".repeat(300));
    let send = format!("send = {{ {key}, value = 1, time = 0 }}");
    test("wordcount", step, &[&send, &format!("expect_state = [{{ {key} }}, {{ {key} }}]")]).ok();
}

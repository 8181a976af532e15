//! The bounds of windows, late records, and windows in processing time.

use std::collections::BTreeMap;

use wasmill_tests::{Finished, Scratch};

use super::{PRINT, PRINT_JSON, events, int, json_lines, lines, steps, text, windows};

const SOURCE: &str = "source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }";
const HOUR: i64 = 3_600_000;

fn count(window: &str, times: &[i64]) -> Finished {
    let count = format!(
        "id = 'n', key_by = {{ field = 'user' }}, window = {{ {window} }}, reduce = 'count'"
    );
    Scratch::with_job(&[], &steps(&[SOURCE, &count, PRINT_JSON])).run(events("a", times))
}

/// A job that counts the words of its standard input, followed by `rest`.
fn count_words(window: &str, rest: &[&str]) -> Scratch {
    let count = format!("id = 'n', window = {{ {window} }}, reduce = 'wordcount.add'");
    let first = ["source = 'stdin'", "flat_map = 'wordcount.split'", &count];
    Scratch::with_job(&["wordcount", "top-words"], &steps(&[&first, rest].concat()))
}

#[test]
fn times_before_1970_round_down() {
    assert_eq!(windows(&count("tumbling = '5s'", &[-7000]).ok()), [[-10_000, -5000, 1]]);
}

#[test]
fn sessions_that_touch_merge() {
    let job = count("session = '10ms'", &[0, 10, 21]).ok();
    assert_eq!(windows(&job), [[0, 20, 2], [21, 31, 1]]);
}

#[test]
fn days_follow_their_zone_across_daylight_saving() {
    // The midnights in Paris that begin 29 March and 25 October 2026.
    for (start, hours) in [(1_774_738_800_000, 23), (1_792_879_200_000, 25)] {
        let (end, day) = (start + hours * HOUR, 24 * HOUR);
        let times = [start - 1, start, end - 1, end];
        let job = count("tumbling = '1d', zone = 'Europe/Paris'", &times).ok();
        assert_eq!(windows(&job), [[start - day, start, 1], [start, end, 2], [end, end + day, 1]]);

        let job = count("sliding = '2d', every = '1d', zone = 'Europe/Paris'", &[end - 1]).ok();
        assert_eq!(windows(&job), [[start - day, end, 1], [start, end + day, 1]]);

        let job = count("tumbling = '1d', offset = '6h', zone = 'Europe/Paris'", &[start]).ok();
        assert_eq!(windows(&job), [[start - 18 * HOUR, end - 18 * HOUR, 1]]);
    }
}

#[test]
fn a_late_record_goes_to_late_unchanged() {
    let job = steps(&[
        SOURCE,
        "id = 'n', key_by = { field = 'user' }, window = { tumbling = '10s' }, reduce = 'count'",
        PRINT_JSON,
        "input = 'n.late', sink = 'file', path = 'late.jsonl', envelope = false",
    ]);
    let scratch = Scratch::with_job(&[], &job);
    let job = scratch.run(events("a", &[1000, 20_000, 2000])).ok();
    assert_eq!(windows(&job), [[0, 10_000, 1], [20_000, 30_000, 1]]);
    assert_eq!(scratch.read("late.jsonl"), events("a", &[2000]));
    assert!(!job.stderr.contains("late records"), "{}", job.stderr);
}

#[test]
fn an_aggregate_sees_its_key_window_and_firing() {
    let job = steps(&[
        SOURCE,
        "id = 'n', key_by = { field = 'user' }, window = { tumbling = '10ms', lateness = '5ms' }, aggregate = 'timed.describe'",
        "sink = 'stdout', envelope = false",
        "input = 'n.repeats', sink = 'file', path = 'repeats.txt'",
    ]);
    let scratch = Scratch::with_job(&["timed"], &job);
    let job = scratch.run(events("a", &[1, 10, 2, 14, 3, 15, 4])).ok();
    assert_eq!(job.lines(), ["a 0..10 #0 1", "a 0..10 #1 2", "a 0..10 #2 3", "a 10..20 #0 3"]);
    assert_eq!(scratch.read("repeats.txt"), "a\t2\na\t3\n");
}

#[test]
fn open_windows_fire_at_the_end_of_input() {
    for window in ["count = 250", "tumbling = '36500d'", "session = '1h'"] {
        assert_eq!(count_words(window, &[PRINT]).run("a a b").ok().sorted(), ["a\t2", "b\t1"]);
    }
}

#[test]
fn a_part_filled_count_window_has_a_time_for_the_next_window() {
    let job = steps(&[
        SOURCE,
        "id = 'n', key_by = { field = 'user' }, window = { count = 2 }, reduce = 'count'",
        "id = 'sum', window = { tumbling = '1s' }, reduce = 'sum'",
        PRINT,
    ]);
    let job = Scratch::with_job(&[], &job).run(events("a", &[1]) + &events("b", &[5000, 5001]));
    assert_eq!(job.ok().sorted(), ["a\t1", "b\t2"]);
}

#[test]
fn a_part_filled_count_window_keeps_its_time_through_a_restore() {
    let count = "id = 'n', key_by = { field = 'user' }, window = { count = 2 }, reduce = 'count'";
    let job = format!("checkpoint.dir = 'state'\n{}", steps(&[SOURCE, count, PRINT_JSON]));
    let scratch = Scratch::with_job(&[], &job.replace("'ts' }", "'ts', out_of_order = '1h' }"));
    let mut running = scratch.spawn(&["run", "job.toml"]);
    running.send(events("a", &[1]) + &events("b", &[5000, 5001]));
    running.wait_for(|out| out.ends_with('\n'));
    crate::checkpoints::rig::stop(running);
    assert_eq!(scratch.run("").ok().json()[0]["time"], 5001);
}

#[test]
fn processing_time_windows_fire_while_the_input_is_quiet() {
    for (window, length, each) in
        [("tumbling = '40ms'", 40, 1), ("sliding = '60ms', every = '20ms'", 60, 3)]
    {
        let scratch = count_words(window, &[PRINT_JSON]);
        let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        let (before, mut job) = (now(), scratch.spawn(&["run", "job.toml", "-p", "2"]));
        job.send("a\n");
        job.wait_for(|out| out.matches('\n').count() == each);
        let (after, found) = (now(), windows(&job.finish().ok()));
        assert_eq!(found.len(), each);
        for [start, end, count] in found {
            assert_eq!((start % 20, end - start, count), (0, length, 1));
            assert!(before < end && end <= after, "{end} is not in {before}..={after}");
        }
    }
}

#[test]
fn a_processing_time_session_loses_no_record() {
    let scratch = count_words("session = '1ms'", &[PRINT_JSON]);
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "2"]);
    let total = |out: &str| {
        let whole_lines = &out[..out.rfind('\n').unwrap_or(0)];
        json_lines(whole_lines).iter().map(|result| int(&result["value"])).sum::<i64>()
    };
    for round in 1..=30 {
        (0..10).for_each(|_| job.send("a\n"));
        assert_eq!(total(&job.wait_for(|out| total(out) >= round * 10)), round * 10);
    }
    assert_eq!(total(&job.finish().ok().stdout), 300);
}

#[test]
fn a_top_ten_lines_up_with_the_processing_time_windows_before_it() {
    let scratch = count_words(
        "tumbling = '50ms'",
        &[
            "sink = 'file', path = 'counts.jsonl'",
            "id = 'top', key_by = { constant = 'all' }, window = { tumbling = '50ms', time = 'event' }, aggregate = 'top-words.top_ten'",
            "input = ['top', 'top.late'], sink = 'stdout', format = 'jsonl'",
        ],
    );
    let mut job = scratch.spawn(&["run", "job.toml", "-p", "3"]);
    // With one word, two subtasks have nothing to count. They must not hold the ranking back.
    job.send("alone\n");
    job.wait_for(|out| out.contains("alone"));
    for round in 0..4 {
        // Each round is larger, so that stragglers of the last cannot keep it out of the ranking.
        job.send(lines((0..100 << round).map(|n| format!("w{round}-{}", n * n % 47))));
        job.wait_for(|out| out.contains(&format!("w{round}-")));
    }
    let job = job.finish().ok();

    let mut expected = BTreeMap::<_, Vec<_>>::new();
    for count in json_lines(&scratch.read("counts.jsonl")) {
        let entry = (-int(&count["value"]), text(&count["key"]).to_owned());
        expected.entry(int(&count["window_start"])).or_default().push(entry);
    }
    for entries in expected.values_mut() {
        entries.sort();
        entries.truncate(10);
    }
    let ranking = |result: &serde_json::Value| {
        let entries = result["value"].as_array().expect("a count came late").iter();
        let entries = entries.map(|entry| (-int(&entry["count"]), text(&entry["word"]).to_owned()));
        (int(&result["window_start"]), entries.collect::<Vec<_>>())
    };
    assert_eq!(job.json().iter().map(ranking).collect::<Vec<_>>(), Vec::from_iter(expected));
}

#[test]
fn windows_that_make_no_sense_are_refused() {
    for (window, word) in [
        ("tumbling = '0s'", "tumbling"),
        ("count = 0", "count"),
        ("sliding = '1m'", "every"),
        ("sliding = '1d', every = '1ms'", "raise `every`"),
        ("session = '1s', offset = '1ms'", "`offset`"),
        ("count = 5, zone = 'Europe/Paris'", "`zone`"),
        ("tumbling = '1s', time = 'processing', lateness = '1s'", "`lateness`"),
    ] {
        count(window, &[]).fails(2, &[word]);
    }
    count_words("tumbling = '1s', time = 'event'", &[PRINT]).run("").fails(2, &["`event_time`"]);
    let sessions = "id = 'n', window = { session = '1s' }, aggregate = 'timed.describe'";
    Scratch::with_job(&["timed"], &steps(&[SOURCE, sessions, PRINT]))
        .run("")
        .fails(2, &["`merge`"]);
}

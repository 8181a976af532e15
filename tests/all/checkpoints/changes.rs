//! What may change in a job between a checkpoint and its restore.

use wasmill_tests::Scratch;

use super::rig::*;

const COUNT_V1: &str = r#"{ id = "seen", process = "counter-v1.count" }"#;
const COUNT_V2: &str = r#"{ id = "seen", process = "counter-v2.count" }"#;

/// Asserts that the job with `steps` is refused with `words`, and that nothing was touched.
#[track_caller]
fn assert_refused(dir: &Scratch, steps: &[&str], words: &[&str]) {
    let before = (checkpoints(dir), dir.read("out.txt"));
    write_fed_job(dir, NEVER, steps);
    dir.run(events(&[("a", 1, 0)])).fails(1, words).says(&["--fresh"]);
    assert_eq!((checkpoints(dir), dir.read("out.txt")), before);
}

#[test]
fn a_job_may_gain_and_lose_stateless_steps() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    let echo = r#"{ input = "in", flat_map = "faulty.misbehave", chain = false }"#;
    let parse = r#"{ flat_map = "events.parse", parallelism = 2 }"#;
    write_fed_job(&dir, NEVER, &[r#"{ sink = "discard" }"#, echo, parse, SUM, OUT]);
    feed_and_stop(&dir, &[("a", 2, 0)]);
    write_fed_job(&dir, NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 3, 0)]);
    assert_eq!(dir.read("out.txt"), "a\t1\na\t3\na\t6\n");
}

#[test]
fn a_new_keyed_step_starts_empty() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    write_fed_job(&dir, NEVER, &[SUM, OUT, COUNT_V1, r#"{ sink = "file", path = "new.txt" }"#]);
    feed_and_stop(&dir, &[("a", 2, 0)]);
    assert_eq!([dir.read("out.txt"), dir.read("new.txt")], ["a\t1\na\t3\n", "a\tv1:1\n"]);
}

#[test]
fn state_that_no_step_claims_is_refused_by_name() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    assert_refused(&dir, &[OUT], &["state for step `total`"]);
    assert_refused(&dir, &[&SUM.replace("total", "renamed"), OUT], &["state for step `total`"]);
    assert_refused(&dir, &[SUM, r#"{ sink = "discard" }"#], &["state for step `out`"]);
    let stateless = r#"{ id = "total", input = "in", flat_map = "events.parse" }"#;
    let sink = r#"{ input = "parse", sink = "discard" }"#;
    assert_refused(&dir, &[sink, stateless, OUT], &["`total`", "`reduce`", "`flat_map`"]);
}

#[test]
fn another_window_is_refused() {
    let dir = fed_job(NEVER, &[WINDOW, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    for (window, shown) in [
        (r#"tumbling = "20s""#, "tumbling 20s"),
        (r#"tumbling = "10s", offset = "1s""#, "offset 1s"),
        (r#"tumbling = "10s", lateness = "1s""#, "lateness 1s"),
        (r#"tumbling = "10s", time = "processing""#, "processing time"),
        (r#"session = "10s""#, "session 10s"),
        ("count = 10", "count 10"),
    ] {
        let step = WINDOW.replace(r#"tumbling = "10s""#, window);
        assert_refused(&dir, &[&step, OUT], &["`total` has another window", "tumbling 10s", shown]);
    }
    assert_refused(&dir, &[SUM, OUT], &["another window", "`none`"]);

    write_fed_job(&dir, NEVER, &[&WINDOW.replace("10s", "10000ms"), OUT]);
    dir.run(events(&[("a", 2, 0)])).ok();
    assert_eq!(dir.read("out.txt"), "a\t3\n");
}

#[test]
fn another_key_or_built_in_is_refused() {
    let step = r#"{ id = "total", input = "in", key_by = { field = "user" }, reduce = "sum", field = "amount" }"#;
    let sink = r#"{ sink = "discard" }"#;
    let dir = fed_job(NEVER, &[sink, step, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    for (from, to, words) in [
        ("user", "ts", ["another key_by", "field user", "field ts"]),
        ("sum", "max", ["another kind", "sum", "max"]),
        ("amount", "ts", ["another kind", "amount", "ts"]),
    ] {
        assert_refused(&dir, &[sink, &step.replace(from, to), OUT], &words);
    }
}

#[test]
fn state_migrates_to_a_later_version_and_not_back() {
    let dir = fed_job(NEVER, &[COUNT_V1, OUT]);
    feed_and_stop(&dir, &[("a", 0, 0), ("a", 0, 0), ("b", 0, 0)]);
    write_fed_job(&dir, NEVER, &[COUNT_V2, OUT]);
    stop(feed(&dir, &["run", "job.toml", "-p", "3"], &[("a", 0, 0)]));
    // `b` had no record under version 2, and must have been migrated all the same.
    feed_and_stop(&dir, &[("b", 0, 0)]);
    assert_eq!(dir.read("out.txt"), "a\tv1:1\na\tv1:2\nb\tv1:1\na\tv2:3\nb\tv2:2\n");
    assert_refused(&dir, &[COUNT_V1, OUT], &["`seen`", "state of version 2", "state version 1"]);
}

#[test]
fn another_type_of_state_under_the_same_version_is_refused() {
    let dir = fed_job(NEVER, &[COUNT_V1, OUT]);
    feed_and_stop(&dir, &[("a", 0, 0)]);
    let other = r#"{ id = "seen", process = "inactivity.watch", config = { quiet_ms = 1 } }"#;
    assert_refused(&dir, &[other, OUT], &["another state type", "i64", "json"]);
}

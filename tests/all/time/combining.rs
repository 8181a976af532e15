//! Folding before the shuffle changes no result.

use std::collections::BTreeMap;

use fastrand::Rng;
use rustix::process::Signal;
use wasmill_tests::{Scratch, wait_until, wasm};

use super::{PRINT, lines, steps};
use crate::checkpoints::rig::stop;
use crate::control::rig::started;

const MODULES: &[&str] = &["events", "url-latency", "wordcount", "wrong"];
const PARSE: &str = "flat_map = 'events.parse', parallelism = 1";

fn event(user: usize, amount: i64, ts: i64) -> String {
    format!(
        r#"{{"user":"u{user}","amount":{amount},"ts":{ts},"url":"","time":"","millis":{amount}}}"#
    )
}

/// Stretches of few keys and of many, of equal amounts and of mixed ones, with some far behind.
fn history(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    lines((0..80_000).map(|n| {
        let users = if n / 20_000 == 3 { 1_000_000 } else { 1 + seed as usize * 7 };
        let amount = if n / 5000 % 2 == 0 || rng.u8(..4) > 0 { 3 } else { rng.i64(0..9) };
        let behind = if rng.u8(..100) == 0 { rng.i64(0..3000) } else { rng.i64(0..50) };
        event(rng.usize(..users), amount, n / 4 - behind - 7000)
    }))
}

fn job(top: &str, before: &[&str], step: &str) -> Scratch {
    let source = "source = 'file', path = 'in.jsonl', parallelism = 1, event_time = { field = 'ts', out_of_order = '40ms' }";
    let sinks = [
        "sink = 'file', path = 'out.jsonl'",
        "input = 'it.late', sink = 'file', path = 'late.jsonl'",
    ];
    let step = format!("id = 'it', {step}");
    let all = [&[source], before, &[&step], &sinks].concat();
    Scratch::with_job(MODULES, &format!("parallelism = 3\n{top}\n{}", steps(&all)))
}

fn outputs(dir: &Scratch) -> [Vec<String>; 2] {
    ["out.jsonl", "late.jsonl"].map(|file| {
        let mut lines: Vec<_> = dir.read(file).lines().map(String::from).collect();
        lines.sort();
        lines
    })
}

fn results(before: &[&str], step: &str, input: &str) -> [Vec<String>; 2] {
    let dir = job("", before, step);
    dir.write("in.jsonl", input);
    dir.run("").ok();
    outputs(&dir)
}

fn has_combiner(dir: &Scratch) -> bool {
    dir.write("in.jsonl", "");
    dir.wasmill(&["plan", "job.toml"]).ok().stdout.contains("Combiner")
}

#[test]
fn every_fold_gives_the_same_results_and_late_records() {
    let windows = [
        "tumbling = '1s'",
        "tumbling = '700ms', offset = '13ms', lateness = '1s'",
        "sliding = '2500ms', every = '1s', lateness = '300ms'",
        "sliding = '300ms', every = '1s'",
    ];
    let by_user = "key_by = { field = 'user' }, ";
    let folds = [
        (&[PARSE][..], "", "reduce = 'events.add'"),
        (&[PARSE], "", "reduce = 'sum'"),
        (&[PARSE], "", "reduce = 'min'"),
        (&[], by_user, "reduce = 'count'"),
        (&[], by_user, "reduce = 'count', field = 'amount'"),
        (&[], by_user, "reduce = 'sum', field = 'amount'"),
        (&[], by_user, "aggregate = 'url-latency.p95'"),
        (&[PARSE], "", "reduce = 'events.add'"),
    ];
    for (seed, (before, key, fold)) in folds.into_iter().enumerate() {
        let window = windows[(seed + seed / 7 * 3) % windows.len()];
        let (step, input) = (format!("{key}{fold}, window = {{ {window} }}"), history(seed as u64));
        assert!(has_combiner(&job("", before, &step)), "{step}");
        let combined = results(before, &step, &input);
        assert!(combined.iter().all(|lines| lines.len() > 10), "{step}");
        assert!(combined == results(before, &format!("{step}, combine = false"), &input), "{step}");
    }
}

#[test]
fn a_window_may_start_before_the_earliest_time() {
    let input = lines((0..12_000).map(|_| event(0, 1, -253_402_000_000_000)));
    let step = "reduce = 'events.add', window = { tumbling = '1000d' }";
    let [out, late] = results(&[PARSE], step, &input);
    assert!(out.len() == 1 && out[0].contains("12000") && late.is_empty(), "{out:?}");
}

#[test]
fn a_false_claim_shows_that_it_really_combines() {
    let (step, input) = ("reduce = 'wrong.subtract', window = { tumbling = '1s' }", history(1));
    assert!(
        results(&[PARSE], step, &input)
            != results(&[PARSE], &format!("{step}, combine = false"), &input)
    );
}

#[test]
fn it_returns_after_a_rollback() {
    let all = [
        "source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }",
        PARSE,
        "id = 'it', reduce = 'wrong.subtract', window = { tumbling = '1s' }",
        PRINT,
    ];
    let dir = Scratch::with_job(MODULES, &steps(&all));
    // The same module, less its claim.
    let (claim, mut module) = (b"associative", std::fs::read(wasm("wrong")).unwrap());
    while let Some(at) = module.windows(claim.len()).position(|bytes| bytes == claim) {
        module[at + 1] = b'_';
    }
    dir.write("modest.wasm", module);

    let mut running = started(&dir, dir.spawn(&["run", "job.toml"]));
    let mut result_of = |second: usize| {
        let at = second as i64 * 2000;
        running
            .send(lines((0..30_000).map(|_| event(0, 1, at))) + &lines([event(1, 1, at + 1000)]));
        let out = running.wait_for(|out| out.ends_with('\n') && out.matches("u0").count() > second);
        out.lines().rfind(|line| line.starts_with("u0")).unwrap().to_owned()
    };
    let uncombined = "u0\t-29998";
    assert_ne!(result_of(0), uncombined);
    dir.wasmill(&["swap", "job", "wrong", "modest.wasm"]).ok();
    assert_eq!(result_of(1), uncombined);
    dir.wasmill(&["rollback", "job", "wrong"]).ok();
    assert_ne!(result_of(2), uncombined);
}

#[test]
fn it_is_left_out_where_it_could_change_a_result() {
    for step in [
        "reduce = 'events.add', window = { tumbling = '1s' }, combine = false",
        "reduce = 'events.add', window = { session = '1s' }",
        "reduce = 'events.add', window = { tumbling = '50ms', time = 'processing' }",
        "reduce = 'events.add', window = { tumbling = '1s' } }, { input = 'it.errors', sink = 'discard'",
    ] {
        assert!(!has_combiner(&job("", &[PARSE], step)), "{step}");
    }
}

#[test]
fn a_sum_that_overflows_among_equal_values_fails_the_job() {
    let dir = job("", &[PARSE], "reduce = 'events.add', window = { tumbling = '1s' }");
    dir.write(
        "in.jsonl",
        lines((0..20_000).map(|n| event(n / 15_000, (n as i64 / 15_000) << 60, 0))),
    );
    dir.run("").fails(1, &["step `it`", "does not fit", "u1"]);
}

#[test]
fn records_that_are_late_only_by_the_restored_watermark_stay_late() {
    let top = "checkpoint = { dir = 'state', every = '1h' }";
    let all = [
        "source = 'stdin', format = 'jsonl', event_time = { field = 'ts' }",
        "id = 'it', key_by = { field = 'user' }, reduce = 'count', window = { tumbling = '1s' }",
        PRINT,
        "input = 'it.late', sink = 'file', path = 'late.jsonl'",
    ];
    let dir = Scratch::with_job(&[], &format!("{top}\n{}", steps(&all)));
    let mut running = dir.spawn(&["run", "job.toml"]);
    running.send(lines([event(0, 1, 0), event(0, 1, 5000)]));
    running.wait_for(|out| out == "u0\t1\n");
    stop(running);
    dir.run(lines((0..30_000).map(|_| event(0, 1, 1500)))).ok();
    assert_eq!(dir.read("late.jsonl").lines().count(), 30_000);
}

#[test]
fn kills_lose_and_repeat_nothing() {
    let (step, input) =
        ("reduce = 'events.add', window = { sliding = '4s', every = '2s' }", history(2));
    let dir = job("checkpoint = { dir = 'state', every = '30ms' }", &[PARSE], step);
    dir.write(
        "job.toml",
        dir.read("job.toml").replace("'in.jsonl',", "'in.jsonl', rate = 40_000,"),
    );
    dir.write("in.jsonl", &input);
    // Each run must read more than the records that a combiner lets by at first.
    for late in [150, 350] {
        let mut running = dir.spawn(&["run", "job.toml"]);
        wait_until("it is further on", || {
            dir.read("late.jsonl").lines().count() * 20 > late || running.has_ended()
        });
        running.signal(Signal::KILL);
        running.wait();
    }
    dir.run("");
    assert!(outputs(&dir) == results(&[PARSE], &format!("{step}, combine = false"), &input));
}

#[test]
fn processing_time_windows_count_every_word_once_across_a_swap() {
    let all = [
        "source = 'stdin'",
        "flat_map = 'wordcount.split'",
        "id = 'it', reduce = 'wordcount.add', window = { tumbling = '500ms' }",
        PRINT,
    ];
    let dir = Scratch::with_job(&["wordcount"], &format!("parallelism = 2\n{}", steps(&all)));
    let totals = |out: &str| {
        let mut totals = BTreeMap::<String, i64>::new();
        for (word, count) in
            out.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once('\t'))
        {
            *totals.entry(word.into()).or_default() += count.parse::<i64>().unwrap();
        }
        totals.into_values().collect::<Vec<_>>()
    };
    let mut running = started(&dir, dir.spawn(&["run", "job.toml"]));
    running.send("a b a\n".repeat(30_000));
    running.wait_for(|out| totals(out) == [60_000, 30_000]);
    running.send("a b a\n".repeat(30_000));
    dir.wasmill(&["swap", "job", "wordcount", wasm("wordcount").to_str().unwrap()]).ok();
    running.send("a b a\n".repeat(30_000));
    assert_eq!(totals(&running.finish().ok().stdout), [180_000, 90_000]);
}

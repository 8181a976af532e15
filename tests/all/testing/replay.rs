//! Replay files, from the failure to the mended job.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use wasmill_tests::{Scratch, repo, wait_until};

use super::path;

/// A job of JSON lines through `step`, whose errors go to standard output.
fn job(module: &str, top: &str, steps: &str) -> Scratch {
    let toml = format!(
        "{top}\nstep = [{{ source = 'stdin' }}, {steps}, \
         {{ input = 'it.errors', sink = 'stdout', format = 'jsonl', envelope = false }}]\n\
         [modules.m]\npath = {:?}\n",
        path(module)
    );
    Scratch::with_job(&["events"], &toml)
}

const MISBEHAVE: &str = "{ id = 'it', flat_map = 'm.misbehave' }";

fn replay_of(error: &Value) -> &str {
    error["replay"].as_str().unwrap_or_else(|| panic!("no replay file in {error}"))
}

/// A folder that stands for another machine, with the replay file and nothing else.
fn elsewhere(error: &Value) -> Scratch {
    let dir = Scratch::default();
    dir.write("it.replay", fs::read(replay_of(error)).unwrap());
    dir
}

#[test]
fn a_diverted_record_is_replayed_mended_tested_and_swapped_in() {
    let step =
        "{ id = 'it', key_by = { constant = 'k' }, process = 'm.share' }, { sink = 'stdout' }";
    let dir = job("wrong", "", step);
    let mut running = dir.spawn(&["run", "job.toml"]);
    running.send("6\n3\n0\n");
    let output = running.wait_for(|out| out.lines().count() == 3 && out.ends_with('\n'));
    let error = serde_json::from_str(output.lines().find(|l| l.starts_with('{')).unwrap()).unwrap();

    let away = elsewhere(&error);
    let failed = away
        .wasmill(&["replay", "it.replay"])
        .fails(1, &["the same way", "divide by zero", "lib.rs"]);
    assert!(failed.stdout.contains("state     k => 9\nrecord    k => 0\n"), "{}", failed.stdout);
    away.wasmill(&["replay", "it.replay", "--to-test", "zero.test.toml"]).ok();
    away.wasmill(&["test"]).fails(1, &["divide by zero"]);

    let mended = path("mended");
    away.wasmill(&["test", "--module", &format!("m={mended}")]).ok();
    let mend = ["replay", "it.replay", "--module", &mended, "--to-test", "mended.test.toml"];
    assert!(away.wasmill(&mend[..4]).ok().stdout.contains("output    -9\n"));
    away.wasmill(&mend).ok();
    assert!(away.read("mended.test.toml").contains("{ expect = [{ value = -9 }] }"));
    away.wasmill(&["test", "mended.test.toml"]).ok();
    away.wasmill(&mend).fails(1, &["mended.test.toml exists"]);

    wait_until("the job runs", || {
        dir.command(&["status", "job"]).output().unwrap().status.success()
    });
    dir.wasmill(&["swap", "job", "m", &mended]).ok();
    running.send("0\n");
    assert!(running.finish().ok().stdout.ends_with("k\t-9\n"));
}

#[test]
fn every_kind_of_call_fails_again_and_as_a_case() {
    let event = |amount: i64, ts| format!("{{\"user\":\"a\",\"amount\":{amount},\"ts\":{ts}}}\n");
    let timer = r#"{"user":"a","amount":1,"ts":0,"set":[[4242,-2,0]],"cancel":[]}"#;
    let parse = "{ flat_map = 'events.parse', event_time = { out_of_order = '0s' } }, ";
    let sum = event(1, 0).repeat(50) + &event(i64::MAX - 50, 0) + &event(1, 0) + &event(0, 0);
    for (module, before, step, input, why) in [
        ("faulty", "", "flat_map = 'm.misbehave'", "a\nerror\n".into(), "asked to fail"),
        ("events", "", "flat_map = 'm.parse'", "'${HOME}\"\u{1b}\n".into(), "expected"),
        ("events", parse, "reduce = 'm.add'", sum.clone(), "does not fit"),
        (
            "events",
            parse,
            "reduce = 'm.add', window = { sliding = '3s', every = '1s' }",
            sum,
            "does not fit",
        ),
        (
            "conform-rust",
            parse,
            "aggregate = 'm.stats', window = { session = '1s' }",
            event(1, 0) + &event(1, 1500) + &event(-1, 800),
            "asked to fail",
        ),
        (
            "wrong",
            parse,
            "aggregate = 'm.largest', window = { tumbling = '2s', offset = '1s' }",
            event(13, 0),
            "unlucky",
        ),
        ("wrong", parse, "aggregate = 'm.largest'", event(13, 0), "unlucky"),
        (
            "timed",
            "",
            "key_by = { field = 'user' }, process = 'm.script'",
            timer.into(),
            "asked to fail",
        ),
    ] {
        let dir = job(module, "", &format!("{before}{{ id = 'it', {step} }}"));
        let away = elsewhere(&dir.run(input).ok().json()[0]);
        away.wasmill(&["replay", "it.replay"]).fails(1, &["the same way", why]);
        away.wasmill(&["replay", "it.replay", "--to-test", "a.test.toml"]).ok();
        away.wasmill(&["test"]).fails(1, &["the errors are not", why]);
    }
}

#[test]
fn config_files_and_limits_travel_with_it() {
    let dir = job("mask", "", "{ id = 'it', flat_map = 'm.mask', config = { remove = ['x'] } }");
    let text = dir
        .read("job.toml")
        .replace("[modules.m]", "[modules.m]\nmax_output = 100\nfiles.pseudonyms = 'p.csv'");
    dir.write("job.toml", text);
    dir.write("p.csv", format!("a,b\nme@example.com,{}\n", "long".repeat(50)));
    let away = elsewhere(&dir.run("{\"to\":\"me@example.com\"}").ok().json()[0]);
    away.wasmill(&["replay", "it.replay"]).fails(1, &["the same way", "`max_output` limit"]);
    away.wasmill(&["replay", "it.replay", "--to-test", "a.test.toml"]).ok();
    away.wasmill(&["test"]).fails(1, &["`max_output` limit"]);
}

#[test]
fn a_record_that_ends_the_job_names_its_file() {
    let dir = Scratch::with_job(
        &["faulty"],
        "step = [{ source = 'stdin' }, { flat_map = 'faulty.misbehave' }, { sink = 'stdout' }]",
    );
    dir.run("panic\n").fails(1, &["replays/job/misbehave.1.replay", "wasmill replay"]);
    let file = dir.path("home/replays/job/misbehave.1.replay");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn the_number_of_files_is_capped_within_a_run_and_across_runs() {
    let dir = job("faulty", "replay = { dir = 'kept', keep = 3 }", MISBEHAVE);
    for last in [3, 6] {
        let errors = dir.run("error\n".repeat(100)).ok().json();
        assert_eq!(
            (errors.len(), errors.iter().filter(|e| e["replay"].is_string()).count()),
            (100, 3)
        );
        assert_eq!(dir.path("kept").read_dir().unwrap().count(), 3);
        assert!(dir.path(&format!("kept/it.{last}.replay")).exists());
    }
}

#[test]
fn a_hidden_record_leaves_no_file_and_an_unwritable_folder_stops_nothing() {
    for (top, step) in [
        ("replay.keep = 0", MISBEHAVE),
        ("", "{ id = 'it', flat_map = 'm.misbehave', error_input = false }"),
    ] {
        let dir = job("faulty", top, step);
        assert!(dir.run("error\n").ok().json()[0]["replay"].is_null());
        assert!(!dir.path("home/replays").exists());
    }
    let done = job("faulty", "replay.dir = 'job.toml/no'", MISBEHAVE).run("error\n").ok();
    assert_eq!(done.says(&["cannot write a replay file"]).json().len(), 1);
}

#[test]
fn a_file_of_version_1_still_fails_the_same_way() {
    let fixture = repo("tests/data/replays/v1.replay");
    Scratch::default()
        .wasmill(&["replay", fixture.to_str().unwrap()])
        .fails(1, &["the same way: gg"]);
}

/// Its module fails with the frames that it was opened with.
#[test]
fn a_file_of_version_1_still_has_its_state_config_and_named_file() {
    let fixture = repo("tests/data/replays/v1-opened.replay");
    let replayed = Scratch::default()
        .wasmill(&["replay", fixture.to_str().unwrap()])
        .fails(1, &[r#"{"greeting":"hello"}"#, "notefrom a file"]);
    assert!(replayed.stdout.contains("state     k => a\nrecord    k => !\n"), "{replayed:?}");
}

#[test]
fn a_damaged_file_is_refused_with_the_reason() {
    let good = fs::read_to_string(repo("tests/data/replays/v1.replay")).unwrap();
    let with = |pointer: &str, value: Value| {
        let mut json: Value = serde_json::from_str(&good).unwrap();
        *json.pointer_mut(pointer).unwrap() = value;
        json.to_string()
    };
    let dir = Scratch::default();
    for (text, why) in [
        (String::new(), "not a replay file"),
        (good[..good.len() / 2].into(), "damaged"),
        (with("/version", 3.into()), "format version 3"),
        (with("/module/sha256", "0".into()), "recorded hash"),
        (with("/frames", "AAAA".into()), "call cannot be read"),
        (with("/op", 99.into()), "call cannot be read"),
        (with("/function", "other".into()), "no function `other`"),
    ] {
        dir.write("it.replay", text);
        dir.wasmill(&["replay", "it.replay"]).fails(2, &[why]);
    }
    dir.wasmill(&["replay", "/dev/zero"]).fails(2, &["not a replay file"]);
}

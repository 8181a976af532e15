//! A swap that is refused gives its reason, and changes nothing.

use serde_json::{Value, json};

use super::rig::*;
use crate::checkpoints::rig::{events, newest, open};
use crate::sandbox::guest::{Guest, guest};

/// Asserts that the job runs `tally-a`, and has no swap to take back.
#[track_caller]
fn assert_unchanged(job: &Live) {
    let status = job.status();
    let modules = status["modules"].as_array().unwrap();
    assert!(modules.contains(&json!({ "name": "m", "hash": hash("tally-a") })), "{modules:?}");
    job.rollback().fails(1, &["no earlier version"]);
}

#[test]
fn a_module_that_does_not_fit() {
    let mut job = Live::new(ON, COUNTING);
    let fitting = json!({
        "name": "count", "kind": "process", "input": "bytes", "output": "text", "state": "i64",
    });
    let cases: [(Value, &str, &[&str]); 8] = [
        (json!({ "name": "other" }), "", &["has no function `count`"]),
        (json!({ "kind": "flat_map" }), "", &["is a flat_map function, not a process"]),
        (json!({ "input": "text" }), "", &["reads text", "gives i64"]),
        (json!({ "output": "f64" }), "", &["gives text", "gives f64"]),
        (json!({ "outputs": [{ "name": "more", "type": "text" }] }), "", &["named outputs"]),
        (json!({ "state": "json" }), "", &["state type", "`i64`", "`json`"]),
        (json!({ "state_version": 7 }), "", &["of version 1", "state version 7"]),
        (json!({}), "unreachable", &["did not start"]),
    ];
    for (n, (change, open, words)) in cases.into_iter().enumerate() {
        job.answers("x", &[&format!("x\ta:{}", n + 1)]);
        let mut function = fitting.clone();
        function.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let manifest = json!({ "abi": 1, "functions": [function] }).to_string();
        job.dir.write("new.wasm", Guest { manifest: Some(&manifest), open, ..guest("") }.wasm());
        job.dir.wasmill(&["swap", "job", "m", "new.wasm"]).fails(1, words).says(&["not swapped"]);
    }
    job.answers("x", &["x\ta:9"]);
    assert_unchanged(&job);
    assert!(job.status()["swaps"][0]["refused"].as_str().unwrap().contains("did not start"));
    assert_eq!(open(&newest(&job.dir)).modules, []);
}

#[test]
fn a_module_that_cannot_read_the_state_with_both_versions_named() {
    let dir = folder(OFF, COUNTING);
    rebuild(&dir, "counter-v1");
    let mut job = Live::start(dir, RUN);
    job.swap("counter-v2").ok();
    job.answers("x", &["x\tv2:1"]);
    let words = ["state of version 2", "state version 1"];
    job.swap("counter-v1").fails(1, &words);
    job.rollback().fails(1, &words);
    job.answers("x", &["x\tv2:2"]);
}

#[test]
fn mistakes_in_the_command() {
    let mut job = Live::new(OFF, STAMPING);
    let dir = &job.dir;
    dir.wasmill(&["swap", "job", "mm", "m.wasm"]).fails(2, &["no module `mm`"]);
    dir.wasmill(&["rollback", "job", "mm"]).fails(2, &["no module `mm`"]);
    dir.wasmill(&["swap", "job", "m", "absent.wasm"]).fails(2, &["absent.wasm"]);
    dir.wasmill(&["swap", "job", "m", "job.toml"]).fails(2, &["a text file"]);
    swap(dir, "tally-b", &["--config", "out.note=x"]).fails(2, &["`out`", "stamp"]);
    swap(dir, "tally-b", &["--config", "note"]).fails(2, &["STEP.KEY=VALUE"]);
    swap(dir, "tally-b", &["--file", "note=absent.txt"]).fails(2, &["absent.txt"]);
    swap(dir, "tally-b", &["--config", "stamp.nose=x"]).fails(1, &["did not start", "nose"]);
    job.answers("x", &["x/a"]);
    assert_unchanged(&job);
}

#[test]
fn a_function_that_fails_on_recent_records() {
    for (line, why) in [("error", "b objects"), ("panic", "b panics"), ("spin", "timeout")] {
        let mut job = Live::new(OFF, STAMPING);
        job.answers(line, &[&format!("{line}/a")]);
        job.swap("tally-b").fails(1, &["step `stamp`", "recent records", why]);
        job.answers("x\ny", &["x/a", "y/a"]);
        assert_unchanged(&job);
    }
}

#[test]
fn where_errors_are_read_only_failing_on_every_recent_record_refuses() {
    let stamp = STAMP.replace(" }", ", parallelism = 1 }");
    let mut job =
        Live::new(OFF, &[IN, &stamp, PRINT, "{ input = 'stamp.errors', sink = 'discard' }"]);
    job.answers("error", &["error/a"]);
    job.swap("tally-b").fails(1, &["b objects"]);
    job.answers("x", &["x/a"]);
    job.swap("tally-b").ok();
    job.answers("error\ny", &["y/b"]);
}

#[test]
fn the_reason_keeps_hidden_input_hidden() {
    let mut job = Live::new(OFF, &[IN, &STAMP.replace(" }", ", error_input = false }"), PRINT]);
    job.answers("error", &["error/a"]);
    let refusal = job.swap("tally-b").fails(1, &["`error_input` hides"]);
    assert!(!refusal.stderr.contains("b objects"), "{}", refusal.stderr);
}

/// `tally-b` cannot migrate a total of -1, -2 or -3, and multiplies the others by 100.
#[test]
fn a_migration_that_fails_on_one_subtask_leaves_all_on_the_old_version() {
    for (checkpoints, bad, why) in
        [(OFF, -1, "b objects"), (ON, -2, "b panics"), (OFF, -3, "timeout")]
    {
        let mut job =
            Live::new(checkpoints, &[IN, PARSE, "{ id = 'total', reduce = 'm.add' }", PRINT]);
        let users = ["p", "q", "r", "s", "t", "u", "v", "w"];
        let add_one_to_each = |job: &mut Live, total: i64| {
            let expected = users.map(|user| format!("{user}\t{total}"));
            job.answers(
                &events(&users.map(|user| (user, 1, 0))),
                &expected.each_ref().map(String::as_str),
            );
        };
        add_one_to_each(&mut job, 1);
        job.answers(&events(&[("bad", bad, 0)]), &[&format!("bad\t{bad}")]);
        job.swap("tally-b").fails(1, &["migrating from state version 1 to 2", why]);
        add_one_to_each(&mut job, 2);
        assert_unchanged(&job);

        // Without the obstacle the same swap goes through, so the refusal left no trace.
        job.answers(&events(&[("bad", -bad, 0)]), &["bad\t0"]);
        job.swap("tally-b").ok();
        add_one_to_each(&mut job, 300);
    }
}

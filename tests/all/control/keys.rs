//! A key function that takes over from another must give the same keys.

use std::fs;

use wasmill_tests::{Scratch, wasm};

use super::rig::*;
use crate::checkpoints::rig::newest;
use crate::sandbox::guest::{Guest, frame, guest};

const KEYED: &str = "{ id = 'count', key_by = { function = 'm.f' }, reduce = 'count' }";
const OTHER_KEYS: &[&str] = &["step `count`", "gives other keys"];

/// Writes a key function whose key is the record, or `key` for one that starts with `!`.
fn write_module(dir: &Scratch, name: &str, key: &str) {
    let answer = frame(wasmill_abi::Tag::RECORD, 0, key.len());
    // The name makes each module differ from the others.
    let text = format!("{key} {name}");
    dir.write(name, Guest { text: text.as_bytes(), ..guest(&answer) }.wasm());
}

fn start(top: &str, step: &str, args: &[&str]) -> Live {
    let dir = folder(top, &[IN, step, PRINT]);
    write_module(&dir, "m.wasm", "old");
    write_module(&dir, "same.wasm", "old");
    write_module(&dir, "other.wasm", "new");
    Live::start(dir, args)
}

fn swap_to(job: &Live, file: &str) -> wasmill_tests::Finished {
    job.dir.wasmill(&["swap", "job", "m", file])
}

#[test]
fn a_swap_is_refused_however_long_ago_or_late_the_record_that_differs_came() {
    // More keys than a sample holds, for a record that comes last.
    let many: String = (0..3000).map(|n| format!("k{n}\n")).collect();
    for input in [format!("!\n{}", keys(3000)), many] {
        let mut job = start(OFF, KEYED, RUN);
        job.run.send(&input);
        let lines = input.lines().count();
        job.run.wait_for(|output| output.lines().count() == lines);
        if !input.starts_with('!') {
            job.run.send("!\n");
        }
        job.run.wait_for(|output| output.contains("old\t1\n"));
        swap_to(&job, "other.wasm").fails(1, OTHER_KEYS).says(&["`new`", "`old`"]);
        swap_to(&job, "same.wasm").ok();
        job.run.send("!\n");
        job.run.wait_for(|output| output.contains("old\t2\n"));
    }
}

#[test]
fn a_swap_of_the_config_alone_is_checked_too() {
    let dir = folder(OFF, &[IN, &KEYED.replace("m.f", "m.stamp"), PRINT]);
    let mut job = Live::start(dir, RUN);
    job.answers("x", &["x/a\t1"]);
    swap(&job.dir, "tally-a", &["--config", "count.note=+"]).fails(1, OTHER_KEYS);
    job.answers("x", &["x/a\t2"]);
}

#[test]
fn a_rollback_is_refused_once_the_new_function_has_given_another_key() {
    let mut job = start(OFF, KEYED, RUN);
    job.answers("x", &["x\t1"]);
    swap_to(&job, "other.wasm").ok();
    job.answers("!", &["new\t1"]);
    job.rollback().fails(1, OTHER_KEYS);
    job.answers("!", &["new\t2"]);
}

#[test]
fn a_resume_with_a_changed_file_and_a_swap_after_a_resume_are_checked() {
    for args in [RUN, &["run", "job.toml", "--workers", "2"]] {
        let mut job = start(ON, KEYED, args);
        job.answers("x\n!", &["x\t1", "old\t1"]);
        job.dir.wasmill(&["stop", "job"]).ok();
        let dir = job.crash();
        fs::copy(dir.path("other.wasm"), dir.path("m.wasm")).unwrap();
        dir.wasmill(args).fails(1, OTHER_KEYS).says(&["cannot restore"]);

        fs::copy(dir.path("same.wasm"), dir.path("m.wasm")).unwrap();
        let mut job = Live::start(dir, &[args, &["-p", "3"]].concat());
        swap_to(&job, "other.wasm").fails(1, OTHER_KEYS);
        job.answers("!", &["old\t2"]);
    }
}

#[test]
fn hidden_records_are_in_no_refusal_and_no_checkpoint() {
    let mut job = start(ON, &KEYED.replace("'count' }", "'count', error_input = false }"), RUN);
    job.answers("!private", &["old\t1"]);
    let refusal = swap_to(&job, "other.wasm").fails(1, OTHER_KEYS);
    assert!(!refusal.stderr.contains("`old`"), "{}", refusal.stderr);
    job.dir.wasmill(&["stop", "job"]).ok();
    assert!(!String::from_utf8_lossy(&fs::read(newest(&job.dir)).unwrap()).contains("private"));
}

#[test]
fn a_case_is_refused_the_same_swap() {
    let dir = Scratch::default();
    let case = format!(
        "modules.m.path = {:?}\n[[case]]\nname = 'keys'
        step = {{ key_by = {{ function = 'm.stamp' }}, reduce = 'count' }}
        script = [{{ send = 'x' }}, {{ restart = true }}, {{ swap = {:?} }},
          {{ expect_error = 'gives other keys' }}]",
        wasm("tally-a"),
        wasm("tally-b")
    );
    dir.write("a.test.toml", case);
    dir.wasmill(&["test"]).ok();
}

//! Signals, and the end of input.

use std::io::{PipeReader, Read};

use rustix::process::Signal;
use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;

fn turn_checkpoints_off(dir: &Scratch) {
    dir.write("job.toml", dir.read("job.toml").split_once('\n').unwrap().1);
}

#[test]
fn a_signal_commits_what_was_read_and_leaves_windows_open() {
    for signal in [Signal::INT, Signal::TERM] {
        let dir = fed_job(NEVER, &[WINDOW, OUT]);
        let mut running = feed(&dir, RUN, &[("a", 1, 1000), ("a", 2, 11_000)]);
        running.signal(signal);
        running.wait().ok();
        assert_eq!(dir.read("out.txt"), "a\t1\n");
        assert!(!open(&newest(&dir)).terminal);
        // Had the stop moved the watermark, this would be late.
        dir.run(events(&[("a", 3, 12_000)])).ok();
        assert_eq!(dir.read("out.txt"), "a\t1\na\t5\n");
    }
}

#[test]
fn without_checkpoints_a_signal_drains() {
    for signal in [Signal::INT, Signal::TERM] {
        let dir = fed_job(NEVER, &[WINDOW, OUT]);
        turn_checkpoints_off(&dir);
        let mut running = feed(&dir, RUN, &[("a", 1, 1000), ("a", 2, 11_000)]);
        running.signal(signal);
        running.wait().ok();
        assert_eq!(dir.read("out.txt"), "a\t1\na\t2\n");
        assert!(!dir.path("state").exists());
    }
}

#[test]
fn a_job_without_checkpoints_can_still_restore_one() {
    let dir = fed_job(NEVER, &[WINDOW, OUT]);
    feed_and_stop(&dir, &[("a", 1, 1000), ("a", 2, 11_000)]);
    let before = checkpoints(&dir);
    turn_checkpoints_off(&dir);
    feed(&dir, &["run", "job.toml", "--restore", "state"], &[("a", 3, 12_000)]).finish().ok();
    assert_eq!((dir.read("out.txt"), checkpoints(&dir)), ("a\t1\na\t5\n".into(), before));
}

#[test]
fn a_stop_inside_a_line_makes_no_record_of_it() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    let mut running = dir.spawn(RUN);
    running.send(events(&[("a", 1, 0)]) + r#"{"user":"a","amo"#);
    running.wait_for(|echo| !echo.is_empty());
    stop(running);
    assert_eq!(dir.read("out.txt"), "a\t1\n");
}

/// A job that has been sent `signal` while its standard output takes no more. The first byte of
/// that has been read.
fn stopping_while_stuck(dir: &Scratch, signal: Signal) -> (Running, PipeReader) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut running = Running::spawn_into(dir.command(RUN), writer);
    reader.read_exact(&mut [0]).unwrap();
    running.signal(signal);
    wait_until("the job is stopping", || running.stderr().contains("stopping"));
    (running, reader)
}

const RATE: &str = ", rate = 200";

/// Its first lines are more than a pipe and the job's buffers hold. At [`RATE`] the rest outlasts
/// any test.
fn job_with_much_to_say() -> (Scratch, String) {
    let source = format!(r#"{{ source = "file", path = "in.txt"{RATE} }}"#);
    let dir = job(OFTEN, &[&source, r#"{ sink = "stdout", chain = false }"#]);
    let input = ("x".repeat(2 << 20) + "\n").repeat(4) + &numbers(50_000);
    dir.write("in.txt", &input);
    (dir, input)
}

fn output_at_full_speed(dir: &Scratch) -> String {
    dir.write("job.toml", dir.read("job.toml").replace(RATE, ""));
    dir.wasmill(RUN).ok().stdout
}

#[test]
fn a_stop_under_backpressure_loses_and_repeats_nothing() {
    let (dir, input) = job_with_much_to_say();
    let (running, mut reader) = stopping_while_stuck(&dir, Signal::INT);
    let mut output = String::from("x");
    reader.read_to_string(&mut output).unwrap();
    running.wait().ok();
    output += &output_at_full_speed(&dir);
    assert!(output == input, "{} bytes of {}", output.len(), input.len());
}

#[test]
fn a_second_signal_ends_the_job_at_once() {
    for (signal, code, checkpoints_on) in [(Signal::INT, 130, true), (Signal::TERM, 143, false)] {
        let (dir, input) = job_with_much_to_say();
        if !checkpoints_on {
            turn_checkpoints_off(&dir);
        }
        let (mut running, _unread) = stopping_while_stuck(&dir, signal);
        running.signal(signal);
        assert_eq!(running.wait().code, Some(code));
        // No checkpoint may have passed output that never left.
        assert!(output_at_full_speed(&dir) == input);
    }
}

#[test]
fn the_end_of_input_is_terminal_and_running_again_needs_fresh() {
    let dir = fed_job(NEVER, &[WINDOW, &OUT.replace(" }", r#", mode = "overwrite" }"#)]);
    dir.run(events(&[("a", 1, 50_000)])).ok();
    assert!(open(&newest(&dir)).terminal);
    for args in [RUN, &["run", "job.toml", "--restore", "state"]] {
        dir.wasmill(args).fails(1, &["has already finished", "--fresh"]);
        assert_eq!(dir.read("out.txt"), "a\t1\n");
    }
    feed(&dir, FRESH, &[("a", 2, 0)]).finish().ok();
    assert_eq!(dir.read("out.txt"), "a\t2\n");
}

#[test]
fn a_drain_is_terminal_too() {
    let dir = Scratch::default();
    dir.write("in.txt", numbers(10_000));
    write_copy_job(&dir, OFTEN, "in.txt", 50);
    let job = wasmill::Job::from_file(dir.path("job.toml")).unwrap();
    let running = job.start(wasmill::Start::Resume).unwrap();
    wait_until("there is output", || !dir.read("out.txt").is_empty());
    running.control().drain();
    running.wait().unwrap();
    assert!(open(&newest(&dir)).terminal);
    assert!(dir.read("out.txt").len() < numbers(10_000).len());
    assert!(dir.path("state/finished").exists());
}

#[test]
fn a_drain_that_comes_after_a_stop_says_that_it_did_not_drain() {
    let (dir, _) = job_with_much_to_say();
    let (running, mut reader) = stopping_while_stuck(&dir, Signal::TERM);
    let drain = dir.spawn(&["stop", "job", "--drain"]);
    wait_until("the job has the request", || running.stderr().contains("stopping already"));
    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    running.wait().ok();
    drain.wait().fails(1, &["has left its windows open"]);
    assert!(!open(&newest(&dir)).terminal);
}

#[test]
fn a_window_that_fired_at_the_end_of_its_input_does_not_fire_again_after_a_resume() {
    let steps = [
        "{ id = 'in', source = 'file', path = 'in/*.jsonl', event_time = { field = 'at' } }",
        "{ id = 'n', key_by = { field = 'k' }, window = { tumbling = '1m' }, reduce = 'count' }",
        "{ id = 'out', sink = 'file', path = 'out.txt' }",
        "{ id = 'other', source = 'stdin' }",
        "{ sink = 'discard' }",
    ];
    let dir = job(OFTEN, &steps);
    let add = |file, time| dir.write(file, format!(r#"{{"k":"a","at":"2026-03-04T{time}Z"}}"#));
    for (file, time, output) in
        [("in/1.jsonl", "10:00:10", "a\t1\n"), ("in/2.jsonl", "10:01:10", "a\t1\na\t1\n")]
    {
        add(file, time);
        let running = dir.spawn(RUN);
        wait_until("the window has fired", || dir.read("out.txt") == output);
        stop(running);
    }
    add("in/3.jsonl", "10:01:20");
    dir.run("").fails(1, &["late", "3.jsonl"]);
    assert_eq!(dir.read("out.txt"), "a\t1\na\t1\n");
}

#[test]
fn a_checkpoint_number_that_would_wrap_is_refused() {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    let name = format!("checkpoint-{}.wmc", u64::MAX);
    dir.write(&format!("state/{name}"), "");
    dir.wasmill(FRESH).fails(1, &[&name, "rename it"]);
}

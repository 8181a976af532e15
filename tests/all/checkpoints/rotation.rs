//! Output files that others rotate, delete or write to, while the job runs or between two runs.

use std::fs;

use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;
use crate::formats::{COMPRESSORS, compress};

const CHECKPOINTS: &str = r#"checkpoint = { dir = "state", every = "5ms" }"#;
const LAST_ONLY: &str = r#"checkpoint = { dir = "state", every = "1h" }"#;

/// A job that copies JSON from stdin to `out.csv`, and echoes it.
fn copying(settings: &str, mode: &str) -> String {
    format!(
        r#"{settings}
        step = [
            {{ id = "in", source = "stdin", format = "jsonl" }},
            {{ sink = "stdout" }},
            {{ id = "out", sink = "file", path = "out.csv", mode = "{mode}", bom = false }},
        ]"#
    )
}

#[track_caller]
fn send(job: &mut Running, n: u32) {
    let line = format!("{{\"n\":{n}}}\n");
    job.send(&line);
    job.wait_for(|echo| echo.ends_with(&line));
}

#[track_caller]
fn await_output(dir: &Scratch, text: &str) {
    wait_until(&format!("the output is {text:?}"), || dir.read("out.csv") == text);
}

/// One run that copies `n`, and stops.
#[track_caller]
fn copy_one(dir: &Scratch, n: u32) {
    let mut job = dir.spawn(RUN);
    send(&mut job, n);
    stop(job);
}

fn rename(dir: &Scratch) {
    fs::rename(dir.path("out.csv"), dir.path("out.csv.1")).unwrap();
}

fn rename_and_create(dir: &Scratch) {
    rename(dir);
    fs::File::options().create(true).append(true).open(dir.path("out.csv")).unwrap();
}

fn copy_and_truncate(dir: &Scratch) {
    fs::copy(dir.path("out.csv"), dir.path("out.csv.1")).unwrap();
    dir.write("out.csv", "");
}

fn delete(dir: &Scratch) {
    dir.write("out.csv.1", dir.read("out.csv"));
    fs::remove_file(dir.path("out.csv")).unwrap();
}

#[test]
fn a_running_job_goes_on_in_a_new_file_with_a_header() {
    for settings in ["", CHECKPOINTS] {
        for rotate in [rename, rename_and_create, copy_and_truncate, delete] {
            let dir = Scratch::with_job(&[], &copying(settings, "create"));
            let mut job = dir.spawn(RUN);
            send(&mut job, 1);
            await_output(&dir, "n\n1\n");
            rotate(&dir);
            send(&mut job, 2);
            await_output(&dir, "n\n2\n");
            assert_eq!(dir.read("out.csv.1"), "n\n1\n");
            if !settings.is_empty() {
                fs::remove_file(dir.path("out.csv.1")).unwrap();
                kill(job);
                copy_one(&dir, 3);
                assert_eq!(dir.read("out.csv"), "n\n2\n3\n");
            }
        }
    }
}

#[test]
fn a_file_that_is_deleted_with_nothing_more_to_write_does_not_keep_the_job_from_resuming() {
    let dir = Scratch::with_job(&[], &copying(LAST_ONLY, "create"));
    copy_one(&dir, 1);
    let before = newest_id(&dir);
    let job = dir.spawn(RUN);
    wait_until("it has resumed", || newest_id(&dir) > before);
    fs::remove_file(dir.path("out.csv")).unwrap();
    stop(job);
    copy_one(&dir, 2);
    assert_eq!(dir.read("out.csv"), "n\n2\n");
}

#[test]
fn a_file_that_is_rotated_between_runs_is_neither_repeated_nor_left_short() {
    // What the file had when the job died, and what the next one must get of the last commit.
    let after_one = [("n\n1\n", "n\n"), ("n\n1", "n\n1\n")];
    let after_two = [("n\n1\n2\n", "n\n"), ("n\n1\n2", "n\n2\n"), ("n\n1\n", "n\n2\n")];
    for (runs, cases) in [(1, &after_one[..]), (2, &after_two)] {
        for (old, new) in cases {
            for rotate in [rename, copy_and_truncate] {
                let dir = Scratch::with_job(&[], &copying(LAST_ONLY, "create"));
                (1..=runs).for_each(|n| copy_one(&dir, n));
                dir.write("out.csv", old);
                rotate(&dir);
                copy_one(&dir, 9);
                assert_eq!(dir.read("out.csv"), format!("{new}9\n"), "after {old:?}");
                assert_eq!(dir.read("out.csv.1"), *old);
            }
        }
    }
}

#[test]
fn a_file_that_is_rotated_and_compressed_between_runs_is_known_in_its_archive() {
    for (program, ending) in COMPRESSORS {
        for (old, new) in [("n\n1\n2\n", "n\n9\n"), ("n\n1\n", "n\n2\n9\n")] {
            let dir = Scratch::with_job(&[], &copying(LAST_ONLY, "create"));
            (1..=2).for_each(|n| copy_one(&dir, n));
            dir.write(&format!("out.csv.1.{ending}"), compress(program, old));
            fs::remove_file(dir.path("out.csv")).unwrap();
            copy_one(&dir, 9);
            assert_eq!(dir.read("out.csv"), new, "{program}");
        }
    }
}

#[test]
fn an_equal_file_of_an_earlier_run_is_no_rotation() {
    let dir = Scratch::with_job(&[], &copying(LAST_ONLY, "create"));
    dir.write("out.csv.1", "n\n1\n");
    let earlier = fs::File::open(dir.path("out.csv.1")).unwrap();
    earlier.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    copy_one(&dir, 1);
    // As if the job had died before its commit.
    dir.write("out.csv", "");
    copy_one(&dir, 2);
    assert_eq!(dir.read("out.csv"), "n\n1\n2\n");
}

#[test]
fn a_second_job_on_the_same_file_is_refused_and_changes_nothing() {
    for settings in ["", CHECKPOINTS] {
        let dir = Scratch::with_job(&[], &copying(settings, "create"));
        let mut job = dir.spawn(RUN);
        send(&mut job, 1);
        await_output(&dir, "n\n1\n");
        for mode in ["append", "overwrite"] {
            dir.write("other.toml", copying("", mode));
            dir.wasmill(&["run", "other.toml"]).fails(1, &["out.csv", "another job is writing"]);
        }
        send(&mut job, 2);
        job.finish().ok();
        assert_eq!(dir.read("out.csv"), "n\n1\n2\n");
    }
}

#[test]
fn a_change_by_another_program_fails_the_job_unless_the_file_is_a_plain_log() {
    for (settings, mode, changed, is_harmless) in [
        ("", "create", "n\n1\n7\n", false),
        ("", "create", "n\n", false),
        (CHECKPOINTS, "append", "n\n1\n7\n", false),
        ("", "append", "n\n1\n7\n", true),
    ] {
        let dir = Scratch::with_job(&[], &copying(settings, mode));
        let mut job = dir.spawn(RUN);
        send(&mut job, 1);
        await_output(&dir, "n\n1\n");
        dir.write("edited", changed);
        fs::rename(dir.path("edited"), dir.path("out.csv")).unwrap();
        job.send("{\"n\":2}\n");
        if is_harmless {
            job.finish().ok();
            assert_eq!(dir.read("out.csv"), format!("{changed}2\n"));
        } else {
            job.finish().fails(1, &["step `out`", "out.csv", "another program has changed it"]);
            assert_eq!(dir.read("out.csv"), changed);
        }
    }
}

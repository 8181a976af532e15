//! Input files that change, or stay the same, between a checkpoint and its restore.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use wasmill_tests::Scratch;

use super::rig::*;

const LINES: usize = 10_000;

/// A job that has copied a little of `path`, in which `file` has [`LINES`] numbers.
fn partly_copied(path: &str, file: &str) -> Scratch {
    let dir = Scratch::default();
    dir.write(file, numbers(LINES));
    copy_a_little(&dir, path);
    dir
}

#[test]
fn a_changed_file_is_refused_until_it_is_put_back() {
    let dir = partly_copied("in.txt", "in.txt");
    let (original, written) = (numbers(LINES), dir.read("out.txt"));
    let modified = dir.path("in.txt").metadata().unwrap().modified().unwrap();
    for changed in [original.replace("9998", "8999"), numbers(LINES + 1), numbers(LINES - 1)] {
        dir.write("in.txt", changed);
        File::open(dir.path("in.txt")).unwrap().set_modified(modified).unwrap();
        dir.wasmill(RUN).fails(1, &["step `in`", "in.txt has changed", "--fresh"]);
        assert_eq!(dir.read("out.txt"), written);
    }
    dir.write("in.txt", &original);
    dir.wasmill(RUN).ok();
    assert_eq!(dir.read("out.txt"), original);
}

#[test]
fn a_file_too_large_to_hash_is_known_by_its_time_and_a_sample() {
    let dir = Scratch::default();
    dir.write("in.txt", numbers(LINES));
    let file = File::options().write(true).open(dir.path("in.txt")).unwrap();
    file.set_len(65 << 20).unwrap();
    copy_a_little(&dir, "in.txt");
    let modified = file.metadata().unwrap().modified().unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    dir.wasmill(RUN).fails(1, &["in.txt has changed"]);
    file.write_all_at(b"9", 0).unwrap();
    file.set_modified(modified).unwrap();
    dir.wasmill(RUN).fails(1, &["in.txt has changed"]);
}

#[test]
fn a_file_that_has_left_its_folder_is_refused() {
    let dir = partly_copied("in", "in/a.txt");
    fs::rename(dir.path("in/a.txt"), dir.path("in/b.txt")).unwrap();
    dir.wasmill(RUN).fails(1, &["in/a.txt", "no longer"]);
}

#[test]
fn a_file_that_is_new_in_the_folder_is_read_too() {
    let dir = partly_copied("in", "in/b.txt");
    dir.write("in/a.txt", "new\n");
    dir.wasmill(RUN).ok().says(&["in/a.txt is new"]);
    assert_eq!(sorted(&dir.read("out.txt")), sorted(&(numbers(LINES) + "new\n")));
}

#[test]
fn a_checkpoint_folder_among_the_input_is_not_read() {
    let dir = partly_copied("state", "state/a.txt");
    dir.wasmill(RUN).ok();
    assert_eq!(dir.read("out.txt"), numbers(LINES));
}

#[test]
fn a_jobs_folder_may_be_moved_and_run_from_anywhere() {
    let (dir, elsewhere) = (partly_copied("in.txt", "in.txt"), Scratch::default());
    copy_folder(&dir.path(""), &elsewhere.path("moved"));
    elsewhere.wasmill(&["run", "moved/job.toml"]).ok().says(&["resuming"]);
    assert_eq!(elsewhere.read("moved/out.txt"), numbers(LINES));
}

#[test]
fn the_rest_of_a_large_file_is_split_anew_among_more_subtasks() {
    let dir = Scratch::default();
    let line = |n: usize| format!("{n}{}\r\n", "é".repeat(n % 1400));
    let input: String = (0..LINES).map(line).collect();
    assert!(input.len() > 13_000_000);
    dir.write("in.txt", input.trim_end());
    copy_a_little(&dir, "in.txt");
    write_copy_job(&dir, NEVER, "in.txt", 50);
    let running = dir.spawn(&["run", "job.toml", "-p", "3"]);
    wasmill_tests::wait_until("it resumes", || running.stderr().contains("resuming"));
    stop(running);
    let source = open(&newest(&dir)).steps.into_iter().find(|step| step.id == "in").unwrap();
    let splits = source.chunks.iter().map(|chunk| {
        let saved: serde_json::Value = serde_json::from_slice(&chunk.bytes).unwrap();
        saved["splits"].as_array().unwrap().len()
    });
    assert_eq!(splits.collect::<Vec<_>>(), [1, 1, 1]);

    write_copy_job(&dir, NEVER, "in.txt", 100_000_000);
    dir.wasmill(&["run", "job.toml", "-p", "2"]).ok();
    assert!(sorted(&dir.read("out.txt")) == sorted(&input));
}

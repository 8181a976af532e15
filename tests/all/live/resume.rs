//! What happens to followed files while the job is down.

use super::rig::*;
use crate::checkpoints::rig::{kill, newest_id};

/// A job that has read `one` from `app.log`, and stopped.
fn stopped(path: &str) -> Scratch {
    let dir = printing(CHECKPOINT, &followed(path), "");
    dir.write("app.log", "one\ntw");
    assert_prints(dir.spawn(RUN), &["one"]);
    dir
}

#[test]
fn a_rotation_meanwhile_loses_nothing() {
    for rotate in [rename, copy_and_truncate] {
        for path in ["app.log", "app.log*"] {
            let dir = stopped(path);
            append(&dir, "app.log", "o\n");
            rotate(&dir, "app.log", "app.log.1");
            append(&dir, "app.log", "three is longer\n");
            let log = assert_prints(dir.spawn(RUN), &["two", "three is longer"]);
            assert!(!log.contains("lost"), "{log}");
        }
    }
}

#[test]
fn the_checkpoint_of_the_start_knows_the_files() {
    let dir = printing(CHECKPOINT, &followed("app.log"), "");
    dir.write("app.log", "one\n");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "one");
    wait_until("there is a checkpoint", || newest_id(&dir) > 0);
    kill(job);
    append(&dir, "app.log", "two\n");
    rename(&dir, "app.log", "app.log.1");
    dir.write("app.log", "three\n");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "three");
    assert!(stop(job).stdout.ends_with("two\nthree\n"));
}

#[test]
fn unread_lines_that_are_gone_stop_the_job() {
    let dir = stopped("app.log");
    fs::remove_file(dir.path("app.log")).unwrap();
    dir.write("app.log", "new, and perhaps on the same inode\n");
    let words = ["app.log", "its last 2 bytes", "`allow_loss = true`"];
    assert_eq!(dir.run("").fails(1, &words).stdout, "");

    let job = dir.read("job.toml");
    dir.write("job.toml", job.replace("follow = true", "follow = true, allow_loss = true"));
    let log = assert_prints(dir.spawn(RUN), &["new, and perhaps on the same inode"]);
    assert!(log.contains("its last 2 bytes"), "{log}");

    dir.write("job.toml", job);
    dir.write("app.log", "newer\n");
    let log = assert_prints(dir.spawn(RUN), &["newer"]);
    assert!(log.contains("app.log was truncated since the checkpoint"), "{log}");
}

#[test]
fn a_file_that_passed_unseen_is_read() {
    let dir = stopped("app.log");
    append(&dir, "app.log", "o\n");
    rename(&dir, "app.log", "app.log.2");
    dir.write("app.log.1", "unseen\n");
    dir.write("app.log", "three\n");
    assert_prints(dir.spawn(RUN), &["two", "unseen", "three"]);
}

#[test]
fn a_log_that_was_empty_may_have_been_rotated() {
    let dir = printing(CHECKPOINT, &followed("*.log"), "");
    dir.write("app.log", "");
    dir.write("other.log", "seen\n");
    assert_prints(dir.spawn(RUN), &["seen"]);
    append(&dir, "app.log", "one\n");
    copy_and_truncate(&dir, "app.log", "app.log.1");
    append(&dir, "app.log", "two\n");
    assert_prints(dir.spawn(RUN), &["one", "two"]);
}

#[test]
fn the_target_of_a_link_is_followed_through_rotation() {
    for rotate in [rename, copy_and_truncate] {
        let dir = printing(CHECKPOINT, &followed("links/*.log"), "");
        dir.write("pods/0.log", "one\n");
        fs::create_dir(dir.path("links")).unwrap();
        std::os::unix::fs::symlink("../pods/0.log", dir.path("links/web.log")).unwrap();
        assert_prints(dir.spawn(RUN), &["one"]);
        for (line, name) in
            [("two\n", "0.log.20260304-100000"), ("three\n", "0.log.20260304-110000")]
        {
            append(&dir, "pods/0.log", line);
            rotate(&dir, "pods/0.log", &format!("pods/{name}"));
        }
        append(&dir, "pods/0.log", "four\n");
        assert_prints(dir.spawn(RUN), &["two", "three", "four"]);
    }
}

#[test]
fn a_replaced_file_goes_on_though_its_inode_is_now_in_another_folder() {
    let dir = printing(CHECKPOINT, &followed("in"), "");
    dir.write("in/a/app.log", "one\n");
    assert_prints(dir.spawn(RUN), &["one"]);
    // As if the number had been used again, which no test can ask a file system for.
    fs::create_dir(dir.path("in/b")).unwrap();
    rename(&dir, "in/a/app.log", "in/b/other.log");
    dir.write("in/b/other.log", "other\n");
    dir.write("in/a/app.log", "one\ntwo\n");
    assert_prints(dir.spawn(RUN), &["two", "other"]);
}

#[test]
fn a_resume_finds_the_same_rows_though_it_sees_more_of_the_file() {
    let dir = printing(CHECKPOINT, &followed("*.log"), "");
    dir.write("a.log", "10%\r50%\r9");
    dir.write("b.log", "seen\n");
    assert_prints(dir.spawn(RUN), &["seen"]);
    append(&dir, "a.log", "9%\ndone\n");
    assert_prints(dir.spawn(RUN), &["10%\\r50%\\r99%", "done"]);

    let dir = printing(CHECKPOINT, &followed("in.json"), "");
    dir.write("in.json", r#"[{"n":1},"#);
    assert_prints(dir.spawn(RUN), &[r#"{"n":1}"#]);
    append(&dir, "in.json", "{\"n\":2}]\n[{\"n\":3}]\n");
    assert_prints(dir.spawn(RUN), &[r#"{"n":2}"#, r#"{"n":3}"#]);
}

#[test]
fn a_failed_record_has_its_line_after_resumes() {
    let errors = ERRORS.replace("sink = 'file', path = 'errors.jsonl'", "sink = 'stdout'");
    let dir = printing(CHECKPOINT, &followed("in.jsonl"), &errors);
    for line in ["1", "2", "3"] {
        append(&dir, "in.jsonl", format!("\n{line}\n"));
        assert_prints(dir.spawn(RUN), &[line]);
    }
    append(&dir, "in.jsonl", "bad\n");
    dir.spawn(RUN).wait_for(|out| out.contains(r#""source":"in.jsonl","line":7"#));
}

#[test]
fn follow_cannot_be_switched_on_a_resume() {
    let dir = stopped("app.log");
    dir.write("job.toml", dir.read("job.toml").replace("follow = true", "follow = false"));
    dir.run("").fails(1, &["with `follow`", "--fresh"]);
}

//! What happens to followed files while the job is down.

use super::rig::*;

const CHECKPOINT: &str = "checkpoint = { dir = 'state', every = '1h' }";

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
fn what_is_gone_is_told() {
    let dir = stopped("app.log");
    fs::remove_file(dir.path("app.log")).unwrap();
    dir.write("app.log", "new, and perhaps on the same inode\n");
    let log = assert_prints(dir.spawn(RUN), &["new, and perhaps on the same inode"]);
    assert!(log.contains("at least 2 unread bytes of it are lost"), "{log}");

    dir.write("app.log", "newer\n");
    let log = assert_prints(dir.spawn(RUN), &["newer"]);
    assert!(log.contains("app.log was truncated since the checkpoint"), "{log}");
}

#[test]
fn a_file_that_passed_unseen_is_named() {
    let dir = stopped("app.log");
    rename(&dir, "app.log", "app.log.2");
    dir.write("app.log.1", "unseen\n");
    dir.write("app.log", "three\n");
    let log = assert_prints(dir.spawn(RUN), &["three"]);
    assert!(log.contains("app.log.1 seems to have been rotated out of app.log unseen"), "{log}");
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

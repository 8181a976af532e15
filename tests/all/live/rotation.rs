//! Rotation and truncation under a running job.

use super::rig::*;

/// A job that has read `one` from `app.log`.
fn started(path: &str) -> (Scratch, Running) {
    let dir = following(path);
    dir.write("app.log", "one\n");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "one");
    (dir, job)
}

#[test]
fn a_renamed_file_is_read_to_its_end_and_once() {
    for path in ["app.log", "app.log*"] {
        let (dir, mut job) = started(path);
        append(&dir, "app.log", "two\n");
        rename(&dir, "app.log", "app.log.1");
        dir.write("app.log", "three\n");
        await_line(&mut job, "three");
        append(&dir, "app.log.1", "late\n");
        assert_prints(job, &["one", "two", "three", "late"]);
    }
}

#[test]
fn a_deleted_file_is_read_to_its_end() {
    let (dir, mut job) = started("app.log");
    append(&dir, "app.log", "two\nlast");
    fs::remove_file(dir.path("app.log")).unwrap();
    await_line(&mut job, "last");
    dir.write("app.log", "one\nagain\n");
    assert_prints(job, &["one", "two", "last", "one", "again"]);
}

#[test]
fn a_copy_gives_what_the_truncation_took() {
    for path in ["app.log", "app.log*"] {
        let (dir, job) = started(path);
        append(&dir, "app.log", "two\n");
        copy_and_truncate(&dir, "app.log", "app.log.1");
        append(&dir, "app.log", "a longer line than those\n");
        assert_prints(job, &["one", "two", "a longer line than those"]);
    }
}

#[test]
fn a_copy_that_lacks_the_last_lines_is_not_read_again() {
    let (dir, mut job) = started("app.log*");
    fs::copy(dir.path("app.log"), dir.path("app.log.1")).unwrap();
    // The survey that finds the second line began after the copy was made.
    for line in ["two", "three"] {
        append(&dir, "app.log", format!("{line}\n"));
        await_line(&mut job, line);
    }
    dir.write("app.log", "four\n");
    await_line(&mut job, "four");
    append(&dir, "app.log", "five\n");
    assert_prints(job, &["one", "two", "three", "four", "five"]);
}

#[test]
fn a_copy_is_skipped_though_no_truncation_follows() {
    let (dir, mut job) = started("app.log*");
    fs::copy(dir.path("app.log"), dir.path("app.log.1")).unwrap();
    await_log(&mut job, "app.log.1 is a copy of app.log");
    append(&dir, "app.log", "two\n");
    assert_prints(job, &["one", "two"]);
}

/// As logrotate's `renamecopy` does.
#[test]
fn a_copy_whose_original_is_then_deleted_is_not_read_again() {
    let (dir, mut job) = started("app.*");
    append(&dir, "app.log", "two");
    rename(&dir, "app.log", "app.log.tmp");
    fs::copy(dir.path("app.log.tmp"), dir.path("app.1.log")).unwrap();
    fs::remove_file(dir.path("app.log.tmp")).unwrap();
    // This comes as the original ends.
    await_line(&mut job, "two");
    for line in ["three", "four"] {
        append(&dir, "app.log", format!("{line}\n"));
        await_line(&mut job, line);
    }
    assert_prints(job, &["one", "two", "three", "four"]);
}

#[test]
fn the_same_lines_after_a_truncation_are_news() {
    let (dir, mut job) = started("app.log");
    dir.write("app.log", "");
    await_log(&mut job, "was truncated");
    append(&dir, "app.log", "one\ntwo\n");
    assert_prints(job, &["one", "one", "two"]);
}

#[test]
fn a_backlog_that_is_truncated_with_no_copy_stops_the_job() {
    let dir = printing("", &format!("{}, rate = 5000", followed("app.log")), "");
    dir.write("app.log", format!("{}\n", "x".repeat(99)).repeat(200_000));
    let mut job = dir.spawn(RUN);
    job.wait_for(|out| !out.is_empty());
    dir.write("app.log", "");
    job.wait().fails(1, &["app.log was truncated", "not read", "`allow_loss = true`"]);
}

#[test]
fn a_file_that_is_written_anew_is_read_anew() {
    let (dir, mut job) = started("app.log");
    let mut file = File::options().write(true).open(dir.path("app.log")).unwrap();
    // It is never seen to be shorter.
    file.write_all(b"two\nthree\n").unwrap();
    await_line(&mut job, "three");
    dir.write("app.log", "4\n");
    assert!(assert_prints(job, &["one", "two", "three", "4"]).contains("app.log was truncated"));
}

#[test]
fn a_longer_file_put_in_its_place_goes_on() {
    let (dir, job) = started("app.log");
    dir.write(".new", "one\ntwo\n");
    rename(&dir, ".new", "app.log");
    assert_prints(job, &["one", "two"]);
}

#[test]
fn the_archive_of_a_rotated_file_is_skipped() {
    let (dir, mut job) = started("app.log*");
    let gzip = |name| assert!(Command::new("gzip").arg(dir.path(name)).status().unwrap().success());
    rename(&dir, "app.log", "app.log.1");
    gzip("app.log.1");
    await_log(&mut job, "and is skipped");
    dir.write(".other", "two\n");
    gzip(".other");
    rename(&dir, ".other.gz", "app.log.7.gz");
    assert_prints(job, &["one", "two"]);
}

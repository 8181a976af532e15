//! Rotations that compress, while the job runs and while it is down.

use super::rig::*;
use crate::formats::{COMPRESSORS, compress};

/// Numbered lines, enough of which make more than a fingerprint.
fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|n| format!("{n} request served\n")).collect()
}

/// Asserts that the job gives the lines with these numbers, and no others.
#[track_caller]
fn assert_gives(dir: &Scratch, mut job: Running, numbers: std::ops::Range<usize>) -> String {
    job.wait_for(|out| out.lines().count() >= numbers.len());
    // Whatever were read twice would come before this.
    append(dir, "app.log", "last\n");
    await_line(&mut job, "last");
    let run = stop(job);
    assert!(run.stdout == lines(numbers) + "last\n", "{:.2000}\n{}", run.stdout, run.stderr);
    run.stderr
}

/// A job that has read so many lines of `app.log`, and stopped.
fn stopped(path: &str, count: usize) -> Scratch {
    let dir = printing(CHECKPOINT, &followed(path), "");
    dir.write("app.log", lines(0..count));
    let mut job = dir.spawn(RUN);
    job.wait_for(|out| out.lines().count() == count);
    stop(job);
    dir
}

#[test]
fn the_unread_rest_is_read_from_the_archive() {
    let ways = [("app.log*", 3), ("app.log", 3), ("app.log*", 9000), ("app.log", 9000)];
    for ((program, ending), (path, read)) in COMPRESSORS.into_iter().zip(ways) {
        let dir = stopped(path, read);
        dir.write(&format!("app.log.1.{ending}"), compress(program, lines(0..read + 5)));
        dir.write("app.log", lines(read + 5..read + 8));
        let log = assert_gives(&dir, dir.spawn(RUN), read..read + 8);
        assert!(!log.contains("warning: step `in`"), "{log}");
    }
}

#[test]
fn generations_that_passed_unseen_are_read_in_their_order() {
    for path in ["app.log", "app.log*"] {
        let dir = stopped(path, 3);
        dir.write("app.log.3.gz", compress("gzip", lines(0..5)));
        await_clock_tick(&dir);
        dir.write("app.log.2.xz", compress("xz", lines(5..7)));
        await_clock_tick(&dir);
        dir.write("app.log.1", lines(7..9));
        fs::remove_file(dir.path("app.log")).unwrap();
        dir.write("app.log", lines(9..11));
        assert_gives(&dir, dir.spawn(RUN), 3..11);
    }
}

#[test]
fn a_generation_is_read_that_passed_while_the_log_had_no_file() {
    let dir = stopped("app.log", 3);
    let mut job = dir.spawn(RUN);
    append(&dir, "app.log", lines(3..4));
    job.wait_for(|out| !out.is_empty());
    fs::remove_file(dir.path("app.log")).unwrap();
    // By then the deleted file has ended.
    std::thread::sleep(std::time::Duration::from_secs(3));
    dir.write("app.log.1.gz", compress("gzip", lines(4..6)));
    await_clock_tick(&dir);
    dir.write("app.log", lines(6..8));
    assert_gives(&dir, job, 3..8);
}

#[test]
fn a_generation_is_read_that_passed_between_two_equal_headers() {
    let dir = following("*.csv");
    dir.write("app.csv", "n,mark\n");
    dir.write("other.csv", "n,mark\n0,x\n");
    let row = |n| format!(r#"{{"n":"{n}","mark":"x"}}"#);
    let mut job = dir.spawn(RUN);
    await_line(&mut job, &row(0));
    await_clock_tick(&dir);
    // The job never sees the row in the log itself.
    dir.write("app.csv.1", "n,mark\n1,x\n");
    File::options().write(true).open(dir.path("app.csv")).unwrap().write_all(b"n,mark\n").unwrap();
    assert_prints(job, &[&row(0), &row(1)]);
}

#[test]
fn an_earlier_generation_that_is_compressed_later_is_left_alone() {
    let dir = stopped("app.log", 3);
    append(&dir, "app.log", lines(3..5));
    dir.write("app.log.20260303-101010.gz", compress("gzip", "never in the path\n"));
    dir.write("app.log.bak", "no generation\n");
    dir.write("app-2.log", "another log\n");
    rename(&dir, "app.log", "app.log.20260304-101010");
    dir.write("app.log", lines(5..6));
    assert_gives(&dir, dir.spawn(RUN), 3..6);
}

#[test]
fn archives_are_found_under_other_names_and_in_other_folders() {
    for [first, second] in [
        ["archived/app.2026-03-04.0.log.gz", "archived/app.2026-03-04.1.log.gz"],
        ["2026/03/app-31.log.gz", "2026/04/app-01.log.gz"],
        ["app2.log.gz", "app1.log.gz"],
    ] {
        let dir = stopped("app.log", 3);
        dir.write(first, compress("gzip", lines(0..5)));
        await_clock_tick(&dir);
        dir.write(second, compress("gzip", lines(5..7)));
        dir.write("other/app.log", "");
        dir.write("other/app.log.1", "another log\n");
        dir.write("app.log", lines(7..8));
        assert_gives(&dir, dir.spawn(RUN), 3..8);
    }
}

#[test]
fn an_archive_is_found_in_a_folder_beside_the_log() {
    let dir = printing(CHECKPOINT, &followed("logs/app.log"), "");
    dir.write("logs/app.log", "one\n");
    assert_prints(dir.spawn(RUN), &["one"]);
    dir.write("old/app.log.1.gz", compress("gzip", "one\ntwo\n"));
    dir.write("logs/app.log", "three\n");
    assert_prints(dir.spawn(RUN), &["two", "three"]);
}

#[test]
fn days_that_were_packed_out_of_the_path_are_read() {
    let dir = printing(CHECKPOINT, &followed("app-*.log"), "");
    dir.write("app-2026-03-02.log", "one\n");
    assert_prints(dir.spawn(RUN), &["one"]);
    fs::remove_file(dir.path("app-2026-03-02.log")).unwrap();
    for (day, text) in [(1, "never in the path\n"), (2, "one\ntwo\n"), (3, "three\n")] {
        dir.write(&format!("app-2026-03-0{day}.log.gz"), compress("gzip", text));
    }
    dir.write("app-2026-03-04.log", "four\n");
    assert_prints(dir.spawn(RUN), &["two", "three", "four"]);
}

#[test]
fn an_archive_that_cannot_be_read_stops_the_job_until_it_is_unpacked() {
    let dir = stopped("app.log", 3);
    dir.write("app.1.log.zip", b"PK\x03\x04");
    dir.write("app.log", lines(5..6));
    dir.run("").fails(1, &["may be in app.1.log.zip", "unpack", "`allow_loss = true`"]);
    dir.write("app.1.log", lines(0..5));
    assert_gives(&dir, dir.spawn(RUN), 3..6);
}

#[test]
fn an_archive_is_known_whatever_its_name() {
    for archive in ["app.log.2026-03-04.0.gz", "app.2026-03-04.0.log.gz", "a/old"] {
        let dir = following("a*");
        dir.write("app.log", lines(0..500));
        let mut job = dir.spawn(RUN);
        job.wait_for(|out| out.lines().count() == 500);
        rename(&dir, "app.log", "app.log.2026-03-04.0123456789.tmp");
        dir.write("app.log", lines(500..501));
        job.wait_for(|out| out.lines().count() == 501);
        dir.write(archive, compress("gzip", lines(0..500)));
        await_log(&mut job, "is skipped");
        fs::remove_file(dir.path("app.log.2026-03-04.0123456789.tmp")).unwrap();
        assert_gives(&dir, job, 0..501);
    }
}

#[test]
fn an_archive_that_comes_after_its_original_has_ended_gives_only_the_rest() {
    let dir = stopped("app.log*", 3);
    fs::remove_file(dir.path("app.log")).unwrap();
    let mut job = dir.spawn(RUN);
    await_log(&mut job, "app.log is gone");
    dir.write("app.log", lines(5..6));
    assert_prints(job, &["5 request served"]);
    dir.write("app.log.1.zst", compress("zstd", lines(0..5)));
    assert_gives(&dir, dir.spawn(RUN), 3..5);
}

#[test]
fn a_short_file_that_is_renumbered_as_it_is_compressed_is_not_read_again() {
    let dir = following("app.*");
    dir.write("app.1.log", lines(0..3));
    let mut job = dir.spawn(RUN);
    job.wait_for(|out| out.lines().count() == 3);
    dir.write("app.2.log.gz", compress("gzip", lines(0..3)));
    fs::remove_file(dir.path("app.1.log")).unwrap();
    dir.write("app.log", lines(3..4));
    assert_gives(&dir, job, 0..4);
}

#[test]
fn a_long_header_does_not_make_a_copy() {
    let (dir, header) = (following("app.log*"), "#".repeat(2000));
    dir.write("app.log", format!("{header}\nnew\n"));
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "new");
    dir.write("app.log.1.gz", compress("gzip", format!("{header}\nold\n")));
    assert_prints(job, &[&header, "new", &header, "old"]);
}

#[test]
fn an_archive_that_is_being_written_is_waited_for() {
    for (program, ending) in COMPRESSORS {
        let dir = printing(CHECKPOINT, &followed("app.log*"), "");
        dir.write("app.log", lines(0..9000));
        let mut job = dir.spawn(RUN);
        job.wait_for(|out| out.lines().count() == 9000);
        // One is a copy, and the other is not.
        let archives = [(1, 0..9000), (2, 9003..20_000)].map(|(n, numbers)| {
            (format!("app.log.{n}.{ending}"), compress(program, lines(numbers)))
        });
        let [(copy, copied), (other, own)] = &archives;
        for (n, range) in
            [0..3, 3..copied.len() / 2, copied.len() / 2..copied.len()].into_iter().enumerate()
        {
            append(&dir, copy, &copied[range]);
            append(&dir, "app.log", lines(9000 + n..9001 + n));
            job.wait_for(|out| out.lines().count() > 9000 + n);
        }
        await_log(&mut job, "is skipped");
        append(&dir, other, &own[..own.len() / 2]);
        let mut out = stop(job).stdout;
        append(&dir, other, &own[own.len() / 2..]);
        let mut job = dir.spawn(RUN);
        await_line(&mut job, "19999 request served");
        out += &stop(job).stdout;
        assert!(out == lines(0..20_000), "{program}");
    }
}

#[test]
fn a_damaged_archive_stops_the_job() {
    let dir = following("*.gz");
    let mut archive = compress("gzip", lines(0..500));
    *archive.last_mut().unwrap() ^= 1;
    dir.write("a.gz", archive);
    dir.spawn(RUN).wait().fails(1, &["a.gz", "gzip data is damaged", "`allow_loss = true`"]);
}

#[test]
fn csv_goes_on_in_its_archive() {
    let dir = printing(CHECKPOINT, &followed("app.csv*"), "");
    dir.write("app.csv", "n,m\n1,x\n");
    assert_prints(dir.spawn(RUN), &[r#"{"n":"1","m":"x"}"#]);
    dir.write("app.csv.1.bz2", compress("bzip2", "n,m\n1,x\n2,y\n"));
    dir.write("app.csv", "n,m\n3,z\n");
    assert_prints(dir.spawn(RUN), &[r#"{"n":"2","m":"y"}"#, r#"{"n":"3","m":"z"}"#]);
}

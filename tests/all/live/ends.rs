//! Where a followed file's content begins and ends: padding, and a last line without a line end.

use std::os::unix::fs::FileExt;

use super::rig::*;
use crate::formats::compress;

#[test]
fn room_that_was_set_aside_is_read_as_it_fills() {
    let dir = printing(CHECKPOINT, &followed("app.log*"), "");
    dir.write("app.log", [&b"one\n"[..], &[0; 100_000]].concat());
    let file = File::options().write(true).open(dir.path("app.log")).unwrap();
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "one");
    file.write_all_at(b"two\n", 4).unwrap();
    assert_prints(job, &["one", "two"]);
    file.write_all_at(b"three\n", 8).unwrap();
    dir.write("app.log.1.gz", compress("gzip", fs::read(dir.path("app.log")).unwrap()));
    dir.write("app.log", "four\n");
    assert_prints(dir.spawn(RUN), &["three", "four"]);
}

#[test]
fn a_writer_that_does_not_append_survives_truncation() {
    let dir = printing("max_record = 100", &followed("app.log*"), "");
    let mut file = File::create(dir.path("app.log")).unwrap();
    let (mut job, mut written) = (dir.spawn(RUN), Vec::new());
    for generation in 0..3 {
        for n in 0..300 {
            written.push(format!("{generation} {n}"));
            writeln!(file, "{generation} {n}").unwrap();
        }
        await_line(&mut job, written.last().unwrap());
        copy_and_truncate(&dir, "app.log", &format!("app.log.{generation}"));
    }
    writeln!(file, "last").unwrap();
    written.push("last".into());
    assert_prints(job, &Vec::from_iter(written.iter().map(String::as_str)));
}

#[test]
fn zeros_that_a_crash_left_are_no_part_of_the_next_line() {
    let dir = following("app.jsonl");
    dir.write("app.jsonl", "1\n\0\0\0\0\0\0\0\x002\n");
    assert_prints(dir.spawn(RUN), &["1", "2"]);

    let dir = following("app.csv");
    dir.write("app.csv", "n,m\n1,x\n\0\0\0\0\0\0\0\x002,y\n");
    assert_prints(dir.spawn(RUN), &[r#"{"n":"1","m":"x"}"#, r#"{"n":"2","m":"y"}"#]);
}

#[test]
fn the_zero_of_a_utf16_line_end_is_no_padding() {
    let dir = following("app.log");
    dir.write("app.log", b"\xff\xfea\0\n\0");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "a");
    append(&dir, "app.log", b"b\0\n\0");
    assert_prints(job, &["a", "b"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_last_line_is_whole_once_nobody_writes_the_file() {
    let dir = printing(CHECKPOINT, &format!("{}, format = 'jsonl'", followed("in")), ERRORS);
    dir.write("in/open", "");
    let mut open = File::options().append(true).open(dir.path("in/open")).unwrap();
    open.write_all(b"1\n2").unwrap();
    dir.write("in/cut", r#"{"a":"#);
    for (name, text) in [("lf", "10"), ("crlf", "20\r\n21"), ("more", "30\n31"), ("down", "40")] {
        dir.write(&format!("in/{name}"), text);
    }
    let mut job = dir.spawn(RUN);
    for line in ["10", "21", "31", "40"] {
        await_line(&mut job, line);
    }
    open.write_all(b"2\n").unwrap();
    for (name, text) in
        [("cut", "5}\n"), ("lf", "\n11\n"), ("crlf", "\r\n22\n"), ("more", "7\n32\n")]
    {
        append(&dir, &format!("in/{name}"), text);
    }
    job.wait_for(|out| out.lines().count() >= 12);
    let expected = ["1", "10", "11", "20", "21", "22", "22", "30", "31", "32", "40", r#"{"a":5}"#];
    assert_eq!(stop(job).sorted(), expected);

    append(&dir, "in/crlf", "23\n");
    append(&dir, "in/down", "9\n41\n");
    let mut job = dir.spawn(RUN);
    job.wait_for(|out| out.lines().count() >= 2);
    assert_eq!(stop(job).sorted(), ["23", "41"]);
    let (places, causes): (Vec<_>, Vec<_>) = await_failures(&dir, 2).into_iter().unzip();
    assert_eq!(places, ["in/more:2", "in/down:1"]);
    assert!(causes[0].contains("had been read as whole"), "{causes:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_stop_that_no_resume_follows_takes_the_last_line_of_a_closed_file() {
    let dir = following("in");
    dir.write("in/closed", "one\ntwo");
    dir.write("in/short", "3");
    let mut open = File::create(dir.path("in/open")).unwrap();
    open.write_all(b"half").unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "one");
    // The surveys that find these began after the others had been read.
    for line in ["x", "y", "z"] {
        append(&dir, "in/more", format!("{line}\n"));
        await_line(&mut job, line);
    }
    let run = stop(job).says(&["in/open ends in an unfinished line"]);
    assert_eq!(run.sorted(), ["3", "one", "two", "x", "y", "z"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_last_row_of_an_earlier_generation_does_not_wait() {
    let dir = printing(CHECKPOINT, &followed("*.csv"), "");
    dir.write("sales-2026-03-04.csv", "shop,n\na,1");
    dir.write("sales-2026-03-05.csv", "shop,n\n");
    assert_prints(dir.spawn(RUN), &[r#"{"shop":"a","n":"1"}"#]);
    append(&dir, "sales-2026-03-04.csv", "\nb,2\n");
    assert_prints(dir.spawn(RUN), &[r#"{"shop":"b","n":"2"}"#]);
}

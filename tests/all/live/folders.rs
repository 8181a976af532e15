//! What a followed folder may hold.

use super::rig::*;

#[test]
fn a_later_file_of_another_format_is_not_misread() {
    let dir = following("in");
    let mut job = dir.spawn(RUN);
    await_log(&mut job, "has no file yet");
    dir.write("in/a.csv", "a,b\n1,2\n");
    job.wait().fails(1, &["in/a.csv", "set `format`"]);
}

#[test]
fn the_job_does_not_read_its_own_output() {
    let dir = printing(
        "checkpoint = { dir = 'in/state', every = '5ms' }",
        &followed("in"),
        "{ input = 'in', sink = 'file', path = 'in/out.txt' }",
    );
    dir.write("in/a.txt", "one\n");
    let mut job = dir.spawn(RUN);
    wait_until("there is output", || dir.read("in/out.txt") == "one\n");
    dir.write("in/deep/b.txt", "two\n");
    await_line(&mut job, "two");
    rename(&dir, "in/out.txt", "in/moved.txt");
    append(&dir, "in/a.txt", "three\n");
    assert_prints(job, &["one", "two", "three"]);

    printing("", &followed("x"), "{ input = 'in', sink = 'file', path = 'x' }")
        .run("")
        .fails(2, &["would write x while it reads it"]);
}

#[test]
fn replay_files_and_kept_checkpoints_are_no_input() {
    let steps = "{ id = 'try', flat_map = 'faulty.misbehave' }, { sink = 'stdout' }, \
                 { input = 'try.errors', sink = 'file', path = 'errors.jsonl' }";
    let top = "replay.dir = 'in/replays'\ncheckpoint = { dir = 'in/state', every = '5ms' }";
    let toml = format!("{top}\nstep = [{{ id = 'in', {} }}, {steps}]", followed("in"));
    let dir = Scratch::with_job(&["faulty"], &toml);
    dir.write("in/a.txt", "error\n");
    let job = dir.spawn(RUN);
    wait_until("the record fails", || dir.read("errors.jsonl").contains("try.1.replay"));
    let kept = wasmill_tests::repo("tests/data/checkpoints/v1/state/checkpoint-00000004.wmc");
    fs::copy(kept, dir.path("in/kept.wmc")).unwrap();
    // Files are read oldest first, so any of those would come before this one.
    dir.write("in/the users.1.replay", "mine\n");
    assert_prints(job, &["mine"]);
}

#[test]
fn files_with_the_same_content_are_each_read() {
    let dir = following("in");
    ["in/a.txt", "in/b.txt", "in/a-2.txt"].iter().for_each(|name| dir.write(name, "same\n"));
    let mut job = dir.spawn(RUN);
    job.wait_for(|out| out.lines().count() == 3);
    assert_prints(job, &["same"; 3]);
}

#[test]
fn an_upload_is_no_copy_of_one_that_has_ended() {
    let dir = following("in");
    dir.write("in/a.txt", "same\nend");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "same");
    fs::remove_file(dir.path("in/a.txt")).unwrap();
    await_line(&mut job, "end");
    dir.write("in/a-2.txt", "same\nend\nmore\n");
    assert_prints(job, &["same", "end", "same", "end", "more"]);
}

#[test]
fn an_upload_is_read_once_it_has_its_name() {
    let dir = following("in");
    dir.write("in/a.jsonl", "1\n");
    dir.write("in/b.jsonl.part", "2\n");
    dir.write("in/c.jsonl.crdownload", "never finished\n");
    let mut job = dir.spawn(RUN);
    await_line(&mut job, "1");
    dir.write("in/d.jsonl.x7Qk", "4\n");
    append(&dir, "in/a.jsonl", "3\n");
    await_line(&mut job, "3");
    rename(&dir, "in/b.jsonl.part", "in/b.jsonl");
    await_line(&mut job, "2");
    rename(&dir, "in/d.jsonl.x7Qk", "in/d.jsonl");
    assert_prints(job, &["1", "3", "2", "4"]);
}

#[test]
fn a_header_alone_is_no_unfinished_line() {
    let dir = following("*.csv");
    dir.write("a.csv", "x,y\n");
    dir.write("b.csv", "x,y\n1,2\n");
    let log = assert_prints(dir.spawn(RUN), &[r#"{"x":"1","y":"2"}"#]);
    assert!(!log.contains("unfinished"), "{log}");
}

#[test]
fn thousands_of_files_need_few_descriptors() {
    let dir = following("in");
    (0..2000).for_each(|n| dir.write(&format!("in/{n}.txt"), format!("{n}\n")));
    let mut job = spawn_with_descriptors(&dir, 64);
    job.wait_for(|out| out.lines().count() == 2000);
    (0..2000).for_each(|n| append(&dir, &format!("in/{n}.txt"), format!("{}\n", n + 2000)));
    job.wait_for(|out| out.lines().count() >= 4000);
    let run = stop(job);
    let mut numbers: Vec<u32> = run.lines().iter().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..4000));
    assert!(!run.stderr.contains("cannot"), "{}", run.stderr);
}

#[test]
fn a_huge_line_is_not_held() {
    let dir = printing("max_record = '1MiB'", &followed("app.log"), ERRORS);
    let file = File::create(dir.path("app.log")).unwrap();
    assert_huge_line_is_refused(&dir, dir.spawn(RUN), file);
}

//! Stops, resumes and savepoints.

use std::fs;

use super::*;
use crate::checkpoints::rig::{await_checkpoints, kill, newest, stop};

#[test]
fn a_stop_publishes_all_and_a_resume_repeats_none_even_if_the_files_were_taken_away() {
    let dir = job(CHECKPOINTS, BY_SHOP);
    let running = feed(&dir, 0..6);
    await_checkpoints(&dir, 2);
    assert!(files(&dir).is_empty());
    stop(running);
    assert_each_once(&files(&dir), 0..6);
    fs::remove_dir_all(dir.path("out")).unwrap();
    dir.run(orders(6..7)).ok();
    assert_eq!(files(&dir), Files::from([("s0/part-00000003.jsonl".into(), orders(6..7))]));
}

#[test]
fn many_checkpoints_make_neither_many_files_nor_large_checkpoints() {
    let (dir, pad) = (job(CHECKPOINTS, BY_SHOP), "x".repeat(5000));
    let mut running = dir.spawn(RUN);
    for round in 0..40 {
        let input = orders(3 * round..3 * round + 3);
        running.send(input.replace('}', &format!(",\"pad\":\"{pad}\"}}")));
        running.wait_for(|echo| echo.lines().count() == 3 * round + 3);
        await_checkpoints(&dir, 2);
    }
    kill(running);
    assert!(newest(&dir).metadata().unwrap().len() < 80 << 10);
    assert!(fs::read_dir(dir.path("state")).unwrap().count() < 20);
    dir.wasmill(&["run", "job.toml", "-p", "2"]).ok();
    assert_eq!(files(&dir).len(), 3);
    assert_each_once(&files(&dir), 0..120);
}

#[test]
fn a_savepoint_completes_the_files_and_is_refused_once_others_follow() {
    for top in ["", CHECKPOINTS] {
        let dir = job(top, BY_SHOP);
        let running = feed(&dir, 0..6);
        dir.wasmill(&["savepoint", "job", "saved"]).ok();
        stop(running);
        let restore = |ids| {
            let mut running = dir.spawn(&["run", "job.toml", "--restore", "saved"]);
            running.send(orders(ids));
            running.finish()
        };
        restore(6..9).ok();
        assert_each_once(&files(&dir), 0..9);
        restore(6..9).fails(1, &["came after the checkpoint", "from number 3 on"]);
        assert_each_once(&files(&dir), 0..9);
    }
}

#[test]
fn the_path_or_the_format_changes_only_when_no_rows_wait() {
    let (dir, other) = (job(CHECKPOINTS, BY_SHOP), "path = 'out/new-{n}.jsonl.gz'");
    let running = feed(&dir, 0..3);
    await_checkpoints(&dir, 2);
    kill(running);
    for (keys, what) in [(other, "`path`"), (&format!("{BY_SHOP}, format = 'csv'"), "`format`")] {
        write_job(&dir, CHECKPOINTS, keys);
        dir.run("").fails(1, &[&format!("another {what}")]);
    }
    write_job(&dir, CHECKPOINTS, BY_SHOP);
    stop(feed(&dir, 3..4));
    write_job(&dir, CHECKPOINTS, other);
    dir.run(orders(4..5)).ok();
    assert_eq!(files(&dir)["new-00000000.jsonl.gz"], orders(4..5));
    assert_each_once(&files(&dir), 0..5);
}

#[test]
fn each_run_until_caught_up_adds_its_files() {
    let steps = format!(
        "{{ id = 'in', source = 'file', path = 'in.jsonl', follow = true }},
         {{ id = 'out', sink = 'file', envelope = false, {BY_SHOP} }}"
    );
    let dir = Scratch::with_job(&[], &format!("{CHECKPOINTS}\nstep = [{steps}]"));
    dir.write("in.jsonl", "");
    for end in [5, 10] {
        let mut log = fs::File::options().append(true).open(dir.path("in.jsonl")).unwrap();
        std::io::Write::write_all(&mut log, orders(end - 5..end).as_bytes()).unwrap();
        dir.wasmill(&["run", "job.toml", "--until-caught-up"]).ok();
        assert_each_once(&files(&dir), 0..end);
    }
}

//! Damaged and half-written checkpoints.

use std::fs;
use std::path::Path;

use wasmill_tests::Scratch;

use super::rig::*;

fn flip_a_bit(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn cut_in_half(file: &Path) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
}

fn empty(file: &Path) {
    fs::write(file, "").unwrap();
}

/// A job that has committed `a 1` in one checkpoint and `a 21` in the next.
fn twice_stopped() -> Scratch {
    let dir = fed_job(NEVER, &[SUM, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    feed_and_stop(&dir, &[("a", 20, 0)]);
    dir
}

#[test]
fn a_damaged_checkpoint_whose_output_never_left_is_passed_over() {
    for damage in [flip_a_bit, cut_in_half, empty] {
        let dir = twice_stopped();
        let files = checkpoints(&dir);
        damage(&files[2]);
        dir.write("out.txt", "a\t1\n");
        let run = dir.run(events(&[("a", 2, 0)])).ok();
        run.says(&[
            name(&files[2]),
            "damaged",
            &format!("resuming from state/{}", name(&files[1])),
        ]);
        assert_eq!(dir.read("out.txt"), "a\t1\na\t3\n");
    }
}

#[test]
fn there_is_no_falling_back_behind_committed_output() {
    let dir = twice_stopped();
    let files = checkpoints(&dir);
    flip_a_bit(&files[2]);
    for committed in ["a\t1\na\t21\n", "a\t1\na"] {
        dir.write("out.txt", committed);
        dir.run("").fails(1, &[name(&files[2]), "damaged", "out.txt", "would repeat"]);
        assert_eq!((dir.read("out.txt"), checkpoints(&dir)), (committed.into(), files.clone()));
    }
}

#[test]
fn nor_behind_the_output_of_a_sink_that_the_older_checkpoint_does_not_know() {
    let dir = fed_job(NEVER, &[WINDOW, OUT]);
    feed_and_stop(&dir, &[("a", 1, 0)]);
    let added = r#"{ input = "parse", sink = "file", path = "new.txt", mode = "append" }"#;
    write_fed_job(&dir, NEVER, &[WINDOW, OUT, added]);
    feed_and_stop(&dir, &[("a", 2, 0)]);
    flip_a_bit(&newest(&dir));
    dir.run(events(&[("a", 2, 0)])).fails(1, &["damaged"]);
    assert_eq!(dir.read("new.txt"), "a\t2\n");
}

#[test]
fn with_every_checkpoint_damaged_the_job_does_not_start_from_nothing() {
    let dir = twice_stopped();
    let files = checkpoints(&dir);
    files.iter().for_each(|file| cut_in_half(file));
    fs::remove_file(dir.path("out.txt")).unwrap();
    let names: Vec<_> = files.iter().map(|file| name(file)).collect();
    dir.run("").fails(1, &names).says(&["damaged", "--fresh"]);
    feed(&dir, FRESH, &[("a", 2, 0)]).finish().ok();
    assert_eq!(dir.read("out.txt"), "a\t2\n");
}

#[test]
fn a_damaged_file_that_restore_names_has_no_stand_in() {
    let dir = twice_stopped();
    let file = newest(&dir);
    flip_a_bit(&file);
    dir.write("out.txt", "a\t1\n");
    let restore = ["run", "job.toml", "--restore", file.to_str().unwrap()];
    dir.wasmill(&restore).fails(1, &[name(&file), "damaged"]);
}

#[test]
fn a_half_written_checkpoint_is_named_and_removed() {
    let dir = twice_stopped();
    fs::copy(newest(&dir), dir.path("state/partial.tmp")).unwrap();
    cut_in_half(&dir.path("state/partial.tmp"));
    dir.run(events(&[("a", 2, 0)])).ok().says(&["partial.tmp", "half-written"]);
    assert_eq!(dir.read("out.txt"), "a\t1\na\t21\na\t23\n");
    assert!(!dir.path("state/partial.tmp").exists());
}

//! Keys whose spelling differs between version 1 and later ones, and what a step's subtasks share.

use std::fs;

use wasmill_tests::{Scratch, wait_until};

use super::rig::*;

fn records(keys: &[&str]) -> String {
    keys.iter().map(|key| format!("{{\"ts\":11,\"k\":{key}}}\n")).collect()
}

/// The lines that `file` has gained since it was `before`, sorted.
fn gained(dir: &Scratch, file: &str, before: &str) -> Vec<String> {
    sorted(dir.read(file).strip_prefix(before).unwrap()).into_iter().map(String::from).collect()
}

/// Runs the job until `one.txt` has a line for each of `keys`, and stops it with a checkpoint.
fn feed_keys(dir: &Scratch, flags: &[&str], keys: &[&str]) {
    dir.write("job.toml", dir.read("job.toml").replace("\"1h\"", "\"20ms\""));
    let lines = dir.read("one.txt").lines().count() + keys.len();
    let mut running = dir.spawn(&[RUN, flags].concat());
    running.send(records(keys));
    wait_until("the records are counted", || dir.read("one.txt").lines().count() == lines);
    stop(running);
}

#[test]
fn totals_go_on_under_the_keys_of_version_1() {
    for flags in [&["-p", "1"][..], &["-p", "3"], &["-p", "3", "--workers", "2"]] {
        let dir = fixture("v1-keys", &[]);
        let [one, two, total] = ["one.txt", "two.txt", "total.txt"].map(|file| dir.read(file));
        feed_keys(&dir, flags, &["7", "8.0", "8", "\"1.10\"", "9.0", "{\"a\":0,\"b\":100}"]);
        assert_eq!(open(&newest(&dir)).version, 2);

        // From a checkpoint of version 2, to the end.
        let mut running = dir.spawn(&[RUN, flags].concat());
        running.send(records(&["70e-1", "8.00", "\"7\"", "9", "5", "[123456789012345678901]"]));
        running.finish().ok();
        let (object, long) = ("{\"a\":-0.0,\"b\":100.0}", "[1.2345678901234567e+20]");
        let (object_2, long_2) = (format!("{object}\t2"), format!("{long}\t2"));
        let counts = [
            "1.10\t2", "5.0\t2", "7\t1", "7.0\t3", "7.0\t4", "8\t2", "8\t3", "8.0\t2", "9\t1",
            "9\t2", &long_2, &object_2,
        ];
        assert_eq!(gained(&dir, "one.txt", &one), counts, "{flags:?}");
        let pairs = gained(&dir, "two.txt", &two);
        for pair in ["[7.0,11]\t4", "[8,11]\t3", "[9,11]\t2", &format!("[{long},11]\t2")] {
            assert!(pairs.iter().any(|line| line == pair), "{pair} in {pairs:?}");
        }
        let totals = gained(&dir, "total.txt", &total);
        assert_eq!(totals[2..5], ["5.0\t2", "7\t1", "7.0\t4"], "{totals:?}");
    }
}

#[test]
fn a_string_that_was_a_key_in_version_2_draws_no_numbers() {
    let dir = fixture("v1-keys", &[]);
    fs::remove_dir_all(dir.path("state")).unwrap();
    ["one.txt", "two.txt", "total.txt"].iter().for_each(|f| fs::remove_file(dir.path(f)).unwrap());
    feed_keys(&dir, &[], &["\"7.0\""]);
    feed_keys(&dir, &[], &["7.0"]);
    assert_eq!(dir.read("one.txt"), "7.0\t1\n7\t1\n");
}

//! What a fresh instance starts with, and how a job goes on through many of them.

use std::iter::repeat_n;

use super::guest::{CURSOR, Guest, call, guest};
use super::{divert, errors, job, numbers, with_module};

#[test]
fn a_good_record_follows_ten_thousand_traps() {
    let scratch = Guest { items: CURSOR, ..guest("unreachable") }.scratch();
    assert_eq!(scratch.run("!\n".repeat(10_000) + "good\n").ok().stdout, "good\n");
    let lines = errors(&scratch).into_iter().map(|error| error["position"]["line"].as_u64());
    assert!(lines.eq((1..=10_000).map(Some)));
}

#[test]
fn every_instance_is_initialized_and_opened() {
    let items = r#"(func (export "_initialize") (i32.store8 (i32.const 1024) (i32.const 73)))"#;
    let open = "(i32.store8 (i32.const 1025) (i32.const 79))";
    // `!` shows what the two wrote, and anything longer wipes it and traps.
    let show = format!(
        "(if (i32.gt_u (local.get $len) (i32.const 1))
           (then (i32.store (i32.const 1024) (i32.const 0)) unreachable)) {}",
        call("frame", &[0, 0, 1024, 2])
    );
    let scratch = Guest { items, open, ..guest(&show) }.scratch();
    assert_eq!(scratch.run("!\n!trap\n!\n").ok().lines(), ["IO", "IO"]);
    assert_eq!(errors(&scratch).len(), 1);
}

#[test]
fn a_leak_blames_no_record() {
    // It leaks its whole memory a dozen times over, and no step reads the errors.
    let scratch = with_module("hazards", &job("memory = '4MiB'", "flat_map = 'm.leak'"));
    let input = numbers(0..50_000);
    assert!(scratch.run(&input).ok().stdout == input);
}

#[test]
fn none_one_or_many_outputs_reach_both_outputs() {
    let side = "[[step]]\ninput = 'f.side'\nsink = 'file'\npath = 'side.txt'";
    let scratch = with_module("hazards", &(job("", "flat_map = 'm.fan'") + side));
    let done = scratch.run("0\n1\n100000\n0\n1\n").ok();
    let expected = || repeat_n(0, 1).chain(0..100_000).chain([0]);
    assert!(done.stdout.lines().map(|line| line.parse::<i64>().unwrap()).eq(expected()));
    assert!(
        scratch.read("side.txt").lines().map(|line| -line.parse::<i64>().unwrap()).eq(expected())
    );
}

fn look_up(limits: &str) -> wasmill_tests::Scratch {
    with_module("hazards", &(job(limits, "flat_map = 'm.look_up'") + &divert("f")))
}

#[test]
fn named_files_are_read_once_and_given_to_every_instance() {
    let scratch = look_up("files = { cities = 'tables/cities.txt' }");
    scratch.write("tables/cities.txt", "OSL=Oslo\nLIM=Lima\n");
    let mut job = scratch.spawn(&["run", "job.toml"]);
    job.send("OSL\n");
    job.wait_for(|out| out == "Oslo\n");
    scratch.write("tables/cities.txt", "LIM=Changed\n");
    job.send("???\nLIM\n");
    assert_eq!(job.finish().ok().lines(), ["Oslo", "Lima"]);
    assert_eq!(errors(&scratch).len(), 1);
}

#[test]
fn a_named_file_that_is_missing_unnamed_or_too_large() {
    look_up("files = { cities = 'gone.txt' }").run("").fails(2, &["cannot read", "gone.txt"]);
    look_up("").run("OSL\n").fails(2, &["step `f`", "no file `cities`", "add it to `files`"]);
    let scratch = look_up("memory = '2MiB'\nfiles = { cities = 'large.txt' }");
    scratch.write("large.txt", vec![b'\n'; 3 << 20]);
    scratch.run("").fails(2, &["large.txt", "`memory` limit of 2MiB"]);
}

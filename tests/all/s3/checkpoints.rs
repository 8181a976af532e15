//! A checkpoint folder on S3. Each run is on a machine of its own, unless it writes a local file.

use std::fs;
use std::io::Write;

use wasmill_tests::s3::{Prefix, SECRET_KEY};
use wasmill_tests::{Scratch, wait_until};

use super::proxy::Proxy;
use super::sources::wide_lines;
use super::{await_checkpoint, job, machine};
use crate::checkpoints::rig::{FRESH, stop};
use crate::control::rig::*;
use crate::workers::{TWO, kill_worker, workers};

const OFTEN: &str = "checkpoint = { dir = 'S3/state', every = '50ms' }";
const SELDOM: &str = "checkpoint = { dir = 'S3/state/', every = '1h' }";
const OUT: &str = "{ id = 'out', sink = 'file', path = 'out.txt' }";

fn counting(s3: &Prefix, top: &str, args: &[&str]) -> Live {
    Live::start(job(s3, top, COUNTING), args)
}

#[test]
fn state_and_a_swapped_module_move_to_another_machine() {
    let Some(s3) = Prefix::or_skip() else { return };
    // With so little memory, state spills and each segment is a file.
    let top = &format!("{OFTEN}\nstate.memory = '64KiB'");
    let mut job = counting(&s3, top, TWO);
    let words = Vec::from_iter((0..2000).map(|n| format!("w{n}")));
    let counted = Vec::from_iter(words.iter().map(|word| format!("{word}\ta:1")));
    job.answers(&words.join(" "), &Vec::from_iter(counted.iter().map(|it| &**it)));
    job.swap("tally-b").ok();
    assert!(s3.keys("state").iter().filter(|key| key.ends_with(".wms")).count() >= 3);
    job.crash();

    let mut job = counting(&s3, top, &["run", "job.toml", "--workers", "2", "-p", "3"]);
    job.answers("w7 x", &["w7\tb:2", "x\tb:1"]);
    await_checkpoint(&s3);
    kill_worker(&job.dir, 0);
    workers(&job.dir, 1);
    job.answers("w7 w1999", &["w7\tb:3", "w1999\tb:2"]);
    stop(job.run);
    assert_eq!(fs::read_dir(job.dir.path("tmp")).unwrap().count(), 0);

    let (dir, url) = (machine(&s3), s3.url("state"));
    let shown = dir.wasmill(&["inspect", &url]).ok().stdout;
    assert!(shown.contains("swapped in  m") && shown.contains("2001"), "{shown}");
    assert!(dir.wasmill(&["inspect", &url, "--key", "w7"]).ok().stdout.contains('3'));
    let keys = s3.keys("state");
    assert_eq!(keys.iter().filter(|key| key.ends_with(".wmc")).count(), 3, "{keys:?}");
    for key in keys {
        assert!(!String::from_utf8_lossy(&s3.get(&key).unwrap()).contains(SECRET_KEY));
    }
}

#[test]
fn savepoints_go_both_ways_and_a_fresh_start_forgets() {
    let Some(s3) = Prefix::or_skip() else { return };
    let mut first = counting(&s3, SELDOM, RUN);
    first.answers("x", &["x\ta:1"]);
    let (saved, local) = (s3.url("saved"), first.dir.path("saved"));
    for dir in [&saved, "saved"] {
        first.dir.wasmill(&["savepoint", "job", dir]).ok();
    }
    first.dir.wasmill(&["savepoint", "job", &s3.url("state")]).fails(1, &["locked"]);
    first.dir.wasmill(&["apply", "job", "job.toml", "-p", "1"]).ok();
    first.answers("x", &["x\ta:2"]);
    stop(first.run);
    let checked = job(&s3, SELDOM, COUNTING).wasmill(&["check", "job.toml"]).ok().stdout;
    assert!(checked.contains(&format!("would resume from {}", s3.url("state/"))), "{checked}");

    let file = s3.url("saved/checkpoint-00000001.wmc");
    for (top, from) in [(OFF, &*saved), (ON, &file), (SELDOM, local.to_str().unwrap())] {
        let mut job = counting(&s3, top, &["run", "job.toml", "--restore", from]);
        job.answers("x", &["x\ta:2"]);
    }
    let mut fresh = counting(&s3, SELDOM, FRESH);
    fresh.answers("x", &["x\ta:1"]);
    fresh.run.finish().ok();
    job(&s3, SELDOM, COUNTING).wasmill(RUN).fails(1, &["already finished"]);
}

fn append(dir: &Scratch, total: usize) {
    let mut file = fs::File::options().append(true).open(dir.path("in.txt")).unwrap();
    file.write_all(keys(100).as_bytes()).unwrap();
    wait_until("it is written", || dir.read("out.txt").lines().count() == total);
}

fn following(s3: &Prefix) -> Scratch {
    let source = "{ id = 'in', source = 'file', path = 'in.txt', follow = true }";
    let dir = job(s3, OFTEN, &[source, SPLIT, COUNT, OUT]);
    dir.write("in.txt", "");
    dir
}

#[test]
fn a_restore_point_outlasts_a_crash_and_a_refused_start_takes_nothing_over() {
    let Some(s3) = Prefix::or_skip() else { return };
    let job = Live::start(following(&s3), RUN);
    append(&job.dir, 100);
    assert_eq!(job.dir.wasmill(RUN).code, Some(1));
    job.swap("tally-b").ok();
    append(&job.dir, 200);
    let job = Live::start(job.crash(), RUN);
    job.dir.wasmill(&["rollback", "job", "m", "--rewind"]).ok();
    append(&job.dir, 300);
    assert!(assert_exact(&job.dir.read("out.txt"), 300).values().all(|it| it == &["a"]));
}

#[test]
fn an_outage_is_waited_out() {
    let Some(s3) = Prefix::or_skip() else { return };
    let proxy = Proxy::start(&s3, u64::MAX);
    let job = Live::start(proxy.serve(following(&s3)), RUN);
    append(&job.dir, 100);
    proxy.set_down(true);
    wait_until("the job warns", || job.run.stderr().contains("cannot be reached"));
    append(&job.dir, 100);
    await_step(&job.dir, "count", |count| count["records"].as_u64() >= Some(200));
    proxy.set_down(false);
    append(&job.dir, 300);
    stop(job.run).says(&["answers again"]);
    assert_exact(&job.dir.read("out.txt"), 300);
}

#[test]
fn a_job_that_was_taken_over_stops() {
    let Some(s3) = Prefix::or_skip() else { return };
    let mut first = counting(&s3, SELDOM, RUN);
    first.answers("x", &["x\ta:1"]);
    first.swap("tally-b").ok();
    let mut second = counting(&s3, SELDOM, RUN);
    first.answers("x x", &["x\tb:2", "x\tb:3"]);
    first.run.finish().fails(1, &["another job has taken it over"]);
    second.answers("x", &["x\tb:2"]);
    stop(second.run);
    counting(&s3, SELDOM, RUN).answers("x", &["x\tb:3"]);
}

#[test]
fn staged_output_goes_up_in_parts_and_is_delivered_from_there() {
    let Some(s3) = Prefix::or_skip() else { return };
    let text = wide_lines(18_000);
    s3.put("in.txt", &text);
    let steps = ["{ source = 'file', path = 'S3/in.txt', parallelism = 1 }", OUT];
    job(&s3, SELDOM, &steps).wasmill(RUN).ok();
    // As if the machine had been lost right after the last checkpoint.
    s3.delete("state/finished");
    let dir = job(&s3, SELDOM, &steps);
    dir.write("out.txt", "");
    dir.wasmill(RUN).ok().says(&["only delivers"]);
    assert!(dir.read("out.txt") == text);
}

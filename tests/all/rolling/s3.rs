//! The sink on a real S3 server.

use std::cell::RefCell;

use wasmill_tests::s3::{Prefix, SECRET_KEY};

use super::kills::{Site, kill_jobs};
use super::*;
use crate::checkpoints::rig::stop;

/// A test's part of the bucket, and the files that have been fetched from it.
struct Bucket(Prefix, RefCell<Files>);

impl Bucket {
    fn or_skip() -> Option<Self> {
        Some(Bucket(Prefix::or_skip()?, RefCell::default()))
    }

    fn fetch(&self, key: &str) -> String {
        unpack(key, &self.0.get(key).unwrap())
    }

    fn run(&self, keys: &str, input: &str) -> wasmill_tests::Finished {
        let dir = job("", &keys.replace("out/", &self.0.url("out/")));
        let mut running = self.spawn(&dir, RUN);
        running.send(input);
        running.finish()
    }

    fn all(&self) -> Files {
        self.0.keys("out").into_iter().map(|key| (key.clone(), self.fetch(&key))).collect()
    }
}

impl Site for Bucket {
    fn path(&self, name: &str) -> String {
        self.0.url(name)
    }

    fn spawn(&self, dir: &Scratch, args: &[&str]) -> Running {
        let mut command = dir.command(args);
        command.envs(self.0.server.variables());
        Running::spawn(command)
    }

    fn files(&self, _: &Scratch) -> Files {
        let mut known = self.1.borrow_mut();
        let file = |key: String| {
            let text = known.entry(key.clone()).or_insert_with(|| self.fetch(&key)).clone();
            (key, text)
        };
        self.0.keys("out").into_iter().map(file).collect()
    }
}

#[test]
fn objects_are_named_and_kept_as_files_are() {
    let Some(bucket) = Bucket::or_skip() else { return };
    let keys = "path = 'out/shop={shop}/part-{n}.jsonl.zst'";
    bucket.run(keys, "{\"id\":0,\"shop\":\"../ü\"}\n").ok();
    assert_eq!(bucket.0.keys("out"), ["out/shop=%2E.%2Fü/part-00000000.jsonl.zst"]);
    bucket.run(keys, &orders(1..5)).fails(1, &["part-00000000.jsonl.zst exists already"]);
    bucket.run(&format!("{keys}, mode = 'append'"), &orders(1..5)).ok();
    assert_each_once(&bucket.all(), 0..5);
    bucket.run(&format!("{keys}, mode = 'overwrite'"), &orders(0..1)).ok();
    assert_each_once(&bucket.all(), 0..1);
}

#[test]
fn a_path_without_patterns_is_one_object_of_any_size() {
    let Some(bucket) = Bucket::or_skip() else { return };
    let input = orders(0..500).replace('}', &format!(",\"pad\":\"{}\"}}", "x".repeat(20_000)));
    bucket.run("path = 'out/all.jsonl'", &input).ok();
    assert!(bucket.all() == Files::from([("out/all.jsonl".into(), input)]));
}

#[test]
fn another_machine_goes_on_and_does_not_write_again_what_a_reader_has_taken() {
    let Some(bucket) = Bucket::or_skip() else { return };
    let top = format!("checkpoint = {{ dir = '{}' }}", bucket.0.url("state"));
    let keys = format!("path = '{}'", bucket.0.url("out/{n}.jsonl"));
    let machine = || job(&top, &keys).with_env(bucket.0.server.variables());
    stop(feed(&machine(), 0..3));
    assert_each_once(&bucket.all(), 0..3);
    bucket.0.delete("out/00000000.jsonl");
    machine().run(orders(3..5)).ok();
    assert_eq!(bucket.all(), Files::from([("out/00000001.jsonl".into(), orders(3..5))]));
}

#[test]
fn wrong_credentials_stop_the_start_and_are_not_shown() {
    let Some(bucket) = Bucket::or_skip() else { return };
    let dir = job("", &format!("path = '{}'", bucket.0.url("out/{n}.txt")));
    let mut command = dir.command(RUN);
    command
        .envs(bucket.0.server.variables())
        .env("AWS_SECRET_ACCESS_KEY", format!("{SECRET_KEY}x"));
    let run = Running::spawn(command).finish().fails(1, &["step `out`", &bucket.0.url("out/")]);
    assert!(!run.stderr.contains(SECRET_KEY));
}

#[test]
fn no_row_is_lost_or_doubled_on_s3() {
    if Bucket::or_skip().is_some() {
        kill_jobs(4, || Bucket::or_skip().unwrap());
    }
}

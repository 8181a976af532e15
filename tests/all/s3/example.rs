//! `examples/s3`, which starts a server of its own.

use std::process::Command;

use wasmill_tests::s3::S3;
use wasmill_tests::{Running, Scratch, repo, skip};

#[test]
fn the_example_sums_each_day() {
    let Ok(_) = S3::shared().map_err(skip) else { return };
    let (dir, mut run) = (Scratch::default(), Command::new(repo("examples/s3/run")));
    let path = format!("{}:{}", repo("target/release").display(), std::env::var("PATH").unwrap());
    run.env("PATH", path).env("WASMILL_HOME", dir.path("home"));
    let rows = Running::spawn(run).finish().ok().json();
    let total: u64 = rows.iter().map(|row| row["value"].as_u64().unwrap()).sum();
    assert_eq!((rows.len(), total), (4, (0..24).map(|n| 5 + n * 7 % 20).sum()));
}

//! `examples/live-totals`, as its script runs it.

use std::process::Command;

use wasmill_tests::repo;

use super::rig::*;

#[test]
fn the_totals_follow_the_orders() {
    // The script starts its own server, with the same programs.
    let Some(_) = database("SELECT") else { return };
    let (dir, mut script) = (Scratch::default(), Command::new(repo("examples/live-totals/run")));
    script.env("WASMILL", repo("target/release/wasmill")).env("WASMILL_HOME", dir.path("home"));
    let output = Running::spawn(script).finish().ok().stdout.replace(' ', "");
    assert!(output.ends_with("ada|1|10.50\nbob|2|5.25\n(2rows)\n\n"), "{output}");
}

//! The example's own test files.

use wasmill_tests::{Running, Scratch, repo};

#[test]
fn the_cases_pass() {
    let dir = Scratch::default();
    let mut command = dir.command(&["test", repo("examples-wasm/nexmark").to_str().unwrap()]);
    command.env_remove("NEXMARK");
    let done = Running::spawn(command).finish().ok();
    assert!(done.stdout.contains(" passed, 0 failed"), "{}", done.stdout);
}

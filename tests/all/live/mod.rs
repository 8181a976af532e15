//! Sources that do not end: followed files, and sockets that listen or connect again.

mod follow;
mod sockets;

use wasmill_tests::{Finished, Running, Scratch};

fn start(dir: &Scratch) -> Running {
    dir.spawn(&["run", "job.toml"])
}

#[track_caller]
fn stop(mut running: Running) -> Finished {
    running.signal(rustix::process::Signal::TERM);
    running.wait().ok()
}

/// Waits for as many lines as `expected` has, which must be those.
#[track_caller]
fn gives(running: &mut Running, expected: &str) {
    let lines = |text: &str| text.matches('\n').count();
    assert_eq!(running.wait_for(|out| lines(out) >= lines(expected)), expected);
}

//! Sources that do not end: followed files, and sockets that listen or connect again.

mod archives;
mod catch_up;
mod ends;
mod fixture;
mod folders;
mod follow;
mod kills;
pub mod listen;
mod reconnect;
mod resume;
pub mod rig;
mod rotation;
mod sockets;
mod watermarks;

use rig::stop;
use wasmill_tests::{Running, Scratch};

fn start(dir: &Scratch) -> Running {
    dir.spawn(&["run", "job.toml"])
}

/// Waits for as many lines as `expected` has, which must be those.
#[track_caller]
fn gives(running: &mut Running, expected: &str) {
    let lines = |text: &str| text.matches('\n').count();
    assert_eq!(running.wait_for(|out| lines(out) >= lines(expected)), expected);
}

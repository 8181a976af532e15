//! What the end-to-end tests share: a scratch folder with the built binary and modules at hand,
//! and a running job to talk to. Run them with `make test`, which builds what they need.

pub mod broker;
pub mod flink;
pub mod postgres;
mod process;
pub mod s3;
mod scratch;
pub mod web;

pub use process::{Finished, Running, wait_until};
pub use scratch::{Scratch, repo, wasm};

/// Says that the running test is skipped. With `CI=true` that is a failure.
#[track_caller]
pub fn skip(why: impl std::fmt::Display) {
    use std::io::Write;
    assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
    let test = std::thread::current();
    // The test runner would hide what `eprintln` says.
    let _ = writeln!(std::io::stderr(), "skipped {}: {why}", test.name().unwrap_or_default());
}

impl s3::Prefix {
    /// One on the shared server. If the machine cannot run that, the test is skipped.
    pub fn or_skip() -> Option<Self> {
        s3::S3::shared().map(s3::S3::prefix).map_err(skip).ok()
    }
}

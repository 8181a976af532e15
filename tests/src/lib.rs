//! What the end-to-end tests share: a scratch folder with the built binary and modules at hand,
//! and a running job to talk to. Run them with `make test`, which builds what they need.

pub mod broker;
mod process;
mod scratch;

pub use process::{Finished, Running, wait_until};
pub use scratch::{Scratch, repo, wasm};

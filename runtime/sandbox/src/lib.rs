//! Loads Wasm modules and calls their functions within limits. The only crate that knows wasmtime.
//!
//! A [`Loader`] makes a [`Module`], and a module opens a [`Function`]. A function takes batches,
//! checks every byte that comes back, and after a trap narrows the batch down to the record at
//! fault. `docs/sandbox.md` says what that promises.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

mod cache;
mod compile;
mod conditions;
mod door;
mod error;
mod function;
mod host;
mod instance;
mod limits;
mod log;
mod manifest;
mod module;
mod pace;
mod profile;
mod recent;
mod redact;
mod reply;
mod symbols;
mod ticker;
mod trap;
mod verify;
mod wasi;

pub use compile::serve_compile;
pub use conditions::{Conditions, Simulation};
pub use error::{Failure, Fault, LoadError};
pub use function::{Function, Opened, Request, Setup};
pub use limits::{Limits, Size};
pub use log::{Logger, escape_controls};
pub use manifest::parse_manifest;
pub use module::{Loader, Module};
pub use profile::Profile;
pub use recent::Sample;
pub use redact::redact;
pub use reply::{Contract, Reply, Slot, Violation, as_utf8, check_value};
pub use verify::{Findings, verify};

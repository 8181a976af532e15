//! Loads Wasm modules and calls their functions within limits. The only crate that knows wasmtime.
//!
//! A [`Loader`] makes a [`Module`], and a module opens a [`Function`]. A function takes batches,
//! checks every byte that comes back, and after a trap narrows the batch down to the record at
//! fault. `docs/reference/sandbox.md` says what that promises.
//!
//! The modules are listed in layers, from the bottom up, with a blank line between two layers. A
//! module uses only the layers before its own, and a test checks that.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

// Plain values and checks.
mod batch_sizer;
mod binary;
mod cache;
mod command_config;
mod growth;
mod limits;
mod profile;
mod progress;
mod redact;
mod states;
mod text;
mod ticker;

mod error;
mod libraries;
mod reply;
mod stop;

mod lines;
mod manifest;
mod request;
mod runtime;
mod stdio;
mod variables;

// What the host keeps beside a guest.
mod log;
mod recent;
mod symbols;

mod conditions;

mod wasi;

mod host;

// Calling a guest.
mod binding;
mod trap;

mod compile;
mod instance;

mod compiler;
mod module;

mod function;
mod loader;
mod snapshot;

mod verify;

pub use command_config::CommandConfig;
pub use compile::serve_compile;
pub use conditions::{Conditions, Simulation};
pub use error::{Failure, Fault, LoadError};
pub use function::{Function, Opened, Setup};
pub use limits::{Limits, Size};
pub use loader::Loader;
pub use log::Logger;
pub use manifest::parse_manifest;
pub use module::Module;
pub use profile::Profile;
pub use recent::Sample;
pub use redact::redact;
pub use reply::{Contract, Reply, Slot, Violation, as_utf8, check_value};
pub use request::Request;
pub use snapshot::take_snapshot;
pub use states::{NamedStates, NoStates};
pub use text::escape_controls;
pub use variables::{ExpandError, Secrets, Variables};
pub use verify::{Findings, verify};

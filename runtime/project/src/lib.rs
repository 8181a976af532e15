//! `wasmill new` and `wasmill build`: writes a project in one of the guest languages, and turns a
//! project into a module with that language's toolchain.

mod build;
mod create;
mod error;
mod language;
mod manifest;
mod pypi;
mod tool;

pub use build::build;
pub use create::create;
pub use error::Error;
pub use language::Language;

/// The file in a project that its module is written to.
pub const MODULE: &str = "module.wasm";

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::Project;
use crate::{Error, tool};

/// The second has no clock, but some distributions of Rust have only that one.
const TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-unknown-unknown"];
/// The host checks its deadline in every function, so inlining pays more than it does natively.
const FLAGS: [&str; 2] = ["-Ctarget-feature=+simd128", "-Cllvm-args=-inline-threshold=600"];
const RUSTUP: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -t wasm32-wasip1";

pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let mut cargo = project.command(tool::require("cargo", RUSTUP)?);
    let target = target(project)?;
    cargo.args(["build", "--release", "--lib", "--target", target]);
    cargo.arg("--message-format=json-render-diagnostics");
    add_flags(&mut cargo, target);

    let manifest = project.dir.join("Cargo.toml");
    let messages = tool::read(&mut cargo)?;
    messages.lines().find_map(|line| module_in(line, &manifest)).ok_or_else(|| {
        Error::Invalid(format!(
            "{} builds no module\nhelp: it needs a [package], and `crate-type = [\"cdylib\"]` under [lib]",
            manifest.display()
        ))
    })
}

fn target(project: &Project) -> Result<&'static str, Error> {
    let rustc = match env::var_os("RUSTC") {
        Some(rustc) => rustc.into(),
        None => tool::require("rustc", RUSTUP)?,
    };
    for target in TARGETS {
        // In the project, where a rust-toolchain.toml may choose another compiler.
        let mut ask = project.command(&rustc);
        let library = tool::read(ask.args(["--print", "target-libdir", "--target", target]))?;
        if Path::new(library.trim_end()).is_dir() {
            return Ok(target);
        }
    }
    Err(Error::missing("Rust's Wasm target is missing", "rustup target add wasm32-wasip1"))
}

/// Cargo takes its flags from the first of these places that has any. The user's own come last, so
/// they can overrule ours.
fn add_flags(cargo: &mut Command, target: &str) {
    for (name, separator) in [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " ")] {
        if let Ok(flags) = env::var(name) {
            let ours = FLAGS.join(separator);
            cargo.env(name, format!("{ours}{separator}{flags}").trim_end_matches(separator));
            return;
        }
    }
    cargo.args(["--config", &format!("target.{target}.rustflags = {FLAGS:?}")]);
}

/// The module that a message from cargo reports for the package of `manifest`.
fn module_in(message: &str, manifest: &Path) -> Option<PathBuf> {
    let message: Value = serde_json::from_str(message).ok()?;
    if Path::new(message["manifest_path"].as_str()?) != manifest {
        return None;
    }
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
}

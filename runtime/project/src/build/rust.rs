use std::collections::BTreeMap;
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
    let mut cargo = cargo(project)?;
    let target = target(project)?;
    cargo.args(["build", "--release", "--lib", "--target", target]);
    cargo.arg("--message-format=json-render-diagnostics");
    let mut flags = Vec::from(FLAGS.map(str::to_owned));
    for (folder, name) in source_folders(project, target)? {
        flags.push(format!("--remap-path-prefix={}={name}", folder.display()));
    }
    add_flags(&mut cargo, target, flags);

    let manifest = project.dir.join("Cargo.toml");
    let messages = tool::read(&mut cargo)?;
    messages.lines().find_map(|line| module_in(line, &manifest)).ok_or_else(|| {
        Error::Invalid(format!(
            "{} builds no module\nhelp: it needs a [package], and `crate-type = [\"cdylib\"]` under [lib]",
            manifest.display()
        ))
    })
}

fn cargo(project: &Project) -> Result<Command, Error> {
    Ok(project.command(tool::require("cargo", RUSTUP)?))
}

/// It runs in the project, where a rust-toolchain.toml may choose another compiler.
fn rustc(project: &Project) -> Result<Command, Error> {
    Ok(match env::var_os("RUSTC") {
        Some(rustc) => project.command(rustc),
        None => project.command(tool::require("rustc", RUSTUP)?),
    })
}

fn target(project: &Project) -> Result<&'static str, Error> {
    for target in TARGETS {
        let library =
            tool::read(rustc(project)?.args(["--print", "target-libdir", "--target", target]))?;
        if Path::new(library.trim_end()).is_dir() {
            return Ok(target);
        }
    }
    Err(Error::missing("Rust's Wasm target is missing", "rustup target add wasm32-wasip1"))
}

/// Each folder that source files come from, with what the module calls it. They are the same for a
/// whole workspace, so its members share their compiled dependencies. A folder sorts after those
/// that it is in, and rustc takes the last that matches.
fn source_folders(project: &Project, target: &str) -> Result<BTreeMap<PathBuf, String>, Error> {
    let arguments = ["metadata", "--format-version", "1", "--filter-platform", target];
    let metadata: Value = serde_json::from_str(&tool::read(cargo(project)?.args(arguments))?)
        .map_err(|error| {
            Error::Failed(format!("cannot read what `cargo metadata` says: {error}"))
        })?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let workspace = PathBuf::from(text(&metadata["workspace_root"]));
    let sysroot = tool::read(rustc(project)?.args(["--print", "sysroot"]))?;

    let mut folders = BTreeMap::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let mut folder = PathBuf::from(text(&package["manifest_path"]));
        folder.pop();
        if text(&package["source"]).starts_with("registry+") {
            // One entry for a whole registry, or each new dependency would rebuild all others.
            folder.pop();
            folders.insert(folder, "/deps".to_owned());
        } else if package["source"].is_string() || !folder.starts_with(&workspace) {
            let (name, version) = (text(&package["name"]), text(&package["version"]));
            folders.insert(folder, format!("/deps/{name}-{version}"));
        }
    }
    // The standard library has this path where its source is installed.
    folders.insert(Path::new(sysroot.trim_end()).join("lib/rustlib/src/rust"), "/rustc".to_owned());
    folders.insert(text(&metadata["target_directory"]).into(), "/target".to_owned());
    folders.insert(workspace, ".".to_owned());
    Ok(folders)
}

/// Cargo takes its flags from the first of these places that has any. The user's own come last, so
/// they can overrule ours.
fn add_flags(cargo: &mut Command, target: &str, mut flags: Vec<String>) {
    if let Ok(own) = env::var("CARGO_ENCODED_RUSTFLAGS") {
        flags.extend(own.split_terminator('\x1f').map(str::to_owned));
    } else if let Ok(own) = env::var("RUSTFLAGS") {
        flags.extend(own.split_whitespace().map(str::to_owned));
    } else {
        cargo.args(["--config", &format!("target.{target}.rustflags = {}", Value::from(flags))]);
        return;
    }
    // In this form a flag may have spaces.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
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

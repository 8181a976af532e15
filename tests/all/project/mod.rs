//! `wasmill new` and `wasmill build`, in folders outside the checkout.

mod languages;
mod layout;
mod paths;
mod toolchains;

use std::process::Command;

use wasmill_tests::{Finished, Scratch, repo};

/// Whether all of `programs` run. Without one, the test is skipped, except in CI.
fn have(programs: &[&str]) -> bool {
    let Some(missing) = programs.iter().find(|it| Command::new(it).arg("-h").output().is_err())
    else {
        return true;
    };
    wasmill_tests::skip(format!("it needs {missing}"));
    false
}

/// A scratch folder with a new project in `dir`.
fn project(dir: &str, language: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.wasmill(&["new", dir, "--lang", language]).ok();
    scratch
}

/// Lets a command find the Rust that `make` may have installed, and share compiled crates.
pub fn with_rust(command: &mut Command) -> &mut Command {
    let mut path = vec![repo(".tools/rust-wasm/bin")];
    path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    command.env("PATH", std::env::join_paths(path).unwrap());
    command.env("CARGO_TARGET_DIR", repo("target/test-projects"))
}

/// Runs a command for as long as it takes: a toolchain's first build can take minutes.
fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

fn build(scratch: &Scratch, args: &[&str]) -> Finished {
    finish(with_rust(scratch.command(&["build"]).args(args)))
}

//! Which folders `new` and `build` take, and where the module goes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use wasmill_tests::{Scratch, wasm};

use super::{build, finish, have, project};

#[test]
fn new_leaves_a_used_folder_alone() {
    let scratch = Scratch::default();
    scratch.write("used/.notes", "mine");
    scratch.wasmill(&["new", "used", "--lang", "go"]).fails(2, &["used", "not empty"]);
    scratch.wasmill(&["new", "used/.notes", "--lang", "go"]).fails(2, &["Not a directory"]);
    assert_eq!(fs::read_dir(scratch.path("used")).unwrap().count(), 1);
    assert_eq!(scratch.read("used/.notes"), "mine");

    fs::create_dir(scratch.path("empty")).unwrap();
    finish(scratch.command(&["new", ".", "--lang", "rust"]).current_dir(scratch.path("empty")))
        .ok();
    assert!(scratch.read("empty/Cargo.toml").contains(r#"name = "udf-empty""#));
}

#[test]
fn new_copies_the_sdk_and_lists_the_languages() {
    let scratch = Scratch::default();
    let names = [("python", "functions.py"), ("go", "go.mod"), ("c", "sdk/wasmill.h")];
    for (name, file) in names {
        scratch.wasmill(&["new", &format!("deep/{name}"), "--lang", name]).ok();
        assert!(scratch.path(&format!("deep/{name}/{file}")).is_file());
        assert!(!scratch.path(&format!("deep/{name}/sdk")).is_symlink());
        assert!(!scratch.path(&format!("deep/{name}/sdk/tests")).exists());
    }
    scratch.wasmill(&["new", "p", "--lang", "cobol"]).fails(2, &["cobol", "rust, c, zig, go"]);
    assert!(!scratch.path("p").exists());
}

#[test]
fn the_printed_cd_works_in_a_shell() {
    let scratch = Scratch::default();
    for dir in ["plain", "-x", "it's a $(name)"] {
        let new = scratch.wasmill(&["new", "--lang", "c", "--", dir]).ok();
        let cd = new.stdout.lines().find(|line| line.starts_with("  cd ")).unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.arg("-c").arg(format!("{cd} && test -f job.toml"));
        finish(shell.current_dir(scratch.path(""))).ok();
    }
}

#[test]
fn build_needs_a_project_in_one_language() {
    let scratch = project("p", "go");
    build(&scratch, &["nowhere"]).fails(2, &["nowhere", "No such file"]);
    build(&scratch, &["p/main.go"]).fails(2, &["main.go", "Not a directory"]);
    build(&scratch, &[]).fails(2, &["is no project", "Cargo.toml (Rust)", "wasmill new"]);
    scratch.write("p/functions.py", "");
    build(&scratch, &["p"]).fails(2, &["several languages: go.mod (Go), functions.py (Python)"]);
    scratch.write("bare/functions.py", "");
    build(&scratch, &["bare"]).fails(2, &["sdk/build.py is missing"]);
}

#[test]
fn a_crate_that_is_no_cdylib_is_explained() {
    let scratch = Scratch::default();
    scratch.write("Cargo.toml", "[package]\nname = 'plain'\nedition = '2024'\n");
    scratch.write("src/lib.rs", "");
    build(&scratch, &[]).fails(2, &["builds no module", "cdylib"]);
}

#[test]
fn the_module_is_replaced_whole_and_checked() {
    if !have(&["python3"]) {
        return;
    }
    // A project may bring its own Makefile.
    let scratch = project("p", "c");
    scratch.write("p/Makefile", ".PHONY: module.wasm\nmodule.wasm:\n\tcp ready \"$$OUT\"\n");
    symlink(wasm("wordcount"), scratch.path("p/ready")).unwrap();
    scratch.write("p/module.wasm", "old");
    fs::hard_link(scratch.path("p/module.wasm"), scratch.path("reader")).unwrap();

    build(&scratch, &["p", "--output", "out/m.wasm"]).ok();
    assert_eq!(scratch.read("p/module.wasm"), "old");
    finish(scratch.command(&["build"]).current_dir(scratch.path("p"))).ok();
    assert_eq!(scratch.read("reader"), "old");
    let size = |path: std::path::PathBuf| path.metadata().unwrap().len();
    let mode = |name| scratch.path(name).metadata().unwrap().permissions().mode();
    for name in ["out/m.wasm", "p/module.wasm"] {
        // The build erases folders from the DWARF, in place.
        assert_eq!(size(scratch.path(name)), size(wasm("wordcount")));
        scratch.wasmill(&["inspect", name]).ok();
        assert_eq!(mode(name), mode("reader"));
    }
    build(&scratch, &["p", "--output", "out"]).fails(2, &["the output out is not a file"]);

    fs::remove_file(scratch.path("p/ready")).unwrap();
    scratch.write("p/ready", wat::parse_str("(module)").unwrap());
    build(&scratch, &["p"]).fails(2, &["the module p/module.wasm"]);
}

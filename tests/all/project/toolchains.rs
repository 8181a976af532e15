//! Tools that are missing, too old, or fetched.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::process::Command;

use wasmill_tests::{Finished, Scratch, wasm};

use super::{finish, have, project};

/// A project on a machine with an empty cache, and nothing on the PATH but `bin`.
struct Bare(Scratch);

impl Bare {
    fn new(language: &str) -> Self {
        let scratch = project("p", language);
        fs::remove_file(scratch.path("home/cache")).unwrap();
        DirBuilder::new().mode(0o700).create(scratch.path("home/cache")).unwrap();
        Bare(scratch)
    }

    /// Adds a Python that has no packages.
    fn with_python(self) -> Self {
        let mut python = Command::new("python3");
        finish(python.args(["-m", "venv", "--without-pip"]).arg(self.0.path(""))).ok();
        self
    }

    /// Adds a shell script as a program.
    fn with(self, name: &str, script: &str) -> Self {
        self.0.write("script", format!("#!/bin/sh\n{script}\n"));
        fs::create_dir_all(self.0.path("bin")).unwrap();
        // A file that this process had open for writing may be busy, as other tests fork.
        let mut install = Command::new("install");
        finish(install.args(["script", &format!("bin/{name}")]).current_dir(self.0.path(""))).ok();
        self
    }

    fn command(&self) -> Command {
        let mut command = self.0.command(&["build", "p"]);
        command.env("PATH", self.0.path("bin"));
        for name in ["RUSTC", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "PYTHONPATH", "JAVA_HOME"] {
            command.env_remove(name);
        }
        command
    }

    fn build(&self) -> Finished {
        finish(&mut self.command())
    }
}

#[test]
fn each_missing_toolchain_comes_with_its_install_command() {
    for (language, words) in [
        ("rust", ["`cargo`", "sh.rustup.rs"]),
        ("c", ["`make`", " install make`"]),
        ("zig", ["ziglang==", " install python"]),
        ("go", ["`go`", if cfg!(target_os = "macos") { "brew install go" } else { "go.dev/dl" }]),
        ("assemblyscript", ["`node`", " install node"]),
        ("python", ["componentize-py==", " install python"]),
        ("js", ["`node`", " install node"]),
        ("java", ["`mvn`", " install maven"]),
        ("kotlin", ["`mvn`", " install maven"]),
    ] {
        Bare::new(language).build().fails(1, &words).says(&["help: install it with `"]);
    }
    Bare::new("js").with("node", "echo v22.1.0").build().fails(1, &["`npm`", " install node"]);
}

#[test]
fn a_toolchain_that_is_too_old_is_named() {
    let go = Bare::new("go").with("go", "echo go version go1.19.8 linux/amd64");
    go.build().fails(1, &["a newer Go than 1.19", "help: "]);
    Bare::new("js").with("node", "echo v18.19.0").build().fails(1, &["Node.js 20", "found 18"]);
    let java = Bare::new("java").with("mvn", "exit 3").with("javac", "echo javac 11.0.2");
    java.build().fails(1, &["JDK 17 or later", "help: "]);
    java.with("javac", "echo javac 21").build().fails(1, &["`mvn` ended with exit status: 3"]);
}

#[test]
fn rust_takes_the_wasm_target_that_there_is() {
    let rust = Bare::new("rust").with("rustc", r#"echo "$PWD/../$4""#).with(
        "cargo",
        r#"[ $1 = metadata ] && echo '{"workspace_root": "/my work"}' && exit
echo "$* [$CARGO_ENCODED_RUSTFLAGS]" >&2; exit 1"#,
    );
    rust.build().fails(1, &["`rustup target add wasm32-wasip1`"]);
    for target in ["wasm32-unknown-unknown", "wasm32-wasip1"] {
        fs::create_dir(rust.0.path(target)).unwrap();
        rust.build().fails(1, &[&format!("--target {target}"), "+simd128"]);
    }
    finish(rust.command().env("RUSTFLAGS", "--cfg mine"))
        .fails(1, &["+simd128", "=/my work=.\x1f", "\x1f--cfg\x1fmine]"]);
}

#[test]
fn zig_on_the_path_is_used_if_its_version_fits() {
    let zig = |version| format!("[ $1 = version ] && echo {version} || {{ echo mine; exit 3; }}");
    Bare::new("zig").with("zig", &zig("0.17.0")).build().fails(1, &["mine", "status: 3"]);
    Bare::new("zig").with("zig", &zig("0.14.1")).build().fails(1, &["needs ziglang==0.17"]);
}

#[test]
fn without_npms_registry_the_command_is_given() {
    if have(&["node", "npm"]) {
        let scratch = project("p", "js");
        let mut build = scratch.command(&["build", "p"]);
        build.env("npm_config_offline", "true").env("npm_config_cache", scratch.path("npm"));
        finish(&mut build).fails(1, &["ENOTCACHED", "`npm install`"]);
    }
}

#[test]
fn a_failed_fetch_is_retried_and_two_builds_fetch_once() {
    if !have(&["python3"]) {
        return;
    }
    let python = Bare::new("python").with_python();
    // The real script would take a minute for the two builds.
    let script = "import componentize_py, shutil, sys\nshutil.copy('ready', sys.argv[2])\n";
    python.0.write("p/sdk/build.py", script);
    python.0.write("p/ready", fs::read(wasm("wordcount")).unwrap());

    let cache = python.0.path("home/cache");
    fs::set_permissions(&cache, PermissionsExt::from_mode(0o777)).unwrap();
    python.build().fails(1, &["other users can write to it"]);
    fs::set_permissions(&cache, PermissionsExt::from_mode(0o700)).unwrap();

    finish(python.command().env("PIP_NO_INDEX", "1"))
        .fails(1, &["cannot be fetched", "`python3 -m pip install componentize-py==0.25"]);

    let builds = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| python.build().ok())).map(|build| build.join().unwrap())
    });
    let fetched = builds.iter().filter(|build| build.stderr.contains("fetching componentize-py"));
    assert_eq!(fetched.count(), 1);
}

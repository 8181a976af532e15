//! Runs a job with `shim.c` preloaded, which crashes it at a chosen step or fills its disk.

use std::io::Write;
use std::process::Command;

use wasmill_tests::{Finished, Running, Scratch, repo};

pub struct Shim(Scratch);

impl Shim {
    /// Compiles the shim. Where it cannot work, says that the test is skipped.
    pub fn build() -> Option<Self> {
        if !cfg!(all(target_os = "linux", target_env = "gnu")) {
            // Not `eprintln`, whose text the test runner hides.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ = writeln!(std::io::stderr(), "skipped {test}: it needs LD_PRELOAD and glibc");
            return None;
        }
        let dir = Scratch::default();
        let mut cc = Command::new("cc");
        cc.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"]).arg(dir.path("shim.so"));
        cc.arg(repo("tests/all/checkpoints/shim.c")).arg("-ldl");
        Running::spawn(cc).finish().ok();
        Some(Shim(dir))
    }

    pub fn spawn(&self, dir: &Scratch, args: &[&str], settings: &[(&str, &str)]) -> Running {
        let mut command = dir.command(args);
        command.env("LD_PRELOAD", self.0.path("shim.so")).envs(settings.iter().copied());
        Running::spawn(command)
    }
}

/// The steps that a job began, each as `CALL PATH`.
pub fn steps(run: &Finished) -> Vec<&str> {
    run.stderr.lines().filter_map(|line| line.strip_prefix("shim: ")).collect()
}

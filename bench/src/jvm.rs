//! Compiles the jobs in `bench/flink`, and runs each in a JVM with Flink inside it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::rig::{Rig, skip};

/// The collector for throughput, and twice the heap that a TaskManager has by default.
const FLAGS: &[&str] = &["-XX:+UseParallelGC", "-Xmx1g", "-Djava.net.preferIPv4Stack=true"];

/// Flink's jars and the compiled jobs.
pub struct Jvm<'a> {
    rig: &'a Rig,
    class_path: OsString,
}

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs a set-up script. False, after saying why, if the machine lacks something.
fn set_up(script: &str) -> Result<bool> {
    let output = Command::new(repo(script)).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(3) {
        return skip("the rows with Flink", said.trim()).map(|()| false);
    }
    ensure!(output.status.success(), "{script} failed:\n{said}");
    Ok(true)
}

impl<'a> Jvm<'a> {
    /// With the jobs in Java. None, after saying why, if the machine lacks something.
    pub fn new(rig: &'a Rig) -> Result<Option<Self>> {
        Self::compile(rig, &["WordCount.java", "Sliding.java", "RocksDbCount.java"], None)
    }

    /// With the word count in Java and in Wasm.
    pub fn with_binding(rig: &'a Rig) -> Result<Option<Self>> {
        if !set_up("scripts/build-flink")? {
            return Ok(None);
        }
        let binding = repo("target/flink/wasmill-flink.jar");
        Self::compile(rig, &["WordCount.java", "WasmWordCount.java"], Some(binding))
    }

    /// With the Nexmark queries, and the jars of Flink SQL.
    pub fn with_sql(rig: &'a Rig) -> Result<Option<Self>> {
        Self::compile(rig, &["NexmarkTime.java"], Some(repo(".tools/flink/sql/*")))
    }

    fn compile(rig: &'a Rig, jobs: &[&str], jar: Option<PathBuf>) -> Result<Option<Self>> {
        if Command::new("javac").arg("-version").output().is_err() {
            return skip("the rows with Flink", "it needs a JDK").map(|()| None);
        }
        if !set_up("scripts/fetch-flink")? {
            return Ok(None);
        }
        let (sources, classes) = (repo("bench/flink"), rig.path("classes"));
        let flink = repo(".tools/flink/lib/*");
        let class_path =
            std::env::join_paths([&classes, &sources, &flink].into_iter().chain(&jar))?;
        let mut javac = Command::new("javac");
        javac.args(["-proc:none", "-cp"]).arg(&class_path).arg("-d").arg(classes);
        ensure!(
            javac.args(jobs).current_dir(sources).status()?.success(),
            "a job does not compile"
        );
        Ok(Some(Jvm { rig, class_path }))
    }

    /// A JVM is slow to start and to finish, so it gets fewer turns than other peers.
    pub fn turns(&self) -> usize {
        if self.rig.shrink > 1 { 1 } else { 3 }
    }

    /// `args` are any flags that overrule the usual ones, a class and its arguments.
    pub fn job(&self, args: &[&str]) -> Command {
        let (mut java, scratch) = (Command::new("java"), self.rig.path(""));
        java.args(FLAGS).arg(format!("-Djava.io.tmpdir={}", scratch.display()));
        java.arg("-cp").arg(&self.class_path).args(args).current_dir(scratch);
        java.env("WASMILL_HOME", self.rig.path("home"));
        java
    }
}

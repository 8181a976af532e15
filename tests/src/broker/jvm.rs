//! Runs Java programs, such as Kafka's, so that none outlives the tests.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// For a quick start in little memory.
const FLAGS: &[&str] = &[
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];

/// Runs its arguments until its standard input gives a line or is closed, as it is however this
/// process ends. Only a line keeps the folder.
const WATCHDOG: &str = r#"
"$@" </dev/null >>jvm.log 2>&1 &
trap '' INT TERM HUP
read -r keep
kill -9 $!
wait
[ -n "$keep" ] || { cd / && rm -rf "$0"; }
"#;

fn repo() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Runs one of the scripts that provide jars. An error says what the machine lacks.
pub fn provide(script: &str) -> Result<(), String> {
    let output = Command::new(repo().join(script)).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    match output.status.code() {
        Some(0) => Ok(()),
        Some(3) => Err(said),
        _ => panic!("{script} failed:\n{said}"),
    }
}

/// A JVM with this class path.
pub fn jvm(jars: impl AsRef<OsStr>) -> Command {
    let mut java = Command::new("java");
    java.args(FLAGS).arg("-cp").arg(jars);
    java
}

/// A JVM that runs `class` with Kafka's jars.
pub fn java(class: &str) -> Command {
    let mut java = jvm(repo().join(".tools/kafka/lib/*"));
    java.arg(class);
    java
}

/// Runs `command` to its end. Panics with its output if it fails.
pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&said));
}

/// A server's JVM, under its watchdog.
pub struct Server(Child);

impl Server {
    /// Runs `java` in `dir`, which gets its output as `jvm.log`, and is removed with it.
    pub fn start(dir: &Path, java: &Command) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", WATCHDOG]).arg(dir).arg(java.get_program()).args(java.get_args());
        shell.envs(java.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.current_dir(dir);
        Server(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Ends the JVM, and leaves its folder.
    pub fn kill_and_keep_files(&mut self) {
        std::io::Write::write_all(self.0.stdin.as_mut().unwrap(), b"keep\n").unwrap();
        self.0.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It closes the watchdog's standard input first.
        let _ = self.0.wait();
    }
}

//! Builds the other Wasm hosts, in `bench/peers`, and drives each in a process of its own.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::turn::{Digest, Turn, Work};
use super::{BATCHES, Side};

/// Each peer's name to the program in `bench/peers`, and in the table.
pub const PEERS: [(&str, &str); 3] = [
    ("fluvio", "fluvio-smartengine (counts fuel, but has no CPU limit)"),
    ("arrow", "arrow-udf-runtime (no CPU limit)"),
    ("extism", "extism (with a timeout)"),
];

/// The folder that the peers were built in.
pub struct Built(PathBuf);

pub fn build() -> Result<Built> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers");
    let target = std::env::current_exe()?.ancestors().nth(2).context("no target")?.join("peers");
    let (start, first) = (Instant::now(), !target.join("release/peer-hosts").exists());
    if first {
        eprintln!("building the peer hosts in {}: about 20 minutes of CPU time", target.display());
    }
    for (folder, what, into) in [("guests", "--examples", "guests"), (".", "--bins", ".")] {
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--quiet", "--locked", "--release", what, "--target-dir"]);
        // These would take the place of the guests' own flags, and turn their SIMD off.
        cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        let built = cargo.arg(target.join(into)).current_dir(source.join(folder)).output();
        let built = built.context("cannot run cargo")?;
        let errors = String::from_utf8_lossy(&built.stderr);
        let cause = errors.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        eprint!("{errors}");
        ensure!(built.status.success(), "cargo cannot build bench/peers: {cause}");
    }
    if first {
        eprintln!("built the peer hosts in {} s", start.elapsed().as_secs());
    }
    Ok(Built(target))
}

/// A host that has its function and input ready, and takes a turn for each batch size it is sent.
pub struct Peer {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(Built(target): &Built, name: &str, work: Work, input: &Path) -> Result<Self> {
        let mut command = Command::new(target.join("release/peer-hosts"));
        command.args([name, work.name()]).arg(target.join("guests/wasm32-wasip1/release/examples"));
        let mut child = command.arg(input).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Peer { child, answers })
    }
}

impl Side for Peer {
    fn batches(&self) -> &[usize] {
        &BATCHES
    }

    fn turn(&mut self, batch: usize) -> Result<Turn> {
        writeln!(self.child.stdin.as_ref().context("no pipe")?, "{batch}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let (nanos, digest) = answer.trim().split_once(' ').context("a peer host failed")?;
        Ok(Turn { nanos: nanos.parse()?, digest: Digest(digest.parse()?) })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

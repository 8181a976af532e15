//! A busy job that prints its results, and the gaps in that output.

use std::io::Read;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::rig::Rig;

pub struct BusyJob<'a> {
    rig: &'a Rig,
    name: &'a str,
    child: Child,
    arrivals: Receiver<Instant>,
}

impl<'a> BusyJob<'a> {
    /// `feed` runs on a thread, and should write until that fails.
    pub fn start(
        rig: &'a Rig,
        name: &'a str,
        toml: &str,
        feed: impl FnOnce(ChildStdin) + Send + 'static,
    ) -> Result<Self> {
        let mut command = rig.job(name, toml)?;
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (stdin, mut stdout) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        std::thread::spawn(move || feed(stdin));
        let (sender, arrivals) = mpsc::channel();
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 20];
            while matches!(stdout.read(&mut chunk), Ok(1..)) && sender.send(Instant::now()).is_ok()
            {
            }
        });
        Ok(BusyJob { rig, name, child, arrivals })
    }

    /// The longest time without output that overlaps a command, in milliseconds.
    pub fn gap_during(&self, args: &[&str]) -> Result<f64> {
        let mut last = self.arrivals.try_iter().last().map_or_else(|| self.arrivals.recv(), Ok)?;
        self.command(args)?;
        let (end, mut longest) = (Instant::now(), Duration::ZERO);
        while last < end {
            let next = self.arrivals.recv()?;
            (longest, last) = (longest.max(next - last), next);
        }
        Ok(longest.as_secs_f64() * 1e3)
    }

    pub fn stop(mut self) -> Result<()> {
        self.command(&["stop", self.name])?;
        Ok(self.child.wait().map(drop)?)
    }

    fn command(&self, args: &[&str]) -> Result<()> {
        let output = self.rig.wasmill(args).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

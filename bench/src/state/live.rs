//! A job that stays up between batches of input, so that building its state is not measured.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::digest::Digest;

/// It reads standard input, and prints a line for each line. It is killed when this is dropped.
pub struct LiveJob {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl LiveJob {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(LiveJob { child, stdin, stdout: BufReader::new(stdout) })
    }

    /// Takes lines, each with the result that it must have. Returns once all have had theirs.
    pub fn feed(&mut self, records: impl Iterator<Item = (String, String)>) -> Result<()> {
        let (mut input, mut expected) = (String::new(), Digest::default());
        for (line, result) in records {
            input.extend([&line, "\n"]);
            expected = expected.with(&result, 1);
        }
        let found = std::thread::scope(|scope| {
            // If the job has gone, its results show that.
            scope.spawn(|| self.stdin.write_all(input.as_bytes()));
            let mut results = (&mut self.stdout).lines().take(expected.count as usize);
            results.try_fold(Digest::default(), |all, line| line.map(|line| all.with(&line, 1)))
        })?;
        ensure!(found.count == expected.count, "the job ended early");
        ensure!(found == expected, "the job gave wrong results");
        Ok(())
    }

    /// The CPU time of all its threads so far.
    #[cfg(target_os = "linux")]
    pub fn cpu_seconds(&self) -> Result<f64> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the one place that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.child.id() as i32, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        ensure!(is_read, "cannot read the job's CPU time");
        Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn cpu_seconds(&self) -> Result<f64> {
        anyhow::bail!("only Linux gives the CPU time of a running job")
    }
}

impl Drop for LiveJob {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

//! `make demo`: plays the part of `nc -l`, and types a few lines into the socket word count.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, ExitCode};
use std::time::Duration;

const LINES: [&str; 4] = [
    "the mill turns and the stream runs",
    "the stream runs on",
    "grain in and flour out",
    "grain and grain and grain",
];

fn main() -> anyhow::Result<ExitCode> {
    let [_, wasmill, job] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: demo WASMILL JOB_FILE");
    };
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    eprintln!("$ wasmill run {job}");
    let mut job = Command::new(wasmill).args(["run", job]).env("DEMO_ADDRESS", address).spawn()?;
    // On a thread, so that a job that fails to start does not leave the demo waiting for it.
    std::thread::spawn(move || -> std::io::Result<()> {
        let (mut socket, _) = listener.accept()?;
        for pair in LINES.chunks(2) {
            for line in pair {
                eprintln!("socket> {line}");
                writeln!(socket, "{line}")?;
            }
            std::thread::sleep(Duration::from_millis(1500));
        }
        eprintln!("socket closed");
        Ok(())
    });
    Ok(if job.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! A line on the terminal that shows how far a job has come through its files.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use std::time::Duration;

use super::show::short;
use crate::JobControl;
use crate::status::Status;

const WIDTH: usize = 24;

/// Whether the cursor is at the end of a progress line.
static SHOWN: Mutex<bool> = Mutex::new(false);

/// Standard error, with any progress line wiped off it.
pub fn clear() -> io::StderrLock<'static> {
    let mut stderr = io::stderr().lock();
    if std::mem::take(&mut *SHOWN.lock()) {
        let _ = stderr.write_all(b"\r\x1b[K");
    }
    stderr
}

/// Draws until it is finished.
pub struct ProgressLine(mpsc::Sender<()>, JoinHandle<()>);

impl ProgressLine {
    /// `None` without a terminal or files, or where the job's own output goes to the terminal.
    pub fn start(job: JobControl) -> Option<Self> {
        let status = job.status();
        let prints =
            status.steps.iter().any(|step| step.kind == "sink" && step.function == "stdout");
        if !io::stderr().is_terminal()
            || (prints && io::stdout().is_terminal())
            || line(&status).is_none()
        {
            return None;
        }
        let (stop, stopped) = mpsc::channel();
        let draw = move || {
            while stopped.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout)
            {
                let line = line(&job.status()).unwrap_or_default();
                let mut stderr = clear();
                *SHOWN.lock() = stderr.write_all(line.as_bytes()).is_ok();
            }
        };
        Some(ProgressLine(stop, thread::Builder::new().name("progress".into()).spawn(draw).ok()?))
    }

    pub fn finish(self) {
        drop(self.0);
        let _ = self.1.join();
        drop(clear());
    }
}

fn line(status: &Status) -> Option<String> {
    let files = status.steps.iter().filter_map(|step| Some((step.progress?, step.rate)));
    let sums = files
        .map(|(progress, rate)| [progress.read_bytes as f64, progress.total_bytes as f64, rate]);
    let [read, total, rate] = sums.reduce(|a, b| std::array::from_fn(|i| a[i] + b[i]))?;
    let bar = "#".repeat((read / total * WIDTH as f64) as usize);
    let left = if read > 0.0 {
        format!(", {:.0}s left", status.uptime_seconds * (total - read) / read)
    } else {
        String::new()
    };
    Some(format!(
        "[{bar:-<WIDTH$}] {:.0}% of {}B, {} records/s{left}",
        read / total * 100.0,
        short(total),
        short(rate)
    ))
}

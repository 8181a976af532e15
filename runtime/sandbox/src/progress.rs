//! Log lines about work that turns out to be slow.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

const FIRST_LINE: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(10);

/// Logs until it is dropped.
pub(crate) struct Progress {
    _running: Sender<()>,
}

impl Progress {
    /// `doing` is like "compiling m.wasm". The first line has `note` after it.
    pub fn start(doing: String, note: &'static str) -> Self {
        let (running, ended) = mpsc::channel();
        let start = Instant::now();
        let log = move || {
            let lasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if lasts(FIRST_LINE) {
                tracing::info!("{doing}{note}");
                while lasts(INTERVAL) {
                    tracing::info!("still {doing} ({} s)", start.elapsed().as_secs());
                }
            }
        };
        // With no thread to be had, the work goes on in silence.
        let _ = thread::Builder::new().name("progress".into()).spawn(log);
        Progress { _running: running }
    }
}

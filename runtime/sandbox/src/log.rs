//! A guest's log lines, standard output and standard error.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wasmill_abi::Level;

/// Takes a guest's log lines, with control characters already escaped.
pub type Logger = Arc<dyn Fn(Level, &str) + Send + Sync>;

/// The longest log line or error text that is taken from a guest.
const MAX_TEXT: usize = 8192;
const LAST_WORDS: usize = 2048;

/// `text` with its control characters spelled out, so that it cannot steer a terminal or pass for
/// another line of the log.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_control(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// A guest's bytes as text of a bounded length.
pub(crate) fn clip(text: &[u8]) -> String {
    let clipped = String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT)]);
    format!("{clipped}{}", if text.len() > MAX_TEXT { "…" } else { "" })
}

#[derive(Default)]
struct Tally {
    written: u32,
    dropped: u64,
}

/// One function's log. It outlives instances, so trapping does not reset the rate limit.
#[derive(Clone)]
pub(crate) struct SharedLog(Arc<Mutex<GuestLog>>);

impl SharedLog {
    pub fn new(logger: Logger, rate: u32) -> Self {
        let (tallies, partial, last_words) = Default::default();
        let log = GuestLog { logger, rate, second: Instant::now(), tallies, partial, last_words };
        SharedLog(Arc::new(Mutex::new(log)))
    }

    pub fn lock(&self) -> MutexGuard<'_, GuestLog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct GuestLog {
    logger: Logger,
    rate: u32,
    second: Instant,
    /// Debug lines are counted apart, since hidden lines must not crowd out a warning.
    tallies: [Tally; 2],
    /// The unfinished lines of standard output and standard error.
    partial: [Vec<u8>; 2],
    /// The end of what this call wrote to standard error, where a panic's text may be.
    pub last_words: Vec<u8>,
}

impl GuestLog {
    pub fn line(&mut self, level: Level, text: &[u8]) {
        if self.second.elapsed() >= Duration::from_secs(1) {
            self.second = Instant::now();
            self.close_tallies();
        }
        let tally = &mut self.tallies[usize::from(level == Level::Debug)];
        if tally.written >= self.rate {
            tally.dropped += 1;
            return;
        }
        tally.written += 1;
        (self.logger)(level, &escape_controls(&clip(text)));
    }

    /// Takes bytes of standard output or standard error, and logs the lines that they finish.
    pub fn stream(&mut self, is_stderr: bool, bytes: &[u8]) {
        if is_stderr {
            self.last_words.extend_from_slice(bytes);
            self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut self.partial[usize::from(is_stderr)];
            let room = (MAX_TEXT + 1).saturating_sub(line.len());
            line.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.finish_line(is_stderr);
            }
        }
    }

    fn finish_line(&mut self, is_stderr: bool) {
        let line = std::mem::take(&mut self.partial[usize::from(is_stderr)]);
        if !line.trim_ascii().is_empty() {
            self.line(if is_stderr { Level::Warn } else { Level::Info }, line.trim_ascii_end());
        }
    }

    /// Logs what an instance left without a newline.
    pub fn flush(&mut self) {
        self.finish_line(false);
        self.finish_line(true);
    }

    fn close_tallies(&mut self) {
        let (tallies, rate) = (std::mem::take(&mut self.tallies), self.rate);
        for (Tally { dropped, .. }, level) in tallies.into_iter().zip([Level::Warn, Level::Debug]) {
            if dropped > 0 && rate > 0 {
                let text =
                    format!("{dropped} lines dropped by the `log_rate` limit of {rate} a second");
                (self.logger)(level, &text);
            }
        }
    }
}

impl Drop for GuestLog {
    fn drop(&mut self) {
        self.close_tallies();
    }
}

//! A guest's log lines, standard output and standard error.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use wasmill_abi::Level;

use crate::Secrets;
use crate::text::{MAX_TEXT, clip, escape_controls};

/// Takes a guest's log lines, with control characters already escaped.
pub type Logger = Arc<dyn Fn(Level, &str) + Send + Sync>;

const LAST_WORDS: usize = 2048;

#[derive(Default)]
struct Tally {
    written: u32,
    dropped: u64,
}

/// One function's log. It outlives instances, so trapping does not reset the rate limit.
#[derive(Clone)]
pub(crate) struct SharedLog(Arc<Mutex<GuestLog>>);

impl SharedLog {
    pub fn new(logger: Logger, rate: u32, secrets: Secrets) -> Self {
        let log = GuestLog {
            logger,
            rate,
            secrets,
            opening: false,
            told_of_hiding: Default::default(),
            second: Instant::now(),
            tallies: Default::default(),
            partial: Default::default(),
            last_words: Vec::new(),
        };
        SharedLog(Arc::new(Mutex::new(log)))
    }

    pub fn lock(&self) -> MutexGuard<'_, GuestLog> {
        self.0.lock()
    }
}

pub(crate) struct GuestLog {
    logger: Logger,
    rate: u32,
    secrets: Secrets,
    /// Whether the lines are those of a fresh instance, which has seen no record.
    opening: bool,
    /// For each level, whether the log has said that lines are hidden.
    told_of_hiding: [bool; 4],
    second: Instant,
    /// Debug lines are counted apart, since hidden lines must not crowd out a warning.
    tallies: [Tally; 2],
    /// The unfinished lines of standard output and standard error.
    partial: [Vec<u8>; 2],
    /// The end of what this call wrote to standard error, where a panic's text may be.
    pub last_words: Vec<u8>,
}

impl GuestLog {
    pub fn set_opening(&mut self, opening: bool) {
        // An unfinished line belongs to the side on which it began.
        if self.secrets.records {
            self.flush();
        }
        self.opening = opening;
    }

    /// A function may keep a record and log it later or in any form, so no matching would find it.
    fn is_hidden(&self) -> bool {
        self.secrets.records && !self.opening
    }

    pub fn line(&mut self, level: Level, text: &[u8]) {
        if self.is_hidden() {
            let told = std::mem::replace(&mut self.told_of_hiding[level as usize], true);
            if !told && self.rate > 0 {
                (self.logger)(level, "[hidden]: `error_input = false` hides such lines");
            }
            return;
        }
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
        (self.logger)(level, &escape_controls(&self.secrets.variables.conceal(&clip(text))));
    }

    /// Takes bytes of standard output or standard error, and logs the lines that they finish.
    pub fn stream(&mut self, is_stderr: bool, bytes: &[u8]) {
        if is_stderr && !self.is_hidden() {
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

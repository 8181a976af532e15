use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MIB: usize = 1 << 20;

/// What a module's functions may use. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Limits {
    /// Linear memory of one instance.
    pub memory: usize,
    /// Time for one record.
    pub timeout: Duration,
    /// Time to start an instance and run `open`.
    pub open_timeout: Duration,
    /// The Wasm call stack, up to [`Limits::MAX_STACK`].
    pub stack: usize,
    /// Output for one record.
    pub max_output: usize,
    /// One key's state or accumulator.
    pub max_state: usize,
    /// Timers of one key.
    pub max_timers: usize,
    /// Log lines a second, for one subtask.
    pub log_rate: u32,
    /// The module's file.
    pub max_size: usize,
    /// Time to compile the module.
    pub compile_timeout: Duration,
}

impl Limits {
    /// The most that `stack` can be.
    pub const MAX_STACK: usize = 32 * MIB;

    /// The stack that a thread needs to call any guest. Running out of real stack would abort the
    /// process, where passing `stack` only traps.
    #[doc(hidden)]
    pub const THREAD_STACK: usize = Self::MAX_STACK + 4 * MIB;

    /// Runs `work` on a thread with [`Limits::THREAD_STACK`], for a caller whose own may be smaller.
    #[doc(hidden)]
    pub fn with_thread_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(Self::THREAD_STACK);
            let joined = thread.spawn_scoped(scope, work)?.join();
            Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            memory: 256 * MIB,
            timeout: Duration::from_secs(3),
            open_timeout: Duration::from_secs(30),
            stack: MIB,
            max_output: 64 * MIB,
            max_state: 16 * MIB,
            max_timers: 100_000,
            log_rate: 100,
            max_size: 64 * MIB,
            compile_timeout: Duration::from_secs(120),
        }
    }
}

/// Shows a number of bytes as a job file would spell it.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = |(shift, _): &(u32, &str)| self.0 > 0 && self.0.trailing_zeros() >= *shift;
        match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(whole) {
            Some((shift, unit)) => write!(f, "{}{unit}", self.0 >> shift),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

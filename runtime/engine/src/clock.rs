//! The time, behind an interface so that a simulation can set it.

use std::time::{Instant, SystemTime};

/// Where tasks and the coordinator read the time.
///
/// ```
/// use wasmill_engine::clock::{Clock, SystemClock};
///
/// let start = SystemClock.now();
/// assert!(SystemClock.now() >= start);
/// ```
pub trait Clock: Send + Sync {
    /// The monotonic time, for deadlines.
    fn now(&self) -> Instant;

    /// The wall clock in epoch microseconds, for processing time. It may be set back.
    fn epoch_micros(&self) -> i64;
}

/// The machine's clocks.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn epoch_micros(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }
}

//! What a test or a profile changes about how a module runs. A job changes nothing.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::{Logger, Profile};

/// See [`crate::Module::under`].
#[derive(Clone, Default)]
pub struct Conditions {
    /// Replaces the machine's clock and random numbers.
    pub simulation: Option<Arc<Simulation>>,
    /// How many records a call takes if there are as many, whatever the last ones cost.
    pub batch: Option<NonZeroUsize>,
    /// How many of a function's first calls each get an instance of their own.
    pub fresh_instances: usize,
    /// Takes every log line in place of the step's logger.
    pub logger: Option<Logger>,
    /// Samples the guest's stack.
    pub profile: Option<Arc<Profile>>,
}

/// A clock that is set by hand, and random numbers that are the same in every run.
#[derive(Debug, Default)]
pub struct Simulation {
    millis: AtomicI64,
    /// Nanoseconds on the monotonic clock.
    elapsed: AtomicU64,
    seed: AtomicU64,
    /// How often the running call has read the clock.
    readings: AtomicU64,
}

impl Simulation {
    /// A clock at zero, and the random numbers of `seed`.
    pub fn seeded(seed: u32) -> Arc<Self> {
        Arc::new(Simulation { seed: (u64::from(seed) << 32).into(), ..Simulation::default() })
    }

    /// The clock, in epoch milliseconds.
    pub fn now(&self) -> i64 {
        self.millis.load(Relaxed)
    }

    /// Sets the clock.
    pub fn set(&self, millis: i64) {
        let passed = millis.saturating_sub(self.millis.swap(millis, Relaxed));
        self.pass(Duration::from_millis(passed.try_into().unwrap_or(0)));
    }

    pub(crate) fn begin_call(&self) {
        self.readings.store(0, Relaxed);
    }

    /// The clock as a guest reads it. For one that waits for it in a loop, it gives in and moves.
    pub(crate) fn read(&self) -> Duration {
        const MAX_STILL_READINGS: u64 = 20_000;
        let moved = self.readings.fetch_add(1, Relaxed).saturating_sub(MAX_STILL_READINGS);
        Duration::from_millis(self.now().try_into().unwrap_or(0) + moved)
    }

    /// Moves the monotonic clock on, and returns its reading.
    pub(crate) fn pass(&self, time: Duration) -> Duration {
        // Runtimes add to a reading as a signed number.
        const MAX_NANOS: u128 = 1 << 62;
        let later =
            (u128::from(self.elapsed.load(Relaxed)) + time.as_nanos()).min(MAX_NANOS) as u64;
        self.elapsed.store(later, Relaxed);
        Duration::from_nanos(later)
    }

    /// Each instance has its own, so that a fresh one does not repeat the numbers of the last.
    pub(crate) fn next_seed(&self) -> u64 {
        self.seed.fetch_add(1, Relaxed)
    }
}

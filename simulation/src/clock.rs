//! A clock that moves only when it is told to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use wasmill_engine::clock::Clock;

/// The wall clock at the start of a run, in epoch microseconds: a day in 2027.
const START: i64 = 1_800_000_000_000_000;

pub struct SimulatedClock {
    /// Only differences from it are ever seen.
    origin: Instant,
    nanos: AtomicU64,
}

impl SimulatedClock {
    pub fn new() -> Self {
        SimulatedClock { origin: Instant::now(), nanos: AtomicU64::new(0) }
    }

    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }

    pub fn advance(&self, by: Duration) {
        self.nanos.fetch_add(by.as_nanos() as u64, Relaxed);
    }
}

impl Clock for SimulatedClock {
    fn now(&self) -> Instant {
        self.origin + self.elapsed()
    }

    fn epoch_micros(&self) -> i64 {
        START + self.elapsed().as_micros() as i64
    }
}

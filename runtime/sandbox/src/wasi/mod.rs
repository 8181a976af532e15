//! WASI for both doors: clocks and random numbers, a log behind the standard streams, and no more.

pub(crate) mod p1;
pub(crate) mod p2;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder, WasiView};

use crate::Simulation;
use crate::host::Stop;
use crate::log::SharedLog;

const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Streams and timers that a component may hold at once.
const MAX_RESOURCES: usize = 1024;
/// A write takes no more than this, so that the deadline is checked between writes.
const MAX_WRITE: u32 = 1 << 16;

/// A new context has no files, environment or arguments.
pub(crate) fn context(clock: &Clock, log: &SharedLog) -> WasiP1Ctx {
    let mut builder = WasiCtxBuilder::new();
    builder.wall_clock(clock.clone()).monotonic_clock(clock.clone());
    builder.stdout(p2::LogStream::new(log, false)).stderr(p2::LogStream::new(log, true));
    builder.allow_tcp(false).allow_udp(false).max_random_size(MAX_RANDOM_BYTES);
    if let Some(seed) = clock.0.as_deref().map(Simulation::next_seed) {
        builder.secure_random(StdRng::seed_from_u64(seed)).insecure_random_seed(seed.into());
        builder.insecure_random(StdRng::seed_from_u64(!seed));
    }
    let mut context = builder.build_p1();
    context.ctx().table.set_max_capacity(MAX_RESOURCES);
    context
}

/// The guests' clocks: the machine's, or those of a simulation.
#[derive(Clone)]
pub(crate) struct Clock(pub Option<Arc<Simulation>>);

impl Clock {
    fn wall(&self) -> Duration {
        match &self.0 {
            Some(simulation) => simulation.read(),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    fn monotonic(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let elapsed = match &self.0 {
            // Each look takes a moment, so that a guest which watches the clock sees it move.
            Some(simulation) => simulation.pass(Duration::from_micros(10)),
            None => START.elapsed(),
        };
        // Go takes a clock that reads zero for a broken one.
        elapsed + Duration::from_secs(1)
    }

    /// No epoch check can wake a guest that sleeps in the host, so a sleep must end in time.
    fn sleep(&self, time: Duration, deadline: &mut Instant) -> Result<(), Stop> {
        if time > deadline.saturating_duration_since(Instant::now()) {
            return Err(Stop::Deadline);
        }
        match &self.0 {
            Some(simulation) => {
                simulation.pass(time);
                *deadline -= time;
            }
            None => std::thread::sleep(time),
        }
        Ok(())
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.wall()
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.monotonic().as_nanos() as u64
    }
}

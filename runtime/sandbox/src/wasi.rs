//! WASI for all bindings: clocks and random numbers, a log behind the standard streams, and no more.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder, WasiView, async_trait};

use crate::log::SharedLog;
use crate::stdio::{MAX_TRANSFER, Stdio};
use crate::stop::Stop;
use crate::{CommandConfig, Simulation};

const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Streams and timers that a component may hold at once.
const MAX_RESOURCES: usize = 1024;

/// A new context has no files, environment or arguments.
pub(crate) fn context(clock: &Clock, log: &SharedLog) -> WasiP1Ctx {
    finish(WasiCtxBuilder::new().stdout(LogStream::new(log, false)), clock, log)
}

/// A WASI command's has those of its config, and its records on the standard streams.
pub(crate) fn command_context(
    clock: &Clock,
    log: &SharedLog,
    config: &CommandConfig,
    stdio: &Stdio,
) -> WasiP1Ctx {
    let mut builder = WasiCtxBuilder::new();
    builder.arg("main").args(&config.args).envs(&Vec::from_iter(&config.env));
    finish(builder.stdin(stdio.clone()).stdout(stdio.clone()), clock, log)
}

fn finish(builder: &mut WasiCtxBuilder, clock: &Clock, log: &SharedLog) -> WasiP1Ctx {
    builder.wall_clock(clock.clone()).monotonic_clock(clock.clone());
    builder.stderr(LogStream::new(log, true));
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
    pub fn wall(&self) -> Duration {
        match &self.0 {
            Some(simulation) => simulation.read(),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    pub fn monotonic(&self) -> Duration {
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
    pub fn sleep(&self, time: Duration, deadline: &mut Instant) -> Result<(), Stop> {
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

/// Standard output or standard error.
#[derive(Clone)]
struct LogStream {
    log: SharedLog,
    is_stderr: bool,
}

impl LogStream {
    fn new(log: &SharedLog, is_stderr: bool) -> Self {
        LogStream { log: log.clone(), is_stderr }
    }
}

impl IsTerminal for LogStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogStream {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let permitted = &bytes[..bytes.len().min(MAX_TRANSFER as usize)];
        self.log.lock().stream(self.is_stderr, permitted);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_TRANSFER as usize)
    }
}

#[async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

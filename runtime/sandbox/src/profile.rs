//! Samples of a guest's stack, in the Firefox Profiler's format.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::{AsContext, Engine, GuestProfiler};

const INTERVAL: Duration = Duration::from_millis(1);

/// Collects samples from every instance of one module.
pub struct Profile(Mutex<Option<GuestProfiler>>);

impl Profile {
    /// Starts the sampling clock. `profiler` is given its interval.
    pub(crate) fn start(
        engine: Engine,
        profiler: impl FnOnce(Duration) -> wasmtime::Result<GuestProfiler>,
    ) -> io::Result<Arc<Self>> {
        let profiler = profiler(INTERVAL).map_err(io::Error::other)?;
        let profile = Arc::new(Profile(Mutex::new(Some(profiler))));
        let alive = Arc::downgrade(&profile);
        thread::Builder::new().name("profile".into()).spawn(move || {
            while alive.strong_count() > 0 {
                thread::sleep(INTERVAL);
                engine.increment_epoch();
            }
        })?;
        Ok(profile)
    }

    pub(crate) fn sample(&self, store: impl AsContext) {
        if let Some(profiler) = &mut *self.0.lock() {
            profiler.sample(store, INTERVAL);
        }
    }

    /// Ends the profile and writes it.
    pub fn finish(&self, to: impl Write) -> io::Result<()> {
        let profiler = self.0.lock().take();
        profiler.map_or(Ok(()), |profiler| profiler.finish(to).map_err(io::Error::other))
    }
}

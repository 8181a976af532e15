//! Samples of a guest's stack, in the Firefox Profiler's format.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use wasmtime::{AsContext, GuestProfiler};

use crate::Module;

const INTERVAL: Duration = Duration::from_millis(1);

/// Collects samples from every instance of one module.
pub struct Profile(Mutex<Option<GuestProfiler>>);

impl Profile {
    /// Starts the sampling clock. Put the result into the module's [`crate::Conditions`].
    pub fn start(module: &Module, name: &str) -> io::Result<Arc<Self>> {
        let linked = &module.code.linked;
        let profiler = linked.profiler(name, INTERVAL).map_err(io::Error::other)?;
        let profile = Arc::new(Profile(Mutex::new(Some(profiler))));
        let (engine, alive) = (linked.runtime.engine.clone(), Arc::downgrade(&profile));
        thread::Builder::new().name("profile".into()).spawn(move || {
            while alive.strong_count() > 0 {
                thread::sleep(INTERVAL);
                engine.increment_epoch();
            }
        })?;
        Ok(profile)
    }

    pub(crate) fn sample(&self, store: impl AsContext) {
        if let Some(profiler) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            profiler.sample(store, INTERVAL);
        }
    }

    /// Ends the profile and writes it.
    pub fn finish(&self, to: impl Write) -> io::Result<()> {
        let profiler = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        profiler.map_or(Ok(()), |profiler| profiler.finish(to).map_err(io::Error::other))
    }
}

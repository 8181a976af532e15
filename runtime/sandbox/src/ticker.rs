//! The thread that makes running guests look at the clock.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

/// Advances an engine's epoch while any of its guests runs, and sleeps otherwise.
pub(crate) struct Ticker {
    activity: Arc<Activity>,
    thread: Thread,
}

#[derive(Default)]
struct Activity {
    calls: AtomicUsize,
    asleep: AtomicBool,
}

/// Keeps the ticker going until it is dropped.
pub(crate) struct Ticking<'a>(&'a Activity);

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let activity = Arc::<Activity>::default();
        let weak = Arc::downgrade(&activity);
        let thread =
            thread::Builder::new().name("epoch".into()).spawn(move || run(&engine, &weak))?;
        Ok(Ticker { activity, thread: thread.thread().clone() })
    }

    pub fn enter(&self) -> Ticking<'_> {
        // Each side writes its own flag before it reads the other's, so one of them sees both.
        self.activity.calls.fetch_add(1, SeqCst);
        if self.activity.asleep.load(SeqCst) && self.activity.asleep.swap(false, SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.activity)
    }
}

fn run(engine: &Engine, activity: &Weak<Activity>) {
    loop {
        thread::sleep(TICK);
        engine.increment_epoch();
        let Some(activity) = activity.upgrade() else { return };
        activity.asleep.store(true, SeqCst);
        if activity.calls.load(SeqCst) == 0 {
            drop(activity);
            thread::park();
        } else {
            activity.asleep.store(false, SeqCst);
        }
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}

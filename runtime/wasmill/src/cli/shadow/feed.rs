//! The records that some steps of a running job read, and where their time stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use wasmill_engine::graph::Graphs;
use wasmill_engine::plan::Operation;

use crate::cli::control::client;
use crate::cli::tap::TapStream;

const TICK: Duration = Duration::from_millis(200);

pub enum Arrival {
    /// With how many records its tap has skipped so far.
    Records { stream: Arc<str>, frames: Vec<u8>, dropped: u64 },
    /// By the id of their step.
    Watermarks(BTreeMap<String, i64>),
}

pub struct Feed {
    /// Nothing is queued here, so that a shadow which falls behind makes the job's taps skip.
    arrivals: Receiver<Arrival>,
    is_interrupted: Arc<AtomicBool>,
}

impl Feed {
    pub fn open(job: &str, graphs: &Graphs, ids: &[&str]) -> Result<Self> {
        let mut streams = BTreeSet::new();
        for step in graphs.plan.steps.iter().filter(|step| ids.contains(&&*step.id)) {
            // A source may call a function for its event time.
            streams.extend(matches!(step.operation, Operation::Source(_)).then(|| step.id.clone()));
            streams.extend(step.inputs.iter().map(ToString::to_string));
        }
        let (sender, arrivals) = mpsc::sync_channel(0);
        for stream in streams {
            let (tap, sender) = (TapStream::open(job, &stream)?, sender.clone());
            thread::Builder::new().spawn(move || relay(tap, &stream.into(), &sender))?;
        }
        let job = job.to_owned();
        thread::Builder::new().spawn(move || tell_time(&job, &sender))?;
        Ok(Feed { arrivals, is_interrupted: watch_for_ctrl_c()? })
    }

    pub fn is_over(&self, until: Instant) -> bool {
        self.is_interrupted.load(Relaxed) || until <= Instant::now()
    }

    /// `None` once the time is up, the user has had enough, or the job has ended.
    pub fn next(&self, until: Instant) -> Option<Arrival> {
        while !self.is_over(until) {
            match self
                .arrivals
                .recv_timeout(TICK.min(until.saturating_duration_since(Instant::now())))
            {
                Err(RecvTimeoutError::Timeout) => {}
                arrival => return arrival.ok(),
            }
        }
        None
    }
}

fn relay(mut tap: TapStream, stream: &Arc<str>, sender: &SyncSender<Arrival>) {
    while let Some((frames, dropped)) = tap.next_batch()
        && sender.send(Arrival::Records { stream: stream.clone(), frames, dropped }).is_ok()
    {}
}

/// A tap mixes its subtasks' watermarks, so the steps' own are used. Each is passed on a little
/// later, when the records before it have arrived.
fn tell_time(job: &str, sender: &SyncSender<Arrival>) {
    while let Ok(status) = client::status(job) {
        thread::sleep(TICK);
        let steps = status.steps.into_iter().filter_map(|step| Some((step.id, step.watermark?)));
        if sender.send(Arrival::Watermarks(steps.collect())).is_err() {
            return;
        }
    }
}

fn watch_for_ctrl_c() -> std::io::Result<Arc<AtomicBool>> {
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut interrupt = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let flag = Arc::<AtomicBool>::default();
    let own = flag.clone();
    thread::Builder::new().spawn(move || {
        runtime.block_on(interrupt.recv());
        own.store(true, Relaxed);
        runtime.block_on(interrupt.recv());
        std::process::exit(130)
    })?;
    Ok(flag)
}

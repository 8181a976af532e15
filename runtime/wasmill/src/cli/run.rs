//! `wasmill run`, and what signals do to it.

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::{Job, JobControl, Start};

pub fn run(job: Job, start: Start) -> anyhow::Result<()> {
    // Before the job starts, so that no signal finds it running and unprotected.
    let started = watch_signals().context("cannot watch for signals")?;
    let handle = job.start(start)?;
    let _ = started.send(handle.control());
    Ok(handle.wait()?)
}

/// The first Ctrl-C or SIGTERM stops the job that is sent here. The second ends the process.
fn watch_signals() -> std::io::Result<oneshot::Sender<JobControl>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let (started, control) = oneshot::channel::<JobControl>();
    let watch = async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupt.recv() => 130,
                _ = terminate.recv() => 143,
            }
        };
        next().await;
        tokio::spawn(async move {
            control.await.iter().for_each(JobControl::stop);
            // From a thread of its own, since standard error may be as stuck as the job is.
            std::thread::spawn(|| tracing::info!("stopping; a second Ctrl-C ends at once"));
        });
        std::process::exit(next().await)
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(watch))?;
    Ok(started)
}

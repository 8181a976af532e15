//! `wasmill run`, and what signals do to it.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::args::RunArgs;
use super::control::Server;
use super::progress::ProgressLine;
use super::{http, show, watch, worker};
use crate::{JobControl, Start};

pub fn run(args: RunArgs) -> anyhow::Result<()> {
    let mut job = args.resume.load(args.fresh)?;
    if args.until_caught_up {
        job = job.until_caught_up()?;
    }
    let listener = args.http.as_deref().map(http::bind).transpose()?;
    // Before the job starts, so that no signal finds it running and unprotected.
    let started = watch_signals().context("cannot watch for signals")?;
    let from = args
        .resume
        .restore
        .map_or(if args.fresh { Start::Fresh } else { Start::Resume }, Start::Restore);
    let handle = job.start_with(from, args.workers.map(worker::workers).transpose()?)?;
    let control = handle.control();
    let _ = started.send(control.clone());

    listener.into_iter().try_for_each(|listener| http::serve(listener, control.clone()))?;
    if args.watch {
        watch::watch(control.clone())?;
    }
    let server = Server::start(control.clone());
    let server =
        server.inspect_err(|error| tracing::warn!("the job has no control socket: {error}")).ok();
    let progress = ProgressLine::start(control.clone());

    let outcome = handle.wait();
    progress.into_iter().for_each(ProgressLine::finish);
    server.into_iter().for_each(|server| server.finish(&outcome));
    if outcome.is_ok() && io::stderr().is_terminal() {
        let _ = io::stderr().write_all(show::summary(&control.status()).as_bytes());
    }
    Ok(outcome?)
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

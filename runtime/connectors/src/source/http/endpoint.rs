//! The port, the backlog and the log of one step. They stay as they are through an apply and
//! through the death of a worker.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use parking_lot::Mutex;
use tokio::sync::watch;
use wasmill_engine::checkpoint::KEEP;
use wasmill_engine::connector::{OpenContext, RowCheck};
use wasmill_engine::fault::{Origin, Place};
use wasmill_engine::{Error, Result};

use super::backlog::Backlog;
use super::handler::Handler;
use super::log::{self, Folder, Recovered, Writer};
use super::settings::{NEEDS_TOKEN, is_loopback};
use super::state::{Cursor, Saved};
use super::{HttpSource, server};
use crate::source::feed::{spawn, spawn_async};
use crate::source::socket::bind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// No checkpoint names the log yet, so a resume would not find a request in it. On S3, one has
    /// to name the run too, so that a job which takes the folder over gets a higher number.
    Starting,
    Serving,
    Closed,
}

/// What the server, the log's threads and the readers have in common.
pub struct Shared {
    pub backlog: Backlog,
    pub phase: watch::Sender<Phase>,
    /// That of the job as it runs now.
    pub check_row: Mutex<Option<RowCheck>>,
    /// The log's id. Without checkpoints it only tells this run from others.
    pub log: u64,
    pub run: u64,
    /// Where this run began, and the first group that it has not read back from the log.
    pub start: Cursor,
    pub first_new_group: u64,
    pub origin: u32,
    /// The groups at which the kept checkpoints are, oldest first.
    checkpoints: Mutex<Vec<u64>>,
    /// Takes the first group that the log must keep, and `None` at the end.
    trims: Sender<Option<u64>>,
}

impl Shared {
    /// The groups of the checkpoints that will be kept beside the next one.
    pub fn earlier_checkpoints(&self) -> Vec<u64> {
        let checkpoints = self.checkpoints.lock();
        checkpoints[checkpoints.len().saturating_sub(KEEP - 1)..].to_vec()
    }

    /// A checkpoint that is at `group` has become durable.
    pub fn commit(&self, group: u64) {
        let mut kept = self.earlier_checkpoints();
        kept.push(group);
        // It fails only once the endpoint has closed.
        let _ = self.trims.send(Some(kept[0]));
        *self.checkpoints.lock() = kept;
        self.backlog.release(group);
        self.phase.send_if_modified(|phase| {
            let was_starting = *phase == Phase::Starting;
            if was_starting {
                *phase = Phase::Serving;
            }
            was_starting
        });
    }
}

/// A record's offset is its line in its request's body.
struct Requests(String);

impl Origin for Requests {
    fn locate(&self, line: u64) -> Place {
        Place { source: self.0.clone(), line }
    }
}

/// Dropping it answers the requests that were accepted, and closes the port and the log.
pub struct Endpoint {
    pub shared: Arc<Shared>,
    /// Each of its threads holds a sender until it ends.
    threads: Receiver<()>,
}

impl Endpoint {
    pub fn open(source: &HttpSource, saved: Option<&Saved>, cx: &OpenContext<'_>) -> Result<Self> {
        let (step, http) = (cx.step, &source.http);
        let cannot_listen =
            || Error::io(format!("step `{step}`: cannot listen on {}", http.address));
        let listener = bind(&http.address).map_err(cannot_listen())?;
        let bound = listener.local_addr().map_err(cannot_listen())?;
        if http.token.is_none() && !is_loopback(bound) {
            return Err(Error::Refused(format!("step `{step}`: {NEEDS_TOKEN}")));
        }

        let folder = cx.files.map(|it| Folder::new(cx.storage.clone(), it.dir().to_owned(), step));
        let recovered = log::recover(folder.as_ref(), saved, cx)?;
        let saved = saved.filter(|_| recovered.is_some());
        let log = saved.map_or_else(random_id, |saved| Ok(saved.log))?;
        let (groups, writer) = match (recovered, &folder) {
            (Some(Recovered { groups, writer }), _) => (groups, Some(writer)),
            (None, Some(folder)) => (Vec::new(), Some(new_log(step, folder, log)?)),
            (None, None) => (Vec::new(), None),
        };
        let start = saved.map(|saved| saved.next).unwrap_or_default();
        let awaits_checkpoint = folder.as_ref().is_some_and(|it| saved.is_none() || it.is_remote());
        let checkpoints = saved.map(|saved| [&saved.earlier[..], &[start.group]].concat());
        let ((trims, trim_requests), (running, threads)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::new(Shared {
            first_new_group: start.group + groups.len() as u64,
            backlog: Backlog::new(http.max_backlog, folder.is_some(), start.group, groups),
            phase: watch::Sender::new(if awaits_checkpoint {
                Phase::Starting
            } else {
                Phase::Serving
            }),
            check_row: Mutex::new(cx.check_row.clone()),
            log,
            run: writer.as_ref().map_or(0, Writer::run),
            start,
            origin: cx.origins.register(Arc::new(Requests(format!("a request to {bound}")))),
            checkpoints: Mutex::new(checkpoints.unwrap_or_default()),
            trims,
        });
        let handler = Handler::new(source, shared.clone(), cx);
        let endpoint = Endpoint { shared, threads };
        let log = folder.zip(writer).map(|(folder, writer)| (folder, writer, trim_requests));
        spawn_threads(listener, handler, log, running)?;
        tracing::info!("step `{step}`: listening on {bound}");
        Ok(endpoint)
    }
}

/// Each keeps a clone of `running` until it ends.
fn spawn_threads(
    listener: TcpListener,
    handler: Handler,
    log: Option<(Folder, Writer, Receiver<Option<u64>>)>,
    running: Sender<()>,
) -> Result {
    let step = handler.step.clone();
    if let Some((folder, mut writer, trims)) = log {
        let (shared, writing) = (handler.shared.clone(), running.clone());
        spawn(&step, move || {
            shared.backlog.log_with(|records| writer.append(records));
            drop(writing);
        })?;
        let (name, log, trimming) = (step.clone(), handler.shared.log, running.clone());
        spawn(&step, move || {
            keep_trimming(&name, &folder, log, &trims);
            drop(trimming);
        })?;
    }
    spawn_async(&step, async move {
        server::serve(listener, handler).await;
        drop(running);
    })
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.shared.backlog.close();
        self.shared.phase.send_replace(Phase::Closed);
        let _ = self.shared.trims.send(None);
        // The next job may have the port and the folder as soon as this returns.
        let _ = self.threads.recv();
    }
}

fn random_id() -> Result<u64> {
    let mut bytes = [0; 8];
    let filled = openssl::rand::rand_bytes(&mut bytes).map_err(std::io::Error::from);
    filled.map(|()| u64::from_le_bytes(bytes)).map_err(Error::io("cannot get random bytes"))
}

/// It has a segment before any checkpoint names it, so that a resume can tell if it is missing.
fn new_log(step: &str, folder: &Folder, log: u64) -> Result<Writer> {
    let mut writer = Writer::new(step, folder.clone(), log, 1, 0);
    let failed = Error::io(format!("step `{step}`: cannot write to the checkpoint folder"));
    writer.start_segment().map(|()| writer).map_err(failed)
}

/// On a thread of its own, since no answer should wait for files to be removed.
fn keep_trimming(step: &str, folder: &Folder, log: u64, requests: &Receiver<Option<u64>>) {
    let mut trimmed = None;
    while let Ok(Some(needed)) = requests.recv() {
        if trimmed != Some(needed) {
            match folder.trim(log, needed) {
                Ok(()) => trimmed = Some(needed),
                Err(error) => tracing::warn!("step `{step}`: cannot remove old requests: {error}"),
            }
        }
    }
}

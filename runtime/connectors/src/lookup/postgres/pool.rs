//! A step's connections, which take requests from one queue.
//!
//! A server runs one connection's queries in turn. Where the time goes to the network, a connection
//! sends many in one round trip. Where it goes to the queries, only more connections help, and those
//! are opened while requests wait and the server has room.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesOrdered;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use wasmill_engine::connector::Request;

use super::parameter::Parameter;
use super::session::{Session, Settings};
use crate::lookup::{Client, Failure};

/// The most queries in one round trip.
const MAX_BATCH: usize = 128;
/// A batch grows while its queries take no longer than this and the round trip.
const BATCH_TIME: Duration = Duration::from_millis(5);
/// A request that has waited this long calls for more connections.
const MAX_WAIT: Duration = Duration::from_millis(20);
const MAX_CONNECTING: usize = 8;
/// How long the pool keeps its size after the server has had no room.
const GROWTH_PAUSE: Duration = Duration::from_secs(2);
/// A spare connection closes once it has been nearly idle for this long.
const MAX_IDLE: Duration = Duration::from_secs(10);

struct Queued {
    args: Arc<[Parameter]>,
    reply: oneshot::Sender<Result<Vec<u8>, Failure>>,
    since: Instant,
}

impl Queued {
    fn answer(self, answer: Result<Vec<u8>, Failure>) {
        // Nobody listens once the process is ending.
        let _ = self.reply.send(answer);
    }
}

struct Shared {
    settings: Settings,
    queue: Mutex<VecDeque<Queued>>,
    wake_session: Notify,
    wake_manager: Notify,
}

pub struct Pool {
    shared: Arc<Shared>,
    /// It owns the sessions.
    manager: AbortHandle,
}

impl Pool {
    pub fn new(settings: Settings, first: Session, most: usize) -> Self {
        let (queue, wake_session, wake_manager) = Default::default();
        let shared = Arc::new(Shared { settings, queue, wake_session, wake_manager });
        Pool { manager: tokio::spawn(shared.clone().manage(first, most)).abort_handle(), shared }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.manager.abort();
    }
}

impl Client for Pool {
    async fn ask(&self, request: &Request) -> Result<Vec<u8>, Failure> {
        let args = request.args().map(|arg| Parameter(arg.map(str::to_owned))).collect();
        let (reply, answer) = oneshot::channel();
        self.shared.queue.lock().push_back(Queued { args, reply, since: Instant::now() });
        self.shared.wake();
        answer.await.unwrap_or_else(|_| Err(Failure::Transient("the connection failed".into())))
    }
}

impl Shared {
    fn wake(&self) {
        self.wake_session.notify_one();
        self.wake_manager.notify_one();
    }

    /// How many requests wait, and for how long the first has.
    fn backlog(&self) -> Option<(usize, Duration)> {
        let queue = self.queue.lock();
        Some((queue.len(), queue.front()?.since.elapsed()))
    }

    fn take(&self, most: usize) -> VecDeque<Queued> {
        let mut queue = self.queue.lock();
        let count = most.min(queue.len());
        queue.drain(..count).collect()
    }

    async fn manage(self: Arc<Self>, first: Session, most: usize) {
        let (mut sessions, mut room, mut grows_from) = (JoinSet::new(), first.room, Instant::now());
        sessions.spawn(self.clone().serve(first, false));
        loop {
            if self.backlog().is_none() {
                self.wake_manager.notified().await;
            }
            sleep(MAX_WAIT / 2).await;
            while sessions.try_join_next().is_some() {}
            let Some((waiting, waited)) = self.backlog() else { continue };
            let open = sessions.len();
            if open > 0 && (waited < MAX_WAIT || Instant::now() < grows_from) {
                continue;
            }
            // With no room, one connection finds out whether there is some again.
            let allowed = room.clamp(1, MAX_CONNECTING as i64) as usize;
            let count = open.clamp(1, allowed).min(waiting).min(most - open);
            for session in join_all((0..count).map(|_| self.settings.connect())).await {
                room = session.as_ref().map_or(0, |session| session.room);
                match session {
                    Ok(session) if room >= 0 || sessions.is_empty() => {
                        sessions.spawn(self.clone().serve(session, !sessions.is_empty()));
                    }
                    Err(failure) if sessions.is_empty() => {
                        for request in self.take(usize::MAX) {
                            request.answer(Err(failure.clone()));
                        }
                    }
                    _ => grows_from = Instant::now() + GROWTH_PAUSE,
                }
            }
        }
    }

    async fn serve(self: Arc<Self>, session: Session, is_spare: bool) {
        let (mut size, mut idle) = (1, Duration::ZERO);
        while !(session.is_closed() || is_spare && idle >= MAX_IDLE) {
            let (batch, start) = (self.take(size), Instant::now());
            if batch.is_empty() {
                let _ = timeout(MAX_IDLE / 10, self.wake_session.notified()).await;
                idle += start.elapsed();
                continue;
            }
            let was_full = batch.len() == size;
            if !self.run(&session, batch).await {
                break;
            }
            let took = start.elapsed();
            idle = idle.saturating_sub(9 * took);
            if took > 2 * session.round_trip + BATCH_TIME {
                size = size.div_ceil(2);
            } else if was_full {
                size = MAX_BATCH.min(2 * size);
            }
        }
        // It may have taken the wakeup for a request that it leaves.
        self.wake();
    }

    /// Returns whether the session can go on. If not, the requests behind the one that failed go
    /// back to the queue, and do not each wait out a timeout in turn.
    async fn run(&self, session: &Session, mut batch: VecDeque<Queued>) -> bool {
        let args: Vec<_> = batch.iter().map(|request| request.args.clone()).collect();
        let mut answers = FuturesOrdered::new();
        for args in &args {
            answers.push_back(session.ask(args, &self.settings));
        }
        while let Some(request) = batch.pop_front() {
            let answer = timeout(session.connection.patience, answers.next()).await;
            let answer = answer.ok().flatten();
            let answer = answer.unwrap_or_else(|| Err(self.settings.limits.timed_out()));
            let can_go_on = matches!(answer, Ok(_) | Err(Failure::Permanent(_)));
            request.answer(answer);
            if !can_go_on {
                let mut queue = self.queue.lock();
                batch.append(&mut queue);
                *queue = batch;
                return false;
            }
        }
        true
    }
}

//! The task's side: a decoder for each connection, and a turn for each that has news.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};
use wasmill_engine::connector::{InputStatus, OpenContext, SourceOutput, SourceReader};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

use crate::format::Bookmark;
use crate::source::feed::{Feed, Intake};
use crate::source::origins::OriginRegistry;

/// The most that all unfinished lines may hold, unless `max_record` needs more.
const MAX_HELD: usize = 256 << 20;
const QUEUED_ARRIVALS: usize = 64;

/// A new connection: its peer's name, and its bytes.
type Arrival = Result<(String, Feed)>;
pub type Arrivals = Sender<Arrival>;

/// Queues a connection for a turn, unless it is queued already. That bounds the queue.
struct ConnectionWaker {
    id: u64,
    is_queued: AtomicBool,
    turns: UnboundedSender<u64>,
}

impl Wake for ConnectionWaker {
    fn wake(self: Arc<Self>) {
        if !self.is_queued.swap(true, Ordering::SeqCst) {
            // It fails only once the reader is gone.
            let _ = self.turns.send(self.id);
        }
    }
}

struct Connection {
    feed: Feed,
    intake: Intake,
    own_waker: Arc<ConnectionWaker>,
    /// What its decoder held after its last turn.
    held: usize,
}

pub struct Connections {
    registry: OriginRegistry,
    /// Whether input that cannot be decoded ends its connection, and not the job.
    is_lenient: bool,
    arrivals: Receiver<Arrival>,
    open: HashMap<u64, Connection>,
    next_id: u64,
    turns: (UnboundedSender<u64>, UnboundedReceiver<u64>),
    held: usize,
    max_held: usize,
    is_stopped: bool,
}

impl Connections {
    pub fn new(
        registry: OriginRegistry,
        is_lenient: bool,
        cx: &OpenContext<'_>,
    ) -> (Arrivals, Self) {
        let (sender, arrivals) = mpsc::channel(QUEUED_ARRIVALS);
        let reader = Connections {
            registry,
            is_lenient,
            arrivals,
            open: HashMap::new(),
            next_id: 0,
            turns: mpsc::unbounded_channel(),
            held: 0,
            max_held: MAX_HELD.max(cx.max_record.saturating_mul(2)),
            is_stopped: false,
        };
        (sender, reader)
    }

    fn admit(&mut self, name: &str, mut feed: Feed) {
        if self.is_stopped {
            feed.close();
        }
        let (id, turns) = (self.next_id, self.turns.0.clone());
        let own_waker = Arc::new(ConnectionWaker { id, is_queued: AtomicBool::new(false), turns });
        own_waker.wake_by_ref();
        let intake = self.registry.enter(name, Bookmark::default(), 0);
        self.open.insert(id, Connection { feed, intake, own_waker, held: 0 });
        self.next_id += 1;
    }

    fn close(&mut self, id: u64) {
        if let Some(connection) = self.open.remove(&id) {
            self.held -= connection.held;
            self.registry.leave(&connection.intake);
        }
    }

    fn take_turn(&mut self, id: u64, out: &mut SourceOutput<'_>) -> Result {
        let Some(Connection { feed, intake, own_waker, held }) = self.open.get_mut(&id) else {
            return Ok(());
        };
        own_waker.is_queued.store(false, Ordering::SeqCst);
        let waker = Waker::from(own_waker.clone());
        let status = feed.poll(intake, &waker, out).map_err(|e| self.registry.blame(intake, e));
        let now = intake.decoder.held();
        self.held = self.held + now - std::mem::replace(held, now);
        match status {
            Ok(InputStatus::MoreAvailable) => own_waker.wake_by_ref(),
            Ok(InputStatus::NothingAvailable | InputStatus::Backpressured) => intake.decoder.trim(),
            Ok(InputStatus::EndOfInput) => self.close(id),
            Err(error @ Error::Io { .. }) if self.is_lenient => {
                if intake.decoder.line() == 1 && intake.decoder.held() == 0 {
                    // It has sent no text at all, and so no record.
                    tracing::warn!("{error}; that connection is closed");
                } else {
                    let why = format!("{error}; that connection is closed");
                    intake.fail(intake.decoder.line(), b"", why, out)?;
                }
                self.close(id);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Waiting would not do: no line might ever end, with all of them waiting for room.
    fn close_largest(&mut self, out: &mut SourceOutput<'_>) -> Result {
        let Some((&id, largest)) = self.open.iter().max_by_key(|(_, open)| open.held) else {
            return Ok(());
        };
        let why = format!(
            "unfinished lines hold more than the limit of {}, and this is the longest; \
             its connection is closed",
            Size(self.max_held)
        );
        largest.intake.fail(largest.intake.decoder.line(), b"", why, out)?;
        self.close(id);
        Ok(())
    }
}

impl SourceReader for Connections {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let mut cx = Context::from_waker(waker);
        loop {
            match self.arrivals.poll_recv(&mut cx) {
                Poll::Ready(Some(arrival)) => {
                    arrival.map(|(name, feed)| self.admit(&name, feed))?
                }
                Poll::Ready(None) if self.open.is_empty() => return Ok(InputStatus::EndOfInput),
                _ => break,
            }
        }
        let Poll::Ready(Some(id)) = self.turns.1.poll_recv(&mut cx) else {
            return Ok(InputStatus::NothingAvailable);
        };
        self.take_turn(id, out)?;
        if self.held > self.max_held {
            self.close_largest(out)?;
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        self.is_stopped = true;
        self.arrivals.close();
        for connection in self.open.values_mut() {
            connection.feed.close();
            connection.own_waker.wake_by_ref();
        }
    }
}

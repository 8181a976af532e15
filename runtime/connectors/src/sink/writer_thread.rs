//! A sink's writing thread.

use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use wasmill_engine::{Error, Result};

/// With this much unwritten, a sink takes no more.
const MAX_BACKLOG: u64 = 256 << 10;

pub struct WriterThread<T> {
    queue: mpsc::Sender<(u64, T)>,
    backlog: Arc<Mutex<Backlog>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Backlog {
    /// Each write counts for one more than its length, so that an empty one is waited for too.
    unwritten: u64,
    error: Option<Error>,
    waker: Option<Waker>,
    /// Whether the task waits for a write. It is woken for an error in any case.
    awaited: bool,
}

impl<T: Send + 'static> WriterThread<T> {
    pub fn spawn(step: &str, mut write: impl FnMut(T) -> Result + Send + 'static) -> Result<Self> {
        let (queue, writes) = mpsc::channel();
        let backlog = Arc::<Mutex<Backlog>>::default();
        let shared = backlog.clone();
        let run = move || {
            for (len, output) in writes {
                let error = write(output).err();
                let (mut backlog, failed) = (shared.lock(), error.is_some());
                backlog.unwritten -= len + 1;
                backlog.error = error;
                if std::mem::take(&mut backlog.awaited) || failed {
                    backlog.waker.iter().for_each(Waker::wake_by_ref);
                }
                if failed {
                    return;
                }
            }
        };
        let thread = std::thread::Builder::new().name(format!("write {step}"));
        let thread = Some(thread.spawn(run).map_err(Error::io("cannot start a thread"))?);
        Ok(WriterThread { queue, backlog, thread })
    }

    /// Blocks until all that was sent is written, or has failed. It takes no more.
    pub fn close(&mut self) {
        self.queue = mpsc::channel().0;
        let _ = self.thread.take().map(JoinHandle::join);
    }

    /// `output` has `len` bytes.
    pub fn send(&self, len: u64, output: T) {
        self.backlog.lock().unwritten += len + 1;
        // If the thread has ended, the next poll gives its error.
        let _ = self.queue.send((len, output));
    }

    pub fn poll_ready(&self, waker: &Waker) -> Poll<Result> {
        self.poll_below(MAX_BACKLOG, waker)
    }

    pub fn poll_flushed(&self, waker: &Waker) -> Poll<Result> {
        self.poll_below(1, waker)
    }

    /// Gives the error of an earlier write, and is otherwise always ready.
    pub fn poll_failure(&self, waker: &Waker) -> Poll<Result> {
        self.poll_below(u64::MAX, waker)
    }

    /// Whether the backlog is under `limit`.
    pub fn poll_below(&self, limit: u64, waker: &Waker) -> Poll<Result> {
        let mut backlog = self.backlog.lock();
        // After a restart of the workers, it is another task that asks.
        backlog.waker.get_or_insert_with(|| waker.clone()).clone_from(waker);
        match backlog.error.take() {
            Some(error) => Poll::Ready(Err(error)),
            None if backlog.unwritten < limit => Poll::Ready(Ok(())),
            None => {
                backlog.awaited = true;
                Poll::Pending
            }
        }
    }
}

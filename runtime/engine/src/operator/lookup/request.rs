//! A request, from the subtask that makes it to the client that answers it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

use parking_lot::Mutex;

use super::Requests;

/// Ends each argument. No UTF-8 has this byte, or the next.
const END: u8 = 0xff;
const NULL: u8 = 0xfe;

/// Answers the requests of one step.
///
/// ```
/// # use wasmill_engine::connector::{LookupClient, Request};
/// /// Gives the length of the first argument.
/// struct Length;
///
/// impl LookupClient for Length {
///     fn send(&self, request: Request) {
///         let len = request.args().next().flatten().map_or(0, str::len);
///         request.answer(Ok(len.to_string().into_bytes()));
///     }
/// }
/// ```
pub trait LookupClient: Send + Sync {
    /// Starts on a request, and must not block. Timeouts and retries are the client's.
    fn send(&self, request: Request);
}

/// One line of valid JSON, or why there is none.
pub type Answer = Result<Vec<u8>, LookupError>;

/// Why a request has no answer. The text must have no secret.
#[derive(Clone, Debug)]
pub enum LookupError {
    /// The records that made the request fail.
    Record(String),
    /// No request can succeed, so the job fails.
    Job(String),
}

/// Appends one argument to those of a request.
pub fn push_argument(args: &mut Vec<u8>, text: Option<&str>) {
    args.extend_from_slice(text.map_or(&[NULL], str::as_bytes));
    args.push(END);
}

/// One set of arguments, which any thread may answer.
pub struct Request {
    pub(super) args: Arc<[u8]>,
    pub(super) slot: Arc<Slot>,
    /// In processing time.
    pub(super) asked_at: i64,
    pub(super) load: Arc<Load>,
    pub(super) requests: Weak<Requests>,
}

impl Request {
    /// Each argument as text, or `None` for null.
    pub fn args(&self) -> impl Iterator<Item = Option<&str>> {
        let ended = self.args.split_inclusive(|byte| *byte == END);
        ended.map(|arg| str::from_utf8(&arg[..arg.len() - 1]).ok())
    }

    /// Whether the tasks that wait for it still run.
    pub fn is_wanted(&self) -> bool {
        self.requests.strong_count() > 0
    }

    /// Gives it its answer.
    pub fn answer(self, answer: Answer) {
        self.slot.answer.get_or_init(|| answer);
    }
}

/// Here, so that a client which panics leaves no task waiting.
impl Drop for Request {
    fn drop(&mut self) {
        let dropped = || Err(LookupError::Job("a request was dropped with no answer".into()));
        self.slot.answer.get_or_init(dropped);
        if let Some(requests) = self.requests.upgrade() {
            requests.finish(self);
        }
        self.load.finish(self.slot.size());
        std::mem::take(&mut *self.slot.waiters.lock()).into_iter().for_each(Waker::wake);
    }
}

/// Where an answer arrives, for all records that wait for it.
#[derive(Default)]
pub struct Slot {
    answer: OnceLock<Answer>,
    waiters: Mutex<Vec<Waker>>,
}

impl Slot {
    pub fn failed(why: String) -> Self {
        Slot { answer: Err(LookupError::Record(why)).into(), ..Slot::default() }
    }

    pub fn get(&self) -> Option<&Answer> {
        self.answer.get()
    }

    /// Whether it has its answer. If not, `waker` is woken when it has.
    pub fn poll(&self, waker: &Waker) -> bool {
        let mut waiters = self.waiters.lock();
        let is_answered = self.get().is_some();
        if !is_answered && !waiters.iter().any(|other| other.will_wake(waker)) {
            waiters.push(waker.clone());
        }
        is_answered
    }

    pub fn size(&self) -> usize {
        self.get().and_then(|answer| answer.as_ref().ok()).map_or(0, Vec::len)
    }
}

/// What one subtask's own requests amount to.
#[derive(Default)]
pub struct Load {
    in_flight: AtomicUsize,
    /// The bytes of all answers so far.
    received: AtomicUsize,
    waker: Mutex<Option<Waker>>,
}

impl Load {
    pub fn in_flight(&self) -> usize {
        self.in_flight.load(SeqCst)
    }

    pub fn received(&self) -> usize {
        self.received.load(SeqCst)
    }

    /// Has `waker` woken by the next answer.
    pub fn watch(&self, waker: &Waker) {
        self.waker.lock().get_or_insert_with(|| waker.clone());
    }

    pub(super) fn start(&self) {
        self.in_flight.fetch_add(1, SeqCst);
    }

    fn finish(&self, bytes: usize) {
        self.received.fetch_add(bytes, SeqCst);
        self.in_flight.fetch_sub(1, SeqCst);
        let waker = self.waker.lock().take();
        waker.into_iter().for_each(Waker::wake);
    }
}

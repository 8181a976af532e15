//! The queue between one producer and one consumer, and its two ends.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};
use std::task::Waker;

use serde::{Deserialize, Serialize};

use super::pool::{BufferPool, NetworkBuffer};
use crate::sync::{Mutex, MutexGuard};

/// A cut through the whole job. Only one is in flight at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub id: u64,
    /// Whether tasks save their state at it.
    pub snapshot: bool,
    /// Whether tasks emit nothing after it.
    pub last: bool,
    /// Whether a user has asked for its snapshot.
    pub savepoint: bool,
    /// The swap that takes place at it. Ids begin at 1.
    pub swap: Option<u32>,
}

/// What a channel carries. Events need no free buffer.
pub enum BufferOrEvent {
    Buffer(NetworkBuffer),
    /// A watermark for a channel that has no buffer to carry it.
    Watermark(i64),
    Barrier(Barrier),
    /// No more records will come. Barriers still may.
    EndOfData,
}

/// What a consumer lets a channel's producer send. Events do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// A buffer may be begun while the channel has carried fewer bytes than this, since its start.
    pub limit: u64,
    /// How many bytes a buffer should hold. It always takes one record.
    pub buffer_size: u32,
}

impl Window {
    const UNLIMITED: Window = Window { limit: u64::MAX, buffer_size: u32::MAX };
}

/// One record, since nothing is known of the consumer yet.
impl Default for Window {
    fn default() -> Self {
        Window { limit: 1, buffer_size: 0 }
    }
}

/// The channels of a gate that have something to read, in the order that they got it.
pub struct ReadyChannels {
    queue: Mutex<VecDeque<usize>>,
    consumer: Waker,
}

impl ReadyChannels {
    pub fn new(consumer: Waker) -> Arc<Self> {
        Arc::new(ReadyChannels { queue: Mutex::new(VecDeque::new()), consumer })
    }

    pub fn lock(&self) -> MutexGuard<'_, VecDeque<usize>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one producer has for one consumer.
pub struct ResultSubpartition {
    state: Mutex<Queue>,
    gate: Arc<ReadyChannels>,
    channel: usize,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<BufferOrEvent>,
    /// Whether the gate knows that there is something to read.
    announced: bool,
    released: bool,
    window: Window,
    /// Who is woken when the window next changes.
    watcher: Option<Waker>,
}

impl ResultSubpartition {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The size of the next buffer, for a producer that has `sent` so many bytes. If it has to wait,
    /// it is woken when the window changes.
    pub fn poll_room(&self, sent: u64, producer: &Waker) -> Option<usize> {
        let mut queue = self.lock();
        if sent >= queue.window.limit {
            queue.watcher = Some(producer.clone());
            return None;
        }
        Some(queue.window.buffer_size as usize)
    }

    /// The window as it is now. `watcher` is woken when it next changes.
    pub fn watch_window(&self, watcher: &Waker) -> Window {
        let mut queue = self.lock();
        queue.watcher = Some(watcher.clone());
        queue.window
    }

    /// Called by the producer.
    pub fn add(&self, item: BufferOrEvent) {
        let mut queue = self.lock();
        if queue.released {
            return;
        }
        // A stalled consumer must not pile up watermarks.
        if let (BufferOrEvent::Watermark(_), Some(BufferOrEvent::Watermark(_))) =
            (&item, queue.items.back())
        {
            queue.items.pop_back();
        }
        queue.items.push_back(item);
        let announce = !std::mem::replace(&mut queue.announced, true);
        drop(queue);
        if announce {
            self.gate.lock().push_back(self.channel);
            self.gate.consumer.wake_by_ref();
        }
    }
}

/// One producing subtask's output on one edge.
pub struct ResultPartition {
    pub pool: Arc<BufferPool>,
    pub subpartitions: Vec<Arc<ResultSubpartition>>,
    pub producer: Waker,
}

impl ResultPartition {
    /// Its pool has two segments for each subpartition, and `spare` more.
    pub fn new(subpartitions: Vec<Arc<ResultSubpartition>>, spare: usize, producer: Waker) -> Self {
        let pool = BufferPool::new(2 * subpartitions.len() + spare, producer.clone());
        ResultPartition { pool, subpartitions, producer }
    }
}

/// Reads a subpartition of a task in the same process.
pub struct LocalInputChannel(Arc<ResultSubpartition>);

impl LocalInputChannel {
    pub fn new(gate: Arc<ReadyChannels>, channel: usize) -> Self {
        LocalInputChannel(Arc::new(ResultSubpartition { state: Mutex::default(), gate, channel }))
    }

    pub fn subpartition(&self) -> Arc<ResultSubpartition> {
        self.0.clone()
    }

    /// The next item, and whether more follow. If none do, the next to come is announced.
    pub fn next(&self) -> Option<(BufferOrEvent, bool)> {
        let mut queue = self.0.lock();
        let item = queue.items.pop_front();
        queue.announced = !queue.items.is_empty();
        Some((item?, queue.announced))
    }

    pub fn set_window(&self, window: Window) {
        let mut queue = self.0.lock();
        queue.window = window;
        let watcher = queue.watcher.take();
        drop(queue);
        if let Some(watcher) = watcher {
            watcher.wake();
        }
    }
}

/// A consumer that goes away hands its buffers back, so that the producer is not left waiting.
impl Drop for LocalInputChannel {
    fn drop(&mut self) {
        self.set_window(Window::UNLIMITED);
        let released = Queue { released: true, window: Window::UNLIMITED, ..Queue::default() };
        let unread = std::mem::replace(&mut *self.0.lock(), released);
        drop(unread);
    }
}

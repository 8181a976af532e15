//! Memory segments, and the pool that bounds how many a producer has out.

use std::sync::{Arc, PoisonError};
use std::task::Waker;

use super::budget::Charge;
use crate::sync::{Mutex, MutexGuard};

pub const SEGMENT_SIZE: usize = 32 << 10;

/// Any thread may return a segment. Only the producer asks for one.
pub struct BufferPool {
    state: Mutex<PoolState>,
    producer: Waker,
    /// Whether every segment that returns wakes the producer, waiting or not.
    is_watched: bool,
}

struct PoolState {
    free: Vec<Vec<u8>>,
    /// How many more bytes may be lent in ordinary segments.
    available: usize,
    oversized_out: bool,
    producer_waits: bool,
}

impl BufferPool {
    /// A pool of `segments`, which are allocated as they are first needed.
    pub fn new(segments: usize, producer: Waker) -> Arc<Self> {
        Self::build(segments, producer, false)
    }

    /// The same, where `watcher` is woken once for each segment that returns.
    pub fn watched(segments: usize, watcher: Waker) -> Arc<Self> {
        Self::build(segments, watcher, true)
    }

    fn build(segments: usize, producer: Waker, is_watched: bool) -> Arc<Self> {
        let available = segments * SEGMENT_SIZE;
        let state =
            PoolState { free: Vec::new(), available, oversized_out: false, producer_waits: false };
        Arc::new(BufferPool { state: Mutex::new(state), producer, is_watched })
    }

    fn lock(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A segment with room for `len` bytes. If there is none, the producer is woken when one returns.
    ///
    /// One segment larger than [`SEGMENT_SIZE`] may be out beside the others. It does not wait for
    /// them, because the producer itself may hold them part-filled.
    pub fn request(self: &Arc<Self>, len: usize) -> Option<MemorySegment> {
        let mut state = self.lock();
        let size = len.max(SEGMENT_SIZE);
        let bytes = if size > SEGMENT_SIZE && !state.oversized_out {
            state.oversized_out = true;
            None
        } else if size == SEGMENT_SIZE && state.available >= size {
            state.available -= size;
            state.free.pop()
        } else {
            state.producer_waits = true;
            return None;
        };
        drop(state);
        let bytes = bytes.unwrap_or_else(|| Vec::with_capacity(size));
        Some(MemorySegment { bytes, charge: None, size, limit: size, pool: self.clone() })
    }
}

/// Memory on loan from a pool.
pub struct MemorySegment {
    pub bytes: Vec<u8>,
    /// For an oversized one. Its consumer keeps this until it has passed the record on.
    pub charge: Option<Charge>,
    size: usize,
    /// How much of it may be filled.
    limit: usize,
    pool: Arc<BufferPool>,
}

impl MemorySegment {
    #[inline]
    pub fn has_room(&self, len: usize) -> bool {
        self.bytes.len() + len <= self.limit
    }

    /// Has it count as full at `limit` bytes.
    pub fn limit_to(&mut self, limit: usize) {
        self.limit = limit.min(self.size);
    }
}

impl Drop for MemorySegment {
    fn drop(&mut self) {
        let mut state = self.pool.lock();
        if self.size > SEGMENT_SIZE {
            state.oversized_out = false;
        } else {
            self.bytes.clear();
            state.free.push(std::mem::take(&mut self.bytes));
            state.available += self.size;
        }
        let wake = std::mem::take(&mut state.producer_waits);
        drop(state);
        if wake || self.pool.is_watched {
            self.pool.producer.wake_by_ref();
        }
    }
}

/// A filled segment on its way to a consumer. It holds whole frames.
pub struct NetworkBuffer {
    pub segment: MemorySegment,
    /// Whether it has any element but records, and so must go through the valve.
    pub has_control: bool,
    /// Whether it went out part-filled, so that its records have done their waiting.
    pub flushed: bool,
}

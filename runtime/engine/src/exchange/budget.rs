//! Bounds the large records that are on their way through a process, whatever its parallelism.
//!
//! Only sources wait for it, and only between batches, where they still pass barriers. So whatever
//! holds a charge can always move on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

const MAX_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct BufferBudget(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    charged: usize,
    waiting: Vec<Waker>,
}

/// Bytes that count against a budget until this is dropped.
pub struct Charge {
    budget: BufferBudget,
    bytes: usize,
}

impl BufferBudget {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.lock().charged += bytes;
        Charge { budget: self.clone(), bytes }
    }

    /// Whether a source may read. If not, it is woken when it may.
    pub fn poll_room(&self, source: &Waker) -> bool {
        let mut state = self.lock();
        let has_room = state.charged < MAX_BYTES;
        if !has_room && !state.waiting.iter().any(|other| other.will_wake(source)) {
            state.waiting.push(source.clone());
        }
        has_room
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut state = self.budget.lock();
        state.charged -= self.bytes;
        if state.charged < MAX_BYTES {
            let waiting = std::mem::take(&mut state.waiting);
            drop(state);
            waiting.into_iter().for_each(Waker::wake);
        }
    }
}

//! A named state that the host keeps. Each operation is one request.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wasmill_abi::ValueType;
use wasmill_abi::state::{Action, MAX_STATES, Request};

use super::StateId;
use crate::host;

thread_local! {
    /// The last request and its answer.
    static BUFFERS: RefCell<(Vec<u8>, Vec<u8>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

static WRITES: [AtomicU32; MAX_STATES] = [const { AtomicU32::new(0) }; MAX_STATES];

#[derive(Clone, Debug)]
pub struct Store {
    pub id: StateId,
}

impl Store {
    /// The host knows the type of the keys from the manifest.
    pub fn new(id: StateId, _key: Option<ValueType>) -> Self {
        Store { id }
    }

    /// Lends the answer to `take`.
    pub fn read<R>(&self, action: Action<'_>, take: impl FnOnce(&[u8]) -> R) -> R {
        let StateId { index: state, is_merged, .. } = self.id;
        let input = host::CURSOR.load(Relaxed) as u16;
        BUFFERS.with_borrow_mut(|(request, answer)| {
            request.clear();
            Request { input, state, is_merged, action }.write(request);
            host::state(request, answer);
            take(answer)
        })
    }

    /// Returns whether there was an answer.
    pub fn write(&self, action: Action<'_>) -> bool {
        WRITES[usize::from(self.id.index)].fetch_add(1, Relaxed);
        self.read(action, |answer| !answer.is_empty())
    }

    /// A number that changes with every write.
    pub fn revision(&self) -> u32 {
        if self.id.is_merged { 0 } else { WRITES[usize::from(self.id.index)].load(Relaxed) }
    }
}

//! Lets only a few of a source's subtasks gather a long row at a time, which bounds their memory.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A subtask needs a permit to hold more of a row than this.
const LONG: usize = 512 << 10;
const PERMITS: usize = 4;

enum State {
    Without,
    Waiting(Pin<Box<dyn Future<Output = Option<OwnedSemaphorePermit>> + Send>>),
    Holding { _permit: Option<OwnedSemaphorePermit> },
}

/// One subtask's access to the permits.
pub struct LongRows {
    permits: Arc<Semaphore>,
    state: State,
}

impl LongRows {
    pub fn new() -> Self {
        LongRows { permits: Arc::new(Semaphore::new(PERMITS)), state: State::Without }
    }

    /// That of another subtask of the same source.
    pub fn share(&self) -> Self {
        LongRows { permits: self.permits.clone(), state: State::Without }
    }

    /// Whether a subtask that holds `held` bytes may read on. If not, it is woken when it may.
    pub fn poll_read(&mut self, held: usize, waker: &Waker) -> bool {
        if held <= LONG {
            self.release();
            return true;
        }
        if let State::Without = self.state {
            let permit = self.permits.clone().acquire_owned();
            self.state = State::Waiting(Box::pin(async { permit.await.ok() }));
        }
        if let State::Waiting(permit) = &mut self.state {
            let Poll::Ready(permit) = permit.as_mut().poll(&mut Context::from_waker(waker)) else {
                return false;
            };
            self.state = State::Holding { _permit: permit };
        }
        true
    }

    pub fn release(&mut self) {
        self.state = State::Without;
    }
}

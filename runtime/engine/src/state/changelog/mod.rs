//! What has changed in a store. It is sorted and written in the background, so a checkpoint costs
//! its task only the time to hand the last changes over.

mod chain;
mod segment;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use chain::Chain;
use parking_lot::Mutex;
pub use segment::merge;

use super::batch::Batch;
use super::{Backend, Executor, Result, StateError};
use crate::storage::Handle;

type Encode = Box<dyn FnOnce(&mut Batch) + Send>;

pub struct Changelog {
    backend: Backend,
    /// Whether the chain and the pending changes together are the state. If not, nothing is logged,
    /// and the next snapshot begins a new chain.
    is_active: bool,
    pending: Batch,
    /// Changes that are newer than those, and that the executor encodes, with the memory they need.
    unencoded: Vec<Encode>,
    unencoded_memory: usize,
    chain: Arc<Mutex<Chain>>,
    /// Whether the executor has failed to write a batch.
    is_broken: Arc<AtomicBool>,
    is_closed: Arc<AtomicBool>,
    executor: Option<Box<dyn Executor>>,
}

impl Changelog {
    pub fn new(backend: Backend) -> Self {
        let is_closed = Arc::<AtomicBool>::default();
        Changelog {
            chain: Arc::new(Mutex::new(Chain::new(backend.clone(), is_closed.clone()))),
            backend,
            is_active: false,
            pending: Batch::default(),
            unencoded: Vec::new(),
            unencoded_memory: 0,
            is_broken: Arc::default(),
            is_closed,
            executor: None,
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Whether it has every change since its chain began.
    pub fn is_whole(&self) -> bool {
        self.is_active && !self.is_broken.load(Relaxed)
    }

    /// Begins a new chain, of which `segments` are the state so far.
    pub fn restart(&mut self, segments: Vec<Handle>) -> Result {
        self.stop();
        (self.is_active, self.is_broken) = (true, Arc::default());
        self.submit(move |chain| chain.reset(segments))
    }

    pub fn stop(&mut self) {
        (self.is_active, self.pending) = (false, Batch::default());
        (self.unencoded, self.unencoded_memory) = (Vec::new(), 0);
    }

    #[inline]
    pub fn log(&mut self, key: &[u8], value: Option<&[u8]>) -> Result {
        if !self.is_active {
            return Ok(());
        } else if !self.unencoded.is_empty() {
            self.flush()?;
        }
        self.pending.push(key, value);
        self.flush_if_large()
    }

    /// Logs changes that `encode` adds to a batch later, where they take about `memory` bytes.
    pub fn log_later(
        &mut self,
        memory: usize,
        encode: impl FnOnce(&mut Batch) + Send + 'static,
    ) -> Result {
        self.unencoded.push(Box::new(encode));
        self.unencoded_memory += memory;
        self.flush_if_large()
    }

    #[inline]
    fn flush_if_large(&mut self) -> Result {
        let memory = self.pending.memory() + self.unencoded_memory;
        if memory > self.backend.max_logged() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result {
        let append = self.take_changes();
        self.submit(append)
    }

    /// The job that appends all that has been logged to the chain.
    fn take_changes(&mut self) -> impl FnOnce(&mut Chain) + Send + use<> {
        let (mut batch, unencoded) =
            (std::mem::take(&mut self.pending), std::mem::take(&mut self.unencoded));
        self.unencoded_memory = 0;
        let is_broken = self.is_broken.clone();
        move |chain| {
            unencoded.into_iter().for_each(|encode| encode(&mut batch));
            if !batch.is_empty() {
                is_broken.fetch_or(!chain.append(&batch), Relaxed);
            }
        }
    }

    /// Calls `done` with the segments, once all that has been logged is in them.
    pub fn snapshot(&mut self, done: impl FnOnce(Result<Vec<Handle>>) + Send + 'static) -> Result {
        let append = self.take_changes();
        self.is_active &= self.backend.files().is_some();
        // In one job, which can wait behind a compaction without holding up the task.
        self.submit(move |chain| {
            append(chain);
            let segments = chain.segments();
            let is_whole = segments.is_ok();
            done(segments);
            if is_whole {
                chain.compact();
            }
        })
    }

    /// Waits for all that is being written.
    pub fn wait(&mut self) {
        if let Some(executor) = &mut self.executor {
            executor.wait();
        }
    }

    fn submit(&mut self, job: impl FnOnce(&mut Chain) + Send + 'static) -> Result {
        let executor = match &mut self.executor {
            Some(executor) => executor,
            none => {
                let failed = |cause| StateError::new("cannot start a thread", cause);
                none.insert(self.backend.executor().map_err(failed)?)
            }
        };
        let chain = self.chain.clone();
        executor.submit(Box::new(move || job(&mut chain.lock())));
        Ok(())
    }
}

impl Drop for Changelog {
    fn drop(&mut self) {
        self.is_closed.store(true, Relaxed);
        self.wait();
    }
}

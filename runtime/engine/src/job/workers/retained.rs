//! Lets a sink that writes one stream, such as a pipe, outlast a restart of the workers. A second
//! writer would overtake the first one's backlog, repeat its header, or find the reader gone.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use wasmill_abi::ValueType;

use crate::Result;
use crate::connector::{SinkSnapshot, SinkWriter, TwoPhaseCommit};

type Writers = Vec<Box<dyn SinkWriter>>;

/// The open writers of each stream node that has any.
#[derive(Default)]
pub struct RetainedSinks(BTreeMap<usize, Vec<RetainedWriter>>);

#[derive(Clone)]
struct RetainedWriter(Arc<Mutex<RetainedSink>>);

struct RetainedSink {
    writer: Box<dyn SinkWriter>,
    has_started: bool,
}

impl RetainedSinks {
    /// The writers of `node`. Only the first call needs to `open` them.
    pub fn writers(
        &mut self,
        node: usize,
        open: impl FnOnce() -> Result<Writers>,
    ) -> Result<Writers> {
        if let Entry::Vacant(entry) = self.0.entry(node) {
            let keep = |writer| {
                RetainedWriter(Arc::new(Mutex::new(RetainedSink { writer, has_started: false })))
            };
            entry.insert(open()?.into_iter().map(keep).collect());
        }
        Ok(self.0[&node].iter().map(|kept| Box::new(kept.clone()) as _).collect())
    }
}

impl SinkWriter for RetainedWriter {
    fn start(&mut self) -> Result {
        let mut kept = self.0.lock();
        if std::mem::replace(&mut kept.has_started, true) { Ok(()) } else { kept.writer.start() }
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        self.0.lock().writer.poll_ready(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        self.0.lock().writer.write(frames, value_type)
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        self.0.lock().writer.poll_flushed(waker)
    }

    fn finish(&mut self) -> Result {
        self.0.lock().writer.finish()
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        let is_two_phase = self.0.lock().writer.two_phase().is_some();
        is_two_phase.then_some(self)
    }
}

impl TwoPhaseCommit for RetainedWriter {
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        self.0
            .lock()
            .writer
            .two_phase()
            .map_or(Ok(SinkSnapshot::default()), TwoPhaseCommit::snapshot)
    }

    fn commit(&mut self) -> Result {
        self.0.lock().writer.two_phase().map_or(Ok(()), TwoPhaseCommit::commit)
    }
}

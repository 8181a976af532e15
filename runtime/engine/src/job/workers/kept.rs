//! Lets a sink that writes one stream, such as a pipe, outlast a restart of the workers. A second
//! writer would overtake the first one's backlog, repeat its header, or find the reader gone.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use wasmill_abi::ValueType;

use super::crew::lock;
use crate::Result;
use crate::connector::SinkWriter;

type Writers = Vec<Box<dyn SinkWriter>>;

/// The open writers of each stream node that has any.
#[derive(Default)]
pub struct KeptSinks(BTreeMap<usize, Vec<KeptWriter>>);

#[derive(Clone)]
struct KeptWriter(Arc<Mutex<Kept>>);

struct Kept {
    writer: Box<dyn SinkWriter>,
    has_started: bool,
}

impl KeptSinks {
    /// The writers of `node`. Only the first call needs to `open` them.
    pub fn writers(
        &mut self,
        node: usize,
        open: impl FnOnce() -> Result<Writers>,
    ) -> Result<Writers> {
        if let Entry::Vacant(entry) = self.0.entry(node) {
            let keep =
                |writer| KeptWriter(Arc::new(Mutex::new(Kept { writer, has_started: false })));
            entry.insert(open()?.into_iter().map(keep).collect());
        }
        Ok(self.0[&node].iter().map(|kept| Box::new(kept.clone()) as _).collect())
    }
}

impl SinkWriter for KeptWriter {
    fn start(&mut self) -> Result {
        let mut kept = lock(&self.0);
        if std::mem::replace(&mut kept.has_started, true) { Ok(()) } else { kept.writer.start() }
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        lock(&self.0).writer.poll_ready(waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        lock(&self.0).writer.write(frames, value_type)
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        lock(&self.0).writer.poll_flushed(waker)
    }

    fn staged(&self) -> usize {
        lock(&self.0).writer.staged()
    }

    fn snapshot(&mut self) -> Result<Option<Vec<u8>>> {
        lock(&self.0).writer.snapshot()
    }

    fn commit(&mut self) -> Result {
        lock(&self.0).writer.commit()
    }
}

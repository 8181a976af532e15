//! A sink's writer that the tasks of two attempts can share.

use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use wasmill_abi::ValueType;

use crate::Result;
use crate::connector::{Rejected, SinkSnapshot, SinkWriter, TwoPhaseCommit};

struct RetainedWriter(Arc<Mutex<RetainedSink>>);

pub struct RetainedSink {
    writer: Box<dyn SinkWriter>,
    has_started: bool,
}

impl RetainedSink {
    pub fn new(writer: Box<dyn SinkWriter>) -> Mutex<Self> {
        Mutex::new(RetainedSink { writer, has_started: false })
    }
}

pub fn writer(shared: Arc<Mutex<RetainedSink>>) -> Box<dyn SinkWriter> {
    Box::new(RetainedWriter(shared))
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

    fn close_at_flush(&mut self) {
        self.0.lock().writer.close_at_flush()
    }

    fn wants_checkpoint(&self) -> bool {
        self.0.lock().writer.wants_checkpoint()
    }

    fn take_rejected(&mut self) -> Vec<Rejected> {
        self.0.lock().writer.take_rejected()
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

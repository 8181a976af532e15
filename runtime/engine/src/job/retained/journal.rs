//! A source that cannot replay, such as a socket, stays open from one attempt to the next. If the job
//! outlasts its workers, what it has emitted since the last checkpoint is kept, to be emitted again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use wasmill_abi::{Frame, Frames};

use crate::connector::{BarrierEvent, InputStatus, ReaderStatus, SourceOutput, SourceReader};
use crate::graph::Output;
use crate::{Error, Result};

/// While checkpoints fail, input piles up. This is where the job gives up.
const MAX_KEPT: usize = 1 << 30;
const OUTPUTS: [Output; 2] = [Output::Main, Output::Errors];

pub struct Journal {
    is_kept: bool,
    reader: Box<dyn SourceReader>,
    was_empty: bool,
    has_ended: bool,
    /// What each poll gave to each of [`OUTPUTS`], and the size of it all.
    batches: VecDeque<[Vec<u8>; 2]>,
    bytes: usize,
    /// How many batches the present task has had, and had at its last snapshot.
    emitted: usize,
    in_snapshot: usize,
    /// The bytes that it has had since that snapshot.
    staged: usize,
}

struct JournaledReader(Arc<Mutex<Journal>>);

/// A reader that begins at the last checkpoint.
pub fn reader(shared: Arc<Mutex<Journal>>) -> Box<dyn SourceReader> {
    let mut journal = shared.lock();
    (journal.emitted, journal.in_snapshot, journal.staged) = (0, 0, 0);
    drop(journal);
    Box::new(JournaledReader(shared))
}

fn size(batch: &[Vec<u8>; 2]) -> usize {
    batch.iter().map(Vec::len).sum()
}

impl Journal {
    pub fn new(reader: Box<dyn SourceReader>, is_kept: bool) -> Mutex<Self> {
        Mutex::new(Journal {
            is_kept,
            was_empty: reader.status().is_empty,
            reader,
            has_ended: false,
            batches: VecDeque::new(),
            bytes: 0,
            emitted: 0,
            in_snapshot: 0,
            staged: 0,
        })
    }

    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let mut status = InputStatus::MoreAvailable;
        if let Some(batch) = self.batches.get(self.emitted) {
            for (output, frames) in OUTPUTS.into_iter().zip(batch) {
                let records = Frames::new(frames).filter(Frame::is_record).count();
                out.cx.records(output, records).extend_from_slice(frames);
            }
        } else if self.has_ended {
            return Ok(InputStatus::EndOfInput);
        } else if self.bytes > MAX_KEPT {
            let why = "more than 1GiB of input waits for a checkpoint to succeed";
            return Err(Error::Worker(format!("step `{}`: {why}", out.cx.step())));
        } else {
            status = self.reader.poll(waker, out)?;
            self.has_ended = status == InputStatus::EndOfInput;
            if !self.is_kept {
                return Ok(status);
            }
            // The chain was drained, so the outputs hold nothing older.
            let batch = OUTPUTS.map(|output| out.cx.records(output, 0).clone());
            if size(&batch) == 0 {
                return Ok(status);
            }
            self.bytes += size(&batch);
            self.batches.push_back(batch);
        }
        self.staged += size(&self.batches[self.emitted]);
        self.emitted += 1;
        Ok(status)
    }
}

impl SourceReader for JournaledReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        self.0.lock().poll(waker, out)
    }

    fn stop(&mut self, drain: bool) {
        self.0.lock().reader.stop(drain);
    }

    fn status(&self) -> ReaderStatus {
        let journal = self.0.lock();
        ReaderStatus {
            is_empty: journal.was_empty,
            staged: journal.staged,
            ..journal.reader.status()
        }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let mut journal = self.0.lock();
        journal.in_snapshot = journal.emitted;
        journal.staged = 0;
        journal.reader.snapshot()
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        let journal = &mut *self.0.lock();
        if event == BarrierEvent::Committed {
            let durable = std::mem::take(&mut journal.in_snapshot);
            journal.bytes -=
                journal.batches.drain(..durable).map(|batch| size(&batch)).sum::<usize>();
            journal.emitted -= durable;
        }
        journal.reader.notify(event)
    }
}

//! One subtask of a rolling sink.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use tokio::time::Sleep;
use wasmill_abi::{Frame, Frames, ValueType};
use wasmill_engine::clock::{Clock, SystemClock};
use wasmill_engine::connector::{Rejected, SinkSnapshot, SinkWriter, TwoPhaseCommit};
use wasmill_engine::{Error, Result};

use super::format::RowEncoder;
use super::partition::Partitioner;
use super::parts::{Part, Parts, Seal};
use super::publisher::Publisher;
use super::recovery::Restored;
use super::state::{self, Journal, Summary};
use super::targets::IfExists;
use crate::sink::WriterThread;

/// Without checkpoints, it takes no records while the writing thread has this many batches.
const MAX_BATCHES: u64 = 2;
/// With this many closed parts, it asks for the checkpoint that lets them go.
const MAX_CLOSED: usize = 10_000;

/// The file of a path that has no patterns. It is published anew each time, with all rows so far.
pub struct SingleFile {
    pub name: String,
    /// Whether the file lacks some of them.
    pub is_stale: bool,
}

pub struct RollingWriter {
    /// What does not change in its snapshots.
    pub summary: Summary,
    pub partitioner: Partitioner,
    pub encoder: Box<dyn RowEncoder>,
    pub parts: Parts,
    pub single: Option<SingleFile>,
    /// `None` if files wait for no checkpoint.
    pub journal: Option<Journal>,
    pub publisher: Arc<Publisher>,
    pub writer_thread: WriterThread<(Vec<Part>, IfExists)>,
    pub restored: Vec<Restored>,
    /// How many of the closed parts the last snapshot has.
    pub prepared: usize,
    pub closes_at_flush: bool,
    /// Wakes a quiet task that no checkpoint will.
    pub timer: Option<Pin<Box<Sleep>>>,
    pub row: Vec<u8>,
    pub rejected: Vec<Rejected>,
}

impl RollingWriter {
    fn failure(&self, cause: io::Error) -> Error {
        let Publisher { step, .. } = &*self.publisher;
        Error::io(format!("step `{step}`: cannot write {}", self.summary.path))(cause)
    }

    fn close_all(&mut self) {
        match &mut self.single {
            None => self.parts.close_all(),
            Some(file) if file.is_stale => {
                file.is_stale = false;
                self.parts.close_copies();
            }
            Some(_) => {}
        }
    }

    fn seal(&mut self) {
        let mut unsealed = self.parts.closed.iter_mut().filter(|it| it.seal.is_none()).peekable();
        if unsealed.peek().is_some() {
            let format_state: Arc<[u8]> = self.encoder.seal().into();
            let mut numbers = self.publisher.numbers.lock();
            for part in unsealed {
                part.seal =
                    Some(Seal { number: numbers.take(), format_state: format_state.clone() });
            }
        }
    }

    fn send(&self, parts: Vec<Part>, if_exists: IfExists) {
        if !parts.is_empty() {
            self.writer_thread.send(0, (parts, if_exists));
        }
    }

    /// Closes the parts that are due. Without checkpoints, all closed ones go out.
    fn roll(&mut self, now: Instant) {
        if self.single.is_none() {
            self.parts.close_due(now);
        }
        if self.journal.is_none() {
            self.seal();
            let closed = std::mem::take(&mut self.parts.closed);
            self.send(closed, IfExists::Fail);
        }
    }

    fn wake_at(&mut self, due: Instant, waker: &Waker) -> io::Result<()> {
        let timer = match &mut self.timer {
            Some(timer) if timer.deadline() == due.into() => timer,
            timer => {
                let _runtime = crate::runtime::shared()?.enter();
                timer.insert(Box::pin(tokio::time::sleep_until(due.into())))
            }
        };
        if timer.as_mut().poll(&mut Context::from_waker(waker)).is_ready() {
            waker.wake_by_ref();
        }
        Ok(())
    }

    /// Goes on from what an earlier subtask left. Its open parts are closed, so that this one
    /// soon needs none of its segments, which may be in a savepoint.
    fn take_over(&mut self, Restored { summary, parts }: Restored) -> io::Result<()> {
        let (sealed, open) = parts.into_iter().partition(|part| part.seal.is_some());
        self.send(sealed, IfExists::Keep);
        let (now, format_state) = (Instant::now(), Arc::<[u8]>::from(summary.format_state));
        for mut part in open {
            if let Some(file) = &mut self.single {
                file.is_stale = summary.is_stale;
                part.rows
                    .chunks()
                    .try_for_each(|rows| self.parts.append(&file.name, &rows?, now))?;
            } else {
                let number = self.publisher.numbers.lock().take();
                part.seal = Some(Seal { number, format_state: format_state.clone() });
                self.parts.add_closed(part);
            }
        }
        Ok(())
    }
}

impl SinkWriter for RollingWriter {
    fn start(&mut self) -> Result {
        self.publisher.remove_obsolete()?;
        for restored in std::mem::take(&mut self.restored) {
            self.take_over(restored).map_err(|cause| self.failure(cause))?;
        }
        Ok(())
    }

    fn poll_ready(&mut self, waker: &Waker) -> Poll<Result> {
        if self.journal.is_some() {
            return self.writer_thread.poll_failure(waker);
        }
        self.roll(Instant::now());
        if let Some(due) = self.parts.due().filter(|_| self.single.is_none()) {
            self.wake_at(due, waker).map_err(|cause| self.failure(cause))?;
        }
        self.writer_thread.poll_below(MAX_BATCHES, waker)
    }

    fn write(&mut self, frames: &[u8], value_type: ValueType) -> Result {
        let (now, millis) = (Instant::now(), SystemClock.epoch_micros() / 1000);
        self.roll(now);
        self.partitioner.look_for_fields(frames, value_type);
        for record in Frames::new(frames).filter(Frame::is_record) {
            self.row.clear();
            let partition = self.partitioner.partition(record, value_type, millis);
            let encode = |it| self.encoder.encode(record, value_type, &mut self.row).map(|()| it);
            match partition.and_then(encode) {
                Ok(partition) => {
                    let appended = self.parts.append(partition, &self.row, now);
                    appended.map_err(|cause| self.failure(cause))?;
                    if let Some(file) = &mut self.single {
                        file.is_stale = true;
                    }
                }
                Err(why) => self.rejected.push(Rejected::new(record.into(), why)),
            }
        }
        self.encoder.check().map_err(|why| self.failure(io::Error::other(why)))
    }

    fn take_rejected(&mut self) -> Vec<Rejected> {
        std::mem::take(&mut self.rejected)
    }

    fn close_at_flush(&mut self) {
        self.closes_at_flush = true;
    }

    fn poll_flushed(&mut self, waker: &Waker) -> Poll<Result> {
        if std::mem::take(&mut self.closes_at_flush) {
            self.close_all();
        }
        self.roll(Instant::now());
        self.writer_thread.poll_flushed(waker)
    }

    fn finish(&mut self) -> Result {
        self.encoder.finish().map_err(|why| self.failure(io::Error::other(why)))?;
        if let Some(file) = &mut self.single {
            // Even with no records there is a file.
            file.is_stale = true;
            let appended = self.parts.append(&file.name, &[], Instant::now());
            appended.map_err(|cause| self.failure(cause))?;
        }
        self.close_all();
        Ok(())
    }

    fn wants_checkpoint(&self) -> bool {
        self.journal.is_some() && self.parts.closed.len() - self.prepared > MAX_CLOSED
    }

    fn two_phase(&mut self) -> Option<&mut dyn TwoPhaseCommit> {
        Some(self)
    }
}

impl TwoPhaseCommit for RollingWriter {
    fn snapshot(&mut self) -> Result<SinkSnapshot> {
        self.seal();
        let summary = Summary {
            format_state: self.encoder.state(),
            next: self.publisher.numbers.lock().next,
            is_stale: self.single.as_ref().is_some_and(|file| file.is_stale),
            lacks_rows: self.single.is_some() && self.journal.is_none(),
            ..self.summary.clone()
        };
        let Some(journal) = &mut self.journal else {
            // Such a snapshot follows `close_at_flush`, so all has been published.
            return Ok(state::save(summary, std::iter::empty(), Vec::new()));
        };
        let journal = journal.snapshot(&mut self.parts)?;
        self.prepared = self.parts.closed.len();
        Ok(state::save(summary, self.parts.iter_mut().map(|part| &*part), journal))
    }

    fn commit(&mut self) -> Result {
        let due = self.parts.closed.drain(..std::mem::take(&mut self.prepared)).collect();
        self.send(due, IfExists::Fail);
        Ok(())
    }
}

/// The next writer, as after a worker's death, must find the files at rest.
impl Drop for RollingWriter {
    fn drop(&mut self) {
        self.writer_thread.close();
    }
}

//! Emits a session's records on the task's thread, and decides what the server may forget.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use tokio::runtime::Handle as Runtime;
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinHandle;
use wasmill_abi::{Parts, attr};
use wasmill_engine::checkpoint::KEEP;
use wasmill_engine::connector::{
    BarrierEvent, InputStatus, OpenContext, Passed, ReaderStatus, SourceOutput, SourceReader,
};
use wasmill_engine::element::PARTIAL_ROW;
use wasmill_engine::storage::{Handle, SharedFiles};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

use super::decoder::Batch;
use super::session::{Event, Session};
use super::spool::Spool;
use super::state::{Lsn, SlotKind, State};
use super::{login, slot};
use crate::postgres::{Database, PgError};

/// How much of an oversized record its error shows.
const EXCERPT_LEN: usize = 1024;
/// How long the end of a job waits for the server.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Reader {
    step: String,
    max_record: usize,
    database: Database,
    runtime: &'static Runtime,
    /// It starts at the first poll, since a job that is refused must leave the slot as it was.
    session: Option<Session>,
    task: Option<JoinHandle<()>>,
    events: Receiver<Event>,
    /// That of the records which have been emitted.
    state: State,
    folder: Option<SharedFiles>,
    spool: Spool,
    line: Vec<u8>,
    batch: Batch,
    /// How many bytes of the batch have been emitted.
    offset: usize,
    at_barrier: Lsn,
    /// The positions of the checkpoints that are kept, oldest first.
    kept: VecDeque<Lsn>,
    confirmed: Arc<AtomicU64>,
    is_loading: bool,
    until_caught_up: bool,
    has_stopped: bool,
    /// Whether the job ends for good.
    drains: bool,
}

impl Reader {
    pub fn new(
        session: Session,
        events: Receiver<Event>,
        runtime: &'static Runtime,
        cx: &OpenContext<'_>,
    ) -> Self {
        let state = session.state.clone();
        let staged = cx.restored_output.first().copied().filter(|_| state.position.is_some());
        Reader {
            step: cx.step.to_owned(),
            max_record: cx.max_record,
            database: session.database.clone(),
            runtime,
            task: None,
            events,
            folder: cx.files.cloned(),
            spool: Spool::new(cx.storage.clone(), staged.unwrap_or_default(), state.rows),
            line: Vec::new(),
            batch: Batch::default(),
            offset: 0,
            at_barrier: Lsn::default(),
            kept: state.position.iter().map(|position| position.lsn).collect(),
            confirmed: session.confirmed.clone(),
            is_loading: !cx.ended,
            until_caught_up: cx.until_caught_up,
            has_stopped: cx.ended,
            drains: cx.ended,
            state,
            session: Some(session),
        }
    }

    fn lsn(&self) -> Lsn {
        self.state.position.unwrap_or_default().lsn
    }

    fn spool_error(&self, cause: io::Error) -> Error {
        let doing =
            format!("step `{}`: cannot keep the table's rows in the checkpoint folder", self.step);
        Error::Io { doing, cause }
    }

    /// Emits the spool's rows, if it has them all. Returns whether it is done.
    fn emit_spool(&mut self, out: &mut SourceOutput<'_>) -> Result<bool> {
        while self.state.position.is_some() && !self.spool.files().is_empty() {
            if !out.has_room() {
                return Ok(false);
            } else if self.spool.read(&mut self.line).map_err(|cause| self.spool_error(cause))? {
                emit(Parts::record(self.line.trim_ascii_end()), self.max_record, out)?;
            }
        }
        Ok(true)
    }

    /// Returns whether the batch is done.
    fn emit_batch(&mut self, out: &mut SourceOutput<'_>) -> Result<bool> {
        while let Some(len) = memchr::memchr(b'\n', &self.batch.lines[self.offset..]) {
            if !out.has_room() {
                return Ok(false);
            }
            self.line.clear();
            if let Some(mark) = self.batch.marks.pop_front() {
                self.state.position = Some(mark.position);
                self.state.partitions.insert(mark.oid);
                if mark.is_partial {
                    attr::write(&mut self.line, PARTIAL_ROW, &[]);
                }
            }
            let record = Parts::record(&self.batch.lines[self.offset..][..len]);
            self.offset += len + 1;
            emit(Parts { attrs: &self.line, ..record }, self.max_record, out)?;
        }
        self.state.position = self.batch.end.take().or(self.state.position);
        if self.folder.is_none() {
            self.confirmed.store(self.lsn().0, Relaxed);
        }
        Ok(true)
    }

    fn take(&mut self, event: Event) -> Result {
        let mut spooled = Ok(());
        match (event, &self.folder) {
            (Event::Rows(lines), Some(folder)) => spooled = self.spool.write(folder, &lines),
            (Event::Rows(lines), None) => self.begin(Batch { lines, ..Batch::default() }),
            (Event::CopyFailed, _) => self.spool.clear(),
            (Event::Copied(state), _) => {
                spooled = self.spool.end_file();
                self.state = state;
            }
            (Event::Changes(batch), _) => self.begin(batch),
            (Event::CaughtUp, _) => {
                self.is_loading = false;
                self.has_stopped |= self.until_caught_up;
            }
            (Event::Failed(error), _) => return Err(error.in_step(&self.step)),
        }
        spooled.map_err(|cause| self.spool_error(cause))
    }

    fn begin(&mut self, batch: Batch) {
        self.batch = batch;
        self.offset = 0;
    }

    fn on_checkpoint(&mut self) {
        self.kept.push_back(self.at_barrier);
        if self.kept.len() > KEEP {
            self.kept.pop_front();
        }
        if self.kept.len() == KEEP {
            self.confirmed.store(self.kept[0].0, Relaxed);
        }
    }

    /// The job is over, and its sinks have committed. One that has finished needs its slot no more,
    /// and one that has caught up should not have the server keep what it has read until its next run.
    fn close(&mut self) {
        let removes = self.drains && self.state.slot_kind == SlotKind::Own;
        let last = self.kept.back().copied().filter(|_| self.until_caught_up);
        if !removes && last.is_none() {
            return;
        }
        self.end_session();
        let name = &self.state.slot;
        let close = async {
            let client = login::for_catalog(&self.database).await?;
            slot::once_released(async || match last {
                Some(lsn) if !removes => slot::advance(&client, name, lsn).await,
                _ => slot::remove(&client, name).await,
            })
            .await
        };
        let closed =
            self.runtime.block_on(async { tokio::time::timeout(CLOSE_TIMEOUT, close).await });
        match closed.unwrap_or_else(|_| Err(PgError::transient("the server takes too long"))) {
            Ok(()) if removes => tracing::info!("step `{}`: dropped the slot {name}", self.step),
            Ok(()) => {}
            Err(error) => {
                tracing::warn!("step `{}`: the slot {name} stays as it is: {error}", self.step)
            }
        }
    }

    fn end_session(&mut self) {
        if let Some(task) = self.task.take() {
            task.abort();
        }
    }
}

#[inline]
fn emit(record: Parts<'_>, max_record: usize, out: &mut SourceOutput<'_>) -> Result {
    match record.value.filter(|value| value.len() > max_record) {
        None => out.emit(record),
        Some(value) => {
            let why = format!("it is larger than the `max_record` limit of {}", Size(max_record));
            out.fail(Parts::record(&value[..value.len().min(EXCERPT_LEN)]), why)?;
        }
    }
    Ok(())
}

impl SourceReader for Reader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        if self.has_stopped {
            return Ok(InputStatus::EndOfInput);
        } else if let Some(session) = self.session.take() {
            self.task = Some(self.runtime.spawn(session.run()));
        }
        if self.emit_spool(out)? && self.emit_batch(out)? {
            match self.events.poll_recv(&mut task::Context::from_waker(waker)) {
                Poll::Ready(Some(event)) => self.take(event)?,
                Poll::Ready(None) => {
                    return Err(Error::Internal("a replication session died".into()));
                }
                Poll::Pending => return Ok(InputStatus::NothingAvailable),
            }
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, drain: bool) {
        self.has_stopped = true;
        self.drains = drain;
    }

    fn status(&self) -> ReaderStatus {
        ReaderStatus { is_loading: self.is_loading, ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        serde_json::to_vec(&State { rows: self.spool.rows(), ..self.state.clone() }).ok()
    }

    fn staged_input(&self) -> Vec<Handle> {
        self.spool.files().clone().into()
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        match event {
            BarrierEvent::Sent => {
                self.at_barrier = self.lsn();
                self.spool.end_file().map_err(|cause| self.spool_error(cause))?;
            }
            BarrierEvent::Committed => self.on_checkpoint(),
            BarrierEvent::Passed(Passed::Last) => self.close(),
            BarrierEvent::Passed(_) => {}
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.end_session();
    }
}

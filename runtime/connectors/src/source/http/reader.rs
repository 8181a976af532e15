//! The task's side: emits the backlog's records, and tells it what checkpoints have kept.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Poll, Waker};

use serde::de::IgnoredAny;
use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::connector::{
    BarrierEvent, InputStatus, OpenContext, ReaderStatus, RowCheck, SourceOutput, SourceReader,
};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

use super::backlog::cost;
use super::endpoint::Shared;
use super::records::Record;
use super::state::{Cursor, Saved};
use crate::Format;
use crate::source::feed::emit_row;

pub struct Reader {
    shared: Arc<Shared>,
    /// It takes effect with the first poll, since an apply may be refused before that.
    check_row: Option<RowCheck>,
    has_begun: bool,
    is_json: bool,
    max_record: usize,
    next: Cursor,
    has_ended: bool,
    /// The group that the last snapshot is at, and the cost of those that it has emitted since.
    snapshot: Cell<u64>,
    since_snapshot: Cell<usize>,
}

impl Reader {
    pub fn new(
        shared: Arc<Shared>,
        format: Format,
        saved: Option<&Saved>,
        cx: &OpenContext<'_>,
    ) -> Self {
        let next = saved.filter(|saved| saved.log == shared.log).map_or(shared.start, |it| it.next);
        Reader {
            shared,
            check_row: cx.check_row.clone(),
            has_begun: false,
            is_json: format != Format::Text,
            max_record: cx.max_record,
            next,
            has_ended: false,
            snapshot: Cell::new(next.group),
            since_snapshot: Cell::new(0),
        }
    }

    fn emit(&mut self, group: &[u8], out: &mut SourceOutput<'_>) -> Result {
        while self.next.offset < group.len() && out.has_room() {
            let astray =
                || Error::Refused("the log of requests does not fit the checkpoint".into());
            let (Record { line, value, marks }, rest) =
                Record::parse(&group[self.next.offset..]).ok_or_else(astray)?;
            let position = Position { origin: self.shared.origin, offset: line.into() };
            match self.misfit(value) {
                None => emit_row(out, &position.encode(), value, marks),
                Some(why) => {
                    let shown = value.get(..self.max_record).map_or(value, |_| &[]);
                    out.fail(Parts { attrs: &position.encode(), ..Parts::record(shown) }, why)?
                }
            }
            self.next.offset = group.len() - rest.len();
        }
        Ok(())
    }

    /// An earlier run may have logged a record under other settings.
    fn misfit(&self, value: &[u8]) -> Option<String> {
        if self.next.group >= self.shared.first_new_group {
            None
        } else if value.len() > self.max_record {
            Some(format!("it is longer than the `max_record` limit of {}", Size(self.max_record)))
        } else if self.is_json && serde_json::from_slice::<IgnoredAny>(value).is_err() {
            Some("it was taken as `text`, and is not JSON".into())
        } else {
            None
        }
    }
}

impl SourceReader for Reader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        if !std::mem::replace(&mut self.has_begun, true) {
            *self.shared.check_row.lock() = self.check_row.take();
        }
        while out.has_room() {
            let group = match self.shared.backlog.poll_group(self.next.group, waker) {
                Poll::Pending => return Ok(InputStatus::NothingAvailable),
                Poll::Ready(Some(group)) => group,
                Poll::Ready(None) => {
                    self.has_ended = true;
                    return Ok(InputStatus::EndOfInput);
                }
            };
            self.emit(&group, out)?;
            if self.next.offset == group.len() {
                self.next = Cursor { group: self.next.group + 1, offset: 0 };
                if self.shared.backlog.is_logged {
                    *self.since_snapshot.get_mut() += cost(&group);
                } else {
                    self.shared.backlog.release(self.next.group);
                }
            }
        }
        Ok(InputStatus::MoreAvailable)
    }

    /// All that was answered is still emitted, so that the last checkpoint needs no log.
    fn stop(&mut self, _drain: bool) {
        self.shared.backlog.close();
    }

    fn status(&self) -> ReaderStatus {
        // Early enough for the checkpoint to free the backlog before that is full.
        let wants_checkpoint = self.since_snapshot.get() > self.shared.backlog.limit / 4;
        ReaderStatus { wants_checkpoint, ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.snapshot.set(self.next.group);
        self.since_snapshot.set(0);
        let saved = Saved {
            log: self.shared.log,
            run: self.shared.run,
            next: self.next,
            earlier: self.shared.earlier_checkpoints(),
            needs_log: self.shared.backlog.is_logged && !self.has_ended,
        };
        Some(saved.encode())
    }

    fn notify(&mut self, event: BarrierEvent) -> Result {
        if event == BarrierEvent::Committed && self.shared.backlog.is_logged {
            self.shared.commit(self.snapshot.get());
        }
        Ok(())
    }
}

/// The reader of a job whose input had ended.
pub struct Ended;

impl SourceReader for Ended {
    fn poll(&mut self, _: &Waker, _: &mut SourceOutput<'_>) -> Result<InputStatus> {
        Ok(InputStatus::EndOfInput)
    }

    fn stop(&mut self, _drain: bool) {}
}

//! The task's side: a decoder for each file, and their positions for a checkpoint.

use std::collections::BTreeMap;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::Receiver;
use wasmill_engine::connector::{InputStatus, ReaderStatus, SourceOutput, SourceReader};
use wasmill_engine::element::PartitionStatus;
use wasmill_engine::{Error, Result};

use super::followed::Followed;
use super::state::{Position, Saved};
use super::watcher::{Event, Message, Update};
use crate::source::origins::OriginRegistry;

pub struct FollowReader {
    registry: OriginRegistry,
    files: BTreeMap<u64, Followed>,
    /// The file whose decoder has work to do.
    busy: Option<u64>,
    /// The files whose last lines a drain has yet to give.
    closed: Vec<u64>,
    is_draining: bool,
    /// `None` once it is stopped.
    updates: Option<Receiver<Result<Message>>>,
}

impl FollowReader {
    pub fn new(
        registry: OriginRegistry,
        restored: Vec<(u64, Position)>,
        updates: Option<Receiver<Result<Message>>>,
    ) -> Self {
        let files = restored.into_iter().map(|(id, from)| (id, Followed::new(from)));
        let files = files.collect();
        FollowReader {
            files,
            registry,
            busy: None,
            closed: Vec::new(),
            is_draining: false,
            updates,
        }
    }

    fn take(&mut self, Update { id, state, event }: Update, out: &mut SourceOutput<'_>) -> Result {
        let file = self.files.entry(id).or_insert_with(|| Followed::new(Position::default()));
        file.update(state, &self.registry);
        match event {
            Event::Changed => {}
            Event::Holds => file.hold(&self.registry, out),
            Event::CaughtUp(time) => file.tell(PartitionStatus::CaughtUp(time), out),
            Event::Quiet(quiet) => file.tell_quiet(quiet, out),
            Event::Released => file.tell(PartitionStatus::Ended, out),
            Event::Read { offset, bytes, has_more } => {
                file.push(offset, bytes, has_more, &self.registry, out)?;
                self.busy = Some(id);
            }
            Event::Closed => file.is_closed = true,
            Event::Abandoned => {
                file.end_line();
                self.busy = Some(id);
            }
            Event::Ended => {
                file.end();
                self.busy = Some(id);
            }
            Event::Forgotten => {
                file.close(&self.registry, out);
                self.files.remove(&id);
            }
        }
        Ok(())
    }

    /// Gives the next of the last lines that a drain takes as whole. Returns whether there was one.
    fn end_closed_line(&mut self, out: &mut SourceOutput<'_>) -> bool {
        self.busy = self.closed.pop();
        if let Some(file) = self.busy.and_then(|id| self.files.get_mut(&id)) {
            file.hold(&self.registry, out);
            file.end_line();
        }
        self.busy.is_some()
    }

    fn warn_of_unfinished_lines(&self, fate: &str) {
        let waiting = self.files.iter().filter(|(id, _)| self.busy != Some(**id));
        let mut unfinished = waiting.filter_map(|(_, file)| file.unfinished());
        let Some(name) = unfinished.next() else { return };
        let others = match unfinished.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        let step = &self.registry.step;
        tracing::warn!("step `{step}`: {name}{others} ends in an unfinished line, which {fate}");
    }
}

impl SourceReader for FollowReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        if self.updates.is_none() && !self.is_draining {
            return Ok(InputStatus::EndOfInput);
        }
        if let Some(file) = self.busy.and_then(|id| self.files.get_mut(&id)) {
            if !file.decode(&self.registry, out)? {
                self.busy = None;
            }
            return Ok(InputStatus::MoreAvailable);
        }
        let Some(updates) = &mut self.updates else {
            if !self.end_closed_line(out) {
                self.is_draining = false;
                self.warn_of_unfinished_lines("is still being written, and is left out");
            }
            return Ok(InputStatus::MoreAvailable);
        };
        match updates.poll_recv(&mut Context::from_waker(waker)) {
            Poll::Pending => return Ok(InputStatus::NothingAvailable),
            Poll::Ready(Some(message)) => match message? {
                Message::Update(update) => self.take(*update, out)?,
                Message::AllSent(awaited) => {
                    let mut awaited = awaited.iter().filter_map(|id| self.files.get(id));
                    if awaited.all(|file| file.unfinished().is_none()) {
                        self.stop(false);
                    }
                }
            },
            // To end the input here would fire every window, as if all were well.
            Poll::Ready(None) => return Err(Error::Refused("a file watcher has died".into())),
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, drain: bool) {
        if self.updates.take().is_none() {
            return;
        }
        if drain {
            let closed = self.files.iter().rev().filter(|(_, file)| file.is_closed);
            self.closed = closed.map(|(id, _)| *id).collect();
            self.is_draining = true;
        } else {
            self.warn_of_unfinished_lines("a resume reads once it is whole");
        }
    }

    fn status(&self) -> ReaderStatus {
        ReaderStatus { is_empty: self.updates.is_none(), ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let followed = self.files.values().map(Followed::position).collect();
        serde_json::to_vec(&Saved { followed }).ok()
    }
}

//! The task's side: a decoder for each file, and their positions for a checkpoint.

use std::collections::BTreeMap;
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;
use wasmill_engine::Result;
use wasmill_engine::connector::{InputStatus, SourceOutput, SourceReader};

use super::trail::Known;
use super::watcher::News;
use crate::format::{Bookmark, Input, Progress};
use crate::source::feed::Intake;
use crate::source::roster::Roster;

/// What a checkpoint holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub followed: Vec<Position>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Position {
    pub file: Known,
    start: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    done: Option<(u64, u64)>,
    /// How many lines end before the byte that reading goes on with.
    lines: u64,
}

impl Position {
    pub fn bookmark(&self) -> Bookmark {
        Bookmark { start: self.start, done: self.done }
    }
}

struct Followed {
    known: Known,
    intake: Intake,
    /// The lines before the decoder's first.
    lines: u64,
    /// Whether the decoder has had all that the file was seen to have.
    is_caught_up: bool,
}

impl Followed {
    fn new(from: Position, roster: &Roster) -> Self {
        let mut intake = roster.enter(&from.file.name, from.bookmark(), from.lines);
        intake.decoder.is_followed = true;
        Followed { known: from.file, intake, lines: from.lines, is_caught_up: false }
    }

    fn position(&self) -> Position {
        let Bookmark { start, done } = self.intake.decoder.bookmark();
        let lines = self.lines + self.intake.decoder.lines_before_bookmark();
        Position { file: self.known.clone(), start, done, lines }
    }
}

pub struct FollowReader {
    roster: Roster,
    files: BTreeMap<u64, Followed>,
    /// The file whose decoder has work to do.
    busy: Option<u64>,
    /// `None` once it is stopped.
    news: Option<Receiver<Result<News>>>,
}

impl FollowReader {
    pub fn new(
        roster: Roster,
        restored: Vec<(u64, Position)>,
        news: Option<Receiver<Result<News>>>,
    ) -> Self {
        let files = restored.into_iter().map(|(id, from)| (id, Followed::new(from, &roster)));
        FollowReader { files: files.collect(), roster, busy: None, news }
    }

    fn take(&mut self, News { id, known, bytes, then }: News) {
        let file = self.files.entry(id).or_insert_with(|| {
            Followed::new(Position { file: known.clone(), ..Position::default() }, &self.roster)
        });
        self.roster.rename(&mut file.intake, &known.name);
        file.known = known;
        if !bytes.is_empty() || then != Input::Open {
            file.is_caught_up = then == Input::Paused;
            file.intake.decoder.push(bytes, then);
            self.busy = Some(id);
        }
    }

    fn decode(&mut self, id: u64, out: &mut SourceOutput<'_>) -> Result {
        let Some(Followed { intake, .. }) = self.files.get_mut(&id) else { return Ok(()) };
        match intake.run(out).map_err(|error| self.roster.blame(intake, error))? {
            Progress::Busy => self.busy = Some(id),
            Progress::Hungry => intake.decoder.trim(),
            Progress::Done => {
                self.roster.leave(intake);
                self.files.remove(&id);
            }
        }
        Ok(())
    }

    /// The reader cannot tell a stop that is resumed from a drain, so the words suit both.
    fn warn_of_unfinished_lines(&self) {
        let waiting = self.files.iter().filter(|(id, f)| f.is_caught_up && self.busy != Some(**id));
        let mut unfinished = waiting.map(|(_, f)| &f.intake).filter(|i| i.decoder.is_inside_row());
        let Some(Intake { name, .. }) = unfinished.next() else { return };
        let others = match unfinished.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        tracing::warn!(
            "step `{}`: {name}{others} ends in an unfinished line, which is left out; \
             only a resume from a checkpoint reads it, once it has its line end",
            self.roster.step
        );
    }
}

impl SourceReader for FollowReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let Some(news) = &mut self.news else { return Ok(InputStatus::EndOfInput) };
        if let Some(id) = self.busy.take() {
            self.decode(id, out)?;
            return Ok(InputStatus::MoreAvailable);
        }
        match news.poll_recv(&mut Context::from_waker(waker)) {
            Poll::Pending => return Ok(InputStatus::NothingAvailable),
            Poll::Ready(Some(news)) => self.take(news?),
            // To end the input here would fire every window, as if all were well.
            Poll::Ready(None) => {
                return Err(wasmill_engine::Error::Refused("a file watcher has died".into()));
            }
        }
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self) {
        if self.news.take().is_some() {
            self.warn_of_unfinished_lines();
        }
    }

    fn is_empty(&self) -> bool {
        self.news.is_none()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let followed = self.files.values().map(Followed::position).collect();
        serde_json::to_vec(&Saved { followed }).ok()
    }
}

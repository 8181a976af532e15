//! One subtask's reading of its splits.

use std::io;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use tokio::sync::mpsc::Sender;
use wasmill_engine::connector::{
    InputStatus, OpenContext, ReaderStatus, SourceOutput, SourceReader,
};
use wasmill_engine::fault::{Origin, Place};
use wasmill_engine::{Error, Result};

use super::assigned::Assigned;
use super::content::Content;
use super::listing::InputFile;
use super::long_rows::LongRows;
use super::splits::Split;
use crate::format::{Bookmark, Decoder};
use crate::source::feed::{CHUNK, Chunk, Feed, Intake};
use crate::{Format, Reading};

pub struct FileReader {
    assigned: Assigned,
    /// For the first of its splits.
    intake: Option<Intake>,
    /// `None` once it is stopped.
    feed: Option<Feed>,
    long_rows: LongRows,
    format: Format,
    settings: Reading,
    max_record: usize,
    unread: u64,
}

impl FileReader {
    pub fn new(
        files: Arc<[InputFile]>,
        splits: Vec<Split>,
        subtask: usize,
        long_rows: LongRows,
        format: Format,
        settings: &Reading,
        cx: &OpenContext<'_>,
    ) -> Result<Self> {
        let (step, to_read, shared) = (cx.step.to_owned(), splits.clone(), files.clone());
        let feed = Feed::spawn(cx.step, move |feed| {
            for split in to_read {
                let file = &shared[split.file];
                let failed =
                    Error::io(format!("step `{step}`: cannot read {}", file.path.display()));
                if feed.blocking_send(Chunk::last(read(file, split, feed).map_err(failed))).is_err()
                {
                    return;
                }
            }
        })?;
        let origin = |split| SplitOrigin { files: files.clone(), split, lines: OnceLock::new() };
        let assigned = Assigned::new(&files, splits, subtask, origin, cx);
        Ok(FileReader {
            unread: assigned.unread_bytes(),
            assigned,
            intake: None,
            feed: Some(feed),
            long_rows,
            format,
            settings: settings.clone(),
            max_record: cx.max_record,
        })
    }
}

/// Sends the bytes from just before the split's start to the end of its last line.
fn read(input: &InputFile, split: Split, feed: &Sender<Chunk>) -> io::Result<()> {
    let content = Content::open(input)?;
    let mut offset = split.start.saturating_sub(1);
    let size = input.size.unwrap_or(u64::MAX);
    content.read_ahead(offset..split.end);
    while offset < size {
        let mut chunk = content.read(offset, (size - offset).min(CHUNK as u64) as usize)?;
        // After the read, so that no byte of another version becomes a record.
        content.check()?;
        if chunk.is_empty() && input.size.is_none() {
            break;
        } else if chunk.is_empty() {
            return Err(io::Error::other("it has fewer bytes than its size says"));
        }
        let last_byte = (split.end - 1).saturating_sub(offset).min(chunk.len() as u64) as usize;
        let line_end = memchr::memchr(b'\n', &chunk[last_byte..]);
        chunk.truncate(line_end.map_or(chunk.len(), |end| last_byte + end + 1));
        offset += chunk.len() as u64;
        if feed.blocking_send(Chunk::Bytes(chunk)).is_err() || line_end.is_some() {
            break;
        }
    }
    Ok(())
}

impl SourceReader for FileReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        if self.feed.is_some() && self.assigned.announce(out) {
            return Ok(InputStatus::MoreAvailable);
        }
        let (Some(feed), Some((split, origin))) =
            (&mut self.feed, self.assigned.splits.front_mut())
        else {
            return Ok(InputStatus::EndOfInput);
        };
        let intake = self.intake.get_or_insert_with(|| {
            let file = &self.assigned.files[split.file];
            let from = Bookmark { start: split.start, done: split.done };
            Intake {
                decoder: Decoder::new(self.format, &self.settings, self.max_record, from),
                name: file.name.clone(),
                base: 0,
                is_live: file.size.is_none(),
                origin: *origin,
            }
        });
        // A pipe may stall inside a row, and would keep the others waiting.
        if !intake.is_live && !self.long_rows.poll_read(intake.decoder.held(), waker) {
            return Ok(InputStatus::Backpressured);
        }
        let status = feed.poll(intake, waker, out)?;
        self.unread = self.unread.saturating_sub(std::mem::take(&mut feed.taken));
        Bookmark { start: split.start, done: split.done } = intake.decoder.bookmark();
        if status != InputStatus::EndOfInput {
            return Ok(status);
        }
        self.assigned.finish_split(out);
        self.intake = None;
        self.long_rows.release();
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        match (&mut self.feed, self.assigned.splits.front()) {
            (Some(feed), Some((split, _))) if self.assigned.files[split.file].size.is_none() => {
                feed.close()
            }
            _ => self.feed = None,
        }
    }

    fn status(&self) -> ReaderStatus {
        ReaderStatus {
            is_empty: self.assigned.splits.is_empty(),
            unread_bytes: self.unread,
            ..ReaderStatus::default()
        }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.assigned.snapshot()
    }
}

/// A split counts lines from its own start. Those before it are counted only if a record fails.
struct SplitOrigin {
    files: Arc<[InputFile]>,
    split: Split,
    /// How many lines end in the bytes before those that the split reads.
    lines: OnceLock<u64>,
}

impl SplitOrigin {
    fn count_lines(&self) -> io::Result<u64> {
        let (skipped, mut lines) = (self.split.start.saturating_sub(1), 0);
        // A pipe has nothing before its split, and must not be opened again.
        if skipped > 0 {
            let count = |bytes: &[u8]| lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            Content::open(&self.files[self.split.file])?.scan(0..skipped, count)?;
        }
        Ok(lines)
    }
}

impl Origin for SplitOrigin {
    fn locate(&self, line: u64) -> Place {
        let before = self.lines.get_or_init(|| self.count_lines().unwrap_or(0));
        Place { source: self.name(line), line: before + line }
    }

    fn name(&self, _: u64) -> String {
        self.files[self.split.file].name.clone()
    }
}

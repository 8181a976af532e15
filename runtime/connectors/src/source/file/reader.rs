//! One subtask's reading of its splits.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use tokio::sync::mpsc::Sender;
use wasmill_engine::connector::{
    InputStatus, OpenContext, ReaderStatus, SourceOutput, SourceReader,
};
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamStatus};
use wasmill_engine::fault::{Origin, Place};
use wasmill_engine::{Error, Result};

use super::content::Content;
use super::listing::InputFile;
use super::long_rows::LongRows;
use super::splits::{Saved, Split};
use crate::format::{Bookmark, Decoder};
use crate::source::feed::{CHUNK, Chunk, Feed, Intake};
use crate::{Format, Reading};

pub struct FileReader {
    files: Arc<[InputFile]>,
    lists_files: bool,
    /// Each with its origin.
    splits: VecDeque<(Split, u32)>,
    /// If each split has its own watermark, how many of them have been announced.
    announced: Option<usize>,
    /// For the first of `splits`.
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
        lists_files: bool,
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
        let sized = splits.iter().filter(|split| files[split.file].size.is_some());
        let unread = sized.map(|split| split.end.saturating_sub(split.start)).sum();
        let with_origin = |split: Split| {
            let origin = SplitOrigin { files: files.clone(), split, lines: OnceLock::new() };
            (split, cx.origins.register(Arc::new(origin)))
        };
        Ok(FileReader {
            splits: splits.into_iter().map(with_origin).collect(),
            announced: cx.by_partition.then_some(0),
            files,
            lists_files,
            intake: None,
            feed: Some(feed),
            long_rows,
            format,
            settings: settings.clone(),
            max_record: cx.max_record,
            unread,
        })
    }

    /// Tells of one more split before any is read, so that those which wait for their turn hold
    /// the watermark too. Returns whether there was one.
    fn announce(&mut self, out: &mut SourceOutput<'_>) -> bool {
        let Some(announced) = &mut self.announced else { return false };
        let Some(&(_, origin)) = self.splits.get(*announced) else { return false };
        *announced += 1;
        out.status(StreamStatus::Partition(PartitionId::whole(origin), PartitionStatus::Opened));
        true
    }
}

/// Sends the bytes from just before the split's start to the end of its last line.
fn read(input: &InputFile, split: Split, feed: &Sender<Chunk>) -> io::Result<()> {
    let content = Content::open(input)?;
    let mut offset = split.start.saturating_sub(1);
    let size = input.size.unwrap_or(u64::MAX);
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
        if self.feed.is_some() && self.announce(out) {
            return Ok(InputStatus::MoreAvailable);
        }
        let (Some(feed), Some((split, origin))) = (&mut self.feed, self.splits.front_mut()) else {
            return Ok(InputStatus::EndOfInput);
        };
        let intake = self.intake.get_or_insert_with(|| {
            let file = &self.files[split.file];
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
        if self.announced.is_some() {
            out.status(StreamStatus::Partition(
                PartitionId::whole(*origin),
                PartitionStatus::Ended,
            ));
        }
        self.splits.pop_front();
        self.intake = None;
        self.long_rows.release();
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        match (&mut self.feed, self.splits.front()) {
            (Some(feed), Some((split, _))) if self.files[split.file].size.is_none() => feed.close(),
            _ => self.feed = None,
        }
    }

    fn status(&self) -> ReaderStatus {
        ReaderStatus {
            is_empty: self.splits.is_empty(),
            unread_bytes: self.unread,
            ..ReaderStatus::default()
        }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let files = self.files.iter().filter(|_| self.lists_files).cloned().collect();
        let splits = self.splits.iter().map(|(split, _)| *split);
        let splits = splits.filter(|split| split.start < split.end).collect();
        serde_json::to_vec(&Saved { files, splits }).ok()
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

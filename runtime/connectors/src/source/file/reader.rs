//! One subtask's reading of its splits.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use rustix::buffer::spare_capacity;
use tokio::sync::mpsc::Sender;
use wasmill_engine::connector::{InputStatus, OpenContext, SourceOutput, SourceReader};
use wasmill_engine::fault::{Origin, Origins, Place};
use wasmill_engine::{Error, Result};

use super::listing::InputFile;
use super::splits::{Saved, Split};
use crate::format::{Bookmark, Decoder};
use crate::source::feed::{CHUNK, Chunk, Feed, Intake};
use crate::{Format, Reading};

pub struct FileReader {
    files: Arc<[InputFile]>,
    lists_files: bool,
    splits: VecDeque<Split>,
    /// For the first of `splits`.
    intake: Option<Intake>,
    /// `None` once it is stopped.
    feed: Option<Feed>,
    format: Format,
    settings: Reading,
    max_record: usize,
    origins: Origins,
    unread: u64,
}

impl FileReader {
    pub fn new(
        files: Arc<[InputFile]>,
        splits: Vec<Split>,
        lists_files: bool,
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
        let (splits, max_record) = (splits.into(), cx.max_record);
        Ok(FileReader {
            files,
            lists_files,
            splits,
            intake: None,
            feed: Some(feed),
            format,
            settings: settings.clone(),
            max_record,
            origins: cx.origins.clone(),
            unread,
        })
    }
}

/// Sends the bytes from just before the split's start to the end of its last line.
fn read(input: &InputFile, split: Split, feed: &Sender<Chunk>) -> io::Result<()> {
    let mut file = File::open(&input.path)?;
    let mut offset = split.start.saturating_sub(1);
    if offset > 0 {
        file.seek(SeekFrom::Start(offset))?;
    }
    let size = input.size.unwrap_or(u64::MAX);
    while offset < size {
        let mut chunk = Vec::with_capacity((size - offset).min(CHUNK as u64) as usize);
        match rustix::io::retry_on_intr(|| rustix::io::read(&file, spare_capacity(&mut chunk)))? {
            0 if input.size.is_none() => break,
            0 => return Err(io::Error::other("it was cut short while the job read it")),
            len => chunk.truncate((size - offset).min(len as u64) as usize),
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
        let (Some(feed), Some(split)) = (&mut self.feed, self.splits.front_mut()) else {
            return Ok(InputStatus::EndOfInput);
        };
        let intake = self.intake.get_or_insert_with(|| {
            let (file, skipped) = (self.files[split.file].clone(), split.start.saturating_sub(1));
            let from = Bookmark { start: split.start, done: split.done };
            Intake {
                decoder: Decoder::new(self.format, &self.settings, self.max_record, from),
                name: file.name.clone(),
                base: 0,
                is_live: file.size.is_none(),
                origin: self.origins.register(Arc::new(SplitOrigin {
                    file,
                    skipped,
                    lines: OnceLock::new(),
                })),
            }
        });
        let status = feed.poll(intake, waker, out)?;
        self.unread = self.unread.saturating_sub(std::mem::take(&mut feed.taken));
        Bookmark { start: split.start, done: split.done } = intake.decoder.bookmark();
        if status != InputStatus::EndOfInput {
            return Ok(status);
        }
        self.splits.pop_front();
        self.intake = None;
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self) {
        match (&mut self.feed, self.splits.front()) {
            (Some(feed), Some(split)) if self.files[split.file].size.is_none() => feed.close(),
            _ => self.feed = None,
        }
    }

    fn is_empty(&self) -> bool {
        self.splits.is_empty()
    }

    fn unread_bytes(&self) -> u64 {
        self.unread
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let files = self.files.iter().filter(|_| self.lists_files).cloned().collect();
        let splits = self.splits.iter().filter(|split| split.start < split.end).copied().collect();
        serde_json::to_vec(&Saved { files, splits }).ok()
    }
}

/// A split counts lines from its own start. Those before it are counted only if a record fails.
struct SplitOrigin {
    file: InputFile,
    /// How many bytes come before what the split reads, and how many lines end in them.
    skipped: u64,
    lines: OnceLock<u64>,
}

impl SplitOrigin {
    fn count_lines(&self) -> io::Result<u64> {
        let mut before =
            BufReader::with_capacity(CHUNK, File::open(&self.file.path)?.take(self.skipped));
        let mut lines = 0;
        while let bytes @ [_, ..] = before.fill_buf()? {
            let len = bytes.len();
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            before.consume(len);
        }
        Ok(lines)
    }
}

impl Origin for SplitOrigin {
    fn locate(&self, line: u64) -> Place {
        // A pipe has nothing before its split, and must not be opened again.
        let before = self
            .lines
            .get_or_init(|| if self.skipped == 0 { 0 } else { self.count_lines().unwrap_or(0) });
        Place { source: self.file.name.clone(), line: before + line }
    }
}

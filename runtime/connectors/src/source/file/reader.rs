//! One subtask's reading of its splits.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;

use tokio::sync::mpsc::Sender;
use wasmill_engine::connector::{InputStatus, OpenContext, SourceOutput, SourceReader};
use wasmill_engine::fault::{Origin, Origins, Place};
use wasmill_engine::{Error, Result};

use super::listing::InputFile;
use super::splits::{Saved, Split};
use crate::Format;
use crate::format::LineDecoder;
use crate::source::feed::{CHUNK, Chunk, Feed};

/// The source's files, each with its number as an origin.
type Files = Arc<Vec<(InputFile, u32)>>;

pub struct FileReader {
    files: Files,
    lists_files: bool,
    splits: VecDeque<Split>,
    /// For the first of `splits`.
    decoder: Option<LineDecoder>,
    /// `None` once it is stopped.
    feed: Option<Feed>,
    format: Format,
    max_record: usize,
}

impl FileReader {
    pub fn new(
        files: Files,
        splits: Vec<Split>,
        lists_files: bool,
        format: Format,
        cx: &OpenContext<'_>,
    ) -> Result<Self> {
        let (step, to_read, shared) = (cx.step.to_owned(), splits.clone(), files.clone());
        let feed = Feed::spawn(cx.step, move |feed| {
            for split in to_read {
                let file = &shared[split.file].0;
                let failed =
                    Error::io(format!("step `{step}`: cannot read {}", file.path.display()));
                if feed
                    .blocking_send(read(file, split, feed).map(|()| Vec::new()).map_err(failed))
                    .is_err()
                {
                    return;
                }
            }
        })?;
        let (splits, max_record) = (splits.into(), cx.max_record);
        Ok(FileReader {
            files,
            lists_files,
            splits,
            decoder: None,
            feed: Some(feed),
            format,
            max_record,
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
        let mut chunk = vec![0; (size - offset).min(CHUNK as u64) as usize];
        match file.read(&mut chunk)? {
            0 if input.size.is_none() => break,
            0 => return Err(io::Error::other("it was cut short while the job read it")),
            len => chunk.truncate(len),
        }
        let last_byte = (split.end - 1).saturating_sub(offset).min(chunk.len() as u64) as usize;
        let line_end = memchr::memchr(b'\n', &chunk[last_byte..]);
        chunk.truncate(line_end.map_or(CHUNK, |end| last_byte + end + 1));
        offset += chunk.len() as u64;
        if feed.blocking_send(Ok(chunk)).is_err() || line_end.is_some() {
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
        let (file, origin) = &self.files[split.file];
        let decoder = self.decoder.get_or_insert_with(|| match file.size {
            Some(_) => LineDecoder::for_split(self.format, self.max_record, *origin, split.start),
            None => LineDecoder::for_stream(self.format, self.max_record, *origin),
        });
        let status = feed.poll(decoder, waker, out)?;
        split.start = decoder.resume_at();
        if status != InputStatus::EndOfInput {
            return Ok(status);
        }
        self.splits.pop_front();
        self.decoder = None;
        Ok(InputStatus::MoreAvailable)
    }

    fn stop(&mut self) {
        match (&mut self.feed, self.splits.front()) {
            (Some(feed), Some(split)) if self.files[split.file].0.size.is_none() => feed.close(),
            _ => self.feed = None,
        }
    }

    fn is_empty(&self) -> bool {
        self.splits.is_empty()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        let files =
            self.files.iter().filter(|_| self.lists_files).map(|(file, _)| file.clone()).collect();
        let splits = self.splits.iter().filter(|split| split.start < split.end).copied().collect();
        serde_json::to_vec(&Saved { files, splits }).ok()
    }
}

pub fn register(file: InputFile, origins: &Origins) -> (InputFile, u32) {
    let origin =
        origins.register(Arc::new(FileOrigin { file: file.clone(), known: Mutex::default() }));
    (file, origin)
}

/// Turns offsets into line numbers, by reading the file again when a record has failed.
struct FileOrigin {
    file: InputFile,
    /// How many lines come before some offsets, so that many failures cost one pass in all.
    known: Mutex<BTreeMap<u64, u64>>,
}

impl FileOrigin {
    fn lines_before(&self, offset: u64) -> io::Result<u64> {
        const SPACING: u64 = 1 << 20;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let (from, mut lines) =
            known.range(..=offset).next_back().map_or((0, 0), |(at, lines)| (*at, *lines));
        let mut file = File::open(&self.file.path)?;
        file.seek(SeekFrom::Start(from))?;
        let (mut gap, mut at) = (BufReader::with_capacity(CHUNK, file.take(offset - from)), from);
        // Of the offsets in one stretch of the file, only the latest is worth keeping.
        let mut remember = |previous: u64, at: u64, lines: u64| {
            if previous / SPACING == at / SPACING {
                known.remove(&previous);
            }
            known.insert(at, lines);
        };
        while let bytes @ [_, ..] = gap.fill_buf()? {
            let len = bytes.len();
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            remember(at, at + len as u64, lines);
            at += len as u64;
            gap.consume(len);
        }
        Ok(lines)
    }
}

impl Origin for FileOrigin {
    fn locate(&self, offset: u64) -> Place {
        let line = match self.file.size {
            Some(_) => self.lines_before(offset).map_or(0, |before| before + 1),
            None => offset,
        };
        Place { source: self.file.name.clone(), line }
    }
}

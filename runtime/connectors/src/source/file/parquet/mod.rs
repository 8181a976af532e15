//! The file source's readers of Parquet.
//!
//! Files are cut by bytes as all others are, with no look at their footers. Of a file's `n` row
//! groups, number `i` counts as beginning at the byte `i * size / n`.

mod folders;
mod reader;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use folders::Partitions;
use reader::ParquetReader;
use wasmill_engine::Result;
use wasmill_engine::connector::{OpenContext, SourceReader};
use wasmill_engine::fault::{Origin, Place};

use super::assigned::Assigned;
use super::content::Content;
use super::listing::InputFile;
use super::splits::Split;
use crate::Format;
use crate::format::parquet::{ParquetFile, RangeRead};

/// Whether `file`, which `pattern` has found beside Parquet files, is meant to be read.
pub fn is_data(file: &InputFile, pattern: &str) -> bool {
    let is_marker = file.size == Some(0) && Format::of_path(&file.name) != Format::Parquet;
    !is_marker && !folders::is_bookkeeping(&file.name, pattern)
}

/// A reader for each of `shares`.
pub fn readers(
    files: Arc<[InputFile]>,
    shares: Vec<Vec<Split>>,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SourceReader>>> {
    // An empty file has no split, and would pass for one with no rows.
    if let Some(file) = files.iter().find(|file| file.size.unwrap_or(0) == 0) {
        let why = match file.size {
            Some(_) => "it is empty, and so not a Parquet file",
            None => "Parquet is read from its end, so it cannot come through a pipe",
        };
        return Err(reader::unreadable(cx.step, file)(io::Error::other(why)));
    }
    let partitions = Arc::new(Partitions::new(files.iter().map(|file| &*file.name)));
    let reader = |(subtask, splits)| -> Result<Box<dyn SourceReader>> {
        let origin = |split: Split| FileOrigin(files[split.file].name.clone());
        let assigned = Assigned::new(&files, splits, subtask, origin, cx);
        Ok(Box::new(ParquetReader::new(assigned, partitions.clone(), cx)?))
    };
    shares.into_iter().enumerate().map(reader).collect()
}

/// Those of `file`, unless it cannot be read, which its reader will report.
pub fn column_types(mut file: InputFile) -> Option<Vec<(String, String)>> {
    file.size?;
    file.add_hashes(false).ok()?;
    Some(open(&file).ok()?.column_types())
}

fn open(file: &InputFile) -> io::Result<ParquetFile> {
    ParquetFile::open(Arc::new(Content::open(file)?), file.size.unwrap_or(0))
}

impl RangeRead for Content {
    fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let len = (range.end - range.start) as usize;
        let mut bytes = self.read(range.start, len)?;
        self.scan(range.start + bytes.len() as u64..range.end, |more| bytes.extend(more))?;
        // After the read, so that no byte of another version becomes a record.
        self.check()?;
        match bytes.len() == len {
            true => Ok(bytes.into()),
            false => Err(io::Error::other("it has fewer bytes than its size says")),
        }
    }
}

/// A record's offset is the number of its row, from 1.
struct FileOrigin(String);

impl Origin for FileOrigin {
    fn locate(&self, row: u64) -> Place {
        Place { source: self.0.clone(), line: row }
    }
}

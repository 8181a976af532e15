//! The bytes of one column chunk, read ahead in large pieces and checked page by page.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use wasmill_sandbox::Size;

use super::{RangeRead, damaged, thrift};

/// The most bytes in a page, before or after decompression. Writers aim at 1 MiB, or DuckDB at 100.
pub const MAX_PAGE: i64 = 1 << 30;
/// A page's header has its sizes within so many bytes.
const HEADER_START: u64 = 64;

#[derive(Clone)]
pub struct Chunk(Arc<Mutex<State>>);

struct State {
    file: Arc<dyn RangeRead>,
    end: u64,
    read_ahead: u64,
    /// What the footer says that all its pages have together.
    uncompressed_size: i64,
    values: i64,
    /// The bytes that were read last, and their offset.
    window: Bytes,
    start: u64,
    /// That of the page whose header was read last, if it has one.
    checksum: Option<u32>,
}

impl Chunk {
    pub fn new(
        file: Arc<dyn RangeRead>,
        size: u64,
        column: &ColumnChunkMetaData,
        read_ahead: u64,
    ) -> io::Result<Self> {
        let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
        let [Ok(start), Ok(len)] = [start, column.compressed_size()].map(u64::try_from) else {
            return Err(damaged("a column has a negative offset or size"));
        };
        if column.file_path().is_some_and(|path| !path.is_empty()) {
            return Err(io::Error::other("it only sums up other files; read those"));
        } else if start + len > size {
            return Err(damaged("a column lies beyond the file's end"));
        }
        Ok(Chunk(Arc::new(Mutex::new(State {
            file,
            end: start + len,
            read_ahead,
            uncompressed_size: column.uncompressed_size(),
            values: column.num_values(),
            window: Bytes::new(),
            start,
            checksum: None,
        }))))
    }
}

impl State {
    /// Those of the bytes in `range` that are the chunk's.
    fn get(&mut self, range: Range<u64>) -> io::Result<Bytes> {
        let Range { start, end } = range.start.min(self.end)..range.end.min(self.end);
        if start == end {
            return Ok(Bytes::new());
        } else if start < self.start || end > self.start + self.window.len() as u64 {
            // A page mostly has another after it.
            let ahead = (start + self.read_ahead).max(end + HEADER_START).min(self.end);
            (self.window, self.start) = (self.file.read_range(start..ahead)?, start);
        }
        Ok(self.window.slice((start - self.start) as usize..(end - self.start) as usize))
    }

    /// The library allocates what a page's header asks for, and does not verify its checksum.
    fn check_header(&mut self, offset: u64) -> io::Result<()> {
        let (mut uncompressed, mut compressed, mut values, mut entries) = (0, 0, 0, 0);
        self.checksum = None;
        thrift::visit_integers(&self.get(offset..offset + HEADER_START)?, |path, value| {
            match path {
                [2] => uncompressed = value,
                [3] => compressed = value,
                [4] => self.checksum = Some(value as u32),
                [5 | 8, 1] => values = value,
                [7, 1] => entries = value,
                _ => {}
            }
            true
        });
        // Some writers leave the dictionary out of the chunk's size, so a small excess passes.
        if uncompressed > self.uncompressed_size.max(16 << 20) || values > self.values {
            Err(damaged("a page is larger than its column"))
        } else if entries > uncompressed {
            Err(damaged("a dictionary has more entries than bytes"))
        } else if uncompressed.max(compressed) > MAX_PAGE {
            Err(io::Error::other(format!("a page is larger than {}", Size(MAX_PAGE as usize))))
        } else {
            Ok(())
        }
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.0.lock().end
    }
}

/// The library reads a page's header by `get_read`, and then its data by `get_bytes`.
impl ChunkReader for Chunk {
    type T = Header;

    fn get_read(&self, offset: u64) -> Result<Header> {
        Ok(Header { chunk: self.clone(), offset, is_checked: false })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        let mut state = self.0.lock();
        let data = state.get(start..start + len as u64)?;
        let differs = |expected| {
            let mut crc = flate2::Crc::new();
            crc.update(&data);
            crc.sum() != expected
        };
        if data.len() < len || state.checksum.take().is_some_and(differs) {
            return Err(damaged("a page does not match its header").into());
        }
        Ok(data)
    }
}

/// It is checked when it is first read, since the library also asks for some that it never reads.
pub struct Header {
    chunk: Chunk,
    offset: u64,
    is_checked: bool,
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.chunk.0.lock();
        if !std::mem::replace(&mut self.is_checked, true) {
            state.check_header(self.offset)?;
        }
        let bytes = state.get(self.offset..self.offset + buffer.len() as u64)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }
}

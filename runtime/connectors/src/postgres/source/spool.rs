//! The table's rows between their copy and their emission, in files that checkpoints keep.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;

use wasmill_engine::storage::{Handle, HandleReader, HandleWriter, SharedFiles, Storage};
use zstd::stream::{Decoder, Encoder};

/// A file ends after this many bytes of rows. That bounds what a resume reads and passes over.
const FILE_SIZE: usize = 64 << 20;
/// A smaller file is copied into each checkpoint.
const MAX_INLINE: usize = 4 << 10;
const COMPRESSION_LEVEL: i32 = 1;

/// Each file is a zstd frame of lines. All are written before any is read.
pub struct Spool {
    storage: Arc<dyn Storage>,
    files: VecDeque<Handle>,
    /// The file that is being written, and how many bytes it has been given.
    writer: Option<(Encoder<'static, HandleWriter>, usize)>,
    /// That of the first file.
    reader: Option<BufReader<Decoder<'static, HandleReader>>>,
    /// How many rows of the first file have been read.
    rows: u64,
}

impl Spool {
    pub fn new(storage: Arc<dyn Storage>, files: &[Handle], rows: u64) -> Self {
        Spool { storage, files: files.iter().cloned().collect(), writer: None, reader: None, rows }
    }

    pub fn write(&mut self, folder: &SharedFiles, lines: &[u8]) -> io::Result<()> {
        let (encoder, size) = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert((Encoder::new(folder.writer(MAX_INLINE), COMPRESSION_LEVEL)?, 0)),
        };
        encoder.write_all(lines)?;
        *size += lines.len();
        if *size >= FILE_SIZE { self.end_file() } else { Ok(()) }
    }

    /// It must come before each snapshot, since a file that none has is removed.
    pub fn end_file(&mut self) -> io::Result<()> {
        if let Some((encoder, _)) = self.writer.take() {
            self.files.push_back(encoder.finish()?.finish()?);
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        *self = Spool::new(self.storage.clone(), &[], 0);
    }

    /// Puts the next row in `line`, with its line break. Returns whether there is one.
    pub fn read(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        while let Some(file) = self.files.front() {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                none => {
                    let decoder = Decoder::with_buffer(file.reader(&self.storage))?;
                    let reader = none.insert(BufReader::with_capacity(64 << 10, decoder));
                    for _ in 0..self.rows {
                        reader.skip_until(b'\n')?;
                    }
                    reader
                }
            };
            if reader.read_until(b'\n', line)? > 0 {
                self.rows += 1;
                return Ok(true);
            }
            self.files.pop_front();
            self.reader = None;
            self.rows = 0;
        }
        Ok(false)
    }

    pub fn files(&self) -> &VecDeque<Handle> {
        &self.files
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }
}

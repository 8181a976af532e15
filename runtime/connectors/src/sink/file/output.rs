//! A regular file that the job alone appends to, and that others may rotate or delete.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wasmill_engine::storage::sync_folders;

use super::rows::{begins_in_quotes, for_each_piece};
use super::written::Written;
use crate::sink::staging::StagedOutput;

/// How an [`OutputFile`] is written.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether each append is on disk when it returns.
    pub syncs: bool,
    /// Whether lines that another program adds do no harm.
    pub is_shared: bool,
    /// Whether it is emptied before the first append.
    pub truncates: bool,
}

pub struct OutputFile {
    path: PathBuf,
    /// Locked. `None` until the file exists.
    file: Option<File>,
    options: Options,
    has_begun: bool,
    /// Whether the file has changes that are due to be synced.
    is_dirty: bool,
    pub written: Written,
}

/// Opens `path` for appending, unless another job has it.
fn lock(path: &Path, create: bool) -> io::Result<File> {
    let file = OpenOptions::new().create(create).append(true).open(path)?;
    // On a file system without locks, the length still gives a second writer away.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(io::Error::other(
            "it is locked: another job is writing it\nhelp: give each job a `path` of its own",
        ));
    }
    Ok(file)
}

/// Turns a missing file into `None`.
fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl OutputFile {
    /// Locks the file if it exists, and changes nothing.
    pub fn open(path: &Path, is_csv: bool, mut options: Options) -> io::Result<Self> {
        let file = if_found(lock(path, false))?;
        // One that another job has made by the first append is not this job's to empty.
        options.truncates &= file.is_some();
        let written = match file {
            Some(_) if !options.truncates => Written::read(path, is_csv)?,
            _ => Written::nothing(is_csv),
        };
        Ok(OutputFile {
            path: path.to_owned(),
            file,
            options,
            has_begun: false,
            is_dirty: false,
            written,
        })
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    /// Appends to the file that is at the path now. With no bytes, it only makes sure of that file.
    pub fn append(&mut self, output: &StagedOutput) -> io::Result<()> {
        if let Some(bytes) = output.as_bytes() {
            self.write(bytes)?;
        } else {
            let in_quotes = match self.written.is_csv() {
                true => Some(!self.has_begun && begins_in_quotes(output)?),
                false => None,
            };
            for_each_piece(output, in_quotes, |piece| self.write(piece))?;
        }
        self.sync()
    }

    fn sync(&mut self) -> io::Result<()> {
        match &self.file {
            Some(file) if std::mem::take(&mut self.is_dirty) => file.sync_data(),
            _ => Ok(()),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let (mut file, is_new) = match self.take_current()? {
            Some(file) => (file, is_first),
            None => (self.create()?, true),
        };
        if is_first && self.options.truncates {
            file.set_len(0)?;
        }
        if is_new && self.options.syncs {
            sync_folders(fs::canonicalize(&self.path)?.parent().unwrap_or(Path::new("/")))?;
        }
        let header = self.reconcile(&file.metadata()?)?;
        for bytes in [&header[..], bytes].into_iter().filter(|bytes| !bytes.is_empty()) {
            file.write_all(bytes)?;
            if file.stream_position()? == bytes.len() as u64 && self.written.header().is_empty() {
                // It may have been emptied between the look at its length and the write.
                self.written.clear();
            }
            self.written.add(bytes);
        }
        self.is_dirty |= self.options.syncs && (is_new || !header.is_empty() || !bytes.is_empty());
        self.file = Some(file);
        Ok(())
    }

    /// The open file, unless the path leads to another by now, or to none.
    fn take_current(&mut self) -> io::Result<Option<File>> {
        let Some(file) = &self.file else { return Ok(None) };
        let (held, there) = (file.metadata()?, if_found(self.path.metadata())?);
        if there.is_none_or(|there| (held.dev(), held.ino()) != (there.dev(), there.ino())) {
            // It may have the first part of the commit that is being written.
            self.sync()?;
            self.file = None;
        }
        Ok(self.file.take())
    }

    fn create(&self) -> io::Result<File> {
        let folder = Path::new(".").join(self.path.parent().unwrap_or(Path::new("")));
        if !folder.is_dir() {
            fs::create_dir_all(&folder)?;
            sync_folders(&folder)?;
        }
        lock(&self.path, true)
    }

    /// Compares the file with what the job has written. Returns the header that an empty one needs.
    fn reconcile(&mut self, found: &Metadata) -> io::Result<Vec<u8>> {
        let (length, expected) = (found.len(), self.written.length());
        let mut header = Vec::new();
        if length == 0 && expected > 0 {
            let name = self.path.display();
            tracing::info!("{name} was moved, deleted or emptied, and begins anew");
            header = self.written.header().to_vec();
            self.written.clear();
        } else if length != expected && self.options.is_shared {
            self.written = Written::read(&self.path, self.written.is_csv())?;
        } else if length != expected {
            return Err(io::Error::other(format!(
                "another program has changed it: it is {length} bytes long, and the job had \
                 written {expected}\nhelp: give the job a `path` of its own"
            )));
        }
        self.written.note_time(found);
        Ok(header)
    }
}

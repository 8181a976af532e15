//! One file's content, followed under whatever name it has.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::super::listing::{Identity, InputFile};
use super::print::{Print, read_at};
use crate::format::Bookmark;
use crate::source::feed::CHUNK;

/// For this many seconds after a write, another might leave the modification time as it is.
const CLOCK_GRAIN: u64 = 2;

/// What is known of a file. A checkpoint holds this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    pub name: String,
    pub identity: Identity,
    /// When the inode was made, in epoch nanoseconds, where the file system tells.
    pub born: Option<u64>,
    pub size: u64,
    pub modified: (i64, i64),
    /// Of all that has been read.
    pub print: Print,
    /// Whether it is a compressed copy of a file that was read, and so is not read itself.
    pub archive: bool,
}

/// How a file was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Intact,
    /// Still open, but with no name any more.
    Deleted,
    Truncated,
    Missing,
}

/// Whether a file of which nothing has been read may be, since it might be another's copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Unchecked,
    CopyOf(u64),
    Own,
}

pub struct Trail {
    pub known: Known,
    pub path: PathBuf,
    pub file: Option<File>,
    pub state: State,
    pub standing: Standing,
    /// Whether the source's `path` has it.
    pub is_listed: bool,
    /// Whether any change would show in its size or its modification time.
    pub is_settled: bool,
    /// Whether it comes from a checkpoint, and has not been found yet.
    pub is_restored: bool,
    /// When it last changed.
    pub active: Instant,
    /// Where the next read begins, and how far an earlier run came.
    pub cursor: u64,
    given: u64,
}

/// Opens a file, without waiting if a pipe has taken its place.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32).open(path)
}

pub fn born(meta: &Metadata) -> Option<u64> {
    meta.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

impl Trail {
    pub fn new(file: &InputFile) -> Self {
        let known = Known { name: file.name.clone(), identity: file.identity, ..Known::default() };
        let trail = Trail::restored(known, file.path.clone(), Bookmark::default());
        Trail { is_restored: false, ..trail }
    }

    pub fn restored(known: Known, path: PathBuf, from: Bookmark) -> Self {
        Trail {
            path,
            file: None,
            state: State::Intact,
            standing: Standing::Unchecked,
            is_listed: true,
            is_settled: false,
            is_restored: true,
            active: Instant::now(),
            cursor: from.start.saturating_sub(1),
            given: if from.done.is_some() { known.print.len } else { from.start },
            known,
        }
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.state, State::Truncated | State::Missing)
    }

    pub fn is_readable(&self) -> bool {
        let is_own = self.known.print.len > 0 || self.standing == Standing::Own;
        is_own && !self.known.archive && !self.is_lost() && self.cursor < self.known.size
    }

    /// How many bytes it is known to have had that no decoder has been given.
    pub fn unread(&self) -> u64 {
        let is_copy = self.known.archive || matches!(self.standing, Standing::CopyOf(_));
        if is_copy { 0 } else { self.known.size.saturating_sub(self.cursor.max(self.given)) }
    }

    /// Opens the file unless it is open. `None` if its path leads to another file now, or to none.
    pub fn reopen(&mut self) -> io::Result<Option<&File>> {
        if self.file.is_none() {
            let file = match open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            self.file = self.is_inode(&file.metadata()?).then_some(file);
        }
        Ok(self.file.as_ref())
    }

    pub fn is_inode(&self, meta: &Metadata) -> bool {
        (meta.dev(), meta.ino()) == self.known.identity
            && self.known.born.zip(born(meta)).is_none_or(|(then, now)| then == now)
    }

    /// Finds out what has become of the file.
    pub fn look(&mut self) -> io::Result<()> {
        let print = self.known.print;
        let Some(file) = self.reopen()? else {
            self.state = State::Missing;
            return Ok(());
        };
        let meta = file.metadata()?;
        if !print.fits(file)? {
            self.state = State::Truncated;
            return Ok(());
        }
        let state = if meta.nlink() == 0 { State::Deleted } else { State::Intact };
        let stamp = (meta.len(), (meta.mtime(), meta.mtime_nsec()));
        if state != self.state || stamp != (self.known.size, self.known.modified) {
            self.active = Instant::now();
            if self.standing == Standing::Own {
                self.standing = Standing::Unchecked;
            }
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        self.is_settled = meta.mtime().abs_diff(now as i64) > CLOCK_GRAIN;
        (self.known.size, self.known.modified) = stamp;
        (self.state, self.known.born) = (state, born(&meta));
        Ok(())
    }

    /// The next bytes before `goal`. There are none if the file is not what it was.
    pub fn read(&mut self, goal: u64) -> io::Result<Vec<u8>> {
        let (cursor, before) = (self.cursor, self.known.print);
        let Some(file) = self.reopen()? else { return Ok(Vec::new()) };
        let bytes = read_at(file, cursor, goal.saturating_sub(cursor).min(CHUNK as u64))?;
        let end = cursor + bytes.len() as u64;
        let after = match cursor {
            _ if end <= before.len => before,
            0 => Print::of_bytes(&bytes),
            _ => Print::of(file, end)?,
        };
        let size = file.metadata()?.len();
        // Last of all, so that a truncation at any moment before shows.
        if bytes.is_empty() || !before.fits(file)? {
            return Ok(Vec::new());
        }
        (self.cursor, self.known.print) = (end, after);
        // Before the first read no truncation shows, and the size may be that of earlier content.
        self.known.size = self.known.size.min(size).max(end);
        Ok(bytes)
    }
}

//! One file's content, followed under whatever name it has and into whatever archive.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::super::listing::Identity;
use super::catch_up::Limit;
use super::content::{Content, open};
use super::fingerprint::{EDGE, Fingerprint, ReadAt};
use super::folder::Entry;
use super::names::Generation;
use super::quiet::Hold;
use super::state::{FileState, Position, Timestamp};
use super::writers::{Writers, writers};
use crate::format::Signature;
use crate::source::feed::CHUNK;

/// For this many seconds after a write, another might leave the modification time as it is.
const CLOCK_GRAIN: u64 = 2;
/// How long a file must be quiet to count as having no writer, where the system does not tell.
pub const UNKNOWN_WRITER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long the answer stands that a file has a writer, or may have one.
const WRITER_CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// How a file was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Intact,
    /// Still open, but with no name any more.
    Deleted,
    Truncated,
    Missing,
    /// Not looked for any more, but remembered in case its content turns up in another file.
    Ended,
}

/// Whether a file's content is its own. Nothing else is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Unchecked,
    /// An archive that must grow before there is any telling.
    Unfinished,
    CopyOf(u64),
    Own,
}

pub struct TailedFile {
    pub state: FileState,
    pub path: PathBuf,
    pub content: Option<Content>,
    pub generation: Generation,
    pub status: Status,
    pub standing: Standing,
    /// Whether the source's `path` has it.
    pub is_listed: bool,
    /// Whether any change would show in its size or its modification time.
    pub is_settled: bool,
    /// Whether no checkpoint that the job has resumed from knew of it.
    pub is_new: bool,
    /// Whether it comes from a checkpoint, and has not been found yet.
    pub is_restored: bool,
    /// Whether the last try to open it failed.
    pub is_denied: bool,
    /// Whether it is an archive that was read as far as it has been written.
    pub is_starved: bool,
    /// Whether the last bytes that were read may have left a line without its end.
    pub ends_in_line: bool,
    /// Whether the task has heard since then that nobody is writing it.
    pub is_closed: bool,
    pub hold: Hold,
    /// In a run that catches up, how much of it is read.
    pub limit: Option<Limit>,
    pub first_seen: Instant,
    /// Its modification time when it was first read or restored. No copy that counts is older.
    pub known_since: Timestamp,
    /// When it was last seen to change, and how long it had been quiet if that was the first look.
    changed: Option<(Instant, Duration)>,
    last_writers: Option<(Instant, Writers)>,
    /// Where the next read begins, and how far an earlier run came.
    cursor: u64,
    given: u64,
    given_at_most: u64,
}

/// When its inode was made, in epoch nanoseconds.
pub fn born(meta: &Metadata) -> Option<u64> {
    meta.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

fn stamp(meta: &Metadata) -> (u64, Timestamp) {
    (meta.len(), (meta.mtime(), meta.mtime_nsec()))
}

/// The time since the file was last written, renamed or put in its place.
fn age(meta: &Metadata) -> Duration {
    let (seconds, nanos) = (meta.ctime(), meta.ctime_nsec()).max(stamp(meta).1);
    let changed = Duration::new(seconds.max(0) as u64, nanos as u32);
    epoch_time().saturating_sub(changed)
}

pub fn epoch_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The name of the file that `path` leads to, which is relative if it is within `base`.
fn resolve(base: &Path, path: &Path) -> Option<String> {
    let (base, path) = (base.join(".").canonicalize().ok()?, path.canonicalize().ok()?);
    Some(path.strip_prefix(base).unwrap_or(&path).to_str()?.to_owned())
}

/// A file stays in the series that it was first seen in.
fn generation(state: &FileState) -> Generation {
    Generation { series: Generation::of(&state.log).series, ..Generation::of(&state.name) }
}

impl TailedFile {
    /// `log` is empty unless the file is known to be a generation of one.
    pub fn new(base: &Path, file: &Entry, log: &str, is_listed: bool) -> Self {
        let (name, identity, size) = (file.name.clone(), file.identity, file.size);
        let file_state =
            FileState { name, log: log.into(), identity, size, ..FileState::default() };
        let from = Position { file: file_state, ..Position::default() };
        let new = TailedFile::at(base, file.path.clone(), &from);
        TailedFile { is_listed, is_new: true, ..new }
    }

    pub fn restored(base: &Path, from: &Position) -> Self {
        let mut file = TailedFile::at(base, base.join(&from.file.name), from);
        if from.file.fingerprint.len > 0 && !from.file.is_duplicate {
            file.standing = Standing::Own;
        }
        if from.ended {
            file.end();
        }
        TailedFile { is_restored: !from.ended, ..file }
    }

    fn at(base: &Path, path: PathBuf, from: &Position) -> Self {
        let mut state = from.file.clone();
        if state.log.is_empty() {
            state.log = resolve(base, &path).unwrap_or_else(|| state.name.clone());
        }
        TailedFile {
            path,
            content: None,
            generation: generation(&state),
            status: Status::Intact,
            standing: Standing::Unchecked,
            is_listed: true,
            is_settled: false,
            is_new: false,
            is_restored: false,
            is_denied: false,
            is_starved: false,
            ends_in_line: false,
            is_closed: false,
            hold: Hold::New,
            limit: None,
            first_seen: Instant::now(),
            known_since: state.modified,
            changed: None,
            last_writers: None,
            cursor: from.resume_at(),
            given: from.given(),
            given_at_most: from.given_at_most(),
            state,
        }
    }

    pub fn entry(&self) -> Entry {
        let FileState { ref name, identity, size, modified, .. } = self.state;
        Entry { name: name.clone(), path: self.path.clone(), identity, size, modified }
    }

    pub fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.state.name);
        self.generation = generation(&self.state);
    }

    /// Has it read, as a file whose content begins with the bytes of that fingerprint.
    pub fn own(&mut self, head: Fingerprint) {
        (self.standing, self.state.fingerprint) = (Standing::Own, head);
        self.known_since = self.state.modified;
    }

    pub fn skip_as_copy_of(&mut self, original: u64) -> io::Result<()> {
        let file = self.content.take().ok_or(io::ErrorKind::NotFound)?.file;
        let state = &mut self.state;
        state.fingerprint = Fingerprint::of(&mut &file, state.size)?;
        (state.is_duplicate, state.has_more) = (true, false);
        (state.lead, state.length, state.packed) = (0, None, None);
        self.standing = Standing::CopyOf(original);
        Ok(())
    }

    pub fn end(&mut self) {
        // Only a file that was moved away can come back. What is written anew is news.
        if self.status != Status::Intact {
            self.state.identity = Identity::default();
        }
        (self.status, self.content, self.is_listed) = (Status::Ended, None, false);
        (self.hold, self.ends_in_line, self.is_restored) = (Hold::Released, false, false);
        // If it turns up again, the task drops what comes before its own place.
        (self.given, self.cursor) = (self.given.max(self.cursor), 0);
    }

    /// Whether its content is not where it was, and is still looked for.
    pub fn is_lost(&self) -> bool {
        matches!(self.status, Status::Truncated | Status::Missing)
    }

    /// Whether its content is where it was.
    pub fn is_present(&self) -> bool {
        matches!(self.status, Status::Intact | Status::Deleted)
    }

    /// How many bytes of its own it is known to have that no decoder has been given.
    pub fn unread(&self) -> u64 {
        let is_own = self.standing == Standing::Own || self.is_denied && !self.state.is_duplicate;
        if is_own { self.state.len().saturating_sub(self.cursor.max(self.given)) } else { 0 }
    }

    /// How many of those bytes are certainly in no record.
    pub fn lost(&self) -> u64 {
        self.unread().min(self.state.len().saturating_sub(self.given_at_most))
    }

    pub fn is_whole_archive(&self) -> bool {
        self.state.packed.is_some() && !self.state.has_more
    }

    pub fn is_readable(&self) -> bool {
        let has_more = self.unread() > 0 || self.state.has_more && !self.is_starved;
        self.standing == Standing::Own && self.is_present() && has_more
    }

    /// Whether it is readable, and this run is to read more of it.
    pub fn is_due(&self) -> bool {
        self.is_readable() && self.cursor.max(self.given) < self.goal()
    }

    pub fn is_deferred(&self) -> bool {
        self.limit == Some(Limit::Deferred)
    }

    /// Whether it has bytes that may yet turn out to be its own.
    pub fn is_undecided(&self) -> bool {
        let has_bytes = self.state.len() > 0 || self.state.has_more;
        self.standing != Standing::Own && !self.state.is_duplicate && self.is_present() && has_bytes
    }

    /// For how long it has not changed.
    pub fn quiet(&self) -> Duration {
        self.changed.map_or(Duration::ZERO, |(seen, before)| seen.elapsed() + before)
    }

    pub fn touch(&mut self) {
        self.changed = Some((Instant::now(), Duration::ZERO));
    }

    /// Whether it has been `quiet` for so long, and nobody has it open for writing.
    pub fn is_abandoned(&mut self, quiet: Duration) -> bool {
        self.quiet() >= quiet
            && match self.writers() {
                Writers::None => true,
                Writers::Some => false,
                Writers::Unknown => self.quiet() >= UNKNOWN_WRITER_TIMEOUT,
            }
    }

    pub fn writers(&mut self) -> Writers {
        if let Some((_, writers)) =
            self.last_writers.filter(|(asked, _)| asked.elapsed() < WRITER_CHECK_INTERVAL)
        {
            return writers;
        }
        let Ok(Some(file)) = self.handle() else { return Writers::Unknown };
        let found = writers(&file);
        // A writer may have come and gone since the last look.
        let seen = (self.state.size, self.state.modified);
        if !file.metadata().is_ok_and(|meta| stamp(&meta) == seen) {
            return Writers::Some;
        }
        self.last_writers = (found != Writers::None).then(|| (Instant::now(), found));
        found
    }

    /// A descriptor of its own for the file. `None` if its path leads to another file now, or to none.
    pub fn handle(&self) -> io::Result<Option<File>> {
        if let Some(content) = &self.content {
            return content.file.try_clone().map(Some);
        }
        let file = match open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        Ok(self.is_inode(&file.metadata()?).then_some(file))
    }

    /// Opens the file unless it is open. `None` as for [`TailedFile::handle`].
    pub fn reopen(&mut self) -> io::Result<Option<&mut Content>> {
        if self.content.is_none() {
            self.content = self.handle()?.map(|file| Content::like(file, &self.state));
        }
        Ok(self.content.as_mut())
    }

    pub fn is_inode(&self, meta: &Metadata) -> bool {
        (meta.dev(), meta.ino()) == self.state.identity
            && self.state.born.zip(born(meta)).is_none_or(|(then, now)| then == now)
    }

    /// Finds out what has become of the file.
    pub fn look(&mut self) -> io::Result<()> {
        let was_denied = std::mem::replace(&mut self.is_denied, true);
        self.reopen()?;
        let Some(mut content) = self.content.take() else {
            (self.status, self.is_denied) = (Status::Missing, was_denied);
            return Ok(());
        };
        self.is_denied = false;
        let looked = self.look_into(&mut content);
        self.content = Some(content);
        looked
    }

    fn look_into(&mut self, content: &mut Content) -> io::Result<()> {
        let meta = content.file.metadata()?;
        let (size, modified) = stamp(&meta);
        let is_resized = size != self.state.size;
        if self.state.is_duplicate && is_resized {
            // It may have content of its own by now.
            (self.state.is_duplicate, self.state.fingerprint) = (false, Fingerprint::default());
        }
        let mut state = FileState { size, modified, born: born(&meta), ..self.state.clone() };
        if self.standing != Standing::Own
            && !state.is_duplicate
            && !is_same_archive(&state, content)?
        {
            *content = Content::detect(content.file.try_clone()?)?;
            (state.lead, state.packed) = (content.lead, None);
        }
        if state.is_duplicate {
            state.length = None;
        } else if content.archive.is_some() {
            let is_new = state.packed.is_none();
            state.set_len(if is_new { 0 } else { self.state.len() });
            state.packed = Some(Fingerprint::of(&mut &content.file, size)?);
            state.has_more |= is_new || is_resized;
            self.is_starved &= !is_new && !is_resized;
        } else {
            let is_unmoved = self.changed.is_some() && !is_resized && state.lead == self.state.lead;
            let earlier = (is_unmoved && self.standing == Standing::Own).then(|| self.state.len());
            state.set_len(content.plain_len(size, earlier)?.max(state.fingerprint.len));
            state.has_more = false;
        }
        // A header alone would fit every generation of the log.
        let head = state.len().min(EDGE);
        if self.standing == Standing::Own && state.packed.is_none() && state.fingerprint.len < head
        {
            state.fingerprint = Fingerprint::of_bytes(&content.read_at(0, head)?);
        }
        // Last of all, so that a truncation at any moment before shows.
        let is_judged = self.standing == Standing::Own || self.state.is_duplicate;
        if is_judged && !has_bytes_of(&self.state, content)? {
            self.status = Status::Truncated;
            return Ok(());
        }

        let status = if meta.nlink() == 0 { Status::Deleted } else { Status::Intact };
        let has_changed =
            is_resized || (modified, state.len()) != (self.state.modified, self.state.len());
        if self.changed.is_none() {
            self.changed = Some((Instant::now(), age(&meta)));
        } else if has_changed || status != self.status {
            self.touch();
        }
        state.is_replaced &= state.len() <= self.state.len() && !state.has_more;
        // Writing into mapped memory need not change the modification time.
        let is_padded = state.packed.is_none() && state.lead + state.len() < size;
        let is_blank = state.lead > 0 && state.len() == 0;
        let is_old = meta.mtime().abs_diff(epoch_time().as_secs() as i64) > CLOCK_GRAIN;
        self.is_settled = is_old && !is_padded && !is_blank;
        (self.state, self.status) = (state, status);
        Ok(())
    }

    /// The next bytes before `goal`, and their offset. There are none if the file is not what it was.
    pub fn read(&mut self, goal: u64) -> io::Result<(u64, Vec<u8>)> {
        self.reopen()?;
        let (cursor, before) = (self.cursor, self.state.fingerprint);
        let Some(content) = &mut self.content else { return Ok((cursor, Vec::new())) };
        let wanted = goal.saturating_sub(cursor).min(CHUNK as u64);
        let bytes = content.read_at(cursor, wanted)?;
        let end = cursor + bytes.len() as u64;
        let after = match cursor {
            _ if end <= before.len || bytes.is_empty() => before,
            0 => Fingerprint::of_bytes(&bytes),
            _ => Fingerprint::of(content, end)?,
        };
        // Last of all, so that a truncation at any moment before shows.
        if !has_bytes_of(&self.state, content)? {
            return Ok((cursor, Vec::new()));
        }
        if let Some(archive) = &content.archive {
            self.is_starved = end < cursor + wanted;
            self.state.has_more &= !self.is_starved || content.is_unfinished();
            self.state.set_len(end.max(self.state.len()));
            if let Some(Limit::Packed(size)) = self.limit
                && let Some(last) = self.is_starved.then_some(end).or(archive.end_of(size))
            {
                self.limit = Some(Limit::Content(last));
            }
            if !self.state.has_more && !self.is_starved && end == self.state.len() {
                content.archive = Some(Box::default());
            }
        }
        if let Some(last) = bytes.last() {
            (self.ends_in_line, self.is_closed) = (*last != b'\n', false);
        }
        (self.cursor, self.state.fingerprint) = (end, after);
        Ok((cursor, bytes))
    }

    /// Orders the generations of a log, as far as their names tell: the current one is last.
    pub fn rank(&self) -> (bool, u32) {
        let is_current = self.is_listed && !self.generation.is_suffixed;
        (is_current, self.generation.day().unwrap_or(u32::MAX))
    }

    /// How far a pass over it should read.
    pub fn goal(&self) -> u64 {
        let end = if self.state.has_more { u64::MAX } else { self.state.len() };
        match self.limit {
            None | Some(Limit::Packed(_)) => end,
            Some(Limit::Content(limit)) => end.min(limit),
            Some(Limit::Deferred) => 0,
        }
    }
}

/// Whether `content`, which is laid out as `state` says, still has the bytes that `state` is of.
/// An archive is not unpacked to tell.
pub fn has_bytes_of(state: &FileState, content: &mut Content) -> io::Result<bool> {
    match state.packed {
        Some(packed) => packed.fits(&mut &content.file),
        None => state.fingerprint.fits(content),
    }
}

/// Whether `content` is an archive that has at most grown, so that what was unpacked still holds.
fn is_same_archive(state: &FileState, content: &mut Content) -> io::Result<bool> {
    Ok(state.packed.is_some_and(|packed| packed.len >= Signature::LEN as u64)
        && has_bytes_of(state, content)?)
}

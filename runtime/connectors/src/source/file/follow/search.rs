//! Looks for content that is no longer where it was: in a renamed file, a copy or an archive.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::super::listing::{Identity, InputFile};
use super::content::{Content, open};
use super::fingerprint::{EDGE, Fingerprint};
use super::folder::{Entry, Folder, Folders};
use super::names::{self, file_name};
use super::state::{FileState, Timestamp};
use super::tailed::{Status, TailedFile, has_bytes_of};

/// A copy that was written within so many seconds of a file's last line may be of that file.
const COPY_WINDOW: u64 = 10;

/// A file that has the content of a lost one, and how that content goes on there.
pub struct Found {
    pub file: Entry,
    content: Content,
    state: FileState,
}

impl Found {
    /// Moves `lost` there. Returns how many of its unread bytes the new file lacks.
    pub fn take_over(self, lost: &mut TailedFile) -> u64 {
        let unread = lost.unread();
        (lost.state, lost.path, lost.content) = (self.state, self.file.path, Some(self.content));
        (lost.status, lost.is_restored, lost.is_starved) = (Status::Intact, false, false);
        (lost.is_settled, lost.is_denied) = (false, false);
        lost.rename(&self.file.name);
        // Whatever keeps it from being looked at shows again at the next scan.
        let _ = lost.look();
        unread.saturating_sub(lost.unread())
    }
}

/// A search in the folders that a file has been in, and in those around them.
pub struct Search<'a> {
    pub base: &'a Path,
    pub folders: &'a mut Folders,
    /// The files that have content of their own, or that the job writes.
    pub taken: &'a HashSet<Identity>,
    /// The files that were skipped as duplicates, wherever they are.
    pub duplicates: &'a [Entry],
    /// The files that are known to be copies of the lost one.
    pub copies: &'a [Identity],
}

impl Search<'_> {
    pub fn find(&mut self, lost: &TailedFile) -> Option<Found> {
        let homes = [lost.path.clone(), self.base.join(&lost.state.log)];
        let homes = homes.map(|path| path.parent().unwrap_or(&path).to_owned());
        let is_akin = |file: &&Entry| is_named_like(&lost.state, &file.name);
        let mut candidates: Vec<_> = self.duplicates.iter().filter(is_akin).cloned().collect();
        for home in &homes {
            let folder = self.folders.get(self.base, home);
            candidates.extend(candidates_in(folder, &lost.state).cloned());
        }
        if let found @ Some(_) = self.best(lost, candidates) {
            return found;
        }
        let mut candidates = Vec::new();
        for home in homes.iter().filter(|_| lost.is_lost()) {
            for path in self.folders.around(self.base, home) {
                let folder = self.folders.get(self.base, &path);
                // A file of the same name there is another log, with rotations of its own.
                let is_other = folder.has(file_name(&lost.state.log));
                let is_moved = |file: &&Entry| {
                    file.identity == lost.state.identity || !is_other && is_akin(file)
                };
                candidates.extend(candidates_in(folder, &lost.state).filter(is_moved).cloned());
            }
        }
        self.best(lost, candidates)
    }

    /// A short fingerprint may fit several files. The likeliest has all known bytes, and is the
    /// first to have been written since.
    fn best(&self, lost: &TailedFile, mut candidates: Vec<Entry>) -> Option<Found> {
        let state = &lost.state;
        candidates.retain(|file| !self.taken.contains(&file.identity));
        candidates.sort_by_key(|file| {
            // The next generation has the same name, and may begin with the same header.
            let is_sure = state.fingerprint.len >= EDGE || file.size == state.size;
            let is_replacement = is_same_name(state, &file.name);
            let rank =
                (file.identity == state.identity, is_replacement && is_sure, !is_replacement);
            let is_packed = names::unpacked(&file.name) != file.name;
            (Reverse(rank), file.modified < state.modified, file.modified, is_packed, file.identity)
        });
        candidates.dedup_by_key(|file| file.identity);
        let mut short = None;
        for file in candidates {
            let is_copy = self.copies.contains(&file.identity);
            match locate(lost, file, is_copy) {
                Ok(Some(found)) if found.state.len() >= state.len() => return Some(found),
                Ok(found) => short = short.or(found),
                Err(_) => {}
            }
        }
        short
    }
}

/// The name of a ZIP file or the like that a rotation may have made of `lost`.
pub fn unreadable_archive(lost: &TailedFile, base: &Path, folders: &mut Folders) -> Option<String> {
    let (state, log) = (&lost.state, base.join(&lost.state.log));
    let home = log.parent()?;
    let is_archive = |file: &&Entry| {
        names::is_unreadable(&file.name)
            && is_named_like(state, &file.name)
            && is_since(file.modified, state.modified)
    };
    [home.to_owned()].into_iter().chain(folders.around(base, home)).find_map(|path| {
        let folder = folders.get(base, &path);
        let is_other = path != home && folder.has(file_name(&state.log));
        let archive = folder.relatives(file_name(&state.log)).find(is_archive);
        archive.filter(|_| !is_other).map(|file| file.name.clone())
    })
}

fn candidates_in<'a>(folder: &'a Folder, of: &'a FileState) -> impl Iterator<Item = &'a Entry> {
    let named = [&of.name, &of.log].into_iter().flat_map(|name| folder.relatives(file_name(name)));
    let named = named.filter(|file| is_same_name(of, &file.name) || is_named_like(of, &file.name));
    // An archive may have any name, but a few bytes are too little to know it by.
    let is_distinct = of.packed.is_none() && !of.is_duplicate && of.fingerprint.len >= EDGE;
    let archives = if is_distinct { folder.archives_since(of.modified.0) } else { &[] };
    folder.with_identity(of.identity).into_iter().chain(named).chain(archives)
}

fn is_same_name(state: &FileState, name: &str) -> bool {
    name == state.name || name == state.log
}

/// Whether a rotation could have given `name` to the file, in whatever folder.
pub fn is_named_like(state: &FileState, name: &str) -> bool {
    let new = file_name(name);
    let is_from = |old| names::is_rotation(new, old) || names::is_repacked(new, old);
    // `app.1.log` may get its next number as it is compressed.
    let is_renumbered = state.packed.is_none()
        && names::unpacked(new) != new
        && names::is_alike(new, file_name(&state.name));
    is_from(file_name(&state.name)) || is_from(file_name(&state.log)) || is_renumbered
}

/// Whether a file was written at `since` or later. bzip2 keeps only the seconds of a file's time.
pub fn is_since(modified: Timestamp, since: Timestamp) -> bool {
    modified >= since || modified == (since.0, 0)
}

/// How `lost` goes on in `candidate`, if that has its content. `is_copy` if it is known to be one.
pub fn locate(lost: &TailedFile, candidate: Entry, is_copy: bool) -> io::Result<Option<Found>> {
    let (old, file) = (&lost.state, open(&candidate.path)?);
    let meta = file.metadata()?;
    let is_inode = lost.is_inode(&meta);
    let is_near = lost.status != Status::Deleted
        && candidate.modified.0.abs_diff(old.modified.0) < COPY_WINDOW;
    // An earlier rotation's file may begin in the same way, as with a header.
    let is_recent = is_since(candidate.modified, old.modified)
        || is_same_name(old, &candidate.name)
        || is_near && old.fingerprint.len >= EDGE;
    let may_be_copy = old.fingerprint.len > 0 && (is_copy || is_recent || is_near);
    if InputFile::identity_of(&meta) != candidate.identity || !is_inode && !may_be_copy {
        return Ok(None);
    }
    let mut state = FileState { identity: candidate.identity, born: None, ..old.clone() };

    let mut content = Content::like(file, old);
    if (is_inode || is_copy || is_recent) && has_bytes_of(old, &mut content)? {
        if !is_inode && !replaces_deleted(lost, &mut content)? {
            return Ok(None);
        }
        if old.packed.is_none() && !old.is_duplicate {
            state.size = meta.len();
            state.set_len(content.len()?);
        }
        return Ok(Some(Found { file: candidate, content, state }));
    } else if is_inode || old.is_duplicate || lost.status == Status::Deleted {
        return Ok(None);
    }

    let mut content = Content::detect(content.file)?;
    if !is_copy && !old.fingerprint.begins(&content.head()?) {
        return Ok(None);
    }
    let has_read_bytes = old.fingerprint.fits(&mut content)?;
    let len = content.len()?;
    // logrotate dates the archive of a copy as the log was, which is just before the copy.
    let fits = has_read_bytes && (is_copy || is_recent || is_near && len == old.len());
    // What is written between the copy and the truncation may have been read, and is in no copy.
    let is_short_copy = (1..old.fingerprint.len).contains(&len)
        && (is_copy || is_near && lost.status == Status::Truncated)
        && !is_same_name(old, &candidate.name);
    if content.is_unfinished() || !(fits || is_short_copy) {
        return Ok(None);
    }
    if !fits {
        state.fingerprint = Fingerprint::of(&mut content, len)?;
    }
    (state.size, state.lead, state.has_more, state.packed) =
        (meta.len(), content.lead, false, None);
    state.set_len(len);
    if content.archive.is_some() {
        state.packed = Some(Fingerprint::of(&mut &content.file, meta.len())?);
    }
    Ok(Some(Found { file: candidate, content, state }))
}

/// A deleted file can still be read, so another must have all of it. A few bytes that are written
/// anew are likelier to be news than a copy.
fn replaces_deleted(lost: &TailedFile, new: &mut Content) -> io::Result<bool> {
    let Some(old) = lost.content.as_ref().filter(|_| lost.status == Status::Deleted) else {
        return Ok(true);
    };
    let (size, known) = (new.file.metadata()?.len(), lost.state.lead + lost.state.len());
    let known = if lost.state.packed.is_some() { lost.state.size } else { known };
    let has_all = Fingerprint::of(&mut &old.file, known)?.fits(&mut &new.file)?;
    Ok(has_all && (size > known || size >= EDGE))
}

//! Looks in its folder for content that is no longer where it was.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::super::listing::{Identity, InputFile};
use super::copies::PATIENCE;
use super::names;
use super::print::{EDGE, Print, read_at};
use super::trail::{State, Trail, open};

/// All files of a folder, whether the source's `path` has them or not.
#[derive(Default)]
pub struct Folder {
    by_name: BTreeMap<String, InputFile>,
    names: HashMap<Identity, String>,
}

/// The folders that one survey has had to read.
#[derive(Default)]
pub struct Folders(HashMap<PathBuf, Folder>);

impl Folders {
    pub fn around(&mut self, base: &Path, file: &Path) -> &Folder {
        let parent = file.parent().filter(|parent| !parent.as_os_str().is_empty());
        self.0.entry(parent.unwrap_or(Path::new(".")).to_owned()).or_insert_with_key(|parent| {
            let mut folder = Folder::default();
            for path in fs::read_dir(parent).into_iter().flatten().flatten().map(|e| e.path()) {
                if let Some(meta) = fs::metadata(&path).ok().filter(|meta| meta.is_file()) {
                    let file = InputFile::new(base, path, &meta);
                    folder.names.insert(file.identity, file.name.clone());
                    folder.by_name.insert(file.name.clone(), file);
                }
            }
            folder
        })
    }
}

impl Folder {
    /// The files whose names a rotation of `name` could have given.
    pub fn rotations<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a InputFile> {
        let stem = names::stem(name);
        let files = self.by_name.range(stem.to_owned()..).map(|(_, file)| file);
        files
            .take_while(move |file| file.name.starts_with(stem))
            .filter(move |file| names::is_rotation(&file.name, name))
    }

    /// Moves `trail` to the file that has its content now: its own inode, a replacement under its
    /// name, or a copy. `taken` files are other trails', and `copies` are known to be its own.
    pub fn find(&self, trail: &mut Trail, taken: &HashSet<Identity>, copies: &[Identity]) -> bool {
        let known = trail.known.clone();
        let renamed = self.names.get(&known.identity).and_then(|name| self.by_name.get(name));
        let mut rotations: Vec<_> = self.rotations(&known.name).collect();
        // A short fingerprint may fit several, of which one with all known bytes is the likeliest.
        rotations
            .sort_by_key(|file| (file.size < Some(known.size), std::cmp::Reverse(file.modified)));
        let candidates = renamed.into_iter().chain(self.by_name.get(&known.name)).chain(rotations);
        for candidate in candidates.filter(|file| !taken.contains(&file.identity)) {
            let Ok(file) = open(&candidate.path) else { continue };
            let is_copy = copies.contains(&candidate.identity);
            if let Ok(Some(print)) = print_in(trail, candidate, &file, is_copy) {
                trail.known.name.clone_from(&candidate.name);
                (trail.known.identity, trail.known.print) = (candidate.identity, print);
                (trail.path, trail.file) = (candidate.path.clone(), Some(file));
                return trail.look().is_ok() && !trail.is_lost();
            }
        }
        false
    }
}

/// The fingerprint with which `trail` goes on in `file`, if that has its content.
fn print_in(
    trail: &Trail,
    candidate: &InputFile,
    file: &File,
    is_copy: bool,
) -> io::Result<Option<Print>> {
    let (known, meta) = (&trail.known, file.metadata()?);
    let (print, size) = (known.print, meta.len());
    if InputFile::identity_of(&meta) != candidate.identity {
        return Ok(None);
    } else if trail.is_inode(&meta) {
        return Ok(print.fits(file)?.then_some(print));
    }
    let is_near = trail.state == State::Truncated
        && candidate.modified.0.abs_diff(known.modified.0) < PATIENCE.as_secs();
    // An earlier rotation's file may begin in the same way, as with a header.
    let is_recent = candidate.name == known.name
        || is_copy
        || candidate.modified >= known.modified
        || is_near && print.len >= EDGE;
    let is_whole = match (&trail.file, trail.state) {
        // A deleted file can still be read, so another must have all of it. A few bytes that are
        // written anew are likelier to be news than a copy.
        (Some(old), State::Deleted) => {
            (size > known.size || size >= EDGE) && Print::of(old, known.size)?.fits(file)?
        }
        _ => true,
    };
    if print.len > 0 && is_recent && is_whole && print.fits(file)? {
        return Ok(Some(print));
    }
    // What is written between the copy and the truncation may have been read, and is in no copy.
    let is_short_copy = trail.state == State::Truncated
        && candidate.name != known.name
        && (1..print.len).contains(&size)
        && (is_copy || is_near && print.begins(&read_at(file, 0, EDGE)?));
    is_short_copy.then(|| Print::of(file, size)).transpose()
}

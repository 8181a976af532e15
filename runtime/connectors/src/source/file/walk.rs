//! Finds the files that a glob matches or a folder holds. It follows links, and comes to each
//! folder once, so that a loop of links ends.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::listing::{Identity, InputFile};

/// What stands between two slashes of a glob.
enum Part {
    Name(OsString),
    Wildcard(glob::Pattern),
    /// `**`
    Folders,
}

impl Part {
    fn parse(text: &OsStr) -> Result<Self, glob::PatternError> {
        Ok(match text.to_str() {
            Some("**") => Part::Folders,
            Some(text) if text.contains(['*', '?', '[']) => Part::Wildcard(text.parse()?),
            _ => Part::Name(text.to_owned()),
        })
    }
}

/// What a walk has come upon.
#[derive(Default)]
pub struct Walk {
    pub files: Vec<(PathBuf, Metadata)>,
    /// Links that lead nowhere.
    pub dangling: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// Whether the glob matched anything, if only an empty folder.
    pub has_matched: bool,
    /// Each folder that it has been in, with how many parts of the glob were left to match there.
    visited: HashSet<(Identity, usize)>,
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

impl Walk {
    /// Takes the file, pipe or folder at `path`.
    pub fn literal(path: PathBuf) -> Self {
        let mut walk = Walk::default();
        walk.take(path, true);
        walk
    }

    /// Takes all that `pattern`, which is relative to `base`, matches.
    pub fn glob(base: &Path, pattern: &str) -> Result<Self, glob::PatternError> {
        let mut parts =
            Path::new(pattern).iter().map(Part::parse).collect::<Result<Vec<_>, _>>()?;
        if pattern.ends_with('/') {
            // Only a folder has this name in it.
            parts.push(Part::Name(OsString::new()));
        } else if let Some(last @ Part::Folders) = parts.last_mut() {
            *last = Part::Wildcard("*".parse()?);
        }
        let mut walk = Walk::default();
        walk.descend(base.to_owned(), &parts);
        Ok(walk)
    }

    fn descend(&mut self, path: PathBuf, parts: &[Part]) {
        match parts {
            [] if path.symlink_metadata().is_err_and(|error| is_absent(&error)) => {}
            [] => self.take(path, true),
            [Part::Name(name), rest @ ..] => self.descend(path.join(name), rest),
            [Part::Wildcard(pattern), rest @ ..] => {
                let may_be_hidden = pattern.as_str().starts_with('.');
                for (name, is_folder) in self.enter(&path, parts.len()) {
                    if (is_folder || rest.is_empty())
                        && (may_be_hidden || !is_hidden(&name))
                        && pattern.matches(&name.to_string_lossy())
                    {
                        self.descend(path.join(name), rest);
                    }
                }
            }
            [Part::Folders, rest @ ..] => {
                let entries = self.enter(&path, parts.len());
                if !entries.is_empty() {
                    self.descend(path.clone(), rest);
                }
                for (name, is_folder) in entries {
                    if is_folder && !is_hidden(&name) {
                        self.descend(path.join(name), parts);
                    }
                }
            }
        }
    }

    /// A pipe or a device counts only if it `is_named`, and not for being in a folder.
    fn take(&mut self, path: PathBuf, is_named: bool) {
        self.has_matched = true;
        match fs::metadata(&path) {
            Err(error) if error.kind() != ErrorKind::PermissionDenied && path.is_symlink() => {
                self.dangling.push(path);
            }
            Err(error) => self.unreadable.push((path, error)),
            Ok(meta) if meta.is_dir() => {
                for (name, _) in self.enter(&path, 0) {
                    if !is_hidden(&name) {
                        self.take(path.join(name), false);
                    }
                }
            }
            Ok(meta) if meta.is_file() || is_named => self.files.push((path, meta)),
            Ok(_) => {}
        }
    }

    /// The names in a folder, and which of them are folders. There are none the second time.
    fn enter(&mut self, path: &Path, parts_left: usize) -> Vec<(OsString, bool)> {
        let folder = Path::new(".").join(path);
        let mut read = || {
            let identity = InputFile::identity_of(&fs::metadata(&folder)?);
            match self.visited.insert((identity, parts_left)) {
                true => entries(&folder),
                false => Ok(Vec::new()),
            }
        };
        read().unwrap_or_else(|error| {
            if !is_absent(&error) {
                self.unreadable.push((path.to_owned(), error));
            }
            Vec::new()
        })
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// In the order of the paths through them, so that a folder is met under the first of its names.
fn entries(folder: &Path) -> io::Result<Vec<(OsString, bool)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_folder =
            |kind: fs::FileType| kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
        entries.push((entry.file_name(), entry.file_type().is_ok_and(is_folder)));
    }
    entries.sort_by_cached_key(|(name, _)| [name.as_encoded_bytes(), b"/"].concat());
    Ok(entries)
}

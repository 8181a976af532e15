//! Which files a path stands for, and how to tell later whether they are the same.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::own::is_own;

/// Larger files are known by size and modification time, since hashing them would delay the start.
const HASHED_UP_TO: u64 = 64 << 20;
/// Folders that link to themselves end here.
const MAX_DEPTH: usize = 32;

/// A device and an inode.
pub type Identity = (u64, u64);

/// A file as it was when the job started. A checkpoint holds this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    /// Relative to the job file, so that a job's folder can be moved.
    pub name: String,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    pub identity: Identity,
    /// `None` for a pipe.
    pub size: Option<u64>,
    pub modified: (i64, i64),
    hash: Option<String>,
}

impl InputFile {
    pub fn new(base: &Path, path: PathBuf, meta: &Metadata) -> Self {
        let relative = path.strip_prefix(base).unwrap_or(&path);
        InputFile {
            name: relative.strip_prefix(".").unwrap_or(relative).to_string_lossy().into_owned(),
            path,
            identity: InputFile::identity_of(meta),
            size: meta.is_file().then_some(meta.len()),
            modified: (meta.mtime(), meta.mtime_nsec()),
            hash: None,
        }
    }

    pub fn identity_of(meta: &Metadata) -> Identity {
        (meta.dev(), meta.ino())
    }

    pub fn add_hash(&mut self) -> Result<(), String> {
        let Some(size @ ..=HASHED_UP_TO) = self.size else { return Ok(()) };
        let mut hash = Hashing(Xxh3::new());
        File::open(&self.path)
            .and_then(|file| io::copy(&mut file.take(size), &mut hash))
            .map_err(unreadable(&self.path))?;
        self.hash = Some(format!("{:016x}", hash.0.digest()));
        Ok(())
    }

    pub fn is_same_as(&self, earlier: &InputFile) -> bool {
        let same_content = match (&self.hash, &earlier.hash) {
            (Some(now), Some(then)) => now == then,
            _ => self.modified == earlier.modified,
        };
        self.size == earlier.size && (same_content || self.size.is_none())
    }
}

struct Hashing(Xxh3);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

/// What a path stands for.
#[derive(Debug, Default)]
pub struct Listing {
    /// By name.
    pub files: Vec<InputFile>,
    /// The links in a folder or a glob that lead nowhere.
    pub dangling: Vec<PathBuf>,
    /// The files and folders that were left out, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Whether it may change while it is listed, so that a missing file is no mistake.
    is_live: bool,
}

impl Listing {
    /// The files that are none of the job's `outputs`.
    pub fn without(mut self, outputs: &[PathBuf]) -> Vec<InputFile> {
        let written: Vec<_> = identities(outputs).collect();
        self.files.retain(|file| !written.contains(&file.identity));
        self.files
    }

    fn skip(&mut self, path: &Path, error: io::Error) {
        if !(self.is_live && error.kind() == io::ErrorKind::NotFound) {
            self.unreadable.push((path.to_owned(), unreadable(path)(error)));
        }
    }
}

/// Those of the files at `paths` that exist.
pub fn identities(paths: &[PathBuf]) -> impl Iterator<Item = Identity> {
    paths
        .iter()
        .filter_map(|path| fs::metadata(path).ok())
        .map(|meta| InputFile::identity_of(&meta))
}

/// Lists `pattern`. Folders and globs leave out hidden files, checkpoints and replay files.
pub fn list(base: &Path, pattern: &str) -> Result<Listing, String> {
    let listing = fill(base, pattern, Listing::default())?;
    listing.unreadable.first().map(|(_, why)| why.clone()).map_or(Ok(listing), Err)
}

/// The same for files that come and go. It lists what it can, which may be nothing.
pub fn list_for_now(base: &Path, pattern: &str) -> Result<Listing, String> {
    fill(base, pattern, Listing { is_live: true, ..Listing::default() })
}

fn fill(base: &Path, pattern: &str, mut listing: Listing) -> Result<Listing, String> {
    let literal = base.join(pattern);
    let mut roots = vec![literal.clone()];
    if pattern.contains(['*', '?', '[']) && !literal.exists() {
        // To the glob crate, a last `**` stands for subfolders alone.
        let pattern =
            if pattern.ends_with("**") { format!("{pattern}/*") } else { pattern.to_owned() };
        let full = Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(&pattern);
        let matches = glob::glob(&full.to_string_lossy())
            .map_err(|e| format!("bad glob `{pattern}`: {}", e.msg))?;
        roots.clear();
        for found in matches {
            match found {
                Ok(root) => roots.push(root),
                Err(error) => listing.skip(error.path().to_owned().as_path(), error.into()),
            }
        }
        // A wildcard stands for no hidden name, nor for `.` or `..`. The glob crate's own option
        // for that panics on a name that is not UTF-8.
        let dotted = |path: &Path, wanted: fn(&[u8]) -> bool| {
            path.as_os_str()
                .as_encoded_bytes()
                .split(|byte| *byte == b'/')
                .filter(|name| wanted(name))
                .count()
        };
        let hidden = |path: &Path| {
            dotted(path, |name| name.starts_with(b".") && name != b"." && name != b"..")
        };
        let parents = |path: &Path| dotted(path, |name| name == b"..");
        roots.retain(|root| {
            let is_own_folder = root.as_os_str().as_encoded_bytes().ends_with(b"/.");
            hidden(root) <= hidden(&full) && parents(root) <= parents(&full) && !is_own_folder
        });
        if roots.is_empty() && listing.unreadable.is_empty() && !listing.is_live {
            return Err(format!("no file matches {}", literal.display()));
        }
    }
    roots.into_iter().try_for_each(|root| walk(base, root, 0, &mut listing))?;
    if let Some(link) =
        listing.dangling.first().filter(|link| **link == literal && !listing.is_live)
    {
        return Err(format!("cannot read {}: it is a link to nothing", link.display()));
    }
    let files = &mut listing.files;
    files.retain(|file| file.size.is_none() || !is_own(&file.path, pattern));
    files.sort_by(|a, b| a.name.cmp(&b.name));
    // By identity, since links give one file several names.
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.identity));
    Ok(listing)
}

fn walk(base: &Path, path: PathBuf, depth: usize, listing: &mut Listing) -> Result<(), String> {
    let meta = match fs::metadata(&path) {
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied && path.is_symlink() => {
            listing.dangling.push(path);
            return Ok(());
        }
        Err(error) => {
            listing.skip(&path, error);
            return Ok(());
        }
        Ok(meta) => meta,
    };
    if meta.is_dir() && depth == MAX_DEPTH {
        return Err(format!(
            "{} is more than {MAX_DEPTH} folders deep; is there a link loop?",
            path.display()
        ));
    } else if meta.is_dir() {
        let entries = fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.map_err(|error| listing.skip(&path, error)).unwrap_or_default() {
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                walk(base, entry.path(), depth + 1, listing)?;
            }
        }
    } else if meta.is_file() || depth == 0 {
        listing.files.push(InputFile::new(base, path, &meta));
    }
    Ok(())
}

//! All files of a folder, whether the source's `path` has them or not.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::super::listing::{Identity, InputFile};
use super::names;
use super::state::Timestamp;

/// How many of a folder's subfolders are searched, and about how many at all depths together.
const MAX_SUBFOLDERS: usize = 32;
const MAX_AROUND: usize = 128;

/// A file as a listing shows it.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub path: PathBuf,
    pub identity: Identity,
    pub size: u64,
    pub modified: Timestamp,
}

impl From<InputFile> for Entry {
    fn from(InputFile { name, path, identity, size, modified, .. }: InputFile) -> Self {
        Entry { name, path, identity, size: size.unwrap_or(0), modified }
    }
}

#[derive(Default)]
pub struct Folder {
    /// By the last part of their names.
    files: BTreeMap<String, Entry>,
    names: HashMap<Identity, String>,
    /// The files with endings like `.gz`, the oldest first.
    archives: Vec<Entry>,
    /// The last to have changed first.
    pub subfolders: Vec<PathBuf>,
}

/// The folders that one scan has had to read.
#[derive(Default)]
pub struct Folders(HashMap<PathBuf, Folder>);

impl Folders {
    pub fn get(&mut self, base: &Path, path: &Path) -> &Folder {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        self.0.entry(path.to_owned()).or_insert_with(|| Folder::read(base, path))
    }

    /// Where a rotation may put the files of `home`: the folders below it, and those beside it.
    pub fn around(&mut self, base: &Path, home: &Path) -> Vec<PathBuf> {
        let (mut around, mut entered) = (vec![home.to_owned()], 0);
        while entered < around.len() && around.len() < MAX_AROUND {
            let subfolders = &self.get(base, &around[entered]).subfolders;
            around.extend(subfolders.iter().take(MAX_SUBFOLDERS).cloned());
            entered += 1;
        }
        // What is beside the job's own folder has nothing to do with it.
        if let Some(parent) = home.parent().filter(|_| !base.starts_with(home)) {
            around.extend(self.get(base, parent).subfolders.iter().take(MAX_SUBFOLDERS).cloned());
        }
        around.retain(|path| path != home);
        around
    }
}

impl Folder {
    fn read(base: &Path, path: &Path) -> Self {
        let (mut folder, mut subfolders) = (Folder::default(), Vec::new());
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let Ok(meta) = fs::metadata(entry.path()) else { continue };
            if meta.is_dir() {
                subfolders.push((meta.modified().ok(), entry.path()));
            } else if meta.is_file() {
                let file = Entry::from(InputFile::new(base, entry.path(), &meta));
                let name = names::file_name(&file.name).to_owned();
                if names::unpacked(&name) != name {
                    folder.archives.push(file.clone());
                }
                folder.names.insert(file.identity, name.clone());
                folder.files.insert(name, file);
            }
        }
        folder.archives.sort_by_key(|file| file.modified);
        subfolders.sort();
        folder.subfolders = subfolders.into_iter().rev().map(|(_, path)| path).collect();
        folder
    }

    pub fn with_identity(&self, identity: Identity) -> Option<&Entry> {
        self.files.get(self.names.get(&identity)?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub fn starting_with<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Entry> {
        let files = self.files.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        files.take_while(move |(name, _)| name.starts_with(start)).map(|(_, file)| file)
    }

    /// The files whose names begin as `name` does, less its ending.
    pub fn relatives<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.starting_with(names::stem(name))
    }

    /// The archives that were written in that epoch second or later.
    pub fn archives_since(&self, second: i64) -> &[Entry] {
        &self.archives[self.archives.partition_point(|file| file.modified.0 < second)..]
    }
}

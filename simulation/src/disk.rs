//! A disk that fills up, fails, and loses what was not synced when its power is cut.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use wasmill_engine::storage::{Storage, StoredFile, is_shared_file};

use crate::world::World;

/// A file's content.
#[derive(Default)]
pub struct File {
    pub bytes: Vec<u8>,
    synced: Vec<u8>,
    /// Whether the engine has emptied it, to take a checkpoint back.
    is_withdrawn: bool,
    has_lost_writes: bool,
}

impl File {
    pub fn sync(&mut self) {
        if !self.has_lost_writes {
            self.synced.clone_from(&self.bytes);
        }
    }

    /// An append may be kept in part. Any other change is kept or lost whole.
    pub fn cut_power(&mut self, rng: &mut Rng) {
        if self.bytes.starts_with(&self.synced) {
            self.bytes.truncate(rng.usize(self.synced.len()..=self.bytes.len()));
        } else if rng.bool() {
            self.bytes.clone_from(&self.synced);
        }
        self.has_lost_writes = false;
        self.sync();
    }
}

/// A change to the names in one folder, made at one stroke: each name gets a file, or none.
type Change = Vec<(PathBuf, Option<usize>)>;

#[derive(Default)]
pub struct Disk {
    files: Vec<File>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    unsynced: Vec<Change>,
    /// How many more writes fail for lack of space.
    pub full_for: u32,
    /// How many operations succeed before one fails, and how many then fail in a row.
    pub error_after: Option<(u32, u32)>,
    /// Whether an operation has failed since this was last cleared.
    pub has_failed: bool,
}

fn apply(change: &Change, names: &mut BTreeMap<PathBuf, usize>) {
    for (path, file) in change {
        match file {
            Some(file) => names.insert(path.clone(), *file),
            None => names.remove(path),
        };
    }
}

impl Disk {
    /// Any of the changes to a folder since its last sync may be kept, whatever their order.
    pub fn cut_power(&mut self, rng: &mut Rng) {
        for change in self.unsynced.drain(..).filter(|_| rng.bool()) {
            apply(&change, &mut self.synced_names);
        }
        self.names.clone_from(&self.synced_names);
        self.files.iter_mut().for_each(|file| file.cut_power(rng));
    }

    /// Whether every checkpoint in `dir` is one that the engine took back and could not remove.
    pub fn has_only_withdrawn(&self, dir: &str) -> bool {
        let is_checkpoint = |path: &Path| {
            path.strip_prefix(dir).is_ok_and(|name| !is_shared_file(&name.to_string_lossy()))
        };
        let mut files = self.names.iter().filter(|(path, _)| is_checkpoint(path)).peekable();
        files.peek().is_some() && files.all(|(_, file)| self.files[*file].is_withdrawn)
    }

    fn change(&mut self, change: Change) {
        apply(&change, &mut self.names);
        self.unsynced.push(change);
    }

    fn sync_folder(&mut self, dir: &Path) {
        for change in self.unsynced.extract_if(.., |change| change[0].0.parent() == Some(dir)) {
            apply(&change, &mut self.synced_names);
        }
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn fail(&mut self, error: io::Error) -> io::Result<()> {
        self.has_failed = true;
        Err(error)
    }

    pub fn take_space(&mut self) -> io::Result<()> {
        let Some(left) = self.full_for.checked_sub(1) else { return Ok(()) };
        self.full_for = left;
        self.fail(ErrorKind::StorageFull.into())
    }

    pub fn fail_if_due(&mut self) -> io::Result<()> {
        match &mut self.error_after {
            None | Some((_, 0)) => return Ok(()),
            Some((0, errors)) => *errors -= 1,
            Some((successes, _)) => {
                *successes -= 1;
                return Ok(());
            }
        }
        self.fail(io::Error::other("input/output error"))
    }
}

/// The world's disk, as the engine sees it.
#[derive(Clone)]
pub struct SimulatedStorage(pub Arc<World>);

struct OpenFile(SimulatedStorage, usize);

impl SimulatedStorage {
    /// Makes a change, which takes long enough for tasks to run, and for the process to die.
    fn operate<T>(&self, operation: impl FnOnce(&mut Disk) -> io::Result<T>) -> io::Result<T> {
        self.0.run_meanwhile();
        if !self.0.survives_write() {
            return Err(io::Error::other("the process is dead"));
        }
        let mut disk = self.0.disk.lock();
        disk.fail_if_due()?;
        operation(&mut disk)
    }
}

impl Storage for SimulatedStorage {
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Send>> {
        self.sync_folder(dir).map(|()| Box::new(()) as _)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let disk = self.0.disk.lock();
        if disk.names.contains_key(dir) {
            return Err(ErrorKind::NotADirectory.into());
        }
        let names = disk.names.keys().filter_map(|path| path.strip_prefix(dir).ok());
        Ok(names.map(|name| name.display().to_string()).collect())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let disk = self.0.disk.lock();
        Ok(disk.files[disk.find(path)?].bytes.len() as u64)
    }

    fn read(&self, path: &Path, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let (disk, start) = (self.0.disk.lock(), offset as usize);
        let bytes = disk.files[disk.find(path)?].bytes.get(start..start + len);
        bytes.map(Vec::from).ok_or(ErrorKind::UnexpectedEof.into())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn StoredFile>> {
        self.operate(|disk| {
            let file = disk.find(path).unwrap_or(disk.files.len());
            if file == disk.files.len() {
                disk.files.push(File::default());
                disk.change(vec![(path.to_owned(), Some(file))]);
            }
            disk.files[file].bytes.clear();
            Ok(Box::new(OpenFile(self.clone(), file)) as _)
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate(|disk| {
            let file = disk.find(from)?;
            disk.change(vec![(from.to_owned(), None), (to.to_owned(), Some(file))]);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.operate(|disk| disk.find(path).map(|_| disk.change(vec![(path.to_owned(), None)])))
    }

    /// As on Linux, a sync that fails may drop what was written, and the next one succeed.
    fn sync_file(&self, path: &Path) -> io::Result<()> {
        let synced = self.operate(|disk| disk.find(path).map(|file| disk.files[file].sync()));
        let mut disk = self.0.disk.lock();
        if let (Err(_), Ok(file), false) = (&synced, disk.find(path), self.0.is_dead()) {
            disk.files[file].has_lost_writes = true;
        }
        synced
    }

    fn sync_folder(&self, dir: &Path) -> io::Result<()> {
        self.operate(|disk| {
            disk.sync_folder(dir);
            Ok(())
        })
    }
}

impl Write for OpenFile {
    /// It often takes only part of the bytes, so that a kill can tear the file.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.0.0.random(|rng| rng.usize(1..=4 * bytes.len().max(1))));
        self.0.operate(|disk| {
            disk.take_space()?;
            disk.files[self.1].bytes.extend_from_slice(&bytes[..len]);
            Ok(len)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StoredFile for OpenFile {
    fn sync(&mut self) -> io::Result<()> {
        self.0.operate(|disk| {
            disk.files[self.1].sync();
            Ok(())
        })
    }

    fn truncate(&mut self) -> io::Result<()> {
        self.0.operate(|disk| {
            disk.files[self.1].bytes.clear();
            disk.files[self.1].is_withdrawn = true;
            Ok(())
        })
    }
}

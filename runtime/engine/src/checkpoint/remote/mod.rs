//! Checkpoint folders in an object store.
//!
//! Tasks and workers read and write only local copies. The supervisor downloads the files of the
//! checkpoint that it restores, and uploads new files where it would sync them on a disk.

mod fence;
mod folder;
mod mirror;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use fence::Record;
use folder::RemoteFolder;
pub use mirror::Mirror;
use parking_lot::Mutex;

use super::shared_files::partial_module;
use super::store::PARTIAL;
use crate::state::Machine;
use crate::storage::{ObjectStore, Storage, StoredFile, is_remote, is_shared_file};

/// The machine's own files, and those of an object store.
///
/// A remote folder's [lock](Storage::lock) keeps out only this process. A job takes the folder from
/// another with its first change that is not to a shared file. From then on the other's checkpoints
/// fail with [`ErrorKind::WouldBlock`].
pub struct RemoteStorage {
    objects: Arc<dyn ObjectStore>,
    mirror: Arc<Mirror>,
    locked: Mutex<BTreeMap<PathBuf, Weak<RemoteFolder>>>,
}

impl RemoteStorage {
    pub(crate) fn new(objects: Arc<dyn ObjectStore>, mirror: Arc<Mirror>) -> Self {
        RemoteStorage { objects, mirror, locked: Mutex::default() }
    }

    /// One that has its copies in a temporary folder, until it is dropped.
    pub fn temporary(objects: Arc<dyn ObjectStore>) -> Arc<dyn Storage> {
        let machine = Arc::new(Machine::new(std::env::temp_dir(), 0));
        Arc::new(RemoteStorage::new(objects, Arc::new(Mirror::new(machine, None))))
    }

    fn locked(&self, dir: &Path) -> Option<Arc<RemoteFolder>> {
        self.locked.lock().get(dir)?.upgrade()
    }

    /// The folder and the name of a file that is to be changed, or `None` for a local one.
    fn remote<'a>(&self, path: &'a Path) -> io::Result<Option<(Arc<RemoteFolder>, &'a str)>> {
        if !is_remote(path) {
            return Ok(None);
        }
        let folder = path.parent().and_then(|dir| self.locked(dir));
        let found = folder.zip(path.file_name().and_then(|name| name.to_str()));
        found.map(Some).ok_or_else(|| io::Error::other("its folder is not locked"))
    }

    /// Makes sure that a remote file has its copy.
    fn fetch(&self, path: &Path) -> io::Result<()> {
        if is_remote(path) && self.mirror.size(path).is_err() {
            self.mirror.fill(path, |copy| self.objects.download(path, copy))?;
        }
        Ok(())
    }
}

/// Whether a file is written under this name only to be renamed.
fn is_partial(name: &str) -> bool {
    name == PARTIAL || name == partial_module()
}

impl Storage for RemoteStorage {
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Send>> {
        if !is_remote(dir) {
            return self.mirror.lock(dir);
        } else if self.locked(dir).is_some() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let folder = RemoteFolder::open(self.objects.clone(), dir, self.mirror.local(dir)?)?;
        let (folder, mut locked) = (Arc::new(folder), self.locked.lock());
        if locked.get(dir).is_some_and(|other| other.strong_count() > 0) {
            return Err(ErrorKind::WouldBlock.into());
        }
        locked.insert(dir.to_owned(), Arc::downgrade(&folder));
        Ok(Box::new(Lock(folder)))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        if !is_remote(dir) {
            return self.mirror.list(dir);
        } else if let Some(folder) = self.locked(dir) {
            return folder.list();
        } else if dir.extension().is_some_and(|it| it == "wmc" || it == "wmr") {
            return Err(ErrorKind::NotADirectory.into());
        }
        let mut names = self.objects.list(dir)?;
        let (record, _) = Record::read(&*self.objects, dir)?;
        names.retain(|name| record.admits(name));
        Ok(names)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.fetch(path).and_then(|()| self.mirror.size(path))
    }

    fn read(&self, path: &Path, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.fetch(path).and_then(|()| self.mirror.read(path, offset, len))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn StoredFile>> {
        let Some((folder, name)) = self.remote(path)? else { return self.mirror.create(path) };
        let copy = File::create(folder.local.join(name))?;
        Ok(Box::new(RemoteFile { copy, folder: Arc::downgrade(&folder), name: name.to_owned() }))
    }

    fn create_empty(&self, path: &Path) -> io::Result<()> {
        let mut file = self.create(path)?;
        if is_remote(path) { file.sync() } else { Ok(()) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match self.remote(from)?.zip(self.remote(to)?) {
            None => self.mirror.rename(from, to),
            Some((_, (folder, name))) if is_shared_file(name) => {
                self.mirror.rename(from, to).map(|()| folder.want(name))
            }
            Some(((folder, from), (_, to))) => folder.publish(from, to),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let Some((folder, name)) = self.remote(path)? else { return self.mirror.remove(path) };
        if !is_shared_file(name) && !is_partial(name) {
            folder.claim()?;
        }
        folder.remove(name)
    }

    /// A shared file goes up with the checkpoint that needs it, which can be tried again after an
    /// outage.
    fn sync_file(&self, path: &Path) -> io::Result<()> {
        let Some((folder, name)) = self.remote(path)? else { return self.mirror.sync_file(path) };
        if is_shared_file(name) {
            return self.fetch(path).map(|()| folder.want(name));
        }
        if folder.is_stored(name) { Ok(()) } else { folder.save(name) }
    }

    fn sync_folder(&self, dir: &Path) -> io::Result<()> {
        match is_remote(dir) {
            true => self.locked(dir).ok_or(ErrorKind::NotFound)?.sync(),
            false => self.mirror.sync_folder(dir),
        }
    }
}

/// The copies of a folder's files go with its lock.
struct Lock(Arc<RemoteFolder>);

impl Drop for Lock {
    fn drop(&mut self) {
        // A folder below it may be another lock's. What remains goes with the scratch folder.
        for entry in fs::read_dir(&self.0.local).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path());
        }
    }
}

struct RemoteFile {
    copy: File,
    folder: Weak<RemoteFolder>,
    name: String,
}

impl Write for RemoteFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.copy.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.copy.flush()
    }
}

impl StoredFile for RemoteFile {
    fn sync(&mut self) -> io::Result<()> {
        let folder = self.folder.upgrade().ok_or(ErrorKind::NotFound)?;
        if is_partial(&self.name) { Ok(()) } else { folder.save(&self.name) }
    }

    /// Another job may have read the object already.
    fn truncate(&mut self) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

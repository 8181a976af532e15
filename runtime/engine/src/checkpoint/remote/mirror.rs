//! Local copies of the files in an object store. They are all that tasks and workers touch.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::state::{Folder, Resources};
use crate::storage::{FileSystem, Storage, StoredFile, is_remote};

/// The machine's own files, with a URL standing for its copy in a scratch folder.
pub struct Mirror {
    resources: Arc<dyn Resources>,
    /// It is made on first use.
    root: Mutex<Option<Folder>>,
}

impl Mirror {
    /// A worker shares the `root` of its parent.
    pub(crate) fn new(resources: Arc<dyn Resources>, root: Option<PathBuf>) -> Self {
        Mirror { resources, root: Mutex::new(root.map(|root| Box::new(root) as Folder)) }
    }

    /// The scratch folder, if there is one yet.
    pub(crate) fn root(&self) -> Option<PathBuf> {
        self.root.lock().as_ref().map(|root| (**root).as_ref().to_owned())
    }

    /// Removes all copies.
    pub(crate) fn clear(&self) {
        self.root.lock().take();
    }

    /// Where `path` is on this machine.
    pub(super) fn local(&self, path: &Path) -> io::Result<PathBuf> {
        if is_remote(path) { Ok(self.make_root()?.join(path)) } else { Ok(path.to_owned()) }
    }

    fn make_root(&self) -> io::Result<PathBuf> {
        let mut root = self.root.lock();
        let root = match &mut *root {
            Some(root) => root,
            none => none.insert(self.resources.scratch_folder().map_err(|cause| {
                let place = self.resources.place().display();
                io::Error::other(format!("cannot keep a copy in {place}: {cause}"))
            })?),
        };
        Ok((**root).as_ref().to_owned())
    }

    /// Makes the copy of `url` from what `write` gives, whole or not at all.
    pub(super) fn fill(
        &self,
        url: &Path,
        write: impl FnOnce(&mut fs::File) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.make_root()?)?;
        write(file.as_file_mut())?;
        let copy = self.local(url)?;
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(file.persist(copy).map(drop)?)
    }
}

impl Storage for Mirror {
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Send>> {
        FileSystem.lock(&self.local(dir)?)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        FileSystem.list(&self.local(dir)?)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        FileSystem.size(&self.local(path)?)
    }

    fn read(&self, path: &Path, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        FileSystem.read(&self.local(path)?, offset, len)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn StoredFile>> {
        FileSystem.create(&self.local(path)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        FileSystem.rename(&self.local(from)?, &self.local(to)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        FileSystem.remove(&self.local(path)?)
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        FileSystem.sync_file(&self.local(path)?)
    }

    fn sync_folder(&self, dir: &Path) -> io::Result<()> {
        FileSystem.sync_folder(&self.local(dir)?)
    }
}

//! A remote folder that this process writes to.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use parking_lot::Mutex;

use super::fence::Fence;
use crate::checkpoint::store::checkpoint_id;
use crate::storage::{FileSystem, ObjectStore, Storage};

/// How many files are uploaded at a time.
const MAX_UPLOADS: usize = 4;
/// A larger file, such as a savepoint, goes up in parts, and those take no condition.
const MAX_CONDITIONAL: u64 = 16 << 20;

/// Its files are written to their local copies, and uploaded once they have to be durable.
pub struct RemoteFolder {
    objects: Arc<dyn ObjectStore>,
    url: PathBuf,
    /// Where the copies are.
    pub local: PathBuf,
    fence: Mutex<Fence>,
    /// Tasks take this lock, so it is never held during a request.
    names: Mutex<Names>,
}

#[derive(Default)]
struct Names {
    /// What the object store has.
    stored: BTreeSet<String>,
    /// The shared files that it must have before it gets a checkpoint.
    wanted: BTreeSet<String>,
    /// A checkpoint that it has, and that the fence may not name yet.
    in_doubt: Option<u64>,
}

impl RemoteFolder {
    pub fn open(objects: Arc<dyn ObjectStore>, url: &Path, local: PathBuf) -> io::Result<Self> {
        let fence = Mutex::new(Fence::open(objects.clone(), url)?);
        fs::create_dir_all(&local)?;
        let folder =
            RemoteFolder { objects, url: url.into(), local, fence, names: Mutex::default() };
        folder.refresh().map(|()| folder)
    }

    fn refresh(&self) -> io::Result<()> {
        let record = self.fence.lock().record().clone();
        let listed = self.objects.list(&self.url)?;
        self.names.lock().stored = listed.into_iter().filter(|name| record.admits(name)).collect();
        Ok(())
    }

    pub fn list(&self) -> io::Result<Vec<String>> {
        let mut names = self.names.lock().stored.clone();
        names.extend(FileSystem.list(&self.local)?);
        Ok(names.into_iter().collect())
    }

    /// Takes the folder from its last owner, if this run has not yet.
    pub fn claim(&self) -> io::Result<()> {
        let newest = self.names.lock().stored.iter().filter_map(|name| checkpoint_id(name)).max();
        let mut fence = self.fence.lock();
        if fence.is_claimed() { Ok(()) } else { fence.advance(newest.or(Some(0))) }
    }

    /// Has a shared file uploaded before the next checkpoint is, unless that has been done.
    pub fn want(&self, name: &str) {
        self.names.lock().wanted.insert(name.to_owned());
    }

    pub fn is_stored(&self, name: &str) -> bool {
        self.names.lock().stored.contains(name)
    }

    fn upload(&self, name: &str) -> io::Result<()> {
        self.objects.upload(&self.url.join(name), &mut File::open(self.local.join(name))?)?;
        self.names.lock().stored.insert(name.to_owned());
        Ok(())
    }

    fn upload_wanted(&self) -> io::Result<()> {
        let names = self.names.lock();
        let missing = Vec::from_iter(names.wanted.difference(&names.stored).cloned());
        drop(names);
        let (threads, queue) = (missing.len().min(MAX_UPLOADS), Mutex::new(missing));
        let next = || queue.lock().pop();
        let work = || std::iter::from_fn(next).try_for_each(|name| self.upload(&name));
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().name("upload".into()).spawn_scoped(scope, work);
            let helpers = (1..threads).map(spawn).collect::<io::Result<Vec<_>>>()?;
            work()?;
            helpers.into_iter().try_for_each(|it| it.join().expect("an upload does not panic"))
        })
    }

    /// Gives a file its final name, and uploads it after all that it may refer to.
    pub fn publish(&self, from: &str, to: &str) -> io::Result<()> {
        self.claim()?;
        // A lifecycle rule may have removed an old file that is still in use.
        self.refresh()?;
        self.upload_wanted()?;
        self.put_as_owner(from, to)?;
        fs::rename(self.local.join(from), self.local.join(to))?;
        let mut names = self.names.lock();
        names.in_doubt = checkpoint_id(to).or(names.in_doubt);
        Ok(())
    }

    /// Makes the checkpoint that was published last count.
    pub fn sync(&self) -> io::Result<()> {
        let mut fence = self.fence.lock();
        let Some(id) = self.names.lock().in_doubt else { return Ok(()) };
        fence.advance(Some(id))?;
        self.names.lock().in_doubt.take_if(|it| *it == id);
        Ok(())
    }

    /// Uploads a file that is no part of a checkpoint, so that any later owner finds it.
    pub fn save(&self, name: &str) -> io::Result<()> {
        self.claim()?;
        self.put_as_owner(name, name)?;
        self.fence.lock().advance(None)
    }

    /// It replaces what this or an earlier owner has left, and not what a later one has written.
    fn put_as_owner(&self, from: &str, to: &str) -> io::Result<()> {
        let (path, url) = (self.local.join(from), self.url.join(to));
        if path.metadata()?.len() > MAX_CONDITIONAL {
            self.fence.lock().verify()?;
            self.objects.upload(&url, &mut File::open(&path)?)?;
        } else {
            let bytes = Bytes::from(fs::read(path)?);
            match self.objects.put_if(&url, None, bytes.clone()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let (_, version) = self.objects.get(&url)?;
                    self.fence.lock().verify()?;
                    let replaced = self.objects.put_if(&url, Some(&version), bytes);
                    replaced.or_else(|error| self.fence.lock().verify().and(Err(error)))?
                }
                outcome => outcome?,
            };
        }
        self.names.lock().stored.insert(to.to_owned());
        Ok(())
    }

    /// It makes no request for a file that was never uploaded.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        let mut names = self.names.lock();
        if names.in_doubt.is_some() && names.in_doubt == checkpoint_id(name) {
            return Err(io::Error::other("another job may have resumed from it"));
        }
        names.wanted.remove(name);
        let is_stored = names.stored.contains(name);
        drop(names);
        if is_stored {
            self.objects.delete(&self.url.join(name))?;
            self.names.lock().stored.remove(name);
        }
        match fs::remove_file(self.local.join(name)) {
            Err(error) if is_stored && error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

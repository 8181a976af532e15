//! The disk, behind an interface so that a simulation can fill it and cut its power.

mod handle;
mod objects;
pub(crate) mod raw_bytes;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

pub use handle::{Handle, HandleReader, HandleWriter, SharedFiles, StoredBytes, is_shared_file};
pub(crate) use handle::{Hashed, shared_file_name};
pub use objects::{ObjectStore, is_remote};

/// The file source knows a checkpoint folder by this name, and does not read it.
pub const LOCK: &str = "wasmill.lock";
/// It knows a folder of state on disk by how its name begins.
pub const SCRATCH_PREFIX: &str = "wasmill-state-";

/// Folders of files. A power cut may undo whatever has not been synced: the content of a file, and
/// any name that was added to a folder or taken out of it.
///
/// ```
/// use std::io::Write;
/// use wasmill_engine::storage::{FileSystem, Storage};
///
/// # fn main() -> std::io::Result<()> {
/// # let dir = std::env::temp_dir().join(format!("wasmill-storage-{}", std::process::id()));
/// let _lock = FileSystem.lock(&dir)?;
/// let mut file = FileSystem.create(&dir.join("draft"))?;
/// file.write_all(b"state")?;
/// file.sync()?;
/// FileSystem.rename(&dir.join("draft"), &dir.join("final"))?;
/// FileSystem.sync_folder(&dir)?;
/// assert_eq!(FileSystem.read(&dir.join("final"), 1, 4)?, b"tate");
/// # std::fs::remove_dir_all(dir) }
/// ```
pub trait Storage: Send + Sync {
    /// Makes a folder, syncs it and the way to it, and holds it until the result is dropped. It
    /// fails with [`io::ErrorKind::WouldBlock`] if another job holds it.
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Send>>;

    /// The names in a folder. It fails with [`io::ErrorKind::NotADirectory`] for a file.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    /// A file's length.
    fn size(&self, path: &Path) -> io::Result<u64>;

    /// Exactly `len` bytes of a file, from `offset` on.
    fn read(&self, path: &Path, offset: u64, len: usize) -> io::Result<Vec<u8>>;

    /// An empty file, in place of any that has this name.
    fn create(&self, path: &Path) -> io::Result<Box<dyn StoredFile>>;

    /// The same for a file that stays empty, and that a power cut may undo.
    fn create_empty(&self, path: &Path) -> io::Result<()> {
        self.create(path).map(drop)
    }

    /// Renames a file within its folder, at one stroke.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the content of a file durable, whoever has written it.
    fn sync_file(&self, path: &Path) -> io::Result<()>;

    /// Makes a folder's names durable.
    fn sync_folder(&self, dir: &Path) -> io::Result<()>;
}

/// A file of a [`Storage`] that is being written.
pub trait StoredFile: Write + Send {
    /// Makes its content durable.
    fn sync(&mut self) -> io::Result<()>;

    /// Starts to write its content to the disk, so that a later sync has less to wait for.
    fn write_back(&mut self) {}

    /// Empties it.
    fn truncate(&mut self) -> io::Result<()>;
}

/// The machine's own files.
pub struct FileSystem;

impl Storage for FileSystem {
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Send>> {
        fs::create_dir_all(dir)?;
        let lock = File::create(dir.join(LOCK))?;
        lock.try_lock()?;
        sync_folders(dir)?;
        Ok(Box::new(lock))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(path.metadata()?.len())
    }

    fn read(&self, path: &Path, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        File::open(path)?.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn StoredFile>> {
        Ok(Box::new(File::create(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn sync_folder(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }
}

impl StoredFile for File {
    #[cfg(target_os = "linux")]
    fn write_back(&mut self) {
        use std::os::fd::AsRawFd;
        // SAFETY: the call is given no memory. It does not wait, so a failure is left for the sync.
        unsafe { libc::sync_file_range(self.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_all()
    }

    fn truncate(&mut self) -> io::Result<()> {
        self.set_len(0)
    }
}

/// Whether a job holds the [lock](Storage::lock) of one of the machine's folders.
pub(crate) fn is_locked(dir: &Path) -> bool {
    File::open(dir.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Syncs `dir`, and each folder above it on the same file system. Any of them may be new, if not
/// from this run then from one that was killed before it could sync them.
pub fn sync_folders(dir: &Path) -> io::Result<()> {
    let dir = dir.canonicalize()?;
    let device = dir.metadata()?.dev();
    for folder in dir.ancestors() {
        match File::open(folder) {
            Ok(folder) if folder.metadata()?.dev() != device => break,
            Ok(folder) => folder.sync_all()?,
            // One that cannot be read was not made by a job.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

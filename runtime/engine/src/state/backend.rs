//! What the stores of one process share: a budget of memory, a disk, and threads.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, LazyLock, OnceLock};

use tempfile::TempDir;

use super::disk::{DiskStore, Lsm, LsmCaches};
use super::{Result, StateError};
use crate::storage::{FileSystem, LOCK, SCRATCH_PREFIX, SharedFiles, Storage};

/// A piece of background work.
pub type Job = Box<dyn FnOnce() + Send>;

/// A folder that is removed when this is dropped.
pub type Folder = Box<dyn AsRef<Path> + Send + Sync>;

/// Runs jobs in the background, one after the other.
pub trait Executor: Send {
    /// It may block while earlier jobs are waiting, which bounds the memory that they hold.
    fn submit(&mut self, job: Job);

    /// Blocks until all jobs have run.
    fn wait(&mut self);
}

/// What state needs of the machine. A simulation brings its own.
pub trait Resources: Send + Sync {
    /// One for each store.
    fn executor(&self) -> io::Result<Box<dyn Executor>>;

    /// An empty one.
    fn open_disk(&self) -> io::Result<Box<dyn DiskStore>>;

    /// An empty one.
    fn scratch_folder(&self) -> io::Result<Folder>;

    /// Where those two are made, for messages.
    fn place(&self) -> &Path;
}

/// One store's share of the process.
#[derive(Clone)]
pub struct Backend {
    limit: usize,
    storage: Arc<dyn Storage>,
    /// `None` in a job without checkpoints.
    files: Option<SharedFiles>,
    /// `None` where all stays in memory, on the caller's thread.
    resources: Option<Arc<dyn Resources>>,
}

/// One with no budget and no disk, for a test.
impl Default for Backend {
    fn default() -> Self {
        Backend {
            limit: usize::MAX / 4,
            storage: Arc::new(FileSystem),
            files: None,
            resources: None,
        }
    }
}

impl Backend {
    /// For each of a job's keyed `subtasks`, which have `memory` between them.
    ///
    /// Three eighths of it are for rows. Sorting those on their way to the disk takes up to a
    /// quarter, the disk's block cache another, and changelogs the rest.
    pub fn new(
        memory: usize,
        subtasks: usize,
        storage: Arc<dyn Storage>,
        files: Option<SharedFiles>,
        resources: Arc<dyn Resources>,
    ) -> Self {
        let limit = memory / 8 * 3 / subtasks.max(1);
        Backend { limit, storage, files, resources: Some(resources) }
    }

    /// The memory for rows.
    #[inline]
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    /// The memory for rows on their way to the disk.
    pub(super) fn max_spilling(&self) -> usize {
        self.limit / 4 * 3
    }

    /// The memory for one batch of a changelog, which may have three.
    #[inline]
    pub(super) fn max_logged(&self) -> usize {
        (self.limit / 9).min(64 << 20)
    }

    /// A smaller segment is not worth a file and a sync.
    pub(super) fn max_inline(&self) -> usize {
        (self.limit / 16).min(16 << 10)
    }

    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.storage
    }

    pub fn files(&self) -> Option<&SharedFiles> {
        self.files.as_ref()
    }

    pub(super) fn executor(&self) -> io::Result<Box<dyn Executor>> {
        self.resources.as_ref().map_or_else(|| Ok(Box::new(Inline) as _), |it| it.executor())
    }

    pub(super) fn open_disk(&self) -> Result<Box<dyn DiskStore>> {
        let resources = self.resources.as_ref().expect("only a budget makes rows spill");
        resources.open_disk().map_err(|cause| self.disk_error(cause))
    }

    pub(super) fn scratch_files(&self) -> io::Result<Option<(Folder, SharedFiles)>> {
        let Some(resources) = &self.resources else { return Ok(None) };
        let folder = resources.scratch_folder()?;
        let dir = (*folder).as_ref().to_owned();
        Ok(Some((folder, SharedFiles::new(self.storage.clone(), dir, "state".into()))))
    }

    #[cold]
    pub(super) fn disk_error(&self, cause: io::Error) -> Box<StateError> {
        let place = self.resources.as_ref().map_or(Path::new(""), |it| it.place()).display();
        let doing = format!("the state is past `[state] memory`, and cannot be kept in {place}");
        StateError::new(doing, cause)
    }
}

struct Inline;

impl Executor for Inline {
    fn submit(&mut self, job: Job) {
        job();
    }

    fn wait(&mut self) {}
}

/// A thread, with room for one job beside the one that it runs.
struct Thread(SyncSender<Job>);

impl Executor for Thread {
    fn submit(&mut self, job: Job) {
        self.0.send(job).expect("no job has panicked");
    }

    fn wait(&mut self) {
        let (done, wait) = mpsc::channel::<()>();
        // Either way `done` is dropped, which ends the wait.
        let _ = self.0.send(Box::new(move || drop(done)));
        let _ = wait.recv();
    }
}

/// The machine's own threads and disk.
pub struct Machine {
    dir: PathBuf,
    memory: usize,
    caches: OnceLock<LsmCaches>,
}

/// Its lock tells it from one that a killed job has left.
struct ScratchFolder {
    dir: TempDir,
    _lock: File,
}

impl AsRef<Path> for ScratchFolder {
    fn as_ref(&self) -> &Path {
        self.dir.path()
    }
}

impl Machine {
    /// For a process that keeps state in `dir`, past `memory`. It removes what killed jobs left there.
    pub fn new(dir: PathBuf, memory: usize) -> Self {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX)
                && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
            {
                // It may be another user's.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Machine { dir, memory, caches: OnceLock::new() }
    }

    /// Fails if state could not be kept in `dir`. It leaves nothing behind.
    pub fn check(dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        tempfile::tempfile_in(dir.ancestors().find(|it| it.exists()).unwrap_or(&dir)).map(drop)
    }

    /// A quarter of the memory that the machine, or else the container, has.
    pub fn default_budget() -> usize {
        static BUDGET: LazyLock<u64> =
            LazyLock::new(|| total_memory().map_or(1 << 30, |it| it / 4));
        *BUDGET as usize
    }
}

fn total_memory() -> Option<u64> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
    let (mut system, own) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let (which, what) = (ProcessesToUpdate::Some(&[own]), ProcessRefreshKind::nothing());
    system.refresh_processes_specifics(which, false, what.without_tasks());
    let limits = [system.cgroup_limits(), system.process(own).and_then(|it| it.cgroup_limits())];
    let limits = limits.into_iter().flatten().map(|it| it.total_memory);
    limits.chain([system.total_memory()]).filter(|bytes| *bytes > 0).min()
}

impl Resources for Machine {
    fn executor(&self) -> io::Result<Box<dyn Executor>> {
        let (jobs, queued) = mpsc::sync_channel::<Job>(1);
        let thread = std::thread::Builder::new().name("changelog".into());
        thread.spawn(move || queued.into_iter().for_each(|job| job()))?;
        Ok(Box::new(Thread(jobs)))
    }

    fn open_disk(&self) -> io::Result<Box<dyn DiskStore>> {
        let caches = self.caches.get_or_init(|| LsmCaches::new(self.memory / 4));
        Ok(Box::new(Lsm::open(self.scratch_folder()?, caches)?))
    }

    fn scratch_folder(&self) -> io::Result<Folder> {
        use std::os::unix::fs::PermissionsExt;
        fs::create_dir_all(&self.dir)?;
        let dir = tempfile::Builder::new()
            .prefix(SCRATCH_PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(&self.dir)?;
        // It gets its name once it is locked, so that no other job takes it for a leftover.
        let lock = tempfile::NamedTempFile::new_in(&dir)?;
        lock.as_file().try_lock()?;
        let _lock = lock.persist(dir.path().join(LOCK))?;
        Ok(Box::new(ScratchFolder { dir, _lock }))
    }

    fn place(&self) -> &Path {
        &self.dir
    }
}

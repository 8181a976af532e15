//! A folder of checkpoints.

use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::shared_files::Registry;
use super::{Checkpoint, FormatError};
use crate::storage::{Handle, Storage};
use crate::{Error, Result};

/// How many checkpoints a folder keeps.
pub const KEEP: usize = 3;
pub(super) const PARTIAL: &str = "partial.tmp";
/// Present once a job has delivered everything in its terminal checkpoint.
const FINISHED: &str = "finished";

/// A job's own folder, locked while this lives.
pub struct Store {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    _lock: Box<dyn Send>,
}

/// Why a checkpoint was not written.
pub struct WriteError {
    pub cause: io::Error,
    /// Its file, if the disk has refused to take that back, so that a resume may find it.
    pub remains: Option<PathBuf>,
}

impl From<io::Error> for WriteError {
    fn from(cause: io::Error) -> Self {
        WriteError { cause, remains: None }
    }
}

/// The id of the checkpoint that has this file name.
pub(super) fn checkpoint_id(name: &str) -> Option<u64> {
    name.strip_prefix("checkpoint-")?.strip_suffix(".wmc")?.parse().ok()
}

/// The checkpoints in `dir`, oldest first.
pub(super) fn list(storage: &dyn Storage, dir: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let checkpoint = |name: String| Some((checkpoint_id(&name)?, dir.join(name)));
    let mut found: Vec<_> = storage.list(dir)?.into_iter().filter_map(checkpoint).collect();
    found.sort();
    Ok(found)
}

/// The newest whole checkpoint in a folder, or the one in a file.
///
/// It passes over damaged ones. That cannot repeat committed output, because an exactly-once sink
/// refuses a checkpoint that its target is ahead of.
pub fn latest(storage: &Arc<dyn Storage>, path: &Path) -> Result<Option<(Checkpoint, PathBuf)>> {
    let reading = |path: &Path| Error::io(format!("cannot read the checkpoint {}", path.display()));
    let candidates = match list(&**storage, path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => vec![(0, path.to_owned())],
        listed => listed.map_err(reading(path))?,
    };
    let mut damaged = Vec::new();
    for (_, file) in candidates.into_iter().rev() {
        match Checkpoint::read(storage, &file) {
            Ok(checkpoint) => {
                for damage in damaged {
                    tracing::warn!("cannot use {damage}; trying {}", file.display());
                }
                return Ok(Some((checkpoint, file)));
            }
            Err(FormatError::Io(cause)) => return Err(reading(&file)(cause)),
            Err(error @ (FormatError::Damaged(_) | FormatError::Incomplete { .. })) => {
                damaged.push(format!("{}: {error}", file.display()))
            }
            Err(error) => {
                return Err(Error::Refused(format!("cannot restore {}: {error}", file.display())));
            }
        }
    }
    if damaged.is_empty() {
        return Ok(None);
    }
    Err(Error::cannot_resume(format!("cannot restore {}", damaged.join("; nor ")), None))
}

/// A checkpoint from just before a module's swap, which outlasts the newer ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RestorePoint {
    pub id: u64,
    /// A hash of the module's name, which may be any text.
    module: u64,
}

impl RestorePoint {
    pub fn new(id: u64, module: &str) -> Self {
        RestorePoint { id, module: xxh3_64(module.as_bytes()) }
    }

    pub fn is_of(self, module: &str) -> bool {
        self == RestorePoint::new(self.id, module)
    }

    fn path(self, dir: &Path) -> PathBuf {
        dir.join(format!("restore-point-{:08}-{:016x}.wmr", self.id, self.module))
    }

    fn list(storage: &dyn Storage, dir: &Path) -> io::Result<Vec<Self>> {
        let parse = |name: String| {
            let rest = name.strip_prefix("restore-point-")?.strip_suffix(".wmr")?;
            let (id, module) = rest.split_once('-')?;
            Some(RestorePoint {
                id: id.parse().ok()?,
                module: u64::from_str_radix(module, 16).ok()?,
            })
        };
        Ok(storage.list(dir)?.into_iter().filter_map(parse).collect())
    }
}

/// The newest restore point in `dir` that is `wanted`.
pub fn restore_point(
    storage: &Arc<dyn Storage>,
    dir: &Path,
    wanted: impl Fn(&RestorePoint) -> bool,
) -> Result<Option<Checkpoint>> {
    let points = RestorePoint::list(&**storage, dir).map_err(unusable(dir))?;
    let Some(path) = points.into_iter().filter(wanted).max().map(|it| it.path(dir)) else {
        return Ok(None);
    };
    let unreadable = |error| Error::Refused(format!("cannot use {}: {error}", path.display()));
    Checkpoint::read(storage, &path).map(Some).map_err(unreadable)
}

/// Whether the job in `dir` has delivered everything in its terminal checkpoint.
pub fn is_finished(storage: &dyn Storage, dir: &Path) -> bool {
    storage.size(&dir.join(FINISHED)).is_ok()
}

impl Store {
    /// A run that was killed may have renamed a checkpoint and not synced the folder. Output is
    /// about to be committed on the strength of it, so this syncs.
    pub fn open(storage: &Arc<dyn Storage>, dir: &Path) -> Result<Self> {
        let lock = storage.lock(dir).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => Error::Refused(format!(
                "the checkpoint folder {} is locked: another job is running with it",
                dir.display()
            )),
            _ => unusable(dir)(error),
        })?;
        let store = Store { storage: storage.clone(), dir: dir.to_owned(), _lock: lock };
        if store.remove_if_there(PARTIAL)? {
            tracing::info!("removed {}, a half-written checkpoint", dir.join(PARTIAL).display());
        }
        Ok(store)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn list(&self) -> Result<Vec<(u64, PathBuf)>> {
        list(&*self.storage, &self.dir).map_err(unusable(&self.dir))
    }

    fn remove_if_there(&self, name: &str) -> Result<bool> {
        match self.storage.remove(&self.dir.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(unusable(&self.dir)),
        }
    }

    /// An id above all in the folder, damaged ones included.
    pub fn next_id(&self) -> Result<u64> {
        match self.list()?.last() {
            None => Ok(1),
            Some((id, _)) if *id <= u64::MAX / 2 => Ok(id + 1),
            Some((_, path)) => Err(Error::Refused(format!(
                "{} has so high a number that later checkpoints would run out of numbers; rename it",
                path.display()
            ))),
        }
    }

    /// Writes, syncs and renames, so that a crash leaves the whole checkpoint or none of it.
    /// Without `shared` files it is all in one.
    pub fn write(
        &self,
        checkpoint: &Checkpoint,
        shared: Option<&mut Registry>,
    ) -> Result<PathBuf, WriteError> {
        self.write_to(
            self.dir.join(format!("checkpoint-{:08}.wmc", checkpoint.id)),
            checkpoint,
            shared,
        )
    }

    pub fn write_restore_point(
        &self,
        point: RestorePoint,
        checkpoint: &Checkpoint,
        shared: Option<&mut Registry>,
    ) -> Result {
        let written = self.write_to(point.path(&self.dir), checkpoint, shared);
        written.map(drop).map_err(|error| unusable(&self.dir)(error.cause))
    }

    /// Once this returns, no power cut brings them back.
    pub fn remove_restore_points(&self, is_spare: impl Fn(&RestorePoint) -> bool) -> Result {
        let remove = || {
            let mut spare = RestorePoint::list(&*self.storage, &self.dir)?;
            spare.retain(is_spare);
            spare.iter().try_for_each(|point| self.storage.remove(&point.path(&self.dir)))?;
            if spare.is_empty() { Ok(()) } else { self.storage.sync_folder(&self.dir) }
        };
        remove().map_err(unusable(&self.dir))
    }

    fn write_to(
        &self,
        path: PathBuf,
        checkpoint: &Checkpoint,
        mut shared: Option<&mut Registry>,
    ) -> Result<PathBuf, WriteError> {
        let (storage, partial) = (&self.storage, self.dir.join(PARTIAL));
        let renamed = storage.create(&partial).and_then(|mut file| {
            let (out, dir) =
                (BufWriter::with_capacity(1 << 20, &mut file), shared.as_ref().map(|_| &*self.dir));
            checkpoint.write(out, storage, dir, |bytes| match &mut shared {
                Some(shared) => shared.share(bytes),
                None => Ok(Handle::Inline(bytes.clone())),
            })?;
            file.sync()?;
            shared.map_or(Ok(()), Registry::sync_names)?;
            storage.rename(&partial, &path).map(|()| file)
        });
        // On a full disk this gives the space back.
        let mut file = renamed.inspect_err(|_| drop(storage.remove(&partial)))?;
        let Err(cause) = storage.sync_folder(&self.dir) else { return Ok(path) };

        // In a folder that does not sync, a power cut may undo the removal.
        let is_emptied = file.truncate().and_then(|()| file.sync()).is_ok();
        let _ = storage.remove(&path);
        Err(WriteError { cause, remains: (!is_emptied).then_some(path) })
    }

    /// Removes all but the last few checkpoints, all before the id `first`, and the files that only
    /// those needed.
    pub fn prune(&self, first: u64, shared: &mut Registry) -> io::Result<()> {
        let points = RestorePoint::list(&*self.storage, &self.dir)?;
        let mut kept: Vec<_> = points.into_iter().map(|point| point.path(&self.dir)).collect();
        for (age, (id, path)) in list(&*self.storage, &self.dir)?.into_iter().rev().enumerate() {
            if age < KEEP && id >= first { kept.push(path) } else { self.storage.remove(&path)? }
        }
        shared.collect_garbage(&kept)
    }

    /// Removes every checkpoint, oldest first, so that a crash cannot uncover an earlier one.
    pub fn clear(&self) -> Result {
        let removed = self.list()?.iter().try_for_each(|(_, path)| self.storage.remove(path));
        removed.and_then(|()| self.storage.sync_folder(&self.dir)).map_err(unusable(&self.dir))
    }

    pub fn set_finished(&self, finished: bool) -> Result {
        if !finished {
            return self.remove_if_there(FINISHED).map(drop);
        }
        let failed = Error::io(format!("cannot write to {}", self.dir.display()));
        self.storage.create_empty(&self.dir.join(FINISHED)).map_err(failed)
    }
}

fn unusable(dir: &Path) -> impl FnOnce(io::Error) -> Error {
    Error::io(format!("cannot use the checkpoint folder {}", dir.display()))
}

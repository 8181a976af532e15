//! A folder of checkpoints.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{Checkpoint, FormatError};
use crate::{Error, Result};

const KEEP: usize = 3;
/// The file source knows a checkpoint folder by this name, and does not read it.
const LOCK: &str = "wasmill.lock";
const PARTIAL: &str = "partial.tmp";
/// Present once a job has delivered everything in its terminal checkpoint.
const FINISHED: &str = "finished";

/// A job's own folder, locked while this lives.
pub struct Store {
    dir: PathBuf,
    _lock: File,
}

/// The checkpoints in `dir`, oldest first.
fn list(dir: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        let id = name
            .and_then(|name| name.strip_prefix("checkpoint-")?.strip_suffix(".wmc")?.parse().ok());
        found.extend(id.map(|id| (id, path)));
    }
    found.sort();
    Ok(found)
}

/// The newest whole checkpoint in a folder, or the one in a file.
///
/// It passes over damaged ones. That cannot repeat committed output, because an exactly-once sink
/// refuses a checkpoint that its target is ahead of.
pub fn latest(path: &Path) -> Result<Option<(Checkpoint, PathBuf)>> {
    let reading = |path: &Path| Error::io(format!("cannot read the checkpoint {}", path.display()));
    let candidates = if path.is_file() {
        vec![(0, path.to_owned())]
    } else {
        list(path).map_err(reading(path))?
    };
    let mut damaged = Vec::new();
    for (_, file) in candidates.into_iter().rev() {
        match Checkpoint::read(fs::read(&file).map_err(reading(&file))?.into()) {
            Ok(checkpoint) => {
                for damage in damaged {
                    tracing::warn!("cannot use {damage}; trying {}", file.display());
                }
                return Ok(Some((checkpoint, file)));
            }
            Err(error @ FormatError::Damaged(_)) => {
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
    Err(Error::Refused(format!(
        "cannot restore {}\nhelp: `--fresh` starts the job anew",
        damaged.join("; nor ")
    )))
}

pub fn file_of(dir: &Path, id: u64) -> PathBuf {
    dir.join(format!("checkpoint-{id:08}.wmc"))
}

/// Writes, syncs and renames, so that a crash leaves the whole checkpoint or none of it.
pub fn write(dir: &Path, checkpoint: &Checkpoint) -> io::Result<()> {
    let partial = dir.join(PARTIAL);
    let written = File::create(&partial).and_then(|file| {
        checkpoint.write(BufWriter::with_capacity(1 << 20, &file))?;
        file.sync_all()?;
        fs::rename(&partial, file_of(dir, checkpoint.id))?;
        sync_folder(dir)
    });
    if written.is_err() {
        // On a full disk this gives the space back.
        let _ = fs::remove_file(partial);
    }
    written
}

fn sync_folder(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

fn remove_if_there(path: &Path) -> io::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true),
    }
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self> {
        let opening = || Error::io(format!("cannot use the checkpoint folder {}", dir.display()));
        let lock = fs::create_dir_all(dir)
            .and_then(|()| File::create(dir.join(LOCK)))
            .map_err(opening())?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => opening()(error),
            TryLockError::WouldBlock => Error::Refused(format!(
                "the checkpoint folder {} is locked: another job is running with it",
                dir.display()
            )),
        })?;
        if remove_if_there(&dir.join(PARTIAL)).map_err(opening())? {
            tracing::info!("removed {}, a half-written checkpoint", dir.join(PARTIAL).display());
        }
        // A run that was killed may have renamed a checkpoint and not synced the folder, and the
        // folder may be new. Output is about to be committed on the strength of both.
        sync_folder(dir).map_err(opening())?;
        // The folder above need not be readable.
        let _ = sync_folder(&dir.join(".."));
        Ok(Store { dir: dir.to_owned(), _lock: lock })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// An id above all in the folder, damaged ones included.
    pub fn next_id(&self) -> io::Result<u64> {
        Ok(list(&self.dir)?.last().map_or(1, |(id, _)| id.saturating_add(1)))
    }

    /// Adds a checkpoint, and removes all but the last few, and all before the id `first`.
    pub fn add(&self, checkpoint: &Checkpoint, first: u64) -> io::Result<()> {
        write(&self.dir, checkpoint)?;
        // The checkpoint stands even if the old ones cannot be removed.
        let old = list(&self.dir).unwrap_or_default();
        for (age, (id, path)) in old.into_iter().rev().enumerate() {
            if (age >= KEEP || id < first)
                && let Err(error) = fs::remove_file(&path)
            {
                tracing::warn!("cannot remove {}: {error}", path.display());
            }
        }
        Ok(())
    }

    /// Removes every checkpoint, oldest first, so that a crash cannot uncover an earlier one.
    pub fn clear(&self) -> io::Result<()> {
        list(&self.dir)?.into_iter().try_for_each(|(_, path)| fs::remove_file(path))?;
        sync_folder(&self.dir)
    }

    pub fn is_finished(&self) -> bool {
        self.dir.join(FINISHED).exists()
    }

    pub fn set_finished(&self, finished: bool) -> io::Result<()> {
        let marker = self.dir.join(FINISHED);
        if finished { File::create(marker).map(drop) } else { remove_if_there(&marker).map(drop) }
    }
}

//! Lets one job at a time complete checkpoints in a remote folder, with no lease to wait for.
//!
//! The folder's lock object names its owner and its newest checkpoint, and is only ever replaced by
//! compare-and-swap. A checkpoint counts once the lock names it. So a job that takes the folder over
//! has seen all that count, and the former owner can add none.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::checkpoint::store::checkpoint_id;
use crate::storage::{LOCK, ObjectStore};

const VERSION: u32 = 1;
/// How often a write may lose against that of a job which does not take the folder.
const MAX_ATTEMPTS: usize = 10;

/// What the lock object holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// One run of a job.
    owner: Option<String>,
    /// Checkpoints with a higher id do not count. All do in a folder that no job has owned.
    checkpoint: Option<u64>,
    /// How often an owner has changed the folder.
    changes: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// It makes each write's version differ.
    nonce: String,
    #[serde(flatten)]
    record: Record,
}

fn random() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

impl Record {
    /// That of `dir`, and the object's version.
    pub fn read(objects: &dyn ObjectStore, dir: &Path) -> io::Result<(Self, Option<String>)> {
        match objects.get(&dir.join(LOCK)) {
            Ok((bytes, version)) => Ok((Record::decode(&bytes)?, Some(version))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((Record::default(), None)),
            Err(error) => Err(error),
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        match serde_json::from_slice(bytes) {
            Ok(Stored { version: VERSION, record, .. }) => Ok(record),
            // The folder is a copy of a local one.
            _ if bytes.is_empty() => Ok(Record::default()),
            _ => Err(io::Error::other(format!("its {LOCK} is damaged, or from a later release"))),
        }
    }

    /// Whether the object `name` is part of the folder.
    pub fn admits(&self, name: &str) -> bool {
        checkpoint_id(name).zip(self.checkpoint).is_none_or(|(id, newest)| id <= newest)
    }
}

/// One run's view of the lock object. It fails with [`ErrorKind::WouldBlock`] once another job has
/// the folder.
pub struct Fence {
    objects: Arc<dyn ObjectStore>,
    dir: PathBuf,
    run: String,
    seen: Record,
    version: Option<String>,
}

impl Fence {
    /// Reads the lock, and leaves the folder to its owner, since this job may yet refuse to start.
    pub fn open(objects: Arc<dyn ObjectStore>, dir: &Path) -> io::Result<Self> {
        let (seen, version) = Default::default();
        let mut fence = Fence { objects, dir: dir.to_owned(), run: random(), seen, version };
        for _ in 0..MAX_ATTEMPTS {
            (fence.seen, fence.version) = Record::read(&*fence.objects, dir)?;
            // This voids a write that a killed owner has left on its way.
            if fence.try_write(fence.seen.clone())? {
                return fence.check_store().map(|()| fence);
            }
        }
        Err(ErrorKind::WouldBlock.into())
    }

    fn check_store(&mut self) -> io::Result<()> {
        let version = self.version.replace("0".repeat(32));
        if self.try_write(self.seen.clone())? {
            let why =
                "its server ignores `If-Match` on a write, so two jobs could not be kept apart";
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
        self.version = version;
        Ok(())
    }

    pub fn record(&self) -> &Record {
        &self.seen
    }

    pub fn is_claimed(&self) -> bool {
        self.seen.owner.as_ref() == Some(&self.run)
    }

    /// Makes this run the owner, and a `checkpoint` the newest that counts. A job that has read the
    /// folder before this can no longer take it.
    pub fn advance(&mut self, checkpoint: Option<u64>) -> io::Result<()> {
        for _ in 0..MAX_ATTEMPTS {
            // After a write whose answer was lost, the lock may be ahead of what was seen.
            let record = Record {
                owner: Some(self.run.clone()),
                checkpoint: checkpoint.or(self.seen.checkpoint),
                changes: self.seen.changes.wrapping_add(1),
            };
            if self.try_write(record)? {
                return Ok(());
            }
            self.verify()?;
        }
        Err(io::Error::other(format!("other jobs keep writing its {LOCK}")))
    }

    /// Fails if another job has taken the folder, or changed it.
    pub fn verify(&mut self) -> io::Result<()> {
        let (now, version) = Record::read(&*self.objects, &self.dir)?;
        if now == self.seen || now.owner.as_ref() == Some(&self.run) {
            (self.seen, self.version) = (now, version);
            return Ok(());
        }
        let why = match (&now.owner, self.is_claimed()) {
            (None, _) => format!("its {LOCK} has been removed"),
            (Some(_), true) => "another job has taken it over".to_owned(),
            (Some(_), false) => "another job is running with it".to_owned(),
        };
        Err(io::Error::new(ErrorKind::WouldBlock, why))
    }

    /// Returns whether the lock was still at the version that was seen last.
    fn try_write(&mut self, record: Record) -> io::Result<bool> {
        let stored = Stored { version: VERSION, nonce: random(), record };
        let bytes = serde_json::to_vec(&stored)?.into();
        match self.objects.put_if(&self.dir.join(LOCK), self.version.as_deref(), bytes) {
            Ok(version) => (self.seen, self.version) = (stored.record, Some(version)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

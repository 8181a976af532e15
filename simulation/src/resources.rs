//! Background threads that the scheduler runs, and a store for spilled state on the world's disk.

use std::collections::BTreeMap;
use std::io;
use std::ops::{Bound, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wasmill_engine::job::{Blob, DiskRows, DiskStore, Executor, Folder, Job, Resources, RowKey};

use crate::world::{Actor, World};

pub struct SimulatedResources {
    world: Arc<World>,
    /// How many executors and folders it has made.
    count: AtomicUsize,
}

impl SimulatedResources {
    pub fn new(world: &Arc<World>) -> Self {
        SimulatedResources { world: world.clone(), count: AtomicUsize::new(0) }
    }
}

impl Resources for SimulatedResources {
    fn executor(&self) -> io::Result<Box<dyn Executor>> {
        let actor = Actor::Changelog(self.count.fetch_add(1, Relaxed));
        Ok(Box::new(SimulatedExecutor(self.world.clone(), actor)))
    }

    fn open_disk(&self) -> io::Result<Box<dyn DiskStore>> {
        self.world.note("stores that spilled");
        Ok(Box::new(SimulatedDisk(self.world.clone(), BTreeMap::new())))
    }

    fn scratch_folder(&self) -> io::Result<Folder> {
        Ok(Box::new(PathBuf::from(format!("scratch-{}", self.count.fetch_add(1, Relaxed)))))
    }

    fn place(&self) -> &Path {
        Path::new("scratch")
    }
}

struct SimulatedExecutor(Arc<World>, Actor);

impl Executor for SimulatedExecutor {
    fn submit(&mut self, job: Job) {
        self.0.enqueue(self.1, job);
    }

    fn wait(&mut self) {
        self.0.drain(self.1);
    }
}

/// Nothing has to outlast its process, so it only shares the disk's failures.
struct SimulatedDisk(Arc<World>, BTreeMap<RowKey, Blob>);

impl DiskStore for SimulatedDisk {
    fn get(&self, key: &[u8]) -> io::Result<Option<Blob>> {
        self.0.disk.lock().fail_if_due().map(|()| self.1.get(key).cloned())
    }

    fn scan(&self, range: Range<&[u8]>) -> DiskRows {
        if let Err(error) = self.0.disk.lock().fail_if_due() {
            return Box::new(std::iter::once(Err(error)));
        }
        let rows =
            self.1.range::<[u8], _>((Bound::Included(range.start), Bound::Excluded(range.end)));
        Box::new(
            rows.map(|(key, value)| Ok((key.clone(), value.clone())))
                .collect::<Vec<_>>()
                .into_iter(),
        )
    }

    fn ingest(
        &mut self,
        rows: &mut dyn Iterator<Item = (&[u8], Option<Vec<u8>>)>,
    ) -> io::Result<()> {
        self.0.disk.lock().take_space()?;
        for (key, value) in rows {
            match value {
                Some(value) => self.1.insert(RowKey::new(key), Blob::new(&value)),
                None => self.1.remove(key),
            };
        }
        Ok(())
    }
}

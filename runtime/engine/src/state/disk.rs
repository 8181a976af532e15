//! Where rows go that do not fit in memory. No checkpoint depends on it, and a restore makes it anew.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use lsm_tree::compaction::Leveled;
use lsm_tree::config::{BlockSizePolicy, PinningPolicy, RestartIntervalPolicy};
use lsm_tree::{AbstractTree, AnyTree, Cache, Config, DescriptorTable, Guard, SeqNo};

use super::row::{Row, RowKey};
use super::{Blob, Folder};

/// Rows in the order of their keys, from either end.
pub type DiskRows = Box<dyn DoubleEndedIterator<Item = io::Result<Row>>>;

/// An ordered table on disk, which one subtask owns.
pub trait DiskStore: Send {
    /// The value of a row.
    fn get(&self, key: &[u8]) -> io::Result<Option<Blob>>;

    /// The rows in `range`, as they are now.
    fn scan(&self, range: Range<&[u8]>) -> DiskRows;

    /// Sets and removes rows, whose keys ascend.
    fn ingest(
        &mut self,
        rows: &mut dyn Iterator<Item = (&[u8], Option<Vec<u8>>)>,
    ) -> io::Result<()>;
}

/// A read may have to look into each batch that no compaction has merged yet. With this many, the
/// next batch waits.
const MAX_UNMERGED: usize = 8;
/// Only the newest version of a row is ever read.
const NEWEST: SeqNo = SeqNo::MAX;

/// The block cache and the open files, which all trees of a process share.
pub struct LsmCaches(Arc<Cache>, Arc<DescriptorTable>);

impl LsmCaches {
    pub fn new(memory: usize) -> Self {
        let blocks = Cache::with_capacity_bytes(memory as u64);
        LsmCaches(Arc::new(blocks), Arc::new(DescriptorTable::new(256)))
    }
}

/// A log-structured merge tree. Rows come in large sorted batches, so its memtable is not used.
pub struct Lsm {
    tree: AnyTree,
    /// The bytes of the largest batch so far.
    batch: u64,
    compaction: Option<JoinHandle<io::Result<()>>>,
    /// Last, so that it is removed once the tree is closed.
    _folder: Folder,
}

fn to_io(error: lsm_tree::Error) -> io::Error {
    match error {
        lsm_tree::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}

impl Lsm {
    pub fn open(folder: Folder, caches: &LsmCaches) -> io::Result<Self> {
        // Indexes and filters are cut up and left to the cache, so that they count towards the budget.
        let config = Config::new((*folder).as_ref(), Default::default(), Default::default())
            .use_cache(caches.0.clone())
            .use_descriptor_table(Some(caches.1.clone()))
            .data_block_size_policy(BlockSizePolicy::all(2 << 10))
            .data_block_restart_interval_policy(RestartIntervalPolicy::all(8))
            .index_block_partitioning_policy(PinningPolicy::all(true))
            .filter_block_partitioning_policy(PinningPolicy::all(true));
        Ok(Lsm { tree: config.open().map_err(to_io)?, batch: 0, compaction: None, _folder: folder })
    }

    fn join_compaction(&mut self) -> io::Result<()> {
        let panicked = |_| Err(io::Error::other("a compaction panicked"));
        self.compaction.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(panicked))
    }
}

/// Compacts until a step changes nothing.
fn compact(tree: &AnyTree, batch: u64) -> io::Result<()> {
    // Every few batches rewrite the first level, so its size must follow theirs.
    let table = (2 * batch).clamp(1 << 20, 256 << 20);
    let strategy = Arc::new(Leveled::default().with_table_target_size(table));
    let shape = || (0..7).map(|level| tree.level_table_count(level)).collect::<Vec<_>>();
    loop {
        let before = shape();
        tree.compact(strategy.clone(), NEWEST).map_err(to_io)?;
        if shape() == before {
            return Ok(());
        }
    }
}

impl DiskStore for Lsm {
    fn get(&self, key: &[u8]) -> io::Result<Option<Blob>> {
        Ok(self.tree.get(key, NEWEST).map_err(to_io)?.map(|value| Blob::new(&value)))
    }

    fn scan(&self, range: Range<&[u8]>) -> DiskRows {
        Box::new(self.tree.range(range, NEWEST, None).map(|row| {
            let (key, value) = row.into_inner().map_err(to_io)?;
            Ok((RowKey::new(&key), Blob::new(&value)))
        }))
    }

    fn ingest(
        &mut self,
        rows: &mut dyn Iterator<Item = (&[u8], Option<Vec<u8>>)>,
    ) -> io::Result<()> {
        let mut ingestion = self.tree.ingestion().map_err(to_io)?;
        let mut bytes = 0;
        for (key, value) in rows {
            bytes += key.len() + value.as_ref().map_or(0, Vec::len);
            match value {
                Some(value) => ingestion.write(key, value).map_err(to_io)?,
                None => ingestion.write_tombstone(key).map_err(to_io)?,
            }
        }
        ingestion.finish().map_err(to_io)?;
        self.batch = self.batch.max(bytes as u64);
        let is_behind = self.tree.l0_run_count() >= MAX_UNMERGED;
        if is_behind || self.compaction.as_ref().is_none_or(JoinHandle::is_finished) {
            self.join_compaction()?;
            let (tree, batch) = (self.tree.clone(), self.batch);
            let thread = thread::Builder::new().name("compact".into());
            self.compaction = Some(thread.spawn(move || compact(&tree, batch))?);
        }
        Ok(())
    }
}

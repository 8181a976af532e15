//! One subtask's rows, in the order of their keys.

use std::ops::Range;

use wasmill_abi::Frame;

use super::batch::{Batch, Change};
use super::changelog::Changelog;
use super::gaps::Gaps;
use super::memtable::Memtable;
use super::named::Census;
use super::row::{self, Meta, Row, RowKey, Value, table};
use super::{Backend, Blob, DiskStore, Result, Ttl, entry};
use crate::storage::Handle;

const ROW_MEMORY: usize = Memtable::<Slot>::ROW_MEMORY;

struct Slot {
    /// `None` hides the disk's row.
    value: Option<Blob>,
    /// Whether the disk may have the row.
    is_on_disk: bool,
}

fn change((key, slot): &(RowKey, Slot)) -> (&RowKey, Option<&Blob>) {
    (key, slot.value.as_ref())
}

pub struct Store {
    backend: Backend,
    /// The rows that are newer than the disk's.
    memtable: Memtable<Slot>,
    memory: usize,
    /// The memory of the caches in front of it, when it was last told.
    cached: usize,
    disk: Option<Box<dyn DiskStore>>,
    gaps: Gaps,
    /// Rows on their way to the disk.
    spilling: Batch,
    pub(super) changelog: Changelog,
    /// Whether the snapshot that is being taken has to have every row, and not only the changes.
    pub(super) saves_all: bool,
    /// Whether a restore has changed rows, so that they are no longer those of its checkpoint.
    has_diverged: bool,
    /// The watermark and the clock at the restore.
    pub restored_at: (i64, i64),
    pub(super) named: Census,
}

impl Store {
    pub fn new(backend: Backend) -> Self {
        Store {
            changelog: Changelog::new(backend.clone()),
            backend,
            memtable: Memtable::default(),
            memory: 0,
            cached: 0,
            disk: None,
            gaps: Gaps::default(),
            spilling: Batch::default(),
            saves_all: false,
            has_diverged: false,
            restored_at: (i64::MIN, 0),
            named: Census::default(),
        }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Takes another share of the same process.
    pub fn set_backend(&mut self, backend: Backend) {
        self.backend = backend;
    }

    /// Whether a change has to be noted for the next snapshot.
    #[inline(always)]
    pub fn is_logging(&self) -> bool {
        self.changelog.is_active()
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Result<Option<Blob>> {
        match (self.memtable.get(key), &self.disk) {
            (Some(slot), _) => Ok(slot.value.clone()),
            (None, Some(disk)) => disk.get(key).map_err(|cause| self.backend.disk_error(cause)),
            (None, None) => Ok(None),
        }
    }

    /// The rows in `range`.
    pub fn scan(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_> {
        self.gaps.scan(range, false, |range| {
            overlay(self.memtable.scan(range).map(change), self.on_disk(range), false)
        })
    }

    /// Gives `each` the rows in `range` for as long as it asks for more. In memory that copies none.
    #[inline]
    pub fn visit(
        &self,
        range: &Range<RowKey>,
        mut each: impl FnMut(&RowKey, &Blob) -> Result<bool>,
    ) -> Result {
        if self.disk.is_none() {
            for (key, slot) in self.memtable.scan(range) {
                if !slot.value.as_ref().map_or(Ok(true), |value| each(key, value))? {
                    break;
                }
            }
            return Ok(());
        }
        for row in self.scan(range) {
            if !row.and_then(|(key, value)| each(&key, &value))? {
                break;
            }
        }
        Ok(())
    }

    /// The rows in `range`, last first.
    pub fn scan_back(&self, range: &Range<RowKey>) -> impl Iterator<Item = Result<Row>> + use<'_> {
        self.gaps.scan(range, true, |range| {
            overlay(self.memtable.scan_back(range).map(change), self.on_disk(range).rev(), true)
        })
    }

    /// The first few rows in `range`, for a caller that changes the store as it goes through them.
    pub fn page(&self, range: &Range<RowKey>) -> Result<Vec<Row>> {
        let (mut rows, mut room) = (Vec::new(), (self.backend.limit() / 16).min(128 << 10));
        for row in self.scan(range) {
            let (_, value) = rows.push_mut(row?);
            room = room.saturating_sub(ROW_MEMORY + value.heap());
            if room == 0 {
                break;
            }
        }
        Ok(rows)
    }

    fn on_disk(
        &self,
        range: &Range<RowKey>,
    ) -> impl DoubleEndedIterator<Item = Result<Row>> + use<'_> {
        let rows = self.disk.as_ref().map(|disk| disk.scan(&range.start..&range.end));
        rows.into_iter().flatten().map(|row| row.map_err(|cause| self.backend.disk_error(cause)))
    }

    /// Sets a row that may exist.
    pub fn put(&mut self, key: RowKey, value: Blob) -> Result {
        self.write(key, Some(value), false)
    }

    /// Sets a row that does not. If it is removed before it spills, it leaves nothing for a scan
    /// to pass over.
    pub fn insert(&mut self, key: RowKey, value: Blob) -> Result {
        self.write(key, Some(value), true)
    }

    pub fn remove(&mut self, key: RowKey) -> Result {
        self.write(key, None, false)
    }

    fn write(&mut self, key: RowKey, value: Option<Blob>, is_new: bool) -> Result {
        self.log(&key, value.as_deref())?;
        let (key_memory, is_on_disk) = (ROW_MEMORY + key.heap(), self.disk.is_some() && !is_new);
        let memory = |slot: &Slot| key_memory + slot.value.as_ref().map_or(0, Blob::heap);
        match (&value, key[0]) {
            (Some(_), _) => self.gaps.note_row(&key),
            // The other tables are read from where the last scan ended.
            (None, table::ITEMS | table::RECORDS | table::SESSIONS) if is_on_disk => {
                self.gaps.note_removal(&key)
            }
            (None, _) => {}
        }
        self.memtable.update(key, |old| {
            let is_on_disk = old.map_or(is_on_disk, |old| old.is_on_disk);
            let new = (value.is_some() || is_on_disk).then_some(Slot { value, is_on_disk });
            self.memory += new.as_ref().map_or(0, memory);
            self.memory -= old.map_or(0, memory);
            new
        });
        let limit = self.backend.limit();
        if self.memory + self.cached > limit && self.memory > limit / 4 {
            return self.spill(|_| Ok(()));
        }
        Ok(())
    }

    /// Notes a change to a row that only a cache has.
    #[inline]
    pub(super) fn log(&mut self, key: &[u8], value: Option<&[u8]>) -> Result {
        if row::is_saved(key) { self.changelog.log(key, value) } else { Ok(()) }
    }

    /// Whether caches that take `memory` have to give their rows up.
    #[inline]
    pub fn must_evict(&mut self, memory: usize) -> bool {
        self.cached = memory;
        self.memory + memory > self.backend.limit() && memory > self.backend.limit() / 4
    }

    /// Moves the rows in memory to the disk, and after them those that `evict` gives to
    /// [`Self::spill_row`]. Nothing may be read meanwhile.
    pub fn spill(&mut self, evict: impl FnOnce(&mut Store) -> Result) -> Result {
        self.memory = 0;
        for (key, slot) in std::mem::take(&mut self.memtable).into_rows() {
            self.spill_row(|batch| batch.push(&key, slot.value.as_deref()))?;
        }
        evict(self)?;
        self.ingest()
    }

    #[inline]
    pub(super) fn spill_row(&mut self, add: impl FnOnce(&mut Batch)) -> Result {
        add(&mut self.spilling);
        if self.spilling.memory() > self.backend.max_spilling() { self.ingest() } else { Ok(()) }
    }

    fn ingest(&mut self) -> Result {
        let batch = std::mem::take(&mut self.spilling);
        let disk = match &mut self.disk {
            _ if batch.is_empty() => return Ok(()),
            Some(disk) => disk,
            none => none.insert(self.backend.open_disk()?),
        };
        let mut rows = batch.sorted().map(|Change { key, value, tail }| {
            (key, value.map(|value| [value, tail.map_or(&[], |tail| tail)].concat()))
        });
        disk.ingest(&mut rows).map_err(|cause| self.backend.disk_error(cause))
    }

    /// Logs what `save` adds from the caches, and then has the changelog call `done` with the
    /// segments of the state as it is now.
    pub fn snapshot(
        &mut self,
        save: impl FnOnce(&mut Store) -> Result,
        done: impl FnOnce(Result<Vec<Handle>>) + Send + 'static,
    ) -> Result {
        self.saves_all = !self.changelog.is_whole();
        if self.saves_all {
            self.changelog.restart(Vec::new())?;
            // A table at a time, or a gap could reach into one that the caches spill to.
            table::SAVED.into_iter().try_for_each(|table| self.log_table(table))?;
        }
        let saved = save(self);
        self.saves_all = false;
        saved.and_then(|()| self.changelog.snapshot(done))
    }

    fn log_table(&mut self, table: u8) -> Result {
        let mut rest = RowKey::of(table).subtree();
        while let rows @ [.., (last, _)] = &self.page(&rest)?[..] {
            for (key, value) in rows {
                if table != table::VALUES || Value::<Meta>::parse(value)?.state.is_some() {
                    self.changelog.log(key, Some(value))?;
                }
            }
            rest.start = last.next();
        }
        Ok(())
    }

    /// Waits until `done` has been called for every snapshot.
    pub fn wait(&mut self) {
        self.changelog.wait();
    }

    /// When a restored `entry` was written, if there is a `ttl`. One from before the step had that
    /// counts as written at the restore: at its watermark, or by the clock if there is none yet.
    pub fn written(&mut self, entry: Frame<'_>, ttl: Option<Ttl>) -> Option<i64> {
        let ((watermark, clock), written) = (self.restored_at, entry::written(entry));
        self.has_diverged |= written.is_some() != ttl.is_some();
        let ttl = ttl?;
        written.or(Some(ttl.now(None, if watermark > i64::MIN { watermark } else { clock }, clock)))
    }

    /// After a restore of nothing but `segments`: later snapshots go on from those, if they are the
    /// job's own.
    pub fn resume_from(&mut self, segments: &[Handle]) -> Result {
        let Some(files) = self.backend.files().filter(|_| !self.has_diverged) else {
            return Ok(());
        };
        let is_own = |segment: &Handle| match segment {
            Handle::Inline(bytes) => bytes.len() <= self.backend.max_inline(),
            stored => stored.shared_in(files.dir()).is_some(),
        };
        if segments.iter().all(is_own) { self.changelog.restart(segments.to_vec()) } else { Ok(()) }
    }

    /// Makes the next snapshot independent of the earlier ones.
    pub fn forget_snapshots(&mut self) {
        self.changelog.stop();
    }
}

/// The rows of `older`, with the changes in `newer`. Both ascend, or with `descends` both descend.
pub(super) fn overlay<'a>(
    newer: impl Iterator<Item = (&'a RowKey, Option<&'a Blob>)>,
    older: impl Iterator<Item = Result<Row>>,
    descends: bool,
) -> impl Iterator<Item = Result<Row>> {
    let (mut newer, mut older) = (newer.peekable(), older.peekable());
    std::iter::from_fn(move || {
        loop {
            let Some((key, _)) = newer.peek() else { return older.next() };
            match older.peek() {
                Some(Ok((other, _))) if other == *key => drop(older.next()),
                Some(Ok((other, _))) if (other < *key) == descends => {}
                Some(_) => return older.next(),
                None => {}
            }
            if let Some((key, Some(value))) = newer.next() {
                return Some(Ok((key.clone(), value.clone())));
            }
        }
    })
}

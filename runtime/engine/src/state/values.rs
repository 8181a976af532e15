//! One value for each key, and the expiry of that and of the key's named states.

use serde::{Deserialize, Serialize};
use wasmill_abi::Clock;

use super::row::{Fields, Meta, RowKey, table};
use super::{Blob, Cache, Cached, Cell, HashedKey, Queue, Queued, Result, Store, named};

/// A sweep looks at this many keys at most, which is more than one batch can add.
const SWEPT_AT_ONCE: usize = 8192;
/// By the clock, a sweep waits this long for more keys to expire.
const SWEEP_DELAY: i64 = 1000;

/// How long state lasts after its last write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ttl {
    /// In milliseconds.
    pub millis: i64,
    /// What measures them.
    pub clock: Clock,
}

impl Ttl {
    /// The time of an event with this `timestamp`. A late one counts as at the watermark, since
    /// what had expired by then may be gone.
    pub(crate) fn now(self, timestamp: Option<i64>, watermark: i64, clock: i64) -> i64 {
        match self.clock {
            Clock::Event => timestamp.map_or(watermark, |time| time.max(watermark)),
            Clock::Processing => clock,
        }
    }

    /// The first time at which what was `written` then is gone.
    pub(crate) fn expiry(self, written: i64) -> i64 {
        written.saturating_add(self.millis)
    }
}

/// All that is kept for a key, beside its timers and its named states.
#[derive(Clone, Default)]
pub struct KeyState {
    pub cell: Cell,
    written: Option<i64>,
    touched: Option<i64>,
}

impl Cached for KeyState {
    fn from_row(meta: Meta, state: Option<Blob>) -> Self {
        KeyState { cell: Cell::from_row(meta, state), written: meta.written, touched: meta.touched }
    }

    fn meta(&self) -> Meta {
        Meta { count: self.cell.count, written: self.written, touched: self.touched }
    }

    fn state(&self) -> Option<&Blob> {
        self.cell.state()
    }

    fn is_empty(&self) -> bool {
        self.cell.acc.is_none() && self.cell.count == 0 && self.touched.is_none()
    }
}

/// A key, and when all of its state expires unless it has been written since.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Expiry(i64, Blob);

impl Queued for Expiry {
    fn row_key(&self) -> RowKey {
        RowKey::of(table::EXPIRING_KEYS).time(self.0).key(&self.1)
    }

    fn key(&self) -> &Blob {
        &self.1
    }

    fn from_row(key: &[u8], value: &[u8]) -> Result<Self> {
        let mut fields = Fields::of(key);
        Ok(Expiry(fields.time()?, fields.key(value)?))
    }
}

/// A key that has an event expires its state first, so expired state is never seen. Sweeps only free
/// that of the keys that have none.
pub struct Values {
    pub cache: Cache<KeyState>,
    pub ttl: Option<Ttl>,
    expiries: Queue<Expiry>,
    /// Whether a cell's count goes with its value. It does not if it counts timers.
    counts_records: bool,
    len: usize,
    /// Processing time, as the last sweep was told it.
    clock: i64,
}

impl Values {
    pub fn new(ttl: Option<Ttl>, counts_records: bool) -> Self {
        let cache = Cache::new(RowKey::of(table::VALUES), false);
        let expiries = Queue::new(RowKey::of(table::EXPIRING_KEYS));
        Values { cache, ttl, expiries, counts_records, len: 0, clock: 0 }
    }

    /// How many keys have a value.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory(&self) -> usize {
        self.cache.memory() + self.expiries.memory()
    }

    #[inline]
    pub fn cell(&mut self, id: u32) -> &mut Cell {
        &mut self.cache.table[id].cell
    }

    /// The [time of an event](Ttl::now), if there is a `ttl`.
    #[inline]
    pub fn now(&self, timestamp: Option<i64>, watermark: i64) -> Option<i64> {
        self.ttl.map(|ttl| ttl.now(timestamp, watermark, self.clock))
    }

    /// Sets or clears a key's value. `now` is the time of the event.
    #[inline]
    pub fn set(
        &mut self,
        id: u32,
        value: Option<&[u8]>,
        now: Option<i64>,
        store: &mut Store,
    ) -> Result {
        self.cache.mark(id, store);
        let (entry, heap) = (&mut self.cache.table[id], &mut self.cache.heap);
        let Some(value) = value else {
            if let Some(old) = entry.cell.acc.take() {
                (self.len, *heap) = (self.len - 1, *heap - old.heap());
            }
            entry.cell.count = if self.counts_records { 0 } else { entry.cell.count };
            entry.written = None;
            return Ok(());
        };
        self.len += usize::from(Blob::assign(&mut entry.cell.acc, value, heap));
        entry.written = entry.written.max(now);
        self.touch(id, now, store)
    }

    /// Notes that one of a key's states has been written.
    #[inline]
    pub fn touch(&mut self, id: u32, now: Option<i64>, store: &mut Store) -> Result {
        let Some((now, ttl)) = now.zip(self.ttl) else { return Ok(()) };
        let (key, entry) = self.cache.table.slot_mut(id);
        match entry.touched.replace(entry.touched.map_or(now, |before| before.max(now))) {
            Some(_) => Ok(()),
            None => self.expiries.insert(Expiry(ttl.expiry(now), key.clone()), store).map(drop),
        }
    }

    /// Removes what has expired of a key's state by `now`. Returns when more of it next can, even if
    /// it is written now.
    pub fn expire(&mut self, id: u32, now: i64, store: &mut Store) -> Result<i64> {
        let Some(ttl) = self.ttl else { return Ok(i64::MAX) };
        if self.cache.table[id].written.is_some_and(|written| ttl.expiry(written) <= now) {
            self.set(id, None, None, store)?;
        }
        let earliest = named::expire(store, self.cache.table.key(id), |it| ttl.expiry(it) <= now)?;
        let writes = [earliest, self.cache.table[id].written].into_iter().flatten();
        Ok(ttl.expiry(writes.fold(now, i64::min)))
    }

    /// Forgets a key that has nothing.
    #[inline]
    pub fn release(&mut self, id: u32, store: &mut Store) -> Result {
        if self.cache.table[id].is_empty() { self.cache.remove(id, store) } else { Ok(()) }
    }

    /// The same for a key whose states are all gone, even if they have not expired.
    pub fn forget(&mut self, id: u32, store: &mut Store) -> Result {
        self.cache.table[id].touched = None;
        self.release(id, store)
    }

    /// The processing time at which a sweep has work, given the `watermark`.
    pub fn sweep_at(&self, watermark: i64) -> Option<i64> {
        let Expiry(first, _) = self.expiries.first()?;
        match self.ttl?.clock {
            Clock::Processing => Some(first.saturating_add(SWEEP_DELAY)),
            // At the end of input it would only cost time.
            Clock::Event => (*first..i64::MAX).contains(&watermark).then_some(i64::MIN),
        }
    }

    /// Removes some of the keys whose state has all expired. No id may be in use.
    pub fn sweep(&mut self, watermark: i64, clock: i64, store: &mut Store) -> Result {
        self.clock = self.clock.max(clock);
        let Some(ttl) = self.ttl.filter(|_| self.sweep_at(watermark).is_some_and(|at| at <= clock))
        else {
            return Ok(());
        };
        let now = ttl.now(None, watermark, clock);
        for _ in 0..SWEPT_AT_ONCE {
            let Some(due) = self.expiries.first().filter(|it| it.0 <= now).cloned() else { break };
            self.expiries.remove(&due, store)?;
            let id = self.cache.load(HashedKey::from(&*due.1), store)?;
            match self.cache.table[id].touched.map(|touched| ttl.expiry(touched)) {
                Some(later) if later > now => {
                    self.expiries.insert(Expiry(later, due.1), store)?;
                }
                _ => {
                    self.set(id, None, None, store)?;
                    named::discard(store, &due.1, None)?;
                    self.forget(id, store)?;
                }
            }
        }
        Ok(())
    }

    /// The id of a key that is being restored.
    pub fn restore_key(&mut self, key: &[u8], store: &Store) -> Result<u32> {
        let id = self.cache.load(key.into(), store)?;
        self.cache.restore(id, self.cache.table[id].clone());
        Ok(id)
    }

    /// Within [`Store::spill`].
    pub fn evict(&mut self, store: &mut Store) -> Result {
        self.cache.evict(store).and_then(|()| self.expiries.evict(store))
    }

    /// After that.
    pub fn refill(&mut self, store: &Store) -> Result {
        self.expiries.refill(store)
    }
}

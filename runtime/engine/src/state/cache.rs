//! A hash table in front of a store's rows, which writes them back when it has to.

use super::batch::Batch;
use super::row::{LONG_KEY, Meta, RowKey, Value};
use super::{Blob, Digest, HashedKey, KeyTable, Result, Store};

/// A snapshot copies this many entries at a time.
const SAVED_AT_ONCE: usize = 4096;

/// What a [`Cache`] has for a key. By default it is empty, and has no row.
pub trait Cached: Clone + Default + Send + 'static {
    fn from_row(meta: Meta, state: Option<Blob>) -> Self;

    fn meta(&self) -> Meta;

    fn state(&self) -> Option<&Blob>;

    fn is_empty(&self) -> bool {
        self.state().is_none()
    }
}

/// One accumulator.
#[derive(Clone, Default)]
pub struct Cell {
    pub acc: Option<Blob>,
    /// The last run that it had in a call.
    pub run: u32,
    /// As in [`Meta`].
    pub count: u32,
}

impl Cached for Cell {
    fn from_row(meta: Meta, acc: Option<Blob>) -> Self {
        Cell { acc, run: 0, count: meta.count }
    }

    fn meta(&self) -> Meta {
        Meta { count: self.count, ..Meta::default() }
    }

    fn state(&self) -> Option<&Blob> {
        self.acc.as_ref()
    }
}

#[derive(Default)]
struct Bits(Vec<u64>);

impl Bits {
    #[inline(always)]
    fn set(&mut self, id: u32) {
        let word = id as usize / 64;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (id % 64);
    }

    /// Clears a bit, and returns whether it was set.
    fn take(&mut self, id: u32) -> bool {
        let Some(word) = self.0.get_mut(id as usize / 64) else { return false };
        let was_set = *word >> (id % 64) & 1 == 1;
        *word &= !(1 << (id % 64));
        was_set
    }

    fn ids(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.0).flat_map(|(index, word): (u32, _)| {
            let rests =
                std::iter::successors(Some(*word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|rest| *rest != 0).map(move |rest| index * 64 + rest.trailing_zeros())
        })
    }
}

/// The rows whose keys are a prefix and then a record's key. What it has of them is newer than
/// what the store has.
#[derive(Default)]
pub struct Cache<V> {
    pub table: KeyTable<V>,
    /// The memory that the values' states take.
    pub heap: usize,
    prefix: RowKey,
    /// Whether the store may have keys that the table lacks.
    is_partial: bool,
    /// The ids that have changed since the last snapshot.
    changed: Bits,
    /// The ids whose rows the store or a snapshot may have.
    stored: Bits,
}

impl<V: Cached> Cache<V> {
    pub fn new(prefix: RowKey, is_partial: bool) -> Self {
        Cache { prefix, is_partial, ..Cache::default() }
    }

    pub fn prefix(&self) -> &RowKey {
        &self.prefix
    }

    /// Whether a key that the table lacks has to be looked up with [`Self::load`].
    #[inline(always)]
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.table.memory() + self.heap
    }

    /// The key's id. It holds until the key is removed, or the cache is evicted.
    #[inline(always)]
    pub fn load(&mut self, key: HashedKey<'_>, store: &Store) -> Result<u32> {
        let before = self.table.len();
        let id = self.table.intern(key);
        if self.is_partial && self.table.len() > before {
            self.fetch(id, store)?;
        }
        Ok(id)
    }

    /// The same, but a new key shares its bytes with `key`.
    pub fn load_shared(&mut self, key: &Blob, digest: Digest, store: &Store) -> Result<u32> {
        let before = self.table.len();
        let id = self.table.intern_shared(key, digest);
        if self.is_partial && self.table.len() > before {
            self.fetch(id, store)?;
        }
        Ok(id)
    }

    /// Reads the row of a key that is new in the table.
    #[inline(never)]
    fn fetch(&mut self, id: u32, store: &Store) -> Result {
        let Some(row) = store.get(&self.row_key(id))? else { return Ok(()) };
        let Value { meta, state, .. } = Value::parse(&row)?;
        self.restore(id, V::from_row(meta, state.map(Blob::new)));
        Ok(())
    }

    /// Sets a value that the store or a checkpoint has. Returns the one before.
    pub fn restore(&mut self, id: u32, value: V) -> V {
        self.heap += heap(&value);
        self.stored.set(id);
        let old = std::mem::replace(&mut self.table[id], value);
        self.heap -= heap(&old);
        old
    }

    fn row_key(&self, id: u32) -> RowKey {
        self.prefix.clone().key(self.table.key(id))
    }

    /// Notes that a value has changed.
    #[inline(always)]
    pub fn mark(&mut self, id: u32, store: &Store) {
        if store.is_logging() {
            self.changed.set(id);
        }
    }

    pub fn remove(&mut self, id: u32, store: &mut Store) -> Result {
        self.changed.take(id);
        if self.stored.take(id) {
            self.remove_row(id, store)?;
        }
        self.heap -= heap(&self.table[id]);
        self.table.remove(id);
        Ok(())
    }

    fn remove_row(&self, id: u32, store: &mut Store) -> Result {
        match self.is_partial {
            true => store.remove(self.row_key(id)),
            false if store.is_logging() => store.log(&self.row_key(id), None),
            false => Ok(()),
        }
    }

    /// Removes every key of a cache that is not partial.
    pub fn discard(self, store: &mut Store) -> Result {
        self.stored.ids().try_for_each(|id| self.remove_row(id, store))
    }

    /// Logs what has changed. The task only copies the entries, and leaves their encoding to the
    /// changelog's executor.
    pub fn save(&mut self, store: &mut Store) -> Result {
        let (changed, slots) = (std::mem::take(&mut self.changed), self.table.slots());
        let all = 0..if store.saves_all { slots.len() as u32 } else { 0 };
        let mut ids = changed.ids().filter(|_| all.is_empty()).chain(all.clone()).peekable();
        while ids.peek().is_some() {
            let ids: Vec<_> = ids.by_ref().take(SAVED_AT_ONCE).collect();
            ids.iter().for_each(|id| self.table.warm_slot(*id));
            let (mut entries, mut memory) = (Vec::with_capacity(ids.len()), 0);
            for id in ids.into_iter().filter(|id| !slots[*id as usize].1.is_empty()) {
                let (key, value) = entries.push_mut(slots[id as usize].clone());
                memory += 2 * size_of::<(Blob, V)>() + heap(value) + key.heap().min(4 << 10);
                self.stored.set(id);
            }
            let prefix = self.prefix.clone();
            store.changelog.log_later(memory, move |batch| {
                for (key, value) in &entries {
                    match value.state() {
                        Some(_) => add_row(&prefix, key, value, batch),
                        // A restore works out the rest anew, and so would never remove such a row.
                        None => batch.push(&prefix.clone().key(key), None),
                    }
                }
            })?;
        }
        Ok(())
    }

    /// Within [`Store::spill`], moves every entry to the disk.
    pub fn evict(&mut self, store: &mut Store) -> Result {
        if store.is_logging() {
            self.save(store)?;
        }
        let old = std::mem::replace(self, Cache::new(self.prefix.clone(), true));
        let mut entries = old.table.slots().iter().filter(|(_, value)| !value.is_empty());
        entries.try_for_each(|(key, value)| {
            store.spill_row(|batch| add_row(&old.prefix, key, value, batch))
        })
    }

    /// Moves every entry into the store, where a scan finds it.
    pub fn write_back(&mut self, store: &mut Store) -> Result {
        let old = std::mem::replace(self, Cache::new(self.prefix.clone(), true));
        for (key, value) in old.table.slots().iter().filter(|(_, value)| !value.is_empty()) {
            let (state, long_key) = (value.state().map(|it| &**it), super::row::long_key(key));
            let row = Value { meta: value.meta(), state, long_key };
            store.put(old.prefix.clone().key(key), row.to_blob())?;
        }
        Ok(())
    }
}

fn heap(value: &impl Cached) -> usize {
    value.state().map_or(0, Blob::heap)
}

#[inline]
fn add_row(prefix: &RowKey, key: &Blob, value: &impl Cached, batch: &mut Batch) {
    let row = Value { meta: value.meta(), state: value.state().map(|it| &**it), long_key: &[] };
    batch.push_with(
        &prefix.clone().key(key),
        Some(key).filter(|key| key.len() > LONG_KEY),
        |out| {
            row.write(out);
            true
        },
    );
}

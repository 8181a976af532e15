//! A priority queue over a store's rows, for timers and whatever else comes due.

use std::collections::BTreeSet;

use super::row::{RowKey, long_key};
use super::{Blob, Result, Store};

/// An item of a [`Queue`]. Items sort as the keys of their rows do.
pub trait Queued: Clone + Ord {
    fn row_key(&self) -> RowKey;

    /// The record's key that it is for.
    fn key(&self) -> &Blob;

    /// The item of a row, whose value is a [`long_key`].
    fn from_row(key: &[u8], value: &[u8]) -> Result<Self>;
}

/// It has all of its items in memory until it is first evicted. From then on the store has them all,
/// and memory only the first.
pub struct Queue<T> {
    prefix: RowKey,
    /// Never empty unless the queue is.
    front: BTreeSet<T>,
    memory: usize,
    /// Where the rows begin that are not in `front`, if there are any.
    horizon: Option<RowKey>,
    is_in_store: bool,
}

fn memory<T: Queued>(item: &T) -> usize {
    size_of::<T>() * 3 / 2 + item.key().heap()
}

impl<T: Queued> Queue<T> {
    /// The keys of its rows begin with `prefix`.
    pub fn new(prefix: RowKey) -> Self {
        Queue { prefix, front: BTreeSet::new(), memory: 0, horizon: None, is_in_store: false }
    }

    #[inline]
    pub fn first(&self) -> Option<&T> {
        self.front.first()
    }

    /// Its first items.
    pub fn front(&self) -> &BTreeSet<T> {
        &self.front
    }

    /// Whether there may be others behind those.
    pub fn has_more(&self) -> bool {
        self.horizon.is_some()
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The key of its row, if that lies behind the front.
    fn behind(&self, item: &T) -> Option<RowKey> {
        self.horizon.as_ref().and_then(|horizon| Some(item.row_key()).filter(|key| key >= horizon))
    }

    pub fn contains(&self, item: &T, store: &Store) -> Result<bool> {
        match self.behind(item) {
            Some(key) => store.get(&key).map(|row| row.is_some()),
            None => Ok(self.front.contains(item)),
        }
    }

    /// Returns whether it is new.
    pub fn insert(&mut self, item: T, store: &mut Store) -> Result<bool> {
        let behind = self.behind(&item);
        let is_new = match &behind {
            Some(key) => store.get(key)?.is_none(),
            None => self.front.insert(item.clone()),
        };
        if !is_new {
            return Ok(false);
        }
        self.memory += if behind.is_none() { memory(&item) } else { 0 };
        if self.is_in_store {
            store.insert(item.row_key(), Blob::new(long_key(item.key())))?;
        } else if store.is_logging() {
            store.log(&item.row_key(), Some(long_key(item.key())))?;
        }
        Ok(true)
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, item: &T, store: &mut Store) -> Result<bool> {
        if self.front.remove(item) {
            self.memory -= memory(item);
        } else if !self.contains(item, store)? {
            return Ok(false);
        }
        if self.is_in_store {
            store.remove(item.row_key())?;
        } else if store.is_logging() {
            store.log(&item.row_key(), None)?;
        }
        self.refill(store).map(|()| true)
    }

    /// Reads the next items if the front is empty, as it is after [`Self::evict`].
    pub fn refill(&mut self, store: &Store) -> Result {
        let Some(horizon) = self.horizon.take_if(|_| self.front.is_empty()) else { return Ok(()) };
        for (key, value) in store.page(&(horizon..self.prefix.subtree().end))? {
            let item = T::from_row(&key, &value)?;
            self.memory += memory(&item);
            self.front.insert(item);
            self.horizon = Some(key.next());
        }
        Ok(())
    }

    /// Its part in a snapshot. Its changes are logged as they are made.
    pub fn save(&self, store: &mut Store) -> Result {
        if !store.saves_all || self.is_in_store {
            return Ok(());
        }
        self.front
            .iter()
            .try_for_each(|item| store.log(&item.row_key(), Some(long_key(item.key()))))
    }

    /// Within [`Store::spill`], empties the front.
    pub fn evict(&mut self, store: &mut Store) -> Result {
        let (front, was_in_store) = (std::mem::take(&mut self.front), self.is_in_store);
        (self.memory, self.is_in_store) = (0, was_in_store || !front.is_empty());
        for item in front {
            // Long keys sort by their hashes there, so the first item may not have the first row.
            let key = item.row_key();
            if !was_in_store {
                store.spill_row(|batch| batch.push(&key, Some(long_key(item.key()))))?;
            }
            if self.horizon.as_ref().is_none_or(|horizon| key < *horizon) {
                self.horizon = Some(key);
            }
        }
        Ok(())
    }
}

//! The hash table that caches keyed state.
//!
//! A large table costs a record two cache misses, one after the other. It has an index of its own
//! so that [`KeyTable::guess`] can take those of many records at once, which no library's table
//! offers.

use std::ops::{Index, IndexMut};

use super::{Blob, Digest, HashedKey};

/// A bucket holds this, or a key's id in its low bits and the rest of the key's hash above them.
const VACANT: u32 = u32::MAX;

/// Values by key. A key has a small id while it is in the table, so a batch looks each record up
/// once and comes back by id.
#[derive(Default)]
pub struct KeyTable<V> {
    /// Linear probing. The length is a power of two, and at most half is in use.
    buckets: Vec<u32>,
    slots: Vec<(Blob, V)>,
    /// Ids whose keys were removed. Their slots hold default values, under a key that matches none.
    free: Vec<u32>,
    /// The memory that long keys take.
    heap: usize,
}

#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which has no effect on memory and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A table's index, whatever its values.
#[derive(Clone, Copy, Default)]
pub struct Buckets<'a>(&'a [u32]);

impl Buckets<'_> {
    /// Starts loading the bucket that [`KeyTable::guess`] will read.
    #[inline(always)]
    pub fn warm(self, hash: u32) {
        prefetch(self.0.as_ptr().wrapping_add(hash as usize & self.0.len().wrapping_sub(1)));
    }
}

impl<V: Default> KeyTable<V> {
    #[inline(always)]
    pub fn buckets(&self) -> Buckets<'_> {
        Buckets(&self.buckets)
    }

    /// The id that a key with this hash most likely has. It starts loading that slot.
    #[inline(always)]
    pub fn guess(&self, hash: u32) -> u32 {
        let (mask, at) = (self.mask() as u32, hash as usize & self.mask());
        if self.buckets.is_empty() {
            return 0;
        }
        let [home, next] = [at, (at + 1) & self.mask()].map(|at| self.buckets[at]);
        let id = std::hint::select_unpredictable(home ^ hash <= mask, home, next) & mask;
        self.warm_slot(id);
        id
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.buckets.len().wrapping_sub(1)
    }

    /// Starts loading a slot, which may lie across two cache lines. Any id will do.
    #[inline(always)]
    pub fn warm_slot(&self, id: u32) {
        let slot = self.slots.as_ptr().wrapping_add(id as usize);
        prefetch(slot);
        prefetch(slot.wrapping_add(1).wrapping_byte_sub(1));
    }

    #[inline(always)]
    fn probe(&self, key: &HashedKey<'_>) -> Option<u32> {
        let (mask, hash) = (self.mask() as u32, key.digest.hash);
        let mut at = hash & mask;
        loop {
            let bucket = *self.buckets.get(at as usize).filter(|bucket| **bucket != VACANT)?;
            if bucket ^ hash <= mask && key.is(&self.slots[(bucket & mask) as usize].0) {
                return Some(bucket & mask);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.probe(&key.into())
    }

    /// The key's id. A new key gets the default value.
    #[inline(always)]
    pub fn intern<'a>(&mut self, key: impl Into<HashedKey<'a>>) -> u32 {
        let key = key.into();
        match self.slots.get(key.digest.guess as usize) {
            Some((stored, _)) if key.is(stored) => key.digest.guess,
            _ => self.search_or_insert(key),
        }
    }

    #[inline(never)]
    fn search_or_insert(&mut self, key: HashedKey<'_>) -> u32 {
        self.probe(&key).unwrap_or_else(|| self.insert(Blob::new(key.bytes), key.digest.hash))
    }

    /// As [`Self::intern`], but a new key shares its bytes with `key`.
    pub fn intern_shared(&mut self, key: &Blob, digest: Digest) -> u32 {
        let found = self.probe(&HashedKey { bytes: key, digest });
        found.unwrap_or_else(|| self.insert(key.clone(), digest.hash))
    }

    #[inline(always)]
    fn insert(&mut self, key: Blob, hash: u32) -> u32 {
        if (self.len() + 1) * 2 > self.buckets.len() {
            self.grow();
        }
        self.heap += key.heap();
        let id = self.free.pop().unwrap_or(self.slots.len() as u32);
        match self.slots.get_mut(id as usize) {
            Some(slot) => slot.0 = key,
            None => self.slots.push((key, V::default())),
        }
        self.place(hash, id);
        id
    }

    /// The table is as full as it gets, so no slot is free.
    #[cold]
    fn grow(&mut self) {
        let len = (std::mem::take(&mut self.buckets).len() * 2).max(2);
        self.buckets = vec![VACANT; len];
        // Frequent keys come early, and so get the buckets that are tried first.
        (0..self.slots.len() as u32).for_each(|id| self.place(self.hash(id), id));
        // Most windows of a fine grain have one key, and a `Vec` would start with room for four.
        self.slots.reserve_exact((len / 2).saturating_sub(self.slots.len()));
    }

    #[inline]
    fn hash(&self, id: u32) -> u32 {
        HashedKey::from(self.key(id)).digest.hash
    }

    #[inline]
    fn place(&mut self, hash: u32, id: u32) {
        let mask = self.mask();
        let mut at = hash as usize & mask;
        while self.buckets[at] != VACANT {
            at = (at + 1) & mask;
        }
        self.buckets[at] = hash & !(mask as u32) | id;
    }

    pub fn remove(&mut self, id: u32) {
        let mask = self.mask();
        let mut hole = self.hash(id) as usize & mask;
        while self.buckets[hole] & mask as u32 != id {
            if self.buckets[hole] == VACANT {
                return;
            }
            hole = (hole + 1) & mask;
        }
        // Later buckets move back into the hole, unless that would put one before its home.
        let mut at = (hole + 1) & mask;
        while self.buckets[at] != VACANT {
            let home = self.hash(self.buckets[at] & mask as u32) as usize;
            if at.wrapping_sub(home) & mask >= at.wrapping_sub(hole) & mask {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        self.buckets[hole] = VACANT;
        self.heap -= self.slots[id as usize].0.heap();
        self.slots[id as usize] = (Blob::Heap(Default::default()), V::default());
        self.free.push(id);
    }

    pub fn clear(&mut self) {
        // Shrinking too, so that clearing a small plan is not as slow as the largest ever was.
        self.buckets.truncate((self.slots.len() * 4).next_power_of_two());
        self.buckets.fill(VACANT);
        self.slots.clear();
        self.free.clear();
        self.heap = 0;
    }

    /// The memory that it takes, leaving out what its values point to. Slots that have never been
    /// used take none.
    #[inline]
    pub fn memory(&self) -> usize {
        size_of_val(&*self.buckets) + size_of_val(&*self.slots) + self.heap
    }

    #[inline(always)]
    pub fn key(&self, id: u32) -> &[u8] {
        &self.slots[id as usize].0
    }

    #[inline(always)]
    pub fn slot_mut(&mut self, id: u32) -> (&Blob, &mut V) {
        let (key, value) = &mut self.slots[id as usize];
        (key, value)
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Every slot by id, vacant ones too. Without removals that is the order of first appearance.
    pub fn slots(&self) -> &[(Blob, V)] {
        &self.slots
    }
}

impl<V> Index<u32> for KeyTable<V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, id: u32) -> &V {
        &self.slots[id as usize].1
    }
}

impl<V> IndexMut<u32> for KeyTable<V> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut V {
        &mut self.slots[id as usize].1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn agrees_with_a_hash_map_through_inserts_removals_and_clears() {
        let mut rng = fastrand::Rng::with_seed(7);
        let (mut table, mut model) = (KeyTable::<u32>::default(), HashMap::new());
        for step in 0..200_000 {
            // Keys of every length that has a path of its own, which differ in one byte anywhere.
            let mut key = vec![b'a'; rng.usize(0..40)];
            let at = rng.usize(0..40);
            key.get_mut(at).into_iter().for_each(|byte| *byte = rng.u8(b'a'..b'e'));
            assert_eq!(table.find(&key).map(|id| table[id]), model.get(&key).copied());
            match (rng.u32(0..20_000), table.find(&key)) {
                (0, _) => (table.clear(), model.clear()).0,
                (1..8000, Some(id)) => (table.remove(id), model.remove(&key)).0,
                _ => {
                    // A guess may be right, stale, another key's or a freed slot's.
                    let mut hashed = HashedKey::from(&*key);
                    let likely = table.guess(hashed.digest.hash);
                    hashed.digest.guess = if rng.bool() { likely } else { rng.u32(0..300) };
                    let id = table.intern(hashed);
                    table[id] = step;
                    model.insert(key, step);
                }
            }
            assert_eq!(table.len(), model.len());
        }
    }
}

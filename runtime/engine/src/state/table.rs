//! The hash table under all keyed state.
//!
//! A large table costs a record two cache misses, one after the other. It has an index of its own
//! so that [`KeyTable::warm`] can take those of many records at once, which no library's table
//! offers.

use std::ops::{Index, IndexMut};

use super::{Blob, HashedKey};

/// A bucket holds a key's hash and its id, or this.
const VACANT: u64 = u64::MAX;

/// Values by key. A key has a small id while it is in the table, so a batch looks each record up
/// once and comes back by id.
#[derive(Default)]
pub struct KeyTable<V> {
    /// Linear probing. The length is a power of two, and at most half is in use.
    buckets: Vec<u64>,
    slots: Vec<(Blob, V)>,
    /// Ids whose keys were removed. Their slots hold default values.
    free: Vec<u32>,
}

fn hash_of(bucket: u64) -> usize {
    (bucket >> 32) as usize
}

#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which has no effect on memory and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

impl<V: Default> KeyTable<V> {
    /// Starts loading what a lookup of each hash will need. No load waits for another key's.
    #[inline]
    pub fn warm(&self, hashes: &[u32]) {
        const FITS_IN_CACHE: usize = 1 << 10;
        if self.slots.len() < FITS_IN_CACHE {
            return;
        }
        let bucket = |hash: u32, step: usize| {
            &self.buckets[(hash as usize + step) & (self.buckets.len() - 1)]
        };
        hashes.iter().for_each(|hash| prefetch(bucket(*hash, 0)));
        for &hash in hashes {
            let (home, next) = (*bucket(hash, 0), *bucket(hash, 1));
            self.warm_slot(std::hint::select_unpredictable(
                hash_of(home) == hash as usize,
                home,
                next,
            ) as u32);
        }
    }

    /// Starts loading a slot, which may lie across two cache lines. Any id will do.
    #[inline(always)]
    pub fn warm_slot(&self, id: u32) {
        let slot = self.slots.as_ptr().wrapping_add((id as usize).min(self.slots.len()));
        prefetch(slot);
        prefetch(slot.wrapping_add(1).wrapping_byte_sub(1));
    }

    /// The key's id, or else the vacant bucket where it belongs.
    #[inline(always)]
    fn probe(&self, key: HashedKey<'_>) -> Result<u32, usize> {
        let mask = self.buckets.len().wrapping_sub(1);
        let mut at = key.hash as usize & mask;
        loop {
            match self.buckets.get(at) {
                None | Some(&VACANT) => return Err(at),
                Some(&bucket)
                    if hash_of(bucket) == key.hash as usize && key.is(self.key(bucket as u32)) =>
                {
                    return Ok(bucket as u32);
                }
                Some(_) => at = (at + 1) & mask,
            }
        }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.probe(key.into()).ok()
    }

    /// The key's id. A new key gets the default value.
    #[inline(always)]
    pub fn intern<'a>(&mut self, key: impl Into<HashedKey<'a>>) -> u32 {
        let key = key.into();
        self.probe(key).unwrap_or_else(|_| self.insert(key))
    }

    fn insert(&mut self, key: HashedKey<'_>) -> u32 {
        if (self.len() + 1) * 2 > self.buckets.len() {
            let grown = vec![VACANT; (self.buckets.len() * 2).max(2)];
            let old = std::mem::replace(&mut self.buckets, grown);
            old.into_iter()
                .filter(|bucket| *bucket != VACANT)
                .for_each(|bucket| self.place(bucket));
            // Most windows of a fine grain have one key, and a `Vec` would start with room for four.
            self.slots.reserve_exact((self.buckets.len() / 2).saturating_sub(self.slots.len()));
        }
        let id = self.free.pop().unwrap_or(self.slots.len() as u32);
        match self.slots.get_mut(id as usize) {
            Some(slot) => slot.0 = Blob::new(key.bytes),
            None => self.slots.push((Blob::new(key.bytes), V::default())),
        }
        self.place(u64::from(key.hash) << 32 | u64::from(id));
        id
    }

    fn place(&mut self, bucket: u64) {
        let mask = self.buckets.len() - 1;
        let mut at = hash_of(bucket) & mask;
        while self.buckets[at] != VACANT {
            at = (at + 1) & mask;
        }
        self.buckets[at] = bucket;
    }

    pub fn remove(&mut self, id: u32) {
        let mask = self.buckets.len() - 1;
        let mut hole = HashedKey::from(self.key(id)).hash as usize & mask;
        while self.buckets[hole] as u32 != id {
            if self.buckets[hole] == VACANT {
                return;
            }
            hole = (hole + 1) & mask;
        }
        // Later buckets move back into the hole, unless that would put one before its home.
        let mut at = (hole + 1) & mask;
        while self.buckets[at] != VACANT {
            if at.wrapping_sub(hash_of(self.buckets[at])) & mask >= at.wrapping_sub(hole) & mask {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        self.buckets[hole] = VACANT;
        self.slots[id as usize] = (Blob::new(&[]), V::default());
        self.free.push(id);
    }

    pub fn clear(&mut self) {
        // Shrinking too, so that clearing a small plan is not as slow as the largest ever was.
        self.buckets.truncate((self.slots.len() * 4).next_power_of_two());
        self.buckets.fill(VACANT);
        self.slots.clear();
        self.free.clear();
    }

    #[inline(always)]
    pub fn key(&self, id: u32) -> &[u8] {
        &self.slots[id as usize].0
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
                    let id = table.intern(&*key);
                    table[id] = step;
                    model.insert(key, step);
                }
            }
            assert_eq!(table.len(), model.len());
        }
    }
}

use std::hash::{BuildHasher, RandomState};
use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Blob;

/// Differs from run to run, so that keys cannot be chosen to collide.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

/// Values by key. A key has a small id while it is in the table, so a batch looks each record up
/// once and comes back by id.
pub struct KeyTable<V> {
    index: HashTable<u32>,
    slots: Vec<(Blob, V)>,
    /// Ids whose keys were removed. Their slots hold default values.
    free: Vec<u32>,
    seed: u64,
}

impl<V> Default for KeyTable<V> {
    fn default() -> Self {
        KeyTable { index: HashTable::new(), slots: Vec::new(), free: Vec::new(), seed: *SEED }
    }
}

impl<V: Default> KeyTable<V> {
    #[inline(always)]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.find_hashed(xxh3_64_with_seed(key, self.seed), key)
    }

    #[inline(always)]
    fn find_hashed(&self, hash: u64, key: &[u8]) -> Option<u32> {
        self.index.find(hash, |id| *self.slots[*id as usize].0 == *key).copied()
    }

    /// The key's id. A new key gets the default value.
    #[inline(always)]
    pub fn intern(&mut self, key: &[u8]) -> u32 {
        let hash = xxh3_64_with_seed(key, self.seed);
        self.find_hashed(hash, key).unwrap_or_else(|| self.insert(hash, key))
    }

    fn insert(&mut self, hash: u64, key: &[u8]) -> u32 {
        let KeyTable { index, slots, free, seed } = self;
        let id = free.pop().unwrap_or(slots.len() as u32);
        match slots.get_mut(id as usize) {
            Some(slot) => slot.0 = Blob::new(key),
            None => slots.push((Blob::new(key), V::default())),
        }
        index.insert_unique(hash, id, |id| xxh3_64_with_seed(&slots[*id as usize].0, *seed));
        id
    }

    pub fn remove(&mut self, id: u32) {
        let (key, _) =
            std::mem::replace(&mut self.slots[id as usize], (Blob::new(&[]), V::default()));
        let hash = xxh3_64_with_seed(&key, self.seed);
        if let Ok(entry) = self.index.find_entry(hash, |other| *other == id) {
            entry.remove();
            self.free.push(id);
        }
    }

    pub fn clear(&mut self) {
        self.index.clear();
        self.slots.clear();
        self.free.clear();
    }

    #[inline(always)]
    pub fn key(&self, id: u32) -> &[u8] {
        &self.slots[id as usize].0
    }

    pub fn len(&self) -> usize {
        self.index.len()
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

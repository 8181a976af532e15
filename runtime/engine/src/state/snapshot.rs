//! Keyed state as frames, by key group. `docs/internals/formats.md` has the format.

use std::collections::HashMap;

use wasmill_abi::{Frame, Frames, Parts, Tag, attr};
use xxhash_rust::xxh3::xxh3_128;

use super::{Blob, Chunk, Digest, HashedKey, KEY_GROUPS, key_group};

use crate::element::StreamElement;

/// The attribute that says how many records a count window has, as a u32.
pub const COUNT_ATTR: u8 = 128;
/// In place of a long key that an earlier entry of the chunk has: its XXH3-128.
const SAME_KEY_ATTR: u8 = 140;

/// A key of this many bytes is held and saved once for all of its windows.
pub const LONG_KEY: usize = 256;

/// Collects one subtask's state entries.
pub struct KeyedSnapshot {
    groups: Vec<Vec<u8>>,
    watermark: i64,
    /// For count windows, the latest timestamp so far.
    pub latest: Option<i64>,
    /// The group and the hash of each shared key so far, by its address.
    shared: HashMap<usize, (usize, u128)>,
}

/// The long keys of the entries that have been restored, by their hashes.
#[derive(Default)]
pub struct SharedKeys(HashMap<u128, (Blob, Digest)>);

impl SharedKeys {
    /// The key that `entry` has or refers to. Equal keys share their bytes.
    pub fn key_of(&mut self, entry: Frame<'_>) -> Option<&(Blob, Digest)> {
        let Some(key) = entry.key() else { return self.0.get(&shared_key_hash(entry)?) };
        let copy = || (Blob::new(key), HashedKey::from(key).digest);
        Some(self.0.entry(xxh3_128(key)).or_insert_with(copy))
    }
}

fn shared_key_hash(entry: Frame<'_>) -> Option<u128> {
    entry.attrs().get(SAME_KEY_ATTR)?.first_chunk().copied().map(u128::from_le_bytes)
}

/// The entries of chunks, each with the key that it refers to.
pub fn entries_with_keys(chunks: &[u8]) -> impl Iterator<Item = Parts<'_>> {
    let mut long_keys = HashMap::new();
    Frames::new(chunks).map(move |entry| {
        if let Some(key) = entry.key().filter(|key| key.len() >= LONG_KEY) {
            long_keys.insert(xxh3_128(key), key);
        }
        let key = entry.key().or_else(|| long_keys.get(&shared_key_hash(entry)?).copied());
        Parts { key, ..entry.into() }
    })
}

impl KeyedSnapshot {
    pub fn new(watermark: i64) -> Self {
        KeyedSnapshot {
            groups: vec![Vec::new(); KEY_GROUPS],
            watermark,
            latest: None,
            shared: HashMap::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, entry: Parts<'_>) {
        entry.write(&mut self.groups[key_group(entry.key.unwrap_or_default())]);
    }

    /// The same for an entry whose key's very bytes other entries may have. They are written once.
    pub fn add_with_shared_key(&mut self, entry: Parts<'_>) {
        let key = entry.key.unwrap_or_default();
        let Some((group, hash)) = self.shared.get(&key.as_ptr().addr()) else {
            self.shared.insert(key.as_ptr().addr(), (key_group(key), xxh3_128(key)));
            return self.add(entry);
        };
        let mut attrs = entry.attrs.to_vec();
        attr::write(&mut attrs, SAME_KEY_ATTR, &hash.to_le_bytes());
        Parts { key: None, attrs: &attrs, ..entry }.write(&mut self.groups[*group]);
    }

    /// One chunk for each group that `owned` accepts. An empty group has a watermark too.
    pub fn into_chunks(self, owned: impl Fn(usize) -> bool) -> Vec<Chunk> {
        let groups = self.groups.into_iter().enumerate().filter(|(group, _)| owned(*group));
        let chunk = |(group, mut bytes): (usize, Vec<u8>)| {
            if let Some(latest) = self.latest {
                Parts { value: None, ..Parts::new(Tag::STATE, &[]).with_time(latest) }
                    .write(&mut bytes);
            }
            StreamElement::Watermark(self.watermark).encode(&mut bytes);
            Chunk { part: group as u32, bytes: bytes.into() }
        };
        groups.map(chunk).collect()
    }
}

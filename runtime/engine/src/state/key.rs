//! Hashing and comparing keys. Most are short, and of lengths that a branch cannot predict.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// They differ from run to run, so that keys cannot be chosen to collide.
static SEEDS: LazyLock<[u64; 3]> =
    LazyLock::new(|| [0, 1, 2].map(|n| RandomState::new().hash_one(n)));

/// A key, hashed once for all the tables that it is looked up in.
#[derive(Clone, Copy)]
pub struct HashedKey<'a> {
    pub bytes: &'a [u8],
    pub hash: u32,
}

/// Two words that, with the length, determine a key of up to 16 bytes.
#[inline(always)]
fn words(key: &[u8]) -> Option<[u64; 2]> {
    let len = key.len();
    match len {
        4..=16 => {
            let inset = len / 8 * 4;
            // SAFETY: `inset` is at most half of `len`, and 0 below 8, so each read ends by `len`.
            let read = |at: usize| unsafe { key.as_ptr().add(at).cast::<u32>().read_unaligned() };
            let [a, b, c, d] = [0, inset, len - 4 - inset, len - 4].map(read).map(u64::from);
            Some([a | b << 32, c | d << 32])
        }
        1..4 => Some([u64::from(key[0]) | u64::from(key[len / 2]) << 8, key[len - 1].into()]),
        _ => None,
    }
}

impl<'a> From<&'a [u8]> for HashedKey<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        let seeds = &*SEEDS;
        let mix = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let hash = match words(bytes) {
            Some([a, b]) => mix(mix(a ^ seeds[0], b ^ seeds[1]) ^ bytes.len() as u64, seeds[2] | 1),
            None => xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seeds[0]),
        };
        HashedKey { bytes, hash: hash as u32 }
    }
}

impl HashedKey<'_> {
    #[inline(always)]
    pub fn is(&self, other: &[u8]) -> bool {
        self.bytes.len() == other.len()
            && words(self.bytes)
                .map_or_else(|| self.bytes == other, |own| Some(own) == words(other))
    }
}

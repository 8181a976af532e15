//! Hashing and comparing keys. Most are short, and of lengths that a branch cannot predict.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::Blob;

/// A key of up to this many bytes is hashed and compared as one number.
const SHORT: usize = 16;

/// They differ from run to run, so that keys cannot be chosen to collide.
static SEEDS: LazyLock<Seeds> =
    LazyLock::new(|| Seeds([0, 1, 2].map(|n| RandomState::new().hash_one(n) | 1)));

/// For each length, the bits that so many bytes fill.
static MASKS: [u128; SHORT + 1] = {
    let (mut masks, mut len) = ([0; SHORT + 1], 1);
    while len <= SHORT {
        masks[len] = u128::MAX >> (8 * (SHORT - len));
        len += 1;
    }
    masks
};

/// What a table needs to know of a key, worked out once for all the tables that it is looked up in.
#[derive(Clone, Copy, Default)]
pub struct Digest {
    /// A short key, filled up with zeros.
    padded: [u64; 2],
    pub hash: u32,
    /// The id to try first. Any will do.
    pub guess: u32,
}

/// This process's hash function.
#[derive(Clone, Copy)]
pub struct Seeds([u64; 3]);

impl Seeds {
    #[inline(always)]
    pub fn get() -> Self {
        *SEEDS
    }

    /// The digest of the first `len` of `bytes`. It is quickest where more bytes follow the key.
    #[inline(always)]
    pub fn digest(&self, bytes: &[u8], len: usize) -> Digest {
        let padded = match (MASKS.get(len), bytes.first_chunk()) {
            (Some(mask), Some(chunk)) => u128::from_le_bytes(*chunk) & mask,
            (Some(_), None) => pad(&bytes[..len]),
            (None, _) => {
                let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&bytes[..len], self.0[0]);
                return Digest { hash: hash as u32, ..Digest::default() };
            }
        };
        let mix = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let padded = [padded as u64, (padded >> 64) as u64];
        let words = mix(padded[0] ^ self.0[0], padded[1] ^ self.0[1]);
        Digest { padded, hash: mix(words ^ len as u64, self.0[2]) as u32, guess: 0 }
    }
}

/// A key of fewer than 16 bytes as a number, from reads that overlap.
#[inline(never)]
fn pad(key: &[u8]) -> u128 {
    fn ends<const N: usize>(key: &[u8]) -> Option<u128> {
        let [mut first, mut last] = [[0; 16]; 2];
        first[..N].copy_from_slice(key.first_chunk::<N>()?);
        last[..N].copy_from_slice(key.last_chunk::<N>()?);
        Some(u128::from_le_bytes(first) | u128::from_le_bytes(last) << (8 * (key.len() - N)))
    }
    let tiny = || ends::<2>(key).or_else(|| ends::<1>(key));
    ends::<8>(key).or_else(|| ends::<4>(key)).or_else(tiny).unwrap_or(0)
}

#[derive(Clone, Copy)]
pub struct HashedKey<'a> {
    pub bytes: &'a [u8],
    pub digest: Digest,
}

impl<'a> From<&'a [u8]> for HashedKey<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        HashedKey { bytes, digest: Seeds::get().digest(bytes, bytes.len()) }
    }
}

impl HashedKey<'_> {
    /// Whether this is `stored`, which [`Blob::new`] made.
    #[inline(always)]
    pub fn is(&self, stored: &Blob) -> bool {
        match stored {
            _ if self.bytes.len() > SHORT => {
                std::ptr::eq(self.bytes, &**stored) || *self.bytes == **stored
            }
            Blob::Inline(len, bytes) => {
                usize::from(*len) == self.bytes.len()
                    && bytes.as_chunks().0 == self.digest.padded.map(u64::to_le_bytes)
            }
            Blob::Heap(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_a_key_does_not_change_its_digest() {
        let mut rng = fastrand::Rng::with_seed(3);
        for len in 0..40 {
            let bytes: Vec<u8> = (0..60).map(|_| rng.u8(1..)).collect();
            let (alone, amid) = (HashedKey::from(&bytes[..len]), Seeds::get().digest(&bytes, len));
            assert_eq!((alone.digest.padded, alone.digest.hash), (amid.padded, amid.hash));
            assert!(alone.is(&Blob::new(&bytes[..len])));
            assert!(!alone.is(&Blob::new(&[&bytes[..len], &[0]].concat())));
        }
    }
}

//! Changes to rows, collected in any order and read in the order of their keys.

use std::collections::HashMap;

use super::Blob;

/// A key this long may be in thousands of sliding windows, and is not copied for each.
pub const SHARED_KEY: usize = 4 << 10;
/// The lengths of a key and of a value.
const HEAD: usize = 2 + 8;
const REMOVED: u64 = u64::MAX;

/// A row's new value, or its removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
    /// The end of the value, if other rows may end with the same.
    pub tail: Option<&'a Blob>,
}

#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    len: usize,
    /// By the offset of their change.
    tails: HashMap<usize, Blob>,
}

/// A change's place in the order: eight bytes of its key, and then in one number how many more the
/// key has, up to nine, and the change's offset.
type Rank = (u64, u64);
const OFFSET_BITS: u32 = 56;

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory that it takes while it is sorted.
    #[inline]
    pub fn memory(&self) -> usize {
        self.bytes.len() + self.len * size_of::<Rank>()
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.push_with(key, None, |out| value.map(|value| out.extend_from_slice(value)).is_some());
    }

    /// Adds the value that `write` appends, and after it `long_key`. If that returns false, the row
    /// is removed.
    #[inline]
    pub fn push_with(
        &mut self,
        key: &[u8],
        long_key: Option<&Blob>,
        write: impl FnOnce(&mut Vec<u8>) -> bool,
    ) {
        let start = self.bytes.len();
        let key_len = u16::try_from(key.len()).expect("a row's key is short");
        self.bytes.extend_from_slice(&key_len.to_le_bytes());
        self.bytes.extend_from_slice(&REMOVED.to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.len += 1;
        if !write(&mut self.bytes) {
            return;
        }
        match long_key {
            Some(tail) if tail.len() >= SHARED_KEY => drop(self.tails.insert(start, tail.clone())),
            Some(tail) => self.bytes.extend_from_slice(tail),
            None => {}
        }
        let len = (self.bytes.len() - start - HEAD - key.len()) as u64;
        self.bytes[start + 2..start + HEAD].copy_from_slice(&len.to_le_bytes());
    }

    /// The key and the value at `offset`.
    #[inline]
    fn at(&self, offset: usize) -> (&[u8], Option<&[u8]>) {
        let ([low, high, len @ ..], rest) =
            self.bytes[offset..].split_first_chunk::<HEAD>().expect("a change begins here");
        let (key, rest) = rest.split_at(u16::from_le_bytes([*low, *high]).into());
        let len = Some(u64::from_le_bytes(*len)).filter(|len| *len != REMOVED);
        (key, len.map(|len| &rest[..len as usize]))
    }

    /// The last change of each row, in the order of their keys.
    pub fn sorted(&self) -> impl Iterator<Item = Change<'_>> {
        let (mut ranks, mut offset) = (Vec::with_capacity(self.len), 0);
        while offset < self.bytes.len() {
            ranks.push((0, offset as u64));
            let (key, value) = self.at(offset);
            offset += HEAD + key.len() + value.map_or(0, <[u8]>::len);
        }
        self.sort(&mut ranks, 0);
        let mut offsets = ranks.into_iter().map(offset_of).peekable();
        std::iter::from_fn(move || {
            let mut offset = offsets.next()?;
            while let Some(later) = offsets.next_if(|it| self.at(*it).0 == self.at(offset).0) {
                offset = later;
            }
            let (key, value) = self.at(offset);
            let tail = if self.tails.is_empty() { None } else { self.tails.get(&offset) };
            Some(Change { key, value, tail })
        })
    }

    /// Sorts changes whose keys agree in their first `depth` bytes, eight bytes at a time. Comparing
    /// whole keys would cost a cache miss for each comparison.
    fn sort(&self, ranks: &mut [Rank], depth: usize) {
        let rest = |rank: &Rank| &self.at(offset_of(*rank)).0[depth..];
        if ranks.len() < 8 || depth > 512 {
            return ranks.sort_unstable_by_key(|rank| (rest(rank), offset_of(*rank)));
        }
        for rank in &mut *ranks {
            let (rest, mut word) = (rest(rank), [0; 8]);
            word[..rest.len().min(8)].copy_from_slice(&rest[..rest.len().min(8)]);
            let more = rest.len().min(9) as u64;
            *rank = (u64::from_be_bytes(word), more << OFFSET_BITS | offset_of(*rank) as u64);
        }
        ranks.sort_unstable();
        let goes_on = |rank: &Rank| rank.1 >> OFFSET_BITS > 8;
        for ties in ranks.chunk_by_mut(|a, b| a.0 == b.0 && goes_on(a) && goes_on(b)) {
            if ties.len() > 1 {
                self.sort(ties, depth + 8);
            }
        }
    }
}

#[inline]
fn offset_of(rank: Rank) -> usize {
    (rank.1 & ((1 << OFFSET_BITS) - 1)) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn gives_the_last_change_of_each_key_in_order() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..200 {
            let (mut batch, mut model) = (Batch::default(), BTreeMap::new());
            let shared = vec![7; [0, 5, 8, 16, 600][rng.usize(..5)]];
            for n in 0..rng.u16(..500) {
                let own = (0..rng.usize(..11)).map(|_| rng.u8(..2));
                let key: Vec<_> = shared.iter().copied().chain(own).collect();
                let value = rng.bool().then(|| n.to_le_bytes().to_vec());
                batch.push(&key, value.as_deref());
                model.insert(key, value);
            }
            let found = batch.sorted().map(|it| (it.key.to_vec(), it.value.map(Vec::from)));
            assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(model));
        }
    }
}

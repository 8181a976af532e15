//! The values that exact distinct counts and percentiles keep. Each is a row of the store, so that a
//! record costs the same however many there are.

use xxhash_rust::xxh3::xxh3_128;

use crate::state::named::{self, Multiset};
use crate::state::{Blob, Result, Store};

/// How many members a merge of sessions reads at a time.
const PAGE: usize = 1024;

/// Those of one accumulator. Its aggregate functions each have a multiset, named by their numbers.
pub struct Members<'a> {
    pub key: &'a [u8],
    pub scope: Option<i64>,
    /// The scope of the session that is being merged into this one.
    pub merged: Option<i64>,
    /// A combiner has none, and no function that needs one.
    pub store: Option<&'a mut Store>,
    pub undo: &'a mut Vec<Undo>,
}

/// The count that a member had before.
pub struct Undo {
    key: Blob,
    scope: Option<i64>,
    aggregate: usize,
    member: Blob,
    count: u64,
}

impl Undo {
    pub fn apply(self, store: &mut Store) -> Result {
        let mut name = itoa::Buffer::new();
        let set = Multiset::new(&self.key, self.scope, name.format(self.aggregate));
        set.update(store, &self.member, |_| self.count).map(drop)
    }
}

const NO_STORE: &str = "a fold with members is not combined";

impl Members<'_> {
    /// Removes those of an accumulator that has expired.
    pub fn clear(&mut self) -> Result {
        self.store.as_mut().map_or(Ok(()), |store| named::discard(store, self.key, self.scope))
    }

    /// A hash of whose they are. It changes when any member is removed.
    #[inline]
    pub fn identity(&self) -> u128 {
        let generation = Multiset::generation(self.store.as_deref().expect(NO_STORE));
        let mut bytes = [0; 32];
        bytes[..16].copy_from_slice(&xxh3_128(self.key).to_le_bytes());
        bytes[16..24].copy_from_slice(&self.scope.unwrap_or(0).to_le_bytes());
        bytes[24..].copy_from_slice(&generation.to_le_bytes());
        xxh3_128(&bytes)
    }

    /// Gives a member the count that `change` makes of its own, which it returns.
    #[inline]
    pub fn update(
        &mut self,
        aggregate: usize,
        member: &[u8],
        change: impl Fn(u64) -> u64,
    ) -> Result<u64> {
        let (store, mut name) = (self.store.as_mut().expect(NO_STORE), itoa::Buffer::new());
        let set = Multiset::new(self.key, self.scope, name.format(aggregate));
        let count = set.update(store, member, &change)?;
        if change(count) != count {
            // Most entries are for one key, which may be long.
            let same = self.undo.last().map(|last| &last.key).filter(|key| ***key == *self.key);
            let key = same.cloned().unwrap_or_else(|| Blob::new(self.key));
            self.undo.push(Undo {
                key,
                scope: self.scope,
                aggregate,
                member: Blob::new(member),
                count,
            });
        }
        Ok(count)
    }

    /// The members from `from` on, or with `descends` those before it, and their counts.
    pub fn walk(
        &self,
        aggregate: usize,
        from: &[u8],
        descends: bool,
    ) -> impl Iterator<Item = Result<(Blob, u64)>> {
        let (store, mut name) = (self.store.as_deref().expect(NO_STORE), itoa::Buffer::new());
        Multiset::new(self.key, self.scope, name.format(aggregate)).walk(store, from, descends)
    }

    /// Gives `each` the members of the session that is being merged, and their counts.
    pub fn each_merged(
        &mut self,
        aggregate: usize,
        mut each: impl FnMut(&mut Self, &[u8], u64) -> Result,
    ) -> Result {
        let (mut name, mut from) = (itoa::Buffer::new(), Vec::new());
        let set = Multiset::new(self.key, self.merged, name.format(aggregate));
        loop {
            let members = set.walk(self.store.as_deref().expect(NO_STORE), &from, false);
            let page: Vec<_> = members.take(PAGE).collect::<Result<_>>()?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            from = [last, &[0][..]].concat();
            page.iter().try_for_each(|(member, count)| each(self, member, *count))?;
        }
    }
}

//! A map from members to numbers, which the host's own aggregates keep. Its rows are those of a named
//! map, but it has no header, since its accumulator counts them.

use wasmill_abi::Frame;

use super::collection::{Rows, Write};
use super::{NamedEntry, scope_prefix};
use crate::state::row::{MAX_SUFFIX, Row, RowKey, Value, long_key};
use crate::state::{Blob, Result, StateError, Store};

pub struct Multiset<'a> {
    /// How the keys of its rows begin.
    path: RowKey,
    long_key: &'a [u8],
}

fn count_in(row: &[u8]) -> Result<u64> {
    let state = Value::<Option<i64>>::parse(row)?.state.unwrap_or_default();
    postcard::from_bytes(state).map_err(|_| StateError::damaged())
}

impl<'a> Multiset<'a> {
    #[inline]
    pub fn new(key: &'a [u8], scope: Option<i64>, name: &str) -> Self {
        let path = scope_prefix(key, scope).bytes(name.as_bytes()).bytes(&[0]);
        Multiset { path, long_key: long_key(key) }
    }

    /// Changes whenever any member of `store` is removed or taken back.
    pub fn generation(store: &Store) -> u64 {
        store.named.generation
    }

    /// Gives a member the count that `change` makes of its own, which it returns. With 0 it has no row.
    #[inline]
    pub fn update(
        &self,
        store: &mut Store,
        member: &[u8],
        change: impl Fn(u64) -> u64,
    ) -> Result<u64> {
        let key = self.path.clone().bytes(member);
        let old = store.get(&key)?.map_or(Ok(0), |row| count_in(&row))?;
        let (new, mut buffer) = (change(old), [0; 10]);
        if new == old {
            return Ok(old);
        }
        store.named.has_multisets = true;
        store.named.generation += u64::from(new < old);
        let state = Some(&*postcard::to_slice(&new, &mut buffer).expect("a number fits"));
        let row = Value { meta: None::<i64>, state, long_key: self.long_key }.to_blob();
        let write = match (old, new) {
            (0, _) => Write::Insert(key, row),
            (_, 0) => Write::Remove(key, None),
            _ => Write::Update(key, row, None),
        };
        Rows::write(store, write).map(|()| old)
    }

    /// The members from `from` on, or with `descends` those before it, and their counts.
    pub fn walk<'s>(
        &self,
        store: &'s Store,
        from: &[u8],
        descends: bool,
    ) -> Box<dyn Iterator<Item = Result<(Blob, u64)>> + 's> {
        let (all, from, path) =
            (self.path.subtree(), self.path.clone().bytes(from), self.path.len());
        let member = move |row: Result<Row>| {
            row.and_then(|(key, value)| Ok((Blob::new(&key[path..]), count_in(&value)?)))
        };
        match descends {
            true => Box::new(store.scan_back(&(all.start..from)).map(member)),
            false => Box::new(store.scan(&(from..all.end)).map(member)),
        }
    }

    /// Puts back one member of any multiset.
    pub fn restore(store: &mut Store, frame: Frame<'_>) -> Result {
        let entry = NamedEntry::parse(frame).filter(|entry| entry.subkey.len() <= MAX_SUFFIX);
        let entry = entry.ok_or_else(StateError::damaged)?;
        let count: u64 = postcard::from_bytes(entry.value).map_err(|_| StateError::damaged())?;
        Multiset::new(entry.key, entry.scope, entry.state)
            .update(store, entry.subkey, |_| count)
            .map(drop)
    }

    /// Removes all that a key has in one scope.
    pub(super) fn discard_all(store: &mut Store, key: &[u8], scope: Option<i64>) -> Result {
        let before = store.named.items;
        Rows::write(store, Write::RemoveItems(scope_prefix(key, scope).subtree()))?;
        store.named.generation += u64::from(store.named.items < before);
        Ok(())
    }
}

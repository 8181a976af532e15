//! Named values, lists and maps. Each item is a row, so that no operation depends on their number.

mod collection;
mod journal;
mod multiset;
#[cfg(test)]
mod tests;
mod transaction;

use std::ops::Range;

use collection::Collection;
pub use journal::Journal;
pub use multiset::Multiset;
pub use transaction::{Subject, Transaction};
use wasmill_abi::{Frame, NamedState, Parts, Tag, ValueType, attr};

use super::entry::{self, SCOPE_ATTR, SUBKEY_ATTR, WRITTEN_ATTR};
use super::row::{Fields, MAX_SUFFIX, RowKey, table};
use super::{Result, StateError, Store, Ttl};

/// What a store has of named states.
#[derive(Default)]
pub struct Census {
    /// The names that it has ever had an item of.
    names: Vec<String>,
    items: usize,
    has_multisets: bool,
    generation: u64,
}

impl Census {
    fn note(&mut self, name: &str) {
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }
}

/// The value of a named state, or one of its items or entries.
#[derive(Clone, Copy, Debug)]
pub struct NamedEntry<'a> {
    /// The record's key.
    pub key: &'a [u8],
    /// In windows of time, which of the key's: a window's start, or a time within a session.
    pub scope: Option<i64>,
    /// The state's name.
    pub state: &'a str,
    /// What orders it: a list's number for it in big-endian, or what [`subkey`] makes of a map's key.
    pub subkey: &'a [u8],
    /// Its value.
    pub value: &'a [u8],
    /// With a `ttl`, when it was last written.
    pub written: Option<i64>,
}

impl<'a> NamedEntry<'a> {
    /// The one in `frame`, if that has one.
    pub fn parse(frame: Frame<'a>) -> Option<Self> {
        Some(NamedEntry {
            state: str::from_utf8(frame.attrs().get(attr::STATE_NAME)?).ok()?,
            key: frame.key()?,
            scope: entry::number(frame, SCOPE_ATTR),
            subkey: frame.attrs().get(SUBKEY_ATTR)?,
            value: frame.value()?,
            written: entry::written(frame),
        })
    }

    /// Appends it to `out` as a frame.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut attrs = Vec::with_capacity(64);
        attr::write(&mut attrs, attr::STATE_NAME, self.state.as_bytes());
        attr::write(&mut attrs, SUBKEY_ATTR, self.subkey);
        entry::write_number(&mut attrs, SCOPE_ATTR, self.scope);
        entry::write_number(&mut attrs, WRITTEN_ATTR, self.written);
        Parts { attrs: &attrs, ..Parts::new(Tag::STATE, self.value).with_key(self.key) }.write(out);
    }
}

/// Bytes that sort as a map's keys of this type do.
pub fn subkey(key_type: Option<ValueType>, key: &[u8]) -> RowKey {
    match (key_type, <[u8; 8]>::try_from(key)) {
        (Some(ValueType::I64), Ok(number)) => RowKey::default().time(i64::from_le_bytes(number)),
        _ => RowKey::new(key),
    }
}

/// The map's key that [`subkey`] was given.
pub fn map_key(key_type: Option<ValueType>, subkey: &[u8]) -> RowKey {
    match (key_type, subkey.len()) {
        (Some(ValueType::I64), 8) => {
            RowKey::new(&Fields(subkey).time().unwrap_or_default().to_le_bytes())
        }
        _ => RowKey::new(subkey),
    }
}

/// How the keys of the items begin that a record's key has in one scope.
fn scope_prefix(key: &[u8], scope: Option<i64>) -> RowKey {
    let prefix = RowKey::of(table::ITEMS).key(key);
    match scope {
        Some(scope) => prefix.bytes(&[1]).time(scope),
        None => prefix.bytes(&[0]),
    }
}

/// The scope, the name and the subkey of an item, from the fields after its record's key.
pub(super) fn parse_path(mut fields: Fields<'_>) -> Result<(Option<i64>, &str, &[u8])> {
    let scope = if fields.take()? == [0] { None } else { Some(fields.time()?) };
    let end = fields.0.iter().position(|byte| *byte == 0).ok_or_else(StateError::damaged)?;
    let name = str::from_utf8(&fields.0[..end]).map_err(|_| StateError::damaged())?;
    Ok((scope, name, &fields.0[end + 1..]))
}

/// How many values, items and entries `store` has.
pub fn len(store: &Store) -> usize {
    store.named.items
}

/// Puts back an entry, unless a migration has dropped its state from `states`. Those of a list must
/// come in order. Returns when it was written, if there is a `ttl`.
pub fn restore(
    store: &mut Store,
    frame: Frame<'_>,
    states: &[NamedState],
    ttl: Option<Ttl>,
) -> Result<Option<i64>> {
    let entry = NamedEntry::parse(frame).filter(|entry| entry.subkey.len() <= MAX_SUFFIX);
    let entry = entry.ok_or_else(StateError::damaged)?;
    let Some(state) = states.iter().find(|state| state.name == entry.state) else {
        return Ok(None);
    };
    let written = store.written(frame, ttl);
    store.named.note(entry.state);
    let collection = Collection::new(entry.key, entry.scope, entry.state);
    collection.restore(store, NamedEntry { written, ..entry }, state.kind).map(|()| written)
}

/// Removes all that a key has in one scope.
#[inline]
pub fn discard(store: &mut Store, key: &[u8], scope: Option<i64>) -> Result {
    if store.named.has_multisets {
        return Multiset::discard_all(store, key, scope);
    }
    for index in 0..store.named.names.len() {
        Collection::new(key, scope, &store.named.names[index]).clear(store)?;
    }
    Ok(())
}

/// Removes the items of a key whose last write `is_expired`. Returns the earliest of the others'.
pub fn expire(
    store: &mut Store,
    key: &[u8],
    is_expired: impl Fn(i64) -> bool,
) -> Result<Option<i64>> {
    let mut earliest = None;
    for index in 0..store.named.names.len() {
        let left =
            Collection::new(key, None, &store.named.names[index]).expire(store, &is_expired)?;
        earliest = earliest.into_iter().chain(left).min();
    }
    Ok(earliest)
}

/// The entries of a key in some scopes as frames, unless they have more than `most` bytes.
pub fn export(
    store: &Store,
    key: &[u8],
    scopes: impl IntoIterator<Item = Option<i64>>,
    most: usize,
) -> Result<Option<Vec<u8>>> {
    let (mut frames, mut attrs) = (Vec::new(), Vec::new());
    let ranges = scopes.into_iter().map(|scope| scope_prefix(key, scope).subtree());
    for row in ranges.filter(|_| store.named.items > 0).flat_map(|it: Range<_>| store.scan(&it)) {
        let (key, value) = row?;
        entry::from_row(&key, &value, &mut attrs, &mut frames)?;
        if frames.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(frames))
}

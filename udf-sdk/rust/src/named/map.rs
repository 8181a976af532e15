use std::marker::PhantomData;
use std::ops::Bound;

use wasmill_abi::state::{Action, ScanFrom};
use wasmill_abi::{StateKind, ValueType};

use super::page::Page;
use super::{Named, StateId, StateValue, Store, with_encoded};
use crate::{Emit, Output};

/// The type of a map's keys: `String`, `Vec<u8>` or `i64`.
#[diagnostic::on_unimplemented(note = "the keys of a map are `String`, `Vec<u8>` or `i64`")]
pub trait MapKey: StateValue {
    /// How a key is passed: as `&str`, `&[u8]` or `i64`.
    type Ref<'a>;

    #[doc(hidden)]
    fn bytes(key: Self::Ref<'_>) -> impl AsRef<[u8]>;
}

impl MapKey for String {
    type Ref<'a> = &'a str;

    fn bytes(key: Self::Ref<'_>) -> impl AsRef<[u8]> {
        key
    }
}

impl MapKey for Vec<u8> {
    type Ref<'a> = &'a [u8];

    fn bytes(key: Self::Ref<'_>) -> impl AsRef<[u8]> {
        key
    }
}

impl MapKey for i64 {
    type Ref<'a> = i64;

    fn bytes(key: Self::Ref<'_>) -> impl AsRef<[u8]> {
        key.to_le_bytes()
    }
}

/// A sorted map for each key of the stream, stored under the name of its parameter.
#[derive(Debug)]
pub struct MapState<K, V> {
    store: Store,
    entry: PhantomData<(K, V)>,
}

impl<K: MapKey, V: StateValue> MapState<K, V> {
    /// A copy of the key's value. A change to it is kept only by [`insert`](Self::insert).
    pub fn get(&self, key: K::Ref<'_>) -> Option<V> {
        self.store.get(K::bytes(key).as_ref())
    }

    /// Whether the key has a value.
    pub fn contains_key(&self, key: K::Ref<'_>) -> bool {
        self.store.read(Action::Get(K::bytes(key).as_ref()), |answer| !answer.is_empty())
    }

    /// Sets the key's value, without reading the old one.
    pub fn insert(&mut self, key: K::Ref<'_>, value: impl Emit<V>) {
        let key = K::bytes(key);
        with_encoded(&value, |value| self.store.write(Action::Put(key.as_ref(), value)));
    }

    /// Removes the key, and returns whether it was there.
    pub fn remove(&mut self, key: K::Ref<'_>) -> bool {
        self.store.write(Action::Remove(K::bytes(key).as_ref()))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.store.count()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All entries in key order. The map may be changed meanwhile.
    pub fn iter(&self) -> Entries<K, V> {
        self.entries(Bound::Unbounded)
    }

    /// The same from this key on.
    pub fn iter_from(&self, key: K::Ref<'_>) -> Entries<K, V> {
        self.entries(Bound::Included(K::bytes(key).as_ref().to_vec()))
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.store.write(Action::Clear);
    }

    fn entries(&self, from: Bound<Vec<u8>>) -> Entries<K, V> {
        let (store, revision) = (self.store.clone(), self.store.revision());
        Entries { store, from, page: Page::new(), revision, entry: PhantomData }
    }
}

impl<K: MapKey, V: StateValue> Named for MapState<K, V> {
    type Value = V;
    const KIND: StateKind = StateKind::Map;
    const KEY: Option<ValueType> = Some(<K as Output>::TYPE);

    fn bind(id: StateId) -> Self {
        MapState { store: Store::new(id, Self::KEY), entry: PhantomData }
    }
}

impl<K: MapKey, V: StateValue> IntoIterator for &MapState<K, V> {
    type Item = (K, V);
    type IntoIter = Entries<K, V>;

    fn into_iter(self) -> Entries<K, V> {
        self.iter()
    }
}

/// Entries of a [`MapState`], which it reads a page at a time. Each is the one that follows the last
/// in the map as it is then.
#[derive(Debug)]
pub struct Entries<K, V> {
    store: Store,
    from: Bound<Vec<u8>>,
    page: Page,
    /// The store's revision that the page is of.
    revision: u32,
    entry: PhantomData<(K, V)>,
}

impl<K: MapKey, V: StateValue> Iterator for Entries<K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        if self.revision != self.store.revision() {
            self.revision = self.store.revision();
            self.page.invalidate();
        }
        if self.page.is_used_up() {
            let from = match &self.from {
                Bound::Unbounded => ScanFrom::Start,
                Bound::Included(key) => ScanFrom::At(key),
                Bound::Excluded(key) => ScanFrom::After(key),
            };
            self.page.load(&self.store, |most| Action::Scan(from, most));
        }
        let key = self.page.next_item()?;
        match &mut self.from {
            Bound::Excluded(last) => key.clone_into(last),
            first => *first = Bound::Excluded(key.to_vec()),
        }
        let key = self.store.decode(key);
        Some((key, self.store.decode(self.page.next_item()?)))
    }
}

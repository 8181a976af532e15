//! A named state in a native unit test. It answers requests as the host does.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use wasmill_abi::ValueType;
use wasmill_abi::state::{Action, ScanFrom, write_item};

use super::{ListState, MapKey, MapState, Named, StateId, StateValue, ValueState};
use crate::Emit;

#[derive(Clone, Debug)]
pub struct Store {
    pub id: StateId,
    memory: Rc<RefCell<Memory>>,
}

#[derive(Debug, Default)]
struct Memory {
    items: Vec<Vec<u8>>,
    entries: BTreeMap<SortKey, Vec<u8>>,
    has_number_keys: bool,
    writes: u32,
}

/// A key's number, if the keys are numbers, and its bytes.
type SortKey = (Option<i64>, Vec<u8>);

impl Store {
    pub fn new(id: StateId, key: Option<ValueType>) -> Self {
        let memory = Memory { has_number_keys: key == Some(ValueType::I64), ..Memory::default() };
        Store { id, memory: Rc::new(RefCell::new(memory)) }
    }

    /// Lends the answer to `take`.
    pub fn read<R>(&self, action: Action<'_>, take: impl FnOnce(&[u8]) -> R) -> R {
        let answer = self.memory.borrow_mut().answer(action);
        take(&answer)
    }

    /// Returns whether there was an answer.
    pub fn write(&self, action: Action<'_>) -> bool {
        self.memory.borrow_mut().writes = self.revision().wrapping_add(1);
        self.read(action, |answer| !answer.is_empty())
    }

    /// A number that changes with every write.
    pub fn revision(&self) -> u32 {
        self.memory.borrow().writes
    }
}

impl Memory {
    fn sort_key(&self, key: &[u8]) -> SortKey {
        let number = key.try_into().ok().filter(|_| self.has_number_keys);
        (number.map(i64::from_le_bytes), key.to_vec())
    }

    fn answer(&mut self, action: Action<'_>) -> Vec<u8> {
        let mut answer = Vec::new();
        let len = self.items.len() as u64;
        match action {
            Action::Get(key) => {
                if let Some(value) = self.entries.get(&self.sort_key(key)) {
                    answer = [&[1], &value[..]].concat();
                }
            }
            Action::Put(key, value) => drop(self.entries.insert(self.sort_key(key), value.into())),
            Action::Remove(key) => {
                answer.extend(self.entries.remove(&self.sort_key(key)).map(|_| 1));
            }
            Action::Count => answer.extend((len + self.entries.len() as u64).to_le_bytes()),
            Action::Clear => {
                self.items.clear();
                self.entries.clear();
            }
            Action::Append(item) => self.items.push(item.into()),
            Action::Range(start, most) => {
                for item in self.items[start.min(len) as usize..].iter().take(most as usize) {
                    write_item(item, &mut answer);
                }
            }
            Action::Trim(start, end) => {
                self.items.truncate(end.min(len) as usize);
                self.items.drain(..start.min(end).min(len) as usize);
            }
            Action::Scan(from, most) => {
                let from = match from {
                    ScanFrom::Start => Bound::Unbounded,
                    ScanFrom::At(key) => Bound::Included(self.sort_key(key)),
                    ScanFrom::After(key) => Bound::Excluded(self.sort_key(key)),
                };
                let entries = self.entries.range((from, Bound::Unbounded));
                for ((_, key), value) in entries.take(most as usize) {
                    write_item(key, &mut answer);
                    write_item(value, &mut answer);
                }
            }
        }
        answer
    }
}

// A module has none of these, so `mem::take` cannot swap the host's state for one in memory.
macro_rules! constructors {
    ($state:ident<$($param:ident: $bound:ident),+>) => {
        impl<$($param: $bound),+> $state<$($param),+> {
            /// An empty state in memory, for a unit test.
            pub fn new() -> Self {
                Self::bind(StateId { name: stringify!($state), index: 0, is_merged: false })
            }
        }

        impl<$($param: $bound),+> Default for $state<$($param),+> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
constructors!(ValueState<T: StateValue>);
constructors!(ListState<T: StateValue>);
constructors!(MapState<K: MapKey, V: StateValue>);

/// For a unit test.
impl<T: StateValue, U: Emit<T>> FromIterator<U> for ListState<T> {
    fn from_iter<I: IntoIterator<Item = U>>(items: I) -> Self {
        let mut list = Self::new();
        list.extend(items);
        list
    }
}

/// For a unit test.
impl<'a, K: MapKey, V: StateValue, U: Emit<V>> FromIterator<(K::Ref<'a>, U)> for MapState<K, V> {
    fn from_iter<I: IntoIterator<Item = (K::Ref<'a>, U)>>(entries: I) -> Self {
        let mut map = Self::new();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

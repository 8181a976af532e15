use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use wasmill_abi::StateKind;
use wasmill_abi::state::Action;

use super::page::Page;
use super::{Named, StateId, StateValue, Store, with_encoded};
use crate::Emit;

/// A list for each key, stored under the name of its parameter. What is read from it is a copy.
#[derive(Debug)]
pub struct ListState<T> {
    store: Store,
    item: PhantomData<T>,
}

impl<T: StateValue> ListState<T> {
    /// Appends an item.
    pub fn push(&mut self, item: impl Emit<T>) {
        with_encoded(&item, |item| self.store.write(Action::Append(item)));
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.store.count()
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `position`, counting from 0.
    pub fn get(&self, position: usize) -> Option<T> {
        self.range(position..=position).next()
    }

    /// All items, oldest first.
    pub fn iter(&self) -> Items<'_, T> {
        self.range(..)
    }

    /// The items at these positions, which may reach past the end.
    pub fn range(&self, positions: impl RangeBounds<usize>) -> Items<'_, T> {
        Items { list: self, positions: half_open(positions), page: Page::new() }
    }

    /// Keeps only the items at these positions, which may reach past the end.
    pub fn trim(&mut self, keep: impl RangeBounds<usize>) {
        let Range { start, end } = half_open(keep);
        self.store.write(Action::Trim(start, end));
    }

    /// Removes all items.
    pub fn clear(&mut self) {
        self.store.write(Action::Clear);
    }
}

fn half_open(positions: impl RangeBounds<usize>) -> Range<u64> {
    let after = |position: usize| (position as u64).saturating_add(1);
    let start = match positions.start_bound() {
        Bound::Included(&start) => start as u64,
        Bound::Excluded(&start) => after(start),
        Bound::Unbounded => 0,
    };
    let end = match positions.end_bound() {
        Bound::Included(&end) => after(end),
        Bound::Excluded(&end) => end as u64,
        Bound::Unbounded => u64::MAX,
    };
    start..end.max(start)
}

impl<T: StateValue> Named for ListState<T> {
    type Value = T;
    const KIND: StateKind = StateKind::List;

    fn bind(id: StateId) -> Self {
        ListState { store: Store::new(id, Self::KEY), item: PhantomData }
    }
}

impl<T: StateValue, U: Emit<T>> Extend<U> for ListState<T> {
    fn extend<I: IntoIterator<Item = U>>(&mut self, items: I) {
        for item in items {
            self.push(item);
        }
    }
}

impl<'a, T: StateValue> IntoIterator for &'a ListState<T> {
    type Item = T;
    type IntoIter = Items<'a, T>;

    fn into_iter(self) -> Items<'a, T> {
        self.iter()
    }
}

/// Items of a [`ListState`], which it reads a page at a time.
#[derive(Debug)]
pub struct Items<'a, T> {
    list: &'a ListState<T>,
    /// Those that it has yet to give.
    positions: Range<u64>,
    page: Page,
}

impl<T: StateValue> Iterator for Items<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let (store, position) = (&self.list.store, self.positions.next()?);
        if self.page.is_used_up() {
            let left = u32::try_from(self.positions.end - position).unwrap_or(u32::MAX);
            self.page.load(store, |most| Action::Range(position, most.min(left)));
        }
        self.page.next_item().map(|item| store.decode(item))
    }
}

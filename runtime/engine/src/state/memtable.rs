//! An ordered map of rows in memory. A `BTreeMap` of a million would miss the cache a dozen times
//! for each lookup. Here only the leaves are in one, and a leaf is searched by a few bytes of each key.

use std::collections::BTreeMap;
use std::convert::identity;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use super::row::RowKey;
use super::table::prefetch;

/// A row's place in its leaf fits in a byte.
const MAX_ROWS: usize = 256;
/// A leaf grows by this many rows, since doubling would waste too much of the budget.
const GROWTH: usize = 32;

pub struct Memtable<V> {
    /// By the least key that each may have, which for the first is the empty one.
    leaves: BTreeMap<RowKey, Leaf<V>>,
}

struct Leaf<V> {
    /// All keys that belong here agree in this many bytes.
    shared: usize,
    /// For each row in the order of their keys: the next seven bytes, and then its place in `rows`.
    order: Vec<u64>,
    rows: Vec<(RowKey, V)>,
}

#[inline]
fn head(key: &[u8], shared: usize) -> u64 {
    match key[shared..].first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xff,
        None => key[shared..].iter().rfold(0, |head, byte| head >> 8 | u64::from(*byte) << 56),
    }
}

#[inline]
fn place(rank: u64) -> usize {
    usize::from(rank as u8)
}

impl<V> Leaf<V> {
    /// One for the keys from `start` up to `end`. `rows` are in order.
    fn new(start: &RowKey, end: Option<&RowKey>, rows: Vec<(RowKey, V)>) -> Self {
        let shared =
            end.map_or(0, |end| start.iter().zip(&**end).take_while(|(a, b)| a == b).count());
        let order =
            rows.iter().zip(0..).map(|((key, _), place)| head(key, shared) | place).collect();
        Leaf { shared, order, rows }
    }

    /// Where in `order` the key is, or else would be.
    #[inline]
    fn search(&self, key: &[u8]) -> Result<usize, usize> {
        // Or else each step of the search would wait for memory in turn.
        self.order.chunks(8).for_each(|line| prefetch(line.as_ptr()));
        let head = head(key, self.shared);
        self.order.binary_search_by(|rank| {
            (rank & !0xff).cmp(&head).then_with(|| (*self.rows[place(*rank)].0).cmp(key))
        })
    }

    fn rows(&self, positions: Range<usize>) -> impl DoubleEndedIterator<Item = &(RowKey, V)> {
        self.order[positions].iter().map(|rank| &self.rows[place(*rank)])
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &(RowKey, V)> {
        self.rows(0..self.order.len())
    }

    fn into_sorted(self) -> Vec<(RowKey, V)> {
        let mut rows: Vec<_> = self.rows.into_iter().map(Some).collect();
        self.order.iter().filter_map(|rank| rows[place(*rank)].take()).collect()
    }
}

impl<V> Default for Memtable<V> {
    fn default() -> Self {
        Memtable { leaves: BTreeMap::new() }
    }
}

impl<V> Memtable<V> {
    /// About what a row takes, beside what its key and its value point to.
    pub const ROW_MEMORY: usize = (size_of::<(RowKey, V)>() + size_of::<u64>()) * 5 / 4;

    #[inline]
    fn leaf(&self, key: &[u8]) -> Option<(&RowKey, &Leaf<V>)> {
        self.leaves.range::<[u8], _>((Unbounded, Included(key))).next_back()
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        let (_, leaf) = self.leaf(key)?;
        leaf.search(key).ok().map(|at| &leaf.rows[place(leaf.order[at])].1)
    }

    /// Gives `change` a row's value, and keeps what that returns in its place.
    #[inline]
    pub fn update(&mut self, key: RowKey, change: impl FnOnce(Option<&V>) -> Option<V>) {
        if self.leaves.is_empty() {
            self.put_leaf(RowKey::default(), Vec::new());
        }
        let mut leaves = self.leaves.range_mut::<[u8], _>((Unbounded, Included(&*key)));
        let (start, leaf) = leaves.next_back().expect("the first leaf begins with the empty key");
        let found = leaf.search(&key).map(|at| (at, place(leaf.order[at])));
        match (found, change(found.ok().map(|(_, row)| &leaf.rows[row].1))) {
            (Ok((_, row)), Some(value)) => leaf.rows[row].1 = value,
            (Ok((at, row)), None) => {
                leaf.order.remove(at);
                leaf.rows.swap_remove(row);
                let moved = leaf.order.iter_mut().find(|rank| place(**rank) == leaf.rows.len());
                moved.into_iter().for_each(|rank| *rank = *rank & !0xff | row as u64);
                if leaf.rows.is_empty() && !start.is_empty() {
                    let start = start.clone();
                    self.remove_leaf(&start);
                } else if leaf.rows.capacity() > leaf.rows.len() + 2 * GROWTH {
                    leaf.rows.shrink_to(leaf.rows.len() + GROWTH);
                }
            }
            (Err(at), Some(value)) => {
                if leaf.rows.len() == leaf.rows.capacity() {
                    leaf.rows.reserve_exact(leaf.rows.len().clamp(4, GROWTH));
                }
                leaf.order.insert(at, head(&key, leaf.shared) | leaf.rows.len() as u64);
                leaf.rows.push((key, value));
                if leaf.rows.len() == MAX_ROWS {
                    let start = start.clone();
                    self.split_leaf(start);
                }
            }
            (Err(_), None) => {}
        }
    }

    /// The leaf after it must be in place.
    fn put_leaf(&mut self, start: RowKey, mut rows: Vec<(RowKey, V)>) {
        let next = self.leaves.range::<RowKey, _>((Excluded(&start), Unbounded)).next();
        rows.shrink_to_fit();
        let leaf = Leaf::new(&start, next.map(|(end, _)| end), rows);
        self.leaves.insert(start, leaf);
    }

    fn take_leaf(&mut self, start: &RowKey) -> Vec<(RowKey, V)> {
        self.leaves.remove(start).map(Leaf::into_sorted).unwrap_or_default()
    }

    fn split_leaf(&mut self, start: RowKey) {
        let mut lower = self.take_leaf(&start);
        let upper = lower.split_off(MAX_ROWS / 2);
        self.put_leaf(upper[0].0.clone(), upper);
        self.put_leaf(start, lower);
    }

    /// The leaf before it takes its keys over, and so has fewer bytes in common.
    fn remove_leaf(&mut self, start: &RowKey) {
        self.leaves.remove(start);
        if let Some(earlier) = self.leaf(start).map(|(earlier, _)| earlier.clone()) {
            let rows = self.take_leaf(&earlier);
            self.put_leaf(earlier, rows);
        }
    }

    /// The rows in `range`.
    pub fn scan(&self, range: &Range<RowKey>) -> impl Iterator<Item = &(RowKey, V)> + use<'_, V> {
        let (end, first) = (range.end.clone(), self.leaf(&range.start));
        let own = first.map(|(_, leaf)| {
            leaf.rows(leaf.search(&range.start).unwrap_or_else(identity)..leaf.order.len())
        });
        let later = first
            .into_iter()
            .flat_map(|(start, _)| self.leaves.range::<RowKey, _>((Excluded(start), Unbounded)));
        let rows = own.into_iter().flatten().chain(later.flat_map(|(_, leaf)| leaf.all()));
        rows.take_while(move |(key, _)| *key < end)
    }

    /// The same, last first.
    pub fn scan_back(
        &self,
        range: &Range<RowKey>,
    ) -> impl Iterator<Item = &(RowKey, V)> + use<'_, V> {
        let start = range.start.clone();
        let mut leaves = self.leaves.range::<RowKey, _>(..=&range.end).rev().map(|(_, leaf)| leaf);
        let own = leaves
            .next()
            .map(|leaf| leaf.rows(0..leaf.search(&range.end).unwrap_or_else(identity)));
        let rows =
            own.into_iter().flat_map(Iterator::rev).chain(leaves.flat_map(|leaf| leaf.all().rev()));
        rows.take_while(move |(key, _)| *key >= start)
    }

    /// Its rows, in no order.
    pub fn into_rows(self) -> impl Iterator<Item = (RowKey, V)> {
        self.leaves.into_values().flat_map(|leaf| leaf.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_btree_map_as_it_grows_and_shrinks() {
        let (mut rng, mut table, mut model) =
            (fastrand::Rng::with_seed(3), Memtable::default(), BTreeMap::new());
        // Keys that are prefixes of others, or that agree in more bytes than a leaf looks at.
        let key = |rng: &mut fastrand::Rng| {
            let tail: Vec<_> = std::iter::repeat_n((), rng.usize(..6))
                .map(|()| [0, 1, 255][rng.usize(..3)])
                .collect();
            RowKey::new(&vec![rng.u8(..3); [0, 1, 12][rng.usize(..3)]]).bytes(&tail)
        };
        for step in 0..200_000 {
            let (changed, value) = (key(&mut rng), (step / 25_000 % 2 == 0).then_some(step));
            table.update(changed.clone(), |old| {
                assert_eq!(old, model.get(&changed));
                value
            });
            match value {
                Some(value) => model.insert(changed, value),
                None => model.remove(&changed),
            };
            let range = key(&mut rng)..key(&mut rng);
            assert_eq!(table.get(&range.start), model.get(&range.start));
            if step % 20 == 0 {
                let expected = model.iter().filter(|(key, _)| range.contains(key));
                assert!(table.scan(&range).map(|(key, value)| (key, value)).eq(expected.clone()));
                assert!(
                    table.scan_back(&range).map(|(key, value)| (key, value)).eq(expected.rev())
                );
            }
        }
    }
}

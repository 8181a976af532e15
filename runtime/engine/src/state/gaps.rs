//! Keeps scans from passing over the same removed rows again and again. Without it, a map that is
//! used as a queue would take quadratic time wherever a removal leaves a tombstone.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use super::Result;
use super::row::{Row, RowKey};

/// One removal in this many begins a gap.
const SAMPLE: usize = 32;
const MAX_GAPS: usize = 1024;

#[derive(Clone)]
struct Gap {
    end: RowKey,
    /// How many sampled removals it stands for.
    weight: usize,
}

/// Disjoint ranges of keys that are known to have no row, by their starts. One begins as a single
/// removed key, and a scan that crosses it widens it to the rows on either side.
#[derive(Default)]
pub struct Gaps {
    gaps: RefCell<BTreeMap<RowKey, Gap>>,
    removals: usize,
}

impl Gaps {
    /// Notes that a row is gone, and has left a tombstone.
    pub fn note_removal(&mut self, key: &RowKey) {
        self.removals += 1;
        if self.removals.is_multiple_of(SAMPLE) {
            self.add(key.clone()..key.next(), 1);
        }
    }

    /// Must be told of every row that is set.
    #[inline]
    pub fn note_row(&mut self, key: &RowKey) {
        let gaps = self.gaps.get_mut();
        let Some((start, gap)) =
            gaps.range::<RowKey, _>(..=key).next_back().filter(|(_, gap)| *key < gap.end)
        else {
            return;
        };
        let (start, Gap { end, weight }) = (start.clone(), gap.clone());
        gaps.remove(&start);
        // The weight is shared out, so that refilling a gap cannot make more than it stood for.
        let below = if start < *key { weight.div_ceil(2) } else { 0 };
        for (start, end, weight) in [(start, key.clone(), below), (key.next(), end, weight - below)]
        {
            if weight > 0 && start < end {
                gaps.insert(start, Gap { end, weight });
            }
        }
    }

    /// Adds a range that has no row, in place of the gaps that touch it.
    fn add(&self, Range { mut start, mut end }: Range<RowKey>, mut weight: usize) {
        let mut gaps = self.gaps.borrow_mut();
        if let Some((earlier, _)) =
            gaps.range::<RowKey, _>(..&start).next_back().filter(|(_, it)| it.end >= start)
        {
            start = earlier.clone();
        }
        let last = end.clone();
        for (_, gap) in gaps.extract_if(&start..=&last, |_, _| true) {
            (end, weight) = (end.max(gap.end), weight + gap.weight);
        }
        gaps.insert(start, Gap { end, weight });
        if gaps.len() > MAX_GAPS {
            let mut weights: Vec<_> = gaps.values().map(|gap| gap.weight).collect();
            let (median, mut is_kept) = (*weights.select_nth_unstable(MAX_GAPS / 2).1, true);
            gaps.retain(|_, gap| {
                is_kept ^= gap.weight <= median;
                is_kept || gap.weight > median
            });
        }
    }

    /// Takes the keys up to the next gap off `rest`, and that gap too. Returns those keys, and whether
    /// there was a gap.
    fn next_piece(&self, rest: &mut Range<RowKey>, descends: bool) -> (Range<RowKey>, bool) {
        let gaps = self.gaps.borrow();
        let before = |bound| gaps.range::<RowKey, _>((Unbounded, bound)).next_back();
        let is_in_rest = |(_, gap): &(&RowKey, &Gap)| gap.end > rest.start;
        let next = match descends {
            true => before(Excluded(&rest.end)).filter(is_in_rest),
            false => before(Included(&rest.start))
                .filter(is_in_rest)
                .or_else(|| gaps.range::<RowKey, _>(&rest.start..&rest.end).next()),
        };
        let Range { start, end } = std::mem::take(rest);
        let Some((gap_start, gap)) = next else { return (start..end, false) };
        let (below, above) = (start..gap_start.clone(), gap.end.clone()..end);
        let piece;
        (piece, *rest) = if descends { (above, below) } else { (below, above) };
        (piece, true)
    }

    /// The rows in `range`, from calls of `scan` on its parts between the gaps.
    pub fn scan<I: Iterator<Item = Result<Row>>, F: Fn(&Range<RowKey>) -> I>(
        &self,
        range: &Range<RowKey>,
        descends: bool,
        scan: F,
    ) -> impl Iterator<Item = Result<Row>> + use<'_, I, F> {
        // `unseen` has the keys past the last row that was given.
        let (mut rest, mut unseen) = (range.clone(), range.clone());
        let (mut rows, mut ends_at_gap) = (None::<I>, false);
        std::iter::from_fn(move || {
            let mut has_crossed = false;
            let row = loop {
                match rows.as_mut().and_then(I::next) {
                    Some(Err(error)) => return Some(Err(error)),
                    Some(Ok(row)) => break Some(row),
                    None => has_crossed |= std::mem::take(&mut ends_at_gap),
                }
                if rest.is_empty() {
                    break None;
                }
                let piece;
                (piece, ends_at_gap) = self.next_piece(&mut rest, descends);
                rows = (!piece.is_empty()).then(|| scan(&piece));
            };
            if has_crossed {
                let Range { start, end } = unseen.clone();
                match (&row, descends) {
                    (Some((key, _)), false) => self.add(start..key.clone(), 0),
                    (Some((key, _)), true) => self.add(key.next()..end, 0),
                    (None, _) => self.add(start..end, 0),
                }
            }
            match (&row, descends) {
                (Some((key, _)), false) if ends_at_gap => unseen.start = key.next(),
                (Some((key, _)), true) if ends_at_gap => unseen.end = key.clone(),
                _ => {}
            }
            row.map(Ok)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::state::Blob;

    /// Rows with tombstones, which counts the keys that its scans pass over.
    #[derive(Default)]
    struct Table {
        rows: BTreeMap<RowKey, bool>,
        gaps: Gaps,
        passed: Cell<usize>,
    }

    fn key(number: i64) -> RowKey {
        RowKey::of(b'I').time(number)
    }

    impl Table {
        fn set(&mut self, key: RowKey, exists: bool) {
            if exists {
                self.gaps.note_row(&key)
            } else {
                self.gaps.note_removal(&key)
            }
            self.rows.insert(key, exists);
        }

        fn plain(
            &self,
            range: &Range<RowKey>,
            descends: bool,
        ) -> impl Iterator<Item = Result<Row>> + use<'_> {
            let mut rows = self.rows.range(range.clone());
            std::iter::from_fn(move || if descends { rows.next_back() } else { rows.next() })
                .inspect(|_| self.passed.set(self.passed.get() + 1))
                .filter(|(_, exists)| **exists)
                .map(|(key, _)| Ok((key.clone(), Blob::new(&[]))))
        }

        fn scan(&self, range: &Range<RowKey>, descends: bool, most: usize) -> Vec<Row> {
            let rows = self.gaps.scan(range, descends, |piece| self.plain(piece, descends));
            rows.take(most).map(Result::unwrap).collect()
        }
    }

    #[test]
    fn no_gap_ever_hides_a_row() {
        for (seed, keys) in [(1, 20), (2, 300), (3, 200_000)] {
            let (mut rng, mut table) = (fastrand::Rng::with_seed(seed), Table::default());
            for step in 0..200_000 {
                table.set(key(rng.i64(0..keys)), rng.u32(..1000) < step / 40 % 1000);
                if rng.u8(..4) == 0 {
                    let start = rng.i64(0..keys);
                    let range = key(start)..key(start + rng.i64(0..100));
                    let (descends, most) = (rng.bool(), rng.usize(..20));
                    let expected = table.plain(&range, descends).take(most).map(Result::unwrap);
                    assert_eq!(table.scan(&range, descends, most), Vec::from_iter(expected));
                }
            }
        }
    }

    #[test]
    fn a_queue_takes_linear_time_from_either_end() {
        for (descends, backlog) in [(false, 1), (false, 500), (true, 1), (true, 500)] {
            let (mut table, all) = (Table::default(), RowKey::of(b'I').subtree());
            for number in 0..50_000 {
                table.set(key(if descends { -number } else { number }), true);
                if number >= backlog {
                    let (first, _) = table.scan(&all, descends, 1).remove(0);
                    table.set(first, false);
                }
            }
            assert!(table.passed.get() < 50_000 * SAMPLE, "{}", table.passed.get());
        }
    }
}

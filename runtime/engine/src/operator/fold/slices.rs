//! Sliding windows that share their records.
//!
//! A slice is a pane that stands for several windows in a row, and a record goes into the one that
//! stands for all of its own. When a slice's first window is due, the slice is merged into two panes
//! that together stand for the same windows, and that other slices are merged into as well.
//!
//! For that the windows are cut into blocks of about as many as hold one record, so a slice covers the
//! end of one block and the start of the next. An end passes on all but its first window to the next
//! end, and a start all but its last to the next shorter start. So each window costs a few merges,
//! however many slices it has.

use std::cmp::Reverse;

use smallvec::SmallVec;
use wasmill_abi::{Parts, Tag};

use super::aligned::owner;
use super::{Aggregator, AlignedWindows, BatchPlan, WindowState};
use crate::Result;
use crate::operator::Context;
use crate::state::row::{Fields, Meta, RowKey, Value};
use crate::state::{self, Blob, HashedKey, Store};

/// A slice has the end of its first window. For a start it has this less the number of its windows,
/// so that it sorts before the panes that it is merged into.
const SLICE: i64 = i64::MIN / 2;
/// A slice of up to so many windows goes straight into them, which takes fewer merges.
const FEW: i64 = 6;

/// Whether the pane with this `start` is a slice.
pub fn is_slice(start: i64) -> bool {
    start < SLICE
}

/// How many windows the pane with this `start` stands for, if it is a slice.
pub fn windows_in_slice(start: i64) -> Option<i64> {
    is_slice(start).then(|| SLICE - start)
}

/// The ranges of windows that a slice of `count` is merged into, as their first and their number.
/// Its first is `offset` windows into a block of `block`.
fn parts(count: i64, offset: i64, block: i64) -> SmallVec<[(i64, i64); FEW as usize]> {
    let cut = match block - offset {
        _ if count <= FEW => return (0..count).map(|first| (first, 1)).collect(),
        to_end if to_end < count => to_end,
        to_end if to_end == count => 1,
        _ => count - 1,
    };
    smallvec::smallvec![(0, cut), (cut, count - cut)]
}

/// A key of a slice, its accumulator, and its row if the slice is on disk.
type Entry = (Blob, Option<Blob>, Option<RowKey>);

impl AlignedWindows {
    /// The pane for `count` windows that have not fired, of which the first has this `end`.
    pub(super) fn open_series(
        &mut self,
        end: i64,
        count: i64,
        store: &Store,
    ) -> state::Result<u32> {
        let start = if count == 1 { end - self.assigner.size } else { SLICE - count };
        self.panes.get_or_open(start..end, end - 1, store)
    }

    /// Merges some keys of the slice that is due into other panes. Returns whether the panes may now
    /// be moved to the disk.
    pub(super) fn pass_on_slice(
        &mut self,
        aggregator: &mut Aggregator,
        plan: &mut BatchPlan,
        store: &mut Store,
        cx: &Context,
    ) -> Result<bool> {
        let Some(&Reverse((due, start, id))) = self.panes.due.peek() else { return Ok(true) };
        let (slide, end) = (self.assigner.slide, due + 1);
        let block = (self.assigner.size / slide).max(1);
        let count = (SLICE - start).min(block + 1);
        let mut targets = SmallVec::<[u32; FEW as usize]>::new();
        for (first, count) in parts(count, end.div_euclid(slide).rem_euclid(block), block) {
            targets.push(self.open_series(end + first * slide, count, store)?);
        }

        let mut entries = self.next_entries(id, aggregator.budget(), store)?;
        let planned =
            self.plan_merges(&entries, &targets, aggregator.budget(), due, plan, store)?;
        entries.truncate(planned);
        let Some((folded, ..)) = aggregator.fold(plan, &[], true, None, cx)? else {
            return Ok(false);
        };
        if let Some(error) = folded.errors.first() {
            let key = wasmill_abi::Frame::parse(&plan.extra[error.start..]).and_then(|it| it.key());
            return Err(cx.fail_job(key, error.fault.clone()));
        }
        for (index, run) in plan.runs.runs.iter().enumerate() {
            self.commit(run.owner, run.frames, folded.last(index), store)?;
        }

        for (_, acc, row) in entries {
            self.len -= usize::from(acc.is_some());
            match row {
                Some(row) => {
                    self.next_rows.iter_mut().for_each(|rest| rest.start = row.next());
                    store.remove(row)?;
                }
                None => self.next_cell += 1,
            }
        }
        self.remove_if_spent(id, store)?;
        Ok(self.next_cell == 0)
    }

    fn next_entries(&mut self, id: u32, most: usize, store: &mut Store) -> Result<Vec<Entry>> {
        let cells = &mut self.panes.slab[id as usize].cells;
        if !cells.is_partial() {
            let rest = cells.table.slots().iter().skip(self.next_cell as usize).take(most);
            return Ok(rest.map(|(key, cell)| (key.clone(), cell.acc.clone(), None)).collect());
        }
        cells.write_back(store)?;
        let rest = self.next_rows.get_or_insert_with(|| cells.prefix().subtree());
        let entry = |(row, value): (RowKey, Blob)| {
            let Value::<Meta> { state, long_key, .. } = Value::parse(&value)?;
            let key = Fields(&row[cells.prefix().len()..]).key(long_key)?;
            Ok((key, state.map(Blob::new), Some(row)))
        };
        store.page(rest)?.into_iter().map(entry).collect()
    }

    /// Returns how many of `entries` are in the plan.
    fn plan_merges(
        &mut self,
        entries: &[Entry],
        targets: &[u32],
        budget: usize,
        time: i64,
        plan: &mut BatchPlan,
        store: &Store,
    ) -> Result<usize> {
        plan.clear(0);
        for (index, (key, acc, _)) in entries.iter().enumerate() {
            if plan.runs.is_full(budget) {
                return Ok(index);
            }
            let Some(acc) = acc else { continue };
            let (start, hashed) = (plan.extra.len(), HashedKey::from(&**key));
            Parts::new(Tag::MERGE, acc).with_key(key).with_time(time).write(&mut plan.extra);
            for &target in targets {
                let cells = &mut self.panes.slab[target as usize].cells;
                let slot = cells.load_shared(key, hashed.digest, store)?;
                let (key, cell) = cells.table.slot_mut(slot);
                plan.runs.join(owner(target, slot), key, cell, start..plan.extra.len());
            }
            plan.runs.records += 1;
        }
        Ok(entries.len())
    }

    fn remove_if_spent(&mut self, id: u32, store: &mut Store) -> Result {
        let cells = &self.panes.slab[id as usize].cells;
        let is_spent = match &self.next_rows {
            Some(rest) => store.scan(rest).next().transpose()?.is_none(),
            None => self.next_cell as usize == cells.table.slots().len(),
        };
        if is_spent {
            self.next_cell = 0;
            self.panes.due.pop();
            self.panes.remove(id).cells.discard(store)?;
            if let Some(rest) = self.next_rows.take() {
                self.panes.open_stored(rest.end, 0, store)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_window_gets_each_slice_once_in_a_few_merges() {
        for (block, count) in [(7, 7), (7, 8), (100, 100), (100, 101)] {
            let slices = 5 * block;
            let mut panes: std::collections::BTreeMap<_, Vec<i64>> =
                (0..slices).map(|first| ((first, -count), vec![first])).collect();
            let mut merges = 0;
            while let Some(((first, windows), content)) = panes.pop_first() {
                if windows == -1 {
                    let wanted: BTreeSet<_> =
                        ((first - count + 1).max(0)..slices.min(first + 1)).collect();
                    assert_eq!(
                        (content.len(), content.into_iter().collect()),
                        (wanted.len(), wanted)
                    );
                    continue;
                }
                for (later, windows) in parts(-windows, first % block, block) {
                    panes.entry((first + later, -windows)).or_default().extend(&content);
                    merges += 1;
                }
            }
            assert!(merges < 14 * slices, "{merges} merges for {slices} slices");
        }
    }
}

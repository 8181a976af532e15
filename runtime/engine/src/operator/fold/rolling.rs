//! One accumulator a key: a rolling reduce, or a count window.

use wasmill_abi::{Frame, Parts, Tag, attr};

use super::{
    Arrival, BatchPlan, Bounds, Cell, Context, FastPath, Finisher, Placement, WindowState,
};
use crate::state::{Blob, COUNT_ATTR, KeyTable, KeyedSnapshot};

pub struct Rolling {
    cells: KeyTable<Cell>,
    /// The size of a count window. Without one, every record gives a result.
    count: Option<u32>,
    /// At the end of input, the open windows that are still to fire, last first.
    leftovers: Vec<u32>,
    /// The latest timestamp so far. Leftovers take it, so that no window downstream finds them late.
    latest: Option<i64>,
}

impl Rolling {
    pub fn new(count: Option<u32>) -> Self {
        Rolling { cells: KeyTable::default(), count, leftovers: Vec::new(), latest: None }
    }
}

impl WindowState for Rolling {
    const REPLACES_VALUES: bool = true;

    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.cells.guess(hash)
    }

    fn outlasts_faults(&self) -> bool {
        self.count.is_none()
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.cells.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn fast_path(&mut self, _: i64, _: i64) -> Option<FastPath<'_>> {
        let (cells, bounds) = (&mut self.cells, Bounds { times: None, until: i64::MAX });
        self.count.is_none().then_some(FastPath { cells, owner: 0, bounds, emits: true })
    }

    /// Only count windows come here.
    #[inline(always)]
    fn place(&mut self, arrival: &Arrival<'_>, plan: &mut BatchPlan) -> Placement {
        let id = self.cells.intern(arrival.key);
        let ((key, cell), size) = (self.cells.slot_mut(id), self.count.unwrap_or(1));
        self.latest = self.latest.max(arrival.timestamp);
        let in_plan = plan.runs.belongs(cell.run, id.into());
        let has = cell.count + if in_plan { plan.runs.runs[cell.run as usize].frames } else { 0 };
        if has == size {
            return Placement::Later;
        }
        cell.join(id.into(), key, arrival.at.clone(), &mut plan.runs);
        if has + 1 == size {
            plan.emit_after_last_item();
        }
        Placement::Taken
    }

    #[inline(always)]
    fn emit(
        &mut self,
        _: u64,
        record: Frame<'_>,
        acc: &[u8],
        finisher: Finisher,
        cx: &mut Context,
    ) {
        let result = Parts { key: record.key(), time: record.time(), ..Parts::record(acc) };
        finisher.emit(result, cx);
    }

    #[inline(always)]
    fn commit(&mut self, owner: u64, records: u32, acc: Option<&[u8]>) {
        let cell = &mut self.cells[owner as u32];
        if let Some(acc) = acc {
            Blob::assign(&mut cell.acc, acc);
            cell.count += self.count.map_or(0, |_| records);
        }
        if cell.acc.is_none() || Some(cell.count) == self.count {
            self.cells.remove(owner as u32);
        }
    }

    fn next_due(&self) -> Option<i64> {
        None
    }

    fn fire(&mut self, finisher: Finisher, cx: &mut Context) {
        if self.count.is_some() && self.leftovers.is_empty() {
            let ids = 0..self.cells.slots().len() as u32;
            self.leftovers.extend(ids.filter(|id| self.cells[*id].acc.is_some()));
            // By key, since ids depend on where the batches ended.
            self.leftovers.sort_unstable_by_key(|id| std::cmp::Reverse(self.cells.key(*id)));
        }
        while !cx.is_full()
            && let Some(id) = self.leftovers.pop()
        {
            let acc = self.cells[id].acc.as_deref().unwrap_or_default();
            let time = self.latest.max(cx.after_watermark());
            let result = Parts { time, ..Parts::record(acc).with_key(self.cells.key(id)) };
            finisher.emit(result, cx);
            self.cells.remove(id);
        }
    }

    fn save(&self, snapshot: &mut KeyedSnapshot) {
        snapshot.latest = self.latest;
        let mut attrs = Vec::new();
        for (key, cell) in self.cells.slots() {
            let Some(acc) = &cell.acc else { continue };
            attrs.clear();
            if self.count.is_some() {
                attr::write(&mut attrs, COUNT_ATTR, &cell.count.to_le_bytes());
            }
            let entry = Parts::new(Tag::STATE, acc).with_key(key);
            snapshot.add(Parts { attrs: &attrs, ..entry });
        }
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        let Some(key) = entry.key() else {
            self.latest = self.latest.max(Some(entry.time()?));
            return Some(());
        };
        let count = match self.count {
            Some(_) => u32::from_le_bytes(*entry.attrs().get(COUNT_ATTR)?.first_chunk()?),
            None => 0,
        };
        let id = self.cells.intern(key);
        self.cells[id] = Cell { acc: Some(Blob::new(entry.value()?)), run: 0, count };
        Some(())
    }

    fn len(&self) -> usize {
        self.cells.len()
    }
}

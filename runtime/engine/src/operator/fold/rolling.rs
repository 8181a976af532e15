//! One accumulator a key, which every record emits.

use wasmill_abi::Frame;

use super::{Accumulators, Arrival, BatchPlan, Bounds, FastPath, Placement, WindowState};
use crate::Result;
use crate::state::row::{RowKey, table};
use crate::state::{self, Blob, Cache, Cell, Store};

pub struct Rolling {
    cells: Cache<Cell>,
    len: usize,
}

impl Default for Rolling {
    fn default() -> Self {
        Rolling { cells: Cache::new(RowKey::of(table::VALUES), false), len: 0 }
    }
}

impl WindowState for Rolling {
    const REPLACES_VALUES: bool = true;
    const OUTLASTS_FAULTS: bool = true;

    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.cells.table.guess(hash)
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.cells.table.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn fast_path(&mut self, _: i64, _: i64, _: &Store) -> Result<Option<FastPath<'_>>> {
        let (is_whole, bounds) =
            (!self.cells.is_partial(), Bounds { times: None, until: i64::MAX });
        Ok(is_whole.then_some(FastPath {
            cells: &mut self.cells.table,
            owner: 0,
            bounds,
            emits: true,
        }))
    }

    fn place(
        &mut self,
        arrival: &Arrival<'_>,
        plan: &mut BatchPlan,
        store: &mut Store,
    ) -> Result<Placement> {
        let id = self.cells.load(arrival.key, store)?;
        let (key, cell) = self.cells.table.slot_mut(id);
        plan.runs.join(id.into(), key, cell, arrival.at.clone());
        plan.scan = true;
        plan.emit_after_last_item();
        Ok(Placement::Taken)
    }

    #[inline(always)]
    fn commit(&mut self, owner: u64, _: u32, acc: Option<&[u8]>, store: &mut Store) -> Result {
        let id = owner as u32;
        let place = &mut self.cells.table[id].acc;
        if let Some(acc) = acc {
            self.len += usize::from(Blob::assign(place, acc, &mut self.cells.heap));
            self.cells.mark(id, store);
        } else if place.is_none() {
            self.cells.remove(id, store)?;
        }
        Ok(())
    }
}

impl Accumulators for Rolling {
    fn len(&self) -> usize {
        self.len
    }

    fn memory(&mut self) -> usize {
        self.cells.memory()
    }

    fn evict(&mut self, _: i64, store: &mut Store) -> Result {
        Ok(store.spill(|store| self.cells.evict(store))?)
    }

    fn save(&mut self, store: &mut Store) -> state::Result {
        self.cells.save(store)
    }

    fn restore(&mut self, entry: Frame<'_>, _: &mut Store) -> Result<bool> {
        let Some((key, acc)) = entry.key().zip(entry.value()) else { return Ok(false) };
        let (id, acc) = (self.cells.table.intern(key), Some(Blob::new(acc)));
        self.len +=
            usize::from(self.cells.restore(id, Cell { acc, ..Cell::default() }).acc.is_none());
        Ok(true)
    }
}

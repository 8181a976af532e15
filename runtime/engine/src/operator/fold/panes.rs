//! The open tumbling or sliding windows of an operator.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

use wasmill_abi::attr::Window;

use crate::state::row::{Fields, RowKey, table};
use crate::state::{Cache, Cell, Result, Store};

/// One window, for all keys.
#[derive(Default)]
pub struct Pane {
    pub bounds: Range<i64>,
    pub cells: Cache<Cell>,
}

impl Pane {
    pub fn window(&self, firing: u32) -> Window {
        Window { start: self.bounds.start, end: self.bounds.end, firing }
    }

    /// The window of a cell that a late record fires.
    pub fn next_firing(&mut self, id: u32, store: &Store) -> Window {
        let window = self.window(self.cells.table[id].count);
        self.cells.table[id].count = window.firing.saturating_add(1);
        self.cells.mark(id, store);
        window
    }
}

/// A pane that is all on disk is not in here, unless it is the next there to fire or to expire.
#[derive(Default)]
pub struct Panes {
    pub slab: Vec<Pane>,
    free: Vec<u32>,
    by_bounds: HashMap<Range<i64>, u32>,
    /// When each pane next fires or expires. Its start breaks ties.
    pub due: BinaryHeap<Reverse<(i64, i64, u32)>>,
    has_spilled: bool,
    /// Their memory when it was last added up, and about how many cells have been set since.
    memory: usize,
    pub growth: usize,
}

fn prefix(bounds: &Range<i64>) -> RowKey {
    RowKey::of(table::WINDOWS).time(bounds.end).time(bounds.start)
}

impl Panes {
    pub fn get_or_open(&mut self, bounds: Range<i64>, due: i64, store: &Store) -> Result<u32> {
        if let Some(id) = self.by_bounds.get(&bounds) {
            return Ok(*id);
        }
        let prefix = prefix(&bounds);
        let is_partial =
            self.has_spilled && store.scan(&prefix.subtree()).next().transpose()?.is_some();
        let id = self.free.pop().unwrap_or(self.slab.len() as u32);
        self.slab.resize_with(self.slab.len().max(id as usize + 1), Pane::default);
        self.due.push(Reverse((due, bounds.start, id)));
        self.by_bounds.insert(bounds.clone(), id);
        self.slab[id as usize] = Pane { bounds, cells: Cache::new(prefix, is_partial) };
        self.growth += 1;
        Ok(id)
    }

    /// Opens the first pane that the store has from the row `from` on. It is `delay` past its end
    /// when it is due.
    pub fn open_stored(&mut self, from: RowKey, delay: i64, store: &Store) -> Result {
        let rest = from..RowKey::of(table::WINDOWS).subtree().end;
        let Some((row, _)) = store.scan(&rest).next().transpose()? else { return Ok(()) };
        let mut fields = Fields::of(&row);
        let (end, start) = (fields.time()?, fields.time()?);
        self.get_or_open(start..end, end - 1 + delay, store).map(drop)
    }

    pub fn remove(&mut self, id: u32) -> Pane {
        let pane = std::mem::take(&mut self.slab[id as usize]);
        self.by_bounds.remove(&pane.bounds);
        self.free.push(id);
        self.growth += pane.cells.table.len();
        pane
    }

    /// There may be millions of panes, so they are added up only after as many changes.
    pub fn memory(&mut self) -> usize {
        if self.growth >= self.slab.len() {
            let each = size_of::<Pane>() + 128;
            self.memory = self.slab.iter().map(|pane| each + pane.cells.memory()).sum();
            self.growth = 0;
        }
        self.memory
    }

    /// Moves all panes to the disk. They have fired up to `watermark`, and expire `lateness` later.
    pub fn evict(&mut self, watermark: i64, lateness: i64, store: &mut Store) -> Result {
        let mut old = std::mem::replace(self, Panes { has_spilled: true, ..Panes::default() });
        store.spill(|store| old.slab.iter_mut().try_for_each(|pane| pane.cells.evict(store)))?;
        let Some(first) = old.by_bounds.keys().map(prefix).min() else { return Ok(()) };
        let unfired = RowKey::of(table::WINDOWS).time(watermark.saturating_add(2));
        self.open_stored(unfired.max(first.clone()), 0, store)?;
        self.open_stored(first, lateness, store)
    }
}

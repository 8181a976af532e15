//! Tumbling and sliding windows. All keys share a window's bounds, so each window is one table
//! with one timer, and firing it is a walk through that table.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use wasmill_abi::Frame;
use wasmill_abi::attr::Window;

use super::panes::{Pane, Panes};
use super::slices::is_slice;
use super::window::in_window;
use super::{
    Accumulators, Arrival, BatchPlan, Bounds, Emitter, FastPath, Placement, Timing, WindowState,
};
use crate::Result;
use crate::state::row::{Fields, LONG_KEY, Meta, RowKey, Value};
use crate::state::{self, Blob, Cell, HashedKey, KeyTable, Store, named};
use crate::time::assigner::{Assigner, Series};

/// A record whose copies for its windows would have more bytes than this is planned without them.
const MAX_COPIES: usize = 2 << 20;

pub struct AlignedWindows {
    pub(super) assigner: Assigner,
    /// Whether its windows share slices, and whether they do in the plan at hand.
    has_slices: bool,
    uses_slices: bool,
    lateness: i64,
    /// Whether a record must be in all of its windows or in none.
    fails_late: bool,
    pub(super) panes: Panes,
    /// How far the pane that is due has come: through its table, or through its rows.
    pub(super) next_cell: u32,
    pub(super) next_rows: Option<Range<RowKey>>,
    /// The long keys of a restore that is under way, so that their windows share them.
    restored_keys: KeyTable<()>,
    /// The panes of the last record, and the times that have the same ones.
    recent: Vec<u32>,
    recent_times: Range<i64>,
    /// Whether the plan [has no copies](BatchPlan::omits_keys), and its late firings must wait for room.
    defers_firings: bool,
    /// The owners of those.
    deferred: VecDeque<u64>,
    pub(super) len: usize,
    attrs: Vec<u8>,
}

impl AlignedWindows {
    pub fn new(assigner: Assigner, timing: Timing, has_slices: bool) -> Self {
        AlignedWindows {
            assigner,
            has_slices,
            uses_slices: false,
            lateness: timing.lateness,
            fails_late: timing.fails_late,
            panes: Panes::default(),
            next_cell: 0,
            next_rows: None,
            restored_keys: KeyTable::default(),
            recent: Vec::new(),
            recent_times: 0..0,
            defers_firings: false,
            deferred: VecDeque::new(),
            len: 0,
            attrs: Vec::new(),
        }
    }

    fn look_up(&mut self, time: i64, watermark: i64, store: &Store) -> state::Result {
        self.recent.clear();
        if self.uses_slices
            && let Some(series) = self.assigner.series(time)
        {
            return self.look_up_series(series, watermark, store);
        }
        let (mut is_refused, mut outcome) = (false, Ok(()));
        self.recent_times = self.assigner.assign(time, |bounds| {
            let (fires, expires) = (bounds.end - 1, bounds.end - 1 + self.lateness);
            is_refused |= self.fails_late && fires <= watermark;
            if expires > watermark && !is_refused && outcome.is_ok() {
                let due = if fires > watermark { fires } else { expires };
                outcome = self.panes.get_or_open(bounds, due, store).map(|id| self.recent.push(id));
            }
        });
        outcome
    }

    /// Those of the windows that have fired each take the record, and one slice does for the rest.
    fn look_up_series(&mut self, series: Series, watermark: i64, store: &Store) -> state::Result {
        let (Series { first_end, count, times }, &Assigner { size, slide, .. }) =
            (series, &self.assigner);
        let ended_by = |time: i64| {
            let since = time.saturating_sub(first_end - 1);
            if since < 0 { 0 } else { (since / slide).saturating_add(1).min(count) }
        };
        let (expired, fired) =
            (ended_by(watermark.saturating_sub(self.lateness)), ended_by(watermark));
        self.recent_times = times;
        if self.fails_late && fired > 0 {
            return Ok(());
        }
        for end in (expired..fired).map(|index| first_end + index * slide) {
            self.recent.push(self.panes.get_or_open(
                end - size..end,
                end - 1 + self.lateness,
                store,
            )?);
        }
        if fired < count {
            let slice = self.open_series(first_end + fired * slide, count - fired, store)?;
            self.recent.push(slice);
        }
        Ok(())
    }

    /// Gives each of the recent panes that lacks `key` the same copy of it, which it returns.
    #[cold]
    fn share(&mut self, key: HashedKey<'_>, store: &Store) -> state::Result<Blob> {
        let earliest = &mut self.panes.slab[self.recent[0] as usize].cells;
        let id = earliest.load(key, store)?;
        let shared = earliest.table.slot_mut(id).0.clone();
        for &pane in &self.recent[1..] {
            self.panes.slab[pane as usize].cells.load_shared(&shared, key.digest, store)?;
        }
        self.panes.growth += self.recent.len() * shared.len() / 64;
        Ok(shared)
    }

    /// Fires the cells of a pane that is all in memory. Returns whether it has reached their end.
    fn fire_cells(&mut self, id: u32, out: &mut Emitter<'_>) -> Result<bool> {
        let pane = &mut self.panes.slab[id as usize];
        while let Some((key, cell)) = pane.cells.table.slots().get(self.next_cell as usize) {
            if out.cx.is_full() {
                return Ok(false);
            }
            // After a restore, some keys of a pane may have fired already.
            if let Cell { acc: Some(acc), count: 0, .. } = cell {
                out.emit(
                    in_window(key, acc, pane.window(0), &mut self.attrs),
                    Some(pane.bounds.start),
                )?;
                if self.lateness > 0 {
                    pane.next_firing(self.next_cell, out.store);
                }
            }
            self.next_cell += 1;
        }
        self.next_cell = 0;
        Ok(true)
    }

    /// The same for some rows of a pane that is partly on disk. It may also remove them.
    fn visit_rows(
        &mut self,
        id: u32,
        fires: bool,
        expires: bool,
        out: &mut Emitter<'_>,
    ) -> Result<bool> {
        let pane = &mut self.panes.slab[id as usize];
        pane.cells.write_back(out.store)?;
        let rest = self.next_rows.get_or_insert_with(|| pane.cells.prefix().subtree());
        let (rows, scope) = (out.store.page(rest)?, Some(pane.bounds.start));
        for (row, value) in &rows {
            if out.cx.is_full() {
                break;
            }
            let mut value = Value::<Meta>::parse(value)?;
            let key = Fields(&row[pane.cells.prefix().len()..]).key(value.long_key)?;
            let is_due = fires && value.meta.count == 0;
            if is_due {
                let acc = value.state.unwrap_or_default();
                out.emit(in_window(&key, acc, pane.window(0), &mut self.attrs), scope)?;
            }
            if expires {
                out.store.remove(row.clone())?;
                named::discard(out.store, &key, scope)?;
                self.len -= 1;
            } else if is_due {
                value.meta.count = 1;
                out.store.put(row.clone(), value.to_blob())?;
            }
            rest.start = row.next();
        }
        Ok(self.next_rows.take_if(|_| rows.is_empty()).is_some())
    }

    fn discard(&mut self, Pane { bounds, cells }: Pane, store: &mut Store) -> state::Result {
        for (key, _) in cells.table.slots().iter().filter(|(_, cell)| cell.acc.is_some()) {
            named::discard(store, key, Some(bounds.start))?;
            self.len -= 1;
        }
        cells.discard(store)
    }
}

pub(super) fn owner(pane: u32, cell: u32) -> u64 {
    u64::from(pane) << 32 | u64::from(cell)
}

impl WindowState for AlignedWindows {
    const OUTLASTS_FAULTS: bool = true;

    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        // A key has another id in each pane, and one pane's guess would only mislead the others.
        let guess = |_, pane: &u32| self.panes.slab[*pane as usize].cells.table.guess(hash);
        let guess = self.recent.iter().fold(0, guess);
        if self.recent.len() == 1 { guess } else { u32::MAX }
    }

    fn begin(&mut self, is_associative: bool) {
        self.uses_slices = self.has_slices && is_associative;
        self.recent_times = 0..0;
        self.defers_firings = false;
        self.restored_keys = KeyTable::default();
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.panes.slab[(owner >> 32) as usize].cells.table.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn fast_path(
        &mut self,
        time: i64,
        watermark: i64,
        store: &Store,
    ) -> Result<Option<FastPath<'_>>> {
        if !self.recent_times.contains(&time) {
            self.look_up(time, watermark, store)?;
        }
        let (&[id], Some(until)) = (&self.recent[..], self.next_due()) else { return Ok(None) };
        let Pane { bounds, cells } = &mut self.panes.slab[id as usize];
        let fits = bounds.end - 1 > watermark && !cells.is_partial();
        let bounds = Bounds { times: Some(self.recent_times.clone()), until };
        Ok(fits.then_some(FastPath {
            cells: &mut cells.table,
            owner: owner(id, 0),
            bounds,
            emits: false,
        }))
    }

    #[inline(always)]
    fn place(
        &mut self,
        arrival: &Arrival<'_>,
        plan: &mut BatchPlan,
        store: &mut Store,
    ) -> Result<Placement> {
        if !self.recent_times.contains(&arrival.time) {
            self.look_up(arrival.time, arrival.watermark, store)?;
        }
        let windows = self.recent.len();
        if windows > 1 && arrival.at.len().saturating_mul(windows) > MAX_COPIES {
            if plan.runs.records > 0 {
                return Ok(Placement::Later);
            }
            (plan.omits_keys, self.defers_firings) = (true, true);
        }
        let is_shared = arrival.key.bytes.len() > LONG_KEY && windows > 1;
        let shared = if is_shared { Some(self.share(arrival.key, store)?) } else { None };
        let hashed =
            HashedKey { bytes: shared.as_deref().unwrap_or(arrival.key.bytes), ..arrival.key };
        let blank = plan.omits_keys.then(|| Blob::new(&[]));
        for &id in &self.recent {
            let pane = &mut self.panes.slab[id as usize];
            let slot = pane.cells.load(hashed, store)?;
            let (key, cell) = pane.cells.table.slot_mut(slot);
            plan.runs.join(
                owner(id, slot),
                blank.as_ref().unwrap_or(key),
                cell,
                arrival.at.clone(),
            );
            if pane.bounds.end - 1 <= arrival.watermark {
                plan.scan = true;
                plan.emit_after_last_item();
            }
        }
        Ok(if self.recent.is_empty() { Placement::Missed } else { Placement::Taken })
    }

    fn scope(&self, owner: u64) -> Option<i64> {
        Some(self.panes.slab[(owner >> 32) as usize].bounds.start)
    }

    fn emit(&mut self, owner: u64, record: Frame<'_>, acc: &[u8], out: &mut Emitter<'_>) -> Result {
        if self.defers_firings {
            self.deferred.push_back(owner);
            return Ok(());
        }
        let window = self.panes.slab[(owner >> 32) as usize].next_firing(owner as u32, out.store);
        let result = in_window(record.key().unwrap_or_default(), acc, window, &mut self.attrs);
        out.emit(result, Some(window.start))
    }

    #[inline(always)]
    fn commit(&mut self, owner: u64, _: u32, acc: Option<&[u8]>, store: &mut Store) -> Result {
        self.panes.growth += 1 + acc.map_or(0, <[u8]>::len) / 64;
        if let Some(acc) = acc {
            let (cells, id) = (&mut self.panes.slab[(owner >> 32) as usize].cells, owner as u32);
            self.len += usize::from(Blob::assign(&mut cells.table[id].acc, acc, &mut cells.heap));
            cells.mark(id, store);
        }
        Ok(())
    }

    #[inline(always)]
    fn next_due(&self) -> Option<i64> {
        if !self.deferred.is_empty() {
            return Some(i64::MIN + 1);
        }
        self.panes.due.peek().map(|Reverse((due, ..))| *due)
    }

    fn due_slice(&mut self) -> Option<&mut AlignedWindows> {
        let Reverse((_, start, _)) = self.panes.due.peek()?;
        (self.deferred.is_empty() && is_slice(*start)).then_some(self)
    }

    fn fire(&mut self, out: &mut Emitter<'_>) -> Result {
        if let Some(owner) = self.deferred.pop_front() {
            let pane = &mut self.panes.slab[(owner >> 32) as usize];
            let window = pane.next_firing(owner as u32, out.store);
            let (key, cell) = pane.cells.table.slot_mut(owner as u32);
            let acc = cell.acc.as_deref().unwrap_or_default();
            return out.emit(in_window(key, acc, window, &mut self.attrs), Some(window.start));
        }
        let Some(&Reverse((due, start, id))) = self.panes.due.peek() else { return Ok(()) };
        let Pane { bounds, cells } = &self.panes.slab[id as usize];
        let (fires, expiry) = (due == bounds.end - 1, bounds.end - 1 + self.lateness);
        let later_rows = cells.is_partial().then(|| cells.prefix().subtree().end);
        let is_done = match later_rows {
            Some(_) => self.visit_rows(id, fires, due == expiry, out)?,
            None => !fires || self.fire_cells(id, out)?,
        };
        if !is_done {
            return Ok(());
        }
        self.panes.due.pop();
        if due < expiry {
            self.panes.due.push(Reverse((expiry, start, id)));
        } else {
            let pane = self.panes.remove(id);
            self.discard(pane, out.store)?;
        }
        let delay = if fires { 0 } else { self.lateness };
        Ok(later_rows.map_or(Ok(()), |from| self.panes.open_stored(from, delay, out.store))?)
    }
}

impl Accumulators for AlignedWindows {
    fn len(&self) -> usize {
        self.len
    }

    fn memory(&mut self) -> usize {
        self.panes.memory()
    }

    fn evict(&mut self, watermark: i64, store: &mut Store) -> Result {
        self.recent.clear();
        self.restored_keys = KeyTable::default();
        Ok(self.panes.evict(watermark, self.lateness, store)?)
    }

    fn save(&mut self, store: &mut Store) -> state::Result {
        self.panes.slab.iter_mut().try_for_each(|pane| pane.cells.save(store))
    }

    fn restore(&mut self, entry: Frame<'_>, store: &mut Store) -> Result<bool> {
        let (Some(Window { start, end, firing }), Some(key), Some(acc)) =
            (entry.attrs().window(), entry.key().map(HashedKey::from), entry.value())
        else {
            return Ok(false);
        };
        let pane = self.panes.get_or_open(start..end, end - 1, store)?;
        let cells = &mut self.panes.slab[pane as usize].cells;
        let id = if key.bytes.len() > LONG_KEY {
            let shared = self.restored_keys.intern(key);
            cells.table.intern_shared(self.restored_keys.slot_mut(shared).0, key.digest)
        } else {
            cells.table.intern(key)
        };
        let cell = Cell { acc: Some(Blob::new(acc)), run: 0, count: firing };
        self.len += usize::from(cells.restore(id, cell).acc.is_none());
        self.panes.growth += 1 + entry.bytes().len() / 64;
        Ok(true)
    }
}

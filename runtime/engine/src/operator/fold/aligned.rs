//! Tumbling and sliding windows. All keys share a window's bounds, so each window is one table
//! with one timer, and firing it is a walk through that table.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::ops::Range;

use wasmill_abi::attr::Window;
use wasmill_abi::{Frame, Parts, Tag};

use super::{
    Arrival, BatchPlan, Bounds, Cell, Context, FastPath, Finisher, Placement, Timing, WindowState,
    in_window,
};
use crate::state::{Blob, HashedKey, KeyTable, KeyedSnapshot, LONG_KEY, SharedKeys};
use crate::time::assigner::Assigner;

/// A record whose copies for its windows would have more bytes than this is planned without them.
const MAX_COPIES: usize = 2 << 20;

fn is_worth_sharing(key: &[u8], windows: usize) -> bool {
    key.len() >= LONG_KEY && windows > 1
}

#[derive(Default)]
struct Pane {
    bounds: Range<i64>,
    cells: KeyTable<Cell>,
    /// How many cells the firing has passed.
    fired: u32,
}

impl Pane {
    fn window(&self, firing: u32) -> Window {
        Window { start: self.bounds.start, end: self.bounds.end, firing }
    }

    /// The window of a cell that a late record fires.
    fn next_firing(&mut self, cell: u32) -> Window {
        let window = self.window(self.cells[cell].count);
        self.cells[cell].count = window.firing.saturating_add(1);
        window
    }
}

#[derive(Default)]
struct Panes {
    slab: Vec<Pane>,
    free: Vec<u32>,
    by_bounds: HashMap<Range<i64>, u32>,
    /// When each pane next fires or expires. Its start breaks ties.
    due: BinaryHeap<Reverse<(i64, i64, u32)>>,
}

impl Panes {
    fn get_or_open(&mut self, bounds: Range<i64>, due: i64) -> u32 {
        *self.by_bounds.entry(bounds.clone()).or_insert_with(|| {
            let id = self.free.pop().unwrap_or(self.slab.len() as u32);
            if id as usize == self.slab.len() {
                self.slab.push(Pane::default());
            }
            self.due.push(Reverse((due, bounds.start, id)));
            self.slab[id as usize].bounds = bounds;
            id
        })
    }
}

pub struct AlignedWindows {
    assigner: Assigner,
    lateness: i64,
    /// Whether a record must be in all of its windows or in none.
    fails_late: bool,
    panes: Panes,
    /// The long keys of a restore that is under way.
    restored_keys: SharedKeys,
    /// The panes of the last record, and the times that have the same ones.
    recent: Vec<u32>,
    recent_times: Range<i64>,
    /// Whether the plan [has no copies](BatchPlan::omits_keys), and its late firings must wait for room.
    defers_firings: bool,
    /// The owners of those.
    deferred: VecDeque<u64>,
    len: usize,
    attrs: Vec<u8>,
}

impl AlignedWindows {
    pub fn new(assigner: Assigner, timing: Timing) -> Self {
        AlignedWindows {
            assigner,
            lateness: timing.lateness,
            fails_late: timing.fails_late,
            panes: Panes::default(),
            restored_keys: SharedKeys::default(),
            recent: Vec::new(),
            recent_times: 0..0,
            defers_firings: false,
            deferred: VecDeque::new(),
            len: 0,
            attrs: Vec::new(),
        }
    }

    fn look_up(&mut self, time: i64, watermark: i64) {
        self.recent.clear();
        let mut is_refused = false;
        self.recent_times = self.assigner.assign(time, |bounds| {
            let (fires, expires) = (bounds.end - 1, bounds.end - 1 + self.lateness);
            is_refused |= self.fails_late && fires <= watermark;
            if expires > watermark && !is_refused {
                let due = if fires > watermark { fires } else { expires };
                self.recent.push(self.panes.get_or_open(bounds, due));
            }
        });
    }

    /// Gives each of the recent panes that lacks `key` the same copy of it, which it returns.
    #[cold]
    fn share(&mut self, key: HashedKey<'_>) -> Blob {
        let earliest = &mut self.panes.slab[self.recent[0] as usize].cells;
        let id = earliest.intern(key);
        let shared = earliest.slot_mut(id).0.clone();
        for &pane in &self.recent[1..] {
            self.panes.slab[pane as usize].cells.intern_shared(&shared, key.digest);
        }
        shared
    }
}

fn owner(pane: u32, cell: u32) -> u64 {
    u64::from(pane) << 32 | u64::from(cell)
}

impl WindowState for AlignedWindows {
    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        // A key has another id in each pane, and one pane's guess would only mislead the others.
        let guess = |_, pane: &u32| self.panes.slab[*pane as usize].cells.guess(hash);
        let guess = self.recent.iter().fold(0, guess);
        if self.recent.len() == 1 { guess } else { u32::MAX }
    }

    fn outlasts_faults(&self) -> bool {
        true
    }

    fn begin(&mut self) {
        self.recent_times = 0..0;
        self.defers_firings = false;
        self.restored_keys = SharedKeys::default();
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.panes.slab[(owner >> 32) as usize].cells.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn fast_path(&mut self, time: i64, watermark: i64) -> Option<FastPath<'_>> {
        if !self.recent_times.contains(&time) {
            self.look_up(time, watermark);
        }
        let (&[id], until) = (&self.recent[..], self.next_due()?) else { return None };
        let Pane { bounds, cells, .. } = &mut self.panes.slab[id as usize];
        let is_open = bounds.end - 1 > watermark;
        let bounds = Bounds { times: Some(self.recent_times.clone()), until };
        is_open.then_some(FastPath { cells, owner: owner(id, 0), bounds, emits: false })
    }

    #[inline(always)]
    fn place(&mut self, arrival: &Arrival<'_>, plan: &mut BatchPlan) -> Placement {
        if !self.recent_times.contains(&arrival.time) {
            self.look_up(arrival.time, arrival.watermark);
        }
        let windows = self.recent.len();
        if windows > 1 && arrival.at.len().saturating_mul(windows) > MAX_COPIES {
            if plan.runs.records > 0 {
                return Placement::Later;
            }
            (plan.omits_keys, self.defers_firings) = (true, true);
        }
        let shared = is_worth_sharing(arrival.key.bytes, windows).then(|| self.share(arrival.key));
        let hashed =
            HashedKey { bytes: shared.as_deref().unwrap_or(arrival.key.bytes), ..arrival.key };
        let blank = plan.omits_keys.then(|| Blob::new(&[]));
        for &id in &self.recent {
            let pane = &mut self.panes.slab[id as usize];
            let slot = pane.cells.intern(hashed);
            let (key, cell) = pane.cells.slot_mut(slot);
            let key = blank.as_ref().unwrap_or(key);
            cell.join(owner(id, slot), key, arrival.at.clone(), &mut plan.runs);
            if pane.bounds.end - 1 <= arrival.watermark {
                plan.scan = true;
                plan.emit_after_last_item();
            }
        }
        if self.recent.is_empty() { Placement::Missed } else { Placement::Taken }
    }

    fn emit(
        &mut self,
        owner: u64,
        record: Frame<'_>,
        acc: &[u8],
        finisher: Finisher,
        cx: &mut Context,
    ) {
        if self.defers_firings {
            return self.deferred.push_back(owner);
        }
        let window = self.panes.slab[(owner >> 32) as usize].next_firing(owner as u32);
        let result = in_window(record.key().unwrap_or_default(), acc, window, &mut self.attrs);
        finisher.emit(result, cx);
    }

    #[inline(always)]
    fn commit(&mut self, owner: u64, _: u32, acc: Option<&[u8]>) {
        if let Some(acc) = acc {
            let cell = &mut self.panes.slab[(owner >> 32) as usize].cells[owner as u32];
            self.len += usize::from(Blob::assign(&mut cell.acc, acc));
        }
    }

    #[inline(always)]
    fn next_due(&self) -> Option<i64> {
        if !self.deferred.is_empty() {
            return Some(i64::MIN + 1);
        }
        self.panes.due.peek().map(|Reverse((due, ..))| *due)
    }

    fn fire(&mut self, finisher: Finisher, cx: &mut Context) {
        if let Some(owner) = self.deferred.pop_front() {
            let pane = &mut self.panes.slab[(owner >> 32) as usize];
            let window = pane.next_firing(owner as u32);
            let (key, cell) = pane.cells.slot_mut(owner as u32);
            let acc = cell.acc.as_deref().unwrap_or_default();
            return finisher.emit(in_window(key, acc, window, &mut self.attrs), cx);
        }
        let Some(&Reverse((due, start, id))) = self.panes.due.peek() else { return };
        let pane = &mut self.panes.slab[id as usize];
        let expires = pane.bounds.end - 1 + self.lateness;
        while due == pane.bounds.end - 1 && (pane.fired as usize) < pane.cells.slots().len() {
            if cx.is_full() {
                return;
            }
            // After a restore, some keys of a pane may have fired already.
            if let (key, Cell { acc: Some(acc), count: 0, .. }) =
                &pane.cells.slots()[pane.fired as usize]
            {
                let result = in_window(key, acc, pane.window(0), &mut self.attrs);
                finisher.emit(result, cx);
                pane.cells[pane.fired].count = 1;
            }
            pane.fired += 1;
        }
        self.panes.due.pop();
        if due < expires {
            self.panes.due.push(Reverse((expires, start, id)));
            return;
        }
        let Pane { bounds, cells, .. } = std::mem::take(pane);
        self.len -= cells.slots().iter().filter(|(_, cell)| cell.acc.is_some()).count();
        self.panes.by_bounds.remove(&bounds);
        self.panes.free.push(id);
    }

    fn save(&self, snapshot: &mut KeyedSnapshot) {
        let mut attrs = Vec::new();
        for pane in &self.panes.slab {
            for (key, cell) in pane.cells.slots() {
                let Some(acc) = &cell.acc else { continue };
                let entry = in_window(key, acc, pane.window(cell.count), &mut attrs);
                let entry = Parts { tag: Tag::STATE, time: None, ..entry };
                match is_worth_sharing(key, self.panes.by_bounds.len()) {
                    true => snapshot.add_with_shared_key(entry),
                    false => snapshot.add(entry),
                }
            }
        }
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        let Window { start, end, firing } = entry.attrs().window()?;
        let pane = self.panes.get_or_open(start..end, end - 1);
        let cells = &mut self.panes.slab[pane as usize].cells;
        let id = match entry.key() {
            Some(key) if key.len() < LONG_KEY => cells.intern(key),
            _ => {
                let (key, digest) = self.restored_keys.key_of(entry)?;
                cells.intern_shared(key, *digest)
            }
        };
        cells[id] = Cell { acc: Some(Blob::new(entry.value()?)), run: 0, count: firing };
        self.len += 1;
        Some(())
    }

    fn len(&self) -> usize {
        self.len
    }
}

//! Tumbling and sliding windows. All keys share a window's bounds, so each window is one table
//! with one timer, and firing it is a walk through that table.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

use wasmill_abi::attr::Window;
use wasmill_abi::{Frame, Parts, Tag};

use super::{Arrival, Bounds, Cell, Cells, Context, Placement, Plan, Stretch, in_window};
use crate::state::{Blob, KeyTable, KeyedSnapshot};
use crate::time::assigner::Assigner;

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
}

#[derive(Default)]
struct Panes {
    slab: Vec<Pane>,
    free: Vec<u32>,
    by_start: HashMap<i64, u32>,
    /// When each pane next fires or expires. Its start breaks ties.
    due: BinaryHeap<Reverse<(i64, i64, u32)>>,
}

impl Panes {
    fn get_or_open(&mut self, bounds: Range<i64>, due: i64) -> u32 {
        *self.by_start.entry(bounds.start).or_insert_with(|| {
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
    panes: Panes,
    /// The panes of the last record, and the times that have the same ones.
    recent: Vec<u32>,
    recent_times: Range<i64>,
    len: usize,
    attrs: Vec<u8>,
}

impl AlignedWindows {
    pub fn new(assigner: Assigner, lateness: i64) -> Self {
        let (panes, recent, attrs) = Default::default();
        AlignedWindows { assigner, lateness, panes, recent, recent_times: 0..0, len: 0, attrs }
    }

    fn look_up(&mut self, time: i64, watermark: i64) {
        self.recent.clear();
        self.recent_times = self.assigner.assign(time, |bounds| {
            let (fires, expires) = (bounds.end - 1, bounds.end - 1 + self.lateness);
            if expires > watermark {
                let due = if fires > watermark { fires } else { expires };
                self.recent.push(self.panes.get_or_open(bounds, due));
            }
        });
    }
}

fn owner(pane: u32, cell: u32) -> u64 {
    u64::from(pane) << 32 | u64::from(cell)
}

impl Cells for AlignedWindows {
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
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.panes.slab[(owner >> 32) as usize].cells.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn stretch(&mut self, time: i64, watermark: i64) -> Option<Stretch<'_>> {
        if !self.recent_times.contains(&time) {
            self.look_up(time, watermark);
        }
        let (&[id], until) = (&self.recent[..], self.next_due()?) else { return None };
        let Pane { bounds, cells, .. } = &mut self.panes.slab[id as usize];
        let is_open = bounds.end - 1 > watermark;
        let bounds = Bounds { times: Some(self.recent_times.clone()), until };
        is_open.then_some(Stretch { cells, owner: owner(id, 0), bounds, emits: false })
    }

    #[inline(always)]
    fn place(&mut self, arrival: &Arrival<'_>, plan: &mut Plan) -> Placement {
        if !self.recent_times.contains(&arrival.time) {
            self.look_up(arrival.time, arrival.watermark);
        }
        for &id in &self.recent {
            let pane = &mut self.panes.slab[id as usize];
            let slot = pane.cells.intern(arrival.key);
            let (key, cell) = pane.cells.slot_mut(slot);
            cell.join(owner(id, slot), key, arrival.at.clone(), &mut plan.runs);
            if pane.bounds.end - 1 <= arrival.watermark {
                plan.scan = true;
                plan.emit_after_last_item();
            }
        }
        if self.recent.is_empty() { Placement::Missed } else { Placement::Taken }
    }

    fn emit(&mut self, owner: u64, record: Frame<'_>, acc: &[u8], cx: &mut Context) {
        let pane = &mut self.panes.slab[(owner >> 32) as usize];
        let window = pane.window(pane.cells[owner as u32].count);
        pane.cells[owner as u32].count = window.firing.saturating_add(1);
        in_window(record.key().unwrap_or_default(), acc, window, &mut self.attrs).write(cx.main());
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
        self.panes.due.peek().map(|Reverse((due, ..))| *due)
    }

    fn fire(&mut self, cx: &mut Context) {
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
                in_window(key, acc, pane.window(0), &mut self.attrs).write(cx.main());
                pane.cells[pane.fired].count = 1;
            }
            pane.fired += 1;
        }
        self.panes.due.pop();
        if due < expires {
            self.panes.due.push(Reverse((expires, start, id)));
            return;
        }
        let cells = std::mem::take(pane).cells;
        self.len -= cells.slots().iter().filter(|(_, cell)| cell.acc.is_some()).count();
        self.panes.by_start.remove(&start);
        self.panes.free.push(id);
    }

    fn save(&self, snapshot: &mut KeyedSnapshot) {
        let mut attrs = Vec::new();
        for pane in &self.panes.slab {
            for (key, cell) in pane.cells.slots() {
                let Some(acc) = &cell.acc else { continue };
                let entry = in_window(key, acc, pane.window(cell.count), &mut attrs);
                snapshot.add(Parts { tag: Tag::STATE, time: None, ..entry });
            }
        }
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        let Window { start, end, firing } = entry.attrs().window()?;
        let pane = self.panes.get_or_open(start..end, end - 1);
        let cells = &mut self.panes.slab[pane as usize].cells;
        let id = cells.intern(entry.key()?);
        cells[id] = Cell { acc: Some(Blob::new(entry.value()?)), run: 0, count: firing };
        self.len += 1;
        Some(())
    }

    fn len(&self) -> usize {
        self.len
    }
}

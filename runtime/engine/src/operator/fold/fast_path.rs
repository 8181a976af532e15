//! The quick way to plan: for records that all go into one table, and do nothing else.

use super::BatchPlan;
use super::block::{Block, Bounds};
use crate::state::{Cell, KeyTable};

pub struct FastPath<'a> {
    pub(super) cells: &'a mut KeyTable<Cell>,
    /// The owner of a cell's run, less the cell's id.
    pub owner: u64,
    pub bounds: Bounds,
    /// Whether each record gives a result.
    pub emits: bool,
}

impl FastPath<'_> {
    /// Plans some of its records, of which the first is at `at`. Returns where they end, and the
    /// last watermark among them.
    #[inline(never)]
    pub fn place(
        self,
        input: &[u8],
        at: usize,
        budget: usize,
        block: &mut Block,
        plan: &mut BatchPlan,
    ) -> (usize, i64) {
        let (cells, runs) = (self.cells, &mut plan.runs);
        let first = runs.items.len();
        let mut reached =
            block.read(input, at, budget - runs.records, &self.bounds, cells.buckets());
        for entry in block.guess(|hash| cells.guess(hash)) {
            if runs.has_enough_bytes() {
                // Rare, so reading again is simpler than keeping each record's watermark.
                reached =
                    block.read(input, at, runs.items.len() - first, &self.bounds, cells.buckets());
                break;
            }
            let id = cells.intern(entry.key(input));
            let (key, cell) = cells.slot_mut(id);
            runs.join(self.owner | u64::from(id), key, cell, entry.at());
            runs.records += 1;
        }
        if self.emits {
            plan.scan = true;
            plan.emits.extend(first as u32..runs.items.len() as u32);
        }
        reached
    }
}

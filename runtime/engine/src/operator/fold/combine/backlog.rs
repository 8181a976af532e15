//! Records that a combiner has taken and not yet folded.

use wasmill_abi::{Frame, Op, Parts, append};

use super::Slice;
use crate::Result;
use crate::operator::Context;
use crate::operator::fold::{Aggregator, BatchPlan};
use crate::state::Blob;

#[derive(Default)]
pub struct Backlog {
    frames: Vec<u8>,
    /// For each frame: its slice, its cell, and where it ends.
    entries: Vec<(u32, u32, usize)>,
    done: usize,
    plan: BatchPlan,
    /// About how many bytes the keys and accumulators have grown by.
    pub growth: usize,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, slice: usize, cell: u32, record: Parts<'_>) {
        record.write(&mut self.frames);
        self.entries.push((slice as u32, cell, self.frames.len()));
    }

    #[inline(always)]
    pub fn push_frame(&mut self, slice: usize, cell: u32, frame: &[u8]) {
        append(&mut self.frames, frame);
        self.entries.push((slice as u32, cell, self.frames.len()));
    }

    /// Makes one call. A record that fails ends the job, since no step reads the errors.
    pub(super) fn fold(
        &mut self,
        aggregator: &mut Aggregator,
        slices: &mut [Slice],
        cx: &mut Context,
    ) -> Result {
        let Backlog { frames, entries, done, plan, growth } = self;
        let (runs, budget) = (&mut plan.runs, aggregator.budget());
        runs.clear();
        let mut start = done.checked_sub(1).map_or(0, |last| entries[last].2);
        for &(slice, id, end) in &entries[*done..] {
            if runs.is_full(budget) {
                break;
            }
            let Slice { cells, accs, .. } = &mut slices[slice as usize];
            let owner = u64::from(slice) << 32 | u64::from(id);
            let (key, cell) = cells.slot_mut(id);
            if !runs.belongs(cell.run, owner) {
                cell.run = runs.open_stored(owner, key, accs[id as usize].as_ref());
            }
            runs.push(cell.run, start..end);
            (runs.records, start) = (runs.records + 1, end);
        }
        let function = aggregator.function().map(|function| function.opened().clone());
        let Some((folded, ..)) = aggregator.fold(plan, frames, true, None, cx)? else {
            return Ok(());
        };
        for error in folded.errors {
            let Some(record) = Frame::parse(&frames[error.start..]) else { continue };
            let (last, fault) = (error.items.end - 1, error.fault.clone());
            let call = || {
                plan.runs.excerpt(
                    last,
                    |run| run == plan.runs.items[last].run,
                    |at| frames[at].to_vec(),
                )
            };
            match &function {
                Some(function) => cx.fail_in(function, Op::Apply, call, record.into(), fault)?,
                None => cx.fail(record.into(), fault)?,
            }
        }
        for (index, run) in plan.runs.runs.iter().enumerate() {
            let Some(acc) = folded.last(index) else { continue };
            let old = &mut slices[(run.owner >> 32) as usize].accs[run.owner as u32 as usize];
            *growth += acc.len().saturating_sub(old.as_ref().map_or(0, |old| old.len()));
            *old = Some(Blob::new(acc));
        }
        *done += plan.runs.records;
        if *done == entries.len() {
            frames.clear();
            entries.clear();
            *done = 0;
        }
        Ok(())
    }
}

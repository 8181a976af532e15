//! One accumulator a key, which ends: after so many records, or once its `ttl` has passed.

use std::ops::Range;

use wasmill_abi::{Frame, Parts};

use super::{Accumulators, Arrival, BatchPlan, Emitter, Placement, WindowState};
use crate::Result;
use crate::state::row::{Fields, Meta, RowKey, Value};
use crate::state::{self, Progress, Store, Ttl, Values, entry, named};

/// The times of a run, in a step with a `ttl`.
struct RunTimes {
    latest: i64,
    /// From here on, the run's state may have expired.
    until: i64,
}

pub struct GlobalWindows {
    values: Values,
    /// The size of a count window. Without one, every record gives a result.
    size: Option<u32>,
    runs: Vec<RunTimes>,
    /// At the end of input, the rows of the open windows that are still to fire.
    leftovers: Option<Range<RowKey>>,
    /// The latest timestamp so far. Leftovers take it, so that no window downstream finds them late.
    latest: Option<i64>,
    /// Leftovers expire by this, since all subtasks end with the same.
    watermark: i64,
}

impl GlobalWindows {
    pub fn new(size: Option<u32>, ttl: Option<Ttl>) -> Self {
        let values = Values::new(ttl, true);
        let (runs, watermark) = (Vec::new(), i64::MIN);
        GlobalWindows { values, size, runs, leftovers: None, latest: None, watermark }
    }

    fn close(&mut self, id: u32, store: &mut Store) -> state::Result {
        self.values.set(id, None, None, store)?;
        named::discard(store, self.values.cache.table.key(id), None)
    }

    fn fire_leftover(&mut self, key: &[u8], out: &mut Emitter<'_>) -> Result {
        let id = self.values.cache.load(key.into(), out.store)?;
        if let Some(now) = self.values.now(None, self.watermark) {
            self.values.expire(id, now, out.store)?;
        }
        if let Some(acc) = &self.values.cell(id).acc {
            let time = self.latest.max(out.cx.after_watermark());
            out.emit(Parts { time, ..Parts::record(acc).with_key(key) }, None)?;
        }
        self.close(id, out.store)?;
        Ok(self.values.forget(id, out.store)?)
    }
}

impl WindowState for GlobalWindows {
    const REPLACES_VALUES: bool = true;
    const OUTLASTS_FAULTS: bool = false;

    fn begin(&mut self, _: bool) {
        self.runs.clear();
    }

    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.values.cache.table.guess(hash)
    }

    #[inline(always)]
    fn warm_owner(&self, owner: u64) {
        self.values.cache.table.warm_slot(owner as u32);
    }

    #[inline(always)]
    fn place(
        &mut self,
        arrival: &Arrival<'_>,
        plan: &mut BatchPlan,
        store: &mut Store,
    ) -> Result<Placement> {
        let id = self.values.cache.load(arrival.key, store)?;
        self.latest = self.latest.max(arrival.timestamp);
        let run = Some(self.values.cell(id).run).filter(|run| plan.runs.belongs(*run, id.into()));
        let planned = run.map_or(0, |run| plan.runs.runs[run as usize].frames);
        if Some(self.values.cell(id).count + planned) == self.size {
            return Ok(Placement::Later);
        }
        if let Some((ttl, now)) =
            self.values.ttl.zip(self.values.now(arrival.timestamp, arrival.watermark))
        {
            match run.map(|run| &mut self.runs[run as usize]) {
                Some(run) if now >= run.until => return Ok(Placement::Later),
                Some(run) => {
                    *run = RunTimes {
                        latest: run.latest.max(now),
                        until: run.until.min(ttl.expiry(now)),
                    }
                }
                None => self
                    .runs
                    .push(RunTimes { latest: now, until: self.values.expire(id, now, store)? }),
            }
            plan.times.push(now);
        }
        let (key, entry) = self.values.cache.table.slot_mut(id);
        plan.runs.join(id.into(), key, &mut entry.cell, arrival.at.clone());
        plan.scan |= self.size.is_none();
        if self.size.is_none_or(|size| entry.cell.count + planned + 1 == size) {
            plan.emit_after_last_item();
        }
        Ok(Placement::Taken)
    }

    #[inline(always)]
    fn commit(
        &mut self,
        owner: u64,
        records: u32,
        acc: Option<&[u8]>,
        store: &mut Store,
    ) -> Result {
        let id = owner as u32;
        if acc.is_some() {
            let cell = self.values.cell(id);
            cell.count += self.size.map_or(0, |_| records);
            let now = self.runs.get(cell.run as usize).map(|run| run.latest);
            match Some(cell.count) == self.size {
                true => self.close(id, store)?,
                false => self.values.set(id, acc, now, store)?,
            }
        }
        Ok(self.values.release(id, store)?)
    }

    /// They fire in the order of their keys, which does not depend on where the batches ended.
    fn fire(&mut self, out: &mut Emitter<'_>) -> Result {
        let mut rest = match self.leftovers.take() {
            _ if self.size.is_none() => return Ok(()),
            Some(rest) => rest,
            None => {
                self.values.cache.write_back(out.store)?;
                self.values.cache.prefix().subtree()
            }
        };
        while !out.cx.is_full()
            && let rows @ [_, ..] = &out.store.page(&rest)?[..]
        {
            for (row, value) in rows {
                if out.cx.is_full() {
                    break;
                }
                self.fire_leftover(
                    &Fields::of(row).key(Value::<Meta>::parse(value)?.long_key)?,
                    out,
                )?;
                rest.start = row.next();
            }
        }
        self.leftovers = Some(rest);
        Ok(())
    }
}

impl Accumulators for GlobalWindows {
    fn len(&self) -> usize {
        self.values.len()
    }

    fn memory(&mut self) -> usize {
        self.values.memory()
    }

    fn evict(&mut self, _: i64, store: &mut Store) -> Result {
        store.spill(|store| self.values.evict(store))?;
        Ok(self.values.refill(store)?)
    }

    fn save(&mut self, store: &mut Store) -> state::Result {
        self.values.cache.save(store)
    }

    fn restore(&mut self, entry: Frame<'_>, store: &mut Store) -> Result<bool> {
        let count = self.size.map_or(Some(0), |_| entry::count(entry));
        let Some(((key, acc), count)) = entry.key().zip(entry.value()).zip(count) else {
            return Ok(false);
        };
        let id = self.values.restore_key(key, store)?;
        self.values.set(id, Some(acc), store.written(entry, self.values.ttl), store)?;
        self.values.cell(id).count = count;
        Ok(true)
    }

    fn resume(&mut self, progress: Progress) {
        self.latest = self.latest.max(progress.latest);
    }

    fn latest(&self) -> Option<i64> {
        self.latest.filter(|_| self.size.is_some())
    }

    fn advance(&mut self, watermark: i64, clock: i64, store: &mut Store) -> Result {
        self.watermark = watermark;
        Ok(self.values.sweep(watermark, clock, store)?)
    }

    fn wakeup(&self, watermark: i64) -> Option<i64> {
        self.values.sweep_at(watermark)
    }
}

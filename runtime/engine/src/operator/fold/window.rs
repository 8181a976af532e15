//! What the kinds of window have in common.

use std::ops::Range;

use wasmill_abi::attr::Window;
use wasmill_abi::{Clock, Frame, Parts};

use super::{Emitter, FastPath};
use crate::Result;
use crate::operator::runs::Runs;
use crate::state::{Blob, Cell, HashedKey, Progress, Store, Ttl};

/// What moves an operator's windows.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// `None` where records need no time.
    pub clock: Option<Clock>,
    pub lateness: i64,
    /// Whether a late record fails the job.
    pub fails_late: bool,
    /// Whether a step downstream waits for this one's processing-time watermarks.
    pub heartbeat: bool,
    pub ttl: Option<Ttl>,
}

/// A record to be placed.
pub struct Arrival<'a> {
    pub key: HashedKey<'a>,
    pub time: i64,
    /// Its own timestamp, whichever clock the windows follow.
    pub timestamp: Option<i64>,
    /// The watermark just before it.
    pub watermark: i64,
    /// Where its frame is in the input.
    pub at: Range<usize>,
}

pub enum Placement {
    /// It is in one run or more.
    Taken,
    /// No window takes it, or one of its own has fired where that fails the job.
    Missed,
    /// It depends on how the segment turns out, so it starts the next one.
    Later,
}

/// A segment in the making.
#[derive(Default)]
pub struct BatchPlan {
    pub(super) runs: Runs,
    /// The items after which the accumulator is emitted, in order.
    pub(super) emits: Vec<u32>,
    /// Whether one of those may not be the last of its run.
    pub(super) scan: bool,
    /// Frames that are not in the input. They count as if they followed it.
    pub(super) extra: Vec<u8>,
    pub(super) input_len: usize,
    /// Whether it is one record in so many windows that its runs have an empty key in place of its own.
    pub(super) omits_keys: bool,
    /// With a `ttl`, the time of each item.
    pub(super) times: Vec<i64>,
}

impl BatchPlan {
    pub(super) fn clear(&mut self, input_len: usize) {
        self.runs.clear();
        self.emits.clear();
        self.extra.clear();
        self.times.clear();
        (self.scan, self.omits_keys, self.input_len) = (false, false, input_len);
    }

    #[inline]
    pub(super) fn emit_after_last_item(&mut self) {
        self.emits.push(self.runs.items.len() as u32 - 1);
    }
}

impl Runs {
    /// Adds the frame at `at` to the run of `cell`, which it opens if need be.
    #[inline(always)]
    pub(super) fn join(&mut self, owner: u64, key: &Blob, cell: &mut Cell, at: Range<usize>) {
        if !self.belongs(cell.run, owner) {
            cell.run = self.open_stored(owner, key, cell.acc.as_ref());
        }
        self.push(cell.run, at);
    }
}

/// The rule that puts records into accumulators, and says when those fire.
pub trait WindowState: Accumulators {
    /// Whether [`WindowState::emit`] gives the record with the accumulator as its value, and no attributes.
    const REPLACES_VALUES: bool = false;
    /// Whether the plan for the other records still holds when one of them fails.
    const OUTLASTS_FAULTS: bool;

    /// Starts a plan, for a function that may or may not fold records in parts.
    fn begin(&mut self, _is_associative: bool) {}

    /// The likely id of a key that is about to be placed. It starts loading that cell.
    fn guess(&self, hash: u32) -> u32;

    /// The fast path that a record at `time` begins, if it begins one.
    fn fast_path(
        &mut self,
        _time: i64,
        _watermark: i64,
        _: &Store,
    ) -> Result<Option<FastPath<'_>>> {
        Ok(None)
    }

    /// Starts loading the cell of a run that is about to be committed.
    fn warm_owner(&self, _owner: u64) {}

    fn place(
        &mut self,
        arrival: &Arrival<'_>,
        plan: &mut BatchPlan,
        store: &mut Store,
    ) -> Result<Placement>;

    /// Which of its key's named states the run of `owner` has.
    fn scope(&self, _owner: u64) -> Option<i64> {
        None
    }

    /// Emits `acc`, which `record` has just brought the run of `owner` to.
    #[inline(always)]
    fn emit(
        &mut self,
        _owner: u64,
        record: Frame<'_>,
        acc: &[u8],
        out: &mut Emitter<'_>,
    ) -> Result {
        out.emit(Parts { key: record.key(), time: record.time(), ..Parts::record(acc) }, None)
    }

    /// Ends the run of `owner`, which added `records`. Without `acc` it had no effect.
    fn commit(&mut self, owner: u64, records: u32, acc: Option<&[u8]>, store: &mut Store)
    -> Result;

    /// The watermark at which a window next fires or expires, counting those in the plan.
    fn next_due(&self) -> Option<i64> {
        None
    }

    /// The slices that it keeps, if one of them is due first.
    fn due_slice(&mut self) -> Option<&mut super::AlignedWindows> {
        None
    }

    /// Works on what is due first, or at the end of input on anything. It may stop when the output
    /// is full.
    fn fire(&mut self, _out: &mut Emitter<'_>) -> Result {
        Ok(())
    }
}

/// What a [`WindowState`] keeps in front of its store. All of this happens between two plans.
pub trait Accumulators: Send {
    /// How many there are, in memory or not.
    fn len(&self) -> usize;

    fn memory(&mut self) -> usize;

    /// Moves them to the disk. Windows have fired up to `watermark`.
    fn evict(&mut self, watermark: i64, store: &mut Store) -> Result;

    /// Their part in a snapshot.
    fn save(&mut self, store: &mut Store) -> crate::state::Result;

    /// Takes back an [entry](crate::state::entry). Returns whether it is one of its kind.
    fn restore(&mut self, entry: Frame<'_>, store: &mut Store) -> Result<bool>;

    /// Is told how far a restored step had come.
    fn resume(&mut self, _progress: Progress) {}

    /// Its part of the step's [`Progress`].
    fn latest(&self) -> Option<i64> {
        None
    }

    /// Is told the watermark and the clock, and frees what has expired by then.
    fn advance(&mut self, _watermark: i64, _clock: i64, _: &mut Store) -> Result {
        Ok(())
    }

    /// The processing time at which that has work.
    fn wakeup(&self, _watermark: i64) -> Option<i64> {
        None
    }
}

/// A window's result. `attrs` is scratch space.
#[inline]
pub(super) fn in_window<'a>(
    key: &'a [u8],
    acc: &'a [u8],
    window: Window,
    attrs: &'a mut Vec<u8>,
) -> Parts<'a> {
    attrs.clear();
    window.write(attrs);
    Parts { attrs, ..Parts::record(acc).with_key(key).with_time(window.end - 1) }
}

//! One operator's part in a swap.

use wasmill_abi::{Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function, Sample};

use super::RequestId;
use crate::checkpoint::StepState;
use crate::checkpoint::restore::restore_keyed;
use crate::operator::{Driver, Operator, migrate, try_on};
use crate::state::{Backend, KEY_GROUPS, Store};

/// An operator with the new module, opened off the task's thread and without state.
pub struct PendingOperator {
    pub node: usize,
    operator: Box<dyn Operator>,
    /// Whether it holds a migrated copy of the state. If not, only its function is used.
    migrated: bool,
}

impl PendingOperator {
    pub fn new(node: usize, operator: Box<dyn Operator>) -> Self {
        PendingOperator { node, operator, migrated: false }
    }

    /// Copies the state if that needs migrating, and tries the new function. `current` is unchanged.
    pub fn prepare(&mut self, current: &mut Driver) -> Result<(), String> {
        let Driver { operator: current, cx } = current;
        let Some((old, new)) = current.function().zip(self.operator.function()) else {
            return Ok(());
        };
        old.without_fallback(|old| cx.check_keys(old, new))?;
        let from = Some(old.info().state_version).filter(|from| *from != new.info().state_version);
        let (mut tried, mut faults) = (0, Vec::new());
        let samples: Vec<_> = old.recent().cloned().collect();
        for sample in samples
            .into_iter()
            .filter_map(|sample| old.without_fallback(|old| without_named_states(sample, old)))
        {
            tried += dry_run(new, sample, from, &mut faults);
            // The job stands still meanwhile, and each further try may cost a whole timeout.
            if !faults.is_empty() && !cx.errors_are_read() {
                break;
            }
        }
        // Where errors are read, a stricter function may well refuse a few records.
        if let Some(fault) =
            faults.first().filter(|_| faults.len() >= tried || !cx.errors_are_read())
        {
            return Err(cx.redact(format!(
                "the new function failed on recent records that the running one took: {fault}"
            )));
        }
        if let (Some(from), Some(keyed)) = (from, current.keyed()) {
            let migrated = keyed.snapshot_now().and_then(|state| {
                let saved = StepState::unnamed(Some(from), vec![state.into_chunk()]);
                restore_keyed(&mut *self.operator, &saved, 0..KEY_GROUPS, cx.time.now)
            });
            migrated.map_err(|error| cx.explain(error))?;
            self.migrated = true;
        }
        Ok(())
    }

    /// Once it has been exchanged, it has the old function.
    pub fn become_fallback(mut self, swap: RequestId, current: &mut Driver) {
        let errors_are_fatal = !current.cx.errors_are_read();
        if let Some((new, old)) = current.operator.function().zip(self.operator.function()) {
            new.begin_probation(swap, old, errors_are_fatal);
        }
    }

    /// Takes the place of `current`. Doing it again takes that back.
    pub fn exchange(&mut self, current: &mut Box<dyn Operator>) {
        if self.migrated {
            std::mem::swap(current, &mut self.operator);
        } else if let Some((old, new)) = current.function().zip(self.operator.function()) {
            std::mem::swap(old, new);
        }
    }
}

/// A sample has no named states, so a function with any is tried on its records as those of new
/// keys. Returns nothing if even the function that took them fails then.
fn without_named_states(sample: Sample, old: &mut Function) -> Option<Sample> {
    if old.info().states.is_empty() {
        return Some(sample);
    }
    let (mut frames, mut slots) = (Vec::new(), Vec::new());
    for (frame, slot) in Frames::new(&sample.frames).zip(sample.slots) {
        if !matches!(frame.tag(), Tag::TIMER | Tag::MERGE) {
            let value = frame.value().filter(|_| frame.tag() != Tag::STATE);
            Parts { value, ..frame.into() }.write(&mut frames);
            slots.push(slot);
        }
    }
    let (sample, mut faults) = (Sample { frames, slots, ..sample }, Vec::new());
    let is_usable = sample.op != Op::Result && dry_run(old, sample.clone(), None, &mut faults) > 0;
    (is_usable && faults.is_empty()).then_some(sample)
}

/// Runs a sample, and discards the output. Returns how many records it had.
fn dry_run(
    function: &mut Function,
    sample: Sample,
    from: Option<u32>,
    faults: &mut Vec<Fault>,
) -> usize {
    let Sample { op, mut frames, slots } = sample;
    let records = slots.iter().filter(|slot| slot.ordinal().is_some()).count();
    if let Some(from) = from {
        // These hold accumulators in frames that are not states.
        if op == Op::Result || Frames::new(&frames).any(|frame| frame.tag() == Tag::MERGE) {
            return 0;
        }
        match migrate(function, from, &frames) {
            Ok(migrated) => frames = migrated,
            // The migration of the whole state reports that, if the key still has any.
            Err(_) => return 0,
        }
    }
    match try_on(&Store::new(Backend::default()), function, op, &frames) {
        Ok((reply, _)) => {
            let errors = Frames::new(&reply).filter(|frame| frame.tag() == Tag::ERROR);
            faults.extend(errors.map(Fault::from_guest));
        }
        Err(fault) => faults.extend(vec![fault; records]),
    }
    records
}

//! One operator's part in a swap.

use wasmill_abi::{Frames, Op, Tag};
use wasmill_sandbox::{Failure, Fault, Function, Request, Sample};

use crate::checkpoint::restore::restore_keyed;
use crate::operator::{Driver, Operator, migrate};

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
        cx.check_keys(old, new)?;
        let from = Some(old.info().state_version).filter(|from| *from != new.info().state_version);
        let (mut tried, mut faults) = (0, Vec::new());
        for sample in old.recent() {
            tried += dry_run(new, sample.clone(), from, &mut faults);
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
            let chunks = keyed.snapshot().into_chunks(|_| true);
            restore_keyed(&mut *self.operator, chunks.iter(), Some(from))
                .map_err(|why| cx.redact(why))?;
            self.migrated = true;
        }
        Ok(())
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
    loop {
        // As one record, so that a trap has the full time and comes back with its reason.
        match function.call(Request {
            op,
            frames: &frames,
            slots: &slots,
            records: 1,
            longest_key: 0,
        }) {
            Ok(reply) => {
                let errors = Frames::new(reply.frames).filter(|frame| frame.tag() == Tag::ERROR);
                faults.extend(errors.map(Fault::from_guest));
            }
            Err(Failure::Retry) => continue,
            Err(Failure::Blamed(fault) | Failure::Broken(fault)) => {
                faults.extend(vec![fault; records])
            }
        }
        return records;
    }
}

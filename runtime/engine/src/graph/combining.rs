//! Which keyed steps may fold their records in parts: before the shuffle, or in slices of time.

use wasmill_abi::{Clock, Kind, ValueType};

use super::NodeKind;
use crate::plan::{Builtin, Plan, Shape, Transformation, Window};
use crate::time::millis;

/// The time that a sender gets to empty a full combiner, before a processing-time window ends.
const FLUSH_MILLIS: i64 = 100;

impl Plan {
    /// How long before the end of a processing-time window a combiner lets go of it.
    pub(crate) fn combiner_lead(&self) -> i64 {
        millis(self.buffer_timeout) + FLUSH_MILLIS
    }

    /// Whether `step`, which runs `fold` on values of type `input`, gets a combiner.
    pub(super) fn combines(
        &self,
        step: &Transformation,
        fold: &NodeKind,
        input: ValueType,
        window: &Window,
    ) -> bool {
        let slide = window.shape.size_and_slide().1;
        let has_time = window.clock == Some(Clock::Event) || slide >= 4 * self.combiner_lead();
        let is_exact = merges_exactly(fold, input, window) && !self.are_errors_read(step);
        // The inputs of a union may differ in type, and a function may ask which one a record came by.
        window.shape.is_aligned()
            && step.combine.unwrap_or(is_exact && step.inputs.len() == 1 && has_time)
    }

    /// Whether it folds a record into one slice, and not into each of its sliding windows.
    pub(super) fn slices(
        &self,
        step: &Transformation,
        fold: &NodeKind,
        input: ValueType,
        window: &Window,
    ) -> bool {
        // These fail on a record as they read it, and hardly ever in a merge.
        let merges_safely = matches!(
            fold,
            NodeKind::Builtin(Builtin::Count, _) | NodeKind::Statistics(_) | NodeKind::Top(_)
        );
        matches!(window.shape, Shape::Sliding { size, slide } if size > slide)
            && window.has_slices
            && merges_exactly(fold, input, window)
            && (merges_safely || !self.are_errors_read(step))
    }

    /// A failure in a partial result is no one record's, and cannot be set aside.
    fn are_errors_read(&self, step: &Transformation) -> bool {
        let mut inputs = self.steps.iter().flat_map(|step| &step.inputs);
        inputs.any(|input| input.step == step.id && input.output.as_deref() == Some("errors"))
    }
}

fn merges_exactly(fold: &NodeKind, input: ValueType, window: &Window) -> bool {
    match fold {
        // A sum of floats depends on its grouping.
        NodeKind::Builtin(builtin, _) => (*builtin, input) != (Builtin::Sum, ValueType::F64),
        NodeKind::Fold(function) => {
            let info = &function.info;
            info.associative
                && info.states.is_empty()
                && (info.merge || info.kind == Kind::Reduce)
                && ![info.input, info.output].contains(&ValueType::F64)
        }
        NodeKind::Statistics(program) => {
            program.code.merges(window.clock.filter(|_| program.reader.scope.has_event_time))
        }
        NodeKind::Top(_) => true,
        _ => false,
    }
}

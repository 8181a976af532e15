//! Which keyed steps may fold their records before the shuffle.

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
        let (Shape::Tumbling { size: slide } | Shape::Sliding { slide, .. }) = window.shape else {
            return false;
        };
        // A sum of floats depends on its grouping.
        let is_exact = match fold {
            NodeKind::Builtin(builtin, _) => (*builtin, input) != (Builtin::Sum, ValueType::F64),
            NodeKind::Fold(function) => {
                let info = &function.info;
                info.associative
                    && info.states.is_empty()
                    && (info.merge || info.kind == Kind::Reduce)
                    && ![info.input, info.output].contains(&ValueType::F64)
            }
            _ => false,
        };
        let mut inputs = self.steps.iter().flat_map(|step| &step.inputs);
        // A failure in a partial result is no one record's, and cannot be set aside.
        let errors_are_read =
            inputs.any(|input| input.step == step.id && input.output.as_deref() == Some("errors"));
        let has_time = window.clock == Some(Clock::Event) || slide >= 4 * self.combiner_lead();
        // The inputs of a union may differ in type, and a function may ask which one a record came by.
        step.combine.unwrap_or(is_exact && step.inputs.len() == 1 && has_time && !errors_are_read)
    }
}

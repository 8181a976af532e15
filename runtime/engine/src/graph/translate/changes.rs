//! The nodes that let an as-of join follow a table's deletes, if its source gives changes.
//!
//! The first stands right behind the source. Between it and the join there may be `select` and
//! `filter` steps, if nothing else reads them.

use super::StepTranslator;
use crate::graph::NodeKind;
use crate::plan::{Input, KeyedFunction, Operation, Plan, Transformation};

fn is_as_of_join(step: &Transformation) -> bool {
    matches!(&step.operation, Operation::Keyed { function: KeyedFunction::Join(it), .. } if it.as_of)
}

/// The step whose main output `input` is.
fn producer<'a>(plan: &'a Plan, input: &Input) -> Option<&'a Transformation> {
    plan.steps.iter().find(|step| step.id == input.step && input.output.is_none())
}

/// For such a `join`, the step on the way to it that reads the source, and by which of its inputs.
fn first_reader<'a>(plan: &'a Plan, join: &'a Transformation) -> Option<(&'a str, usize)> {
    let (mut reader, mut index) = (Some(join).filter(|it| is_as_of_join(it))?, 1);
    // Steps that read each other in a circle have been refused.
    loop {
        let input = reader.inputs.get(index)?;
        let step = producer(plan, input)?;
        let readers = plan.steps.iter().flat_map(|it| &it.inputs).filter(|it| *it == input).count();
        match &step.operation {
            Operation::Source(source) if source.changes => return Some((&reader.id, index)),
            Operation::Filter(_) | Operation::Select(_)
                if step.inputs.len() == 1 && readers == 1 => {}
            _ => return None,
        }
        (reader, index) = (step, 0);
    }
}

impl StepTranslator<'_> {
    /// Whether the step is an as-of join whose table's changes have been split.
    pub(super) fn follows_changes(&self) -> bool {
        first_reader(self.plan, self.step).is_some()
    }

    /// Splits the changes that this step reads, if they are on their way to such a join.
    pub(super) fn split_changes(&mut self) {
        let mut readers = self.plan.steps.iter().filter_map(|join| first_reader(self.plan, join));
        if let Some((_, input)) = readers.find(|(id, _)| *id == self.step.id) {
            self.precede(input..input + 1, "split", &NodeKind::SplitChanges);
        }
    }
}

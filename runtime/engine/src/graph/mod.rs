//! A job's graphs, each made from the one before.
//!
//! | layer | has |
//! | --- | --- |
//! | [`Plan`] | the steps, as the user wrote them |
//! | [`StreamGraph`] | operators with types and parallelism, and partitioned edges |
//! | [`JobGraph`] | chains of operators, which share a thread |
//! | [`ExecutionGraph`] | subtasks, with their partitions, gates and channels |

mod combining;
mod execution;
mod job;
mod native;
mod render;
mod rules;
mod stream;
mod translate;
mod two_inputs;

pub use execution::{Channel, ExecutionGraph, Gate, Partition, Subtask};
pub use job::{JobGraph, JobVertex};
pub(crate) use native::{
    Calculation, CallSite, Dedupe, JoinInput, JoinRule, JoinSpec, KeyUse, LookupCode, Program,
    Statistics, Top,
};
pub use render::{Layer, PlanFormat};
pub use stream::{FunctionRef, NodeKind, Output, StreamEdge, StreamGraph, StreamNode};
pub(crate) use two_inputs::TwoInputs;

use crate::plan::{Modules, Operation, Plan, PlanError};

/// A plan whose steps fit together and fit their modules, in all its layers.
pub struct Graphs {
    /// The steps and the job's settings.
    pub plan: Plan,
    /// The modules that the steps call.
    pub modules: Modules,
    /// The operators.
    pub stream: StreamGraph,
    /// The chains.
    pub job: JobGraph,
    /// The subtasks.
    pub execution: ExecutionGraph,
}

impl Graphs {
    /// Checks and translates a plan. It runs no guest, and looks at no file.
    pub fn translate(mut plan: Plan, modules: Modules) -> Result<Self, Box<PlanError>> {
        for step in &mut plan.steps {
            if let Operation::Source(source) = &mut step.operation
                && source.replays_with_checkpoints
            {
                source.replayable = plan.checkpoints.is_some();
            }
            if let Some(module) = rules::module_of(step, &modules) {
                module.fill_config(&mut step.config, &mut step.variables);
            }
        }
        let stream = translate::translate(&plan, &modules)?;
        let job = JobGraph::new(&stream);
        let execution = ExecutionGraph::new(&stream, &job);
        Ok(Graphs { plan, modules, stream, job, execution })
    }
}

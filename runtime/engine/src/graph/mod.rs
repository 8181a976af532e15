//! A job's four graphs, each made from the one before.
//!
//! | layer | has |
//! | --- | --- |
//! | [`Pipeline`] of [`Transformation`]s | the steps, as the user wrote them |
//! | [`StreamGraph`] | operators with types and parallelism, and partitioned edges |
//! | [`JobGraph`] | chains of operators, which share a thread |
//! | [`ExecutionGraph`] | subtasks, with their partitions, gates and channels |

mod combining;
mod execution;
mod job;
mod plan;
mod rules;
mod settings;
mod stream;
mod transformation;
mod translate;

pub use execution::{Channel, ExecutionGraph, Gate, Partition, Subtask};
pub use job::{JobGraph, JobVertex};
pub use plan::{Layer, PlanFormat};
pub(crate) use settings::Shape;
pub use settings::{Builtin, EventTime, KeyBy, Partitioner, Window};
pub use stream::{NodeKind, Output, StreamEdge, StreamGraph, StreamNode};
pub use transformation::{
    Checkpoints, FunctionRef, GraphError, Input, KeyedFunction, Operation, Pipeline, Replays,
    Transformation,
};

/// A job that has passed every check, in all its layers.
pub struct Graphs {
    /// The steps and the job's settings.
    pub pipeline: Pipeline,
    /// The operators.
    pub stream: StreamGraph,
    /// The chains.
    pub job: JobGraph,
    /// The subtasks.
    pub execution: ExecutionGraph,
}

impl Graphs {
    /// Translates and checks a job. It opens every function once, and no source or sink.
    pub fn new(pipeline: Pipeline) -> Result<Self, Box<GraphError>> {
        let graphs = Graphs::translate(pipeline)?;
        rules::check_connectors(&graphs.pipeline)?;
        rules::open_functions(&graphs.pipeline)?;
        rules::warn_of_dead_ends(&graphs.pipeline.transformations);
        Ok(graphs)
    }

    /// The part of that which looks at nothing outside the job.
    pub fn translate(pipeline: Pipeline) -> Result<Self, Box<GraphError>> {
        let stream = translate::translate(&pipeline)?;
        let job = JobGraph::new(&stream);
        let execution = ExecutionGraph::new(&stream, &job);
        Ok(Graphs { pipeline, stream, job, execution })
    }
}

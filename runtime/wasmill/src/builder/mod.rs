//! Builds a job in Rust, in the manner of Flink's DataStream. It makes the same plan as
//! a job file, and mistakes in it are reported by [`Environment::build`].

mod connectors;
mod lookup;
mod stream;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

pub use connectors::{Sink, Source};
pub use lookup::Lookup;
pub use stream::{DataStream, KeyedStream};
use wasmill_engine::job::Pipeline;
use wasmill_engine::plan::{Checkpoints, Replays};

use crate::{Error, Job, Module, Start};

/// A step and the name of one of its outputs. The step is an index, since its id may still change.
type StepOutput = (usize, Option<String>);

/// A job in the making.
pub struct Environment {
    pipeline: RefCell<Pipeline>,
    /// What each step reads.
    inputs: RefCell<Vec<Vec<StepOutput>>>,
}

impl Environment {
    /// A job with no steps, at parallelism 1.
    pub fn new(name: &str) -> Self {
        Environment { pipeline: RefCell::new(Pipeline::new(name)), inputs: RefCell::default() }
    }

    /// How many subtasks a step has, unless it sets its own number.
    pub fn set_parallelism(&self, parallelism: usize) {
        self.pipeline.borrow_mut().plan.parallelism = parallelism;
    }

    /// How long a part-filled buffer waits for more. 10 ms by default.
    pub fn set_buffer_timeout(&self, timeout: Duration) {
        self.pipeline.borrow_mut().plan.buffer_timeout = timeout;
    }

    /// The most bytes in a record. 16 MiB by default, and 1 GiB at most.
    pub fn set_max_record(&self, bytes: usize) {
        self.pipeline.borrow_mut().plan.max_record = bytes;
    }

    /// Makes the sources send a latency marker `every` so often.
    pub fn enable_latency_markers(&self, every: Duration) {
        self.pipeline.borrow_mut().plan.latency_markers = Some(every);
    }

    /// Takes a checkpoint into `dir` `every` so often, and resumes from the latest one there.
    pub fn enable_checkpoints(&self, dir: impl Into<PathBuf>, every: Duration) {
        self.pipeline.borrow_mut().plan.checkpoints = Some(Checkpoints { dir: dir.into(), every });
    }

    /// The bytes that keyed state may take in memory. By default, a quarter of the machine's.
    pub fn set_state_memory(&self, bytes: usize) {
        self.pipeline.borrow_mut().plan.state.memory = Some(bytes);
    }

    /// Where the rest of it goes. By default, the checkpoint folder or else a temporary one.
    pub fn set_state_dir(&self, dir: impl Into<PathBuf>) {
        self.pipeline.borrow_mut().plan.state.dir = Some(dir.into().into());
    }

    /// Makes the module's functions available as `NAME.FUNCTION`.
    pub fn add_module(&self, name: &str, module: Module) {
        self.pipeline.borrow_mut().modules.insert(name.to_owned(), module.0);
    }

    /// The records of `source`.
    pub fn add_source(&self, source: Source) -> DataStream<'_> {
        DataStream::add(self, source.build(), Vec::new())
    }

    /// The lines that the server at `HOST:PORT` sends, until it closes the connection.
    pub fn socket_text_stream(&self, address: &str) -> DataStream<'_> {
        self.add_source(Source::socket(address))
    }

    /// Makes each step keep replay files in `dir`, for `keep` of the records that its function fails.
    pub fn enable_replays(&self, dir: impl Into<PathBuf>, keep: usize) {
        self.pipeline.borrow_mut().plan.replays = Some(Replays { dir: dir.into(), keep });
    }

    pub(crate) fn pipeline(&self) -> Pipeline {
        let mut pipeline = self.pipeline.borrow().clone();
        let ids: Vec<_> = pipeline.plan.steps.iter().map(|step| step.id.clone()).collect();
        for (step, inputs) in pipeline.plan.steps.iter_mut().zip(self.inputs.borrow().iter()) {
            let input = |(step, output): &StepOutput| wasmill_engine::plan::Input {
                step: ids[*step].clone(),
                output: output.clone(),
            };
            step.inputs = inputs.iter().map(input).collect();
        }
        pipeline
    }

    /// Checks the job.
    pub fn build(&self) -> Result<Job, Error> {
        let checked = self.pipeline().check().map_err(|error| Error::engine(error.into()))?;
        Ok(Job { checked, files: Default::default(), loader: crate::module::loader() })
    }

    /// Checks the job and runs it to its end.
    pub fn execute(&self) -> Result<(), Error> {
        self.build()?.start(Start::Resume)?.wait()
    }
}

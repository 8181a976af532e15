//! The first layer: a job as its author gave it, by a job file or the builder.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wasmill_sandbox::{Logger, Module, Setup};

use super::{Builtin, EventTime, KeyBy, Partitioner, Window};
use crate::connector::{Sink, Source};

/// A job.
#[derive(Clone)]
pub struct Pipeline {
    /// Its name.
    pub name: String,
    /// How many subtasks a step has, unless it says otherwise.
    pub parallelism: usize,
    /// The modules, by the names that steps use.
    pub modules: BTreeMap<String, Module>,
    /// The steps.
    pub transformations: Vec<Transformation>,
    /// How long a part-filled buffer waits for more.
    pub buffer_timeout: Duration,
    /// The most bytes in a record's key and value.
    pub max_record: usize,
    /// How often sources send a latency marker.
    pub latency_markers: Option<Duration>,
    /// Where and how often to take checkpoints.
    pub checkpoints: Option<Checkpoints>,
    /// Where failed records leave their replay files.
    pub replays: Option<Replays>,
}

impl Pipeline {
    /// What `step` opens its function with, both when it is checked and when it runs.
    pub(crate) fn setup(&self, step: &Transformation, function: &str, logger: Logger) -> Setup {
        let config = serde_json::Value::from(step.config.clone()).to_string();
        Setup { function: function.to_owned(), config, max_record: self.max_record, logger }
    }

    /// The most that `max_record` can be.
    pub const LARGEST_RECORD: usize = 1 << 30;

    /// A job with no steps and the default settings.
    pub fn new(name: &str) -> Self {
        Pipeline {
            name: name.to_owned(),
            parallelism: 1,
            modules: BTreeMap::new(),
            transformations: Vec::new(),
            buffer_timeout: Duration::from_millis(10),
            max_record: 16 << 20,
            latency_markers: None,
            checkpoints: None,
            replays: None,
        }
    }
}

/// Periodic checkpoints.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// The folder, which belongs to this job alone.
    pub dir: PathBuf,
    /// The pause between the end of one and the start of the next.
    pub every: Duration,
}

/// Replay files.
#[derive(Clone, Debug)]
pub struct Replays {
    /// The folder.
    pub dir: PathBuf,
    /// How many files each step keeps there, and writes with one version of its module.
    pub keep: usize,
}

/// One step.
#[derive(Clone)]
pub struct Transformation {
    /// Its name in inputs, metrics and checkpoints.
    pub id: String,
    /// What it does.
    pub operation: Operation,
    /// What it reads. Several make a union.
    pub inputs: Vec<Input>,
    /// How many subtasks it has.
    pub parallelism: Option<usize>,
    /// How its inputs are shared out.
    pub partitioner: Option<Partitioner>,
    /// Whether it may join the chain of its input.
    pub chain: bool,
    /// Whether it folds before the shuffle. By default, where that cannot change a result.
    pub combine: Option<bool>,
    /// How its main output gets timestamps and watermarks.
    pub event_time: Option<EventTime>,
    /// Whether its errors may show records and keys.
    pub error_input: bool,
    /// What its functions are opened with.
    pub config: serde_json::Map<String, serde_json::Value>,
}

impl Transformation {
    /// A step with the default settings.
    pub fn new(id: String, operation: Operation, inputs: Vec<Input>) -> Self {
        Transformation {
            id,
            operation,
            inputs,
            parallelism: None,
            partitioner: None,
            chain: true,
            combine: None,
            event_time: None,
            error_input: true,
            config: serde_json::Map::new(),
        }
    }
}

/// What a step does. Functions are named as `MODULE.FUNCTION`.
#[derive(Clone)]
pub enum Operation {
    /// Reads records from outside.
    Source(Arc<dyn Source>),
    /// Calls a function on each record.
    FlatMap(String),
    /// Works on each key's records.
    Keyed {
        /// Where the key is.
        key_by: KeyBy,
        /// Which records belong together.
        window: Option<Window>,
        /// What is done with them.
        function: KeyedFunction,
    },
    /// Writes records out.
    Sink(Arc<dyn Sink>),
}

/// What a keyed step runs.
#[derive(Clone, Debug)]
pub enum KeyedFunction {
    /// A built-in reduce, of the value or of one of its fields.
    Builtin(Builtin, Option<String>),
    /// A module's `reduce`.
    Reduce(String),
    /// A module's `aggregate`.
    Aggregate(String),
    /// A module's `process`.
    Process(String),
}

impl Operation {
    /// The job file's key for it.
    pub fn key(&self) -> &'static str {
        match self {
            Operation::Source(_) => "source",
            Operation::FlatMap(_) => "flat_map",
            Operation::Keyed { function: KeyedFunction::Aggregate(_), .. } => "aggregate",
            Operation::Keyed { function: KeyedFunction::Process(_), .. } => "process",
            Operation::Keyed { .. } => "reduce",
            Operation::Sink(_) => "sink",
        }
    }

    /// What follows that key.
    pub fn name(&self) -> String {
        use KeyedFunction::{Aggregate, Builtin, Process, Reduce};
        match self {
            Operation::Source(source) => source.traits().kind.to_owned(),
            Operation::Sink(sink) => sink.traits().kind.to_owned(),
            Operation::Keyed { function: Builtin(builtin, _), .. } => builtin.to_string(),
            Operation::FlatMap(name)
            | Operation::Keyed {
                function: Reduce(name) | Aggregate(name) | Process(name), ..
            } => name.clone(),
        }
    }

    /// An id for a step that has none, unlike any that is `taken`.
    pub fn default_id(&self, taken: impl Fn(&str) -> bool) -> String {
        let name = self.name();
        let base = match self {
            Operation::Sink(_) if name == "file" => "file-sink",
            _ => name.rsplit('.').next().unwrap_or_default(),
        };
        let numbered = (2..).map(|n| format!("{base}-{n}"));
        std::iter::once(base.to_owned()).chain(numbered).find(|id| !taken(id)).unwrap_or_default()
    }
}

/// One output of a step, as another reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The step's id.
    pub step: String,
    /// `errors`, `late` or a named output. `None` for the main one.
    pub output: Option<String>,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.step)?;
        self.output.iter().try_for_each(|output| write!(f, ".{output}"))
    }
}

/// A function that is known to exist.
#[derive(Clone, Debug)]
pub struct FunctionRef {
    /// The module's name in the job.
    pub module: String,
    /// Its entry in the module's manifest.
    pub info: wasmill_abi::FunctionInfo,
}

/// A mistake in a job.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}{}", help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default())]
pub struct GraphError {
    /// The index of the step that it is in.
    pub step: Option<usize>,
    /// The job file's key that it is about, so that the line can be shown.
    pub key: &'static str,
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
}

impl GraphError {
    /// A mistake about the job file's `key`.
    pub fn new(key: &'static str, message: impl Into<String>) -> Box<Self> {
        Box::new(GraphError { step: None, key, message: message.into(), help: None })
    }

    pub(crate) fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }

    /// Suggests the nearest of `known` to `word`, or else lists them.
    pub fn choose<'a>(
        self: Box<Self>,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Box<Self> {
        let known: Vec<_> = known.into_iter().collect();
        match crate::nearest(word, known.iter().copied()) {
            Some(nearest) => self.help(format!("did you mean `{nearest}`?")),
            None if known.is_empty() => self,
            None => self.help(format!("the choices are `{}`", known.join("`, `"))),
        }
    }

    pub(crate) fn in_step(mut self: Box<Self>, index: usize, step: &Transformation) -> Box<Self> {
        self.step = Some(index);
        self.message = format!("step `{}`: {}", step.id, self.message);
        self
    }
}

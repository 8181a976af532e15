//! One step of a plan.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmill_sandbox::Variables;

use super::{
    Builtin, EventTime, Join, KeyBy, LookupSpec, Partitioner, SinkSpec, SourceSpec, Window,
};
use crate::time::{millis, show_millis};

/// One step.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transformation {
    /// Its name in inputs, metrics and checkpoints. The ids of its operators are made from it.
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
    /// How long its keyed state lasts after it was last written.
    pub ttl: Option<Duration>,
    /// How its main output gets timestamps and watermarks.
    pub event_time: Option<EventTime>,
    /// Whether its errors, its log and taps may show records and keys.
    pub error_input: bool,
    /// What its functions are opened with.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// What `config` has read from the environment, which nothing may show or store.
    pub variables: Variables,
    /// For a source or a sink, a hash of the settings that its spec leaves out.
    pub fingerprint: u64,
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
            ttl: None,
            event_time: None,
            error_input: true,
            config: serde_json::Map::new(),
            variables: Variables::default(),
            fingerprint: 0,
        }
    }
}

/// What a step does. Functions are named as `MODULE.FUNCTION`.
#[derive(Clone, Serialize, Deserialize)]
pub enum Operation {
    /// Reads records from outside.
    Source(SourceSpec),
    /// Calls a function on each record.
    FlatMap(String),
    /// Keeps the records for which an expression is true.
    Filter(String),
    /// Makes a JSON object from a list of expressions.
    Select(String),
    /// Adds a server's answer to each record.
    Lookup(LookupSpec),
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
    Sink(SinkSpec),
}

/// What a keyed step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeyedFunction {
    /// A built-in reduce, of the value or of one of its fields.
    Builtin(Builtin, Option<String>),
    /// A module's `reduce`.
    Reduce(String),
    /// A module's `aggregate`.
    Aggregate(String),
    /// A module's `process`.
    Process(String),
    /// Expressions over aggregate functions, each with its name.
    Statistics(Vec<(String, String)>),
    /// So many records, in the order of a list of expressions.
    Top(usize, String),
    /// A key's first record in each such time.
    Dedupe(Duration),
    /// The matches between two inputs.
    Join(Join),
}

impl Operation {
    /// The job file's key for it.
    pub fn key(&self) -> &'static str {
        match self {
            Operation::Source(_) => "source",
            Operation::FlatMap(_) => "flat_map",
            Operation::Filter(_) => "filter",
            Operation::Select(_) => "select",
            Operation::Lookup(_) => "lookup",
            Operation::Keyed { function, .. } => match function {
                KeyedFunction::Builtin(..) | KeyedFunction::Reduce(_) => "reduce",
                KeyedFunction::Aggregate(_) | KeyedFunction::Statistics(_) => "aggregate",
                KeyedFunction::Process(_) => "process",
                KeyedFunction::Top(..) => "top",
                KeyedFunction::Dedupe(_) => "dedupe",
                KeyedFunction::Join(_) => "join",
            },
            Operation::Sink(_) => "sink",
        }
    }

    /// What follows that key.
    pub fn name(&self) -> String {
        let function = match self {
            Operation::Source(source) => return source.kind.clone(),
            Operation::Sink(sink) => return sink.kind.clone(),
            Operation::Lookup(lookup) => return lookup.kind.clone(),
            Operation::FlatMap(text) | Operation::Filter(text) | Operation::Select(text) => {
                return text.split_whitespace().collect::<Vec<_>>().join(" ");
            }
            Operation::Keyed { function, .. } => function,
        };
        match function {
            KeyedFunction::Builtin(builtin, _) => builtin.to_string(),
            KeyedFunction::Reduce(name)
            | KeyedFunction::Aggregate(name)
            | KeyedFunction::Process(name) => name.clone(),
            KeyedFunction::Statistics(members) => {
                members.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
            }
            KeyedFunction::Top(count, order_by) => format!("{count} by {order_by}"),
            KeyedFunction::Dedupe(span) => show_millis(millis(*span)),
            KeyedFunction::Join(join) => join.to_string(),
        }
    }

    /// Whether the engine does its work by itself, with a module at most in an expression.
    pub fn is_native(&self) -> bool {
        use KeyedFunction::{Dedupe, Join, Statistics, Top};
        matches!(
            self,
            Operation::Filter(_)
                | Operation::Select(_)
                | Operation::Lookup(_)
                | Operation::Keyed { function: Statistics(_) | Top(..) | Dedupe(_) | Join(_), .. }
        )
    }

    /// An id for a step that has none, unlike any that is `taken`.
    pub fn default_id(&self, taken: impl Fn(&str) -> bool) -> String {
        let name = self.name();
        let base = match self {
            Operation::Sink(_) if name.ends_with("file") => "file-sink",
            _ if self.is_native() => self.key(),
            _ => name.rsplit('.').next().unwrap_or_default(),
        };
        let numbered = (2..).map(|n| format!("{base}-{n}"));
        std::iter::once(base.to_owned()).chain(numbered).find(|id| !taken(id)).unwrap_or_default()
    }
}

/// One output of a step, as another reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

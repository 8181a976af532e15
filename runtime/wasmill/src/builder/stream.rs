//! Streams, and the steps that can be put on them.

use wasmill_engine::connector::Connector;
use wasmill_engine::job::Pipeline;
use wasmill_engine::plan::{KeyedFunction, Operation, Transformation};

use super::{Environment, Lookup, Sink, StepOutput};
use crate::{Builtin, EventTime, Join, KeyBy, Partitioner, Window};

/// The output of a step, or a union of several. Using one twice makes a branch.
///
/// The methods that take `self` change the step that the stream comes from.
#[derive(Clone)]
pub struct DataStream<'a> {
    env: &'a Environment,
    /// Never empty.
    outputs: Vec<StepOutput>,
    partitioner: Option<Partitioner>,
}

impl<'a> DataStream<'a> {
    pub(crate) fn add(
        env: &'a Environment,
        (operation, connector): (Operation, Option<Connector>),
        inputs: Vec<StepOutput>,
    ) -> Self {
        let Pipeline { plan, connectors, .. } = &mut *env.pipeline.borrow_mut();
        let steps = &mut plan.steps;
        connectors.extend(connector.map(|connector| (steps.len(), connector)));
        let id = operation.default_id(|id| steps.iter().any(|step| step.id == id));
        steps.push(Transformation::new(id, operation, Vec::new()));
        env.inputs.borrow_mut().push(inputs);
        DataStream { env, outputs: vec![(steps.len() - 1, None)], partitioner: None }
    }

    fn then(&self, operation: Operation) -> Self {
        self.then_with((operation, None))
    }

    fn then_with(&self, step: (Operation, Option<Connector>)) -> Self {
        Self::add(self.env, step, self.outputs.clone())
            .change(|step| step.partitioner = self.partitioner)
    }

    fn change(self, change: impl Fn(&mut Transformation)) -> Self {
        for (step, _) in &self.outputs {
            change(&mut self.env.pipeline.borrow_mut().plan.steps[*step]);
        }
        self
    }

    /// Calls `MODULE.FUNCTION` on each record.
    pub fn flat_map(&self, function: &str) -> Self {
        self.then(Operation::FlatMap(function.to_owned()))
    }

    /// Keeps the records for which an SQL `condition` is true.
    pub fn filter(&self, condition: &str) -> Self {
        self.then(Operation::Filter(condition.to_owned()))
    }

    /// Makes each value a JSON object, from a `list` of SQL expressions.
    pub fn select(&self, list: &str) -> Self {
        self.then(Operation::Select(list.to_owned()))
    }

    /// Adds a server's answer to each record.
    pub fn lookup(&self, lookup: Lookup) -> Self {
        self.then_with(lookup.build())
    }

    /// Groups the records by key, for a step with state.
    pub fn key_by(&self, key_by: KeyBy) -> KeyedStream<'a> {
        KeyedStream { stream: self.clone(), key_by, window: None }
    }

    /// Writes the records to `sink`. What it returns serves only to give the step its settings.
    pub fn add_sink(&self, sink: Sink) -> Self {
        self.then_with(sink.build())
    }

    /// Writes the records to standard output as text.
    pub fn print(&self) -> Self {
        self.add_sink(Sink::stdout())
    }

    /// The records of both streams.
    ///
    /// # Panics
    ///
    /// If `other` is of another environment.
    pub fn union(&self, other: &DataStream<'a>) -> Self {
        assert!(std::ptr::eq(self.env, other.env), "a union's streams must be of one job");
        DataStream { outputs: [&*self.outputs, &other.outputs].concat(), ..self.clone() }
    }

    /// The step's `errors`, its `late` records, or a named output of its function.
    pub fn side_output(&self, name: &str) -> Self {
        let outputs = self.outputs.iter().map(|(step, _)| (*step, Some(name.to_owned()))).collect();
        DataStream { env: self.env, outputs, partitioner: None }
    }

    /// The same records, shared out to the next step in this way.
    pub fn partition(&self, partitioner: Partitioner) -> Self {
        DataStream { partitioner: Some(partitioner), ..self.clone() }
    }

    /// Names the step. A checkpoint finds a step's state by its id, so give each keyed step one.
    pub fn id(self, id: &str) -> Self {
        self.change(|step| step.id = id.to_owned())
    }

    /// Gives the step its own number of subtasks.
    pub fn parallelism(self, parallelism: usize) -> Self {
        self.change(|step| step.parallelism = Some(parallelism))
    }

    /// Sets one key of the config that the step's function is opened with.
    pub fn config(self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        let value = value.into();
        self.change(|step| drop(step.config.insert(key.to_owned(), value.clone())))
    }

    /// Gives the step's output timestamps and watermarks.
    pub fn event_time(self, event_time: EventTime) -> Self {
        self.change(|step| step.event_time = Some(event_time.clone()))
    }

    /// Keeps the step out of the chain of its input.
    pub fn start_new_chain(self) -> Self {
        self.change(|step| step.chain = false)
    }

    /// Makes a windowed step shuffle every record, even where it could fold them first.
    pub fn disable_combining(self) -> Self {
        self.change(|step| step.combine = Some(false))
    }

    /// Makes a keyed step forget each value, item and entry this long after its last write.
    pub fn ttl(self, ttl: std::time::Duration) -> Self {
        self.change(|step| step.ttl = Some(ttl))
    }

    /// Keeps the step's records and keys out of its errors.
    pub fn hide_error_input(self) -> Self {
        self.change(|step| step.error_input = false)
    }
}

/// Records grouped by key, and perhaps by window.
#[derive(Clone)]
pub struct KeyedStream<'a> {
    stream: DataStream<'a>,
    key_by: KeyBy,
    window: Option<Window>,
}

impl<'a> KeyedStream<'a> {
    fn then(&self, function: KeyedFunction) -> DataStream<'a> {
        self.stream.then(Operation::Keyed {
            key_by: self.key_by.clone(),
            window: self.window.clone(),
            function,
        })
    }

    /// Gives one result for each key and window, in place of one for each record.
    pub fn window(&self, window: Window) -> Self {
        KeyedStream { window: Some(window), ..self.clone() }
    }

    /// Folds the values with the `reduce` function `MODULE.FUNCTION`.
    pub fn reduce(&self, function: &str) -> DataStream<'a> {
        self.then(KeyedFunction::Reduce(function.to_owned()))
    }

    /// Folds the values with the `aggregate` function `MODULE.FUNCTION`.
    pub fn aggregate(&self, function: &str) -> DataStream<'a> {
        self.then(KeyedFunction::Aggregate(function.to_owned()))
    }

    /// Runs the `process` function `MODULE.FUNCTION`.
    pub fn process(&self, function: &str) -> DataStream<'a> {
        self.then(KeyedFunction::Process(function.to_owned()))
    }

    /// Folds the values, or one `field` of JSON values, with a built-in function.
    pub fn builtin(&self, function: Builtin, field: Option<&str>) -> DataStream<'a> {
        self.then(KeyedFunction::Builtin(function, field.map(str::to_owned)))
    }

    /// Gives a JSON object of these `members`: names, and SQL expressions over aggregate functions.
    pub fn statistics(&self, members: &[(&str, &str)]) -> DataStream<'a> {
        let members = members.iter().map(|&(name, text)| (name.to_owned(), text.to_owned()));
        self.then(KeyedFunction::Statistics(members.collect()))
    }

    /// Gives each key's first `count` records, as a list of SQL expressions orders them.
    pub fn top(&self, count: usize, order_by: &str) -> DataStream<'a> {
        self.then(KeyedFunction::Top(count, order_by.to_owned()))
    }

    /// Passes a key's first record, and drops its others for this long.
    pub fn dedupe(&self, span: std::time::Duration) -> DataStream<'a> {
        self.then(KeyedFunction::Dedupe(span))
    }

    /// The records of both streams, each with its own key, for [`process`](Self::process).
    ///
    /// # Panics
    ///
    /// If `other` is of another environment.
    pub fn connect(&self, other: &KeyedStream<'a>) -> Self {
        let keys = |it: &Self| match &it.key_by {
            KeyBy::Each(keys) => keys.clone(),
            key => vec![key.clone(); it.stream.outputs.len()],
        };
        KeyedStream {
            stream: self.stream.union(&other.stream),
            key_by: KeyBy::Each([keys(self), keys(other)].concat()),
            window: self.window.clone().or(other.window.clone()),
        }
    }

    /// Matches its records with those of `other`, within the window if either has one.
    ///
    /// # Panics
    ///
    /// If `other` is of another environment.
    pub fn join(&self, other: &KeyedStream<'a>, join: Join) -> DataStream<'a> {
        self.connect(other).then(KeyedFunction::Join(join))
    }

    /// Adds up the values.
    pub fn sum(&self) -> DataStream<'a> {
        self.builtin(Builtin::Sum, None)
    }

    /// Counts the records.
    pub fn count(&self) -> DataStream<'a> {
        self.builtin(Builtin::Count, None)
    }
}

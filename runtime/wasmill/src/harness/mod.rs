//! Operators under test. `docs/reference/testing.md` describes them.

mod named;
mod record;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

pub use named::{Contents, NamedState};
use parking_lot::Mutex;
pub(crate) use record::parse_json;
pub use record::{Record, Timer, Value};
use wasmill_abi::{Frames, Tag, ValueType};
use wasmill_engine::checkpoint::Checkpoint;
use wasmill_engine::harness::{self};
use wasmill_engine::job::{Pipeline, Replacement};
use wasmill_engine::plan::{Operation, SourceSpec};
use wasmill_sandbox::{Conditions, Simulation};

use crate::jobfile::{self, Overrides};
use crate::{DataStream, Environment, Error, EventTime, Module, Sink};

const MAX_LOG_LINES: usize = 10_000;

/// Runs steps on this thread, with a clock and a watermark that the caller sets.
///
/// The operators and the sandbox are those of a job. Each method returns once all that it causes
/// has happened. The clock starts at 0; guests see it as their own, and their random numbers are
/// the same in every run. The thread needs the modules' `stack` limit and 512 KiB more, which a
/// Rust test's thread has by default.
///
/// ```
/// use std::time::Duration;
/// use wasmill::{Harness, KeyBy, Record, ValueType, Window};
///
/// # fn main() -> Result<(), wasmill::Error> {
/// let window = Window::tumbling(Duration::from_secs(5));
/// let mut harness =
///     Harness::new(&[], ValueType::I64, |input| input.key_by(KeyBy::Key).window(window).sum())?;
/// harness.process_element(Record::keyed("to", 1).at(1000))?;
/// harness.process_element(Record::keyed("to", 2).at(2000))?;
/// let snapshot = harness.snapshot();
/// harness.restore(&snapshot)?;
/// harness.process_watermark(4999)?;
/// assert_eq!(harness.take_output()?, [Record::keyed("to", 3).in_window(0..5000)]);
/// # Ok(())
/// # }
/// ```
pub struct Harness {
    pub(crate) engine: harness::Harness,
    log: Arc<Mutex<VecDeque<String>>>,
}

/// The state of a harness's steps at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot(Checkpoint);

impl Harness {
    /// Tests the steps that `steps` puts on a stream of `input` values. That stream has event time,
    /// so windows follow it unless they say otherwise. `modules` are named as in a job.
    pub fn new(
        modules: &[(&str, Module)],
        input: ValueType,
        steps: impl for<'a> FnOnce(DataStream<'a>) -> DataStream<'a>,
    ) -> Result<Self, Error> {
        let env = Environment::new("test");
        modules.iter().for_each(|(name, module)| env.add_module(name, module.clone()));
        let source = (Operation::Source(SourceSpec::stand_in(input)), None);
        let source = DataStream::add(&env, source, Vec::new());
        steps(source.id("input").event_time(EventTime::default())).add_sink(Sink::discard());
        let pipeline = env.pipeline();
        let steps = pipeline.plan.steps.iter().skip(1);
        let ids = steps.filter(|step| !matches!(step.operation, Operation::Sink(_)));
        let ids: Vec<_> = ids.map(|step| step.id.as_str()).collect();
        Harness::open(pipeline.clone(), &ids, Conditions::default()).map_err(Error::engine)
    }

    /// Tests the steps of a job file that have these ids.
    pub fn from_job_file(path: impl AsRef<Path>, steps: &[&str]) -> Result<Self, Error> {
        let loader = crate::module::loader();
        let pipeline = jobfile::load_for_test(path.as_ref(), &loader, &Overrides::default())?;
        Harness::open(pipeline, steps, Conditions::default()).map_err(Error::engine)
    }

    pub(crate) fn open(
        pipeline: Pipeline,
        ids: &[&str],
        conditions: Conditions,
    ) -> wasmill_engine::Result<Self> {
        let log = Arc::<Mutex<VecDeque<String>>>::default();
        let lines = log.clone();
        let conditions = Conditions {
            simulation: conditions.simulation.or_else(|| Some(Simulation::seeded(0))),
            logger: Some(Arc::new(move |level, text| {
                let line = format!("{level:?}").to_lowercase() + ": " + text;
                let mut lines = lines.lock();
                if lines.len() == MAX_LOG_LINES {
                    lines.pop_front();
                }
                lines.push_back(line);
            })),
            ..conditions
        };
        Ok(Harness {
            engine: harness::Harness::new(pipeline.plan, &pipeline.modules, ids, conditions)?,
            log,
        })
    }

    /// Processes one record of the first input.
    pub fn process_element(&mut self, record: Record) -> Result<(), Error> {
        self.process_batch(None, [record])
    }

    /// Processes records in one batch. `input` picks one of a union's, as a job's `input` names it.
    pub fn process_batch(
        &mut self,
        input: Option<&str>,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), Error> {
        let input = input.map_or(Ok(0), |name| self.engine.input(name)).map_err(Error::engine)?;
        let (value_type, mut frames) = (self.engine.inputs()[input].value_type, Vec::new());
        for record in records {
            record.encode(Tag::RECORD, value_type, &[], &mut frames).map_err(Error::invalid)?;
        }
        self.engine.feed(input, &frames).map_err(Error::engine)
    }

    /// From now on, gives the lookup `id` this `answer` for these `args`, or fails their record with
    /// the error. `id` is needed among several lookups. A harness never asks a server.
    pub fn answer(
        &mut self,
        id: Option<&str>,
        args: &[serde_json::Value],
        answer: Result<&serde_json::Value, &str>,
    ) -> Result<(), Error> {
        self.engine.answer(id, args, answer).map_err(Error::engine)
    }

    /// Moves the watermark of every input, and of every step that has `event_time`.
    pub fn process_watermark(&mut self, watermark: i64) -> Result<(), Error> {
        self.engine.set_watermark(watermark).map_err(Error::engine)
    }

    /// Moves the clock on, to epoch `millis`. Each timer on the way fires at its own time.
    pub fn set_processing_time(&mut self, millis: i64) -> Result<(), Error> {
        self.engine.set_clock(millis).map_err(Error::engine)
    }

    /// Ends the input, which fires every open window and pending timer.
    pub fn end_input(&mut self) -> Result<(), Error> {
        self.engine.end().map_err(Error::engine)
    }

    /// Saves the state, as a checkpoint does.
    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot(self.engine.snapshot())
    }

    /// Discards every operator and instance, and starts new ones from `snapshot`. It may be another
    /// harness's, whose steps have the same ids: state of an older version is migrated.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        self.engine.restore(&snapshot.0).map_err(Error::engine)
    }

    /// Replaces the code of the module `name`, by the rules of a swap in a running job.
    pub fn swap(&mut self, name: &str, module: &Module) -> Result<(), Error> {
        let files =
            module.0.files().iter().map(|(name, file)| (name.clone(), file.to_vec().into()));
        let replacement = Replacement {
            module: module.0.clone(),
            files: files.collect(),
            config: Default::default(),
            named_hash: None,
        };
        self.engine.swap(name, replacement).map_err(Error::engine)
    }

    /// What the last step has emitted since this was last asked. As in a job, a record that has
    /// failed is an error, unless [`Harness::take_errors`] has taken it.
    pub fn take_output(&mut self) -> Result<Vec<Record>, Error> {
        match self.engine.take_faults().first() {
            Some(fault) => Err(Error::failed(format!("{fault:#}"))),
            None => self.take(None),
        }
    }

    /// The same for `late` or a named output of the last step, or for `ID` or `ID.NAME` of another.
    pub fn take_side_output(&mut self, name: &str) -> Result<Vec<Record>, Error> {
        self.take(Some(name))
    }

    pub(crate) fn take(&mut self, name: Option<&str>) -> Result<Vec<Record>, Error> {
        let output = self.engine.output(name).map_err(Error::engine)?;
        Ok(Frames::new(&output.take()).map(|f| Record::decode(f, output.value_type)).collect())
    }

    /// The records that have failed since this was last asked, as a step's `errors` gives them.
    pub fn take_errors(&mut self) -> Vec<serde_json::Value> {
        self.engine.take_faults().iter().filter_map(|f| serde_json::to_value(f).ok()).collect()
    }

    /// The guests' last 10,000 log lines since this was last asked, each as `LEVEL: TEXT`.
    pub fn take_log(&mut self) -> Vec<String> {
        self.log.lock().drain(..).collect()
    }

    /// The watermark that the last step has passed on.
    pub fn watermark(&mut self) -> Option<i64> {
        self.engine.output(None).ok()?.watermark()
    }

    /// The states or accumulators of the keyed step `id`, by default the last, in the order of keys.
    pub fn state(&mut self, id: Option<&str>) -> Result<Vec<Record>, Error> {
        let value_type = self.engine.state_type(id).map_err(Error::engine)?;
        let entries = self.engine.entries(id).map_err(Error::engine)?;
        let states = Frames::new(&entries).filter(|entry| {
            entry.tag() == Tag::STATE && harness::NamedEntry::parse(*entry).is_none()
        });
        let state = |entry| Record { time: None, ..Record::decode(entry, value_type) };
        let mut states: Vec<_> = states.map(state).collect();
        states
            .sort_by_cached_key(|state| (state.key.clone(), state.window.clone().map(|w| w.start)));
        Ok(states)
    }

    /// The named states of the same step.
    pub fn named_states(&mut self, id: Option<&str>) -> Result<Vec<NamedState>, Error> {
        let entries = self.engine.entries(id).map_err(Error::engine)?;
        Ok(NamedState::decode(&entries, self.engine.named_states(id).map_err(Error::engine)?))
    }

    /// The pending timers of the `process` step `id`, by default the last keyed one, earliest first.
    pub fn timers(&mut self, id: Option<&str>) -> Result<Vec<Timer>, Error> {
        let entries = self.engine.entries(id).map_err(Error::engine)?;
        let timers = Frames::new(&entries).filter(|entry| entry.tag() == Tag::TIMER);
        let mut timers: Vec<_> = timers.filter_map(Timer::decode).collect();
        timers.sort_by(|a, b| (a.time, &a.key, &a.tag).cmp(&(b.time, &b.key, &b.tag)));
        Ok(timers)
    }
}

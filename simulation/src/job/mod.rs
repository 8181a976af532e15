//! Random jobs whose results do not depend on how their subtasks interleave.

mod native;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use wasmill_engine::connector::{Connector, Connectors, Sink, Source};
use wasmill_engine::graph::Graphs;
use wasmill_engine::job::CheckedJob;
use wasmill_engine::plan::{
    Builtin, Checkpoints, EventTime, Input, KeyBy, KeyedFunction, Operation, Partitioner, Plan,
    SinkSpec, Transformation, Window,
};
use wasmill_sandbox::{Conditions, Limits, Loader, Module};

use crate::lookup::SimulatedServer;
use crate::sink::SimulatedSink;
use crate::source::{Partitions, SimulatedSource};
use crate::world::World;

/// The name of the job's one module.
pub const MODULE: &str = "guest";
pub const CHECKPOINTS: &str = "checkpoints";
/// The first records are of a day in 2023, well before the simulated clock.
const FIRST_TIME: i64 = 1_700_000_000_000;

/// The bytes that each sink has written.
pub type Outputs = BTreeMap<usize, Vec<u8>>;

/// Two versions of one module, which give the same output.
#[derive(Clone)]
pub struct Modules(pub [Module; 2]);

impl Modules {
    pub fn load(dir: &Path) -> Result<Self, String> {
        let load = |name| {
            let path = dir.join(name);
            let module = Loader::default().load_file(&path, Limits::default());
            module.map_err(|why| format!("{} {why}", path.display()))
        };
        Ok(Modules([load("equal-a.wasm")?, load("equal-b.wasm")?]))
    }
}

/// What is the same in the output of every right run.
#[derive(Clone, Copy, Debug)]
enum Invariant {
    /// Its lines, in any order.
    Lines,
    /// Their keys and values. A timestamp is that of whichever record came last.
    Values,
    /// The sum of each key's values.
    Totals,
    /// The number of lines.
    Count,
}

pub struct Job {
    pub modules: Modules,
    /// The job's settings, and the steps between its sources and its sinks.
    plan: Plan,
    sources: Vec<Partitions>,
    event_time: EventTime,
    is_bounded: bool,
    acknowledges: bool,
    /// What each sink reads.
    sinks: Vec<(Input, Invariant)>,
}

fn main_output(step: &str) -> Input {
    Input { step: step.to_owned(), output: None }
}

fn guest(function: &str) -> String {
    format!("{MODULE}.{function}")
}

fn seconds(rng: &mut Rng) -> Duration {
    Duration::from_secs(rng.u64(1..4))
}

/// Records that lag behind the latest of their partition by `disorder` milliseconds at most.
fn random_partition(rng: &mut Rng, users: u32, disorder: i64) -> Vec<String> {
    let (mut time, records) = (FIRST_TIME, rng.usize(1..80));
    let record = |_| {
        time += rng.i64(0..300);
        let (user, amount, ts) = (rng.u32(..users), rng.u32(1..1000), time - rng.i64(0..=disorder));
        // A few are larger than a network buffer.
        let note = "x".repeat(if rng.u32(..500) == 0 { 40_000 } else { 0 });
        format!(r#"{{"user":"u{user}","amount":{amount},"ts":{ts},"note":"{note}"}}"#)
    };
    (0..records).map(record).collect()
}

impl Job {
    pub fn random(rng: &mut Rng, modules: &Modules) -> Self {
        // Otherwise a batch's size follows the real time that the last one took.
        let batch = NonZeroUsize::new(1 << rng.u32(0..7));
        let conditions = Conditions { batch, ..Conditions::default() };
        let modules = Modules(modules.0.each_ref().map(|module| module.under(conditions.clone())));

        let mut plan = Plan::new("simulated");

        plan.buffer_timeout = Duration::from_millis(rng.u64(0..4));
        plan.latency_markers = (rng.u8(..8) == 0).then_some(Duration::from_millis(5));
        let every = Duration::from_millis(1 << rng.u32(0..5));
        plan.checkpoints =
            (rng.u8(..16) > 0).then(|| Checkpoints { dir: CHECKPOINTS.into(), every });

        let (users, disorder, is_bounded) =
            (1 << rng.u32(0..6), rng.i64(0..3) * 400, rng.u8(..4) == 0);
        let mut event_time = EventTime::default().field("ts");
        if !is_bounded {
            event_time = event_time.out_of_order(Duration::from_millis(disorder as u64));
        }
        let source = |rng: &mut Rng| {
            Arc::new((0..rng.u32(1..=3)).map(|_| random_partition(rng, users, disorder)).collect())
        };
        let sources = (0..1 + rng.usize(..4) / 3).map(|_| source(rng)).collect();
        let (acknowledges, sinks) = (rng.bool(), Vec::new());
        let mut job = Job { modules, plan, sources, event_time, is_bounded, acknowledges, sinks };
        job.add_steps(rng);
        job
    }

    fn add_steps(&mut self, rng: &mut Rng) {
        let mut events: Vec<_> =
            (0..self.sources.len()).map(|n| main_output(&format!("source-{n}"))).collect();
        if rng.bool() {
            let step = self.add_step(Operation::FlatMap(guest("repeat")), events);
            step.partitioner = rng
                .choice([None, None, Some(Partitioner::Rebalance), Some(Partitioner::Rescale)])
                .flatten();
            step.chain = rng.u8(..4) > 0;
            events = vec![main_output(&step.id)];
            self.sinks.push((
                Input { output: Some("errors".into()), ..events[0].clone() },
                Invariant::Count,
            ));
        }
        if rng.u8(..3) == 0 {
            events = vec![self.add_lookup(rng, "user", events)];
        }
        for _ in 0..1 + rng.u8(..4) / 3 {
            match rng.u8(..5) {
                0..2 => self.add_native_steps(rng, events.clone()),
                _ => self.add_keyed_steps(rng, events.clone()),
            }
        }
    }

    fn add_step(&mut self, operation: Operation, inputs: Vec<Input>) -> &mut Transformation {
        let steps = &mut self.plan.steps;
        let id = format!("step-{}", steps.len());
        steps.push_mut(Transformation::new(id, operation, inputs))
    }

    fn add_keyed_steps(&mut self, rng: &mut Rng, events: Vec<Input>) {
        let key_by = if rng.u8(..4) == 0 {
            KeyBy::Function(guest("user"))
        } else {
            KeyBy::Field("user".into())
        };
        let count = KeyedFunction::Builtin(Builtin::Count, None);
        let of_amounts = |builtin| KeyedFunction::Builtin(builtin, Some("amount".into()));
        let sum = match rng.u8(..3) {
            0 => of_amounts(Builtin::Sum),
            1 => KeyedFunction::Aggregate(guest("total")),
            _ => KeyedFunction::Aggregate(guest("tally")),
        };
        // What expires depends on the order of a key's records, which only one partition fixes.
        let is_ordered =
            matches!(&self.sources[..], [only] if only.len() == 1) && events[0].step == "source-0";
        let (expires, mut ttl) = (is_ordered && rng.bool(), None);
        let fold = match rng.u8(..4) {
            0 => count.clone(),
            1 => of_amounts(Builtin::Max),
            _ => sum.clone(),
        };
        let (window, function, invariant) = match rng.u8(..9) {
            _ if expires => {
                ttl = Some(Duration::from_millis(rng.u64(1..3000)));
                (None, fold, Invariant::Values)
            }
            0 => (None, count, Invariant::Values),
            1 => (Some(Window::count(rng.u32(1..6))), count, Invariant::Values),
            2 => (Some(Window::count(rng.u32(1..6))), sum, Invariant::Totals),
            3 => {
                let size = Duration::from_millis(rng.u64(1..20));
                (Some(Window::tumbling(size).processing_time()), sum, Invariant::Totals)
            }
            4 => (Some(Window::tumbling(seconds(rng))), fold, Invariant::Lines),
            5 => (
                Some(Window::sliding(2 * seconds(rng), Duration::from_millis(rng.u64(1..6) * 200))),
                fold,
                Invariant::Lines,
            ),
            6 => (
                Some(Window::session(Duration::from_millis(rng.u64(50..900)))),
                fold,
                Invariant::Lines,
            ),
            7 => (None, KeyedFunction::Process(guest("buckets")), Invariant::Lines),
            _ => {
                ttl = rng.bool().then_some(Duration::from_secs(3600));
                (None, KeyedFunction::Process(guest("ledger")), Invariant::Lines)
            }
        };
        let gives_integers = !matches!(function, KeyedFunction::Builtin(_, Some(_)));
        let step = self.add_step(Operation::Keyed { key_by, window, function }, events);
        step.parallelism = (rng.u8(..8) == 0).then(|| rng.usize(1..=3));
        step.ttl = ttl;
        let mut results = main_output(&step.id);

        if matches!(invariant, Invariant::Lines) && gives_integers && rng.bool() {
            let key_by = if rng.bool() { KeyBy::Key } else { KeyBy::Constant("all".into()) };
            let (window, function) =
                (Some(Window::tumbling(seconds(rng))), KeyedFunction::Reduce(guest("add")));
            results = main_output(
                &self.add_step(Operation::Keyed { key_by, window, function }, vec![results]).id,
            );
        }
        self.sinks.push((results, invariant));
    }

    pub fn takes_checkpoints(&self) -> bool {
        self.plan.checkpoints.is_some()
    }

    /// With `rewinds`, the sinks cut their files back to what the job restores.
    pub fn build(
        &self,
        world: &Arc<World>,
        parallelism: usize,
        memory: usize,
        has_spare_sink: bool,
        is_cut_by_user: bool,
    ) -> CheckedJob {
        let (mut plan, mut connectors) =
            (Plan { parallelism, ..self.plan.clone() }, Connectors::new());
        plan.state.memory = Some(memory);
        for (index, step) in plan.steps.iter().enumerate() {
            if let Operation::Lookup(_) = step.operation {
                connectors
                    .insert(index, Connector::Lookup(Arc::new(SimulatedServer(world.clone()))));
            }
        }
        for (n, partitions) in self.sources.iter().enumerate() {
            let source = SimulatedSource {
                world: world.clone(),
                partitions: partitions.clone(),
                is_bounded: self.is_bounded,
                acknowledges: self.acknowledges,
            };
            let step = Transformation::new(
                format!("source-{n}"),
                Operation::Source(source.spec()),
                Vec::new(),
            );
            connectors.insert(plan.steps.len(), Connector::Source(Arc::new(source)));
            plan.steps.push(Transformation { event_time: Some(self.event_time.clone()), ..step });
        }
        for (output, (input, _)) in self.sinks.iter().enumerate() {
            let sink = SimulatedSink { world: world.clone(), output, is_cut_by_user };
            let step = Transformation::new(
                format!("sink-{output}"),
                Operation::Sink(sink.spec()),
                vec![input.clone()],
            );
            connectors.insert(plan.steps.len(), Connector::Sink(Arc::new(sink)));
            plan.steps.push(step);
        }
        if has_spare_sink {
            let discard = Operation::Sink(SinkSpec::discard());
            plan.steps.push(Transformation::new(
                "spare".into(),
                discard,
                vec![main_output("source-0")],
            ));
        }
        let modules = [(MODULE.to_owned(), self.modules.0[0].clone())].into();
        CheckedJob { graphs: Graphs::translate(plan, modules).expect("a valid job"), connectors }
    }

    /// An error names the first difference.
    pub fn compare(&self, expected: &Outputs, found: &Outputs) -> Result<(), String> {
        for (output, (input, invariant)) in self.sinks.iter().enumerate() {
            let [expected, found] =
                [expected, found].map(|outputs| invariant.of(&outputs[&output]));
            let differs = |item: &&String| expected.get(*item) != found.get(*item);
            if let Some(item) = expected.keys().chain(found.keys()).find(differs) {
                let [expected, found] = [&expected, &found].map(|it| it.get(item).unwrap_or(&0));
                return Err(format!(
                    "`{input}` has {found} of {item:?}, and should have {expected}"
                ));
            }
        }
        Ok(())
    }
}

impl Invariant {
    /// How much the output has of each item.
    fn of(self, output: &[u8]) -> BTreeMap<String, i64> {
        let mut amounts = BTreeMap::new();
        for line in String::from_utf8_lossy(output).split_inclusive('\n') {
            let (item, amount) = match (self, &line.split('\t').collect::<Vec<_>>()[..]) {
                (Invariant::Values, [key, value, _]) => (format!("{key} {value}"), 1),
                (Invariant::Totals, [key, value, _]) => {
                    (key.to_string(), value.parse().expect("a sum"))
                }
                (Invariant::Count, [_, _, _]) => ("lines".to_owned(), 1),
                _ => (line.to_owned(), 1),
            };
            *amounts.entry(item).or_default() += amount;
        }
        amounts
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records: usize = self.sources.iter().flat_map(|it| it.iter()).map(Vec::len).sum();
        write!(f, "{records} records, {:?}", self.plan.checkpoints)?;
        for Transformation { id, operation, inputs, ttl, .. } in &self.plan.steps {
            write!(f, "\n{id}: {} of {}", operation.name(), inputs[0])?;
            if let Operation::Keyed { window: Some(window), .. } = operation {
                write!(f, ", {window}")?;
            }
            ttl.iter().try_for_each(|ttl| write!(f, ", ttl {ttl:?}"))?;
        }
        Ok(())
    }
}

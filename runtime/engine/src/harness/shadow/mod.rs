//! Runs two versions of a module side by side, on copies of a running job's state and records.
//!
//! Both are copies, outside the job. So they can take each record by itself, which shows what
//! differs and why, and can skip the same records when they fall behind.

mod history;
mod side;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use history::History;
use side::Side;
pub use side::{Emitted, Outcome};
use wasmill_abi::{Frame, Frames};
use wasmill_sandbox::Conditions;

use super::{Harness, TestStream};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::graph::Graphs;
use crate::job::Replacement;

/// Where time stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// Processing time.
    pub clock: i64,
    /// The running step's watermark, or the least `i64`.
    pub watermark: i64,
}

/// What a step is given.
#[derive(Clone)]
pub enum Event {
    /// A record's frame, for the input with this index.
    Record(usize, Vec<u8>),
    /// Time moves on.
    Time(Moment),
    /// Every open window and timer fires.
    End,
}

/// An event that the two versions answer differently.
pub struct Difference {
    /// That of the state which it concerns, in a keyed step.
    pub key: Option<Vec<u8>>,
    /// What the key has had since the shadow began, with that event last.
    pub events: Vec<Event>,
    /// Whether those are all.
    pub is_whole: bool,
    /// What the running version gives for that event, and the new one.
    pub outcomes: [Outcome; 2],
}

/// What it takes to see a difference again.
pub struct Reproduction {
    /// The key's entries when the shadow began.
    pub entries: Vec<u8>,
    /// All that the running version gives for the difference's events.
    pub expected: Outcome,
}

/// The two versions of one step.
pub struct Shadow<'a> {
    /// The step's id.
    pub step: &'a str,
    /// How many records both have had.
    pub records: u64,
    /// How many differences there have been.
    pub differences: u64,
    /// In how many of those only the new version failed.
    pub failures: u64,
    subject: Subject<'a>,
    sides: [Side; 2],
    began: Moment,
    now: Moment,
    history: History,
}

/// A job, and the swap to try on it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The job as it runs.
    pub graphs: &'a Graphs,
    /// Its state, if a step that uses the module has any.
    pub state: Option<&'a Checkpoint>,
    /// The module's name.
    pub module: &'a str,
    /// Its new version.
    pub replacement: &'a Replacement,
}

impl Subject<'_> {
    /// The running version and the new one, with no state.
    fn open(&self, step: &str, clock: i64) -> Result<[Harness; 2]> {
        let open = |is_new: bool| -> Result<Harness> {
            // Both get the same time and the same random numbers. The job has logged its own lines.
            let (simulation, logger) = (Some(Arc::default()), Some(Arc::new(|_, _: &str| ()) as _));
            let conditions = Conditions { simulation, logger, ..Conditions::default() };
            let Graphs { plan, modules, .. } = self.graphs;
            let mut harness = Harness::new(plan.clone(), modules, &[step], conditions)?;
            harness.echo_lookups();
            let running = || Replacement::new(modules[self.module].clone());
            // The running one is swapped too, so that both have started as many instances.
            harness.swap(self.module, if is_new { self.replacement.clone() } else { running() })?;
            harness.set_clock(clock)?;
            Ok(harness)
        };
        Ok([open(false)?, open(true)?])
    }
}

impl<'a> Shadow<'a> {
    /// Fails as the swap would if the module does not fit, or cannot migrate the state.
    pub fn new(subject: Subject<'a>, step: &'a str, clock: i64) -> Result<Self> {
        let mut harnesses = subject.open(step, clock)?;
        if let Some(state) = subject.state {
            let steps = state.steps.iter().filter(|saved| saved.id == step).cloned().collect();
            let own = Checkpoint::new(state.id, &state.job, steps);
            harnesses.iter_mut().try_for_each(|harness| harness.restore(&own))?;
        }
        let (now, mut sides) = (Moment { clock, watermark: i64::MIN }, harnesses.map(Side::new));
        for side in &mut sides {
            // A migration is no part of what a record costs.
            side.harness.stages.iter_mut().filter_map(|it| it.driver.operator.function()).for_each(
                |it| {
                    it.take_time_in_guest();
                },
            );
        }
        let (records, differences, failures, history) = Default::default();
        Ok(Shadow {
            step,
            records,
            differences,
            failures,
            subject,
            sides,
            began: now,
            now,
            history,
        })
    }

    /// The streams that the step reads.
    pub fn inputs(&self) -> &[TestStream] {
        self.sides[0].harness.inputs()
    }

    /// The running version, which says what the step's states and outputs are.
    pub fn running(&self) -> &Harness {
        &self.sides[0].harness
    }

    /// When it began.
    pub fn began(&self) -> Moment {
        self.began
    }

    /// What the running version's functions have taken, and the new one's.
    pub fn time_in_guest(&self) -> [Duration; 2] {
        self.sides.each_ref().map(|side| side.time_in_guest)
    }

    /// Gives `event` to both versions, and returns the first `wanted` differences.
    pub fn run(&mut self, event: Event, wanted: usize) -> Result<Vec<Difference>> {
        // They take turns at going first, since the one that does finds the caches cold.
        let first = self.records as usize % 2;
        let mut outcomes = [self.sides[first].run(&event)?, self.sides[1 - first].run(&event)?];
        outcomes.swap(0, first);
        let is_keyed = self.sides[0].harness.stages.iter().any(|stage| stage.is_keyed);
        let by_key = match &event {
            Event::Record(input, frame) => {
                let key = self.sides[0].harness.stages.iter_mut().find_map(|it| it.last_key.take());
                key.iter().for_each(|key| self.history.add(key, self.now, *input, frame));
                self.records += 1;
                BTreeMap::from([(key, outcomes)])
            }
            // The keys of one firing come in no fixed order.
            _ => split_by_key(outcomes),
        };
        if let Event::Time(now) = event {
            self.now = now;
        }
        let mut found = Vec::new();
        for (key, outcomes) in by_key.into_iter().filter(|(_, [old, new])| !old.equals(new)) {
            self.differences += 1;
            self.failures += u64::from(outcomes[1].failures.len() > outcomes[0].failures.len());
            if found.len() < wanted {
                found.push(self.describe(key.filter(|_| is_keyed), &event, outcomes));
            }
        }
        Ok(found)
    }

    fn describe(&self, key: Option<Vec<u8>>, event: &Event, outcomes: [Outcome; 2]) -> Difference {
        let (earlier, is_whole) = key.as_ref().map_or((&[][..], true), |key| self.history.of(key));
        let mut events = earlier.to_vec();
        if key.is_none() || !is_whole || !matches!(event, Event::Record(..)) {
            events.extend((!matches!(event, Event::Time(_))).then_some(Event::Time(self.now)));
            events.push(event.clone());
        }
        Difference { key, events, is_whole, outcomes }
    }

    /// Runs a difference's key alone, from the start. `None` if the versions then agree.
    pub fn reproduce(&self, difference: &Difference) -> Result<Option<Reproduction>> {
        let saved =
            self.subject.state.iter().flat_map(|state| &state.steps).find(|it| it.id == self.step);
        let mut entries = Vec::new();
        if let Some((saved, key)) = saved.zip(difference.key.as_deref()) {
            let storage = std::sync::Arc::new(crate::storage::FileSystem) as _;
            saved.read_entries(&storage, Some(key), |entry| {
                entries.extend_from_slice(entry.bytes())
            })?;
        }
        let play = |mut harness: Harness| -> Result<Outcome> {
            if let Some(saved) = saved.filter(|_| !entries.is_empty()) {
                harness.add_entries(None, &entries, saved.state_version)?;
            }
            let (mut side, mut all) = (Side::new(harness), Outcome::default());
            for event in &difference.events {
                let Outcome { records, failures } = side.run(event)?;
                all.records.extend(records);
                all.failures.extend(failures);
            }
            Ok(all)
        };
        let is_slice = |entry: Frame<'_>| {
            entry.attrs().window().is_some_and(|it| crate::operator::is_slice(it.start))
        };
        if !difference.is_whole || Frames::new(&entries).any(is_slice) {
            return Ok(None);
        }
        let [old, new] = self.subject.open(self.step, self.began.clock)?;
        let (expected, found) = (play(old)?, play(new)?);
        Ok((!expected.equals(&found)).then_some(Reproduction { entries, expected }))
    }
}

fn split_by_key(outcomes: [Outcome; 2]) -> BTreeMap<Option<Vec<u8>>, [Outcome; 2]> {
    let mut by_key = BTreeMap::<_, [Outcome; 2]>::new();
    for (side, Outcome { records, failures }) in outcomes.into_iter().enumerate() {
        for record in records {
            by_key.entry(record.frame().key().map(Vec::from)).or_default()[side]
                .records
                .push(record);
        }
        for failure in failures {
            by_key.entry(failure.0.clone().map(Vec::from)).or_default()[side]
                .failures
                .push(failure);
        }
    }
    by_key
}

impl Graphs {
    /// The ids of the steps that call a function of `module`, and whether any of those has state.
    pub fn users_of(&self, module: &str) -> (Vec<&str>, bool) {
        let nodes = &self.stream.nodes;
        let users =
            nodes.iter().filter(|node| node.kind.function().is_some_and(|it| it.module == module));
        let steps: BTreeSet<_> = users.map(|node| node.step).collect();
        let has_state = nodes.iter().any(|node| node.kind.is_keyed() && steps.contains(&node.step));
        (steps.into_iter().map(|step| &*self.plan.steps[step].id).collect(), has_state)
    }
}

//! Reading, setting, saving and restoring the state of the steps under test.

use wasmill_abi::{Frames, Parts, Tag, ValueType, attr};

use super::{Harness, Stage};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::restore::{assign, describe, restore_keyed};
use crate::graph::NodeKind;
use crate::operator::{Signal, result_of};
use crate::plan::Shape;
use crate::state::{COUNT_ATTR, Chunk, entries_with_keys};
use crate::{Error, Result};

impl Harness {
    /// The state of the keyed steps, as a job would save it.
    pub fn snapshot(&mut self) -> Checkpoint {
        let graphs = &*self.version.graphs;
        let steps = self.stages.iter_mut().filter_map(|stage| {
            let chunks = stage.driver.operator.keyed()?.snapshot().into_chunks(|_| true);
            Some(describe(graphs, stage.node, chunks))
        });
        let job = graphs.plan.name.clone();
        Checkpoint {
            version: Checkpoint::VERSION,
            id: 1,
            job,
            terminal: self.ended,
            steps: steps.collect(),
            modules: Vec::new(),
        }
    }

    /// Replaces every operator with a new one that has its state from `checkpoint`.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result {
        let refused = |why| Error::Refused(format!("cannot restore: {why}"));
        let states = assign(&self.version.graphs, checkpoint).map_err(refused)?;
        for stage in &mut self.stages {
            stage.reopen(&self.version.graphs)?;
            if let Some(saved) = states[stage.node] {
                restore_keyed(&mut *stage.driver.operator, saved.key_groups(), saved.state_version)
                    .map_err(refused)?;
            }
        }
        self.ended = checkpoint.terminal;
        if self.ended { Ok(()) } else { self.run(Signal::Clock) }
    }

    /// The index of the keyed stage of the step `id`, or by default of the last.
    fn keyed(&self, id: Option<&str>) -> Result<usize> {
        let nodes = &self.version.graphs.stream.nodes;
        let name = |stage: &Stage| {
            let node = &nodes[stage.node];
            node.kind.is_keyed().then_some(node.name.as_str())
        };
        let is_wanted = |name: &str| id.is_none_or(|id| id == name);
        let found = self.stages.iter().rposition(|stage| name(stage).is_some_and(is_wanted));
        found.ok_or_else(|| match id {
            Some(id) => Error::unknown(
                "tested step with state called",
                id,
                self.stages.iter().filter_map(name),
            ),
            None => Error::Invalid("no tested step has state".into()),
        })
    }

    /// The type of a keyed step's states.
    pub fn state_type(&self, id: Option<&str>) -> Result<ValueType> {
        let node = &self.version.graphs.stream.nodes[self.stages[self.keyed(id)?].node];
        Ok(node.kind.function().and_then(|f| f.info.state_type()).unwrap_or(node.output_type))
    }

    /// The version of the states that a keyed step's function writes.
    pub fn state_version(&self, id: Option<&str>) -> Result<Option<u32>> {
        let node = &self.version.graphs.stream.nodes[self.stages[self.keyed(id)?].node];
        Ok(node.kind.function().map(|function| function.info.state_version))
    }

    /// A keyed step's `STATE` and `TIMER` frames.
    pub fn entries(&mut self, id: Option<&str>) -> Result<Vec<u8>> {
        let index = self.keyed(id)?;
        let snapshot = self.stages[index].driver.operator.keyed().map(|keyed| keyed.snapshot());
        let chunks = snapshot.into_iter().flat_map(|snapshot| snapshot.into_chunks(|_| true));
        let entries: Vec<u8> = chunks.flat_map(|chunk| chunk.bytes).collect();
        let is_builtin = matches!(self.kind(&self.stages[index]), NodeKind::Builtin(..));
        let mut shown = Vec::new();
        for entry in entries_with_keys(&entries).filter(|entry| entry.key.is_some()) {
            // To a test, the state of a built-in function is its result so far.
            let value = if is_builtin { entry.value.and_then(result_of) } else { entry.value };
            Parts { value, ..entry }.write(&mut shown);
        }
        Ok(shown)
    }

    /// Gives a keyed step `STATE` and `TIMER` frames. States of another `version` are migrated.
    pub fn add_entries(
        &mut self,
        id: Option<&str>,
        entries: &[u8],
        version: Option<u32>,
    ) -> Result {
        let index = self.keyed(id)?;
        let stage = &mut self.stages[index];
        let node = &self.version.graphs.stream.nodes[stage.node];
        let invalid = |why: &str| Error::Invalid(format!("step `{}`: {why}", node.name));
        if let (Some(from), Some(function)) = (version, node.kind.function())
            && from != function.info.state_version
            && !function.info.migrates_from.contains(&from)
        {
            let why = format!("step `{}` has no migration from state version {from}", node.name);
            return Err(Error::Refused(why));
        }
        let shape = node.window.as_ref().map(|window| window.shape);
        let (mut bytes, mut attrs) = (Vec::new(), Vec::new());
        for entry in Frames::new(entries) {
            let window = entry.attrs().window();
            let in_time = shape.is_some_and(|shape| !matches!(shape, Shape::Count(_)));
            if entry.tag() == Tag::STATE && window.is_some() != in_time {
                return Err(invalid(
                    "a state has a window exactly if its step has windows of time",
                ));
            }
            entry.attrs().rest().clone_into(&mut attrs);
            attr::write(&mut attrs, COUNT_ATTR, &0_u32.to_le_bytes());
            // A session is saved with the time at which it is due.
            let time = window.map(|window| window.end - 1).or(entry.time());
            Parts { time, attrs: &attrs, ..entry.into() }.write(&mut bytes);
        }
        let chunk = Chunk { part: 0, bytes: bytes.into() };
        restore_keyed(&mut *stage.driver.operator, [&chunk].into_iter(), version)
            .map_err(|why| Error::Refused(format!("step `{}`: {why}", node.name)))
    }
}

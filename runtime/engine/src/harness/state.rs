//! Reading, setting, saving and restoring the state of the steps under test.

use wasmill_abi::{Frames, NamedState, Parts, Tag, ValueType, attr};

use super::{Harness, Stage};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::restore::{assign, describe, restore_entries, restore_keyed};
use crate::operator::Signal;
use crate::plan::Shape;
use crate::state::KEY_GROUPS;
use crate::state::entry::{self, COUNT_ATTR, WRITTEN_ATTR};
use crate::state::named::NamedEntry;
use crate::{Error, Result};

impl Harness {
    /// The state of the keyed steps, as a job would save it.
    pub fn snapshot(&mut self) -> Checkpoint {
        let graphs = &*self.version.graphs;
        let steps = self.stages.iter_mut().filter_map(|stage| {
            let state = stage.driver.operator.keyed()?.snapshot_now().expect("memory takes it");
            Some(describe(graphs, stage.node, vec![state.into_chunk()]))
        });
        Checkpoint {
            terminal: self.ended,
            ..Checkpoint::new(1, &graphs.plan.name, steps.collect())
        }
    }

    /// Replaces every operator with a new one that has its state from `checkpoint`.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result {
        let refused = |why| Error::Refused(format!("cannot restore: {why}"));
        let states = assign(&self.version.graphs, checkpoint).map_err(refused)?;
        for stage in &mut self.stages {
            stage.reopen(&self.version.graphs)?;
            if let Some(saved) = states[stage.node] {
                restore_keyed(&mut *stage.driver.operator, saved, 0..KEY_GROUPS, self.clock.now())
                    .map_err(|error| refused(error.to_string()))?;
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

    /// The named states of a keyed step's function.
    pub fn named_states(&self, id: Option<&str>) -> Result<&[NamedState]> {
        let function = self.kind(&self.stages[self.keyed(id)?]).function();
        Ok(function.map_or(&[], |function| &function.info.states))
    }

    /// A keyed step's `STATE` and `TIMER` frames, and its [named entries](NamedEntry). Those that
    /// have expired by the watermark or the clock are left out.
    pub fn entries(&mut self, id: Option<&str>) -> Result<Vec<u8>> {
        let (index, mut shown) = (self.keyed(id)?, Vec::new());
        let stage = &mut self.stages[index];
        let node = &self.version.graphs.stream.nodes[stage.node];
        let Some(keyed) = stage.driver.operator.keyed() else { return Ok(shown) };
        let (state, described) =
            (keyed.snapshot_now()?, describe(&self.version.graphs, stage.node, Vec::new()));
        let is_expired = |written| {
            node.ttl.is_some_and(|ttl| {
                ttl.expiry(written) <= ttl.now(None, state.progress.watermark, self.clock.now())
            })
        };
        state.read(keyed.store().backend().storage(), |entries| {
            for entry in
                Frames::new(entries).filter(|it| !entry::written(*it).is_some_and(is_expired))
            {
                described.show(entry, &mut shown);
            }
            Result::<()>::Ok(())
        })?;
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
        if self.version.graphs.plan.steps[node.step].operation.is_native() {
            return Err(invalid(
                "its state cannot be set; send it the records that would make that",
            ));
        }
        let shape = node.window.as_ref().map(|window| window.shape);
        let (mut bytes, mut attrs) = (Vec::new(), Vec::new());
        for entry in Frames::new(entries) {
            let window = entry.attrs().window();
            let in_time = shape.is_some_and(|shape| !matches!(shape, Shape::Count(_)));
            let has_window =
                NamedEntry::parse(entry).map_or(window.is_some(), |it| it.scope.is_some());
            if entry.tag() == Tag::STATE && has_window != in_time {
                return Err(invalid(
                    "a state has a window exactly if its step has windows of time",
                ));
            }
            entry.attrs().rest().clone_into(&mut attrs);
            attr::write(&mut attrs, COUNT_ATTR, &0_u32.to_le_bytes());
            entry::write_number(&mut attrs, WRITTEN_ATTR, entry.time());
            // A session is saved with the time at which it is due.
            let time = window.map(|window| window.end - 1).or(entry.time());
            Parts { time, attrs: &attrs, ..entry.into() }.write(&mut bytes);
        }
        if let Some(keyed) = stage.driver.operator.keyed() {
            keyed.store().restored_at = (keyed.progress().watermark, self.clock.now());
        }
        let own = node.kind.function().map(|function| function.info.state_version);
        restore_entries(&mut *stage.driver.operator, &bytes, version.filter(|_| version != own))
            .map_err(|why| Error::Refused(format!("step `{}`: {why}", node.name)))
    }
}

//! The state of a keyed step that belongs to no key group. All of its subtasks, and those that send
//! to it, get the whole of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wasmill_abi::{Frames, Tag};

use super::{Checkpoint, Chunk, StepState};
use crate::fields::Sample;
use crate::graph::Graphs;
use crate::plan::{KeyBy, Operation};
use crate::state::SHARED_PART;
use crate::value::key::KeyAliases;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SharedState {
    /// What its records have had, until each of its fields has been in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// What [`KeyAliases`] are made of.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub v1_keys: BTreeSet<String>,
}

impl SharedState {
    /// That of a keyed step, which starts anew if nothing was `saved`.
    pub fn restore(saved: Option<&StepState>) -> serde_json::Result<Self> {
        let Some(saved) = saved else {
            return Ok(SharedState { sample: Some(Sample::default()), ..SharedState::default() });
        };
        match saved.chunks.iter().find(|chunk| chunk.part == SHARED_PART) {
            Some(chunk) => serde_json::from_slice(&chunk.bytes),
            None => Ok(SharedState::default()),
        }
    }

    /// Its chunk, unless it has nothing to keep.
    pub fn to_chunk(&self) -> Option<Chunk> {
        if self.sample.is_none() && self.v1_keys.is_empty() {
            return None;
        }
        Some(Chunk::new(SHARED_PART, serde_json::to_vec(self).ok()?))
    }
}

/// Gives the keyed steps of a checkpoint of version 1 the shared state that their entries imply.
pub fn migrate(graphs: &Graphs, checkpoint: &mut Checkpoint) {
    if checkpoint.version > 1 {
        return;
    }
    let Graphs { plan, stream, .. } = graphs;
    let inherits_keys = |node: usize| {
        let operation = &plan.steps[stream.nodes[node].step].operation;
        matches!(operation, Operation::Keyed { key_by: KeyBy::Key, .. })
    };
    for node in (0..stream.nodes.len()).filter(|node| stream.nodes[*node].kind.is_keyed()) {
        let steps = &mut checkpoint.steps;
        let index_of = |node: usize| steps.iter().position(|it| it.id == stream.nodes[node].id);
        let Some(own) = index_of(node) else { continue };
        let keys_of = |index: usize| {
            let entries = steps[index].chunks.iter().flat_map(|chunk| Frames::new(&chunk.bytes));
            entries.filter(|entry| entry.tag() != Tag::WATERMARK).filter_map(|entry| entry.key())
        };
        let mut shared = SharedState::default();
        if !inherits_keys(node) {
            // A later step may have state under a key whose window here has fired.
            let heirs = stream.downstream(node).filter(|to| inherits_keys(*to));
            let holders = heirs.filter(|to| stream.nodes[*to].kind.is_keyed()).filter_map(index_of);
            let keys: Vec<_> = holders.chain([own]).flat_map(keys_of).collect();
            shared.v1_keys = KeyAliases::select(&keys);
        }
        // In version 1 a record had every field, or else it failed.
        let has_watermark = steps[own].watermark().is_some_and(|watermark| watermark > i64::MIN);
        if !has_watermark && keys_of(own).next().is_none() {
            shared.sample = Some(Sample::default());
        }
        steps[own].chunks.extend(shared.to_chunk());
    }
}

//! Judges the names in a step's expressions by the first records of its subtasks.
//!
//! Such a step need not be behind a shuffle, where a [`FieldCheck`](super::FieldCheck) would hear
//! from all senders. So the subtasks of one process share what they have seen.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmill_abi::{Frames, ValueType};

use super::Sample;
use super::sample::SAMPLE_SIZE;
use crate::Result;
use crate::graph::Graphs;
use crate::state::{Chunk, NAMES_PART};
use crate::value::{Field, as_json};

pub struct NameCheck {
    step: String,
    fields: Vec<Field>,
    shows_input: bool,
    /// Whether a subtask may stay quiet for ever.
    pub is_stream: bool,
    /// How many subtasks look, in all processes.
    subtasks: usize,
    state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    sample: Sample,
    /// The fields that a record could have had, and did not.
    lacked: BTreeSet<String>,
    /// How many subtasks of this process look, and how many of them have seen their share.
    #[serde(skip)]
    joined: usize,
    #[serde(skip)]
    finished: usize,
}

/// How far one subtask has looked.
pub struct NameSampler {
    value_type: ValueType,
    records: u32,
    is_finished: bool,
}

impl NameSampler {
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }
}

impl NameCheck {
    /// For the nodes that look together with `first`. `saved` are their chunks in a checkpoint.
    pub fn new<'a>(graphs: &Graphs, first: usize, saved: impl Iterator<Item = &'a Chunk>) -> Self {
        let nodes = &graphs.stream.nodes;
        let group = || {
            let is_member =
                |node: &usize| nodes[*node].names.as_ref().is_some_and(|it| it.0 == first);
            (first..nodes.len()).filter(is_member)
        };
        let mut state = State::default();
        for saved in saved.filter_map(|chunk| serde_json::from_slice::<State>(&chunk.bytes).ok()) {
            state.sample.records =
                state.sample.records.max(saved.sample.records.min(SAMPLE_SIZE / 2));
            state.sample.found.extend(saved.sample.found);
            state.sample.names.extend(saved.sample.names);
            state.lacked.extend(saved.lacked);
        }
        let step = &graphs.plan.steps[nodes[first].step];
        NameCheck {
            step: step.id.clone(),
            fields: nodes[first].names.clone().unwrap_or_default().1,
            shows_input: step.error_input,
            is_stream: group()
                .any(|it| graphs.stream.any_source_before(it, |it| !it.bounded_files)),
            subtasks: group().map(|node| nodes[node].parallelism).sum(),
            state: Mutex::new(state),
        }
    }

    pub fn add_subtask(&self, value_type: ValueType) -> NameSampler {
        self.state.lock().joined += 1;
        NameSampler { value_type, records: 0, is_finished: false }
    }

    /// Looks at a subtask's next `frames`, which with `ends` are its last.
    pub fn inspect(&self, own: &mut NameSampler, frames: &[u8], ends: bool) -> Result {
        let state = &mut *self.state.lock();
        let is_settled = |state: &State| state.sample.absent(&self.fields).is_none();
        for record in Frames::new(frames).filter(|frame| frame.is_record()) {
            if own.records == SAMPLE_SIZE || is_settled(state) {
                break;
            }
            // A value that is null, or is no JSON, says nothing about a name.
            let Ok(json) = as_json(own.value_type, record.value()) else { continue };
            own.records += 1;
            state.sample.add(json, &self.fields);
            let lacked = self.fields.iter().filter(|it| !state.sample.found.contains(it.as_str()));
            let lacked =
                lacked.filter(|field| !(field.is_under_null(json) || field.is_beyond_array(json)));
            state.lacked.extend(lacked.map(|field| field.as_str().to_owned()));
        }
        if ends || own.records == SAMPLE_SIZE || is_settled(state) {
            own.is_finished = true;
            state.finished += 1;
        }
        let is_full = state.sample.records >= SAMPLE_SIZE;
        let is_complete = state.finished == self.subtasks
            || is_full && (self.is_stream || state.finished == state.joined);
        let is_misspelt = |field: &&Field| {
            state.lacked.contains(field.as_str()) && !state.sample.found.contains(field.as_str())
        };
        match self.fields.iter().find(is_misspelt).filter(|_| is_complete) {
            Some(field) => Err(state.sample.error(&self.step, field, self.shows_input)),
            None => Ok(()),
        }
    }

    pub fn snapshot(&self) -> Chunk {
        let state = self.state.lock();
        let mut sample = state.sample.clone();
        if !self.shows_input {
            (sample.names, sample.hint) = Default::default();
        }
        let saved = State { sample, lacked: state.lacked.clone(), ..State::default() };
        Chunk::new(NAMES_PART, serde_json::to_vec(&saved).expect("names and numbers are JSON"))
    }
}

//! Looks for a keyed step's fields in the first records that one subtask sends it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, Frames, Parts, Tag, ValueType};

use super::{read_by_step, suggest};
use crate::Error;
use crate::graph::{StreamEdge, StreamGraph};
use crate::value::{Field, as_json};

/// The frame whose value is a sender's [`Sample`] so far, as JSON. It ends at the receiver's input.
pub const SAMPLE_TAG: Tag = Tag(127);

/// A field must be in one of so many records.
pub const SAMPLE_SIZE: u32 = 1000;
/// How many names a sample keeps beside the likely ones, how many in all, and the longest.
const OTHER_NAMES: usize = 20;
const MAX_NAMES: usize = 100;
const MAX_NAME_LEN: usize = 200;

/// What some records had.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub(super) records: u32,
    /// The step's fields that one of them had.
    pub(super) found: BTreeSet<String>,
    /// Some of the fields that they had in place of the others.
    pub(super) names: BTreeSet<String>,
    /// What to say if they wrap records that have a field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) hint: Option<String>,
}

impl Sample {
    /// The first of `fields` that no record had.
    pub(super) fn absent<'a>(&self, fields: &'a [Field]) -> Option<&'a Field> {
        fields.iter().find(|field| !self.found.contains(field.as_str()))
    }

    /// How many more records each sender looks at, after those of this sample.
    pub(super) fn remainder(&self) -> u32 {
        SAMPLE_SIZE.saturating_sub(self.records).max(1)
    }

    /// For a `field` that it lacks. `shows_input` says whether that may quote the records' names.
    pub(super) fn error(&self, step: &str, field: &Field, shows_input: bool) -> Error {
        let records = match self.records {
            1 => "its one record".to_owned(),
            records => format!("each of its first {records} records"),
        };
        let why = format!("step `{step}`: the field {field} is missing from {records}");
        if let Some(hint) = self.hint.as_ref().filter(|_| shows_input) {
            return Error::Refused(format!("{why}\nhelp: {hint}"));
        }
        Error::Refused(suggest(why, field, self.names.iter().filter(|_| shows_input)))
    }

    pub(super) fn add(&mut self, json: &[u8], fields: &[Field]) {
        self.records += 1;
        for field in fields {
            if self.found.contains(field.as_str()) {
                continue;
            } else if field.lookup(json) != Ok(None) {
                self.found.insert(field.as_str().to_owned());
                continue;
            }
            self.hint = self.hint.take().or_else(|| field.hint(json));
            let mut names = field.alternatives(json);
            names.retain(|name| name.len() <= MAX_NAME_LEN);
            let nearest = crate::nearest(field.as_str(), names.iter().map(String::as_str));
            if let Some(nearest) = nearest.filter(|_| self.names.len() < MAX_NAMES) {
                self.names.insert(nearest.to_owned());
            }
            let room = OTHER_NAMES.saturating_sub(self.names.len());
            self.names.extend(names.into_iter().take(room));
        }
    }
}

pub struct FieldSampler {
    fields: Vec<Field>,
    value_type: ValueType,
    sample: Sample,
    size: u32,
}

impl FieldSampler {
    /// For one sender on `edge`, if that leads to a keyed step with fields. `earlier` is what the step
    /// had before a restore.
    pub fn new(graph: &StreamGraph, edge: &StreamEdge, earlier: &Sample) -> Option<Self> {
        let fields = read_by_step(graph, edge.to);
        earlier.absent(&fields)?;
        let sample = Sample { found: earlier.found.clone(), ..Sample::default() };
        Some(FieldSampler {
            fields,
            value_type: edge.value_type,
            sample,
            size: earlier.remainder(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.sample.records == self.size || self.sample.absent(&self.fields).is_none()
    }

    /// Looks at a batch that is about to be sent, and puts the news in front of it.
    pub fn inspect(&mut self, frames: &mut Vec<u8>) {
        let before = self.sample.records;
        for record in Frames::new(frames).filter(Frame::is_record) {
            if self.is_done() {
                break;
            }
            // A null, on the way to a field too, says nothing about a name, nor does what is no JSON.
            let Ok(json) = as_json(self.value_type, record.value()) else { continue };
            let mut sought =
                self.fields.iter().filter(|it| !self.sample.found.contains(it.as_str()));
            if !sought.any(|field| field.is_under_null(json)) {
                self.sample.add(json, &self.fields);
            }
        }
        if self.sample.records > before {
            let mut news = Vec::new();
            let json = serde_json::to_vec(&self.sample).unwrap_or_default();
            Parts::new(SAMPLE_TAG, &json).write(&mut news);
            frames.splice(..0, news);
        }
    }
}

//! Tells a misspelt field from missing values.
//!
//! A CSV source has a [`ColumnCheck`], since its rows have every column. Elsewhere a field may be
//! absent from many records, and so from all that one subtask gets. Each subtask that sends to a keyed
//! step has a [`FieldSampler`], which tells every receiver what its first records had. So each
//! receiver's [`FieldCheck`] comes to the same verdict by itself, in whichever process it runs. The
//! names in expressions have a [`NameCheck`].

mod addends;
mod check;
mod columns;
mod names;
mod needed;
mod quotients;
mod sample;

pub use check::{FieldCheck, HOLD_TIME, MAX_HELD};
pub use columns::{ColumnCheck, RecentRow, fields_read_from};
pub use names::{NameCheck, NameSampler};
pub use needed::NeededMembers;
pub use quotients::quotients_before;
pub use sample::{FieldSampler, SAMPLE_TAG, Sample};

use crate::graph::{NodeKind, StreamGraph};
use crate::plan::{KeyBy, PlanError};
use crate::value::Field;

/// The fields that a node reads.
fn read_by(kind: &NodeKind) -> Vec<Field> {
    match kind {
        NodeKind::KeySelector(KeyBy::Field(field)) | NodeKind::Builtin(_, Some(field)) => {
            vec![Field::new(field)]
        }
        NodeKind::KeySelector(KeyBy::Fields(fields)) => {
            fields.iter().map(|field| Field::new(field)).collect()
        }
        NodeKind::EventTime { settings, .. } => settings.field.iter().cloned().collect(),
        _ => Vec::new(),
    }
}

/// The fields that the step of a keyed `node` reads from its input, and that may be missing.
fn read_by_step(graph: &StreamGraph, node: usize) -> Vec<Field> {
    let keyed = &graph.nodes[node];
    if !keyed.kind.is_keyed() {
        return Vec::new();
    }
    // Each input has a selector, and they are alike.
    let mut own = graph.nodes.iter().filter(|other| other.step == keyed.step);
    let selector = own.find(|other| matches!(other.kind, NodeKind::KeySelector(_)));
    selector.into_iter().chain([keyed]).flat_map(|node| read_by(&node.kind)).collect()
}

/// `message`, with the nearest of `names` to `field`, or else all of them.
fn suggest<'a>(message: String, field: &Field, names: impl Iterator<Item = &'a String>) -> String {
    let text = PlanError::new("", message).choose(field.as_str(), names.map(String::as_str));
    let text = text.to_string();
    let lines: Vec<_> = text.lines().map(wasmill_sandbox::escape_controls).collect();
    lines.join("\n")
}

//! Matches a checkpoint's state to a job's steps, and puts it back into operators.

use std::collections::BTreeMap;

use wasmill_abi::{Frame, Frames};

use super::{Checkpoint, Chunk, StepState, zones};
use crate::element::WATERMARK_LEN;
use crate::graph::{Graphs, NodeKind};
use crate::operator::{Operator, migrate};
use crate::plan::Operation;
use crate::state::{KEY_SAMPLE_PART, SHARED_PART};

/// What a checkpoint records of a node beside its state.
pub fn describe(graphs: &Graphs, node: usize, chunks: Vec<Chunk>) -> StepState {
    let node = &graphs.stream.nodes[node];
    let step = &graphs.plan.steps[node.step];
    let function = node.kind.function().map(|function| &function.info);
    let kind = match &node.kind {
        NodeKind::Builtin(builtin, Some(field)) => format!("reduce {builtin} of {field}"),
        _ if function.is_some() => step.operation.key().to_owned(),
        _ => format!("{} {}", step.operation.key(), step.operation.name()),
    };
    let mut settings = BTreeMap::from([("kind".to_owned(), kind)]);
    if let Operation::Keyed { key_by, .. } = &step.operation {
        let state_type = function.and_then(|info| info.state_type()).unwrap_or(node.output_type);
        settings.insert("state type".into(), state_type.to_string());
        settings.insert("key_by".into(), key_by.to_string());
        settings.insert(
            "window".into(),
            node.window.as_ref().map_or("none".into(), ToString::to_string),
        );
    }
    StepState {
        id: step.id.clone(),
        settings,
        state_version: function.map(|info| info.state_version),
        chunks,
    }
}

impl StepState {
    /// The chunks of a keyed step that hold frames.
    pub(crate) fn key_groups(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().filter(|chunk| chunk.part < SHARED_PART)
    }

    /// The samples of a keyed step's key function.
    pub(crate) fn key_samples(&self) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().filter(|chunk| chunk.part == KEY_SAMPLE_PART).map(|chunk| &*chunk.bytes)
    }

    /// The largest watermark of a keyed step's groups, each of which ends with its own.
    pub(crate) fn watermark(&self) -> Option<i64> {
        let last = |chunk: &Chunk| Frame::parse(chunk.bytes.last_chunk::<WATERMARK_LEN>()?)?.time();
        self.key_groups().filter_map(last).max()
    }
}

/// For each stream node, its state in `checkpoint`.
pub fn assign<'a>(
    graphs: &Graphs,
    checkpoint: &'a Checkpoint,
) -> Result<Vec<Option<&'a StepState>>, String> {
    let nodes = &graphs.stream.nodes;
    let mut assigned = vec![None; nodes.len()];
    for saved in &checkpoint.steps {
        let id = &saved.id;

        let Some(node) = nodes.iter().position(|node| node.id == *id) else {
            return Err(format!(
                "it has state for step `{id}`, and the job has no step with that id"
            ));
        };
        check_step(saved, graphs, node)?;
        assigned[node] = Some(saved);
    }
    Ok(assigned)
}

/// Whether `node` can take over the state that `saved` describes.
pub fn check_step(saved: &StepState, graphs: &Graphs, node: usize) -> Result<(), String> {
    let (id, now) = (&saved.id, describe(graphs, node, Vec::new()));
    let migrates = saved.state_version != now.state_version;
    let names = saved.settings.keys().chain(now.settings.keys()).map(String::as_str);
    for name in
        ["kind"].into_iter().chain(names).filter(|name| !(migrates && *name == "state type"))
    {
        let [was, is] =
            [saved, &now].map(|step| step.settings.get(name).map_or("none", String::as_str));
        if was != is && !(name == "window" && zones::respell(was) == is) {
            return Err(format!(
                "step `{id}` has another {name}: it was `{was}` and is now `{is}`"
            ));
        }
    }
    match saved.state_version.zip(graphs.stream.nodes[node].kind.function()) {
        Some((from, function)) if migrates && !function.info.migrates_from.contains(&from) => {
            let (name, to) = (&function.info.name, function.info.state_version);
            Err(format!(
                "step `{id}` has state of version {from}, and `{name}` has state version {to} with no migration from {from}"
            ))
        }
        _ => Ok(()),
    }
}

/// Gives a keyed operator key groups whose state is of `version`, migrated if its own is another.
pub fn restore_keyed<'a>(
    operator: &mut dyn Operator,
    chunks: impl Iterator<Item = &'a Chunk>,
    version: Option<u32>,
) -> Result<(), String> {
    for chunk in chunks {
        let mut migrated = None;
        if let (Some(function), Some(from)) = (operator.function(), version)
            && function.info().state_version != from
        {
            let to = function.info().state_version;
            let failed =
                |fault| format!("migrating from state version {from} to {to} failed: {fault}");
            migrated = Some(migrate(function, from, &chunk.bytes).map_err(failed)?);
        }
        let mut entries = Frames::new(migrated.as_deref().unwrap_or(&chunk.bytes));
        let restored = operator
            .keyed()
            .is_some_and(|keyed| entries.all(|entry| keyed.restore(entry).is_some()));
        if !restored || !entries.rest().is_empty() {
            return Err(format!("key group {} has an entry that the step cannot hold", chunk.part));
        }
    }
    Ok(())
}

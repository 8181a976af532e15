//! Matches a checkpoint's state to a job's steps, and puts it back into operators.

use std::collections::BTreeMap;
use std::ops::Range;

use wasmill_abi::{Clock, Frame, Frames, NamedState, Tag, ValueType};

use super::{Checkpoint, Chunk, StepState, zones};
use crate::element::WATERMARK_LEN;
use crate::graph::{Graphs, NodeKind};
use crate::operator::{Operator, migrate};
use crate::plan::Operation;
use crate::state::{self, KEYED_PART, KeyedState, NAMES_PART, Progress, SHARED_PART, key_group};
use crate::time::{millis, show_millis};
use crate::{Error, Result};

/// How the setting begins that has the kind and the types of a named state.
pub const NAMED_STATE: &str = "named state ";
const TTL_CLOCK: &str = "clock for `ttl`";

/// What a checkpoint records of a node beside its state.
pub fn describe(graphs: &Graphs, node: usize, chunks: Vec<Chunk>) -> StepState {
    let node = &graphs.stream.nodes[node];
    let step = &graphs.plan.steps[node.step];
    let only_names = !chunks.is_empty() && chunks.iter().all(|chunk| chunk.part == NAMES_PART);
    if let (NodeKind::Lookup(program), false) = (&node.kind, only_names) {
        let mut settings = BTreeMap::from([("kind".to_owned(), "lookup".to_owned())]);
        // Behind the step's own node, its records carry the results of the calls in these.
        if node.id != step.id {
            settings.insert("args".into(), program.code.spec.args.join(", "));
        }
        return StepState { id: node.id.clone(), settings, state_version: None, chunks };
    } else if node.names.is_some() {
        return StepState { id: node.id.clone(), ..StepState::unnamed(None, chunks) };
    }
    let function = node.kind.function().map(|function| &function.info);
    let kind = match &node.kind {
        NodeKind::Builtin(builtin, Some(field)) => format!("reduce {builtin} of {field}"),
        NodeKind::Statistics(program) => {
            let calls: Vec<_> = program.code.aggregates.iter().map(|it| it.text.as_str()).collect();
            format!("aggregate {}", calls.join(", "))
        }
        // Its time may change, as a `ttl` may.
        NodeKind::Dedupe(dedupe) => format!("dedupe in {}", clock_name(dedupe.clock)),
        NodeKind::Join(join) => {
            let clock =
                join.clock.map(|clock| format!(", in {}", clock_name(clock))).unwrap_or_default();
            let ttl = step
                .ttl
                .map(|ttl| format!(", ttl {}", show_millis(millis(ttl))))
                .unwrap_or_default();
            let [first, second] = join.inputs.each_ref().map(|input| &input.name);
            format!("join of {first} and {second}, {}{ttl}{clock}", step.operation.name())
        }
        _ if function.is_some() => step.operation.key().to_owned(),
        _ => format!("{} {}", step.operation.key(), step.operation.name()),
    };
    let mut settings = BTreeMap::from([("kind".to_owned(), kind)]);
    if let Operation::Keyed { key_by, .. } = &step.operation {
        let own_type = match node.kind {
            NodeKind::Dedupe(_) => ValueType::I64,
            _ => node.output_type,
        };
        let state_type = function.and_then(|info| info.state_type()).unwrap_or(own_type);
        settings.insert("state type".into(), state_type.to_string());
        settings.insert("key_by".into(), key_by.to_string());
        settings.insert(
            "window".into(),
            node.window.as_ref().map_or("none".into(), ToString::to_string),
        );
    }
    if let Some(ttl) = node.ttl {
        settings.insert(TTL_CLOCK.into(), clock_name(ttl.clock).into());
    }
    for state in function.iter().flat_map(|info| &info.states) {
        settings.insert(format!("{NAMED_STATE}{}", state.name), state.to_string());
    }
    StepState {
        id: step.id.clone(),
        settings,
        state_version: function.map(|info| info.state_version),
        chunks,
    }
}

fn clock_name(clock: Clock) -> &'static str {
    if clock == Clock::Event { "event time" } else { "processing time" }
}

impl StepState {
    /// Whether it only says which names a step's records have had, and may be dropped with no loss.
    pub fn has_only_names(&self) -> bool {
        self.chunks.first().is_some_and(|chunk| chunk.part == NAMES_PART)
            && self.settings.is_empty()
    }

    /// State that is known to fit the operator that it is for.
    pub(crate) fn unnamed(state_version: Option<u32>, chunks: Vec<Chunk>) -> Self {
        StepState { id: String::new(), settings: BTreeMap::new(), state_version, chunks }
    }

    /// The states of a keyed step's subtasks.
    pub(crate) fn subtasks(&self) -> impl Iterator<Item = state::Result<KeyedState>> {
        self.chunks.iter().filter(|chunk| chunk.part == KEYED_PART).map(KeyedState::from_chunk)
    }

    /// In format version 1, its key groups, which hold entries.
    pub(crate) fn key_groups(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().filter(|chunk| chunk.part < SHARED_PART)
    }

    /// The samples of a keyed step's key function.
    pub(crate) fn key_samples(&self, part: u32) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().filter(move |chunk| chunk.part == part).map(|chunk| &*chunk.bytes)
    }

    /// The largest watermark of a keyed step's subtasks.
    pub(crate) fn watermark(&self) -> Option<i64> {
        let subtasks = self.subtasks().flatten().map(|subtask| subtask.progress.watermark);
        self.key_groups().filter_map(watermark_of).chain(subtasks).max()
    }
}

/// A key group ends with its watermark.
fn watermark_of(group: &Chunk) -> Option<i64> {
    Frame::parse(group.bytes.last_chunk::<WATERMARK_LEN>()?)?.time()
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
        if saved.has_only_names() {
            let node = nodes.iter().position(|node| node.id == *id && node.names.is_some());
            node.into_iter().for_each(|node| assigned[node] = Some(saved));
            continue;
        }
        let Some(node) = nodes.iter().position(|node| node.id == *id) else {
            return Err(format!(
                "it has state for step `{id}`, and the job has no step with that id{}",
                drop_hint(id)
            ));
        };
        check_step(saved, graphs, node).map_err(|why| why + &drop_hint(id))?;
        assigned[node] = Some(saved);
    }
    Ok(assigned)
}

fn drop_hint(id: &str) -> String {
    format!("\nhelp: `--drop-state {id}` goes on without that step's state")
}

/// Whether `node` can take over the state that `saved` describes.
pub fn check_step(saved: &StepState, graphs: &Graphs, node: usize) -> Result<(), String> {
    let (id, now) = (&saved.id, describe(graphs, node, Vec::new()));
    let migrates = saved.state_version != now.state_version;
    let names = saved.settings.keys().chain(now.settings.keys()).map(String::as_str);
    let may_differ = |name: &&str| match *name {
        "state type" => migrates,
        TTL_CLOCK => ![saved, &now].iter().all(|step| step.settings.contains_key(TTL_CLOCK)),
        _ => name.starts_with(NAMED_STATE),
    };
    for name in ["kind"].into_iter().chain(names).filter(|name| !may_differ(name)) {
        let [was, is] =
            [saved, &now].map(|step| step.settings.get(name).map_or("none", String::as_str));
        if was != is && !(name == "window" && zones::respell(was) == is) {
            return Err(format!(
                "step `{id}` has another {name}: it was `{was}` and is now `{is}`"
            ));
        }
    }
    let states = graphs.stream.nodes[node].kind.function().map_or(&[][..], |it| &it.info.states);
    for (name, was) in
        saved.settings.iter().filter_map(|(key, was)| Some((key.strip_prefix(NAMED_STATE)?, was)))
    {
        check_named(was, states.iter().find(|state| state.name == name), migrates)
            .map_err(|why| format!("step `{id}` has the state `{name}`, a {was}, {why}"))?;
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

/// Whether a named state that `was` of some kind and types can go on as what it `is`.
fn check_named(was: &str, is: Option<&NamedState>, migrates: bool) -> Result<(), String> {
    let Some(is) = is else {
        let why =
            "which its function no longer has; to drop it, raise the function's state version";
        return if migrates { Ok(()) } else { Err(why.into()) };
    };
    let now = is.to_string();
    let but_for_values = |text: &'_ str| text.rsplit_once(' ').map(|(start, _)| start.to_owned());
    match (was == now, but_for_values(was) == but_for_values(&now)) {
        (true, _) => Ok(()),
        (false, true) if migrates && is.migrates => Ok(()),
        (false, true) => Err(format!("which is now a {now}, with no migration for it")),
        (false, false) => Err(format!("which is now a {now}; give that another name")),
    }
}

/// Gives a keyed operator the key `groups` of a step's state, migrated if its own has another
/// version. `clock` is the processing time.
pub fn restore_keyed(
    operator: &mut dyn Operator,
    saved: &StepState,
    groups: Range<usize>,
    clock: i64,
) -> Result {
    let from = saved.state_version.filter(|from| {
        operator.function().is_some_and(|function| function.info().state_version != *from)
    });
    let mut subtasks: Vec<_> = saved.subtasks().collect::<Result<_, _>>()?;
    subtasks.retain(|it| it.groups.start < groups.end && groups.start < it.groups.end);
    let old_groups = || saved.key_groups().filter(|chunk| groups.contains(&(chunk.part as usize)));
    let Some(keyed) = operator.keyed() else { return Ok(()) };
    let old_progress = old_groups().filter_map(watermark_of).map(Progress::at);
    subtasks.iter().map(|it| it.progress).chain(old_progress).for_each(|it| keyed.resume(it));
    keyed.store().restored_at = (keyed.progress().watermark, clock);
    let storage = keyed.store().backend().storage().clone();

    for group in old_groups() {
        restore_entries(operator, &group.bytes, from)?;
    }
    let mut own = Vec::new();
    for subtask in &subtasks {
        let is_own = groups.start <= subtask.groups.start && subtask.groups.end <= groups.end;
        subtask.read(&storage, |entries| {
            if is_own {
                return restore_entries(operator, entries, from);
            }
            own.clear();
            let belongs =
                |entry: &Frame<'_>| groups.contains(&key_group(entry.key().unwrap_or_default()));
            Frames::new(entries)
                .filter(belongs)
                .for_each(|entry| own.extend_from_slice(entry.bytes()));
            restore_entries(operator, &own, from)
        })?;
    }
    if let ([subtask], None, Some(keyed)) = (&subtasks[..], from, operator.keyed())
        && subtask.groups == groups
    {
        keyed.store().resume_from(&subtask.segments)?;
    }
    Ok(())
}

/// Gives a keyed operator some [entries](state::entry), migrated `from` that state version.
pub fn restore_entries(operator: &mut dyn Operator, entries: &[u8], from: Option<u32>) -> Result {
    let mut migrated = None;
    if let Some((function, from)) = operator.function().zip(from) {
        let to = function.info().state_version;
        let failed = |fault| {
            Error::Refused(format!("migrating from state version {from} to {to} failed: {fault}"))
        };
        migrated = Some(migrate(function, from, entries).map_err(failed)?);
    }
    let (mut entries, keyed) =
        (Frames::new(migrated.as_deref().unwrap_or(entries)), operator.keyed());
    let misfit = || Error::Refused("it has an entry that the step cannot hold".into());
    let keyed = keyed.ok_or_else(misfit)?;
    for entry in entries.by_ref().filter(|entry| entry.tag() != Tag::WATERMARK) {
        keyed.restore(entry)?.then_some(()).ok_or_else(misfit)?;
    }
    entries.rest().is_empty().then_some(()).ok_or_else(misfit)
}

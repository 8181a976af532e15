//! Changes a running job into another. State follows the ids of steps, as in a resume.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::control::{PendingRequest, Work};
use super::workers::separate;
use super::{CheckedJob, Control, Version};
use crate::checkpoint::{Checkpoint, StepState, restore};
use crate::connector::Connectors;
use crate::coordinator::Request;
use crate::graph::{Graphs, NodeKind};
use crate::operator::build_key;
use crate::plan::Plan;
use crate::status::ApplyStatus;
use crate::{Error, Result};

/// A change that has passed the checks which need no pause.
#[derive(Clone)]
pub struct Apply {
    pub(super) base: Arc<Graphs>,
    pub(super) version: Version,
    pub(super) connectors: Connectors,
    /// The ids of the connectors and keyed operators that go on as they are.
    pub(super) unchanged: BTreeSet<String>,
}

impl Apply {
    /// The job before and after.
    pub fn graphs(&self) -> [&Graphs; 2] {
        [&self.base, &self.version.graphs]
    }

    /// Gives the new job the `running` connectors of the sources that go on serving.
    pub(super) fn keep_servers(&mut self, running: &Connectors) {
        for node in self.base.stream.nodes.iter().filter(|node| self.unchanged.contains(&node.id)) {
            if matches!(&node.kind, NodeKind::Source(source) if source.serves)
                && let Some(new) = find(&self.version.graphs, &node.id)
            {
                let step = self.version.graphs.stream.nodes[new].step;
                self.connectors.insert(step, running[&node.step].clone());
            }
        }
    }

    /// What the new job takes from the old one's last checkpoint.
    pub(super) fn carry_over(&self, halted: &Checkpoint) -> Checkpoint {
        let (old, new) = (&*self.base, &*self.version.graphs);
        // A sink that goes has delivered all that its state speaks of.
        let goes =
            |id: &str| sink_kind(old, id).is_some_and(|kind| sink_kind(new, id) != Some(kind));
        let is_kept =
            |step: &&StepState| !goes(&step.id) && !new.plan.state.dropped.contains(&step.id);
        Checkpoint {
            steps: halted.steps.iter().filter(is_kept).cloned().collect(),
            modules: self.version.swapped.clone(),
            applied: new.plan.applied.clone(),
            ..halted.clone()
        }
    }
}

fn find(graphs: &Graphs, id: &str) -> Option<usize> {
    graphs.stream.nodes.iter().position(|node| node.id == id)
}

fn sink_kind<'a>(graphs: &'a Graphs, id: &str) -> Option<&'a str> {
    match &graphs.stream.nodes[find(graphs, id)?].kind {
        NodeKind::Sink(sink) => Some(&sink.kind),
        _ => None,
    }
}

impl Control {
    /// Checks that the job can become `job`, which drops the state that its plan names. It changes
    /// nothing.
    pub fn plan_apply(&self, job: CheckedJob) -> Result<Apply> {
        let CheckedJob { mut graphs, connectors } = job;
        let current = self.live().version.clone();
        check_settings(&current.graphs.plan, &graphs.plan)?;
        if let Some((old, new)) =
            current.graphs.plan.checkpoints.as_ref().zip(graphs.plan.checkpoints.as_mut())
        {
            // The checkpoint writer knows its own files by how their folder is spelt.
            new.dir.clone_from(&old.dir);
        }
        let mut outline = outline(&current.graphs);
        outline.modules = current.swapped_under(&graphs);
        let dropped = &graphs.plan.state.dropped;
        // Whether records wait in a lookup is known only at the barrier.
        let nodes = current.graphs.stream.nodes.iter();
        let lookups = nodes.filter(|node| matches!(node.kind, NodeKind::Lookup(_)));
        let ids = || {
            let steps = outline.steps.iter().map(|step| step.id.as_str());
            steps.chain(lookups.clone().map(|node| node.id.as_str()))
        };
        if let Some(id) = dropped.iter().find(|id| !ids().any(|known| known == *id)) {
            return Err(Error::unknown("state to drop for a step", id, ids()));
        }
        outline.steps.retain(|step| !dropped.contains(&step.id));

        let graphs = if self.has_workers { separate(graphs) } else { graphs };
        let version = self.adopt(Version::new(graphs), &outline).map_err(Error::Refused)?;
        let unchanged = unchanged(&current.graphs, &version.graphs, self.has_workers);
        check_connectors(&current.graphs, &version.graphs, &unchanged)?;
        Ok(Apply { base: current.graphs, version, connectors, unchanged })
    }

    /// Carries it out at one barrier. `changes` describe it for the status.
    pub fn apply(&self, apply: Apply, changes: Vec<String>) -> Result {
        let _one_at_a_time = self.swap_lock.lock();
        let outcome = self.begin_apply(apply).wait();
        if outcome.is_ok() {
            tracing::info!("applied: {}", changes.join("; "));
        }
        let refused = outcome.as_ref().err().map(Error::to_string);
        let status =
            ApplyStatus { time: self.environment.clock.epoch_micros() / 1000, changes, refused };
        let applies = &mut self.live().applies;
        applies.truncate(super::control::LISTED_CHANGES - 1);
        applies.push_front(status);
        outcome.map_err(|error| error.left_unchanged("the job was not changed".into()))
    }

    /// The same, without waiting. No other change may begin before its outcome.
    pub fn begin_apply(&self, apply: Apply) -> PendingRequest {
        self.request(Request::Relaunch, Work::Apply(Box::new(apply)))
    }
}

/// A checkpoint of the running job, with no state in it, and no sinks.
fn outline(graphs: &Graphs) -> Checkpoint {
    let has_state = |node: &usize| match &graphs.stream.nodes[*node].kind {
        NodeKind::Source(source) => source.replayable,
        kind => kind.is_keyed(),
    };
    let nodes = (0..graphs.stream.nodes.len()).filter(has_state);
    let steps = nodes.map(|node| restore::describe(graphs, node, Vec::new())).collect();
    Checkpoint::new(0, &graphs.plan.name, steps)
}

fn check_settings(old: &Plan, new: &Plan) -> Result {
    let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let checkpoints = |plan: &Plan| plan.checkpoints.as_ref().map(|it| real(&it.dir));
    let why = if old.until_caught_up {
        "it ends once it has caught up; change the file for its next run"
    } else if checkpoints(old) != checkpoints(new) {
        "adding or removing `[checkpoint]`, or changing its `dir`, takes a restart"
    } else if real(&old.state_dir()) != real(&new.state_dir()) {
        "changing the `dir` of `[state]` takes a restart"
    } else {
        return Ok(());
    };
    Err(Error::Refused(why.into()))
}

/// All that a node is opened or built with, if it is one that can outlast its task.
fn identity(graphs: &Graphs, index: usize) -> Option<serde_json::Value> {
    let (node, plan) = (&graphs.stream.nodes[index], &graphs.plan);
    let settings = plan.steps[node.step].fingerprint;
    let own = match &node.kind {
        NodeKind::Source(source) if !source.replayable || source.serves => {
            json!([settings, source.target, plan.max_record])
        }
        NodeKind::Sink(sink) => json!([settings, sink, graphs.stream.zone_before(index)]),
        _ => build_key(graphs, index)?,
    };
    Some(json!([own, node.parallelism]))
}

fn unchanged(old: &Graphs, new: &Graphs, has_workers: bool) -> BTreeSet<String> {
    let nodes = new.stream.nodes.iter().enumerate();
    let nodes = nodes.filter(|(_, node)| !new.plan.state.dropped.contains(&node.id));
    // Workers are replaced, and their operators with them.
    let nodes = nodes.filter(|(_, node)| !(has_workers && node.kind.is_keyed()));
    let is_same = |index: usize, id: &str| {
        let was = find(old, id).and_then(|index| identity(old, index));
        was.is_some() && was == identity(new, index)
    };
    nodes
        .filter(|(index, node)| is_same(*index, &node.id))
        .map(|(_, node)| node.id.clone())
        .collect()
}

/// Refuses to open a second time what the running job holds.
fn check_connectors(old: &Graphs, new: &Graphs, unchanged: &BTreeSet<String>) -> Result {
    for node in new.stream.nodes.iter().filter(|node| !unchanged.contains(&node.id)) {
        for running in &old.stream.nodes {
            let (held, verb) = match (&running.kind, &node.kind) {
                // One that writes many files holds none open, and goes on from its state.
                (NodeKind::Sink(_), NodeKind::Sink(is)) if !is.single && node.id == running.id => {
                    continue;
                }
                (NodeKind::Sink(was), NodeKind::Sink(is))
                    if is.file.is_some() && is.file == was.file =>
                {
                    (&is.target, "writes")
                }
                (NodeKind::Source(was), NodeKind::Source(_))
                    if was.serves && running.id == node.id =>
                {
                    return Err(Error::Refused(format!(
                        "step `{}` serves {}, and changing it takes a restart",
                        node.id, was.target
                    )));
                }
                (NodeKind::Source(was), NodeKind::Source(is))
                    if !was.replayable && (&is.kind, &is.target) == (&was.kind, &was.target) =>
                {
                    (if is.target.is_empty() { &is.kind } else { &is.target }, "reads")
                }
                _ => continue,
            };
            return Err(Error::Refused(format!(
                "step `{}` {verb} {held}, which the running step `{}` has open\n\
                 help: keep that step's id and settings, or restart the job",
                node.id, running.id
            )));
        }
    }
    Ok(())
}

//! Replaces a module in a running job. All that is slow happens here, on the caller's thread: the
//! tasks pause only to migrate state and to vote.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use bytes::Bytes;
use serde_json::{Map, Value};
use wasmill_sandbox::{Limits, Loader, Module};

use super::Control;
use super::coordinator::{Errand, PATIENCE};
use super::status::SwapStatus;
use super::workers::{Crew, Order};
use crate::checkpoint::{SwappedModule, restore};
use crate::graph::{Graphs, NodeKind};
use crate::operator::{BuildContext, build};
use crate::task::Successor;
use crate::time::epoch_micros;
use crate::{Error, Result};

/// How many swaps of a module can be rolled back.
const UNDO_DEPTH: usize = 8;
const LISTED_SWAPS: usize = 20;

/// A module to swap in. It keeps the running one's limits, files and config, but for those given.
#[derive(Clone)]
pub struct Replacement {
    /// The compiled code.
    pub module: Module,
    /// Named files.
    pub files: BTreeMap<String, Bytes>,
    /// Config keys, by step.
    pub config: BTreeMap<String, Map<String, Value>>,
    /// The hash of the file that the job names for the module, if that may have changed since the
    /// job started.
    pub named_hash: Option<String>,
}

/// The job as it runs between two swaps.
#[derive(Clone)]
pub struct Version {
    pub graphs: Arc<Graphs>,
    /// How it differs from the job as written. Checkpoints hold this.
    pub swapped: Vec<SwappedModule>,
}

/// For each module, the versions of the job from before its swaps, oldest first.
pub type History = BTreeMap<String, Vec<Version>>;

/// A swap that has passed every check that needs no task.
pub struct Swap {
    pub version: Version,
    /// The new operators, by the index of their task. A task in a worker has its own there.
    pub successors: BTreeMap<usize, Vec<Successor>>,
    /// The workers that have opened theirs.
    pub crew: Option<Arc<Crew>>,
}

impl Version {
    fn swapped(&self, name: &str) -> Option<&SwappedModule> {
        self.swapped.iter().find(|swapped| swapped.name == name)
    }

    /// The indexes of the steps that call the module `name`.
    fn steps_using(&self, name: &str) -> impl Iterator<Item = usize> {
        let nodes = self.graphs.stream.nodes.iter();
        nodes
            .filter(move |node| node.kind.function().is_some_and(|f| f.module == name))
            .map(|node| node.step)
    }

    /// This version with `module` in the place of `name`, and new configs by step index.
    fn with(
        &self,
        name: &str,
        module: Module,
        configs: Vec<(usize, Map<String, Value>)>,
        swapped: Option<SwappedModule>,
    ) -> Result<Version, String> {
        let mut pipeline = self.graphs.pipeline.clone();
        pipeline.modules.insert(name.to_owned(), module);
        // The running tasks have their combiners or not, whatever the new functions claim.
        pipeline.transformations.iter_mut().for_each(|step| step.combine = Some(false));
        for node in self
            .graphs
            .stream
            .nodes
            .iter()
            .filter(|node| matches!(node.kind, NodeKind::Combine(..)))
        {
            pipeline.transformations[node.step].combine = Some(true);
        }
        configs
            .into_iter()
            .for_each(|(step, config)| pipeline.transformations[step].config = config);
        let graphs = Graphs::translate(pipeline).map_err(|error| error.message)?;
        // They keep their chains too.
        let vertex_of = &self.graphs.job.vertex_of;
        let graphs =
            Arc::new(graphs.cut(|edge| vertex_of.get(edge.from) != vertex_of.get(edge.to)));
        let others = self.swapped.iter().filter(|other| other.name != name).cloned();
        Ok(Version { graphs, swapped: others.chain(swapped).collect() })
    }

    pub fn module(&self, name: &str) -> Result<&Module> {
        let modules = &self.graphs.pipeline.modules;
        let unknown = || Error::unknown("module", name, modules.keys().map(String::as_str));
        modules.get(name).ok_or_else(unknown)
    }

    /// How the module `name` would differ from the job's own after `replacement`.
    pub fn record(&self, name: &str, replacement: &Replacement) -> Result<SwappedModule> {
        let Replacement { module, files, config, named_hash } = replacement;
        let (current, steps) = (self.module(name)?, &self.graphs.pipeline.transformations);
        let users: Vec<_> = self.steps_using(name).map(|step| &*steps[step].id).collect();
        if let Some(step) = config.keys().find(|step| !users.contains(&step.as_str())) {
            let what = format!("step that uses `{name}` with the id");
            return Err(Error::unknown(&what, step, users));
        }
        let mut swapped = self.swapped(name).cloned().unwrap_or_else(|| SwappedModule {
            name: name.to_owned(),
            named_hash: current.hash().to_owned(),
            ..SwappedModule::default()
        });
        swapped.wasm = Bytes::from_owner(module.wasm().clone());
        swapped.named_hash = named_hash.clone().unwrap_or(swapped.named_hash);
        swapped.files.extend(files.clone());
        for (step, keys) in config {
            swapped.config.entry(step.clone()).or_default().extend(keys.clone());
        }
        Ok(swapped)
    }

    /// This version with the code `module`, and the files and config keys of `swapped`.
    pub fn apply(&self, module: &Module, swapped: SwappedModule) -> Result<Version, String> {
        let (pipeline, name) = (&self.graphs.pipeline, swapped.name.clone());
        let mut module = pipeline.modules[&name].with_code_of(module);
        for (name, bytes) in &swapped.files {
            module = module.with_file(name, &**bytes);
        }
        let configs = self.steps_using(&name).filter_map(|index| {
            let step = &pipeline.transformations[index];
            Some((
                index,
                step.config
                    .clone()
                    .into_iter()
                    .chain(swapped.config.get(&step.id)?.clone())
                    .collect(),
            ))
        });
        self.with(&name, module, configs.collect(), Some(swapped))
    }

    /// The running tasks are wired for the old functions' outputs, and hold their state.
    pub fn check_fit(&self, next: &Version) -> Result<(), String> {
        let (old, new) = (&*self.graphs, &*next.graphs);
        for (index, (before, after)) in old.stream.nodes.iter().zip(&new.stream.nodes).enumerate() {
            let Some((was, is)) = before.kind.function().zip(after.kind.function()) else {
                continue;
            };
            let (step, was, is) =
                (&old.pipeline.transformations[before.step].id, &was.info, &is.info);
            let emits = !matches!(after.kind, NodeKind::KeyFunction(_));
            if emits && was.output != is.output {
                return Err(format!(
                    "step `{step}` gives {}, and the new `{}` gives {}",
                    was.output, is.name, is.output
                ));
            } else if emits && was.outputs != is.outputs {
                return Err(format!(
                    "step `{step}`: the new `{}` has other named outputs, which takes a restart",
                    is.name
                ));
            } else if after.kind.is_keyed() {
                restore::check_step(&restore::describe(old, index, Vec::new()), new, index)?;
            }
        }
        Ok(())
    }
}

impl Control {
    /// The limits that a replacement for the module `name` must be loaded with.
    pub fn limits(&self, name: &str) -> Result<Limits> {
        self.live().version.module(name).map(|module| module.limits().clone())
    }

    /// Replaces the module `name` in every step that uses it, at one barrier. An error changes nothing.
    pub fn swap(&self, name: &str, replacement: Replacement) -> Result {
        self.limits(name)?;
        let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        let current = self.live().version.clone();
        let (swapped, module) = (current.record(name, &replacement)?, &replacement.module);
        self.change_to(name, module.hash(), &current, current.apply(module, swapped))?;

        let earlier = history.entry(name.to_owned()).or_default();
        earlier.drain(..earlier.len().saturating_sub(UNDO_DEPTH - 1));
        earlier.push(current);
        Ok(())
    }

    /// Undoes the last swap of the module `name` that is not yet undone, by the same protocol.
    /// `named_hash` is as in a [`Replacement`].
    pub fn rollback(&self, name: &str, named_hash: Option<String>) -> Result {
        self.limits(name)?;
        let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        let current = self.live().version.clone();
        let earlier = history.entry(name.to_owned()).or_default();
        let Some(version) = earlier.last() else {
            return Err(Error::Refused(format!(
                "module `{name}` has no earlier version to go back to"
            )));
        };
        let pipeline = &version.graphs.pipeline;
        let module = &pipeline.modules[name];
        let configs = version
            .steps_using(name)
            .map(|step| (step, pipeline.transformations[step].config.clone()));
        // Its bytes are kept even if it is the job's own, whose file may have been rebuilt since.
        let swapped = SwappedModule {
            name: name.to_owned(),
            named_hash: named_hash.unwrap_or_else(|| {
                current.swapped(name).map_or(module.hash(), |now| &now.named_hash).to_owned()
            }),
            wasm: Bytes::from_owner(module.wasm().clone()),
            ..version.swapped(name).cloned().unwrap_or_default()
        };
        self.change_to(
            name,
            module.hash(),
            &current,
            current.with(name, module.clone(), configs.collect(), Some(swapped)),
        )?;
        earlier.pop();
        Ok(())
    }

    /// Puts back the modules that a restored job had swapped in.
    pub(super) fn restore_swaps(
        &self,
        modules: &[SwappedModule],
        loader: &Loader,
    ) -> Result<(), String> {
        for swapped in modules {
            let (current, name) = (self.live().version.clone(), &swapped.name);
            let Some(named) = current.graphs.pipeline.modules.get(name) else { continue };
            if named.hash() != swapped.named_hash {
                tracing::warn!(
                    "module `{name}`: its file has changed since a swap replaced it, so the file is used"
                );
                continue;
            }
            let module = loader.load(swapped.wasm.to_vec(), named.limits().clone());
            let module =
                module.map_err(|error| format!("the module swapped in for `{name}` {error}"))?;
            let version = current.apply(&module, swapped.clone());
            self.live().version = version.map_err(|why| {
                format!("the module swapped in for `{name}` no longer fits: {why}")
            })?;
            tracing::info!("module `{name}` is the one that was swapped in, {:.12}", module.hash());
            self.history
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(name.clone(), vec![current]);
        }
        Ok(())
    }

    /// Opens the operators that use the module `name`, each in the process of its task.
    fn open(&self, version: Version, name: &str) -> Result<Swap> {
        let (graphs, crew) = (&*version.graphs, self.live().crew.clone());
        if let Some(crew) = &crew {
            let limits = version.module(name)?.limits();
            let patience =
                PATIENCE.saturating_add(limits.compile_timeout).saturating_add(limits.open_timeout);
            crew.open(graphs, name)
                .wait(patience)
                .inspect_err(|_| crew.tell(Order::Verdict(false)))?;
        }
        let open = || open_successors(graphs, name, |_| crew.is_none());
        let successors =
            Limits::with_thread_stack(open).map_err(Error::io("cannot start a thread"))??;
        Ok(Swap { version, successors, crew })
    }

    fn change_to(
        &self,
        name: &str,
        to: &str,
        current: &Version,
        next: Result<Version, String>,
    ) -> Result {
        let outcome = next.and_then(|version| {
            current.check_fit(&version)?;
            let swap = self.open(version, name);
            swap.and_then(|swap| self.request(Errand::Swap(swap))).map_err(|e| e.to_string())
        });
        let from = current.graphs.pipeline.modules[name].hash();
        let swap = SwapStatus {
            time: epoch_micros() / 1000,
            module: name.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
            refused: outcome.clone().err(),
        };
        if outcome.is_ok() {
            tracing::info!("swapped module `{name}` from {from:.12} to {to:.12}");
        }
        let swaps = &mut self.live().swaps;
        swaps.truncate(LISTED_SWAPS - 1);
        swaps.push_front(swap);
        outcome.map_err(|why| {
            Error::Refused(format!("module `{name}` was not swapped, and goes on as it was: {why}"))
        })
    }
}

/// An entry for each task that uses the module `name`, with its operators if it `is_here`.
pub fn open_successors(
    graphs: &Graphs,
    name: &str,
    is_here: impl Fn(usize) -> bool,
) -> Result<BTreeMap<usize, Vec<Successor>>> {
    let Graphs { pipeline, stream, job, execution } = graphs;
    let mut successors = BTreeMap::<_, Vec<_>>::new();
    for (task, subtask) in execution.subtasks.iter().enumerate() {
        for &node in &job.vertices[subtask.vertex].nodes {
            if stream.nodes[node].kind.function().is_some_and(|function| function.module == name) {
                let cx = BuildContext { pipeline, stream, node, subtask: subtask.index };
                let operator = if is_here(task) { build(cx)? } else { None };
                successors
                    .entry(task)
                    .or_default()
                    .extend(operator.map(|operator| Successor::new(node, operator)));
            }
        }
    }
    Ok(successors)
}

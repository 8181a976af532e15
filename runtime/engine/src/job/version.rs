//! A job as it runs between two swaps, and how a swap or a rollback changes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Map, Value};
use wasmill_abi::Kind;
use wasmill_sandbox::Module;

use crate::checkpoint::{SwappedModule, restore};
use crate::graph::{Graphs, NodeKind, StreamNode};
use crate::{Error, Result};

/// How many swaps of a module can be rolled back.
const UNDO_DEPTH: usize = 8;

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

impl Replacement {
    /// Other code, and nothing else.
    pub fn new(module: Module) -> Self {
        Replacement { module, files: BTreeMap::new(), config: BTreeMap::new(), named_hash: None }
    }
}

impl Graphs {
    /// The module called `name`, or an error that suggests one.
    pub fn module(&self, name: &str) -> Result<&Module> {
        let unknown = || Error::unknown("module", name, self.modules.keys().map(String::as_str));
        self.modules.get(name).ok_or_else(unknown)
    }
}

/// The job as it runs between two swaps.
#[derive(Clone)]
pub struct Version {
    pub graphs: Arc<Graphs>,
    written: Arc<Graphs>,
    /// How it differs from the job as written. Checkpoints hold this.
    pub swapped: Vec<SwappedModule>,
    /// For each module, the versions from before its swaps, oldest first. They have no history.
    history: BTreeMap<String, Vec<Version>>,
}

impl Version {
    /// The job as it is written.
    pub fn new(graphs: Graphs) -> Self {
        Version::of(Arc::new(graphs))
    }

    fn of(graphs: Arc<Graphs>) -> Self {
        Version { written: graphs.clone(), graphs, swapped: Vec::new(), history: BTreeMap::new() }
    }

    /// The same job with no module swapped.
    pub fn as_written(&self) -> Self {
        Version::of(self.written.clone())
    }

    /// What swaps have changed, less the config keys and files that `new` writes differently from
    /// this job's own file. The later word counts.
    pub fn swapped_under(&self, new: &Graphs) -> Vec<SwappedModule> {
        let jobs = [&*self.written, new];
        let mut all = self.swapped.clone();
        for SwappedModule { name, config, files, .. } in &mut all {
            for (id, keys) in config {
                let steps = jobs.map(|job| job.plan.steps.iter().find(|step| step.id == *id));
                keys.retain(|key, _| {
                    let [was, is] = steps.map(|step| step?.config.get(key));
                    was == is
                });
            }
            files.retain(|file, _| {
                let [was, is] = jobs.map(|job| job.modules.get(name)?.files().get(file));
                was == is
            });
        }
        all
    }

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
        swapped: SwappedModule,
    ) -> Result<Version, String> {
        let mut plan = self.graphs.plan.clone();
        let mut modules = self.graphs.modules.clone();
        modules.insert(name.to_owned(), module);
        // The running tasks have their combiners or not, whatever the new functions claim.
        plan.steps.iter_mut().for_each(|step| step.combine = Some(false));
        for node in self
            .graphs
            .stream
            .nodes
            .iter()
            .filter(|node| matches!(node.kind, NodeKind::Combine(..)))
        {
            plan.steps[node.step].combine = Some(true);
        }
        for (step, config) in configs {
            plan.steps[step].config = config;
        }
        let graphs = Graphs::translate(plan, modules).map_err(|error| error.message)?;
        let graphs = Arc::new(graphs.chained_like(&self.graphs));
        let others = self.swapped.iter().filter(|other| other.name != name).cloned();
        let swapped = others.chain([swapped]).collect();
        Ok(Version { graphs, swapped, ..self.clone() })
    }

    pub fn module(&self, name: &str) -> Result<&Module> {
        self.graphs.module(name)
    }

    /// How the module `name` would differ from the job's own after `replacement`.
    pub fn record(&self, name: &str, replacement: &Replacement) -> Result<SwappedModule> {
        let Replacement { module, files, config, named_hash } = replacement;
        let (current, steps) = (self.module(name)?, &self.graphs.plan.steps);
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
        let (plan, name) = (&self.graphs.plan, swapped.name.clone());
        let mut module = self.graphs.modules[&name].with_code_of(module);
        for (name, bytes) in &swapped.files {
            module = module.with_file(name, &**bytes);
        }
        let configs = self.steps_using(&name).filter_map(|index| {
            let step = &plan.steps[index];
            Some((
                index,
                step.config
                    .clone()
                    .into_iter()
                    .chain(swapped.config.get(&step.id)?.clone())
                    .collect(),
            ))
        });
        let mut next = self.with(&name, module, configs.collect(), swapped)?;
        let earlier = next.history.entry(name).or_default();
        earlier.drain(..earlier.len().saturating_sub(UNDO_DEPTH - 1));
        earlier.push(Version { history: BTreeMap::new(), ..self.clone() });
        Ok(next)
    }

    /// The version from before the last swap of the module `name` that is not yet undone.
    pub fn before_swap(&self, name: &str) -> Result<&Version> {
        let none =
            || Error::Refused(format!("module `{name}` has no earlier version to go back to"));
        self.history.get(name).and_then(|earlier| earlier.last()).ok_or_else(none)
    }

    /// This version with that swap undone. `named_hash` is as in a [`Replacement`].
    pub fn roll_back(&self, name: &str, named_hash: Option<String>) -> Result<Version, String> {
        let earlier = self.before_swap(name).map_err(|error| error.to_string())?;
        self.return_to(name, earlier, named_hash)
    }

    /// The module `name` as it runs, in the form of one that was swapped in. Its bytes are kept even
    /// if it is the job's own, whose file may have been rebuilt since.
    pub fn as_swapped(&self, name: &str) -> SwappedModule {
        let module = &self.graphs.modules[name];
        self.swapped(name).cloned().unwrap_or_else(|| SwappedModule {
            name: name.to_owned(),
            named_hash: module.hash().to_owned(),
            wasm: Bytes::from_owner(module.wasm().clone()),
            ..SwappedModule::default()
        })
    }

    /// This version with the module `name`, its files and its config as they were in `earlier`.
    pub fn return_to(
        &self,
        name: &str,
        earlier: &Version,
        named_hash: Option<String>,
    ) -> Result<Version, String> {
        let (plan, module) = (&earlier.graphs.plan, &earlier.graphs.modules[name]);
        let named_hash = named_hash.unwrap_or_else(|| self.as_swapped(name).named_hash);
        let swapped = SwappedModule { named_hash, ..earlier.as_swapped(name) };
        let config = |step: usize| (step, plan.steps[step].config.clone());
        let configs = earlier.steps_using(name).map(config).collect();
        let mut next = self.with(name, module.clone(), configs, swapped)?;
        if let Some(history) = next.history.get_mut(name) {
            history.pop_if(|last| last.graphs.modules[name].hash() == module.hash());
        }
        Ok(next)
    }

    /// Whether the old functions could take over again at any record, once `next` runs.
    pub fn can_fall_back_from(&self, next: &Version) -> bool {
        let version = |node: &StreamNode| node.kind.function().map(|it| it.info.state_version);
        let mut nodes = self.graphs.stream.nodes.iter().zip(&next.graphs.stream.nodes);
        nodes.all(|(old, new)| version(old) == version(new)) && next.check_fit(self).is_ok()
    }

    /// The running tasks are wired for the old functions' outputs, and hold their state.
    pub fn check_fit(&self, next: &Version) -> Result<(), String> {
        let (old, new) = (&*self.graphs, &*next.graphs);
        for (index, (before, after)) in old.stream.nodes.iter().zip(&new.stream.nodes).enumerate() {
            let Some((was, is)) = before.kind.function().zip(after.kind.function()) else {
                continue;
            };
            let (step, was, is) = (&old.plan.steps[before.step].id, &was.info, &is.info);
            if old.mixes_records(before.step) != new.mixes_records(after.step) {
                return Err(format!(
                    "step `{step}` would gain or lose its keys and times, as only one of the two is \
                     a WASI command without `per_record`; that takes a restart"
                ));
            }
            if was.kind == Kind::Aggregate && was.states.is_empty() != is.states.is_empty() {
                return Err(format!(
                    "step `{step}`: an aggregate's first named state, or the loss of its last, takes a restart"
                ));
            }
            let has_slices = before.window.as_ref().is_some_and(|window| window.has_slices);
            if has_slices && is.kind == Kind::Aggregate && !is.merge {
                return Err(format!(
                    "step `{step}` keeps its sliding windows in slices, and the new `{}` has no `merge`",
                    is.name
                ));
            }
            let emits = !matches!(after.kind, NodeKind::KeyFunction(_) | NodeKind::Call(..));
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

//! The checks on a plan, beside those of types and parallelism.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use wasmill_abi::{Clock, Kind};
use wasmill_sandbox::{Function, Limits, Module};

use super::{FunctionRef, Graphs};
use crate::plan::{Input, Modules, Operation, PlanError, Transformation, Window};
use crate::time::{MAX_DURATION, millis};

pub type Checked<T = ()> = Result<T, Box<PlanError>>;

/// A record goes into this many sliding windows at most.
const MAX_WINDOWS: i64 = 10_000;
const MAX_STEPS: usize = 1000;

/// The steps' indexes, each after those that it reads.
pub fn order(steps: &[Transformation]) -> Checked<Vec<usize>> {
    if steps.len() > MAX_STEPS {
        return Err(PlanError::new("step", format!("a job may have up to {MAX_STEPS} steps")));
    }
    let mut by_id = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        let allowed = |c: char| c.is_alphanumeric() || "_- ".contains(c);
        let problem = match by_id.insert(step.id.as_str(), index) {
            Some(_) => "another step has this id",
            None if step.id.is_empty() || !step.id.chars().all(allowed) => {
                "an id is made of letters, digits, spaces, `_` and `-`"
            }
            None => continue,
        };
        return Err(PlanError::new("id", problem).in_step(index, step));
    }
    let mut reads = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let find = |input: &Input| {
            by_id.get(input.step.as_str()).copied().ok_or_else(|| {
                let error = PlanError::new("input", format!("there is no step `{}`", input.step));
                error.choose(&input.step, steps.iter().map(|s| s.id.as_str())).in_step(index, step)
            })
        };
        reads.push(step.inputs.iter().map(find).collect::<Checked<Vec<_>>>()?);
    }
    let (mut order, mut placed) = (Vec::new(), vec![false; steps.len()]);
    let waits_for =
        |placed: &[bool], step: usize| reads[step].iter().copied().find(|input| !placed[*input]);
    while let Some(mut step) = placed.iter().position(|placed| !placed) {
        let mut path = Vec::new();
        while let Some(input) = waits_for(&placed, step) {
            path.push(step);
            if let Some(start) = path.iter().position(|seen| *seen == input) {
                let ids: Vec<_> =
                    path[start..].iter().chain([&input]).rev().map(|s| &*steps[*s].id).collect();
                let error =
                    PlanError::new("input", format!("it is in a cycle: {}", ids.join(" -> ")));
                return Err(error
                    .help("records flow one way; change `input`")
                    .in_step(input, &steps[input]));
            }
            step = input;
        }
        placed[step] = true;
        order.push(step);
    }
    Ok(order)
}

/// Finds the function `MODULE.FUNCTION`, which the job file's `key` needs to be of `kind`.
pub fn resolve(
    modules: &Modules,
    key: &'static str,
    name: &str,
    kind: Kind,
) -> Checked<FunctionRef> {
    let names = modules.keys().map(String::as_str);
    let Some((module_name, function)) = name.rsplit_once('.') else {
        let error = PlanError::new(key, format!("`{name}` is not of the form MODULE.FUNCTION"));
        let mut known: Vec<_> = names.map(|module| format!("{module}.{name}")).collect();
        if kind == Kind::Reduce {
            known.splice(0..0, ["sum", "min", "max", "count"].map(String::from));
        }
        return Err(error.choose(name, known.iter().map(String::as_str)));
    };
    let Some(module) = modules.get(module_name) else {
        let error = PlanError::new(key, format!("there is no module `{module_name}`"));
        return Err(error
            .help(format!("add a table [modules.{module_name}]"))
            .choose(module_name, names));
    };
    let Some(info) = module.function(function) else {
        let error =
            PlanError::new(key, format!("module `{module_name}` has no function `{function}`"));
        return Err(
            error.choose(function, module.manifest().functions.iter().map(|f| f.name.as_str()))
        );
    };
    if module.is_command() && key != "flat_map" {
        let error = PlanError::new(key, format!("`{name}` is a WASI command"));
        return Err(
            error.help(format!("run it in a step of its own, with `flat_map = \"{name}\"`"))
        );
    } else if info.kind != kind {
        let error =
            PlanError::new(key, format!("`{name}` is a {} function, not a {kind}", info.kind));
        return Err(error.help(format!("run it in a step with `{} = \"{name}\"`", info.kind)));
    }
    Ok(FunctionRef { module: module_name.to_owned(), info: info.clone() })
}

/// The module of a `flat_map` step.
pub fn module_of<'a>(step: &Transformation, modules: &'a Modules) -> Option<&'a Module> {
    let Operation::FlatMap(name) = &step.operation else { return None };
    modules.get(name.rsplit_once('.')?.0)
}

/// Whether the step is a WASI command whose lines have no key, time or position.
pub fn mixes_records(step: &Transformation, modules: &Modules) -> bool {
    module_of(step, modules).is_some_and(Module::is_command)
        && step.config.get("per_record") != Some(&true.into())
}

pub fn zone(key: &'static str, name: &str) -> Checked<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        let names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let nearest =
            crate::nearest(name, names.iter().map(String::as_str)).unwrap_or("Europe/Paris");
        PlanError::new(key, format!("there is no time zone `{name}`"))
            .help(format!("use an IANA name, such as `{nearest}`"))
    })
}

/// Checks a window whose clock is settled.
pub fn check_window(window: &Window) -> Checked {
    let refuse = |why: &str| Err(PlanError::new("window", why));
    let (size, slide) = window.shape.size_and_slide();
    let aligned = window.shape.is_aligned();
    if size < 1 || slide < 1 {
        refuse("a window must be at least 1ms long, or hold at least one record")
    } else if size.max(slide) > millis(MAX_DURATION) {
        refuse("a window may be up to 1000 years long")
    } else if aligned && size / slide > MAX_WINDOWS {
        refuse(&format!("each record would be in more than {MAX_WINDOWS} windows; raise `every`"))
    } else if !aligned && window.offset != 0 {
        refuse("only tumbling and sliding windows take an `offset`")
    } else if window.clock.is_none() && window.zone.is_some() {
        refuse("a count window takes no `zone`")
    } else if window.lateness > 0 && window.clock != Some(Clock::Event) {
        refuse("`lateness` is for windows in event time; give a step before this one `event_time`")
    } else {
        window.zone.iter().try_for_each(|name| zone("window", name).map(drop))
    }
}

impl Graphs {
    pub(crate) fn mixes_records(&self, step: usize) -> bool {
        mixes_records(&self.plan.steps[step], &self.modules)
    }

    /// A step that nothing reads is legal, and most often a forgotten `input`.
    pub(crate) fn warn_of_dead_ends(&self) {
        let steps = &self.plan.steps;
        for step in steps.iter().filter(|step| !matches!(step.operation, Operation::Sink(_))) {
            if !steps.iter().flat_map(|step| &step.inputs).any(|input| input.step == step.id) {
                tracing::warn!("nothing reads step `{}`, so its records are dropped", step.id);
            }
        }
    }

    /// Opens each step's functions once, which is the only way to check their config.
    pub(crate) fn open_functions(&self) -> Checked {
        let open_all = || {
            for (index, step) in self.plan.steps.iter().enumerate() {
                self.open_step(index)
                    .map_err(|why| PlanError::new("config", why).in_step(index, step))?;
            }
            Ok(())
        };
        Limits::with_thread_stack(open_all)
            .map_err(|error| PlanError::new("step", format!("cannot start a thread: {error}")))?
    }

    fn open_step(&self, index: usize) -> Result<(), String> {
        let step = &self.plan.steps[index];
        let nodes = self.stream.nodes.iter().filter(|node| node.step == index);
        let mut functions: Vec<_> = nodes
            .filter_map(|node| node.kind.function())
            .rev()
            .map(|it| (&it.module, &it.info.name))
            .collect();
        functions.dedup();
        if functions.is_empty() && !step.config.is_empty() {
            return Err("`config` is for a module's function, and it calls none".into());
        }
        for (module, function) in functions {
            let setup = self.plan.setup(step, function, Arc::new(|_, _| ()));
            Function::open(&self.modules[module], setup)
                .map_err(|fault| format!("`{module}.{function}` did not open: {fault}"))?;
        }
        Ok(())
    }
}

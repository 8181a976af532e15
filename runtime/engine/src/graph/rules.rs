//! The checks on a job that need no graph.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use wasmill_abi::{Clock, Kind};
use wasmill_sandbox::{Function, Limits};

use super::{
    FunctionRef, GraphError, KeyBy, KeyedFunction, Operation, Pipeline, Shape, Transformation,
    Window,
};

pub type Checked<T = ()> = Result<T, Box<GraphError>>;

/// A record goes into this many sliding windows at most.
const MAX_WINDOWS: i64 = 10_000;
const MAX_STEPS: usize = 1000;
const DAY: i64 = 86_400_000;

/// The steps' indexes, each after those that it reads.
pub fn order(steps: &[Transformation]) -> Checked<Vec<usize>> {
    if steps.len() > MAX_STEPS {
        return Err(GraphError::new("step", format!("a job may have up to {MAX_STEPS} steps")));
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
        return Err(GraphError::new("id", problem).in_step(index, step));
    }
    let mut reads = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let find = |input: &super::Input| {
            by_id.get(input.step.as_str()).copied().ok_or_else(|| {
                let error = GraphError::new("input", format!("there is no step `{}`", input.step));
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
                    GraphError::new("input", format!("it is in a cycle: {}", ids.join(" -> ")));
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
    pipeline: &Pipeline,
    key: &'static str,
    name: &str,
    kind: Kind,
) -> Checked<FunctionRef> {
    let modules = pipeline.modules.keys().map(String::as_str);
    let Some((module_name, function)) = name.rsplit_once('.') else {
        let error = GraphError::new(key, format!("`{name}` is not of the form MODULE.FUNCTION"));
        let mut known: Vec<_> = modules.map(|module| format!("{module}.{name}")).collect();
        if kind == Kind::Reduce {
            known.splice(0..0, ["sum", "min", "max", "count"].map(String::from));
        }
        return Err(error.choose(name, known.iter().map(String::as_str)));
    };
    let Some(module) = pipeline.modules.get(module_name) else {
        let error = GraphError::new(key, format!("there is no module `{module_name}`"));
        return Err(error
            .help(format!("add a table [modules.{module_name}]"))
            .choose(module_name, modules));
    };
    let Some(info) = module.function(function) else {
        let error =
            GraphError::new(key, format!("module `{module_name}` has no function `{function}`"));
        return Err(
            error.choose(function, module.manifest().functions.iter().map(|f| f.name.as_str()))
        );
    };
    if info.kind != kind {
        let error =
            GraphError::new(key, format!("`{name}` is a {} function, not a {kind}", info.kind));
        return Err(error.help(format!("run it in a step with `{} = \"{name}\"`", info.kind)));
    }
    Ok(FunctionRef { module: module_name.to_owned(), info: info.clone() })
}

pub fn zone(key: &'static str, name: &str) -> Checked<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        let names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let nearest =
            crate::nearest(name, names.iter().map(String::as_str)).unwrap_or("Europe/Paris");
        GraphError::new(key, format!("there is no time zone `{name}`"))
            .help(format!("use an IANA name, such as `{nearest}`"))
    })
}

/// Checks a window whose clock is settled.
pub fn check_window(window: &Window) -> Checked {
    let refuse = |why: &str| Err(GraphError::new("window", why));
    let (size, slide) = window.shape.size_and_slide();
    let aligned = matches!(window.shape, Shape::Tumbling { .. } | Shape::Sliding { .. });
    if size < 1 || slide < 1 {
        refuse("a window must be at least 1ms long, or hold at least one record")
    } else if aligned && size / slide > MAX_WINDOWS {
        refuse(&format!("each record would be in more than {MAX_WINDOWS} windows; raise `every`"))
    } else if !aligned && (window.offset != 0 || window.zone.is_some()) {
        refuse("only tumbling and sliding windows take an `offset` or a `zone`")
    } else if window.lateness > 0 && window.clock != Some(Clock::Event) {
        refuse("`lateness` is for windows in event time; give a step before this one `event_time`")
    } else if window.zone.is_some() && (size % DAY != 0 || slide % DAY != 0) {
        refuse("`zone` is for windows of whole days; move shorter ones with `offset`")
    } else {
        window.zone.iter().try_for_each(|name| zone("window", name).map(drop))
    }
}

/// Lets each source check its input, and keeps sinks off each other's files.
pub fn check_connectors(pipeline: &Pipeline) -> Checked {
    let steps = pipeline.transformations.iter().enumerate();
    let mut outputs = Vec::new();
    for (index, step) in steps.clone() {
        let Operation::Sink(sink) = &step.operation else { continue };
        sink.check().map_err(|(key, why)| GraphError::new(key, why).in_step(index, step))?;
        let Some(path) = sink.traits().writes else { continue };
        if outputs.contains(&path) {
            let error = GraphError::new("path", format!("another sink writes {}", path.display()));
            return Err(error
                .help("give one sink both, with `input = [...]`")
                .in_step(index, step));
        }
        outputs.push(path);
    }
    let mut reads_stdin = false;
    for (index, step) in steps {
        let Operation::Source(source) = &step.operation else { continue };
        let twice = source.traits().kind == "stdin" && std::mem::replace(&mut reads_stdin, true);
        let checked = if twice {
            Err(("source", "another step reads stdin".into()))
        } else {
            source.check(&outputs)
        };
        checked.map_err(|(key, why)| GraphError::new(key, why).in_step(index, step))?;
    }
    Ok(())
}

/// A step that nothing reads is legal, and most often a forgotten `input`.
pub fn warn_of_dead_ends(steps: &[Transformation]) {
    let is_read =
        |id: &str| steps.iter().flat_map(|step| &step.inputs).any(|input| input.step == id);
    for step in steps
        .iter()
        .filter(|step| !matches!(step.operation, Operation::Sink(_)) && !is_read(&step.id))
    {
        tracing::warn!("nothing reads step `{}`, so its records are dropped", step.id);
    }
}

/// Opens each step's functions once, which is the only way to check their config.
pub fn open_functions(pipeline: &Pipeline) -> Checked {
    let open_step = |step: &Transformation| -> Checked {
        let mut names = Vec::new();
        match &step.operation {
            Operation::FlatMap(name) => names.push(name.clone()),
            Operation::Keyed { key_by, function, .. } => {
                if !matches!(function, KeyedFunction::Builtin(..)) {
                    names.push(step.operation.name());
                }
                if let KeyBy::Function(name) = key_by {
                    names.push(name.clone());
                }
            }
            Operation::Source(_) | Operation::Sink(_) => {}
        }
        if names.is_empty() && !step.config.is_empty() {
            return Err(GraphError::new(
                "config",
                "`config` is for a module's function, and it calls none",
            ));
        }
        for (module, function) in names.iter().filter_map(|name| name.rsplit_once('.')) {
            let setup = pipeline.setup(step, function, Arc::new(|_, _| ()));
            Function::open(&pipeline.modules[module], setup).map_err(|fault| {
                GraphError::new("config", format!("`{module}.{function}` did not open: {fault}"))
            })?;
        }
        Ok(())
    };
    let mut steps = pipeline.transformations.iter().enumerate();
    Limits::with_thread_stack(|| {
        steps.try_for_each(|(i, step)| open_step(step).map_err(|e| e.in_step(i, step)))
    })
    .map_err(|error| GraphError::new("step", format!("cannot start a thread: {error}")))?
}

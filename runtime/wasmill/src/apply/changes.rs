//! What an apply will change, for people. No line has a value that may be a secret.

use std::collections::BTreeSet;

use serde_json::Value;
use wasmill_engine::graph::Graphs;
use wasmill_engine::plan::Transformation;

use crate::jobfile::{Settings, Written};

const MAY_BE_SECRET: &[&str] = &[
    "config",
    "properties",
    "args",
    "env",
    "url",
    "token",
    "headers",
    "registry",
    "registry_user",
    "registry_password",
];

/// A job, and the file that it was read from.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub graphs: &'a Graphs,
    pub file: &'a Written,
}

impl Side<'_> {
    fn top_level(self) -> Settings {
        let mut settings = self.file.settings.clone();
        settings.retain(|key, _| !["name", "version"].contains(&key.as_str()));
        settings.insert("parallelism".into(), self.graphs.plan.parallelism.into());
        settings
    }

    /// With the code that it runs, in place of the path.
    fn module(self, name: &str) -> Option<Settings> {
        let (mut settings, module) =
            (self.file.modules.get(name)?.clone(), &self.graphs.modules[name]);
        settings.remove("path");
        settings.insert("code".into(), format!("{:.12}", module.hash()).into());
        Some(settings)
    }

    /// With what it reads, which the file may leave to the order of the steps.
    fn step(self, step: &Transformation) -> Settings {
        let mut settings = self.file.steps[&step.id].clone();
        settings.remove("id");
        settings.insert("input".into(), inputs(step).into());
        settings
    }
}

fn inputs(step: &Transformation) -> String {
    step.inputs.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn differences(old: &Settings, new: &Settings) -> Vec<String> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let show = |value: Option<&Value>| value.map_or("the default".into(), Value::to_string);
    let describe = |key: &String| match MAY_BE_SECRET.contains(&key.as_str()) {
        true => format!("`{key}` differs"),
        false => format!("`{key}` from {} to {}", show(old.get(key)), show(new.get(key))),
    };
    keys.into_iter().filter(|key| old.get(*key) != new.get(*key)).map(describe).collect()
}

/// A line for the settings, and one for each module and each step that differs.
pub fn list(old: Side<'_>, new: Side<'_>) -> Vec<String> {
    let changed = |what: String, how: Vec<String>| {
        (!how.is_empty()).then(|| format!("change {what}: {}", how.join(", ")))
    };
    let mut lines =
        Vec::from_iter(changed("the job".into(), differences(&old.top_level(), &new.top_level())));

    for name in BTreeSet::from_iter(old.file.modules.keys().chain(new.file.modules.keys())) {
        lines.extend(match (old.module(name), new.module(name)) {
            (Some(was), Some(is)) => {
                let mut how = differences(&was, &is);
                if old.graphs.modules[name].files() != new.graphs.modules[name].files() {
                    how.push("the content of its `files`".into());
                }
                changed(format!("module `{name}`"), how)
            }
            (None, _) => Some(format!("add module `{name}`")),
            (_, None) => Some(format!("remove module `{name}`")),
        });
    }

    let (before, after) = (&old.graphs.plan.steps, &new.graphs.plan.steps);
    let gone = before.iter().filter(|step| !new.file.steps.contains_key(&step.id));
    lines.extend(gone.map(|step| format!("remove step `{}`", step.id)));
    for step in after {
        let id = &step.id;
        lines.extend(match before.iter().find(|was| was.id == *id) {
            Some(was) => {
                changed(format!("step `{id}`"), differences(&old.step(was), &new.step(step)))
            }
            None if step.inputs.is_empty() => Some(format!("add step `{id}`")),
            None => Some(format!("add step `{id}`, which reads `{}`", inputs(step))),
        });
    }
    let dropped = new.graphs.plan.state.dropped.iter();
    lines.extend(dropped.map(|id| format!("drop the state of step `{id}`")));
    lines
}

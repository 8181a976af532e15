//! The job file. `docs/job-file.md` describes it.

mod connectors;
mod document;
mod modules;
mod step;
mod time;
mod value;

use std::path::Path;

use document::{Document, Mistake, Parsed};
use value::{Table, Value};
use wasmill_engine::graph::{Checkpoints, GraphError, Graphs, Pipeline};
use wasmill_sandbox::Loader;

use crate::{Error, Job};

const KEYS: &[&str] = &[
    "version",
    "name",
    "parallelism",
    "buffer_timeout",
    "max_record",
    "latency_markers",
    "checkpoint",
    "modules",
    "step",
];

/// Reads and checks a job. `parallelism` replaces the file's top-level one.
pub fn load(path: &Path, parallelism: Option<usize>, loader: &Loader) -> Result<Job, Error> {
    let base = path.parent().unwrap_or(Path::new(""));
    Document::read(path)?.parse(|root| {
        let mut pipeline = Pipeline::new(&path.file_stem().unwrap_or_default().to_string_lossy());
        settings(&root, base, &mut pipeline)?;
        pipeline.parallelism = parallelism.unwrap_or(pipeline.parallelism);
        let steps =
            match root.get("step") {
                Some(steps) if steps.is_array() => {
                    steps.one_or_many().into_iter().map(Value::table).collect()
                }
                Some(step) => Err(step
                    .mistake("`step` must be a list of tables")
                    .help("write `[[step]]`, with two brackets")),
                None => Err(Mistake::at(0..0, "the job has no steps")
                    .help("add a `[[step]]` with a `source`")),
            };
        let steps: Vec<_> = steps?;
        pipeline.transformations = step::read_all(&steps, base)?;
        // Last, since it is slow, and the rest may have a typing mistake.
        let module_files = modules::load_all(&root, base, loader, &mut pipeline.modules)?;
        let graphs = Graphs::new(pipeline).map_err(|error| place(*error, &root, &steps))?;
        Ok(Job { graphs, module_files, loader: loader.clone() })
    })
}

fn settings(root: &Table<'_>, base: &Path, pipeline: &mut Pipeline) -> Parsed {
    // First, since a later version may well have other keys.
    if let Some(version) = root.get("version").filter(|version| !matches!(version.count(), Ok(1))) {
        return Err(version
            .mistake("this Wasmill reads job files of version 1")
            .help("upgrade Wasmill"));
    }
    root.allow(KEYS, "a job")?;
    for entry in root.entries() {
        match entry.key {
            "name" => pipeline.name = entry.string()?,
            "parallelism" => pipeline.parallelism = entry.count()?,
            "buffer_timeout" => pipeline.buffer_timeout = entry.duration()?,
            "max_record" => pipeline.max_record = entry.size(Pipeline::LARGEST_RECORD)?,
            "latency_markers" => pipeline.latency_markers = Some(entry.interval()?),
            "checkpoint" => {
                let table = entry.table()?;
                table.allow(&["dir", "every"], "`checkpoint`")?;
                let dir = base.join(table.require("dir", "\"checkpoints\"")?.string()?);
                let every = table
                    .read("every", Value::interval)?
                    .unwrap_or(std::time::Duration::from_secs(10));
                pipeline.checkpoints = Some(Checkpoints { dir, every });
            }
            _ => {}
        }
    }
    Ok(())
}

/// Finds the line that the engine's complaint is about.
fn place(error: GraphError, root: &Table<'_>, steps: &[Table<'_>]) -> Mistake {
    let GraphError { step, key, message, help } = error;
    let span = match step.map(|index| &steps[index]) {
        Some(step) => {
            let own_kind = step.entries().find(|entry| step::KINDS.contains(&entry.key));
            let inherited = root.get(key).filter(|_| key == "parallelism");
            step.get(key).or(inherited).or(own_kind).map(Value::span)
        }
        None => root.get(key).filter(|_| key != "step").map(Value::span),
    };
    Mistake { span, message, help }
}

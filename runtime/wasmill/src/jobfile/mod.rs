//! The job file. `docs/reference/job-file.md` describes it.

mod connectors;
mod document;
mod http;
pub mod kafka;
mod lookup;
mod modules;
mod postgres_sink;
mod postgres_source;
mod secrets;
mod step;
mod time;
mod value;
mod written;

use std::path::Path;

pub use connectors::FORMATS;
pub use document::{Diagnostic, Document, Parsed};
pub use modules::{Modules, Overrides, load_all as load_modules};
pub use step::{KINDS, read_all as read_steps};
pub use value::{Table, Value, parse_millis};
use wasmill_connectors::s3;
use wasmill_engine::graph::Graphs;
use wasmill_engine::job::Pipeline;
use wasmill_engine::plan::{Checkpoints, Plan, PlanError, Replays};
use wasmill_sandbox::Loader;
pub use written::{Settings, Written};

use crate::job::{Files, ModuleFile};
use crate::{Error, Job};

const KEYS: &[&str] = &[
    "version",
    "name",
    "parallelism",
    "buffer_timeout",
    "max_record",
    "latency_markers",
    "probation",
    "checkpoint",
    "state",
    "replay",
    "modules",
    "step",
];

/// What a job file is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// State needs no id, and sources and sinks need not be set up.
    Test,
    /// A file sink's `path` is a folder.
    Flink,
}

/// Reads and checks a job. `parallelism` replaces the file's top-level one.
pub fn load(path: &Path, parallelism: Option<usize>, loader: &Loader) -> Result<Job, Error> {
    load_with(path, loader, |_, file| file.parallelism = parallelism)
}

/// The same, with a chance to `adjust` the job before it is checked.
pub fn load_with(
    path: &Path,
    loader: &Loader,
    adjust: impl FnOnce(&mut Plan, &mut Written),
) -> Result<Job, Error> {
    Document::read(path)?.parse(|root| {
        let (mut pipeline, steps) = outline(&root, path, Purpose::Run)?;
        let mut written = Written::new(path, &root, &steps, &pipeline.plan)?;
        adjust(&mut pipeline.plan, &mut written);
        pipeline.plan.parallelism = written.parallelism.unwrap_or(pipeline.plan.parallelism);
        let mut job = complete(pipeline, path, &root, &steps, loader)?;
        job.files.job = Some(written);
        Ok(job)
    })
}

/// Gives an [`outline`] its modules, and checks it.
pub fn complete(
    mut pipeline: Pipeline,
    path: &Path,
    root: &Table<'_>,
    steps: &[Table<'_>],
    loader: &Loader,
) -> Parsed<Job> {
    connectors::spare_own_files(path, root, steps)?;
    // Last, since it is slow, and the rest may have a typing mistake.
    let module_files =
        load_modules(root, base(path), loader, &Overrides::default(), &mut pipeline.modules)?;
    let checked = pipeline.check().map_err(|error| place(*error, root, steps))?;
    let with_hash = |(name, path): (String, _)| {
        let hash = checked.graphs.modules[&name].hash().to_owned();
        (name, ModuleFile { path, hash })
    };
    let files = Files { job: None, modules: module_files.into_iter().map(with_hash).collect() };
    Ok(Job { checked, files, loader: loader.clone() })
}

/// Reads a job whose sources and sinks need not be there, or even be set up.
pub fn load_for_test(
    path: &Path,
    loader: &Loader,
    overrides: &Overrides,
) -> Result<Pipeline, Error> {
    Document::read(path)?.parse(|root| {
        let (mut pipeline, steps) = outline(&root, path, Purpose::Test)?;
        load_modules(&root, base(path), loader, overrides, &mut pipeline.modules)?;
        let Pipeline { plan, modules, .. } = pipeline.clone();
        Graphs::translate(plan, modules).map_err(|error| place(*error, &root, &steps))?;
        Ok(pipeline)
    })
}

/// The folder that the paths in the file at `path` are relative to.
pub fn base(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// The job without its modules, and its steps' tables.
pub fn outline<'a>(
    root: &Table<'a>,
    path: &Path,
    purpose: Purpose,
) -> Parsed<(Pipeline, Vec<Table<'a>>)> {
    let mut pipeline = Pipeline::new(&path.file_stem().unwrap_or_default().to_string_lossy());
    settings(root, base(path), &mut pipeline.plan)?;
    let steps = match root.get("step") {
        Some(steps) if steps.is_array() => steps.one_or_many(),
        Some(step) => {
            let mistake = step.error("`step` must be a list of tables");
            return Err(mistake.help("write `[[step]]`, with two brackets"));
        }
        None => {
            let mistake = Diagnostic::at(0..0, "the job has no steps");
            return Err(mistake.help("add a `[[step]]` with a `source`"));
        }
    };
    let steps = steps.into_iter().map(Value::table).collect::<Parsed<Vec<_>>>()?;
    (pipeline.plan.steps, pipeline.connectors) = read_steps(&steps, base(path), purpose)?;
    Ok((pipeline, steps))
}

/// Comes before any other check, since a later version may well have other keys.
pub fn check_version(root: &Table<'_>, files: &str) -> Parsed {
    let other = root.get("version").filter(|version| !matches!(version.count(), Ok(1)));
    other.map_or(Ok(()), |version| {
        Err(version
            .error(format!("this Wasmill reads {files} of version 1"))
            .help("upgrade Wasmill"))
    })
}

fn settings(root: &Table<'_>, base: &Path, plan: &mut Plan) -> Parsed {
    check_version(root, "job files")?;
    root.allow(KEYS, "a job")?;
    for entry in root.entries() {
        match entry.key {
            "name" => plan.name = entry.string()?,
            "parallelism" => plan.parallelism = entry.count()?,
            "buffer_timeout" => plan.buffer_timeout = entry.duration()?,
            "max_record" => plan.max_record = entry.size(Plan::LARGEST_RECORD)?,
            "latency_markers" => plan.latency_markers = Some(entry.interval()?),
            "probation" => plan.probation = entry.duration()?,
            "checkpoint" => {
                let table = entry.table()?;
                table.allow(&["dir", "every"], "`checkpoint`")?;
                let dir = checkpoint_dir(table.require("dir", "\"checkpoints\"")?, base)?;
                let every = table
                    .read("every", Value::interval)?
                    .unwrap_or(std::time::Duration::from_secs(10));
                plan.checkpoints = Some(Checkpoints { dir, every });
            }
            "state" => {
                let table = entry.table()?;
                table.allow(&["memory", "dir"], "`state`")?;
                plan.state.memory = table.read("memory", state_memory)?;
                plan.state.dir = table.read("dir", local_dir)?.map(|dir| base.join(dir).into());
            }
            _ => {}
        }
    }
    plan.replays = replays(root, base, &plan.name)?;
    Ok(())
}

fn checkpoint_dir(value: Value<'_>, base: &Path) -> Parsed<std::path::PathBuf> {
    match value.string()? {
        url if s3::is_url(&url) => {
            s3::Location::parse(&url).map(|_| url.into()).map_err(|why| value.error(why))
        }
        dir => Ok(base.join(dir)),
    }
}

fn local_dir(value: Value<'_>) -> Parsed<String> {
    match value.string()? {
        url if s3::is_url(&url) => {
            Err(value.error("this `dir` must be a local folder, and not on S3"))
        }
        dir => Ok(dir),
    }
}

/// With less, each batch of records would go to the disk by itself.
fn state_memory(value: Value<'_>) -> Parsed<usize> {
    match value.size(1 << 50)? {
        memory @ 0x10000.. => Ok(memory),
        _ => Err(value
            .error("`memory` must be at least 64KiB")
            .help("give it a unit, as in \"512MiB\"")),
    }
}

/// By default they go to a folder of the user's own, and not among the job's files.
fn replays(root: &Table<'_>, base: &Path, job: &str) -> Parsed<Option<Replays>> {
    let folder: String =
        job.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).take(50).collect();
    let home = crate::module::user_dir("replays", "XDG_STATE_HOME", ".local/state");
    let (mut dir, mut keep) = (home.map(|home| home.join(folder)), 10);
    if let Some(table) = root.read("replay", Value::table)? {
        table.allow(&["dir", "keep"], "`replay`")?;
        dir = table.read("dir", local_dir)?.map(|dir| base.join(dir)).or(dir);
        keep = table.read("keep", Value::count)?.unwrap_or(keep);
    }
    Ok(dir.map(|dir| Replays { dir, keep }))
}

/// Finds the line that the engine's complaint is about.
pub fn place(error: PlanError, root: &Table<'_>, steps: &[Table<'_>]) -> Diagnostic {
    let PlanError { step, key, at, message, help } = error;
    let value = step.and_then(|index| steps.get(index)?.get(key));
    if let Some((value, (text, bytes))) = value.zip(at)
        && let Some(string) = value.find_string(&text)
    {
        return Diagnostic { span: Some(string), within: Some(bytes), message, help };
    }
    let span = match step.and_then(|index| steps.get(index)) {
        Some(step) => {
            let own_kind = step.entries().find(|entry| KINDS.contains(&entry.key));
            let inherited = root.get(key).filter(|_| key == "parallelism");
            step.get(key).or(inherited).or(own_kind).map(Value::span)
        }
        None => root.get(key).filter(|_| key != "step").map(Value::span),
    };
    Diagnostic { span, within: None, message, help }
}

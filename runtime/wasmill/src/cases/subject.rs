//! What a case tests: steps of the job file, or steps of its own.

use std::path::Path;

use wasmill_abi::ValueType;
use wasmill_engine::graph::Graphs;
use wasmill_engine::job::Pipeline;
use wasmill_engine::plan::{Input, KeyedFunction, Operation, SinkSpec, SourceSpec, Transformation};

use super::script::{Action, Line};
use crate::jobfile::{self, Parsed, Purpose, Table, Value};
use crate::{EventTime, KeyBy};

/// A whole job, and the ids of the steps to run.
pub struct Subject {
    pub pipeline: Pipeline,
    pub ids: Vec<String>,
}

/// `job` has the modules, and steps if the test file names a job file.
pub fn read(case: &Table<'_>, script: &[Line], job: &Pipeline, base: &Path) -> Parsed<Subject> {
    let is_sink = |step: &&Transformation| matches!(step.operation, Operation::Sink(_));
    let steps = job.plan.steps.iter().filter(|step| !is_sink(step));
    let known: Vec<_> = steps.map(|step| step.id.as_str()).collect();
    if case.get("step").or(case.get("steps")).is_none() && !known.is_empty() {
        return Ok(Subject {
            pipeline: job.clone(),
            ids: known.into_iter().map(Into::into).collect(),
        });
    }
    let given = case.one_of(&["step", "steps"], "a case").map_err(|mistake| {
        mistake
            .help("write `step = { flat_map = \"MODULE.FUNCTION\" }`, or name a `job` at the top")
    })?;
    let entries = given.one_or_many();
    let has_tables = entries.first().map(|first| first.table().is_ok());
    match (given.key, has_tables) {
        ("step", Some(true)) => return own_steps(case, &entries, script, job, base),
        ("step", Some(false)) | ("steps", Some(true)) => {
            let mistake =
                given.error("`step` has a case's own steps, and `steps` the ids of a job's");
            return Err(mistake
                .help("write `step = { flat_map = \"MODULE.FUNCTION\" }` or `steps = [\"ID\"]`"));
        }
        _ => {}
    }
    let id = |entry: Value<'_>| match entry.string()? {
        id if known.contains(&&*id) => Ok(id),
        _ if known.is_empty() => Err(entry
            .error("this names a step, and the file names no job")
            .help("add `job = \"job.toml\"` at the top")),
        id => Err(entry
            .error(format!("the job has no step `{}` that a test can run", id.escape_debug()))
            .choose(&id, &known)),
    };
    match entries.into_iter().map(id).collect::<Parsed<Vec<_>>>()? {
        ids if ids.is_empty() => Err(given.error("the case has no step")),
        ids => Ok(Subject { pipeline: job.clone(), ids }),
    }
}

/// Puts a source before the case's steps and a sink behind them, which makes them a job.
fn own_steps(
    case: &Table<'_>,
    entries: &[Value<'_>],
    script: &[Line],
    job: &Pipeline,
    base: &Path,
) -> Parsed<Subject> {
    let tables = entries.iter().map(|entry| entry.table()).collect::<Parsed<Vec<_>>>()?;
    if let Some(connector) =
        tables.iter().find_map(|table| table.get("source").or(table.get("sink")))
    {
        return Err(connector
            .error("a test runs no source or sink")
            .help("use `send` and `expect`"));
    }
    let (mut steps, _) = jobfile::read_steps(&tables, base, Purpose::Test)?;
    let ids: Vec<_> = steps.iter().map(|step| step.id.clone()).collect();
    let main = |id: &str| Input { step: id.to_owned(), output: None };
    if steps[0].inputs.is_empty() {
        steps[0].inputs.push(main("input"));
    }
    let has_times = script.iter().any(|line| match &line.action {
        Action::Send(records) => records.iter().any(|record| record.time.is_some()),
        Action::SetState { states, .. } => states.iter().any(|(_, state)| state.window.is_some()),
        action => matches!(action, Action::Watermark(_) | Action::SendFile { envelope: true, .. }),
    });
    let mut sources: Vec<Transformation> = Vec::new();
    for (step, (index, input)) in
        steps.iter().flat_map(|step| step.inputs.iter().enumerate().map(move |input| (step, input)))
    {
        if !ids.contains(&input.step) && sources.iter().all(|source| source.id != input.step) {
            let source =
                Operation::Source(SourceSpec::stand_in(input_type(step, index, script, job)));
            let event_time = has_times.then(EventTime::default);
            sources.push(Transformation {
                event_time,
                ..Transformation::new(input.step.clone(), source, Vec::new())
            });
        }
    }
    let sink = Operation::Sink(SinkSpec::discard());
    let sink = Transformation::new("test output".into(), sink, vec![main(&ids[ids.len() - 1])]);
    let mut pipeline = job.clone();
    pipeline.plan.steps = steps.into_iter().chain(sources).chain([sink]).collect();
    Graphs::translate(pipeline.plan.clone(), pipeline.modules.clone())
        .map_err(|error| jobfile::place(*error, case, &tables))?;
    Ok(Subject { pipeline, ids })
}

/// The type that a step's functions read from an input. A built-in takes that of the values that are sent.
fn input_type(step: &Transformation, input: usize, script: &[Line], job: &Pipeline) -> ValueType {
    let reads = |name: &str| {
        let (module, function) = name.rsplit_once('.')?;
        let function = job.modules.get(module)?.function(function)?;
        Some(function.inputs.get(input).copied().unwrap_or(function.input))
    };
    let of_key = match &step.operation {
        Operation::Keyed { key_by: KeyBy::Each(_), .. } => Some(ValueType::Json),
        Operation::Keyed { key_by: KeyBy::Function(name), .. } => reads(name),
        Operation::Keyed { key_by: KeyBy::Field(_) | KeyBy::Fields(_), .. }
        | Operation::Keyed { function: KeyedFunction::Builtin(_, Some(_)), .. } => {
            Some(ValueType::Json)
        }
        _ => None,
    };
    let sent = script.iter().flat_map(|line| match &line.action {
        Action::Send(records) => &records[..],
        _ => &[],
    });
    let of_values = sent.map(|record| record.value.own_type()).reduce(|a, b| match (a, b) {
        _ if a == b => a,
        (ValueType::I64 | ValueType::F64, ValueType::I64 | ValueType::F64) => ValueType::F64,
        _ => ValueType::Text,
    });
    let wanted = [reads(&step.operation.name()), of_key].into_iter().flatten();
    match wanted.min_by_key(|wanted| *wanted == ValueType::Bytes).or(of_values) {
        // As text, a case can also send what is not JSON.
        None | Some(ValueType::Json) => ValueType::Text,
        Some(other) => other,
    }
}

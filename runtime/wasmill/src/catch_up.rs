//! A run that ends once it has read what is there.

use std::collections::HashSet;

use wasmill_engine::plan::{KeyedFunction, Operation, Plan, SourceSpec, Transformation};

use crate::{Error, Job};

impl Job {
    /// Makes the job stop with a checkpoint once it has read what its followed files and topics hold
    /// at its start.
    ///
    /// It fails for a job whose next run could not go on from there.
    pub fn until_caught_up(mut self) -> Result<Self, Error> {
        let plan = &mut self.checked.graphs.plan;
        check_sources(plan)?;
        check_tables(plan)?;
        if plan.checkpoints.is_none() {
            return Err(refusal(
                "the next run could not go on where this one stops, since the job takes no checkpoints",
                "add `[checkpoint]` with a `dir`",
            ));
        }
        plan.until_caught_up = true;
        Ok(self)
    }
}

fn refusal(why: &str, remedy: &str) -> Error {
    Error::invalid(format!("{why}\nhelp: {remedy}"))
}

fn source_of(step: &Transformation) -> Option<(&str, &SourceSpec)> {
    match &step.operation {
        Operation::Source(spec) => Some((&step.id, spec)),
        _ => None,
    }
}

fn check_sources(plan: &Plan) -> Result<(), Error> {
    let sources: Vec<_> = plan.steps.iter().filter_map(source_of).collect();
    let can_replay = |source: &SourceSpec| source.replayable || source.replays_with_checkpoints;
    if let Some((id, source)) = sources.iter().find(|(_, source)| !can_replay(source)) {
        let what = if source.kind == "socket" { "a socket" } else { "a pipe or a terminal" };
        return Err(refusal(
            &format!("step `{id}` reads {what}, which keeps nothing for the next run"),
            "write that input to files or a topic, and read those; files need `follow = true`",
        ));
    }
    if let Some((id, _)) = sources.iter().find(|(_, source)| source.serves) {
        return Err(refusal(
            &format!("step `{id}` serves http, which takes requests only while the job runs"),
            "run the job without `--until-caught-up`",
        ));
    }
    match sources.first() {
        Some((id, source)) if !sources.iter().any(|(_, source)| source.catches_up) => {
            let remedy = match source.kind.as_str() {
                "file" => format!("set `follow = true` on step `{id}`"),
                "kafka" => format!("remove `until` from step `{id}`"),
                _ => format!("have step `{id}` read a topic, or files with `follow = true`"),
            };
            Err(refusal(
                "all input of the job has an end, which would fire every window and finish the job \
                 for good",
                &remedy,
            ))
        }
        _ => Ok(()),
    }
}

/// An as-of join holds its records until an endless table has been quiet for seconds. A short run
/// would end before that, each time.
fn check_tables(plan: &Plan) -> Result<(), Error> {
    for step in &plan.steps {
        if let Operation::Keyed { function: KeyedFunction::Join(join), .. } = step.operation
            && join == join.as_of()
            && let Some(table) = step.inputs.get(1).and_then(|it| endless_source(plan, &it.step))
        {
            return Err(refusal(
                &format!(
                    "step `{}` would wait for more of its table, since step `{table}` has no end",
                    step.id
                ),
                &format!(
                    "read the table from files without `follow`, and add `--drop-state {table}` to \
                     a run when they have changed; with `event_time`, they must then hold only the \
                     new versions"
                ),
            ));
        }
    }
    Ok(())
}

/// A source that catches up, and whose records reach the step `id`.
fn endless_source<'a>(plan: &'a Plan, id: &'a str) -> Option<&'a str> {
    let (mut upstream, mut seen) = (vec![id], HashSet::new());
    while let Some(id) = upstream.pop() {
        let step = plan.steps.iter().find(|step| step.id == id)?;
        if source_of(step).is_some_and(|(_, source)| source.catches_up) {
            return Some(id);
        }
        upstream
            .extend(step.inputs.iter().map(|it| it.step.as_str()).filter(|id| seen.insert(*id)));
    }
    None
}

//! Reads a test file, and runs its cases.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmill_engine::job::Pipeline;
use wasmill_sandbox::{Loader, escape_controls};

use super::script::{Action, Line, Reader};
use super::subject::{self, Subject};
use super::trial;
use crate::Error;
use crate::jobfile::{self, Diagnostic, Document, Overrides, Parsed, Table, Value};

/// How to run test files.
pub struct Options {
    pub loader: Loader,
    pub overrides: Overrides,
    /// Runs only the cases whose name has this in it.
    pub filter: Option<String>,
    /// Writes the files of `expect_file`.
    pub update: bool,
    /// Gathers the names of the modules in the files that were read.
    pub known_modules: Mutex<BTreeSet<String>>,
}

/// How one case went.
pub struct Verdict {
    pub name: String,
    pub line: usize,
    pub took: Duration,
    /// What went wrong, in a line and in full.
    pub failure: Option<(String, String)>,
    /// What went unchecked in a case that passed.
    pub remark: Option<&'static str>,
    /// Whether the case is at fault, and not the module.
    pub invalid: bool,
}

struct Case {
    name: String,
    span: Range<usize>,
    subject: Subject,
    script: Vec<Line>,
}

/// Gives `report` each verdict as it comes. An error means that no case was run.
pub fn run_file(
    path: &Path,
    options: &Options,
    mut report: impl FnMut(Verdict),
) -> Result<(), Error> {
    let (document, mut job_error) = (Document::read(path)?, None);
    let cases = document.parse(|root| read(&root, path, options, &mut job_error));
    for Case { name, span, subject, script } in cases.map_err(|error| job_error.unwrap_or(error))? {
        let start = Instant::now();
        let outcome = trial::run(&subject, &script, options.update);
        let (remark, problem) = (*outcome.as_ref().unwrap_or(&None), outcome.err());
        let invalid = problem.as_ref().is_some_and(|problem| problem.invalid);
        let failure = problem.map(|problem| {
            let at = if problem.span.is_empty() { span.clone() } else { problem.span };
            let place = document.render(&Diagnostic::at(at, &problem.title));
            let paragraphs: Vec<_> = [place].into_iter().chain(problem.details).collect();
            (problem.title, paragraphs.join("\n\n"))
        });
        let (name, line) = (escape_controls(&name).into(), document.line(span.start));
        report(Verdict { name, line, took: start.elapsed(), failure, remark, invalid });
    }
    Ok(())
}

/// A mistake in the job file is shown in that file, and so goes to `job_error`.
fn read(
    root: &Table<'_>,
    path: &Path,
    options: &Options,
    job_error: &mut Option<Error>,
) -> Parsed<Vec<Case>> {
    jobfile::check_version(root, "test files")?;
    root.allow(&["version", "job", "modules", "case"], "a test file")?;
    let (base, loader) = (path.parent().unwrap_or(Path::new("")), &options.loader);
    let mut overrides = options.overrides.clone();
    jobfile::load_modules(root, base, loader, &options.overrides, &mut overrides.modules)?;
    let mut job = match root.get("job") {
        Some(file) => jobfile::load_for_test(&base.join(file.string()?), loader, &overrides)
            .map_err(|error| {
                *job_error =
                    Some(Error::invalid(format!("in the job of {}: {error}", path.display())));
                file.error("")
            })?,
        None => Pipeline::new("test"),
    };
    job.modules.extend(overrides.modules);
    options.known_modules.lock().extend(job.modules.keys().cloned());
    let none = || Diagnostic::at(0..0, "it has no case").help("add a `[[case]]`");
    let entries = root.get("case").map(Value::one_or_many).filter(|cases| !cases.is_empty());
    let (reader, mut cases) = (Reader { base, loader, modules: &job.modules }, Vec::new());
    for entry in entries.ok_or_else(none)? {
        let case = entry.table()?;
        case.allow(&["name", "step", "steps", "script"], "a case")?;
        let name = case.require("name", "\"what it shows\"")?;
        let (name, span) = (name.string()?, name.span());
        if options.filter.as_ref().is_some_and(|part| !name.contains(part)) {
            continue;
        }
        let lines = case.require("script", "[{ send = \"text\" }, { expect = [] }]")?.one_or_many();
        let script = lines.into_iter().map(|line| reader.line(line)).collect::<Parsed<Vec<_>>>()?;
        let subject = subject::read(&case, &script, &job, base)?;
        let mut after_input = script.iter().skip_while(|line| !line.action.is_input());
        let expects_refusal = matches!(&script[..], [Line { action: Action::ExpectErrors(rows), .. }] if !rows.is_empty());
        if !expects_refusal && !after_input.any(|line| line.action.is_expectation()) {
            let mistake = Diagnostic::at(
                span,
                "this case expects nothing of any input, so it could not fail",
            );
            return Err(mistake
                .help("put `{ expect = [...] }` after a `send`; an empty list expects no output"));
        }
        cases.push(Case { name, span, subject, script });
    }
    Ok(cases)
}

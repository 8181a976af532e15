//! `wasmill test`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use wasmill_sandbox::Limits;

use super::args::TestArgs;
use super::{junit, loader, print};
use crate::Error;
use crate::cases::{Options, Verdict, run_file};
use crate::jobfile::Overrides;

/// Folders of build products and other people's code.
const SKIPPED: [&str; 3] = ["target", "node_modules", "venv"];

pub fn test(args: TestArgs) -> Result<()> {
    let paths = if args.paths.is_empty() { vec![PathBuf::from(".")] } else { args.paths };
    let mut files = Vec::new();
    for path in &paths {
        let unreadable = |error| Error::invalid(format!("cannot read {}: {error}", path.display()));
        match path.metadata().map_err(unreadable)?.is_dir() {
            true => find(path, &mut files).map_err(unreadable)?,
            false => files.push(path.clone()),
        }
    }
    let overrides = Overrides { paths: args.module.into_iter().collect(), ..Overrides::default() };
    let options = Options {
        loader: loader(false),
        overrides,
        filter: args.filter,
        update: args.update,
        known_modules: Default::default(),
    };
    let start = Instant::now();
    let run = || files.iter().map(|file| (file.as_path(), run(file, &options))).collect();
    let suites: Vec<(&Path, Vec<Verdict>)> = Limits::with_thread_stack(run)?;

    let reported = args.junit.map_or(Ok(()), |path| {
        let written = std::fs::write(&path, junit::report(&suites));
        written.with_context(|| format!("cannot write {}", path.display()))
    });
    let verdicts = || suites.iter().flat_map(|(_, verdicts)| verdicts);
    let (all, failed) = (verdicts().count(), verdicts().filter(|v| v.failure.is_some()).count());
    if all == 0 {
        let places: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        bail!(Error::invalid(match options.filter.filter(|_| !files.is_empty()) {
            Some(filter) => format!("no case has `{filter}` in its name"),
            None => format!("there is no `*.test.toml` file in {}", places.join(", ")),
        }));
    }
    let took = start.elapsed().as_secs_f64();
    print(&format!("\n{} passed, {failed} failed, in {took:.2}s\n", all - failed))?;
    // The reasons come last, where they are seen.
    let failures =
        verdicts().filter_map(|v| Some(format!("{}\n\n{}", v.name, v.failure.as_ref()?.1)));
    let failures = failures.collect::<Vec<_>>().join("\n\nerror: ");
    match verdicts().any(|verdict| verdict.invalid) {
        true => bail!(Error::invalid(failures)),
        false if failed > 0 => bail!(failures),
        false => reported?,
    }
    let known = options.known_modules.into_inner();
    match options.overrides.paths.keys().find(|name| !known.contains(*name)) {
        Some(name) => {
            bail!(Error::invalid(format!("`--module` names `{name}`, which no test file has")))
        }
        None => Ok(()),
    }
}

fn run(file: &Path, options: &Options) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let mut report = |verdict: Verdict| {
        let word = if verdict.failure.is_some() { "FAILED" } else { "ok" };
        let remark = verdict.remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
        // The exit status tells the outcome even if nobody reads this.
        let _ = print(&format!(
            "{word:6} {}:{}: {}{remark}\n",
            file.display(),
            verdict.line,
            verdict.name
        ));
        verdicts.push(verdict);
    };
    if let Err(error) = run_file(file, options, &mut report) {
        let name = format!("{} cannot be run", file.display());
        let failure = Some((name.clone(), error.to_string()));
        report(Verdict {
            name,
            line: 1,
            took: Default::default(),
            failure,
            remark: None,
            invalid: true,
        });
    }
    verdicts
}

/// Follows no link to a folder, which could lead in a circle.
fn find(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = dir.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let path = if dir == Path::new(".") { entry.file_name().into() } else { entry.path() };
        if name.starts_with('.') || SKIPPED.contains(&&*name) {
            continue;
        } else if entry.file_type()?.is_dir() {
            find(&path, files)?;
        } else if name.ends_with(".test.toml") {
            files.push(path);
        }
    }
    Ok(())
}

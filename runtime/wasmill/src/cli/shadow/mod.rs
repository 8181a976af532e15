//! `wasmill shadow`. Both versions run here, on a savepoint and on taps, where they cannot touch
//! the job.

mod feed;
mod report;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};
use feed::{Arrival, Feed};
use wasmill_abi::{Frame, Frames};
use wasmill_engine::checkpoint::Checkpoint;
use wasmill_engine::graph::Graphs;
use wasmill_engine::harness::{Difference, Event, Moment, Shadow, Subject};
use wasmill_sandbox::{Limits, Loader};

use super::args::ShadowArgs;
use super::control::{Request, Response, client};
use super::print;
use crate::{Error, Swap, cases};

/// For each step, how many differences are shown and may be saved.
const MAX_SHOWN: usize = 10;

struct Step<'a> {
    shadow: Shadow<'a>,
    differences: Vec<Difference>,
}

pub fn shadow(args: ShadowArgs, loader: &Loader) -> Result<()> {
    let ShadowArgs { swap, duration, save } = args;
    if let Some(taken) = save.as_ref().filter(|path| path.exists()) {
        bail!(Error::invalid(format!(
            "{} exists; give the test file another name",
            taken.display()
        )));
    }
    // At the usual priority it still works, only less politely.
    let _ = rustix::process::nice(10);
    let (graphs, job_file) = describe(&swap.job, loader)?;
    let module = graphs.module(&swap.module).map_err(Error::engine)?;
    let replacement = Swap::new(&swap.module, swap.path)
        .with(swap.config, swap.file)
        .load(loader, module.limits())?;
    let (ids, has_state) = graphs.users_of(&swap.module);
    if ids.is_empty() {
        bail!(Error::invalid(format!("no step uses the module `{}`", swap.module)));
    }
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let state = has_state.then(|| fork(&swap.job, folder.path())).transpose()?;
    let feed = Feed::open(&swap.job, &graphs, &ids)?;
    let subject = Subject {
        graphs: &graphs,
        state: state.as_ref(),
        module: &swap.module,
        replacement: &replacement,
    };

    Limits::with_thread_stack(|| {
        let open = |id| {
            Ok(Step {
                shadow: Shadow::new(subject, id, now()).map_err(Error::engine)?,
                differences: Vec::new(),
            })
        };
        let mut steps = ids.iter().copied().map(open).collect::<Result<Vec<_>>>()?;
        tracing::info!("shadowing `{}` for {duration:?}; Ctrl-C ends that sooner", swap.module);
        let skipped = compare(&mut steps, feed, Instant::now() + duration)?;
        print(&report::summary(steps.iter().map(|step| &step.shadow), skipped))?;
        if let Some(path) = &save {
            write_cases(&steps, &job_file, path)?;
        }
        conclude(&steps)
    })?
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

/// The job as it runs, and its file.
fn describe(job: &str, loader: &Loader) -> Result<(Graphs, std::path::PathBuf)> {
    let (Response::Job { file }, mut rest) = client::ask(job, &Request::Describe)? else {
        bail!("the job did not describe itself");
    };
    let mut bytes = Vec::new();
    rest.read_to_end(&mut bytes).context("the job has ended")?;
    Ok((Graphs::from_bytes(&bytes, loader.clone()).map_err(Error::engine)?, file))
}

fn fork(job: &str, folder: &Path) -> Result<Checkpoint> {
    client::ask(job, &Request::Savepoint { dir: folder.to_owned() })?;
    Ok(Checkpoint::open(folder).map_err(Error::engine)?.0)
}

impl Step<'_> {
    fn run(&mut self, event: Event) -> Result<()> {
        let wanted = MAX_SHOWN - self.differences.len();
        for difference in self.shadow.run(event, wanted).map_err(Error::engine)? {
            print(&report::difference(&self.shadow, &difference))?;
            self.differences.push(difference);
        }
        Ok(())
    }
}

/// Returns how many records it had to skip.
fn compare(steps: &mut [Step<'_>], feed: Feed, until: Instant) -> Result<u64> {
    let mut skipped = BTreeMap::new();
    while let Some(arrival) = feed.next(until) {
        match arrival {
            Arrival::Records { stream, frames, dropped } => {
                let records = Frames::new(&frames).filter(Frame::is_record);
                for record in records.take_while(|_| !feed.is_over(until)) {
                    for step in steps.iter_mut() {
                        if let Some(input) =
                            step.shadow.inputs().iter().position(|it| *it.name == *stream)
                        {
                            step.run(Event::Record(input, record.bytes().to_vec()))?;
                        }
                    }
                }
                skipped.insert(stream, dropped);
            }
            Arrival::Watermarks(watermarks) => {
                for step in steps.iter_mut() {
                    let watermark = watermarks.get(step.shadow.step).copied().unwrap_or(i64::MIN);
                    step.run(Event::Time(Moment { clock: now(), watermark }))?;
                }
            }
        }
    }
    if !feed.is_over(until) {
        tracing::warn!("the job has ended, so the shadow ends early");
    }
    drop(feed);
    // Or a difference in a window that is still open would never show.
    steps.iter_mut().try_for_each(|step| step.run(Event::End))?;
    Ok(skipped.values().sum())
}

fn write_cases(steps: &[Step<'_>], job_file: &Path, path: &Path) -> Result<()> {
    let mut found = Vec::new();
    for Step { shadow, differences } in steps {
        found.extend(differences.iter().filter_map(|it| cases::of_difference(shadow, it)));
    }
    let shown: usize = steps.iter().map(|step| step.differences.len()).sum();
    if !found.is_empty() {
        let text = cases::file_for_job(&super::replay::relative(job_file, path)?, &found);
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    print(&format!(
        "{} of the {shown} differences shown are saved in {}\n",
        found.len(),
        path.display()
    ))
}

fn conclude(steps: &[Step<'_>]) -> Result<()> {
    let sum =
        |count: fn(&Shadow<'_>) -> u64| steps.iter().map(|step| count(&step.shadow)).sum::<u64>();
    match (sum(|it| it.differences), sum(|it| it.records)) {
        (0, 0) => {
            bail!("no record came, so nothing was compared\nhelp: give it longer, with `--for`")
        }
        (0, _) => print("the two versions agree\n"),
        (1, _) => bail!("the two versions differ once"),
        (times, _) => bail!("the two versions differ {times} times"),
    }
}

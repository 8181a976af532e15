//! Works out what a sink starts from, given its checkpoint and the files that are there. It changes
//! nothing.

use wasmill_engine::clock::{Clock, SystemClock};
use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::RollingSink;
use super::numbers::{Numbers, Receipt};
use super::partition::file_name;
use super::parts::{Part, Seal};
use super::state::{self, Summary};
use super::targets::{self, Target, real_path};
use super::template::Template;
use crate::FileMode;
use crate::sink::file::refusal;

/// What one subtask of the restored job had yet to publish.
pub struct Restored {
    pub summary: Summary,
    pub parts: Vec<Part>,
}

pub struct Start {
    pub numbers: Numbers,
    pub subtasks: Vec<Restored>,
    /// The files that it overwrites.
    pub obsolete: Vec<String>,
}

pub struct Recovery<'a> {
    pub sink: &'a RollingSink,
    pub template: &'a Template,
    pub target: &'a dyn Target,
    pub format: &'a str,
    pub cx: &'a OpenContext<'a>,
}

impl Recovery<'_> {
    pub fn start(&self) -> Result<Start> {
        let cx = self.cx;
        let mut subtasks = Vec::new();
        for (state, handles) in cx.restored.iter().zip(&cx.restored_output) {
            let (summary, parts) = state::load(state, handles, cx.storage)
                .map_err(|why| refusal(cx, format!("its saved state is unreadable: {why}")))?;
            subtasks.push(Restored { summary, parts });
        }
        // The last subtask to pass the barrier has seen every number that was taken at it.
        let last = subtasks.iter().map(|it| &it.summary).max_by_key(|it| it.next);
        let Some(saved) = last.cloned() else { return self.fresh() };

        let receipt = Receipt::new(cx);
        let published = receipt.as_ref().map_or(Ok(0), |receipt| receipt.read(saved.series));
        let published = published.map_err(self.unreadable("the checkpoint folder"))?;
        for Restored { parts, .. } in &mut subtasks {
            parts.retain(|part| part.seal.as_ref().is_none_or(|seal| seal.number >= published));
        }
        if !self.is_same_path(&saved.path) {
            self.check_complete(&saved, &subtasks, "`path`")?;
            tracing::info!("step `{}` now writes {}", cx.step, self.sink.file.name);
            return self.fresh();
        } else if saved.format != self.format {
            self.check_complete(&saved, &subtasks, "`format`")?;
            subtasks.clear();
        }
        if self.template.rolls() {
            self.check_not_ahead(saved.next, published)?;
        } else if saved.lacks_rows || subtasks.is_empty() {
            let why = format!("it cannot add to {}, which was written whole", saved.path);
            return Err(cx.cannot_resume(why, Some("write to another `path`")));
        }
        let parts = subtasks.iter().flat_map(|it| &it.parts);
        let unpublished = parts.filter_map(|part| Some(part.seal.as_ref()?.number)).collect();
        let (series, next) = (saved.series, saved.next.max(published));
        let numbers = Numbers { series, next, unpublished, receipt };
        Ok(Start { numbers, subtasks, obsolete: Vec::new() })
    }

    fn fresh(&self) -> Result<Start> {
        let (mode, mut obsolete, mut last) = (self.sink.file.mode, Vec::new(), None);
        if let Some(name) = self.template.only_name() {
            let exists = self.target.exists(name).map_err(self.unreadable(&self.target.show(name)));
            if exists? && mode == FileMode::Create {
                let help = "remove it, or set `mode = \"overwrite\"`";
                let why = format!("{} exists already\nhelp: {help}", self.target.show(name));
                return Err(refusal(self.cx, why));
            }
        } else {
            self.for_each_file(|number, name| match mode {
                FileMode::Overwrite => obsolete.push(name.to_owned()),
                _ => last = last.take().max(Some((number, name.to_owned()))),
            })?;
        }
        if let (Some((_, name)), FileMode::Create) = (&last, mode) {
            let help = "remove the files, or set `mode = \"overwrite\"` or `mode = \"append\"`";
            let why = format!("{} exists already\nhelp: {help}", self.target.show(name));
            return Err(refusal(self.cx, why));
        }
        let numbers = Numbers {
            series: SystemClock.epoch_micros() as u64,
            next: last.map_or(0, |(number, _)| number + 1),
            unpublished: Default::default(),
            receipt: Receipt::new(self.cx),
        };
        Ok(Start { numbers, subtasks: Vec::new(), obsolete })
    }

    fn is_same_path(&self, saved: &str) -> bool {
        let (base, name) = (&self.sink.file.base, &self.sink.file.name);
        real_path(base, saved) == real_path(base, name)
    }

    /// Refuses a change of `what` while the earlier setting has rows that are in no file.
    fn check_complete(&self, saved: &Summary, subtasks: &[Restored], what: &str) -> Result {
        let template = Template::parse(&saved.path).map_err(|why| refusal(self.cx, why))?;
        let target = targets::open(&self.sink.file.base, &template.root, false);
        let target = target.map_err(self.unreadable(&saved.path))?;
        for Restored { summary, parts } in subtasks {
            for part in parts {
                let is_written = match &part.seal {
                    Some(Seal { number, .. }) => target
                        .exists(&file_name(&part.partition, *number))
                        .map_err(self.unreadable(&saved.path))?,
                    None => !template.rolls() && !summary.is_stale,
                };
                if !is_written {
                    let why = format!("it has another {what}, and rows for {} wait", saved.path);
                    let remedy = format!("change {what} back until the job has run and stopped");
                    return Err(self.cx.cannot_resume(why, Some(&remedy)));
                }
            }
        }
        Ok(())
    }

    /// Refuses to repeat the rows of files that came after the checkpoint.
    fn check_not_ahead(&self, next: u64, published: u64) -> Result {
        let mut ahead = None;
        self.for_each_file(|number, name| {
            if number >= next {
                ahead = Some(self.target.show(name));
            }
        })?;
        if let Some(file) = ahead {
            let why = format!("{file} came after the checkpoint, so its rows would repeat");
            let remedy = format!("remove the files from number {next} on, write to another `path`");
            return Err(self.cx.cannot_resume(why, Some(&remedy)));
        } else if published > next {
            tracing::warn!(
                "step `{}`: the rows of files {next} to {}, which are gone, are written again",
                self.cx.step,
                published - 1
            );
        }
        Ok(())
    }

    fn for_each_file(&self, mut visit: impl FnMut(u64, &str)) -> Result {
        let listed = self.target.list(self.template.depth(), &mut |name| {
            if let Some(number) = self.template.number_of(name) {
                visit(number, name);
            }
        });
        listed.map_err(self.unreadable(&self.target.show("")))
    }

    fn unreadable(&self, what: &str) -> impl FnOnce(std::io::Error) -> Error + use<> {
        Error::io(format!("step `{}`: cannot look at {what}", self.cx.step))
    }
}

//! The file source that does not end. One subtask reads all files, the oldest first, so that a
//! rotated file comes before its successor and no finished file holds a watermark back.

mod copies;
mod names;
mod print;
mod reader;
mod search;
mod survey;
mod trail;
mod watcher;

use std::path::{Path, PathBuf};

use reader::{FollowReader, Saved};
use tokio::sync::mpsc;
use trail::Trail;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{OpenContext, Source, SourceReader, Traits};
use wasmill_engine::{Error, Result};
use watcher::Watcher;

use super::{by_endings, is_pipe, listing};
use crate::source::feed::{QUEUED_CHUNKS, spawn_async};
use crate::source::roster::Roster;
use crate::{Format, Reading};

/// Records from files as they grow, appear and are rotated.
#[derive(Debug)]
pub struct FollowSource {
    base: PathBuf,
    path: String,
    /// Or why the files' endings do not settle it.
    format: Result<Format, String>,
    is_format_set: bool,
    settings: Reading,
}

impl FollowSource {
    /// Follows `path`, which is relative to `base`. Without a `format`, the files' endings decide.
    pub fn new(base: &Path, path: &str, format: Option<Format>, settings: Reading) -> Self {
        let guess =
            || by_endings(path, &listing::list_for_now(base, path)?.files, names::format_of);
        FollowSource {
            base: base.to_owned(),
            path: path.to_owned(),
            format: format.map_or_else(guess, Ok),
            is_format_set: format.is_some(),
            settings,
        }
    }
}

impl Source for FollowSource {
    fn traits(&self) -> Traits {
        let target = self.path.clone();
        Traits { kind: "file", target, single: true, exactly_once: true, ..Traits::default() }
    }

    fn value_type(&self) -> ValueType {
        self.format.clone().unwrap_or_default().value_type()
    }

    fn check(&self, outputs: &[PathBuf]) -> Result<(), (&'static str, String)> {
        let (path, literal) = (&self.path, self.base.join(&self.path));
        let listing = listing::list_for_now(&self.base, path).map_err(|why| ("path", why))?;
        let is_written = |own| listing::identities(outputs).any(|output| output == own);
        // Neither need exist yet.
        let is_literal =
            |output| std::path::absolute(output).ok() == std::path::absolute(&literal).ok();
        if is_pipe(&literal) {
            return Err((
                "follow",
                format!("{path} is a pipe or a device, which needs no `follow`"),
            ));
        } else if outputs.iter().any(is_literal)
            || listing::identities(std::slice::from_ref(&literal)).any(is_written)
        {
            return Err(("path", format!("the job would write {path} while it reads it")));
        } else if listing.without(outputs).is_empty() {
            tracing::info!("{path} has no file yet, and is waited for");
        }
        self.settings.check(self.format.clone().map_err(|why| ("path", why))?)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let format = self.format.clone().map_err(refuse)?;
        let roster = Roster::new(&self.path, format, &self.settings, cx);
        if cx.ended {
            return Ok(vec![Box::new(FollowReader::new(roster, Vec::new(), None))]);
        }
        let saved = cx.restored.first().map(|bytes| serde_json::from_slice::<Saved>(bytes));
        let saved = saved.transpose().map_err(|_| {
            refuse("the checkpoint read it without `follow`; start anew with `--fresh`".into())
        })?;
        let assumed = (!self.is_format_set).then_some(format);
        let mut watcher = Watcher::new(self.base.clone(), self.path.clone(), assumed, cx);
        let restored = saved.unwrap_or_default().followed.into_iter().map(|from| {
            let path = self.base.join(&from.file.name);
            (watcher.add(Trail::restored(from.file.clone(), path, from.bookmark())), from)
        });
        let (restored, (sender, news)) = (restored.collect(), mpsc::channel(QUEUED_CHUNKS));
        spawn_async(cx.step, watcher.run(sender))?;
        Ok(vec![Box::new(FollowReader::new(roster, restored, Some(news)))])
    }
}

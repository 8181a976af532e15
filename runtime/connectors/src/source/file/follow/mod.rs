//! The file source that does not end. One subtask reads all files, each as a partition.
//!
//! A [`Watcher`] on a thread of its own scans the files, follows each one's content through
//! rotations, and reads it. The task's [`FollowReader`] decodes what it is sent, and checkpoints.

mod archive;
mod catch_up;
mod content;
mod copies;
mod fingerprint;
mod folder;
mod followed;
mod generations;
mod names;
mod padding;
mod quiet;
mod reader;
mod replay;
mod scan;
mod schedule;
mod search;
mod state;
mod tailed;
mod watcher;
mod writers;

use std::path::{Path, PathBuf};

use reader::FollowReader;
use state::{Position, Saved};
use tailed::TailedFile;
use tokio::sync::mpsc;
use wasmill_engine::connector::{Check, OpenContext, Source, SourceReader, SourceSpec};
use wasmill_engine::{Error, Result};
use watcher::Watcher;

use super::{by_endings, is_pipe, listing};
use crate::source::feed::{QUEUED_CHUNKS, spawn_async};
use crate::source::origins::OriginRegistry;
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
    allows_loss: bool,
}

impl FollowSource {
    /// Follows `path`, which is relative to `base`. Without a `format`, the files' endings decide.
    pub fn new(base: &Path, path: &str, format: Option<Format>, settings: Reading) -> Self {
        let guess = || {
            let mut files = listing::list_for_now(base, path)?.files;
            files.retain(|file| !names::is_temporary(&file.name, path));
            by_endings(path, &files, names::format_of)
        };
        FollowSource {
            base: base.to_owned(),
            path: path.to_owned(),
            format: format.map_or_else(guess, Ok),
            is_format_set: format.is_some(),
            settings,
            allows_loss: false,
        }
    }

    /// Says whether it warns and goes on, and does not fail, when unread lines are gone.
    pub fn allow_loss(self, allows_loss: bool) -> Self {
        FollowSource { allows_loss, ..self }
    }
}

impl Source for FollowSource {
    fn spec(&self) -> SourceSpec {
        let value_type = self.format.clone().unwrap_or_default().value_type();
        SourceSpec {
            single: true,
            replayable: true,
            partitioned: true,
            catches_up: true,
            csv: self.format == Ok(Format::Csv),
            ..SourceSpec::new("file", &self.path, value_type)
        }
    }

    fn check(&self, outputs: &[PathBuf]) -> Check {
        let (path, literal) = (&self.path, self.base.join(&self.path));
        if crate::s3::is_url(path) {
            return Err((
                "follow",
                "`follow` cannot watch S3; without it, the job reads what is there".into(),
            ));
        }
        let listing = listing::list_for_now(&self.base, path).map_err(|why| ("path", why))?;
        let is_written = |own| listing::identities(outputs).any(|output| output == own);
        // Neither need exist yet.
        let is_literal =
            |output| std::path::absolute(output).ok() == std::path::absolute(&literal).ok();
        if self.format == Ok(Format::Parquet) {
            return Err(("follow", "`follow` cannot read Parquet, whose files do not grow".into()));
        } else if is_pipe(&literal) {
            return Err((
                "follow",
                format!("{path} is a pipe or a device, which needs no `follow`"),
            ));
        } else if outputs.iter().any(is_literal)
            || listing::identities(std::slice::from_ref(&literal)).any(is_written)
        {
            return Err(("path", format!("the job would write {path} while it reads it")));
        } else if listing.without(outputs).is_empty() {
            tracing::info!("{path} has no file yet");
        }
        self.settings.check(self.format.clone().map_err(|why| ("path", why))?)
    }

    fn check_replay(&self, step: &str, from: &[&[u8]], to: &[&[u8]]) -> Result {
        // A state that is not of this source is refused when it is opened.
        let files = |saved| Saved::parse(saved).ok().flatten().unwrap_or_default().followed;
        replay::check(Watcher::of(self, step), &files(from), &files(to))
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let format = self.format.clone().map_err(refuse)?;
        let registry = OriginRegistry::new(&self.path, format, &self.settings, cx);
        if cx.ended {
            return Ok(vec![Box::new(FollowReader::new(registry, Vec::new(), None))]);
        }
        let saved = Saved::parse(&cx.restored)
            .map_err(|_| cx.cannot_resume("the checkpoint read it without `follow`", None))?;
        let assumed = (!self.is_format_set).then_some(format);
        let mut watcher = Watcher::new(self, assumed, cx);
        let known = match saved {
            Some(Saved { followed }) => {
                let restore = |from| (watcher.add(TailedFile::restored(&self.base, &from)), from);
                let known = followed.into_iter().map(restore).collect();
                if cx.until_caught_up {
                    // So that the run's end is settled before its first checkpoint.
                    watcher.scan()?;
                }
                known
            }
            // So that the job's first checkpoint knows the files, if they are rotated after a crash.
            None if cx.checkpointing => {
                watcher.scan()?;
                let unread = |file: &TailedFile| Position {
                    file: file.state.clone(),
                    ..Position::default()
                };
                watcher.files.iter().map(|(id, file)| (*id, unread(file))).collect()
            }
            None => Vec::new(),
        };
        let (sender, updates) = mpsc::channel(QUEUED_CHUNKS);
        spawn_async(cx.step, watcher.run(sender))?;
        Ok(vec![Box::new(FollowReader::new(registry, known, Some(updates)))])
    }
}

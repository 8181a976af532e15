//! The file sink. With checkpoints it is exactly-once: bytes are staged in a checkpoint with their
//! offset, and appended only when that checkpoint is durable.

mod output;
mod recovery;
mod rewind;
mod rows;
mod writer;
mod written;

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use output::{Options, OutputFile};
use parking_lot::Mutex;
use recovery::{Commit, Saved};
use wasmill_engine::connector::{Check, OpenContext, Sink, SinkSpec, SinkWriter};
use wasmill_engine::{Error, Result};
use writer::{FileWriter, Leftover};

use super::WriterThread;
use super::staging::{StagedOutput, Stager};
use crate::format::{Encoder, SAMPLE, ending};
use crate::{Encoding, Format, Writing};

/// What a fresh start does with a file that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileMode {
    /// Refuses to start.
    #[default]
    Create,
    /// Empties it.
    Overwrite,
    /// Adds to it.
    Append,
}

/// Lines in a file.
#[derive(Clone, Debug)]
pub struct FileSink {
    pub(super) name: String,
    pub(super) base: PathBuf,
    pub(super) path: PathBuf,
    pub(super) mode: FileMode,
    pub(super) encoding: Encoding,
    pub(super) settings: Writing,
    pub(super) allows_folder: bool,
}

impl FileSink {
    /// Writes `path`, which is relative to `base`. Without a `format`, its ending decides.
    pub fn new(
        base: &Path,
        path: &str,
        mode: FileMode,
        format: Option<Format>,
        envelope: bool,
        mut settings: Writing,
    ) -> Self {
        let encoding =
            Encoding { format: format.unwrap_or_else(|| Format::of_path(path)), envelope };
        if encoding.format == Format::Csv {
            // Without the mark, Excel reads UTF-8 as the system's code page.
            settings.bom = settings.bom.or(Some(true));
            settings.delimiter = settings.delimiter.or((ending(path).0 == "tsv").then_some('\t'));
        }
        let (name, path) = (path.to_owned(), base.join(path));
        FileSink {
            name,
            base: base.to_owned(),
            path,
            mode,
            encoding,
            settings,
            allows_folder: false,
        }
    }

    /// Says whether its `path` may name a folder, as it does on Flink.
    pub fn allow_folder(self, allows_folder: bool) -> Self {
        FileSink { allows_folder, ..self }
    }

    /// An encoder that goes on after what the file begins with, which is `head` and then `tail`.
    fn encoder(&self, cx: &OpenContext<'_>, head: &[u8], tail: &[u8]) -> io::Result<Encoder> {
        let mut encoder = Encoder::new(self.encoding, &self.settings, cx.zone, cx.resumed);
        if let Encoder::Table(table) = &mut encoder {
            let head: Vec<_> = head.iter().chain(tail).take(SAMPLE).copied().collect();
            table.continue_file(&head, head.len() < SAMPLE).map_err(|why| {
                io::Error::other(format!(
                    "{why}\nhelp: rows can be added only to UTF-8 CSV that begins with its header"
                ))
            })?;
        }
        Ok(encoder)
    }

    /// Whether the path is a device or a pipe, which has no length to check.
    pub(super) fn is_special(&self) -> bool {
        self.path.metadata().is_ok_and(|meta| !meta.is_file())
    }

    fn is_csv(&self) -> bool {
        self.encoding.format == Format::Csv
    }

    /// What the checkpoint staged for this very file, or else what an earlier `path` lacks.
    fn restored(&self, cx: &OpenContext<'_>) -> Result<(Option<Commit>, Option<Leftover>)> {
        if cx.restored.is_empty() {
            return Ok((None, None));
        }
        let (state, staged) = StagedOutput::restore(cx, 0);
        let Saved { path: name, end } = serde_json::from_slice(state)
            .map_err(|why| refusal(cx, format!("its saved state is unreadable: {why}")))?;
        let commit = Commit { end, staged };
        let path = self.base.join(&name);
        if resolved(&path) == resolved(&self.path) {
            return Ok((Some(commit), None));
        }
        let change = format!("step `{}` now writes {}", cx.step, self.name);
        let length = path.metadata().map_or(0, |meta| meta.len());
        let doing = cannot_complete(cx, &path);
        match commit.delivered(&path).map_err(Error::io(&doing))? {
            Ok(len) if len < commit.staged.len() && path.is_file() => {
                tracing::info!("{change}, once it has completed {name} up to the checkpoint");
                let options = Options { syncs: true, is_shared: false, truncates: false };
                let file = OutputFile::open(&path, false, options).map_err(Error::io(&doing))?;
                let output = commit.staged.skip(len);
                return Ok((None, Some(Leftover { file, output, doing })));
            }
            _ if commit.staged.is_empty() || length >= commit.length() => {
                tracing::info!("{change}")
            }
            _ => tracing::warn!(
                "{change}; {name} is not as the job left it, and had all output up to the \
                 checkpoint if it was at least {} bytes long",
                commit.length()
            ),
        }
        Ok((None, None))
    }

    /// What a start writes at once, if anything: it is how a restored `commit` is finished.
    fn first_write(
        &self,
        file: &OutputFile,
        commit: Option<&Commit>,
        cx: &OpenContext<'_>,
    ) -> Result<Option<StagedOutput>> {
        let (path, nothing) = (self.path.display(), StagedOutput::empty(cx.storage));
        match (commit, self.mode) {
            (Some(commit), _) => {
                let missing = commit.missing(&self.path, self.is_csv(), cx.outputs);
                let missing = missing.map_err(Error::io(cannot_complete(cx, &self.path)))?;
                missing.map(Some).map_err(|problem| {
                    let remedy = "put the file back as the job left it, write to another `path`";
                    cx.cannot_resume(format!("{path} {problem}"), Some(remedy))
                })
            }
            (None, FileMode::Create) if file.exists() => Err(refusal(
                cx,
                format!(
                    "{path} exists already\n\
                 help: remove it, or set `mode = \"overwrite\"` or `mode = \"append\"`"
                ),
            )),
            (None, FileMode::Overwrite) if file.exists() => Ok(Some(nothing)),
            // With checkpoints a new file waits for the first, or a crash before that would leave
            // a file that the next run refuses.
            (None, _) => Ok((!cx.checkpointing).then_some(nothing)),
        }
    }

    /// Writes to a pipe or a device, which it opens at the first write.
    fn special_writer(&self) -> impl FnMut(&StagedOutput) -> io::Result<()> + use<> {
        let (path, mut opened) = (self.path.clone(), None);
        move |output| {
            let file = match &mut opened {
                Some(file) => file,
                None => opened.insert(OpenOptions::new().append(true).open(&path)?),
            };
            match output.as_bytes() {
                Some(bytes) => file.write_all(bytes),
                None => io::copy(&mut output.reader(), file).map(drop),
            }
        }
    }
}

fn cannot_complete(cx: &OpenContext<'_>, path: &Path) -> String {
    format!("step `{}`: cannot complete {}", cx.step, path.display())
}

pub(super) fn refusal(cx: &OpenContext<'_>, why: String) -> Error {
    Error::Refused(format!("step `{}`: {why}", cx.step))
}

/// One spelling for each file, which need not exist yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let by_parent = || Some(resolved(path.parent()?).join(path.file_name()?));
    let absolute = || std::path::absolute(Path::new(".").join(path)).unwrap_or_default();
    Path::new(".").join(path).canonicalize().ok().or_else(by_parent).unwrap_or_else(absolute)
}

impl Sink for FileSink {
    fn spec(&self) -> SinkSpec {
        let regular = !self.is_special();
        SinkSpec {
            single: true,
            exactly_once: regular,
            rewinds: regular,
            file: regular.then(|| resolved(&self.path).into()),
            ..SinkSpec::new("file", &self.name)
        }
    }

    fn check(&self) -> Check {
        // Only a job for Flink gets here with such a path.
        if ending(&self.name).1 || self.name.contains(['{', '}']) {
            let why = "a `path` with patterns or compression has no equal on Flink";
            return Err(("path", why.into()));
        }
        self.encoding.check(&self.settings)?;
        let is_folder = self.name.ends_with('/') || self.path.is_dir();
        if self.name.is_empty() || (is_folder && !self.allows_folder) {
            return Err(("path", "`path` must name a file".into()));
        }
        Ok(())
    }

    fn rewind(&self, cx: &OpenContext<'_>, is_trial: bool) -> Result {
        self.cut_back(cx, is_trial)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SinkWriter>>> {
        let doing = format!("step `{}`: cannot write {}", cx.step, self.path.display());
        let (commit, leftover) = self.restored(cx)?;
        let (mut encoded, mut head, mut shared) = (Vec::new(), Vec::new(), None);
        let first_write = if self.is_special() {
            Some(commit.map_or_else(|| StagedOutput::empty(cx.storage), |commit| commit.staged))
        } else {
            let options = Options {
                syncs: cx.checkpointing,
                is_shared: self.mode == FileMode::Append && !cx.checkpointing,
                truncates: self.mode == FileMode::Overwrite && commit.is_none(),
            };
            let file =
                OutputFile::open(&self.path, self.is_csv(), options).map_err(Error::io(&doing))?;
            let first_write = self.first_write(&file, commit.as_ref(), cx);
            if commit.is_none() && file.written.is_inside_line() {
                encoded.push(b'\n');
            }
            head.extend_from_slice(file.written.head());
            shared = Some(Arc::new(Mutex::new(file)));
            first_write?
        };
        let tail = first_write.as_ref().map_or(Ok(Vec::new()), |it| it.head(SAMPLE as u64));
        let encoder = tail.and_then(|tail| self.encoder(cx, &head, &tail));
        let mut encoder = encoder.map_err(Error::io(&doing))?;
        encoder.begin(&mut encoded);

        let (file, mut write_special, writing) =
            (shared.clone(), self.special_writer(), doing.clone());
        let writer_thread = WriterThread::spawn(cx.step, move |output| {
            let result = match &file {
                Some(file) => file.lock().append(&output),
                None => write_special(&output),
            };
            result.map_err(Error::io(&writing))
        })?;
        Ok(vec![Box::new(FileWriter {
            name: self.name.clone(),
            doing,
            encoder,
            writer_thread,
            // A pipe cannot say what it has had, so a resume would repeat all that was staged.
            stager: Stager::new(cx).filter(|_| shared.is_some()),
            storage: cx.storage.clone(),
            file: shared,
            leftover,
            first_write,
            encoded,
            has_begun: false,
            is_flushing: false,
        })])
    }
}

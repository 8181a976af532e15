//! The file source: a file, a folder or a glob, in splits that the subtasks share.

mod follow;
mod listing;
mod own;
mod reader;
mod splits;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use follow::FollowSource;
use listing::{InputFile, Listing};
use reader::FileReader;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{OpenContext, Source, SourceReader, Traits};
use wasmill_engine::{Error, Result};

use crate::format::{Decoder, SAMPLE};
use crate::{Format, Reading};

/// Records from files.
#[derive(Debug)]
pub struct FileSource {
    base: PathBuf,
    path: String,
    /// Or why the files' endings do not settle it.
    format: Result<Format, String>,
    settings: Reading,
    /// The listing that gave the format, kept for the check. The start takes its own, since a
    /// program may start a job long after it has built it.
    listed: Mutex<Option<Result<Listing, String>>>,
}

/// The one format that the endings of `files` suggest, or that of `path` if all are empty.
fn by_endings(
    path: &str,
    files: &[InputFile],
    format_of: fn(&str) -> Format,
) -> Result<Format, String> {
    let mut files = files.iter().filter(|file| file.size != Some(0));
    let first = files.next().map_or(path, |file| &file.name);
    let format = format_of(first);
    match files.find(|file| format_of(&file.name) != format) {
        None => Ok(format),
        Some(InputFile { name, .. }) => Err(format!(
            "{first} and {name} seem to differ in format; set `format`, or narrow `path`"
        )),
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
}

impl FileSource {
    /// Reads `path`, which is relative to `base`. Without a `format`, the files' endings decide.
    pub fn new(base: &Path, path: &str, format: Option<Format>, settings: Reading) -> Self {
        let listed = format.is_none().then(|| listing::list(base, path));
        let files = listed.iter().flatten().next().map_or(&[][..], |listing| &listing.files);
        FileSource {
            base: base.to_owned(),
            path: path.to_owned(),
            format: format.map_or_else(|| by_endings(path, files, Format::of_path), Ok),
            settings,
            listed: Mutex::new(listed),
        }
    }

    /// Its format, and its files as they are now: each one's name in messages, and its path.
    pub fn files(&self) -> Result<(Format, Vec<(String, PathBuf)>), String> {
        let files = listing::list(&self.base, &self.path)?.files.into_iter();
        Ok((self.format.clone()?, files.map(|file| (file.name, file.path)).collect()))
    }

    /// Whether a reader can begin at any line of `file`. One that cannot be read fails later.
    fn can_cut(&self, file: &InputFile, format: Format) -> bool {
        let mut head = Vec::new();
        let read = File::open(&file.path)
            .and_then(|file| file.take(2 * SAMPLE as u64).read_to_end(&mut head));
        read.is_ok() && Decoder::can_cut(format, &self.settings, head)
    }
}

impl Source for FileSource {
    fn traits(&self) -> Traits {
        let regular = !is_pipe(&self.base.join(&self.path));
        Traits {
            kind: "file",
            target: self.path.clone(),
            exactly_once: regular,
            bounded_files: regular,
            ..Traits::default()
        }
    }

    fn value_type(&self) -> ValueType {
        self.format.clone().unwrap_or_default().value_type()
    }

    fn check(&self, outputs: &[PathBuf]) -> Result<(), (&'static str, String)> {
        let listed = self.listed.lock().ok().and_then(|mut listed| listed.take());
        let listing = listed
            .unwrap_or_else(|| listing::list(&self.base, &self.path))
            .map_err(|why| ("path", why))?;
        for link in &listing.dangling {
            tracing::warn!("{} is a link to nothing, and is skipped", link.display());
        }
        let (all, kept) = (listing.files.len(), listing.without(outputs).len());
        let is_folder = self.base.join(&self.path).is_dir();
        if kept == 0 && all > 0 && !is_folder {
            return Err(("path", format!("the job would write {} while it reads it", self.path)));
        } else if kept == 0 {
            tracing::warn!("the folder {} has no files to read", self.path);
        } else if kept < all {
            tracing::info!("{} has a file that the job writes, which is not read", self.path);
        }
        self.settings.check(self.format.clone().map_err(|why| ("path", why))?)
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let (format, mut files) = (self.format.clone().map_err(refuse)?, Vec::new());
        if !cx.ended {
            files = listing::list(&self.base, &self.path).map_err(refuse)?.without(cx.outputs);
        }
        if cx.checkpointing || !cx.restored.is_empty() {
            files.iter_mut().try_for_each(InputFile::add_hash).map_err(refuse)?;
        }
        let shares =
            splits::share_out(&files, |file| self.can_cut(file, format), cx).map_err(refuse)?;
        let files = Arc::<[_]>::from(files);
        let reader = |(subtask, splits)| -> Result<Box<dyn SourceReader>> {
            Ok(Box::new(FileReader::new(
                files.clone(),
                splits,
                subtask == 0,
                format,
                &self.settings,
                cx,
            )?))
        };
        shares.into_iter().enumerate().map(reader).collect()
    }
}

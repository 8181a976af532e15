//! The file source: a file, a folder or a glob, in splits that the subtasks share.

mod assigned;
mod content;
mod follow;
mod listing;
mod long_rows;
mod objects;
mod own;
mod parquet;
mod reader;
mod splits;
pub mod stdin;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use content::Content;
pub use follow::FollowSource;
use listing::{InputFile, Listing};
use long_rows::LongRows;
use parking_lot::Mutex;
use reader::FileReader;
use splits::Split;
use wasmill_engine::connector::{Check, OpenContext, Source, SourceReader, SourceSpec};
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
    let has_parquet = files.iter().any(|file| format_of(&file.name) == Format::Parquet);
    let mut files = files.iter().filter(|file| match has_parquet {
        true => parquet::is_data(file, path),
        false => file.size != Some(0),
    });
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

    /// The same for a job that will not run. It asks no server, so there the ending of `path` decides.
    pub fn offline(base: &Path, path: &str, format: Option<Format>, settings: Reading) -> Self {
        if !crate::s3::is_url(path) {
            return FileSource::new(base, path, format, settings);
        }
        let format = format.unwrap_or_else(|| Format::of_path(path));
        let listed = Mutex::new(Some(Err(format!("{path} has not been listed"))));
        FileSource { listed, ..FileSource::new(base, path, Some(format), settings) }
    }

    /// Its format, and its files as they are now: each one's name in messages, and its path.
    pub fn files(&self) -> Result<(Format, Vec<(String, PathBuf)>), String> {
        let files = listing::list(&self.base, &self.path)?.files.into_iter();
        Ok((self.format.clone()?, files.map(|file| (file.name, file.path)).collect()))
    }
}

/// Whether a reader can begin at any line of `file`. One that cannot be read fails later.
fn can_cut(file: &InputFile, format: Format, settings: &Reading) -> bool {
    let mut head = Vec::new();
    let read = Content::open(file)
        .and_then(|content| content.scan(0..2 * SAMPLE as u64, |bytes| head.extend(bytes)));
    read.is_ok() && Decoder::can_cut(format, settings, head)
}

/// Shares `files` out, and gives each subtask its reader.
fn readers(
    mut files: Vec<InputFile>,
    format: Format,
    settings: &Reading,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SourceReader>>> {
    let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
    let for_resume = cx.checkpointing || !cx.restored.is_empty();
    files.iter_mut().try_for_each(|file| file.add_hashes(for_resume)).map_err(refuse)?;
    if format == Format::Parquet {
        let shares = splits::share_out(&files, |_, _| true, cx)?;
        return parquet::readers(files.into(), shares, cx);
    }
    let can_cut = |file: &_, split: &Split| split.done.is_none() && can_cut(file, format, settings);
    let shares = splits::share_out(&files, can_cut, cx)?;
    let (files, long_rows) = (Arc::<[_]>::from(files), LongRows::new());
    let reader = |(subtask, splits)| -> Result<Box<dyn SourceReader>> {
        let (files, long_rows) = (files.clone(), long_rows.share());
        Ok(Box::new(FileReader::new(files, splits, subtask, long_rows, format, settings, cx)?))
    };
    shares.into_iter().enumerate().map(reader).collect()
}

impl FileSource {
    fn size(&self) -> Option<u64> {
        let mut listed = self.listed.lock();
        let listing = listed.get_or_insert_with(|| listing::list(&self.base, &self.path));
        listing.as_ref().ok()?.files.iter().map(|file| file.size).sum()
    }
}

impl Source for FileSource {
    fn spec(&self) -> SourceSpec {
        let path = self.base.join(&self.path);
        let regular = !is_pipe(&path);
        let value_type = self.format.clone().unwrap_or_default().value_type();
        SourceSpec {
            replayable: regular,
            bounded_files: regular,
            size: self.size().filter(|_| regular),
            partitioned: regular && !path.is_file(),
            csv: self.format == Ok(Format::Csv),
            ..SourceSpec::new("file", &self.path, value_type)
        }
    }

    fn check(&self, outputs: &[PathBuf]) -> Check {
        let listed = self.listed.lock().take();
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
        self.settings.check_for_files(self.format.clone().map_err(|why| ("path", why))?)
    }

    fn column_types(&self) -> Vec<(String, String)> {
        let listing =
            (self.format == Ok(Format::Parquet)).then(|| listing::list(&self.base, &self.path));
        let files = listing.and_then(Result::ok).unwrap_or_default().files;
        let first = files.into_iter().find(|file| parquet::is_data(file, &self.path));
        first.and_then(parquet::column_types).unwrap_or_default()
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let (format, mut files) = (self.format.clone().map_err(refuse)?, Vec::new());
        if !cx.ended {
            files = listing::list(&self.base, &self.path).map_err(refuse)?.without(cx.outputs);
        }
        files.retain(|file| format != Format::Parquet || parquet::is_data(file, &self.path));
        readers(files, format, &self.settings, cx)
    }
}

//! The file source: a file, a folder or a glob, in splits that the subtasks share.

mod listing;
mod reader;
mod splits;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use listing::InputFile;
use reader::FileReader;
use wasmill_abi::ValueType;
use wasmill_engine::connector::{OpenContext, Source, SourceReader, Traits};
use wasmill_engine::{Error, Result};

use crate::Format;

/// Lines from files.
#[derive(Clone, Debug)]
pub struct FileSource {
    base: PathBuf,
    path: String,
    /// Or why the files' endings do not settle it.
    format: Result<Format, String>,
}

impl FileSource {
    /// Reads `path`, which is relative to `base`. Without a `format`, the files' endings decide.
    pub fn new(base: &Path, path: &str, format: Option<Format>) -> Self {
        let by_endings = || {
            let files = listing::list(base, path, &[]).unwrap_or_default();
            let mut files = files.iter().filter(|file| file.size != Some(0));
            let first = files.next().map_or(path, |file| &file.name);
            let format = Format::of_path(first)?;
            match files.find(|file| Format::of_path(&file.name) != Ok(format)) {
                None => Ok(format),
                Some(InputFile { name, .. }) => Err(format!(
                    "{first} and {name} seem to differ in format; set `format`, or narrow `path`"
                )),
            }
        };
        FileSource {
            base: base.to_owned(),
            path: path.to_owned(),
            format: format.map_or_else(by_endings, Ok),
        }
    }

    fn is_pipe(&self) -> bool {
        self.base.join(&self.path).metadata().is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
    }
}

impl Source for FileSource {
    fn traits(&self) -> Traits {
        let regular = !self.is_pipe();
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
        let list =
            |outputs| listing::list(&self.base, &self.path, outputs).map_err(|why| ("path", why));
        let (all, kept) = (list(&[])?, list(outputs)?);
        let is_folder = self.base.join(&self.path).is_dir();
        if kept.is_empty() && !all.is_empty() && !is_folder {
            return Err(("path", format!("the job would write {} while it reads it", self.path)));
        } else if kept.is_empty() {
            tracing::warn!("the folder {} has no files to read", self.path);
        } else if kept.len() < all.len() {
            tracing::info!("{} has a file that the job writes, which is not read", self.path);
        }
        self.format.clone().map(drop).map_err(|why| ("path", why))
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let (format, mut files) = (self.format.clone().map_err(refuse)?, Vec::new());
        if !cx.ended {
            files = listing::list(&self.base, &self.path, cx.outputs).map_err(refuse)?;
        }
        if cx.checkpointing || !cx.restored.is_empty() {
            files.iter_mut().try_for_each(InputFile::add_hash).map_err(refuse)?;
        }
        let shares = splits::share_out(&files, cx).map_err(refuse)?;
        let files = Arc::<[_]>::from(files);
        let reader = |(subtask, splits)| -> Result<Box<dyn SourceReader>> {
            Ok(Box::new(FileReader::new(files.clone(), splits, subtask == 0, format, cx)?))
        };
        shares.into_iter().enumerate().map(reader).collect()
    }
}

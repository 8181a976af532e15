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

use crate::{Format, resolved};

/// Lines from files.
#[derive(Clone, Debug)]
pub struct FileSource {
    base: PathBuf,
    path: String,
    format: Format,
}

impl FileSource {
    /// Reads `path`, which is relative to `base`. Without a `format`, the files' endings decide.
    pub fn new(base: &Path, path: &str, format: Option<Format>) -> Self {
        let by_endings = || {
            let files = listing::list(base, path, &[]).unwrap_or_default();
            let mut formats = files.iter().map(|file| Format::of_path(&file.path));
            let first = formats.next().unwrap_or(Format::of_path(Path::new(path)));
            if formats.all(|format| format == first) { first } else { Format::Text }
        };
        FileSource {
            base: base.to_owned(),
            path: path.to_owned(),
            format: format.unwrap_or_else(by_endings),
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
        self.format.value_type()
    }

    fn check(&self, outputs: &[PathBuf]) -> Result<(), (&'static str, String)> {
        if !self.is_pipe() && outputs.contains(&resolved(&self.base.join(&self.path))) {
            return Err(("path", format!("the job would write {} while it reads it", self.path)));
        }
        listing::list(&self.base, &self.path, outputs).map(drop).map_err(|why| ("path", why))
    }

    fn open(&self, cx: &OpenContext<'_>) -> Result<Vec<Box<dyn SourceReader>>> {
        let refuse = |why| Error::Refused(format!("step `{}`: {why}", cx.step));
        let mut files = Vec::new();
        if !cx.ended {
            files = listing::list(&self.base, &self.path, cx.outputs).map_err(refuse)?;
        }
        if cx.checkpointing || !cx.restored.is_empty() {
            files.iter_mut().try_for_each(InputFile::add_hash).map_err(refuse)?;
        }
        let shares = splits::share_out(&files, cx).map_err(refuse)?;
        let files = Arc::<[_]>::from(files);
        let reader = |(subtask, splits)| -> Result<Box<dyn SourceReader>> {
            Ok(Box::new(FileReader::new(files.clone(), splits, subtask == 0, self.format, cx)?))
        };
        shares.into_iter().enumerate().map(reader).collect()
    }
}

//! Standard input that is a regular file, and so is read as one.

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::OnceLock;

use wasmill_engine::connector::{OpenContext, SourceReader};
use wasmill_engine::{Error, Result};

use super::listing::InputFile;
use super::splits::Saved;
use crate::{Format, Reading};

/// Standard input, whatever it is.
pub fn file() -> io::Result<File> {
    Ok(File::from(io::stdin().as_fd().try_clone_to_owned()?))
}

/// Those in `/proc` pass for empty files, and must be read as a stream.
fn has_size(meta: &Metadata) -> bool {
    meta.is_file() && meta.len() > 0
}

pub fn is_file() -> bool {
    file().and_then(|file| file.metadata()).is_ok_and(|meta| has_size(&meta))
}

/// What is left of the file. Whoever started the job may have read some of it.
fn rest(checkpointing: bool) -> io::Result<InputFile> {
    let mut file = file()?;
    // An apply or a rewind opens it again.
    static START: OnceLock<u64> = OnceLock::new();
    let (meta, position) = (file.metadata()?, file.stream_position()?);
    let offset = *START.get_or_init(|| position);
    // As reading it would. A job that may be resumed has to find the offset where it was.
    if !checkpointing {
        file.seek(SeekFrom::Start(meta.len()))?;
    }
    let mut input = InputFile::new(Path::new(""), "stdin".into(), &meta);
    input.size = Some(meta.len().saturating_sub(offset));
    input.stdin_offset = Some(offset);
    Ok(input)
}

pub fn open(
    format: Format,
    settings: &Reading,
    cx: &OpenContext<'_>,
) -> Result<Vec<Box<dyn SourceReader>>> {
    let reading = Error::io(format!("step `{}`: cannot read from stdin", cx.step));
    let files = if cx.ended { vec![] } else { vec![rest(cx.checkpointing).map_err(reading)?] };
    super::readers(files, format, settings, cx)
}

/// Refuses to go on with a stream from a checkpoint that is in the middle of a file.
pub fn check_stream(cx: &OpenContext<'_>) -> Result {
    let is_done =
        |state: &&[u8]| serde_json::from_slice(state).is_ok_and(|s: Saved| s.splits.is_empty());
    if cx.ended || cx.restored.iter().all(is_done) {
        return Ok(());
    }
    let why = "stdin was a file at the checkpoint, and the rest of it is unread";
    Err(cx.cannot_resume(why, Some("give the job that file with `<`")))
}

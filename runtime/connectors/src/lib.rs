//! Wasmill's sources, sinks and formats.
//!
//! This crate is internal to Wasmill: its interface may change in any release.

mod format;
mod sink;
mod source;

pub use format::{Encoding, Format};
pub use sink::{DiscardSink, FileMode, FileSink, StdoutSink};
pub use source::{FileSource, Rated, StreamSource};

use std::path::{Path, PathBuf};

/// One spelling for each file, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let by_parent = || Some(resolved(path.parent()?).join(path.file_name()?));
    let absolute = || std::path::absolute(Path::new(".").join(path)).unwrap_or_default();
    Path::new(".").join(path).canonicalize().ok().or_else(by_parent).unwrap_or_else(absolute)
}

//! Tells the files that Wasmill itself keeps from the input that shares their folder.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wasmill_engine::replay::is_module_file;
use wasmill_engine::storage::{LOCK, SCRATCH_PREFIX, is_shared_file};

const REPLAY: &str = ".replay";
/// The endings of such files, and the bytes that they begin with.
const MARKS: [(&str, &[u8]); 2] =
    [(".wmc", b"WASMILL\x1a"), (REPLAY, b"{\n  \"format\": \"wasmill replay\"")];

/// Whether `path`, which `pattern` matches, is a checkpoint, a file beside one, state on disk, or a replay file
/// that the pattern does not ask for.
pub fn is_own(path: &Path, pattern: &str) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if name.ends_with(REPLAY) && pattern.ends_with(REPLAY) {
        return false;
    }
    let is_scratch = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(SCRATCH_PREFIX.as_bytes()))
    };
    is_module_file(name)
        || path.ancestors().any(is_scratch)
        || is_of_store(name) && path.with_file_name(LOCK).exists()
        || MARKS.iter().any(|(ending, mark)| name.ends_with(ending) && may_begin(path, mark))
}

/// Whether a file with this name in a checkpoint folder is Wasmill's own.
pub fn is_of_store(name: &str) -> bool {
    name.ends_with(".wmc")
        || name.ends_with(".wmr")
        || is_shared_file(name)
        || crate::source::http::is_segment(name)
        || [LOCK, "partial.tmp", "finished"].contains(&name)
}

/// True also of a file that has too few bytes to tell, since it may be in the writing, and of one
/// that has just been removed to make room for a newer one.
fn may_begin(path: &Path, mark: &[u8]) -> bool {
    let mut head = Vec::new();
    match File::open(path).and_then(|file| file.take(mark.len() as u64).read_to_end(&mut head)) {
        Ok(_) => mark.starts_with(&head),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}

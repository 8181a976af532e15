//! What a step's state means. Flink saves this with the state, and refuses a restore if it differs.
//! The texts are compared as they are, so their spelling is part of a savepoint's format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use wasmill_engine::plan::{KeyedFunction, Operation, Window};
use xxhash_rust::xxh3::xxh3_64;

/// How much of a file's beginning is hashed. All of a large input would delay the submit.
const HASHED_BYTES: u64 = 1 << 20;

pub type Settings = BTreeMap<String, String>;

/// Those of a keyed step. Its operator checks the kind of function and the state's type itself.
pub fn of_keyed(operation: &Operation, window: Option<&Window>) -> Settings {
    let Operation::Keyed { key_by, function, .. } = operation else { return Settings::new() };
    let field = match function {
        KeyedFunction::Builtin(_, Some(field)) => field,
        _ => "none",
    };
    Settings::from([
        ("key_by".into(), key_by.to_string()),
        ("field".into(), field.into()),
        ("window".into(), window.map_or("none".into(), Window::to_string)),
    ])
}

/// What an input file of `size` bytes is known by.
pub fn of_file(path: &Path, size: u64) -> io::Result<String> {
    let mut head = Vec::new();
    File::open(path)?.take(HASHED_BYTES).read_to_end(&mut head)?;
    Ok(format!("{size} bytes, hash {:016x}", xxh3_64(&head)))
}

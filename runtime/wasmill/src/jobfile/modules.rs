//! `[modules.NAME]`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use wasmill_sandbox::{Limits, Loader, Module, Size};

use super::{Parsed, Table};

const KEYS: &[&str] = &[
    "path",
    "files",
    "memory",
    "timeout",
    "open_timeout",
    "stack",
    "max_output",
    "max_state",
    "max_timers",
    "log_rate",
    "max_size",
    "compile_timeout",
];
const GIB: usize = 1 << 30;

pub fn load_all(
    root: &Table<'_>,
    base: &Path,
    loader: &Loader,
) -> Parsed<BTreeMap<String, Module>> {
    let modules = root.read("modules", |modules| modules.table())?;
    let entries = modules.iter().flat_map(Table::entries);
    entries.map(|entry| Ok((entry.key.to_owned(), load(&entry.table()?, base, loader)?))).collect()
}

fn load(table: &Table<'_>, base: &Path, loader: &Loader) -> Parsed<Module> {
    table.allow(KEYS, "a module")?;
    let mut limits = Limits::default();
    for entry in table.entries() {
        match entry.key {
            "memory" => limits.memory = entry.size(4 * GIB)?,
            "timeout" => limits.timeout = entry.interval()?,
            "open_timeout" => limits.open_timeout = entry.interval()?,
            "stack" => limits.stack = entry.size(Limits::MAX_STACK)?,
            "max_output" => limits.max_output = entry.size(GIB)?,
            "max_state" => limits.max_state = entry.size(GIB)?,
            "max_timers" => limits.max_timers = entry.count()?,
            "log_rate" => limits.log_rate = entry.count()?,
            "max_size" => limits.max_size = entry.size(GIB)?,
            "compile_timeout" => limits.compile_timeout = entry.interval()?,
            _ => {}
        }
    }
    // The files go into the guest's memory, all at once.
    let memory = limits.memory;
    let path = table.require("path", "\"module.wasm\"")?;
    let mut module = crate::module::load(loader, &base.join(path.string()?), limits)
        .map_err(|why| path.mistake(why))?;
    for file in table.read("files", |files| files.table())?.iter().flat_map(Table::entries) {
        let (path, mut bytes) = (base.join(file.string()?), Vec::new());
        File::open(&path)
            .and_then(|opened| opened.take(memory as u64).read_to_end(&mut bytes))
            .map_err(|error| file.mistake(format!("cannot read {}: {error}", path.display())))?;
        if bytes.len() == memory {
            return Err(file.mistake(format!(
                "{} does not fit in the `memory` limit of {}",
                path.display(),
                Size(memory)
            )));
        }
        module = module.with_file(file.key, bytes);
    }
    Ok(module)
}

//! `[modules.NAME]`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use wasmill_sandbox::{CommandConfig, Limits, Loader, Module};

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

pub type Modules = BTreeMap<String, Module>;

/// What a test puts in the place of a job's modules, by their names.
#[derive(Clone, Default)]
pub struct Overrides {
    /// Other files, which are loaded with the same settings.
    pub paths: BTreeMap<String, PathBuf>,
    pub modules: Modules,
}

/// Adds the job's modules to `modules`, and returns their files.
pub fn load_all(
    root: &Table<'_>,
    base: &Path,
    loader: &Loader,
    overrides: &Overrides,
    modules: &mut Modules,
) -> Parsed<BTreeMap<String, PathBuf>> {
    let mut files = BTreeMap::new();
    for entry in root.read("modules", |modules| modules.table())?.iter().flat_map(Table::entries) {
        if let Some(module) = overrides.modules.get(entry.key) {
            modules.insert(entry.key.to_owned(), module.clone());
            continue;
        }
        let (module, file) = load(&entry.table()?, base, loader, overrides.paths.get(entry.key))?;
        modules.insert(entry.key.to_owned(), module);
        files.insert(entry.key.to_owned(), file);
    }
    Ok(files)
}

fn load(
    table: &Table<'_>,
    base: &Path,
    loader: &Loader,
    other: Option<&PathBuf>,
) -> Parsed<(Module, PathBuf)> {
    table.allow(&[KEYS, &CommandConfig::KEYS].concat(), "a module")?;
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
    let path = table.require("path", "\"module.wasm\"")?;
    let module_file = other.cloned().map_or_else(|| Ok(base.join(path.string()?)), Ok)?;
    let mut module = crate::module::load(loader, &module_file, limits).map_err(|why| {
        match module_file.exists() {
            true => path.error(why),
            false => path.error(why).help("`wasmill build` builds a project's module"),
        }
    })?;
    for file in table.read("files", |files| files.table())?.iter().flat_map(Table::entries) {
        let bytes = crate::module::read_named_file(&base.join(file.string()?), module.limits());
        module = module.with_file(file.key, bytes.map_err(|why| file.error(why))?);
    }
    Ok((with_command_config(module, table)?, module_file))
}

/// `args` and the like become the config of the steps that run the command.
fn with_command_config(module: Module, table: &Table<'_>) -> Parsed<Module> {
    for entry in table.entries().filter(|entry| CommandConfig::KEYS.contains(&entry.key)) {
        match entry.key {
            key if !module.is_command() => {
                let mistake =
                    entry.error(format!("`{key}` is for a WASI command, and this is none"));
                return Err(mistake.help("give the step a `config`"));
            }
            "args" | "allow_exit" if !entry.is_array() => {
                return Err(entry.error(format!("`{}` must be a list", entry.key)));
            }
            "args" => entry.one_or_many().into_iter().try_for_each(|it| it.string().map(drop))?,
            "env" => entry.table()?.entries().try_for_each(|it| it.string().map(drop))?,
            "allow_exit" => entry
                .one_or_many()
                .into_iter()
                .try_for_each(|it| it.count::<NonZeroU8>().map(drop))?,
            _ => entry.bool().map(drop)?,
        }
    }
    let (config, variables) = table.config_of(|key| CommandConfig::KEYS.contains(&key))?;
    Ok(module.with_defaults(config, variables))
}

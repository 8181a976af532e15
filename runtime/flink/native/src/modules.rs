//! The compiled modules of this JVM, which its subtasks and jobs share.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::Deserialize;
use wasmill_sandbox::{Limits, Loader, Module};

use crate::Result;

/// What Java says about a module, and about the function to open if there is one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    name: String,
    /// The SHA-256 of the module's file.
    hash: String,
    limits: Limits,
    cache: Option<PathBuf>,
    /// The command line of a compiling child process.
    compiler: Vec<String>,
    pub files: Vec<String>,
    pub function: String,
    pub config: String,
    pub max_record: usize,
}

/// It is locked while the module compiles, so that subtasks which start together compile once.
type Entry = Mutex<Option<Module>>;

/// A module, which stays in memory for others as long as there is a lease on it.
pub struct Lease {
    pub module: Module,
    _entry: Arc<Entry>,
}

fn entry(Settings { hash, limits, .. }: &Settings) -> Arc<Entry> {
    static LOADED: Mutex<Vec<(String, Limits, Weak<Entry>)>> = Mutex::new(Vec::new());
    let mut loaded = LOADED.lock();
    loaded.retain(|(.., entry)| entry.strong_count() > 0);
    let mut same = loaded.iter().filter(|known| known.0 == *hash && known.1 == *limits);
    same.find_map(|(.., entry)| entry.upgrade()).unwrap_or_else(|| {
        let entry = Arc::default();
        loaded.push((hash.clone(), limits.clone(), Arc::downgrade(&entry)));
        entry
    })
}

fn loader(settings: &Settings) -> Loader {
    let loader = settings.cache.iter().cloned().fold(Loader::default(), Loader::with_cache);
    let Some((program, arguments)) = settings.compiler.split_first() else { return loader };
    let (program, arguments) = (program.clone(), arguments.to_vec());
    loader.with_compiler(move || {
        let mut command = Command::new(&program);
        command.args(&arguments);
        // These could start an agent, or a log on the standard output that carries the code.
        for options in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
            command.env_remove(options);
        }
        command
    })
}

/// Finds the module in memory, or else loads the file that `wasm` gives.
pub fn load(settings: &Settings, wasm: impl FnOnce() -> Result<Vec<u8>>) -> Result<Lease> {
    let entry = entry(settings);
    let mut known = entry.lock();
    let module = match &*known {
        Some(module) => module.clone(),
        None => {
            let (wasm, limits) = (wasm()?, settings.limits.clone());
            let loaded = Limits::with_thread_stack(|| loader(settings).load(wasm, limits))?;
            let module = loaded.map_err(|error| format!("module `{}` {error}", settings.name))?;
            known.insert(module).clone()
        }
    };
    Ok(Lease { module, _entry: entry.clone() })
}

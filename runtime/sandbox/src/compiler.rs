//! Machine code for a module, from the cache or else from the compiler.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use wasmtime::{Engine, Module};

use crate::binding::{Compiled, is_component};
use crate::cache::Cache;
use crate::libraries::{self, Split};
use crate::progress::Progress;
use crate::{LoadError, compile};

/// Makes the command for a child process that compiles.
pub(crate) type ChildCommand = dyn Fn() -> Command + Send + Sync;

pub(crate) fn sha256(wasm: &[u8]) -> String {
    format!("{:x}", Sha256::digest(wasm))
}

/// Compiles one module. Its parts share the time limit.
pub(crate) struct Compiler<'a> {
    engine: &'a Engine,
    cache: Option<Cache>,
    child: Option<&'a ChildCommand>,
    /// What the log calls the module.
    name: &'a str,
    timeout: Duration,
    /// Set once a part is not in the cache.
    started: OnceCell<(Instant, Progress)>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        engine: &'a Engine,
        cache: Option<&Path>,
        child: Option<&'a ChildCommand>,
        name: &'a str,
        timeout: Duration,
    ) -> Self {
        let cache = cache.and_then(|dir| {
            let warn = |e: &_| tracing::warn!("not using the cache in {}: {e}", dir.display());
            Cache::open(dir).inspect_err(warn).ok()
        });
        Compiler { engine, cache, child, name, timeout, started: OnceCell::new() }
    }

    /// The module's code, and that of the libraries which it must be linked with.
    pub fn compile(self, wasm: &[u8]) -> Result<(Compiled, Vec<Module>), LoadError> {
        if let Some(split) = is_component(wasm).then(|| libraries::split(wasm)).flatten() {
            match self.compile_split(&split) {
                // Let the file be judged as it is, so that an error has the file's offsets.
                Err(LoadError::Invalid(why)) => tracing::debug!("compiling it whole, as {why}"),
                result => return result,
            }
        }
        Ok((self.compile_part(wasm)?, Vec::new()))
    }

    fn compile_split(&self, split: &Split<'_>) -> Result<(Compiled, Vec<Module>), LoadError> {
        let compile = |library: &&[u8]| match self.compile_part(library)? {
            Compiled::Core(module) => Ok(module),
            Compiled::Component(_) => Err(LoadError::invalid("a core module is a component")),
        };
        let component = self.compile_part(&split.component)?;
        Ok((component, split.libraries.iter().map(compile).collect::<Result<_, _>>()?))
    }

    /// An entry is named by exactly the bytes that were compiled, so no module can supply another's.
    fn compile_part(&self, wasm: &[u8]) -> Result<Compiled, LoadError> {
        // SAFETY: the code is this wasmtime's own output: straight from the compiler, or from a
        // folder that only this user can write to and with its checksum intact.
        let deserialize = |code: &[u8]| unsafe { Compiled::deserialize(self.engine, wasm, code) };
        let mut settings = xxhash_rust::xxh3::Xxh3::new();
        self.engine.precompile_compatibility_hash().hash(&mut settings);
        let entry = format!("{}-{:016x}", sha256(wasm), settings.finish());
        let cached = self.cache.as_ref().and_then(|cache| cache.get(&entry));
        if let Some(Ok(compiled)) = cached.map(|code| deserialize(&code)) {
            return Ok(compiled);
        }
        let code = self.run_compiler(wasm)?;
        if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(&entry, &code)) {
            tracing::warn!("cannot write to the compile cache: {error}");
        }
        deserialize(&code).map_err(LoadError::invalid)
    }

    fn run_compiler(&self, wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
        let (start, _) = self.started.get_or_init(|| {
            let note = if self.cache.is_some() { "; the result will be cached" } else { "" };
            (Instant::now(), Progress::start(format!("compiling {}", self.name), note))
        });
        let left = self.timeout.saturating_sub(start.elapsed());
        let code = match self.child {
            Some(command) => compile::in_child(command(), wasm, left),
            None => compile::on_thread(self.engine, wasm, left),
        };
        code.map_err(|error| match error {
            LoadError::CompileTimeout(_) => LoadError::CompileTimeout(self.timeout),
            error => error,
        })
    }
}

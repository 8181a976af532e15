//! From a file's bytes to a module that is known to speak the ABI.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use wasmill_abi::Manifest;

use crate::binding::Linked;
use crate::compiler::{ChildCommand, Compiler, sha256};
use crate::instance::Instance;
use crate::log::SharedLog;
use crate::module::Code;
use crate::runtime::Runtime;
use crate::{Conditions, Limits, LoadError, Module, escape_controls, parse_manifest};

/// Loads modules. By default it has no cache and compiles on a thread of this process.
#[derive(Clone, Default)]
pub struct Loader {
    cache: Option<PathBuf>,
    compiler: Option<Arc<ChildCommand>>,
}

impl Loader {
    /// Keeps compiled modules in `dir`.
    pub fn with_cache(self, dir: PathBuf) -> Self {
        Loader { cache: Some(dir), ..self }
    }

    /// Compiles in a child process, which must call [`crate::serve_compile`].
    pub fn with_compiler(self, command: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        Loader { compiler: Some(Arc::new(command)), ..self }
    }

    /// Loads the module in a file.
    pub fn load_file(&self, path: &Path, limits: Limits) -> Result<Module, LoadError> {
        self.load_named(&escape_controls(&path.to_string_lossy()), read(path, &limits)?, limits)
    }

    /// The [`Module::hash`] that a file would have, without compiling it.
    pub fn hash_file(path: &Path, limits: &Limits) -> std::io::Result<String> {
        read(path, limits).map(|wasm| sha256(&wasm))
    }

    /// Compiles `wasm`, or finds it in the cache, and reads its manifest.
    pub fn load(&self, wasm: Vec<u8>, limits: Limits) -> Result<Module, LoadError> {
        self.load_named(&format!("a module of {} KiB", wasm.len().div_ceil(1024)), wasm, limits)
    }

    fn load_named(&self, name: &str, wasm: Vec<u8>, limits: Limits) -> Result<Module, LoadError> {
        if wasm.len() > limits.max_size {
            return Err(LoadError::TooLarge(limits.max_size));
        }
        check_magic(&wasm)?;
        let hash = sha256(&wasm);
        let runtime = Runtime::with_stack(limits.stack)?;
        let (cache, child) = (self.cache.as_deref(), self.compiler.as_deref());
        let compiler = Compiler::new(&runtime.engine, cache, child, name, limits.compile_timeout);
        let (compiled, libraries) = compiler.compile(&wasm)?;
        let linked = Linked::new(runtime, &compiled, libraries, wasm)?;
        let manifest = Limits::with_thread_stack(|| read_manifest(&linked, &limits))??;
        Ok(Module::new(Code { linked, hash, manifest }, limits))
    }
}

/// Reads no more than it takes to tell that a file is too large.
fn read(path: &Path, limits: &Limits) -> std::io::Result<Vec<u8>> {
    let mut wasm = Vec::new();
    File::open(path)?.take((limits.max_size as u64).saturating_add(1)).read_to_end(&mut wasm)?;
    Ok(wasm)
}

fn check_magic(wasm: &[u8]) -> Result<(), LoadError> {
    let start = wasm.trim_ascii_start();
    Err(LoadError::NotWasm(match wasm {
        [0, b'a', b's', b'm', ..] => return Ok(()),
        [] => "an empty file",
        [0x7f, b'E', b'L', b'F', ..] | [0xcf, 0xfa, 0xed, 0xfe, ..] => "a native program",
        _ if start.starts_with(b"(module") || start.starts_with(b"(component") => {
            "WebAssembly's text format"
        }
        _ if str::from_utf8(wasm).is_ok() => "a text file",
        _ => "some other binary file",
    }))
}

fn read_manifest(linked: &Linked, limits: &Limits) -> Result<Manifest, LoadError> {
    let silent = SharedLog::new(Arc::new(|_, _| ()), 0, crate::Secrets::default());
    let instance = Instance::start(linked, limits, &Conditions::default(), silent);
    let mut instance = instance.map_err(LoadError::Start)?;
    parse_manifest(instance.manifest().map_err(|trap| LoadError::Start(trap.at_start(limits)))?)
}

use std::env::var_os;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use wasmill_sandbox::{Limits, Loader, Size};

use crate::Error;

/// A compiled module, with its limits and named files. Clones share the code.
#[derive(Clone)]
pub struct Module(pub(crate) wasmill_sandbox::Module);

impl Module {
    /// Loads a `.wasm` file, with the default limits.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Module::load_with_limits(path, Limits::default())
    }

    /// Loads a `.wasm` file.
    pub fn load_with_limits(path: impl AsRef<Path>, limits: Limits) -> Result<Self, Error> {
        load(&loader(), path.as_ref(), limits).map(Module).map_err(Error::invalid)
    }

    /// The same module with one more named file for its functions' `open`.
    pub fn with_file(self, name: &str, bytes: Vec<u8>) -> Self {
        Module(self.0.with_file(name, bytes))
    }
}

pub(crate) fn load(
    loader: &Loader,
    path: &Path,
    limits: Limits,
) -> Result<wasmill_sandbox::Module, String> {
    loader.load_file(path, limits).map_err(|error| format!("the module {} {error}", path.display()))
}

/// Reads one of a module's named files, which must fit into its memory.
pub(crate) fn read_named_file(path: &Path, limits: &Limits) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits.memory as u64).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() == limits.memory {
        return Err(format!(
            "{} does not fit in the `memory` limit of {}",
            path.display(),
            Size(limits.memory)
        ));
    }
    Ok(bytes)
}

/// A loader with the user's compile cache.
pub(crate) fn loader() -> Loader {
    cache_dir().into_iter().fold(Loader::default(), Loader::with_cache)
}

/// The user's folder for compiled modules and fetched tools.
pub(crate) fn cache_dir() -> Option<PathBuf> {
    user_dir("cache", "XDG_CACHE_HOME", ".cache")
}

/// The folder `name` in `WASMILL_HOME`, or else Wasmill's in the base folder that `variable` names
/// and that is `usual` by default.
pub(crate) fn user_dir(name: &str, variable: &str, usual: &str) -> Option<PathBuf> {
    let var = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || var(variable).or_else(|| Some(var("HOME")?.join(usual)));
    var("WASMILL_HOME").map(|home| home.join(name)).or_else(|| Some(base()?.join("wasmill")))
}

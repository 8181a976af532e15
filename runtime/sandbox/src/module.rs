//! A compiled module, with what a job gives it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use wasmill_abi::{FunctionInfo, Manifest};

use crate::binding::{self, Linked};
use crate::{Conditions, Limits, Profile, Variables};

/// A compiled module with its limits and files. Clones share it.
#[derive(Clone)]
pub struct Module {
    pub(crate) code: Arc<Code>,
    pub(crate) limits: Limits,
    pub(crate) files: BTreeMap<String, Arc<[u8]>>,
    pub(crate) conditions: Conditions,
    /// The config of the steps that run it, and the variables which that has read.
    defaults: Arc<(Map<String, Value>, Variables)>,
}

pub(crate) struct Code {
    pub linked: Linked,
    pub hash: String,
    pub manifest: Manifest,
}

impl Module {
    pub(crate) fn new(code: Code, limits: Limits) -> Self {
        let (files, conditions, defaults) = Default::default();
        Module { code: Arc::new(code), limits, files, conditions, defaults }
    }

    /// The same module with one more named file for `open`.
    pub fn with_file(mut self, name: &str, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.files.insert(name.to_owned(), bytes.into());
        self
    }

    /// The same module with a config for the steps that run it.
    pub fn with_defaults(self, config: Map<String, Value>, variables: Variables) -> Self {
        Module { defaults: Arc::new((config, variables)), ..self }
    }

    /// Adds the keys of that config which a step's own lacks.
    pub fn fill_config(&self, config: &mut Map<String, Value>, variables: &mut Variables) {
        let (defaults, read) = &*self.defaults;
        for (key, value) in defaults {
            config.entry(key).or_insert_with(|| value.clone());
        }
        variables.include(read);
    }

    /// Whether it is a WASI command, whose one function `main` reads and prints lines.
    pub fn is_command(&self) -> bool {
        self.code.linked.is_command
    }

    /// The same module, to be run under other conditions than a job's.
    pub fn under(&self, conditions: Conditions) -> Self {
        Module { conditions, ..self.clone() }
    }

    /// Whether it is a component, and not a core module.
    pub fn is_component(&self) -> bool {
        binding::is_component(self.wasm())
    }

    /// The code of `other`, which must have been loaded with these limits, with these files.
    pub fn with_code_of(&self, other: &Module) -> Self {
        Module { code: other.code.clone(), ..self.clone() }
    }

    /// What the module says about its functions.
    pub fn manifest(&self) -> &Manifest {
        &self.code.manifest
    }

    /// The function called `name`.
    pub fn function(&self, name: &str) -> Option<&FunctionInfo> {
        self.manifest().functions.iter().find(|function| function.name == name)
    }

    /// The module's file.
    pub fn wasm(&self) -> &Arc<[u8]> {
        &self.code.linked.symbols.wasm
    }

    /// The SHA-256 of the module's file, in hex.
    pub fn hash(&self) -> &str {
        &self.code.hash
    }

    /// What it imports, as `module.name`, or a component's interfaces.
    pub fn imports(&self) -> Vec<String> {
        self.code.linked.imports()
    }

    /// Starts to sample its instances. Put the result into its [`Conditions`].
    pub fn profile(&self, name: &str) -> std::io::Result<Arc<Profile>> {
        let linked = &self.code.linked;
        Profile::start(linked.runtime.engine.clone(), |interval| linked.profiler(name, interval))
    }

    /// Its limits.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Its named files.
    pub fn files(&self) -> &BTreeMap<String, Arc<[u8]>> {
        &self.files
    }
}

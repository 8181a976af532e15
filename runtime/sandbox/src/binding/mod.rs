//! The ways into a guest: a core module's exports, a component's WIT functions, and the standard
//! streams of a WASI command.

mod command;
mod component;
mod core;
mod wasi_p1;
mod wasi_p2;

pub(crate) use component::link_with_wasi;

use std::sync::Arc;
use std::time::Duration;

use wasmill_abi::Op;
use wasmtime::component::Component;
use wasmtime::{Engine, GuestProfiler, InstancePre, Module, Result, Store};

use crate::host::Host;
use crate::runtime::Runtime;
use crate::symbols::Symbols;
use crate::{Limits, LoadError, libraries};

pub(crate) fn is_component(wasm: &[u8]) -> bool {
    wasmparser::Parser::is_component(wasm)
}

pub(crate) fn precompile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>> {
    match is_component(wasm) {
        true => engine.precompile_component(wasm),
        false => engine.precompile_module(wasm),
    }
}

/// Machine code.
pub(crate) enum Compiled {
    Core(Module),
    Component(Component),
}

impl Compiled {
    /// # Safety
    ///
    /// `code` must be what [`precompile`] made of `wasm`, unchanged.
    pub unsafe fn deserialize(engine: &Engine, wasm: &[u8], code: &[u8]) -> Result<Self> {
        // SAFETY: the caller vouches for `code`.
        unsafe {
            match is_component(wasm) {
                true => Component::deserialize(engine, code).map(Compiled::Component),
                false => Module::deserialize(engine, code).map(Compiled::Core),
            }
        }
    }
}

/// A compiled module whose imports are resolved.
pub(crate) struct Linked {
    pub runtime: Arc<Runtime>,
    pub symbols: Arc<Symbols>,
    pub is_command: bool,
    pre: Pre,
    /// The core modules that were taken out of a component.
    libraries: Vec<Module>,
}

enum Pre {
    Core(InstancePre<Host>),
    Component(wasmtime::component::InstancePre<Host>),
}

impl Linked {
    pub fn new(
        runtime: Arc<Runtime>,
        code: &Compiled,
        libraries: Vec<Module>,
        wasm: Vec<u8>,
    ) -> Result<Self, LoadError> {
        let pre = match code {
            Compiled::Core(module) => Pre::Core(core::link(module)?),
            Compiled::Component(component) => {
                Pre::Component(component::link(component, &libraries)?)
            }
        };
        let is_command = match code {
            Compiled::Core(module) => command::is_core_command(module),
            Compiled::Component(component) => command::is_component_command(component),
        };
        Ok(Linked { runtime, pre, libraries, is_command, symbols: Symbols::new(wasm.into()) })
    }

    pub fn imports(&self) -> Vec<String> {
        match &self.pre {
            Pre::Core(pre) => {
                let imports = pre.module().imports();
                imports.map(|import| format!("{}.{}", import.module(), import.name())).collect()
            }
            Pre::Component(pre) => {
                let world = pre.component().component_type();
                let names = world.imports(pre.engine()).map(|(name, _)| name.to_owned());
                names.filter(|name| !libraries::is_import_name(name)).collect()
            }
        }
    }

    pub fn profiler(&self, name: &str, interval: Duration) -> Result<GuestProfiler> {
        let engine = &self.runtime.engine;
        match &self.pre {
            Pre::Core(pre) => {
                GuestProfiler::new(engine, name, interval, [(name.into(), pre.module().clone())])
            }
            Pre::Component(pre) => {
                let named =
                    |library: &Module| (library.name().unwrap_or(name).to_owned(), library.clone());
                let (component, libraries) = (pre.component(), self.libraries.iter().map(named));
                GuestProfiler::new_component(engine, name, interval, component.clone(), libraries)
            }
        }
    }

    /// Instantiates and initializes.
    pub fn enter(&self, store: &mut Store<Host>, limits: &Limits) -> Result<Binding> {
        match &self.pre {
            Pre::Core(pre) if self.is_command => {
                command::Exports::core(pre, store, limits).map(Binding::Command)
            }
            Pre::Component(pre) if self.is_command => {
                command::Exports::component(pre, store, limits).map(Binding::Command)
            }
            Pre::Core(pre) => core::Exports::new(pre, store).map(Binding::Core),
            Pre::Component(pre) => {
                component::Exports::new(pre, store, limits).map(Binding::Component)
            }
        }
    }
}

/// An instance's exports. What [`Binding::manifest`] and [`Binding::call`] return is in [`Binding::reply`].
pub(crate) enum Binding {
    Core(core::Exports),
    Component(component::Exports),
    Command(command::Exports),
}

impl Binding {
    pub fn manifest(&mut self, store: &mut Store<Host>) -> Result<()> {
        match self {
            Binding::Core(exports) => exports.manifest(store),
            Binding::Component(exports) => exports.manifest(store),
            Binding::Command(exports) => {
                exports.manifest();
                Ok(())
            }
        }
    }

    pub fn call(
        &mut self,
        store: &mut Store<Host>,
        function: u32,
        op: Op,
        input: &[u8],
    ) -> Result<()> {
        match self {
            Binding::Core(exports) => exports.call(store, function, op, input),
            Binding::Component(exports) => exports.call(store, function, op, input),
            Binding::Command(exports) => exports.call(store, op, input),
        }
    }

    pub fn reply<'a>(&'a self, store: &'a Store<Host>) -> &'a [u8] {
        match self {
            Binding::Core(exports) => exports.reply(store),
            Binding::Component(exports) => &exports.reply,
            Binding::Command(exports) => &exports.reply,
        }
    }

    /// The input frame that the guest says it was at.
    pub fn cursor(&self, store: &Store<Host>) -> Option<usize> {
        match self {
            Binding::Core(exports) => exports.cursor(store),
            Binding::Component(_) | Binding::Command(_) => None,
        }
    }
}

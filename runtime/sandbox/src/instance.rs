//! One instance of a core module, in a store of its own. Drop it after any trap.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wasmill_abi::Op;
use wasmtime::{InstancePre, Linker, Memory, Store, TypedFunc, UpdateDeadline, format_err};

use crate::compile::invalid;
use crate::host::{self, Host, Stop, range};
use crate::log::GuestLog;
use crate::module::Runtime;
use crate::symbols::Symbols;
use crate::trap::Trapped;
use crate::{Fault, Limits, LoadError, escape_controls, wasi};

const REQUIRED: [&str; 4] = ["wasmill_manifest", "wasmill_buffer", "wasmill_call", "memory"];
const SMALLEST_BUFFER: usize = 1 << 12;

/// A compiled module whose imports are resolved.
pub(crate) struct Linked {
    runtime: Arc<Runtime>,
    pre: InstancePre<Host>,
    pub symbols: Arc<Symbols>,
}

impl Linked {
    pub fn new(
        runtime: Arc<Runtime>,
        module: &wasmtime::Module,
        wasm: Vec<u8>,
    ) -> Result<Self, LoadError> {
        if let Some(missing) = REQUIRED.iter().find(|name| module.get_export(name).is_none()) {
            let is_command = module.get_export("_start").is_some();
            let what = if is_command { "a WASI command (a program with `main`)" } else { "Wasm" };
            return Err(LoadError::Abi(format!(
                "is {what} that does not export `{missing}`; build it as a library with a Wasmill \
                 SDK (in Rust, a `cdylib` that uses `wasmill-udf`)"
            )));
        }
        let mut linker = Linker::new(&runtime.engine);
        wasi::link(&mut linker).and_then(|()| host::link(&mut linker)).map_err(invalid)?;
        let pre = linker.instantiate_pre(module).map_err(|error| {
            let error = escape_controls(&format!("{error:#}")).into_owned();
            LoadError::Abi(format!("needs more than WASI preview 1 and `wasmill`: {error}"))
        })?;
        Ok(Linked { runtime, pre, symbols: Symbols::new(wasm.into()) })
    }

    pub fn imports(&self) -> Vec<String> {
        let name =
            |import: wasmtime::ImportType<'_>| format!("{}.{}", import.module(), import.name());
        self.pre.module().imports().map(name).collect()
    }
}

pub(crate) struct Instance {
    store: Store<Host>,
    runtime: Arc<Runtime>,
    symbols: Arc<Symbols>,
    limits: Limits,
    exports: Exports,
    /// The guest's input buffer.
    buffer: Range<usize>,
}

struct Exports {
    memory: Memory,
    manifest: TypedFunc<(), u64>,
    buffer: TypedFunc<u32, u32>,
    call: TypedFunc<(u32, u32, u32), u64>,
    cursor: Option<u32>,
}

impl Instance {
    /// Instantiates and initializes. The start-up deadline holds until [`Self::allow`] sets another.
    pub fn start(
        linked: &Linked,
        limits: &Limits,
        log: Arc<Mutex<GuestLog>>,
    ) -> Result<Self, Fault> {
        let runtime = linked.runtime.clone();
        let mut store = Store::new(&runtime.engine, Host::new(limits.memory, log));
        store.limiter(|host| host);
        store.epoch_deadline_callback(|store| match Instant::now() < store.data().deadline {
            true => Ok(UpdateDeadline::Continue(1)),
            false => Err(Stop::Deadline.into()),
        });
        allow(&mut store, Instant::now(), limits.open_timeout);
        let ticking = linked.runtime.ticker.enter();
        let exports = Exports::new(&linked.pre, &mut store);
        drop(ticking);
        match exports {
            Ok(exports) => Ok(Instance {
                store,
                runtime,
                symbols: linked.symbols.clone(),
                limits: limits.clone(),
                exports,
                buffer: 0..0,
            }),
            Err(error) => Err(Trapped::new(error, store.data(), &linked.symbols).at_start(limits)),
        }
    }

    /// Gives the next call until `timeout` after `now`.
    pub fn allow(&mut self, now: Instant, timeout: Duration) {
        allow(&mut self.store, now, timeout);
    }

    pub fn manifest(&mut self) -> Result<&[u8], Fault> {
        let _ticking = self.runtime.ticker.enter();
        let span = self.exports.manifest.call(&mut self.store, ());
        match span.and_then(|span| self.exports.locate(&mut self.store, span)) {
            Ok(range) => Ok(self.bytes(range)),
            Err(error) => {
                Err(Trapped::new(error, self.store.data(), &self.symbols).at_start(&self.limits))
            }
        }
    }

    /// One copy in and one call. Returns where the reply is.
    pub fn call(&mut self, function: u32, op: Op, input: &[u8]) -> Result<Range<usize>, Trapped> {
        self.try_call(function, op, input)
            .map_err(|error| Trapped::new(error, self.store.data(), &self.symbols))
    }

    fn try_call(&mut self, function: u32, op: Op, input: &[u8]) -> wasmtime::Result<Range<usize>> {
        let Instance { store, exports, .. } = self;
        let _ticking = self.runtime.ticker.enter();
        let too_large = |_| Stop::Memory(self.limits.memory);
        if input.len() > self.buffer.len() {
            let len = u32::try_from(SMALLEST_BUFFER.max(input.len() + input.len() / 4))
                .map_err(too_large)?;
            let ptr = exports.buffer.call(&mut *store, len)?;
            self.buffer = exports.locate(store, u64::from(ptr) << 32 | u64::from(len))?;
        }
        // Memory never shrinks, so a buffer that was inside it still is.
        exports.memory.data_mut(&mut *store)[self.buffer.start..][..input.len()]
            .copy_from_slice(input);
        let span = exports.call.call(&mut *store, (function, op as u32, input.len() as u32))?;
        exports.locate(store, span)
    }

    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        &self.exports.memory.data(&self.store)[range]
    }

    /// The input frame that the guest says it was at.
    pub fn cursor(&self) -> Option<usize> {
        let bytes = self.exports.memory.data(&self.store).get(self.exports.cursor? as usize..)?;
        Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
    }
}

fn allow(store: &mut Store<Host>, now: Instant, timeout: Duration) {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let host = store.data_mut();
    host.deadline = now + timeout.min(YEAR);
    host.stderr.clear();
    store.set_epoch_deadline(1);
}

impl Exports {
    fn new(pre: &InstancePre<Host>, store: &mut Store<Host>) -> wasmtime::Result<Self> {
        let instance = pre.instantiate(&mut *store)?;
        macro_rules! export {
            ($name:literal) => {{
                let wrong = |_| format_err!("its export `{}` has the wrong type", $name);
                instance.get_typed_func(&mut *store, $name).map_err(wrong)?
            }};
        }
        if instance.get_export(&mut *store, "_initialize").is_some() {
            let initialize: TypedFunc<(), ()> = export!("_initialize");
            initialize.call(&mut *store, ())?;
        }
        let mut cursor = None;
        if instance.get_export(&mut *store, "wasmill_cursor").is_some() {
            let address: TypedFunc<(), u32> = export!("wasmill_cursor");
            cursor = Some(address.call(&mut *store, ())?);
        }
        let memory = instance.get_memory(&mut *store, "memory");
        Ok(Exports {
            memory: memory.ok_or_else(|| format_err!("its export `memory` is not a memory"))?,
            manifest: export!("wasmill_manifest"),
            buffer: export!("wasmill_buffer"),
            call: export!("wasmill_call"),
            cursor,
        })
    }

    /// The bytes that a guest names by pointer (high half) and length (low half).
    fn locate(&self, store: &mut Store<Host>, span: u64) -> wasmtime::Result<Range<usize>> {
        let (ptr, len) = ((span >> 32) as u32, span as u32);
        range(self.memory.data_mut(store), ptr, len)?;
        Ok(ptr as usize..ptr as usize + len as usize)
    }
}

//! The wasmtime engines that all modules share.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::{Collector, Config, Engine, WasmBacktraceDetails, WasmFeatures};

use crate::ticker::Ticker;
use crate::{Limits, LoadError};

/// How many frames a backtrace shows.
pub(crate) const MAX_FRAMES: usize = 24;

/// What a module may use, as `docs/internals/abi.md` lists it.
const PROPOSALS: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::FUNCTION_REFERENCES)
    .union(WasmFeatures::GC)
    .union(WasmFeatures::MULTI_MEMORY)
    .union(WasmFeatures::RELAXED_SIMD)
    .union(WasmFeatures::TAIL_CALL);

/// An engine and its ticker. The stack limit is a setting of the engine, so each has its own.
pub(crate) struct Runtime {
    pub engine: Engine,
    pub ticker: Ticker,
}

impl Runtime {
    pub fn with_stack(stack: usize) -> Result<Arc<Self>, LoadError> {
        static RUNTIMES: Mutex<BTreeMap<usize, Arc<Runtime>>> = Mutex::new(BTreeMap::new());
        let mut runtimes = RUNTIMES.lock();
        if let Some(runtime) = runtimes.get(&stack) {
            return Ok(runtime.clone());
        }
        let engine = engine(stack).map_err(LoadError::invalid)?;
        let runtime = Arc::new(Runtime { ticker: Ticker::start(engine.clone())?, engine });
        runtimes.insert(stack, runtime.clone());
        Ok(runtime)
    }
}

pub(crate) fn engine(stack: usize) -> wasmtime::Result<Engine> {
    Engine::new(
        Config::new()
            .epoch_interruption(true)
            .max_wasm_stack(stack.clamp(1, Limits::MAX_STACK))
            .async_stack_size(Limits::THREAD_STACK)
            // `Symbols` reads the DWARF, and remembers what it found.
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES))
            .wasm_features(WasmFeatures::WASM3.difference(PROPOSALS), false)
            .wasm_features(PROPOSALS, true)
            // Reference counting would leak cycles.
            .collector(Collector::Copying)
            // A record that is run twice, or on another machine, must give the same result.
            .relaxed_simd_deterministic(true)
            .cranelift_nan_canonicalization(true),
    )
}

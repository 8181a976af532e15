//! A call that did not return, and how to tell a person why.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::{GcHeapOutOfMemory, ThrownException, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::host::Host;
use crate::runtime::MAX_FRAMES;
use crate::stop::Stop;
use crate::symbols::Symbols;
use crate::{Fault, Limits, Size};

pub(crate) struct Trapped {
    error: wasmtime::Error,
    stderr: String,
    symbols: Arc<Symbols>,
}

impl Trapped {
    pub fn new(error: wasmtime::Error, host: &Host, symbols: &Arc<Symbols>) -> Self {
        Trapped {
            error,
            stderr: String::from_utf8_lossy(host.log.lock().last_words.trim_ascii()).into(),
            symbols: symbols.clone(),
        }
    }

    pub fn is_deadline(&self) -> bool {
        matches!(self.error.downcast_ref(), Some(Stop::Deadline))
    }

    pub fn at_start(&self, limits: &Limits) -> Fault {
        self.explain(limits, "open_timeout", limits.open_timeout)
    }

    pub fn on_record(&self, limits: &Limits) -> Fault {
        self.explain(limits, "timeout", limits.timeout)
    }

    fn explain(&self, limits: &Limits, time_limit: &str, time: Duration) -> Fault {
        let frames = self.error.downcast_ref::<WasmBacktrace>().map_or(&[][..], |b| b.frames());
        let mut message = match (self.error.downcast_ref(), self.error.downcast_ref()) {
            (Some(Stop::Deadline), _) => {
                format!("timed out: it needs more than the `{time_limit}` limit of {time:?}")
            }
            (_, Some(Trap::StackOverflow)) => {
                format!("stack overflow: it passed the `stack` limit of {}", Size(limits.stack))
            }
            // Compiled languages keep a second stack in linear memory, which ends in this trap.
            (_, Some(trap @ Trap::MemoryOutOfBounds)) if frames.len() == MAX_FRAMES => {
                format!("{trap} deep in nested calls, which is likely a stack overflow")
            }
            (_, trap)
                if trap == Some(&Trap::AllocationTooLarge)
                    || self.error.is::<GcHeapOutOfMemory<()>>() =>
            {
                format!("its GC heap outgrew the `memory` limit of {}", Size(limits.memory))
            }
            _ if self.error.is::<ThrownException>() => {
                "it threw an exception that nothing caught".into()
            }
            _ => match (self.error.downcast_ref(), self.error.root_cause().to_string()) {
                (Some(I32Exit(code)), _) => Stop::Exit(*code).to_string(),
                // Wasmtime has no public type for this error.
                (_, cause) if cause.contains("fuel allocated for hostcalls") => format!(
                    "it returned more than the `max_output` limit of {}",
                    Size(limits.max_output)
                ),
                (_, cause) => cause,
            },
        };
        if !self.stderr.is_empty() {
            message = format!("{message}; its last words were: {}", self.stderr);
        }
        Fault { backtrace: self.symbols.describe(frames), ..Fault::new(message) }
    }
}
